// The stack of a thread's open calls: how to tell that one was left behind, and what one has
// counted.
#pragma once

#include <pmc/detail/scopes/fold/log_entry.hpp>
#include <pmc/detail/scopes/fold/tickets.hpp>
#include <pmc/detail/scopes/tree/call_tree.hpp>
#include <pmc/detail/snapshot/tally.hpp>

PMC_DETAIL_BEGIN

/// Two numbers for each column follow it, and then room for call_stack::earlier_parts().
struct alignas(8) open_call {
    struct column {
        u64 start;
        u64 children; // what the calls directly inside have counted
    };

    enum flag : u32 {
        has_tag = 1,
        has_all_columns = 2, // otherwise only the hot ones are set, and the rest have stood still
        is_unreported = 4,   // pmc's own work, or beyond a limit
        will_be_dropped = 8, // when it ends
        is_resumed = 16,     // after a suspension
        is_estimate = 32,    // it is a call of PMC_SCOPE_EVERY, or inside one
        has_estimates_inside = 64, // so `children` may be more than it has counted itself
        is_in_task = 128,          // it is a stretch, or inside one
        shares_children = 256,     // with a stretch of another task that has the same path
    };

    u64 guard;
    std::uintptr_t frame; // 0 once the call has been dropped
    std::uintptr_t caller;
    path* place;
    const scope_name* name;
    u64 began;  // on the clock, uncorrected
    u64 waited; // from its first beginning to `began`, if it is resumed
    u64 weight; // the calls that it stands for
    path_sums sums;
    u64 tag;
    u32 flags;
    u32 merged;       // open calls inside that count as part of this one, as in recursion
    drop_cause cause; // if it will be dropped

    column* columns() noexcept { return reinterpret_cast<column*>(this + 1); }
    [[nodiscard]] bool is_dropped() const noexcept { return frame == 0; }
    [[nodiscard]] bool is_stretch() const noexcept { return name->kind == name_kind::task; }

    /// For a stretch. If its task has gone, the ticket may be another's, which began later.
    [[nodiscard]] const ticket& task_ticket() const noexcept {
        return *reinterpret_cast<const ticket*>(caller);
    }

    [[nodiscard]] log_entry as_entry() const noexcept {
        return {address_of(name), guard, frame, caller};
    }

    void take_note(const log_entry& note) noexcept {
        if (note.is(entry_type::items) || note.is(entry_type::items_with_reading)) {
            sums[path_sum::items] += note.guard;
        } else {
            tag = note.guard;
            flags |= has_tag;
        }
    }

    [[nodiscard]] drop_cause pending_cause() const noexcept {
        return (flags & will_be_dropped) != 0 ? cause : drop_cause::none;
    }

    /// The first cause stands.
    void drop_later(drop_cause why) noexcept {
        if (why == drop_cause::none || (flags & will_be_dropped) != 0) return;
        cause = why;
        flags |= will_be_dropped;
    }
};

/// Where the thread's other stacks are.
struct stack_bounds {
    /// The top of the thread's own stack, which separates that from any fiber's above it.
    std::uintptr_t top = no_frame;
    std::uintptr_t signal_stack = 0;
    size_t signal_stack_size = 0;
    /// Brings the signal stack up to date. Null where another thread's log is being folded.
    void (*refresh)(stack_bounds& bounds) noexcept = nullptr;

    bool are_on_one_stack(std::uintptr_t lower, std::uintptr_t higher) noexcept {
        if (refresh != nullptr) refresh(*this);
        const auto is_in_handler = [&](std::uintptr_t frame) {
            return frame - signal_stack < signal_stack_size;
        };
        return (top < lower || top > higher) && is_in_handler(lower) == is_in_handler(higher);
    }
};

/// False proves that an open call is alive when another begins, given that their path is known.
PMC_DETAIL_INLINE bool may_be_abandoned(const log_entry& call, const log_entry& next) noexcept {
    const u64 guard = call.guard;
    const u64 frame = call.frame;
    const u64 next_guard = next.guard;
    const u64 next_frame = as_loaded(next.frame); // so that each pair takes one load
    return guard == next_guard ||
           (frame <= next_frame &&
            (frame != next_frame || call.caller != next.caller || call.name().is_in_coroutine));
}

