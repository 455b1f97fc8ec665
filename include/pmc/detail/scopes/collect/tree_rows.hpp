// From a call tree, which has columns, to a snapshot's rows and what it says of each event.
#pragma once

#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/scopes/tree/call_tree.hpp>
#include <pmc/detail/scopes/tree/thread_groups.hpp>
#include <pmc/detail/snapshot/difference.hpp>
#include <pmc/detail/snapshot/row_merger.hpp>

PMC_DETAIL_BEGIN

/// `calls` is how many the distribution covers. Those that are in no bucket counted 0.
inline distribution distribution_of(const histogram& stats, u64 calls) {
    distribution values;
    if (stats.window == &lost_window) return values;
    if (stats.window != nullptr) {
        values = {stats.min, stats.min + stats.span, bucket_of(stats.min), {}};
        values.buckets.assign(&stats.bucket(values.first_bucket),
                              &stats.bucket(bucket_of(values.max)) + 1);
    }
    u64 zeros = calls;
    for (const u64 in_bucket : values.buckets) zeros = saturating_subtract(zeros, in_bucket);
    if (zeros == calls) values = {};
    if (zeros != 0) merge(values, {0, 0, 0, {zeros}});
    return values;
}

inline tally tally_of(const column_block* blocks, u64 calls, const column_layout& layout,
                      size_t event) {
    const auto stats = [blocks](size_t column) { return column_stats{blocks, column}; };
    tally counted;
    const size_t column = layout.column_of[event];
    (column == no_column ? counted.unmeasured_calls : counted.measured_calls) = calls;
    if (column == no_column) return counted;
    const auto split = [](u64 total, u64 children, u64& to_total, u64& to_self) {
        to_total = total;
        to_self = saturating_subtract(total, at_least_zero(children));
    };
    split(stats(column).total(), stats(column).children(), counted.total.count, counted.self.count);
    u64 covered = calls;
    if (const size_t times = layout.times_of[column]) {
        const column_stats running = stats(times + running_column);
        const column_stats missed = stats(times + missed_column);
        split(running.total() + stats(wall_column).total(),
              running.children() + stats(wall_column).children(), counted.total.running,
              counted.self.running);
        split(missed.total(), missed.children(), counted.total.missed, counted.self.missed);
        covered -= stats(times + gap_column).total();
        if (layout.latency != no_column) { // see task_state::get()
            counted.unmeasured_calls = stats(times + gap_column).children();
            counted.measured_calls -= counted.unmeasured_calls;
        }
    }
    if (const size_t own_time = layout.own_time_of[event])
        split(stats(own_time).total(), stats(own_time).children(), counted.total.running,
              counted.self.running);
    counted.values = distribution_of(stats(column).values(), covered);
    return counted;
}

/// A task's inner scopes may have their paths in other trees, which are in `groups`.
inline slow_call slow_call_of(const call_record& call, const call_tree& tree,
                              const thread_groups* groups, u64 started_at) {
    const size_t events = tree.layout.events;
    slow_call slow{{},
                   call.thread_name,
                   at_least_zero(call.start - started_at),
                   call.duration,
                   std::vector<u64>(events),
                   {},
                   call.interval};
    if (call.has_tag) slow.tag = call.tag;
    for (size_t event = 0; event < events; ++event) {
        const size_t column = tree.layout.column_of[event];
        slow.values[event] = column == no_column ? no_trace_value : call.values()[column];
    }
    if (call.inside == nullptr) return slow;
    slow.inside.resize(call.inside->used());
    for (size_t at = 0; at < slow.inside.size(); ++at) {
        inner_sums::slot& slot = call.inside->at(at);
        const path* place = groups != nullptr ? groups->find_path(slot.hash) : tree.find(slot.hash);
        inner_scope& inner = slow.inside[at];
        append(inner.name, {(place != nullptr ? *place->name : other_scopes_name).text});
        inner.calls = slot.calls;
        inner.values = std::vector<u64>(events);
        for (size_t event = 0; event < events; ++event)
            inner.values[event] =
                is_negative(slot.counts()[event]) ? no_trace_value : slot.counts()[event];
    }
    return slow;
}

/// All but its slowest calls.
inline path_row row_of(const path& place, const column_layout& layout) {
    path_row row;
    row.open = place.open;
    row.calls = place.calls + place.recursive_calls;
    row.recursive_calls = place.recursive_calls;
    row.threads = place.threads;
    row.sums = place.sums;
    if (place.name->qualified != nullptr) row.qualified_name = place.name->qualified->text;
    row.tallies.resize(layout.events);
    for (size_t event = 0; event < layout.events; ++event)
        row.tallies[event] = tally_of(place.blocks(), place.calls, layout, event);
    for (tally& counted : row.tallies) {
        counted.total.is_estimate = counted.self.is_estimate = place.is_estimate;
        if (counted.measured_calls != 0)
            counted.estimated_calls = place.sums[path_sum::estimated_calls];
    }
    if (layout.latency != no_column) {
        row.latency = distribution_of(place.stats(layout.latency).values(), place.calls);
        row.latency_sum = place.stats(layout.latency).total();
    }
    if (place.dropped != nullptr)
        row.dropped_by_cause.assign(place.dropped, place.dropped + drop_causes);
    for (const u64 calls : row.dropped_by_cause) row.dropped += calls;
    return row;
}

