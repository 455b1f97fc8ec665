// Explains a count that is too high: in which functions it arose, and what may make it unsteady.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/findings.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/check/measure/runs.hpp>
#include <pmc/detail/software/step_source.hpp>
#include <pmc/detail/symbols/symbolizer.hpp>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

PMC_DETAIL_BEGIN

// Adds up a call's counts by function.

struct function_cost {
    std::string name;
    u64 count = 0;
};

/// How many of the heaviest functions are named, and kept beside a baseline.
inline constexpr size_t functions_kept = 200;

/// Replaces what stands between long pairs of brackets by "...".
inline std::string collapse_brackets(std::string_view name, char open, char close) {
    constexpr size_t longest_kept = 24; // "(anonymous namespace)" stays
    constexpr std::string_view keyword = "operator";
    std::string out;
    size_t depth = 0;
    size_t start = 0;
    for (size_t at = 0; at < name.size(); ++at) {
        // The signs in operator<< and in -> are no brackets.
        const size_t sign = name.find_last_not_of("<>=-", at) + 1;
        const bool is_operator = (sign >= keyword.size() && sign <= at && at - sign < 2 &&
                                  name.substr(sign - keyword.size(), keyword.size()) == keyword) ||
                                 (at > 0 && name.substr(at - 1, 2) == "->");
        if (!is_operator && name[at] == close && depth > 0 && --depth == 0 &&
            out.size() - start > longest_kept)
            out.replace(start, std::string::npos, "...");
        out.push_back(name[at]);
        if (!is_operator && name[at] == open && depth++ == 0) start = out.size();
    }
    return out;
}

/// A name that fits in a line, and that stays the same when the optimiser splits the function.
inline std::string short_function_name(std::string_view name) {
    name = name.substr(0, name.find(" [clone "));
    if (name.find_first_of("( ") == std::string_view::npos) name = name.substr(0, name.find('.'));
    return collapse_brackets(collapse_brackets(name, '<', '>'), '(', ')');
}

/// Keeps the symbol tables that it has read for later checks.
class function_namer {
public:
    [[nodiscard]] const code_module* module_of(u64 address) const noexcept {
        const auto holds = [&](const code_module& module) { return module.holds(address); };
        const auto found = std::find_if(modules_.begin(), modules_.end(), holds);
        return found == modules_.end() ? nullptr : &*found;
    }

    /// The module's place in the order of loading, or one past the last.
    [[nodiscard]] u64 module_number(u64 address) const noexcept {
        const code_module* module = module_of(address);
        return module == nullptr ? modules_.size() : static_cast<u64>(module - modules_.data());
    }

    /// Code outside all modules, such as a JIT compiler's, counts as one function at 0.
    u64 start_of(u64 address) {
        const code_module* module = module_of(address);
        return module == nullptr ? 0 : tables().names.start_of(address, *module);
    }

    /// Empty for pmc's own functions, whose cost is no part of the count.
    std::string name_at(u64 start, u64 callable) {
        if (start == 0) return "code outside all modules";
        const located_function found = tables().names.function_of(start, module_of(start));
        if (start == callable || found.name.find("::detail::call_through<") != std::string::npos)
            return "the callable, with what is inlined into it";
        if (found.name.rfind("pmc::", 0) == 0 && found.name.find("::detail::") != std::string::npos)
            return {};
        // A directory would differ from one runner to the next.
        std::string name = found.named ? short_function_name(found.name)
                                       : found.name.substr(found.name.rfind('/') + 1);
        std::replace_if(name.begin(), name.end(), is_space, ' ');
        return name;
    }

private:
    struct shared_tables {
        std::mutex lock;
        symbolizer names{hidden_vector<code_module>{}};
    };
    static shared_tables& tables() {
        static auto* const shared = new shared_tables; // checks may run in static destructors
        return *shared;
    }

    hidden_vector<code_module> modules_ = loaded_modules();
    std::lock_guard<std::mutex> locked_{tables().lock};
};