/// Why an open call cannot still be running when another begins, or drop_cause::none.
inline drop_cause find_abandonment(const open_call& call, const log_entry& next,
                                   stack_bounds& bounds) noexcept {
    const bool in_coroutine = call.name->is_in_coroutine;
    const drop_cause cause = in_coroutine ? drop_cause::suspended : drop_cause::abandoned;
    if (call.guard == next.guard) return cause;
    if (call.frame > next.frame || call.frame == no_frame || next.frame == no_frame)
        return drop_cause::none;
    // A task says when it gives up its thread, and a coroutine that it awaits may run at any depth.
    const bool may_await = in_coroutine && (call.flags & open_call::is_in_task) != 0;
    if (may_await && next.name().is_in_coroutine) return drop_cause::none;
    if (call.frame < next.frame)
        return bounds.are_on_one_stack(call.frame, next.frame) ? cause : drop_cause::none;

    // At the same depth, it is alive only if this is the same run of the same function.
    if (call.caller != next.caller && (caller_is_exact || (in_coroutine && !may_await)))
        return cause;
    const scope_name& name = next.name();
    const bool is_another_coroutine = in_coroutine && name.is_in_coroutine &&
                                      (&name == call.name || name.function != call.name->function);
    return is_another_coroutine ? cause : drop_cause::none;
}

class call_stack {
public:
    /// Tasks are roots, so their paths can come on top of others. One call beyond a limit and one
    /// of pmc's own always fit.
    static constexpr size_t capacity = 2 * max_depth + 3;

    call_stack() noexcept = default;
    call_stack(const call_stack&) = delete;
    call_stack& operator=(const call_stack&) = delete;
    ~call_stack() {
        if (root != nullptr) spares.stacks.leave(root, capacity * stride);
    }

    bool set_up(call_tree& tree) noexcept {
        parts_offset_ = sizeof(open_call) + tree.layout.size * sizeof(open_call::column);
        stride = parts_offset_ + part_sums::bytes_for(tree.layout.size);
        top = root = static_cast<open_call*>(spares.stacks.take(capacity * stride));
        if (root == nullptr) return false;
        std::memset(static_cast<void*>(root), 0, stride);
        root->frame = no_frame;
        root->place = &tree.special(name_kind::root);
        root->name = &root_name;
        root->weight = 1;
        root->flags = open_call::has_all_columns;
        limit = reinterpret_cast<open_call*>(address_of(root) + max_depth * stride);
        return true;
    }

    [[nodiscard]] bool is_empty() const noexcept { return top == root; }
    [[nodiscard]] open_call* outer(const open_call* call) const noexcept {
        return reinterpret_cast<open_call*>(address_of(call) - stride);
    }
    [[nodiscard]] open_call* inner(const open_call* call) const noexcept {
        return reinterpret_cast<open_call*>(address_of(call) + stride);
    }

    /// What a resumed scope had counted when it was last suspended.
    [[nodiscard]] part_sums& earlier_parts(const open_call& call) const noexcept {
        return *reinterpret_cast<part_sums*>(address_of(&call) + parts_offset_);
    }

    /// A call's own tag, or else that of the nearest call around it, up to its task.
    [[nodiscard]] bool find_tag(const open_call* call, u64& tag) const noexcept {
        for (; call != root; call = outer(call)) {
            tag = call->tag;
            if ((call->flags & open_call::has_tag) != 0) return true;
            if (!call->is_stretch()) continue;
            const ticket& task = call->task_ticket();
            const bool has_tag = load_acquire(task.has_tag);
            tag = load_acquire(task.tag);
            return has_tag && load(task.began) <= call->began;
        }
        return false;
    }

    /// The open call that has this guard, or null. The search starts at `from`.
    [[nodiscard]] open_call* find(u64 guard, open_call* from) const noexcept {
        while (from != root && from->guard != guard) from = outer(from);
        return from == root ? nullptr : from;
    }

    open_call* root = nullptr; // stands for no call
    open_call* top = nullptr;
    open_call* limit = nullptr; // no stretch may begin inside this one
    size_t stride = 0;

private:
    size_t parts_offset_ = 0;
};

/// A column's corrected count is a reading plus `offset`, which pmc's own cost comes out of.
struct running_count {
    u64 offset;
    u64 now; // corrected, as of the last reading that went through advance()
};

/// The number of columns that may have moved during a call.
inline size_t columns_of(const column_layout& layout, const open_call& call) noexcept {
    return (call.flags & open_call::has_all_columns) != 0 ? layout.size : layout.hot;
}

/// What a call has counted up to the last reading, for each column. A group's gap column gets 1
/// if the group missed some of the call. Returns columns_of().
inline size_t count_call(const column_layout& layout, const running_count* columns, open_call& call,
                         u64* counts) noexcept {
    const size_t size = columns_of(layout, call);
    const open_call::column* own = call.columns();
    // No call counts less than those inside it, but their estimate is no such bound.
    const u64 bound_mask = (call.flags & open_call::has_estimates_inside) != 0 ? 0 : largest_u64;
    const auto inside = [&](size_t at) { return own[at].children & bound_mask; };
    const u64 elapsed = columns[wall_column].now - own[wall_column].start;
    for (size_t at = 0, counters = std::min(size, layout.counters); at < counters; ++at)
        counts[at] = signed_max(columns[at].now - own[at].start, at_least_zero(inside(at)));
    for (size_t times = layout.counters; times < size; times += time_columns) {
        const auto counted = [&](size_t time) {
            return columns[times + time].now - own[times + time].start;
        };
        // pmc's own time is only an estimate, so coverage goes by the gap, which keeps it.
        const bool has_gap = at_least_zero(counted(gap_column)) != 0;
        const u64 running = counted(running_column) + elapsed;
        u64 least = at_least_zero(inside(times + running_column) + inside(wall_column));
        for (size_t at = 0; at < layout.counters && least == 0; ++at)
            if (layout.times_of[at] == times && counts[at] != 0) least = 1;
        counts[times + running_column] = signed_max(running, least) - counts[wall_column];
        counts[times + missed_column] =
            has_gap
                ? signed_max(counted(missed_column), signed_max(inside(times + missed_column), 1))
                : 0;
        counts[times + gap_column] = has_gap ? 1 : 0;
    }
    return size;
}

