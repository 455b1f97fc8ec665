// Everything recorded so far, from any thread and without stopping the others.
#pragma once

#include <pmc/detail/events/default_events.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/recording/ended_threads.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>

#include <vector>

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_NOINLINE void add_live_threads(const process_state& process, thread_totals& totals) {
    for (recorder* r = load_acquire(process.recorders); r != nullptr; r = r->next) {
        if (is_outdated(*r)) continue;
        // A thread is often named after it has started.
        const std::string name =
            read_system_file(concat({"/proc/self/task/", r->thread_id, "/comm"}));
        totals.add(*r, name.empty() ? std::string_view{r->name.text} : name, false);
    }
}

PMC_DETAIL_NOINLINE void add_statuses(const thread_totals& totals, ended_threads& cache,
                                      profile_data& data) {
    data.statuses = std::vector<event_status>(data.list->events.size());
    for (size_t index = 0; index < data.statuses.size(); ++index) {
        const int error = totals.errors[index];
        if (error != cache.explained[index] && error != 0)
            cache.reasons[index] = explain_refusal(data.list->events[index], error);
        cache.explained[index] = error;
        data.statuses[index].source = totals.sources[index];
        if (error != 0) data.statuses[index].reason = cache.reasons[index];
    }
    if (totals.limit_reached == 0) return;
    const bool is_memory = totals.limit_reached == EPERM || totals.limit_reached == ENOMEM;
    data.notes.push_back(concat(
        {"Some threads used a slower source or none: ",
         is_memory ? concat({"locked memory ran out (RLIMIT_MEMLOCK); raise it with `ulimit -l`"})
                   : explain_refusal(data.list->events.back(), totals.limit_reached),
         "."}));
}

PMC_DETAIL_NOINLINE void add_rows(thread_totals& totals, profile_data& data) {
    row_merger all;
    data.by_thread = std::vector<thread_rows>(totals.groups.size());
    for (size_t group = 0; group < totals.groups.size(); ++group) {
        thread_totals::named_rows& named = totals.groups[group];
        // What a thread first did after its recorder was replaced has no thread counted.
        if (named.threads == 0) named.threads = 1;
        for (path_row& row : named.merged.rows)
            if (row.threads == 0) row.threads = 1;
        data.by_thread[group].merged = all.add(named.merged);
    }
    std::vector<u32> moved_to;
    data.rows = take_depth_first(all, moved_to);
    for (size_t group = 0; group < totals.groups.size(); ++group) {
        thread_rows& rows = data.by_thread[group];
        rows.name = totals.groups[group].name;
        rows.threads = totals.groups[group].threads;
        rows.rows = std::move(totals.groups[group].merged.rows);
        for (u32& row : rows.merged) row = moved_to[row];
    }
    data.trace = std::move(totals.trace);
    for (trace_slice& slice : data.trace.slices)
        slice.row = data.by_thread[totals.trace_groups[slice.thread]].merged[slice.row];
}

PMC_DETAIL_NOINLINE profile_data take_snapshot(process_state* process) {
    const errno_guard keep_errno;
    profile_data data;
    data.machine = describe_machine();
    data.process_id = current_process_id();
    if (process == nullptr || !process->lock.lock()) return data;

    const session& events = *load_acquire(process->events);
    if (events.is_on) data.list = std::make_shared<const event_list>(events.list);
    data.generation = load(process->generation);
    ended_threads& ended = merge_ended(*process);
    thread_totals totals = ended.totals;
    add_live_threads(*process, totals);
    if (data.list != nullptr) add_statuses(totals, ended, data);
    process->lock.unlock();
    merge_ended_if_free(*process);

    add_rows(totals, data);
    if (!events.complaint.empty()) data.notes.push_back(events.complaint);
    data.unrecorded = totals.unrecorded;
    data.unrecorded.reentrant = load(process->reentrant_calls);
    data.trace.recorded = events.tracing;
    data.trace.left_out = saturating_subtract(load(process->trace_calls), max_trace_calls);
    data.taken_at = data.trace.recorded ? wall_clock{}.now() : 0;
    return data;
}
#endif

PMC_DETAIL_END
