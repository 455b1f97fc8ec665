// What a task has counted so far, and how it enters a call tree. Stretches add to their task from
// any threads, without a lock.
#pragma once

#include <pmc/detail/abi/task_calls.hpp>
#include <pmc/detail/scopes/thread/process_state.hpp>

#include <cstdlib>

PMC_DETAIL_BEGIN

/// Threads may count an event in different ways or not at all, so a task has a column for each
/// event, and time columns for each but wall-time.
inline void lay_out_task_columns(column_layout& layout, const event_list& list) noexcept {
    layout.events = list.events.size();
    layout.latency = static_cast<u16>(layout.events);
    layout.size = layout.counters = layout.events + 1;
    u16 next = 1;
    for (size_t event = 0; event < layout.events; ++event) {
        if (list.events[event].kind == event_kind::wall_clock) continue;
        layout.times_of[layout.column_of[event] = next++] = static_cast<u16>(layout.size);
        layout.size += time_columns;
    }
    layout.identity = ~u64{0};
}

struct task_sum {
    u64 total;
    u64 children;

    PMC_DETAIL_INLINE void add(u64 count, u64 inside) noexcept {
        if (count != 0) atomic_add(total, count);
        if (inside != 0) atomic_add(children, inside);
    }
};

struct task_event {
    task_sum count;
    task_sum running; // less wall-time, as in a column
    task_sum missed;
    bool has_gap;
    bool is_unmeasured; // in some stretch
    source from;
    u16 error;
};

/// What a stretch adds to its task's references, so that they also tell whether there is one.
inline constexpr u64 one_stretch = u64{1} << 40;

/// A task_event for each event follows it, then what `inside` points to, and the name's text.
struct alignas(8) task_state : task_head {
    scope_name name;
    const session* events;
    u64 generation;
    int process_id;
    drop_cause cause; // why its call will be dropped
    bool is_recorded;
    bool has_unknown_inside;
    u64 last_layout; // the identity of the columns that a stretch last added; 0 before the first
    u64 number;
    u64 finished_at; // 0 unless finish() was called
    ticket* open;    // has its beginning and its tag
    inner_sums* inside;
    part_sums* recorded; // what it had when it was recorded, if it lived on
    path_sums sums;

    static size_t bytes_for(const session& events) noexcept {
        return sizeof(task_state) + events.list.events.size() * sizeof(task_event);
    }
    task_event* event_sums() noexcept { return reinterpret_cast<task_event*>(this + 1); }
    [[nodiscard]] const task_event* event_sums() const noexcept {
        return reinterpret_cast<const task_event*>(this + 1);
    }

    void drop_later(drop_cause why) noexcept { replace_if(cause, drop_cause::none, why); }

    [[nodiscard]] bool has_run() const noexcept { return load(last_layout) != 0; }

    /// A recorder made in the middle of configure() may have new events and the old generation.
    [[nodiscard]] bool is_counted_by(const recorder& r) const noexcept {
        return r.generation == generation && r.events == events;
    }

    PMC_DETAIL_NOINLINE void note_sources(const column_layout& layout) noexcept {
        for (size_t event = 0; event < layout.events; ++event) {
            task_event& sum = event_sums()[event];
            if (layout.column_of[event] != no_column) {
                store(sum.from, layout.sources[event]);
            } else {
                store(sum.is_unmeasured, true);
                store(sum.error, static_cast<u16>(layout.errors[event]));
            }
        }
        store(last_layout, layout.identity);
    }

    /// Adds a stretch, or the part of one up to a suspension. See count_call().
    void add(const column_layout& layout, open_call& call, const u64* counts,
             size_t size) noexcept {
        if (load(last_layout) != layout.identity) note_sources(layout);
        for (size_t event = 0, events = layout.events; event < events; ++event)
            if (const size_t column = layout.column_of[event]; column < size)
                event_sums()[event].count.add(counts[column], call.columns()[column].children);
        if (size > layout.counters) add_times(layout, call.columns(), counts);
        for (size_t at = 0; at < path_sums::size; ++at)
            if (call.sums.values[at] != 0) atomic_add(sums.values[at], call.sums.values[at]);
        if ((call.flags & open_call::has_tag) == 0) return;
        store_release(open->tag, call.tag);
        store_release(open->has_tag, true);
    }

    PMC_DETAIL_NOINLINE void add_times(const column_layout& layout, const open_call::column* own,
                                       const u64* counts) noexcept {
        for (size_t event = 0; event < layout.events; ++event) {
            const size_t column = layout.column_of[event];
            const size_t times = column == no_column ? 0 : layout.times_of[column];
            if (times == 0) continue;
            task_event& sum = event_sums()[event];
            if (const size_t own_time = layout.own_time_of[event])
                sum.running.add(counts[own_time] - counts[wall_column],
                                own[own_time].children - own[wall_column].children);
            else
                sum.running.add(counts[times + running_column],
                                own[times + running_column].children);
            sum.missed.add(counts[times + missed_column], own[times + missed_column].children);
            if (counts[times + gap_column] != 0) store(sum.has_gap, true);
        }
    }

