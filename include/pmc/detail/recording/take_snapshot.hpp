// Everything recorded so far, from any thread and without stopping the others.
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/recording/event_statuses.hpp>
#include <pmc/detail/recording/live_copy.hpp>
#include <pmc/detail/recording/sampled_functions.hpp>
#include <pmc/detail/recording/tree_rows.hpp>

PMC_DETAIL_BEGIN

/// Call with the lock held. False if there is no memory.
inline bool add_live_thread(thread_groups& all, recorder& r) noexcept {
    // A thread is often named after it has started.
    thread_name name =
        load_acquire(r.ended) ? r.final_name : name_of_thread(r.fold.context.thread_id);
    if (name.text[0] == '\0') name = load_racing(r.fold.context).name;
    live_copy* copy = live_copy::of(r);
    if (copy == nullptr) return false;
    all.events.add(r.bank, r.has_moved);
    all.add(name, r.fold.context.threads, copy->tree());
    destroy_mapped(copy);

    const call_tree* tasks = load_acquire(r.tasks);
    if (tasks == nullptr) return true;
    call_tree* still = make_tree(tasks->layout);
    if (still == nullptr) return false;
    tree_merge{*still, *tasks, &r.updates}.run();
    all.add(name, 0, *still);
    destroy_mapped(still);
    return true;
}

/// Nothing here calls the allocator, which a signal handler may have interrupted in a thread that
/// wants the lock. False if there is no memory.
inline bool gather_threads(thread_groups& all, const session*& events, u64& generation) noexcept {
    const process_lock lock;
    events = load_acquire(the_runtime.events);
    generation = load(the_runtime.generation);
    if (!lock) return true;
    const thread_groups* ended = merge_ended();
    if (ended == nullptr) return false;
    all.path_limit = ~u32{0};
    all.events = ended->events;
    all.unrecorded = ended->unrecorded;
    all.gave_up_names = ended->gave_up_names;
    for (const thread_groups::group* each = ended->first(); each != nullptr; each = each->next)
        all.add(each->name, each->threads, each->tree);
    for (recorder* r = load_acquire(the_runtime.recorders); r != nullptr; r = r->next)
        if (r->events == events && r->generation == generation && !add_live_thread(all, *r))
            return false;
    return !all.ran_out_of_memory;
}

/// `rows` has the row, among those of all threads, of each of the group's paths.
inline void add_trace(trace_data& trace, const thread_groups::group& group,
                      const std::vector<u32>& rows) {
    for (const call_record* call = group.tree.first_traced(); call != nullptr; call = call->next) {
        if (trace.threads.empty() || trace.threads.back().id != call->thread_id)
            trace.threads.push_back({call->thread_id, group.name.text});
        trace.slices.push_back({rows[call->place->index],
                                static_cast<u32>(trace.threads.size() - 1), call->start,
                                call->duration, call->number});
        append_event_values(trace.values, *call, group.tree.layout);
    }
}

inline void add_rows(const thread_groups& groups, profile_data& data) {
    row_merger all;
    for (const thread_groups::group* first = groups.first(); first != nullptr;
         first = first->next) {
        const std::string_view name = first->name.text;
        if (std::any_of(data.by_thread.begin(), data.by_thread.end(),
                        [&](const thread_rows& done) { return done.name == name; }))
            continue;
        thread_rows& named = data.by_thread.emplace_back();
        named.name = name;
        row_merger merged;
        const size_t first_slice = data.trace.slices.size();
        for (const thread_groups::group* each = first; each != nullptr; each = each->next) {
            if (name != each->name.text) continue;
            named.threads += each->threads;
            data.trace.left_out += each->tree.untraced;
            add(data.unrecorded, each->tree.unrecorded);
            add_trace(data.trace, *each, add_tree(merged, each->tree, the_runtime.started_at));
        }
        // What a thread first did after its recorder was replaced has no thread counted.
        named.threads = std::max<u64>(named.threads, 1);
        for (path_row& row : merged.rows) row.threads = std::max<u64>(row.threads, 1);
        named.merged = all.add(merged);
        named.rows = std::move(merged.rows);
        for (size_t at = first_slice; at < data.trace.slices.size(); ++at)
            data.trace.slices[at].row = named.merged[data.trace.slices[at].row];
    }
    std::vector<u32> moved_to;
    data.rows = take_depth_first(all, moved_to);
    for (thread_rows& named : data.by_thread)
        for (u32& row : named.merged) row = moved_to[row];
    for (trace_slice& slice : data.trace.slices) slice.row = moved_to[slice.row];
}

/// Empty if pmc's own memory ran out. It may also throw std::bad_alloc.
inline std::optional<profile_data> take_snapshot() {
    const errno_guard keep_errno;
    profile_data data;
    thread_groups groups;
    const session* events = nullptr;
    if (!gather_threads(groups, events, data.generation)) return std::nullopt;
    // A kibibyte for each event of each row is enough for the snapshot and its report.
    if (!may_allocate(groups.paths() * (events->list.events.size() + 1) * 1024))
        return std::nullopt;
    data.machine = describe_machine();
    data.process_id = current_process_id();
    data.has_started_threads = has_started_threads();
    data.unrecorded = groups.unrecorded;
    data.unrecorded.reentrant = load(the_runtime.reentrant_calls);
    data.unrecorded.out_of_memory += load(the_runtime.calls_without_memory);
    if (events->is_on) {
        data.list = make_hidden_shared<const event_list>(events->list);
        add_rows(groups, data);
        add_statuses(groups.events, data);
        if (!add_sampled_functions(events->sampling, groups, data)) return std::nullopt;
    }
    if (groups.gave_up_names)
        data.notes.push_back(
            concat({"Some threads share the name ", other_threads.text,
                    ": rows are kept apart for at most ", max_thread_names, " thread names and ",
                    max_split_paths, " paths. The totals have all their calls."}));
    if (!events->complaint.empty()) data.notes.push_back(events->complaint);
    data.trace.recorded = events->tracing;
    data.taken_at = data.trace.recorded ? wall_clock{}.now() : 0;
    return data;
}

PMC_DETAIL_END
