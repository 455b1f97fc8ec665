// Everything recorded so far, from any thread and without stopping the others.
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/scopes/collect/live_copy.hpp>
#include <pmc/detail/scopes/collect/sampled_functions.hpp>
#include <pmc/detail/scopes/collect/trace_slices.hpp>
#include <pmc/detail/scopes/collect/tree_rows.hpp>

PMC_DETAIL_BEGIN

/// Call with the lock held. False if there is no memory.
inline bool add_live_thread(thread_groups& all, recorder& r, trace_ring* unfolded,
                            const wall_clock& clock) noexcept {
    // A thread is often named after it has started.
    thread_name name =
        load_acquire(r.ended) ? r.final_name : name_of_thread(r.fold.context.thread_id);
    if (name.text[0] == '\0') name = load_racing(r.fold.context).name;
    live_copy* copy = live_copy::of(r, unfolded);
    if (copy == nullptr) return false;
    copy->count_open_calls(clock.now());
    if (unfolded != nullptr)
        unfolded->name_thread(r.fold.context.thread_id, name, copy->last_traced);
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
/// wants the lock. False if there is no memory. `unfolded`, if it is given, gets the traced calls
/// in the logs.
inline bool gather_threads(thread_groups& all, const session*& events, trace_ring* unfolded,
                           const wall_clock& clock, profile_data& data) noexcept {
    const auto take_session = [&](const session* chosen, u64 generation) {
        events = chosen;
        data.generation = generation;
        if (!events->tracing) unfolded = nullptr;
        return unfolded == nullptr || unfolded->set_up(events->list.events.size());
    };
    const process_lock lock;
    if (!lock) return take_session(load_acquire(the_runtime.events), load(the_runtime.generation));

    data.interval = the_runtime.begin_interval();
    const thread_groups* ended = merge_ended();
    if (ended == nullptr || !take_session(the_runtime.ended_events, the_runtime.ended_generation))
        return false;
    all.path_limit = ~u32{0};
    all.events = ended->events;
    all.unrecorded = ended->unrecorded;
    all.gave_up_names = ended->gave_up_names;
    for (const thread_groups::group* each = ended->first(); each != nullptr; each = each->next)
        all.add(each->name, each->threads, each->tree);
    for (recorder* r = load_acquire(the_runtime.recorders); r != nullptr; r = r->next)
        if (r->events == events && r->generation == data.generation &&
            !add_live_thread(all, *r, unfolded, clock))
            return false;
    return !all.ran_out_of_memory;
}

/// Tasks, and the scopes in suspended stretches. They are in no thread's rows.
inline void add_tickets(const path_rows_by_hash& rows, u64 now, profile_data& data) {
    for (const thread_log* log = load_acquire(the_runtime.logs); log != nullptr; log = log->older)
        for (const ticket* call = log->tickets.newest(); call != nullptr; call = call->older) {
            const u64 hash = load_acquire(call->path);
            const u64 began = load_acquire(call->began);
            const auto row = hash == 0 || load(call->path) != hash ? rows.end() : rows.find(hash);
            if (row != rows.end()) data.rows[row->second].open.add({1, at_least_zero(now - began)});
        }
}

/// Gives the functions that PMC_FUNCTION names alike their qualified names.
inline void qualify_shared_names(const thread_groups& groups) {
    constexpr size_t shared = 1;
    std::unordered_map<u64, size_t> functions; // by a name's hash: its function's hash, or `shared`
    for (const bool renames : {false, true})
        for (const thread_groups::group* each = groups.first(); each != nullptr; each = each->next)
            for (const path* place = each->tree.first(); place != nullptr; place = place->next) {
                const scope_name& name = *place->name;
                if (name.qualified == nullptr) continue;
                size_t& known = functions[hash_text(name.text)];
                const auto function = static_cast<size_t>(name.hash);
                known = known == 0 || known == function ? function : shared;
                if (renames && known == shared) const_cast<path*>(place)->name = name.qualified;
            }
}

inline path_rows_by_hash add_rows(const thread_groups& groups, profile_data& data) {
    row_merger all;
    path_rows_by_hash by_hash;
    for (const thread_groups::group* first = groups.first(); first != nullptr;
         first = first->next) {
        const std::string_view name = first->name.text;
        bool is_done = false;
        for (const thread_rows& done : data.by_thread) is_done |= done.name == name;
        if (is_done) continue;
        thread_rows& named = data.by_thread.emplace_back();
        named.name = name;
        row_merger merged;
        std::vector<u32> rows; // of the paths of all its trees
        for (const thread_groups::group* each = first; each != nullptr; each = each->next) {
            if (name != each->name.text) continue;
            named.threads += each->threads;
            add(data.unrecorded, each->tree.unrecorded);
            for (const u32 row : add_tree(merged, each->tree, the_runtime.started_at, &groups))
                rows.push_back(row);
        }
        // What a thread first did after its recorder was replaced has no thread counted.
        named.threads = std::max<u64>(named.threads, 1);
        for (path_row& row : merged.rows) row.threads = std::max<u64>(row.threads, 1);
        named.merged = all.add(merged);
        named.rows = std::move(merged.rows);
        const u32* row = rows.data();
        for (const thread_groups::group* each = first; each != nullptr; each = each->next)
            for (const path* place = name == each->name.text ? each->tree.first() : nullptr;
                 place != nullptr; place = place->next) {
                keep_own_parts(named.rows[*row], *place, each->tree.layout);
                by_hash[place->hash] = named.merged[*row++];
            }
        remove_idle_rows(named);
    }
    std::vector<u32> moved_to;
    data.rows = take_depth_first(all, moved_to);
    for (thread_rows& named : data.by_thread)
        for (u32& row : named.merged) row = moved_to[row];
    for (auto& path_and_row : by_hash) path_and_row.second = moved_to[path_and_row.second];
    return by_hash;
}

/// Its trace has the calls that ended after `trace_since`, on the clock of `taken_at`. Empty if
/// pmc's own memory ran out. It may also throw std::bad_alloc.
inline std::optional<profile_data> take_snapshot(u64 trace_since = 0) {
    const errno_guard keep_errno;
    profile_data data;
    data.cpu_time = saturating_subtract(read_system_clock(CLOCK_PROCESS_CPUTIME_ID),
                                        load(the_runtime.cpu_time_at_reset));
    data.time_without_scopes =
        saturating_subtract(data.cpu_time, the_runtime.time_of_known_threads());
    data.time_of_children =
        saturating_subtract(read_time_of_children(), load(the_runtime.time_of_children_at_reset));
    thread_groups groups;
    const session* events = nullptr;
    trace_ring unfolded;
    const wall_clock clock;
    data.taken_at = clock.now();
    if (!gather_threads(groups, events, trace_since != no_trace ? &unfolded : nullptr, clock, data))
        return std::nullopt;
    // A kibibyte for each event of each row is enough for the snapshot and its report.
    if (!may_allocate(groups.paths() * (events->list.events.size() + 1) * 1024))
        return std::nullopt;
    data.machine = describe_machine();
    data.process_id = current_process_id();
    data.started = load(the_runtime.counting_since);
    data.ended = calendar_nanoseconds();
    data.labels = setting_view("PMC_LABELS");
    data.has_started_threads = has_started_threads();
    data.unrecorded = groups.unrecorded;
    data.unrecorded.reentrant = load(the_runtime.reentrant_calls);
    data.unrecorded.out_of_memory += load(the_runtime.calls_without_memory);
    data.trace.recorded = events->tracing && trace_since != no_trace;
    if (events->is_on) {
        data.list = share_lasting(events->list);
        qualify_shared_names(groups);
        const path_rows_by_hash rows = add_rows(groups, data);
        add_tickets(rows, clock.now(), data);
        if (events->tracing)
            slice_collector{rows, events->list.events.size(), trace_since, data.trace}.collect(
                events->trace, unfolded);
        add_statuses(groups.events, data);
        if (!add_sampled_functions(*load_acquire(events->sampling), rows, data))
            return std::nullopt;
    }
    if (groups.gave_up_names)
        append(data.notes.emplace_back(),
               {"Some threads share the name ", other_threads.text,
                ": rows are kept apart for at most ", max_thread_names, " thread names and ",
                max_split_paths, " paths. The totals have all their calls."});
    if (load(the_runtime.marks_left_behind) != 0)
        append(data.notes.emplace_back(),
               {"Some calls are in no count: longjmp or a switch of fibers left a PMC_SCOPE_EVERY, "
                "and "
                "the next few hundred scopes were taken to be inside it."});
    if (!events->complaint.empty()) append(data.notes.emplace_back(), {events->complaint});
    return data;
}

PMC_DETAIL_END
