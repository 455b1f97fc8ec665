// Naming the places in the table of samples, for a snapshot.
#pragma once

#include <pmc/detail/sampling/function_names.hpp>
#include <pmc/detail/sampling/scope_samples.hpp>

#include <map>

PMC_DETAIL_BEGIN

/// Whether a linker's symbol is of a function in pmc's namespace, or in its C interface.
inline bool is_own_symbol(std::string_view symbol) noexcept {
    if (symbol.substr(0, 2) != "_Z") return symbol.substr(0, 7) == "pmc_v3_";
    symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKRO"), symbol.size()));
    if (symbol.substr(0, 4) != "3pmc") return false;
    symbol.remove_prefix(std::min(symbol.find_first_not_of("0123456789", 4), symbol.size()));
    return symbol.substr(0, 2) == "v3";
}

#if PMC_DETAIL_HAS_PERF()
/// The x86-64 instruction that ends with these bytes, if it is a call.
struct call_instruction {
    static constexpr size_t longest = 7;
    bool is_call = false;
    std::optional<i64> distance; // from its end to its target, unless it is indirect

    explicit call_instruction(const std::vector<u8>& bytes) noexcept {
        if (bytes.size() != longest) return;
        if (bytes[longest - 5] == 0xe8) {
            std::int32_t relative = 0;
            std::memcpy(&relative, &bytes[longest - 4], sizeof relative);
            distance = relative;
            is_call = true;
        }
        for (const size_t size : {2U, 3U, 4U, 6U, 7U})
            is_call |= bytes[longest - size] == 0xff && (bytes[longest - size + 1] >> 3 & 7) == 2;
    }
};

class frame_namer {
public:
    frame_namer(const scope_samples& shared, const std::vector<std::uintptr_t>& own_code,
                symbolizer& tables, const hidden_vector<code_module>& loaded,
                const perf_map& generated, sampling_summary& out)
        : table_(shared.table), log_(shared.mappings), own_code_(own_code), tables_(tables),
          loaded_(loaded), generated_(generated), out_(out) {}

    /// Frames that have no samples, and lead to none, stay empty. So do those in pmc's own code.
    void name_all() {
        out_.frames.resize(table_.size());
        for (u32 at = 0; at < out_.frames.size(); ++at) {
            const u64 samples = table_.samples_at(at);
            if (samples == 0 || function_at(table_[at]).is_own) continue;
            sampled_frame& frame = fill(at);
            frame.samples = samples;
            frame.squares = table_.squares_at(at);
            if (frame.caller != no_caller && !can_have_called(table_[frame.caller], table_[at]))
                frame.caller = table_[frame.caller].caller;
            for (u32 next = frame.caller; next != no_caller && out_.frames[next].path == no_path;)
                next = fill(next).caller;
        }
    }

private:
    struct known_module {
        code_module module;
        elf_file file;
        u32 number; // in the summary
    };

    struct known_function {
        u32 name = 0;
        u64 start = 0;
        u32 module = 0;
        bool is_own = false;
    };

    sampled_frame& fill(u32 at) {
        const sampled_place& place = table_[at];
        const known_function function = function_at(place);
        return out_.frames[at] = {place.path,    place.address,  0, 0, place.caller,
                                  function.name, function.module};
    }

    u32 number_of(const std::string& name) {
        const auto [found, is_new] = names_.try_emplace(name, out_.names.size());
        if (is_new) out_.names.push_back(name);
        return static_cast<u32>(found->second);
    }

    known_function function_at(const sampled_place& place) {
        if (place.address == sample_table::other_addresses)
            return {number_of("[beyond the limit]")};
        if (place.address == kernel_address) return {number_of("[kernel]")};
        if (place.address == stolen_address) return {number_of("[stolen]")};
        const known_module* known = module_of(place);
        if (known == nullptr || known->module.deleted)
            if (const std::string_view name = generated_.name_at(place.address); !name.empty())
                return {number_of(std::string{name})};
        if (known == nullptr) return {number_of("[unknown]")};

        const code_module& module = known->module;
        const auto [cached, is_new] = function_places_.try_emplace(
            {known->number, tables_.start_of(place.address, module)}, functions_.size());
        if (!is_new) return functions_[cached->second];
        const located_function found = tables_.function_of(place.address, &module);
        std::string name = found.name + tables_.suffix_of(found);
        if (first_modules_.try_emplace(name, module.path).first->second != module.path)
            name += module_suffix(module.path);
        // pprof would name a stub after the symbol before it.
        const bool is_stub = found.name.find("@plt") != std::string::npos;
        return functions_.emplace_back() = {
                   number_of(name), found.start, is_stub ? 0 : known->number,
                   is_own_symbol(found.symbol) || std::find(own_code_.begin(), own_code_.end(),
                                                            found.start) != own_code_.end()};
    }

