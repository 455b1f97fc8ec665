// What one call has counted, and how that enters its path's statistics.
#pragma once

#include <pmc/detail/recording/open_calls.hpp>

PMC_DETAIL_BEGIN

/// A column's corrected count is a reading plus `offset`, which pmc's own cost comes out of.
struct running_count {
    u64 offset;
    u64 now; // corrected, as of the last reading that went through advance()
};

/// The number of columns that may have moved during a call.
inline size_t columns_of(const column_layout& layout, const open_call& call) noexcept {
    return (call.flags & open_call::has_all_columns) != 0 ? layout.size : layout.hot;
}

/// What a call has counted up to the last reading, for each column. A group's gap column gets 1
/// if the group missed some of the call. Returns columns_of().
inline size_t count_call(const column_layout& layout, const running_count* columns, open_call& call,
                         u64* counts) noexcept {
    const size_t size = columns_of(layout, call);
    const open_call::column* own = call.columns();
    const u64 elapsed = columns[wall_column].now - own[wall_column].start;
    for (size_t at = 0, counters = std::min(size, layout.counters); at < counters; ++at)
        counts[at] = signed_max(columns[at].now - own[at].start, at_least_zero(own[at].children));
    for (size_t times = layout.counters; times < size; times += time_columns) {
        const auto counted = [&](size_t time) {
            return columns[times + time].now - own[times + time].start;
        };
        // pmc's own time is only an estimate, so coverage goes by the gap, which keeps it.
        const bool has_gap = at_least_zero(counted(gap_column)) != 0;
        const u64 running = counted(running_column) + elapsed;
        const u64 in_children = own[times + running_column].children + own[wall_column].children;
        u64 least = at_least_zero(in_children);
        for (size_t at = 0; at < layout.counters && least == 0; ++at)
            if (layout.times_of[at] == times && counts[at] != 0) least = 1;
        counts[times + running_column] = signed_max(running, least) - counts[wall_column];
        counts[times + missed_column] =
            has_gap ? signed_max(counted(missed_column),
                                 signed_max(own[times + missed_column].children, 1))
                    : 0;
        counts[times + gap_column] = has_gap ? 1 : 0;
    }
    return size;
}

inline bool is_exact(const call_tree& tree, const u64* counts, size_t size, size_t at) noexcept {
    const size_t times = tree.layout.times_of[at];
    return times == 0 || times >= size || counts[times + gap_column] == 0;
}

/// Adds a call to a path's statistics. The columns from `size` on have stood still.
inline void record_call(call_tree& tree, path& place, const u64* counts,
                        const open_call::column* own, size_t size) noexcept {
    ++place.calls;
    for (size_t at = 0; at < size; ++at) {
        column_stats& stats = place.stats()[at];
        stats.total += counts[at];
        stats.children += own[at].children;
        // The number of calls implies the zeros, but the fold's loop expects a bucket for most.
        const bool is_implied =
            counts[at] == 0 && at + (tree.layout.has_page_faults ? 1 : 0) >= tree.layout.hot;
        if (at < tree.layout.counters && !is_implied && is_exact(tree, counts, size, at))
            stats.count(counts[at], tree.memory);
    }
}

PMC_DETAIL_END