/// The functions with the most of the `total` of `counted`, heaviest first. `callable` is the
/// address of the function that the measurement called.
inline hidden_vector<function_cost> heaviest_functions(const hidden_vector<code_count>& blocks,
                                                       const event& counted, u64 total,
                                                       u64 callable) {
    if (blocks.empty() || !is_counted_in_software(counted)) return {};
    const software_event part = software_event_of(counted);
    function_namer names;
    // By module first, so that the order of allocations does not depend on address randomisation.
    std::map<std::pair<u64, u64>, u64> by_start;
    u64 unplaced = total;
    for (const code_count& block : blocks) {
        if (block.counts[part] != 0)
            by_start[{names.module_number(block.address), names.start_of(block.address)}] +=
                block.counts[part];
        unplaced = saturating_subtract(unplaced, block.counts[part]);
    }
    std::map<std::string, u64> by_name;
    for (const auto& [place, count] : by_start)
        by_name[names.name_at(place.second, callable)] += count;
    by_name.erase("");
    if (part == software_event::allocations && unplaced != 0)
        by_name["calls of the allocator through a pointer"] = unplaced;

    hidden_vector<function_cost> functions;
    functions.reserve(by_name.size());
    for (const auto& [name, count] : by_name) functions.push_back({name, count});
    sort_by(functions,
            [](const auto& left, const auto& right) { return left.count > right.count; });
    functions.resize(std::min(functions.size(), functions_kept));
    return functions;
}

// Explains a count that is too high: where it arose, and what may make it unsteady.

inline constexpr size_t functions_listed = 5;

/// One right-aligned cell of a table.
inline scratch_string right_aligned(std::initializer_list<piece> text) {
    constexpr size_t width = 12;
    scratch_string padded = scratch_concat(text);
    return padded.insert(0, padded.size() < width ? width - padded.size() : 1, ' ');
}

inline void list_heaviest(findings& out, const hidden_vector<function_cost>& functions) {
    if (functions.empty()) return;
    out.note({right_aligned({"count"}), "  heaviest functions"});
    for (size_t at = 0; at < std::min(functions.size(), functions_listed); ++at)
        out.note({right_aligned({functions[at].count}), "  ", functions[at].name});
}

/// For a count that has no functions to list, says how to get them.
inline void advise_on_functions(findings& out, const event& counted, source from,
                                const char* with_stepping) {
    if (!is_user_instructions(counted) || from == source::step) return;
    out.note_once({"A PMU does not tell which functions ran the instructions. To see that, ",
                   PMC_DETAIL_COUNTS_IN_SOFTWARE() != 0
                       ? with_stepping
                       : "run the check on x86-64, or sample the call with <pmc/sampler.hpp>",
                   '.'});
}

/// Whether the callable's own module went through the first entry of its PLT, which only lazy
/// binding does. That entry starts with `push [rip + offset]`.
inline bool binds_lazily(const measured& result) {
    const function_namer names;
    const code_module* own = names.module_of(result.callable);
    return own != nullptr &&
           std::any_of(result.by_address.begin(), result.by_address.end(), [&](const auto& block) {
               const auto* code = reinterpret_cast<const u8*>(block.address);
               return own->holds(block.address) && code[0] == 0xff && code[1] == 0x35;
           });
}

inline bool is_allocator(const function_cost& function) noexcept {
    const std::string_view name = function.name;
    const std::string_view last_word = name.substr(name.rfind('_') + 1);
    return last_word == "malloc" || last_word == "calloc" || last_word == "realloc" ||
           last_word == "free" || last_word == "cfree";
}

/// In a stripped C library, the allocator's inner functions have no names.
inline bool may_be_allocator(const function_cost& function) noexcept {
    return is_allocator(function) || function.name.rfind("libc.so", 0) == 0;
}

inline u64 count_in_allocator(const hidden_vector<function_cost>& functions) noexcept {
    if (std::none_of(functions.begin(), functions.end(), is_allocator)) return 0;
    u64 sum = 0;
    for (const function_cost& function : functions)
        if (may_be_allocator(function)) sum += function.count;
    return sum;
}

/// `suspects` starts with the function that is most to blame.
inline void advise_on_allocator(findings& out, const hidden_vector<function_cost>& suspects) {
    if (may_be_allocator(suspects[0]) && count_in_allocator(suspects) != 0)
        out.note_once({"What the allocator costs depends on what the program allocated earlier. To "
                       "leave it out, check steady-instructions and allocations."});
}

/// Speaks only of a cause that is large enough to account for the `excess`.
inline void advise_on_steadiness(findings& out, const measured& result, const event& counted,
                                 double excess) {
    if (!is_user_instructions(counted)) return;
    if (static_cast<double>(result.in_linker) >= excess && result.in_linker != 0)
        out.note_once({result.in_linker,
                       (" of the instructions ran in the dynamic linker. To leave them out, check "
                        "steady-instructions"),
                       result.warmed_up ? "" : ", or set measure_options::warm_up",
                       binds_lazily(result) ? ", or link with -Wl,-z,now" : "", '.'});
}

PMC_DETAIL_END
