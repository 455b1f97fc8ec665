// Turning a call that ends on a detour into statistics. The recorder's first sample is its end.
#pragma once

#include <pmc/detail/recording/recorder.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

/// Charges a whole call to nobody.
PMC_DETAIL_NOINLINE void hide_call(recorder& r, const frame& call, const u64* inner_cost) noexcept {
    u64* start = r.start_of(&call);
    for (size_t column = 0; column < r.bank.columns(); ++column)
        start[column] += r.own[column] + inner_cost[column];
    r.own.charge_between(start, r.first_sample, (&call)[-1].place->details->hidden);
}

PMC_DETAIL_INLINE bool is_fully_covered(const recorder& r, const u64* counts,
                                        size_t index) noexcept {
    const group_reader* group = r.bank.group_of(index);
    if (group == nullptr) return r.bank.source_of(index) != source::none;
    return counts[group->times() + missed_column] == 0;
}

PMC_DETAIL_NOINLINE void add_to_trace(recorder& r, const frame& call, const u64* counts) noexcept {
    const size_t events = r.bank.event_count();
    void* room = r.tree.memory.allocate(sizeof(trace_record) + events * sizeof(u64));
    if (room == nullptr) return;
    const u64 duration = r.first_sample[r.own.wall_column()] - call.traced_from;
    auto* record =
        new (room) trace_record{nullptr, call.place->details->index, call.traced_from, duration};
    auto* values = reinterpret_cast<u64*>(record + 1);
    for (size_t index = 0; index < events; ++index)
        values[index] = is_fully_covered(r, counts, index) ? counts[index] : no_trace_value;
    r.last_trace->next = record;
    store_release(r.last_trace, record);
}

/// Whether every group counted throughout. Own cost is only an estimate of time, so this goes by
/// the gap, from which none is taken.
PMC_DETAIL_INLINE bool judge_coverage(const recorder& r, const u64* start, u64* counts) noexcept {
    bool all_covered = true;
    for (size_t at = 0; at < r.bank.group_count(); ++at) {
        const group_reader& group = r.bank.group_at(at);
        u64* times = counts + group.times();
        const size_t gap_at = group.times() + gap_column;
        const u64 gap = r.first_sample[gap_at] - start[gap_at];
        if (!PMC_DETAIL_UNLIKELY(
                time_missed(gap, times[running_column], group.has_mixed_cores()))) {
            times[missed_column] = 0;
            continue;
        }
        all_covered = false;
        bool counted = false;
        for (size_t member = 0; member < group.size(); ++member)
            counted = counted || counts[group.column(member)] != 0;
        times[missed_column] = signed_max(times[missed_column], 1);
        times[running_column] = signed_max(times[running_column], counted ? 1 : 0);
    }
    return all_covered;
}

/// It costs the same each time, unless it returns true: it had to allocate.
PMC_DETAIL_INLINE bool record_call(recorder& r, const frame& call, const u64* inner_cost) noexcept {
    const size_t columns = r.bank.columns();
    const u64* start = r.start_of(&call);
    u64* children = r.children_of(&call);
    u64* siblings = r.children_of(&call - 1);
    u64* counts = r.scratch;
    for (size_t column = r.can_arm ? columns : 0; column-- > 0;)
        if (r.lane_of[column] != no_lane)
            children[column] += call.lanes[r.lane_of[column]].children;
    for (size_t column = 0; column < columns; ++column)
        counts[column] =
            signed_max(r.first_sample[column] - r.own[column] - start[column] - inner_cost[column],
                       children[column]);
    const bool all_covered = judge_coverage(r, start, counts);

    path& place = *call.place->details;
    running_stats* stats = place.columns;
    bool allocated = false;
    const u64 begun = place.updates.begin();
    for (size_t column = 0; column < columns; ++column) {
        stats[column].add_to_sums(counts[column], children[column]);
        siblings[column] += counts[column];
    }
    for (size_t at = r.counted_size; at-- > 0;)
        if (const size_t index = r.counted_events[at];
            all_covered || is_fully_covered(r, counts, index))
            allocated |= stats[index].add_to_distribution(counts[index], r.tree.memory);
    place.updates.end(begun);
    if (call.traced_from != 0) add_to_trace(r, call, counts);
    return allocated;
}

/// For a quiet call that the hot path gave up on only because a value was out of its range.
PMC_DETAIL_NOINLINE void record_quiet_call(recorder& r, frame& call) noexcept {
    // Roomy, since windows that are outgrown would spread those in use over more pages.
    constexpr size_t clock_buckets = 40;
    node& place = *call.place;
    const u64 begun = place.updates.begin();
    for (size_t lane = 0; lane <= r.quiet.registers; ++lane) {
        const u64 value = r.quiet.late_values[lane];
        place.lanes()[lane].add_to_sums(value, call.lanes[lane].children);
        place.lanes()[lane].add_to_distribution(value, r.tree.hot_memory,
                                                lane == 0 ? clock_buckets : 8);
        (&call)[-1].lanes[lane].children += value;
    }
    place.updates.end(begun);
}

PMC_DETAIL_END
#endif