    const known_module* module_of(const sampled_place& place) {
        const code_module* loaded = function_names::holder(loaded_, place.address);
        const bool is_logged = place.mapping != mapping_log::unknown; // it is not without /proc
        if (!is_logged && (loaded == nullptr || (log_.overflowed() && !loaded->is_own_program)))
            return nullptr;
        const u64 key = is_logged ? place.mapping : loaded->start;
        const auto [cached, is_new] = module_places_.try_emplace(key, modules_.size());
        if (!is_new) return modules_[cached->second].get();

        code_module module = is_logged ? module_from_the_past(log_[place.mapping]) : *loaded;
        const code_module range = module;
        // The loader knows more, such as the build id.
        if (is_logged && loaded != nullptr && log_.is_current(place.mapping) &&
            loaded->path == module.path)
            module = *loaded;
        elf_file file = open_module(module);
        // Without symbols here, the reader may have them elsewhere.
        const bool may_have_lines =
            module.is_own_program || file.section_named(".debug_line") != nullptr;
        out_.modules.push_back(
            {range.start, range.end, range.file_offset, number_of(module.path),
             number_of(module.build_id.empty() ? file.build_id() : module.build_id),
             module.is_own_program, may_have_lines});
        const auto number = static_cast<u32>(out_.modules.size());
        modules_.push_back(std::make_unique<known_module>(
            known_module{std::move(module), std::move(file), number}));
        return modules_.back().get();
    }

    static std::vector<u8> code_at(const known_module& known, u64 address, size_t size) {
        return known.file.read<u8>(address - known.module.start + known.module.file_offset, size);
    }

    /// A guess may be what an earlier call has left on the stack, or in the link register.
    bool can_have_called(const sampled_place& caller, const sampled_place& callee) {
        if (caller.way == found_by::chain) return true;
        const known_module* from = module_of(caller);
        const known_module* to = module_of(callee);
        const u64 start = function_at(callee).start;
        if (from == nullptr || to == nullptr || start == 0 || function_at(caller).start == start)
            return false;
        if (!PMC_DETAIL_X86()) return true;

        constexpr u8 sets_frame_pointer[] = {0x48, 0x89, 0xe5}; // mov %rsp,%rbp
        const std::vector<u8> prologue =
            code_at(*to, start, std::min<u64>(callee.address - start, 64));
        if (std::search(prologue.begin(), prologue.end(), sets_frame_pointer,
                        std::end(sets_frame_pointer)) != prologue.end())
            return false;
        const u64 after = caller.address + 1;
        const call_instruction call{
            code_at(*from, after - call_instruction::longest, call_instruction::longest)};
        return call.is_call && (caller.way == found_by::guess_from_top || from != to ||
                                call.distance == static_cast<i64>(start - after));
    }

    const sample_table& table_;
    const mapping_log& log_;
    const std::vector<std::uintptr_t>& own_code_;
    symbolizer& tables_;
    const hidden_vector<code_module>& loaded_;
    const perf_map& generated_;
    sampling_summary& out_;
    std::map<std::string, size_t> names_;
    std::map<std::string, std::string> first_modules_; // the path, by a function's name
    hidden_vector<std::unique_ptr<known_module>> modules_;
    hidden_vector<known_function> functions_;
    std::map<u64, size_t> module_places_;                   // by mapping, or else by start
    std::map<std::pair<u64, u64>, size_t> function_places_; // by module and start
};

/// Fills in the frames, modules and names.
inline void name_frames(const scope_samples& shared, const std::vector<std::uintptr_t>& own_code,
                        sampling_summary& out) {
    function_names::shared().with_tables([&](symbolizer& tables,
                                             const hidden_vector<code_module>& loaded,
                                             const perf_map& generated) {
        frame_namer{shared, own_code, tables, loaded, generated, out}.name_all();
    });
}
#endif

PMC_DETAIL_END
