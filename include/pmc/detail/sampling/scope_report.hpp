// From the addresses that were sampled inside scopes to the names of functions.
#pragma once

#include <pmc/detail/sampling/function_names.hpp>
#include <pmc/detail/sampling/thread_sampler.hpp>

#include <map>

PMC_DETAIL_BEGIN

/// Whether a linker's symbol is of a function in pmc's namespace, or in its C interface.
inline bool is_own_symbol(std::string_view symbol) noexcept {
    if (symbol.substr(0, 2) != "_Z") return symbol.substr(0, 7) == "pmc_v2_";
    symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKRO"), symbol.size()));
    if (symbol.substr(0, 4) != "3pmc") return false;
    symbol.remove_prefix(std::min(symbol.find_first_not_of("0123456789", 4), symbol.size()));
    return symbol.substr(0, 2) == "v2";
}

class place_namer {
public:
    place_namer(const mapping_log& log, symbolizer& tables,
                const hidden_vector<code_module>& loaded,
                const std::vector<std::uintptr_t>& own_code)
        : log_(log), tables_(tables), loaded_(loaded), own_code_(own_code) {}

    /// Empty for pmc's own code.
    std::string name_of(const sampled_place& place) {
        if (place.address == sample_table::other_addresses) return "[beyond the limit]";
        const code_module* module = module_of(place);
        if (module == nullptr) return is_negative(place.address) ? "[kernel]" : "[unknown]";
        located_function found = tables_.function_of(place.address, module);
        const bool is_own =
            is_own_symbol(found.symbol) ||
            std::find(own_code_.begin(), own_code_.end(), found.start) != own_code_.end();
        return is_own ? "" : std::move(found.name);
    }

private:
    const code_module* module_of(const sampled_place& place) {
        const code_module* loaded = function_names::holder(loaded_, place.address);
        if (place.mapping == mapping_log::unknown) // as without /proc
            return log_.overflowed() && loaded != nullptr && !loaded->is_own_program ? nullptr
                                                                                     : loaded;
        if (place.mapping >= past_.size()) past_.resize(place.mapping + 1);
        code_module& past = past_[place.mapping];
        if (past.end == 0) past = module_from_the_past(log_[place.mapping]);
        // The loader knows more, such as the build id.
        const bool is_loaded =
            loaded != nullptr && log_.is_current(place.mapping) && loaded->path == past.path;
        return is_loaded ? loaded : &past;
    }

    const mapping_log& log_;
    symbolizer& tables_;
    const hidden_vector<code_module>& loaded_;
    const std::vector<std::uintptr_t>& own_code_;
    hidden_vector<code_module> past_; // by mapping, filled in when first needed
};

using samples_by_function = std::map<std::pair<u64, std::string>, u64>; // by path and name

inline samples_by_function name_samples(const scope_samples& shared,
                                        const std::vector<std::uintptr_t>& own_code) {
    samples_by_function functions;
    function_names::shared().with_tables(
        [&](symbolizer& tables, const hidden_vector<code_module>& loaded) {
            place_namer namer{shared.mappings, tables, loaded, own_code};
            shared.table.for_each([&](const sampled_place& place, u64 samples) {
                std::string name = namer.name_of(place);
                if (!name.empty()) functions[{place.path, std::move(name)}] += samples;
            });
        });
    return functions;
}

inline std::vector<std::string> sampling_notes(const sampling_choice& choice,
                                               const scope_samples& shared) {
    if (!choice.refusal.empty())
        return {concat({"PMC_SAMPLE sampled nothing: ", choice.refusal,
                        choice.refusal.back() == '?' ? "" : "."})};
    std::vector<std::string> notes = choice.notes;
    if (choice.unsampled_threads != 0)
        notes.push_back(concat(
            {"Threads that were not sampled: ", choice.unsampled_threads.load(), ". Cause: ",
             choice.last_error == ENOMEM
                 ? "no more memory could be locked for buffers; raise the limit with `ulimit -l`"
                 : explain_refusal(choice.sampled, choice.last_error),
             '.'}));
    if (shared.throttled != 0)
        notes.push_back(concat({"The functions' shares may be wrong: ", throttled_reason, '.'}));
    return notes;
}

PMC_DETAIL_END