inline bool is_exact(const call_tree& tree, const u64* counts, size_t size, size_t at) noexcept {
    const size_t times = tree.layout.times_of[at];
    return times == 0 || times >= size || counts[times + gap_column] == 0;
}

/// Whether a group missed some of a call that is too short to scale by its times. The path then
/// takes it as missed altogether, and estimates it from the calls that were counted whole.
inline bool is_short_and_broken(const u64* counts, size_t times) noexcept {
    return times != 0 && counts[times + gap_column] != 0 &&
           counts[wall_column] + counts[times + running_column] + counts[times + missed_column] <
               short_call;
}

/// Gives a call's count of each event, or no_trace_value.
inline void put_event_counts(u64* by_event, const call_tree& tree, const u64* counts,
                             size_t size) noexcept {
    for (size_t event = 0; event < tree.layout.events; ++event) {
        const size_t at = tree.layout.column_of[event];
        by_event[event] = at == no_column || !is_exact(tree, counts, size, at) ? no_trace_value
                          : at < size                                          ? counts[at]
                                                                               : 0;
    }
}

/// Adds what a root's listed children have cost. Heavy ones go first, as slots may run out.
inline void add_inner_scopes(inner_sums& into, const path& root,
                             const column_layout& layout) noexcept {
    const auto counted = [](const path* child, size_t at) {
        return child->stats(at).total() - child->stats(at).before();
    };
    u64 time = 0;
    for (const path* child = root.inside; child != nullptr; child = child->next_inside)
        time += counted(child, wall_column);
    for (const bool is_heavy : {true, false})
        for (const path* child = root.inside; child != nullptr; child = child->next_inside) {
            if ((counted(child, wall_column) > time / (max_inner_scopes - 1)) != is_heavy) continue;
            inner_sums::slot& slot = into.claim(child->hash);
            atomic_add(slot.calls, child->calls - child->calls_before);
            for (size_t event = 0; event < layout.events; ++event) {
                const size_t at = layout.column_of[event];
                if (at == no_column || child->is_estimate ||
                    (layout.times_of[at] != 0 &&
                     counted(child, layout.times_of[at] + gap_column) != 0))
                    store(slot.counts()[event], inner_sums::inexact);
                else if (const u64 count = counted(child, at))
                    atomic_add(slot.counts()[event], count);
            }
        }
}

/// Adds a call to a path's statistics, `weight` times. The columns from `size` on have stood still.
inline void record_call(call_tree& tree, path& place, const u64* counts,
                        const open_call::column* own, size_t size, u64 weight = 1) noexcept {
    place.calls += weight;
    for (size_t at = 0; at < size; ++at) {
        const column_stats stats = place.stats(at);
        if (at < tree.layout.counters && size > tree.layout.counters &&
            is_short_and_broken(counts, tree.layout.times_of[at]))
            continue;
        stats.total() += counts[at] * weight;
        stats.children() += own[at].children * weight;
        // The number of calls implies the zeros, but the fold's loop counts those of hot columns.
        const bool is_implied = counts[at] == 0 && at >= tree.layout.hot;
        if (at >= tree.layout.counters || is_implied || !is_exact(tree, counts, size, at)) continue;
        histogram& values = stats.values();
        if (!values.covers(counts[at])) {
            place.forget_usual();
            if (!values.extend(counts[at], tree.memory)) continue;
        }
        values.bucket(bucket_of(counts[at])) += weight;
    }
    for (size_t times = tree.layout.counters; times < size; times += time_columns) {
        if (!is_short_and_broken(counts, times)) continue;
        const u64 ran = (counts[wall_column] + counts[times + running_column]) * weight;
        const u64 inside =
            (own[wall_column].children + own[times + running_column].children) * weight;
        place.stats(times + running_column).total() -= ran;
        place.stats(times + missed_column).total() += ran;
        place.stats(times + running_column).children() -= inside;
        place.stats(times + missed_column).children() += inside;
    }
}

PMC_DETAIL_END
