// How a stretch ends, and how it leaves one thread's stack of calls for another's.
#pragma once

#include <pmc/detail/scopes/tasks/task_state.hpp>

PMC_DETAIL_BEGIN

/// A scope that is open in a suspended stretch. What it has counted so far follows it, as an
/// open_call's columns with the count in place of the start, and then its name's text.
struct alignas(8) saved_call {
    saved_call* inner;
    ticket* open;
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

/// Books a stretch, or a suspended scope, to the thread that ran it.
inline void add_part(part_sums& moved, open_call& call, const u64* counts, size_t size) noexcept {
    ++moved.parts;
    moved.sums.add(call.sums, call.weight);
    for (size_t at = 0; at < size; ++at) {
        moved.columns()[at].total += counts[at] * call.weight;
        moved.columns()[at].children += call.columns()[at].children * call.weight;
    }
}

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
    path& place = *call.place;
    if (part_sums* moved = fold.tree.moved_parts(place)) add_part(*moved, call, fold.scratch, size);
    if (PMC_DETAIL_UNLIKELY(place.inside != nullptr ||
                            (call.flags & open_call::shares_children) != 0)) {
        if ((call.flags & open_call::shares_children) != 0) store(task.has_unknown_inside, true);
        add_inner_scopes(*task.inside, place, layout);
        place.unlist_children();
    }
    if (fold.context.trace != nullptr) fold.trace(call, size, task.number);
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
    auto* saved = new (room) saved_call{nullptr, nullptr, *call.name, call};
    saved->name.text = {room + fixed, text.copy(room + fixed, text.size())};
    if (!call.name->is_permanent) saved->call.name = &saved->name;
    return saved;
}

/// Counts a suspended scope, if there is one, as a child of the call around it.
inline void add_inner_part(open_call& around, saved_call* inner, size_t size) noexcept {
    for (size_t at = 0; at < size && inner != nullptr; ++at)
        around.columns()[at].children += inner->call.columns()[at].start;
}

/// Takes the calls inside a stretch off the stack, and returns the outermost.
inline saved_call* detach_calls(folder& fold, open_call& stretch, ticket_pool& tickets) noexcept {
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
        saved->open = tickets.take(call.place->hash, call.began - call.waited);
        add_inner_part(call, outermost, size);
        if (part_sums* moved = fold.tree.moved_parts(*call.place))
            add_part(*moved, call, fold.scratch, size);
        if ((call.flags & open_call::is_resumed) != 0) fold.leave_out_earlier_parts(call);
        if (fold.context.trace != nullptr) fold.trace(call, size);
        saved->inner = std::exchange(outermost, saved);
    }
    add_inner_part(stretch, outermost, columns_of(fold.tree.layout, stretch));
    return outermost;
}

/// The tickets of a task from before a fork belong to no pool of the child's.
inline void free_calls(saved_call* saved, bool owns_tickets) noexcept {
    while (saved != nullptr) {
        if (saved->open != nullptr && owns_tickets) ticket_pool::give_back(*saved->open);
        std::free(std::exchange(saved, saved->inner));
    }
}

/// Opens a suspended stretch and its scopes again.
inline void attach_stretch(recorder& r, const suspension_state& state) noexcept {
    folder& fold = *r.active;
    open_call* stretch = fold.push(
        {address_of(&state.task->name), state.id, no_frame, address_of(state.task->open)});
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
        call->waited = call->began - (saved->call.began - saved->call.waited);
        if (cause != drop_cause::none) continue;
        call->flags |= open_call::is_resumed;
        part_sums& parts = fold.calls.earlier_parts(*call);
        parts.sums = call->sums;
        for (size_t at = 0; at < fold.tree.layout.size; ++at) {
            const open_call::column& earlier = saved->call.columns()[at];
            call->columns()[at].start -= earlier.start;
            call->columns()[at].children = earlier.children;
            const u64 inner = saved->inner == nullptr ? 0 : saved->inner->call.columns()[at].start;
            parts.columns()[at] = {earlier.start, earlier.children + inner};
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

/// False for a call that longjmp or a coroutine has left behind, as far as the stack can tell.
inline bool is_still_running(const open_call& call, recorder& r) noexcept {
    if (call.is_dropped() || call.frame == no_frame) return !call.is_dropped();
    const log_entry here{address_of(&own_work_name), 0, address_of(PMC_DETAIL_FRAME()), 0};
    if (find_abandonment(call, here, r.fold.context.bounds) != drop_cause::none) return false;
    u32 guard_word = 0;
    std::memcpy(&guard_word, &r.log, sizeof guard_word);
    return word_is(call.guard, guard_word) &&
           (caller_is_exact
                ? word_is(call.frame - sizeof call.caller, static_cast<u32>(call.caller))
                : !call.name->is_in_coroutine || (call.flags & open_call::is_in_task) != 0);
}

/// A request for the thread that is in exit(). Its open calls count up to here.
inline void end_calls_at_exit(thread_log& log, void* /*context*/) noexcept {
    if (log.current == nullptr) return;
    recorder& r = *log.current;
    const update_sequence::update changing{r.updates};
    for (call_stack& calls = r.fold.calls; !calls.is_empty();) {
        const open_call& call = *calls.top;
        if (!is_still_running(call, r) ||
            (call.is_stretch() && call.pending_cause() != drop_cause::none)) {
            r.fold.unwind_to(calls.outer(&call), drop_cause::exit);
        } else if (call.is_stretch()) {
            auto& task = *static_cast<task_state*>(call.task_ticket().task);
            close_stretch(r, task);
            record_task(r, task, false);
        } else {
            r.fold.apply({word_of(entry_type::leave), call.guard, 0, 0});
        }
    }
}

PMC_DETAIL_END
