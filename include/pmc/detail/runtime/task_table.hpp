// The runtime's table of task functions.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/recording/take_snapshot.hpp>
#include <pmc/detail/recording/task_entries.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_BEGIN

/// A snapshot whose one row has what a task has counted so far.
inline profile_data snapshot_of(const task_state& task) {
    const errno_guard keep_errno;
    column_layout layout;
    lay_out_task_columns(layout, task.events->list);
    std::vector<u64> counts(layout.size);
    hidden_vector<open_call::column> own(layout.size);
    task.get(layout, counts.data(), own.data());
    hidden_vector<column_stats> stats(layout.size);
    for (size_t at = 0; at < layout.size; ++at) stats[at] = {counts[at], own[at].children};

    profile_data data;
    data.list = make_hidden_shared<const event_list>(task.events->list);
    path_row& row = data.rows.emplace_back();
    const drop_cause cause = load(task.cause);
    const bool has_counts = task.has_run() && cause == drop_cause::none;
    event_sources found;
    for (size_t event = 0; event < layout.events; ++event) {
        row.tallies.push_back(has_counts ? tally_of(stats.data(), 1, layout, event) : tally{});
        found.sources[event] = has_counts ? load(task.sums()[event].from) : source::none;
        found.errors[event] = has_counts ? load(task.sums()[event].error) : 0;
    }
    add_statuses(found, data);
    for (size_t event = 0; event < layout.events && !has_counts; ++event)
        data.statuses[event].reason =
            cause == drop_cause::none
                ? "no stretch of the task has ended or been suspended yet"
                : concat({"the task is among the calls that are dropped because ",
                          drop_cause_texts[static_cast<size_t>(cause)].phrase});
    return data;
}

inline bool send_task(const task_head* task, byte_receiver receive, void* context) noexcept {
    byte_writer out;
    return runs_within_memory([&] { out(snapshot_of(*static_cast<const task_state*>(task))); }) &&
           receive(context, out.bytes.data(), out.bytes.size());
}

inline constexpr task_calls task_table{task_entries::begin_task,
                                       task_entries::end_task,
                                       task_entries::begin_stretch,
                                       task_entries::end_stretch,
                                       task_entries::suspend,
                                       task_entries::resume,
                                       send_task};

PMC_DETAIL_END
