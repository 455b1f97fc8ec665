// What a task has counted so far. Its stretches add to it from any threads, without a lock.
#pragma once

#include <pmc/detail/abi/task_calls.hpp>
#include <pmc/detail/recording/recorder.hpp>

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
    u64 items;

    static size_t bytes_for(const session& events) noexcept {
        return sizeof(task_state) + events.list.events.size() * sizeof(task_event);
    }
    task_event* sums() noexcept { return reinterpret_cast<task_event*>(this + 1); }
    [[nodiscard]] const task_event* sums() const noexcept {
        return reinterpret_cast<const task_event*>(this + 1);
    }

    void spoil(drop_cause why) noexcept { replace_if(cause, drop_cause::none, why); }

    [[nodiscard]] bool has_run() const noexcept { return load(last_layout) != 0; }

    /// A recorder made in the middle of configure() may have new events and the old generation.
    [[nodiscard]] bool is_counted_by(const recorder& r) const noexcept {
        return r.generation == generation && r.events == events;
    }

    PMC_DETAIL_NOINLINE void note_sources(const column_layout& layout) noexcept {
        for (size_t event = 0; event < layout.events; ++event) {
            task_event& sum = sums()[event];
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
                sums()[event].count.add(counts[column], call.columns()[column].children);
        if (size > layout.counters) add_times(layout, call.columns(), counts);
        if (call.items != 0) atomic_add(items, call.items);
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
            task_event& sum = sums()[event];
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
                get_column(sums()[event].count, wall_column);
        for (size_t event = 0; event < layout.events; ++event) {
            const task_event& sum = sums()[event];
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
};

PMC_DETAIL_END
