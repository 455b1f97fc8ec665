// What a task has counted so far, and how a stretch leaves one thread's stack of calls for
// another's. Stretches add to their task from any threads, without a lock.
#pragma once

#include <pmc/detail/abi/task_calls.hpp>
#include <pmc/detail/scopes/thread/recorder.hpp>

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

/// A task_event for each event follows it, and then the name's text.
struct alignas(8) task_state : task_head {
    scope_name name;
    const session* events;
    u64 generation;
    int process_id;
    drop_cause cause; // why its call will be dropped
    bool has_tag;
    u64 last_layout; // the identity of the columns that a stretch last added; 0 before the first
    u64 number;
    u64 began;
    u64 tag;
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
        store(tag, call.tag);
        store(has_tag, true);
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

/// A scope that is open in a suspended stretch. What it has counted so far follows it, as an
/// open_call's columns with the count in place of the start, and then its name's text.
struct alignas(8) saved_call {
    saved_call* inner;
    scope_name name; // a copy, unless the call's is permanent
    open_call call;
};

/// Shared by a stretch and its suspensions, since either may go first.
struct suspension_state : task_head {
    task_state* task;
    u64 id;
    void* thread; // the log that the stretch is on now
    bool is_away;
    u64 layout; // the identity of the columns in `calls`
    saved_call* calls;
    u64 passing_over; // changes places with the log's, so that each side keeps its own
};

// For all that follows, the log has been folded.

/// Ends the innermost call, which is a stretch. What it counted goes to the task, and is left out
/// of the calls around it.
inline void close_stretch(recorder& r, task_state& task) noexcept {
    folder& fold = *r.active;
    open_call& call = *fold.calls.top;
    fold.calls.top = fold.calls.outer(&call);
    const drop_cause cause = task.is_counted_by(r) ? fold.find_fault(call) : drop_cause::reset;
    if (cause != drop_cause::none) return task.drop_later(cause);
    const column_layout& layout = fold.tree.layout;
    const size_t size = fold.measure(call);
    task.add(layout, call, fold.scratch, size);
    fold.trace(call, fold.scratch, size, task.number);
    if (fold.calls.is_empty()) return;
    for (size_t times = layout.counters; times < size; times += time_columns)
        fold.scratch[times + gap_column] = 0; // only a mark by now
    for (size_t at = 0; at < size; ++at) fold.exclude(at, fold.scratch[at]);
}

/// Null if the call has to be dropped.
inline saved_call* save_call(const call_tree& tree, const open_call& call) noexcept {
    if (call.is_dropped() || call.is_stretch() || !call.place->is_reported()) return nullptr;
    const size_t fixed = sizeof(saved_call) + tree.layout.size * sizeof(open_call::column);
    const std::string_view text = call.name->is_permanent ? "" : call.name->text;
    auto* room = static_cast<char*>(std::calloc(1, fixed + text.size()));
    if (room == nullptr) return nullptr;
    auto* saved = new (room) saved_call{nullptr, *call.name, call};
    saved->name.text = {room + fixed, text.copy(room + fixed, text.size())};
    if (!call.name->is_permanent) saved->call.name = &saved->name;
    return saved;
}

/// Takes the calls inside a stretch off the stack, and returns the outermost.
inline saved_call* detach_calls(folder& fold, open_call& stretch) noexcept {
    for (open_call* call = fold.calls.top; call != &stretch; call = fold.calls.outer(call))
        if (call->is_stretch()) fold.unwind_to(fold.calls.outer(call), drop_cause::out_of_order);
    saved_call* outermost = nullptr;
    for (; fold.calls.top != &stretch; fold.calls.top = fold.calls.outer(fold.calls.top)) {
        open_call& call = *fold.calls.top;
        call.drop_later(fold.find_fault(call));
        saved_call* saved = save_call(fold.tree, call);
        if (saved == nullptr) {
            fold.drop(call, drop_cause::suspended);
            continue;
        }
        const size_t size = fold.measure(call);
        for (size_t at = 0; at < size; ++at)
            saved->call.columns()[at] = {fold.scratch[at], call.columns()[at].children};
        fold.trace(call, fold.scratch, size);
        saved->inner = std::exchange(outermost, saved);
    }
    const size_t size = columns_of(fold.tree.layout, stretch);
    for (size_t at = 0; at < size && outermost != nullptr; ++at)
        stretch.columns()[at].children += outermost->call.columns()[at].start;
    return outermost;
}

inline void free_calls(saved_call* saved) noexcept {
    while (saved != nullptr) std::free(std::exchange(saved, saved->inner));
}

/// Opens a suspended stretch and its scopes again.
inline void attach_stretch(recorder& r, const suspension_state& state) noexcept {
    folder& fold = *r.active;
    open_call* stretch = fold.push({address_of(&state.task->name), state.id, no_frame, 0});
    if (!fold.is_hot) fold.widen();
    const drop_cause cause = !state.task->is_counted_by(r) ? drop_cause::reset
                             : state.layout != fold.tree.layout.identity
                                 ? drop_cause::other_counters
                                 : drop_cause::none;
    for (saved_call* saved = state.calls; saved != nullptr; saved = saved->inner) {
        open_call* call = fold.push({address_of(saved->call.name), saved->call.guard, no_frame, 0});
        fold.calls.top->merged += saved->call.merged;
        if (call == nullptr) continue;
        fold.widen();
        call->sums = saved->call.sums;
        call->tag = saved->call.tag;
        call->flags |= saved->call.flags & (open_call::has_tag | open_call::has_estimates_inside);
        call->drop_later(saved->call.pending_cause());
        call->drop_later(cause);
        for (size_t at = 0; at < fold.tree.layout.size && cause == drop_cause::none; ++at) {
            const open_call::column& earlier = saved->call.columns()[at];
            call->columns()[at].start -= earlier.start;
            call->columns()[at].children = earlier.children;
            // The task has that part already.
            if (saved == state.calls && stretch != nullptr)
                stretch->columns()[at].children = 0 - earlier.start;
        }
    }
    // pmc's cost on both sides of the suspension falls into each of them.
    for (open_call* call = fold.calls.top; stretch != nullptr && call >= stretch;
         call = fold.calls.outer(call))
        for (size_t at = 0; at < fold.width(); ++at)
            call->columns()[at].start += (*fold.costs)[cost::suspension][at];
}

PMC_DETAIL_END