/// The fold keeps no account of the fixed costs that it takes out, but they follow from the calls.
inline void add_corrections(row_merger& merged, const call_tree& tree,
                            const hidden_vector<const path*>& paths, const std::vector<u32>& rows) {
    for (size_t event = 0; event < tree.layout.events && tree.costs != nullptr; ++event) {
        const size_t column = tree.layout.column_of[event];
        if (column == no_column) continue;
        const u64 inner = at_least_zero((*tree.costs)[cost::inner][column]);
        const u64 outer = at_least_zero((*tree.costs)[cost::outer][column]);
        std::vector<u64> inside(paths.size());
        for (size_t at = paths.size(); at-- > 0;) {
            const path& place = *paths[at];
            const u64 measured = place.calls - place.sums[path_sum::estimated_calls];
            inside[at] += place.stats(column).excluded() + place.recursive_calls * outer;
            if (place.calls != 0)
                merged.rows[rows[at]].tallies[event].correction += inside[at] + measured * inner;
            if (place.depth > 1) inside[place.parent->index] += inside[at] + measured * outer;
        }
    }
}

/// Returns the row of each of the tree's paths.
inline std::vector<u32> add_tree(row_merger& merged, const call_tree& tree, u64 started_at,
                                 const thread_groups* groups = nullptr) {
    hidden_vector<const path*> paths;
    std::vector<u32> rows;
    for (const path* place = tree.first(); place != nullptr; place = place->next) {
        const u32 parent = place->depth > 1 ? rows[place->parent->index] : no_parent;
        paths.push_back(place);
        rows.push_back(
            merged.add(parent, place->name->text, place->first_used, row_of(*place, tree.layout)));
        for (const call_record* call = place->slow.first; call != nullptr; call = call->next)
            add_slow_call(merged.rows[rows.back()], slow_call_of(*call, tree, groups, started_at));
        if (place->is_estimate && parent != no_parent)
            for (tally& around : merged.rows[parent].tallies) around.self.is_estimate = true;
    }
    add_corrections(merged, tree, paths, rows);
    return rows;
}

/// A thread's row has the calls that ended on it, whole. This gives it what the thread itself ran.
inline void keep_own_parts(path_row& row, const path& place, const column_layout& layout) {
    const bool has_whole_tasks = layout.latency != no_column;
    if (place.moved == nullptr && !has_whole_tasks) return;
    hidden_vector<column_block> blocks(blocks_for(layout.size));
    for (size_t at = 0; at < layout.size && !has_whole_tasks; ++at) {
        const column_stats own{blocks.data(), at};
        own.total() = place.stats(at).total() + place.moved->columns()[at].total;
        own.children() = place.stats(at).children() + place.moved->columns()[at].children;
    }
    row.sums.add(has_whole_tasks ? place.sums : place.moved->sums,
                 has_whole_tasks ? largest_u64 : 1);
    const u64 parts = has_whole_tasks ? 0 : place.calls + place.moved->parts;
    for (size_t event = 0; event < layout.events; ++event) {
        tally& counted = row.tallies[event];
        tally own = tally_of(blocks.data(), parts, layout, event);
        const tally whole = tally_of(place.blocks(), place.calls, layout, event);
        own.values = {};
        merge(counted, own);
        deduct(counted.total, whole.total);
        deduct(counted.self, whole.self);
        deduct(counted.measured_calls, whole.measured_calls);
        deduct(counted.unmeasured_calls, whole.unmeasured_calls);
    }
}

/// A descriptor limit under which so many more threads could open all their events.
inline u64 descriptor_limit_for(u64 more_threads, const event_list& list) noexcept {
    const u64 each = list.events.size() * std::max<u64>(list.core_types.size(), 1);
    const u64 needed = static_cast<u64>(descriptor_limit()) + 4 * more_threads * each;
    return std::min<u64>((needed + 1023) / 1024 * 1024, 1 << 19);
}

inline void explain_limit(std::string& text, const event_sources& found, const event_list& list) {
    const u64 threads = found.threads_at_limit;
    append(text,
           {threads, threads == 1 ? " thread" : " threads", " used a slower source or none: "});
    if (found.limit_reached == EPERM || found.limit_reached == ENOMEM)
        return append(text, {"locked memory ran out (RLIMIT_MEMLOCK); raise it with `ulimit -l`."});
    append(text, {found.limit_reached == over_descriptor_share
                      ? "scopes keep to a quarter of the descriptor limit"
                      : "no descriptor was free",
                  " (RLIMIT_NOFILE is ", descriptor_limit(), "). Run `ulimit -n ",
                  descriptor_limit_for(threads, list), "` before the program."});
}

/// Call once `data` has its rows.
inline void add_statuses(const event_sources& found, profile_data& data) {
    const event_list& list = *data.list;
    bool counts_hardware = false;
    data.statuses = hidden_vector<event_status>(list.events.size());
    for (size_t index = 0; index < list.events.size(); ++index) {
        const event& counted = list.events[index];
        event_status& status = data.statuses[index];
        status.source = found.sources[index];
        if (found.errors[index] != 0) status.reason = explain_refusal(counted, found.errors[index]);
        if (counted.kind != event_kind::hardware || status.source == source::none ||
            status.source == source::step)
            continue;
        counts_hardware = true;
        status.on_some_cores = !covers_all_cores(list, counted);
        status.never_moved = !found.has_moved[index];
        for (const path_row& row : data.rows)
            status.never_moved &= row.tallies[index].total.count == 0;
    }
    if (found.limit_reached != 0) explain_limit(data.notes.emplace_back(), found, list);
    if (counts_hardware && runs_under_valgrind())
        append(data.notes.emplace_back(), {"Note: ", valgrind_remark, '.'});
}

PMC_DETAIL_END
