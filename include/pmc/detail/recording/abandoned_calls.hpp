// Calls that do not end where, or in the order, they began: longjmp left them, their coroutine was
// suspended, or their guard moved to another thread. They are dropped.
#pragma once

#include <pmc/detail/recording/process_state.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

/// Where a call begins.
struct call_origin {
    std::uintptr_t guard;
    std::uintptr_t stack; // its function's frame; the stack grows down
    std::uintptr_t caller;
    bool is_local; // it ends before that function returns
};

/// Counts a call as dropped, unless another thread just has. True if this one did.
PMC_DETAIL_NOINLINE bool claim_dropped(frame& call, u64 token) noexcept {
    for (;;) {
        const u64 seen = load_acquire(call.token);
        node* place = load(call.place);
        if ((seen & ~token_has_columns) != token) return false;
        if (!replace_if(call.token, seen, seen | token_dropped)) continue;
        atomic_add(place->details->dropped, 1);
        return true;
    }
}

/// For a call that ends on a thread other than its own. Two threads' counters are never
/// subtracted: the call is dropped where it began.
PMC_DETAIL_NOINLINE void drop_on_other_thread(process_state& process, u64 token) noexcept {
    atomic_add(process.visitors, 1);
    for (recorder* other = load_acquire(process.recorders); other != nullptr;
         other = load_acquire(other->next))
        for (frame* call = other->frames + 1; load(call->token) != 0; ++call)
            if (claim_dropped(*call, token)) other->demand_attention();
    atomic_add(process.visitors, -1);
}

PMC_DETAIL_INLINE void pop_call(thread_state& thread) noexcept {
    store(thread.top->token, 0);
    --thread.top;
}

PMC_DETAIL_NOINLINE void drop_innermost_call(thread_state& thread) noexcept {
    claim_dropped(*thread.top, load(thread.top->token) & ~(token_step - 1));
    pop_call(thread);
}

/// A macro's guard that is not on the running stack is in a coroutine's frame.
PMC_DETAIL_NOINLINE bool is_in_coroutine(const frame& call) noexcept {
    const auto here = reinterpret_cast<std::uintptr_t>(PMC_DETAIL_STACK_MARK());
    return call.stack != no_stack && (call.stack < here || call.guard - here >= call.stack - here);
}

/// A thread's descriptor lies at the top of its stack, so it separates that from any fiber's above.
PMC_DETAIL_NOINLINE bool are_on_one_stack(std::uintptr_t lower, std::uintptr_t higher) noexcept {
    const auto stack_top = (std::uintptr_t)::pthread_self(); // a pointer or a number, by C library
    return (stack_top < lower || stack_top > higher) && !is_on_signal_stack();
}

/// The quick test, which the hot path makes too. Other cases show themselves by an unknown path.
PMC_DETAIL_INLINE bool may_be_abandoned(const frame& call, const call_origin& next) noexcept {
    return (load(call.token) & token_dropped) != 0 || call.guard == next.guard ||
           call.stack < next.stack;
}

PMC_DETAIL_NOINLINE bool is_abandoned(const frame& call, const site& name,
                                      const call_origin& next) noexcept {
    if (call.guard == next.guard) return true;
    if (call.stack != next.stack)
        return call.stack < next.stack && are_on_one_stack(call.stack, next.stack);
    // Another function at the same depth, or another coroutine of the same kind.
    return call.caller != next.caller ||
           (call.place->details->name.hash == name.hash && is_in_coroutine(call));
}

/// Call before a new call begins.
PMC_DETAIL_NOINLINE void drop_abandoned_calls(thread_state& thread, const site& name,
                                              const call_origin& next) noexcept {
    const frame* root = thread.current->frames;
    const frame* last_alive = thread.top;
    for (const frame* call = thread.top; call != root; --call) {
        if (is_abandoned(*call, name, next))
            last_alive = call - 1;
        else if (call->stack > next.stack)
            break; // and so are all around it
    }
    while (thread.top > last_alive || (load(thread.top->token) & token_dropped) != 0)
        drop_innermost_call(thread);
}

/// Drops the calls inside the one that ends. False if that one is not open on this thread.
PMC_DETAIL_NOINLINE bool unwind_to(thread_state& thread, u64 token) noexcept {
    const frame* root = thread.current->frames;
    const frame* call = thread.top;
    while (call != root && load(call->token) != (token | token_has_columns)) --call;
    if (call != root) {
        while (thread.top != call) drop_innermost_call(thread);
        return true;
    }
    drop_on_other_thread(*thread.current->process, token);
    // Other code is running, so a coroutine whose call is open has been suspended.
    while (is_in_coroutine(*thread.top)) drop_innermost_call(thread);
    return false;
}

PMC_DETAIL_END
#endif
