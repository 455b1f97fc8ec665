// Measuring a call, and failing a test when it costs too much: pmc::measure, pmc::check,
// pmc::check_baseline, pmc::check_scopes and pmc::keep. See docs/ci.md.
#pragma once

#include <pmc/detail/check/build_description.hpp>
#include <pmc/keep.hpp>
#include <pmc/measure.hpp>
#include <pmc/verdict.hpp>

PMC_DETAIL_BEGIN
inline constexpr std::string_view default_allowances =
    "estimated-cycles +2%, steady-instructions +1%, allocations +0, allocated-bytes +2%, "
    "peak-heap +2%, system-calls +0";
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

namespace exported {
PMC_DETAIL_API verdict check(std::string_view budget, const subject& what,
                             const measure_options& options);
PMC_DETAIL_API verdict check_baseline(std::string_view name, std::string_view allowances,
                                      const subject& what, const measure_options& options,
                                      const char* build);
PMC_DETAIL_API verdict check_scopes(std::string_view program, std::string_view allowances,
                                    const char* build);
} // namespace exported

/// Measures `work` as measure() does, against a budget such as
/// "instructions <= 12k, page-faults == 0". Only exact counts can pass.
template <class Callable>
verdict check(std::string_view budget, Callable&& work, const measure_options& options = {}) {
    return exported::check(budget, detail::subject_of(work), options);
}

/// The default gate. It measures `work` as measure() does, against its entries in the file that
/// PMC_BASELINE names: estimated cycles, instructions, allocations, their bytes, the heap's peak
/// and system calls. With PMC_BASELINE_UPDATE=1 it records the entries instead.
template <class Callable, std::enable_if_t<std::is_invocable_v<Callable&>, int> = 0>
PMC_DETAIL_INLINE verdict check_baseline(std::string_view name, Callable&& work,
                                         const measure_options& options = {}) {
    return exported::check_baseline(name, detail::default_allowances, detail::subject_of(work),
                                    options, PMC_DETAIL_BUILD());
}

/// The same with events and allowances of your own, such as "instructions +1% -5%, page-faults +0".
template <class Callable>
PMC_DETAIL_INLINE verdict check_baseline(std::string_view name, std::string_view allowances,
                                         Callable&& work, const measure_options& options = {}) {
    return exported::check_baseline(name, allowances, detail::subject_of(work), options,
                                    PMC_DETAIL_BUILD());
}

/// Compares what each scope has cost per call so far with the file that PMC_BASELINE names.
/// Programs that share a file need a `program` name each.
PMC_DETAIL_INLINE verdict check_scopes(std::string_view program, std::string_view allowances) {
    return exported::check_scopes(program, allowances, PMC_DETAIL_BUILD());
}

PMC_DETAIL_INLINE verdict check_scopes(std::string_view allowances) {
    return check_scopes({}, allowances);
}

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/check/check.inl>
#endif
