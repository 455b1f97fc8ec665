// Takes a stretch off a thread's stack of calls, and puts it on another's. The log has been folded.
#pragma once

#include <pmc/detail/recording/task_state.hpp>

#include <cstdlib>

PMC_DETAIL_BEGIN

/// Ends the innermost call, which is a stretch. What it counted goes to the task, and is left out
/// of the calls around it.
inline void close_stretch(recorder& r, task_state& task) noexcept {
    folder& fold = *r.active;
    open_call& call = *fold.calls.top;
    fold.calls.top = fold.calls.outer(&call);
    const drop_cause cause = task.is_counted_by(r) ? fold.find_fault(call) : drop_cause::reset;
    if (cause != drop_cause::none) return task.spoil(cause);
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
        call.spoil(fold.find_fault(call));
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
        fold.calls.top->folded += saved->call.folded;
        if (call == nullptr) continue;
        fold.widen();
        call->items = saved->call.items;
        call->tag = saved->call.tag;
        call->flags |= saved->call.flags & open_call::has_notes;
        call->spoil(saved->call.cause_if_spoiled());
        call->spoil(cause);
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
        for (size_t at = 0; at < fold.logged_columns(); ++at)
            call->columns()[at].start += (*fold.costs)[cost::suspension][at];
}

PMC_DETAIL_END
