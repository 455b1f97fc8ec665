// Explains a count that is too high: where it arose, and what may make it unsteady.
#pragma once

#include <pmc/detail/check/findings.hpp>
#include <pmc/detail/check/function_costs.hpp>
#include <pmc/detail/check/measure/runs.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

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
