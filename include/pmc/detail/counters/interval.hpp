// From two points of one event to its count.
#pragma once

#include <pmc/detail/counters/group_reader.hpp>
#include <pmc/detail/counters/make_count.hpp>

PMC_DETAIL_BEGIN

inline interval failed_interval(int error) noexcept {
    const bool was_open = error == pinned_out || error == core_type_unvisited;
    return {0,
            0,
            0,
            was_open ? quality::not_counted : quality::unavailable,
            was_open ? source::read : source::none,
            static_cast<u16>(error)};
}

inline interval interval_between(const point& later, const point& earlier) noexcept {
    if (later.status.error != 0) return failed_interval(later.status.error);
    if (earlier.status.error != 0) return failed_interval(earlier.status.error);
    const source from =
        later.status.source == earlier.status.source ? later.status.source : source::read;
    const u64 raw = at_least_zero(later.as_end - earlier.as_start);
    const u64 running = at_least_zero(later.times.running - earlier.times.running);
    const u64 missed = at_least_zero(later.times.gap - earlier.times.gap);
    if (later.status.on_some_cores && (running | missed) == 0)
        return failed_interval(core_type_unvisited);
    if (missed == 0) return {raw, 0, 0, quality::exact, from, 0};
    // Times from a page and from read() can be a microsecond apart. What counted nothing in so
    // short a time was not running.
    const u64 ran = raw != 0 || running > 2'000 ? running : 0;
    return {raw, running + missed, ran, quality_of(raw, running + missed, ran), from, 0};
}

/// Whether the readings were subtracted the wrong way round.
inline bool is_reversed(const point& later, const point& earlier) noexcept {
    constexpr u64 resync_error = 100'000; // task-clock may step back by nanoseconds
    if (later.status.error != 0 || earlier.status.error != 0) return false;
    // A count stands still while its group waits, and falls back when a pinned group is put out.
    const u64 waited = later.times.gap - earlier.times.gap;
    if (is_negative(waited + resync_error)) return true;
    if (at_least_zero(waited) != 0) return false;
    return is_negative(later.as_start - earlier.as_start +
                       (later.status.is_time ? resync_error : 0));
}

inline count count_of(const interval& found, shared_reason reason) noexcept {
    return count{
        {found.raw, found.enabled, found.running, found.quality, found.source, std::move(reason)}};
}

/// The count of an interval, with the reason if it has no value.
inline count explained_count(const interval& found, const event& counted, target whom) {
    if (found.error != 0)
        return count_of(found, share_reason(explain_refusal(counted, found.error, whom)));
    if (found.quality != quality::not_counted || counted.braces < 0)
        return count_of(found, nullptr);
    return count_of(found, share_reason("the braces never had a counter for each of their events "
                                        "in this interval; split the group or add :W, measure for "
                                        "longer, or stop whatever else holds counters"));
}

inline count explained_count(const point& later, const point& earlier, const event& counted,
                             target whom) {
    return explained_count(interval_between(later, earlier), counted, whom);
}

PMC_DETAIL_END
