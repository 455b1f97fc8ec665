// Giving a thread a recorder, replacing it, and taking it away.
#pragma once

#include <pmc/detail/scopes/thread/process_state.hpp>

PMC_DETAIL_BEGIN

/// Threads that race here each make a plan, so that none waits. One plan is kept.
inline const group_plan* plan_of(const session& events) noexcept {
    if (const group_plan* known = load_acquire(events.plan)) return known;
    auto* plan = make_mapped<group_plan>();
    if (plan == nullptr) return nullptr;
    make_plan(*plan, events.list, events.options(nullptr));
    if (!replace_if(events.plan, nullptr, plan)) destroy_mapped(plan);
    return load_acquire(events.plan);
}

inline void find_signal_stack(stack_bounds& bounds) noexcept {
    const stack_t stack = current_signal_stack();
    bounds.signal_stack = address_of(stack.ss_sp);
    bounds.signal_stack_size = (stack.ss_flags & SS_DISABLE) != 0 ? 0 : stack.ss_size;
}

/// Null if scopes are off, or there is no memory.
inline recorder* make_recorder(thread_log& log, const recorder* old) noexcept {
    if (load_acquire(load_acquire(the_runtime.events)->plan) == nullptr) {
        set_own_log(muted_log);
        the_runtime.read_settings(); // the program may have set a variable since it started
        set_own_log(log);
    }
    const u64 generation = load_acquire(the_runtime.generation);
    const session& events = *load_acquire(the_runtime.events);
    const group_plan* plan = events.is_on ? plan_of(events) : nullptr;
    recorder* r = plan == nullptr ? nullptr : make_mapped<recorder>(spares.recorders);
    if (r == nullptr) return nullptr;
    r->events = &events;
    r->generation = generation;
    r->log = &log;
    fold_context& context = r->fold.context;
    context.thread_id = ask_thread_id();
    store(log.thread_id, context.thread_id);
    context.name = current_thread_name();
    context.threads = old != nullptr && old->generation == generation ? 0 : 1;
    context.trace = events.tracing ? &events.trace : nullptr;
    context.interval = load_acquire(the_runtime.interval);
    context.bounds = {top_of_thread_stack(), 0, 0, find_signal_stack};
    find_signal_stack(context.bounds);
    if (!r->set_up(*plan, the_runtime.descriptors)) {
        destroy_mapped(r);
        return nullptr;
    }
    r->sampler.follow(*load_acquire(events.sampling), the_runtime.descriptors);
    const u64 now = r->bank.clock().now();
    r->fold.skip_to(&now, 1);
    store(log.next, r->first_entry());
    store(the_runtime.has_recorded, true);
    if (the_runtime.on_new_recorder != nullptr) the_runtime.on_new_recorder();
    do r->next = load_acquire(the_runtime.recorders);
    while (!replace_if(the_runtime.recorders, r->next, r));
    return r;
}

/// Takes the recorder from its thread, whose log must be empty, and then needs an append function.
inline recorder* close_recorder(thread_log& log) noexcept {
    recorder* r = std::exchange(log.current, nullptr);
    log.last = nullptr;
    if (r == nullptr) return nullptr;
    const update_sequence::update changing{r->updates};
    r->active = nullptr;
    r->bank.close();
    r->sampler.end();
    return r;
}

/// The recorder then belongs to the process, and may go at any moment.
inline void hand_over(recorder& r, drop_cause for_open_calls) noexcept {
    {
        const update_sequence::update changing{r.updates};
        r.fold.unwind_to(r.fold.calls.root, for_open_calls);
    }
    r.final_name = current_thread_name();
    if (trace_ring* trace = r.fold.context.trace)
        trace->name_thread(r.fold.context.thread_id, r.final_name, largest_u64);
    store_release(r.ended, true);
    atomic_add(the_runtime.waiting_to_merge, 1);
    merge_ended_if_free();
}

/// Moves the open calls to a new recorder, so that later calls keep their paths.
inline void carry_over(folder& to, folder& from, drop_cause cause) noexcept {
    for (const open_call* old = from.calls.root; old != from.calls.top;) {
        old = from.calls.inner(old);
        if (old->is_dropped()) continue;
        open_call* call = to.push(old->as_entry());
        to.calls.top->merged += old->merged;
        if (call == nullptr) continue;
        call->drop_later(old->pending_cause());
        call->drop_later(cause);
    }
    from.calls.top = from.calls.root;
}

/// Gives the thread a new recorder if scopes are on. Its open calls are dropped for the given
/// cause or, with none, count from now. Returns the old recorder, to be handed over.
inline recorder* replace_recorder(thread_log& log, drop_cause cause) noexcept {
    recorder* old = close_recorder(log);
    log.current = make_recorder(log, old);
    if (old != nullptr && log.current != nullptr) {
        const update_sequence::update changing_old{old->updates};
        const update_sequence::update changing_new{log.current->updates};
        carry_over(log.current->fold, old->fold, cause);
    }
    return old;
}

PMC_DETAIL_END
