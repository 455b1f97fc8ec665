// The functions of one ELF file, by address. Addresses here are the linker's, which addr2line
// takes.
#pragma once

#include <pmc/detail/symbols/modules.hpp>
#include <pmc/detail/symbols/plt_stubs.hpp>

#include <algorithm>
#include <optional>

PMC_DETAIL_BEGIN

struct function_symbol {
    u64 start = 0;
    u64 size = 0;
    u32 name = 0;   // an offset in the string table
    u32 source = 0; // for a local symbol, one more than the position of its source file
    bool sized = false;
    bool global = false;
};

class symbol_table {
public:
    symbol_table() = default;

#if PMC_DETAIL_HAS_PERF()
    /// `names` is `code` itself, or its separate debug file.
    symbol_table(const elf_file& code, const elf_file& names) : stubs_(read_plt_stubs(code)) {
        for (const elf_segment& segment : code.segments()) {
            if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
                code_.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz});
            if (segment.p_type == PT_GNU_EH_FRAME && unwind_starts_.empty())
                read_unwind_table(segment.p_vaddr,
                                  code.read<std::int32_t>(segment.p_offset, segment.p_filesz / 4));
        }
        has_only_exports_ = !read_symbols(names, SHT_SYMTAB);
        if (has_only_exports_) read_symbols(code, SHT_DYNSYM);
        for (plt_stub& stub : stubs_)
            if (const function_symbol* target = best_resolver_at(stub.resolver))
                stub.target = name_of(*target);
        erase_where(stubs_, [](const plt_stub& stub) { return stub.target.empty(); });
    }

    explicit symbol_table(module_image image) : names_(terminated(std::move(image.names))) {
        read_unwind_table(image.unwind_address, image.unwind_table);
        for (const elf_symbol& symbol : image.exports)
            if (symbol.st_size != 0) add_function(symbol, 0);
        put_in_order();
    }
#endif

    /// As when the file was stripped.
    [[nodiscard]] bool has_only_exports() const noexcept { return has_only_exports_; }

    /// In order of address. Aliases have an entry each.
    [[nodiscard]] const hidden_vector<function_symbol>& functions() const noexcept {
        return functions_;
    }

    /// The indirect functions. Each of these returns the address of the variant for this CPU.
    [[nodiscard]] const hidden_vector<function_symbol>& resolvers() const noexcept {
        return resolvers_;
    }

    /// As the linker spells it, without a version such as @@GLIBC_2.14.
    [[nodiscard]] std::string_view name_of(const function_symbol& function) const noexcept {
        const char* name = &names_[function.name];
        return {name, std::strcspn(name, "@")};
    }

    /// What tells a static function from others of its name: its source file and, where that has
    /// namesakes too, a number. Empty if it is alone. A clone goes with its original.
    [[nodiscard]] std::string distinction_of(const function_symbol& function) const {
        if (function.source == 0) return {};
        const std::string_view name = name_of(function);
        for (const std::string_view shared : {name.substr(0, name.find('.')), name}) {
            const std::vector<u32> sources = sources_of(shared);
            if (sources.size() < 2 ||
                std::find(sources.begin(), sources.end(), function.source) == sources.end())
                continue;
            const std::string_view file = source_name(function.source);
            size_t alike = 0;
            size_t number = 0;
            for (const u32 other : sources) {
                if (other == 0 || source_name(other) != file) continue;
                ++alike;
                if (other <= function.source) ++number;
            }
            return alike == 1 ? std::string{file} : concat({file, " #", number});
        }
        return {};
    }

    /// Null if no symbol covers the address. Of several aliases, the one that people know.
    [[nodiscard]] const function_symbol* covering(u64 address) const noexcept {
        auto at = std::upper_bound(
            functions_.begin(), functions_.end(), address,
            [](u64 wanted, const function_symbol& function) { return wanted < function.start; });
        if (at == functions_.begin()) return nullptr;
        const u64 start = at[-1].start;
        const function_symbol* best = nullptr;
        while (at != functions_.begin() && (--at)->start == start)
            if (address - start < at->size && (best == nullptr || better_alias(*at, *best)))
                best = &*at;
        // A symbol without a size must not claim the stripped functions that follow it.
        if (best != nullptr && !best->sized && unwind_start(address).value_or(0) > start)
            return nullptr;
        return best;
    }

    [[nodiscard]] const plt_stub* stub_covering(u64 address) const noexcept {
        for (const plt_stub& stub : stubs_)
            if (address - stub.start < stub.size) return &stub;
        return nullptr;
    }

    /// The last function start that the unwind table lists at or before the address. Stripping
    /// leaves that table in place.
    [[nodiscard]] std::optional<u64> unwind_start(u64 address) const noexcept {
        const auto after = std::upper_bound(unwind_starts_.begin(), unwind_starts_.end(), address);
        if (after == unwind_starts_.begin()) return std::nullopt;
        return after[-1];
    }

    /// The address of the code at an offset in the file.
    [[nodiscard]] std::optional<u64> address_of_offset(u64 offset) const noexcept {
        for (const code_segment& segment : code_)
            if (offset - segment.offset < segment.size)
                return offset - segment.offset + segment.address;
        return std::nullopt;
    }

