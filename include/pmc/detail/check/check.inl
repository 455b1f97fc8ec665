// The bodies for <pmc/check.hpp> and <pmc/measure.hpp>.
#pragma once

#include <pmc/detail/check/baseline/call.hpp>
#include <pmc/detail/check/baseline/scopes.hpp>
#include <pmc/detail/check/budget.hpp>
#include <pmc/detail/counters/counts.inl>

PMC_DETAIL_API_BEGIN

std::optional<std::uint64_t> measurement::spread(std::string_view name) const {
    const detail::counts_data& least = data_of(static_cast<const counts&>(*this));
    const int found = least.list ? detail::find_event(*least.list, name) : -1;
    const auto at = static_cast<std::size_t>(found);
    if (found < 0 || !most_[at].value()) return std::nullopt;
    return most_[at].raw() - least.values[at].raw();
}

namespace exported {

PMC_DETAIL_API measurement measure(std::string_view events, const subject& what,
                                   const measure_options& options) {
    const detail::outside_gate outside;
    return detail::measure_events(events, what, options);
}

PMC_DETAIL_API verdict check(std::string_view budget, const subject& what,
                             const measure_options& options) {
    const detail::outside_gate outside;
    return detail::check_budget(budget, what, options);
}

PMC_DETAIL_API verdict check_baseline(std::string_view name, std::string_view allowances,
                                      const subject& what, const measure_options& options,
                                      const char* build) {
    const detail::outside_gate outside;
    return detail::check_against_baseline(name, allowances, what, options, build);
}

PMC_DETAIL_API verdict check_scopes(std::string_view program, std::string_view allowances,
                                    const char* build) {
    const detail::outside_gate outside;
    return detail::check_program(program, allowances, build);
}

} // namespace exported

PMC_DETAIL_API_END
