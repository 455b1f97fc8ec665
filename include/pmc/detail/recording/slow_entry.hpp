// Where the hot path goes when it gives up, and the entry points that have no hot path.
// The calls between these functions are tail calls: the way back to the user's code is the same
// on a thread's first call as on any other.
#pragma once

#include <pmc/detail/recording/thread_life.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

/// Set by the module that starts the runtime.
inline process_state* started_process = nullptr;

PMC_DETAIL_INLINE std::uintptr_t address_of(const void* pointer) noexcept {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

/// False if the call cannot be counted.
PMC_DETAIL_INLINE bool is_fit(thread_state& thread) noexcept {
    return !PMC_DETAIL_UNLIKELY(load(thread.current->attention) != 0) || look_round(thread);
}

/// Whether a signal handler has left by longjmp, so that pmc will never finish what it was doing.
/// A handler that is still running is well below what it interrupted.
PMC_DETAIL_NOINLINE bool was_left_busy(const thread_state& thread, std::uintptr_t stack) noexcept {
    constexpr std::uintptr_t less_than_a_signal_frame = 768;
    return thread.busy > thread_state::ended && stack + less_than_a_signal_frame > thread.busy &&
           !is_on_signal_stack();
}

/// Whether a scope can go ahead on a thread that is not ready for one.
PMC_DETAIL_NOINLINE bool get_ready(std::uintptr_t stack, bool is_new_call) noexcept {
    thread_state& thread = this_thread;
    process_state& process = *started_process;
    if (thread.busy == thread_state::inside_pmc) return false;
    if (was_left_busy(thread, stack)) {
        const errno_guard keep_errno;
        const signal_blocker no_signals;
        set_busy(thread, thread_state::inside_pmc);
        // Merging allocates, so it waits until the old recorders begin to pile up.
        constexpr int too_many = 16;
        if (load(process.waiting_to_merge) >= too_many) merge_ended_if_free(process);
        return replace_recorder(thread, process, 0);
    }
    if (!is_new_call) return false;
    if (thread.busy == thread_state::no_recorder) {
        const errno_guard keep_errno;
        const signal_blocker no_signals;
        if (thread.current == nullptr) replace_recorder(thread, process, 0);
    }
    if (thread.busy == 0) return true; // a signal handler may have got there first
    if (enter_of(*process.entry) != nullptr) atomic_add(process.reentrant_calls, 1);
    return false;
}

PMC_DETAIL_NOINLINE u64 enter_unready(const site* place, const void* guard,
                                      const void* stack) noexcept {
    const auto enter = get_ready(address_of(PMC_DETAIL_STACK_MARK()), true)
                           ? enter_of(*started_process->entry)
                           : nullptr;
    return enter == nullptr ? 0 : enter(place, guard, stack);
}

PMC_DETAIL_NOINLINE void leave_unready(u64 token) noexcept {
    if (get_ready(address_of(PMC_DETAIL_STACK_MARK()), false))
        load(started_process->entry->leave)(token);
    else
        drop_on_other_thread(*started_process, token);
}

PMC_DETAIL_NOINLINE u64 enter_by_detour(const site* place, const void* guard, const void* stack,
                                        route taken, bool guard_is_local = true) noexcept {
    thread_state& thread = this_thread;
    for (int tries = 0; tries < 2 && is_fit(thread); ++tries) {
        detour slow{thread};
        if (PMC_DETAIL_UNLIKELY(!slow.begin())) continue;
        const call_origin origin{address_of(guard), address_of(stack), caller_of(address_of(stack)),
                                 guard_is_local};
        const u64 token = slow.enter(*place, origin, taken);
        set_busy(thread, 0);
        return token;
    }
    set_busy(thread, 0);
    return 0;
}

PMC_DETAIL_NOINLINE void leave_by_detour(u64 token, route taken) noexcept {
    thread_state& thread = this_thread;
    for (int tries = 0; tries < 2 && is_fit(thread); ++tries) {
        detour slow{thread};
        if (PMC_DETAIL_UNLIKELY(!slow.begin())) continue;
        slow.leave(token, taken);
        break;
    }
    set_busy(thread, 0);
}

PMC_DETAIL_NOINLINE u64 enter_named_when_ready(const char* name, size_t size, const void* guard,
                                               const void* stack) noexcept {
    thread_state& thread = this_thread;
    const std::uintptr_t here = address_of(PMC_DETAIL_STACK_MARK());
    // A guard that is a member or on the heap outlives the function that constructs it.
    const bool is_local = address_of(guard) - here < address_of(stack) - here;
    // Hashing a short name takes less than the clock's noise, but instructions would show it.
    constexpr size_t short_name = 64;
    if (!thread.current->counts_hardware && thread.observer == nullptr && name != nullptr) {
        if (size == unknown_size) size = std::strlen(name);
        if (const auto enter = size <= short_name ? enter_of(*started_process->entry) : nullptr) {
            const site place = make_site(name, size);
            const u64 token = enter(&place, guard, stack);
            if (!is_local && token != 0) thread.top->stack = no_stack;
            return token;
        }
    }
    set_busy(thread, here);
    const site unhashed{0, name, size};
    return enter_by_detour(&unhashed, guard, stack, route::enter_named, is_local);
}

inline u64 enter_named(const char* name, size_t size, const void* guard,
                       const void* stack) noexcept {
    if (PMC_DETAIL_UNLIKELY(this_thread.busy != 0) &&
        !get_ready(address_of(PMC_DETAIL_STACK_MARK()), true))
        return 0;
    return enter_named_when_ready(name, size, guard, stack);
}

/// See `observation`. Returns the observer that this one replaces.
PMC_DETAIL_NOINLINE scope_observer* observe(scope_observer* observer) noexcept {
    thread_state& thread = this_thread;
    const std::uintptr_t here = address_of(PMC_DETAIL_STACK_MARK());
    scope_observer* outer = thread.observer;
    const bool is_on = enter_of(*started_process->entry) != nullptr;
    if (observer != nullptr && is_on && thread.busy == thread_state::no_recorder)
        get_ready(here, true);
    if (thread.busy != 0) {
        thread.observer = observer;
        return outer;
    }
    set_busy(thread, here);
    thread.observer = nullptr;
    if (is_fit(thread)) {
        recorder& r = *thread.current;
        if (r.armed) r.disarm(thread.top);
        for (frame* call = thread.top; call != r.frames && observer != nullptr; --call)
            call->spoiled = call->spoiled || observer->distorts;
        if (detour rearm{thread}; observer == nullptr && r.can_arm && rearm.begin()) rearm.pass();
    }
    thread.observer = observer;
    set_busy(thread, 0);
    return outer;
}

PMC_DETAIL_END
#endif
