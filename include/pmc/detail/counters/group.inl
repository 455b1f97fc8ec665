// The bodies behind pmc::group.
#pragma once

#include <pmc/detail/counters/fixed_set.hpp>

PMC_DETAIL_BEGIN

inline point point_of(const point* reading, size_t at) noexcept {
    if ((reading->status.group & all_by_page) == 0) return reading[at];
    return {reading[at].as_end, reading[at].as_start, reading->times, reading->status};
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN
namespace exported {

group_handle* open_fixed_set(const generic_code* codes, std::size_t size) {
    return new detail::fixed_set{codes, size};
}

void close_fixed_set(group_handle* handle) noexcept {
    delete static_cast<detail::fixed_set*>(handle);
}

void subtract_readings(const point* later, const point* earlier, std::size_t size,
                       interval* out) noexcept {
    using namespace detail;
    const bool related =
        later->status.group != 0 && (later->status.group ^ earlier->status.group) <= all_by_page;
    for (size_t at = 0; at < size; ++at) {
        const point end = point_of(later, at);
        const point start = point_of(earlier, at);
        out[at] = related && !is_reversed(end, start) ? interval_between(end, start)
                                                      : failed_interval(unrelated_readings);
    }
}

count count_of_interval(const interval& found, const generic_code& code) {
    using namespace detail;
    if (found.error == 0) return count_of(found, nullptr);
    return explained_count(found, list_of_generic(&code, 1).events.front(), {});
}

} // namespace exported
PMC_DETAIL_API_END
