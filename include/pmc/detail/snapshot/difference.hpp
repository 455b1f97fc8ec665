// What happened between two snapshots. It works on raw sums, so scaling covers the interval alone.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <algorithm>
#include <unordered_map>
#include <vector>

PMC_DETAIL_BEGIN

inline void deduct(u64& from, u64 amount) noexcept { from = saturating_subtract(from, amount); }

inline void deduct(count_sums& from, const count_sums& earlier) noexcept {
    deduct(from.count, earlier.count);
    deduct(from.running, earlier.running);
    deduct(from.missed, earlier.missed);
}

/// min and max stay exact where the interval set a record, and are else the edges of their buckets.
inline void deduct(distribution& from, const distribution& earlier) {
    size_t first = 0;
    size_t kept = 0;
    for (size_t at = 0; at < from.buckets.size(); ++at) {
        deduct(from.buckets[at], calls_in_bucket(earlier, from.first_bucket + at));
        if (from.buckets[at] == 0) continue;
        if (kept == 0) first = at;
        kept = at + 1 - first;
    }
    for (size_t at = 0; at < kept; ++at) from.buckets[at] = from.buckets[first + at];
    while (from.buckets.size() > kept) from.buckets.pop_back();
    if (kept == 0) return;
    from.first_bucket += first;
    const u64 lowest = bucket_lowest(from.first_bucket);
    const u64 highest = bucket_highest(from.first_bucket + kept - 1);
    if (from.min < lowest) from.min = lowest;
    if (from.max > highest) from.max = highest;
}

/// Keeps the slow calls that ended after the earlier snapshot, which began `interval`. A call that
/// ended just then may have the number before, and is known by whether that snapshot has it.
inline void deduct_slow_calls(path_row& from, const path_row& earlier, u64 interval) {
    hidden_vector<slow_call> later[] = {std::move(from.slowest), std::move(from.runners_up)};
    from.slowest.clear();
    from.runners_up.clear();
    for (hidden_vector<slow_call>& calls : later)
        for (slow_call& call : calls) {
            bool is_new = call.interval + 1 >= interval;
            for (const auto* known : {&earlier.slowest, &earlier.runners_up})
                for (const slow_call& old : *known)
                    is_new &= call.start != old.start || call.duration != old.duration;
            if (is_new) add_slow_call(from, std::move(call));
        }
}

inline void deduct(path_row& from, const path_row& earlier, u64 interval) {
    deduct(from.calls, earlier.calls);
    deduct(from.recursive_calls, earlier.recursive_calls);
    deduct(from.dropped, earlier.dropped);
    deduct(from.basis, earlier.basis);
    for (size_t at = 0; at < earlier.dropped_by_cause.size() && !from.dropped_by_cause.empty();
         ++at)
        deduct(from.dropped_by_cause[at], earlier.dropped_by_cause[at]);
    if (from.dropped == 0) from.dropped_by_cause.clear();
    for (size_t at = 0; at < path_sums::size; ++at)
        deduct(from.sums.values[at], earlier.sums.values[at]);
    deduct(from.latency, earlier.latency);
    deduct(from.latency_sum, earlier.latency_sum);
    deduct_slow_calls(from, earlier, interval);
    for (size_t at = 0; at < from.tallies.size(); ++at) {
        tally& counted = from.tallies[at];
        const tally& before = earlier.tallies[at];
        deduct(counted.total, before.total);
        deduct(counted.self, before.self);
        deduct(counted.correction, before.correction);
        deduct(counted.measured_calls, before.measured_calls);
        deduct(counted.unmeasured_calls, before.unmeasured_calls);
        deduct(counted.estimated_calls, before.estimated_calls);
        deduct(counted.values, before.values);
    }
}

/// Subtracts from each row the earlier row of the same path.
inline void deduct(hidden_vector<path_row>& rows, const hidden_vector<path_row>& earlier,
                   u64 interval) {
    std::unordered_map<std::string, size_t> known; // by parent and name
    for (size_t at = 0; at < earlier.size(); ++at)
        for (const std::string* name : {&earlier[at].qualified_name, &earlier[at].name})
            if (name == &earlier[at].name || !name->empty())
                known[concat({earlier[at].parent, '/', *name})] = at;
    std::vector<u64> matches(rows.size());
    for (size_t at = 0; at < rows.size(); ++at) {
        path_row& row = rows[at];
        const u64 parent = row.parent == no_parent ? no_parent : matches[row.parent];
        const auto match = known.find(concat({parent, '/', row.name}));
        matches[at] = match == known.end() ? earlier.size() : match->second;
        if (match != known.end()) deduct(row, earlier[match->second], interval);
    }
}