    /// Gives its sums in a task's columns, as record_call() takes them. An event that any
    /// stretch could not count is left out whole, and the `children` of its gap column say so.
    void get(const column_layout& layout, u64* counts, open_call::column* own) const noexcept {
        std::fill_n(counts, layout.size, 0);
        std::fill_n(own, layout.size, open_call::column{});
        const auto get_column = [&](const task_sum& sum, size_t column) {
            counts[column] = load(sum.total);
            own[column].children = load(sum.children);
        };
        for (size_t event = 0; event < layout.events; ++event)
            if (layout.column_of[event] == wall_column)
                get_column(event_sums()[event].count, wall_column);
        for (size_t event = 0; event < layout.events; ++event) {
            const task_event& sum = event_sums()[event];
            const size_t times = layout.times_of[layout.column_of[event]];
            if (times == 0) continue;
            if (load(sum.is_unmeasured)) {
                counts[times + running_column] = 0 - counts[wall_column];
                own[times + running_column].children = 0 - own[wall_column].children;
                counts[times + gap_column] = own[times + gap_column].children = 1;
                continue;
            }
            get_column(sum.count, layout.column_of[event]);
            get_column(sum.running, times + running_column);
            get_column(sum.missed, times + missed_column);
            counts[times + gap_column] = load(sum.has_gap) ? 1 : 0;
        }
    }
};

/// The thread's tree of the tasks that have ended on it. Null if there is no memory.
inline call_tree* task_tree_of(recorder& r) noexcept {
    if (r.tasks == nullptr) {
        column_layout layout;
        lay_out_task_columns(layout, r.events->list);
        store_release(r.tasks, make_tree(layout));
        r.task_columns = static_cast<open_call::column*>(
            r.fold.tree.memory.allocate(layout.size * sizeof(open_call::column)));
    }
    return r.task_columns != nullptr ? r.tasks : nullptr;
}

/// Adds a task's call to the thread's tree, unless that has been done. Call it in an update.
PMC_DETAIL_NOINLINE void record_task(recorder& r, task_state& task, bool lives_on) noexcept {
    if (task.process_id != the_runtime.process_id || exchange(task.is_recorded, true)) return;
    const errno_guard keep_errno;
    ticket& open = *task.open;
    store(open.path, 0);
    folder& fold = r.fold;
    if (task_tree_of(r) == nullptr) {
        ++fold.tree.unrecorded.out_of_memory;
        return;
    }
    call_tree& tree = *r.tasks;
    path& place = tree.child(tree.special(name_kind::root), task.name, open.began);
    if (place.name->hash != task.name.hash) tree.count_unrecorded(1);
    if (!place.is_reported()) return;
    const u64 finished_at = load(task.finished_at);
    const u64 latency = (finished_at != 0 ? finished_at : fold.clock()) - open.began;
    if (!task.is_counted_by(r)) task.drop_later(drop_cause::reset);
    if (is_negative(latency + clock_slack)) task.drop_later(drop_cause::clock_reset);
    if (const drop_cause cause = load(task.cause); cause != drop_cause::none)
        return tree.count_dropped(place, cause);

    if (!task.has_run()) task.note_sources(r.layout()); // it counted 0 of what can be counted
    const size_t size = tree.layout.size;
    task.get(tree.layout, fold.scratch, r.task_columns);
    const path_sums sums = load_racing(task.sums);
    if (void* room = lives_on ? std::malloc(part_sums::bytes_for(size)) : nullptr) {
        task.recorded = new (room) part_sums{1, sums};
        for (size_t at = 0; at < size; ++at)
            task.recorded->columns()[at] = {fold.scratch[at], r.task_columns[at].children};
    }
    const u64 duration = fold.scratch[tree.layout.latency] = at_least_zero(latency);
    record_call(tree, place, fold.scratch, r.task_columns, size);
    place.sums.add(sums);
    if (duration < place.slow.threshold) return;
    if (call_record* record = tree.add_slow_call(place, duration, fold.context.interval)) {
        record->start = open.began;
        record->has_tag = load_acquire(open.has_tag);
        record->tag = load(open.tag);
        fold.describe(tree, *record, fold.scratch, size);
        tree.copy_inside(*record, load(task.has_unknown_inside) ? nullptr : task.inside);
        tree.prune_slow_calls(place);
    }
}

/// Stretches that begin after a task is recorded add to its path's totals, and to no call.
inline void record_late_stretches(recorder& r, task_state& task) noexcept {
    if (!task.is_counted_by(r) || task.cause != drop_cause::none || task_tree_of(r) == nullptr)
        return;
    call_tree& tree = *r.tasks;
    path& place = tree.child(tree.special(name_kind::root), task.name, task.open->began);
    task.get(tree.layout, r.fold.scratch, r.task_columns);
    for (size_t at = 0; at < tree.layout.size; ++at) {
        const part_sums::column& recorded = task.recorded->columns()[at];
        place.stats(at).total() += r.fold.scratch[at] - recorded.total;
        place.stats(at).children() += r.task_columns[at].children - recorded.children;
    }
    place.sums.add(task.sums);
    place.sums.add(task.recorded->sums, largest_u64);
}

/// For a task whose last reference has gone, on any thread.
PMC_DETAIL_NOINLINE void end_and_free(recorder* r, task_state& task) noexcept {
    const errno_guard keep_errno;
    if (r != nullptr && task.recorded != nullptr) record_late_stretches(*r, task);
    if (r != nullptr) record_task(*r, task, false);
    if (task.process_id == the_runtime.process_id) ticket_pool::give_back(*task.open);
    std::free(task.recorded);
    std::free(&task);
}

PMC_DETAIL_END