private:
    struct code_segment {
        u64 address;
        u64 offset;
        u64 size;
    };

    [[nodiscard]] std::string_view source_name(u32 source) const noexcept {
        const std::string_view path = &names_[source_files_[source - 1]];
        return path.substr(path.rfind('/') + 1);
    }

    /// The different sources of the functions that have this name.
    [[nodiscard]] std::vector<u32> sources_of(std::string_view name) const {
        const auto hash_at = [this](u32 at) { return hash_text(name_of(functions_[at])); };
        if (by_name_.empty()) {
            std::vector<u64> hashes(functions_.size());
            for (u32 at = 0; at < hashes.size(); ++at) hashes[at] = hash_at(at);
            by_name_ = sorted_indices(hashes);
        }
        const u64 hash = hash_text(name);
        std::vector<u32> sources;
        for (auto at = std::partition_point(by_name_.begin(), by_name_.end(),
                                            [&](u32 other) { return hash_at(other) < hash; });
             at != by_name_.end() && hash_at(*at) == hash; ++at)
            if (std::find(sources.begin(), sources.end(), functions_[*at].source) == sources.end())
                sources.push_back(functions_[*at].source);
        return sources;
    }

    [[nodiscard]] const function_symbol* best_resolver_at(u64 address) const noexcept {
        const function_symbol* best = nullptr;
        for (const function_symbol& resolver : resolvers_)
            if (resolver.start == address && (best == nullptr || better_alias(resolver, *best)))
                best = &resolver;
        return best;
    }

    /// Prefers malloc to __libc_malloc, then a global name to a local one.
    [[nodiscard]] bool better_alias(const function_symbol& one,
                                    const function_symbol& other) const noexcept {
        const size_t underscores = std::strspn(&names_[one.name], "_");
        const size_t others = std::strspn(&names_[other.name], "_");
        if (underscores != others) return underscores < others;
        if (one.global != other.global) return one.global;
        return name_of(one) > name_of(other);
    }

#if PMC_DETAIL_HAS_PERF()
    /// Returns whether the file has a table of that type with a function in it.
    bool read_symbols(const elf_file& file, u32 type) {
        const elf_section* table = file.section_of_type(type);
        if (table == nullptr) return false;
        names_ = file.strings(table->sh_link);
        resolvers_.clear();
        source_files_.clear();
        const std::vector<elf_symbol> symbols = file.read<elf_symbol>(*table);
        std::vector<u32> long_indices;
        if (const elf_section* section = file.section_of_type(SHT_SYMTAB_SHNDX))
            long_indices = file.read<u32>(*section);
        for (size_t at = 0; at < symbols.size(); ++at) {
            const elf_symbol& symbol = symbols[at];
            if (ELF64_ST_TYPE(symbol.st_info) == STT_FILE && symbol.st_name < names_.size())
                source_files_.push_back(symbol.st_name);
            const bool is_long = symbol.st_shndx == SHN_XINDEX && at < long_indices.size();
            const size_t index = is_long ? long_indices[at] : symbol.st_shndx;
            if (index >= file.sections().size()) continue;
            const elf_section& section = file.sections()[index];
            const u64 into_section = symbol.st_value - section.sh_addr;
            if (into_section < section.sh_size)
                add_function(symbol, section.sh_size - into_section);
        }
        put_in_order();
        return !functions_.empty();
    }

    /// Assembly code often gives no size. It then reaches to the next symbol, or fills the `room`.
    void add_function(const elf_symbol& symbol, u64 room) {
        const bool resolves = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
        if ((ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && !resolves) ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names_.size() ||
            names_[symbol.st_name] == '\0' || names_[symbol.st_name] == '@')
            return;
        const bool sized = symbol.st_size != 0;
        const bool global = ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
        // The source file's symbol comes before its local ones.
        const auto source = global ? 0 : static_cast<u32>(source_files_.size());
        (resolves ? resolvers_ : functions_)
            .push_back({symbol.st_value, sized ? symbol.st_size : room, symbol.st_name, source,
                        sized, global});
    }

    void put_in_order() {
        sort_by(functions_, [](const function_symbol& one, const function_symbol& other) {
            return one.start < other.start;
        });
        u64 next_start = largest_u64;
        for (size_t at = functions_.size(); at-- > 0;) {
            function_symbol& function = functions_[at];
            if (at + 1 < functions_.size() && functions_[at + 1].start != function.start)
                next_start = functions_[at + 1].start;
            if (!function.sized)
                function.size = std::min(function.size, next_start - function.start);
        }
    }

    /// .eh_frame_hdr in the one encoding that linkers write: four format bytes, a pointer, a
    /// count, and for each function its start and its unwind data, relative to the section.
    void read_unwind_table(u64 address, const std::vector<std::int32_t>& words) {
        constexpr unsigned char usual_format[] = {1, 0x1b, 0x03, 0x3b};
        if (words.size() < 3 || std::memcmp(words.data(), usual_format, 4) != 0) return;
        const size_t listed = std::min<size_t>(static_cast<u32>(words[2]), (words.size() - 3) / 2);
        for (size_t at = 0; at < listed; ++at)
            unwind_starts_.push_back(address + static_cast<u64>(i64{words[3 + 2 * at]}));
        if (!std::is_sorted(unwind_starts_.begin(), unwind_starts_.end())) unwind_starts_.clear();
    }
#endif

    hidden_vector<plt_stub> stubs_;
    hidden_vector<function_symbol> functions_;
    hidden_vector<function_symbol> resolvers_;
    std::vector<char> names_;
    std::vector<u32> source_files_;    // offsets in the string table
    mutable std::vector<u32> by_name_; // the functions by their names' hashes, once that is needed
    std::vector<u64> unwind_starts_;
    hidden_vector<code_segment> code_;
    bool has_only_exports_ = true;
};

PMC_DETAIL_END