/// Removes the rows in and under which nothing ran. Returns each row's new place, or no_parent.
inline std::vector<u32> remove_idle_rows(hidden_vector<path_row>& rows) {
    std::vector<u32> places(rows.size()); // at first, 1 for a row that stays
    for (size_t at = rows.size(); at-- > 0;) {
        if (has_counts(rows[at]) || rows[at].dropped + rows[at].open.calls != 0) places[at] = 1;
        if (places[at] != 0 && rows[at].parent != no_parent) places[rows[at].parent] = 1;
    }
    u32 kept = 0;
    for (size_t at = 0; at < rows.size(); ++at) {
        places[at] = places[at] == 0 ? no_parent : kept++;
        if (places[at] == no_parent) continue;
        if (rows[at].parent != no_parent) rows[at].parent = places[rows[at].parent];
        if (places[at] != at) rows[places[at]] = std::move(rows[at]);
    }
    while (rows.size() > kept) rows.pop_back();
    return places;
}

inline void remove_idle_rows(thread_rows& thread) {
    const std::vector<u32> places = remove_idle_rows(thread.rows);
    for (size_t at = 0; at < places.size(); ++at)
        if (places[at] != no_parent) thread.merged[places[at]] = thread.merged[at];
    while (thread.merged.size() > thread.rows.size()) thread.merged.pop_back();
}

inline void deduct_threads(profile_data& from, const profile_data& earlier,
                           const std::vector<u32>& merged_places) {
    std::unordered_map<std::string, size_t> known;
    for (size_t at = 0; at < earlier.by_thread.size(); ++at) known[earlier.by_thread[at].name] = at;
    for (thread_rows& thread : from.by_thread) {
        const auto match = known.find(thread.name);
        if (match != known.end())
            deduct(thread.rows, earlier.by_thread[match->second].rows, earlier.interval);
        // A thread that was renamed brings old calls with it, on paths that may be idle now.
        for (size_t at = 0; at < thread.rows.size(); ++at) {
            thread.merged[at] = merged_places[thread.merged[at]];
            if (thread.merged[at] == no_parent) thread.rows[at] = {};
        }
        remove_idle_rows(thread);
    }
}

inline void deduct_trace(profile_data& from, const profile_data& earlier,
                         const std::vector<u32>& places) {
    trace_data& trace = from.trace;
    const size_t events = from.statuses.size();
    size_t kept = 0;
    for (size_t at = 0; at < trace.slices.size(); ++at) {
        trace_slice slice = trace.slices[at];
        slice.row = places[slice.row];
        if (slice.row == no_parent || slice.start + slice.duration <= earlier.taken_at) continue;
        for (size_t index = 0; index < events; ++index)
            trace.values[kept * events + index] = trace.values[at * events + index];
        trace.slices[kept++] = slice;
    }
    const u64 ended_between = saturating_subtract(
        trace.left_out + trace.slices.size(), earlier.trace.left_out + earlier.trace.slices.size());
    trace.left_out = std::min(trace.left_out, saturating_subtract(ended_between, kept));
    while (trace.slices.size() > kept) trace.slices.pop_back();
    while (trace.values.size() > kept * events) trace.values.pop_back();
}

/// Leaves `from` whole if the counts were forgotten in between.
inline void deduct(profile_data& from, const profile_data& earlier) {
    if (from.generation != earlier.generation || from.statuses.size() != earlier.statuses.size())
        return;
    from.started = std::min(earlier.ended, from.ended);
    deduct(from.rows, earlier.rows, earlier.interval);
    const std::vector<u32> places = remove_idle_rows(from.rows);
    deduct_threads(from, earlier, places);
    deduct_trace(from, earlier, places);
    deduct(from.sampling, earlier.sampling);
    for (path_row& row : from.rows) add_up_functions(row.functions, row.basis, from.sampling);
    deduct(from.cpu_time, earlier.cpu_time);
    deduct(from.time_without_scopes, earlier.time_without_scopes);
    deduct(from.time_of_children, earlier.time_of_children);
    deduct(from.unrecorded.over_path_limit, earlier.unrecorded.over_path_limit);
    deduct(from.unrecorded.over_depth_limit, earlier.unrecorded.over_depth_limit);
    deduct(from.unrecorded.reentrant, earlier.unrecorded.reentrant);
    deduct(from.unrecorded.out_of_memory, earlier.unrecorded.out_of_memory);
    deduct(from.unrecorded.lost_logs, earlier.unrecorded.lost_logs);
}

PMC_DETAIL_END
