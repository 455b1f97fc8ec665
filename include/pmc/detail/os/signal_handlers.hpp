// What code in a signal handler needs: to know that it is in one, and not to wait for ever for a
// lock that its own thread holds.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <ctime>

PMC_DETAIL_BEGIN

/// Whether the calling thread is inside a signal handler, and what the signal interrupted.
struct interruption {
    bool in_handler = false;
    bool in_allocator = false; // the heap may be locked, or half changed
};

inline bool is_handler(const struct sigaction& action) noexcept {
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

inline bool is_allocator_entry(std::uintptr_t function) noexcept {
    const auto is = [&](auto* entry) {
        return function == reinterpret_cast<std::uintptr_t>(entry);
    };
    return is(::malloc) || is(::free) || is(::calloc) || is(::realloc) || is(::posix_memalign);
}

/// There the unwinder allocates, and takes a lock.
inline bool is_static_program() noexcept { return ::getauxval(AT_BASE) == 0; }

/// Without its tables the unwinder can abort.
inline bool can_unwind() noexcept {
#if defined(__ARM_EABI__)
    return false; // its tables do not mark signal frames
#else
    return _Unwind_FindEnclosingFunction(reinterpret_cast<char*>(&can_unwind) + 2) != nullptr;
#endif
}

/// A handler runs with its signal blocked, unless it has SA_NODEFER.
inline bool may_be_in_handler() noexcept {
    sigset_t blocked;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction action {};
        if (::sigaction(number, nullptr, &action) != 0) continue;
        const auto flags = static_cast<unsigned>(action.sa_flags);
        if ((is_handler(action) || (flags & SA_RESETHAND) != 0) &&
            (sigismember(&blocked, number) == 1 || (flags & SA_NODEFER) != 0))
            return true;
    }
    return false;
}

/// Where the stack cannot be walked, this errs towards `in_handler` and never finds the allocator.
inline interruption find_interruption() noexcept {
    if (is_static_program() || !can_unwind()) return {may_be_in_handler(), false};
    struct walk {
        interruption found;
        int frames_left = 256;
    } state;
    const auto visit = [](_Unwind_Context* frame, void* context) -> _Unwind_Reason_Code {
        auto& [found, frames_left] = *static_cast<walk*>(context);
        int was_interrupted = 0;
        (void)_Unwind_GetIPInfo(frame, &was_interrupted);
        found.in_handler |= was_interrupted != 0;
        found.in_allocator |= found.in_handler && is_allocator_entry(_Unwind_GetRegionStart(frame));
        return --frames_left > 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
    };
    _Unwind_Backtrace(visit, &state);
    return state.found;
}

/// Whether the function that starts at that address is among the nearest few callers.
inline bool is_called_from(std::uintptr_t function) noexcept {
    struct walk {
        std::uintptr_t wanted; // 0 once it is found
        int frames_left = 10;
    } state{function};
    const auto visit = [](_Unwind_Context* frame, void* context) -> _Unwind_Reason_Code {
        auto& [wanted, frames_left] = *static_cast<walk*>(context);
        if (_Unwind_GetRegionStart(frame) == wanted) wanted = 0;
        return wanted != 0 && --frames_left > 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
    };
    if (!can_unwind()) return false;
    _Unwind_Backtrace(visit, &state);
    return state.wanted == 0;
}

enum class timer_kind : u8 { once_to_process, repeating_to_thread };

/// Sends a signal after that time. Returns the kernel's timer, or -1. libc's own timer_create()
/// may allocate, or need a link flag.
inline int start_signal_timer(int number, long milliseconds, timer_kind kind) noexcept {
    const bool repeats = kind == timer_kind::repeating_to_thread;
    sigevent event{};
    event.sigev_signo = number;
    event.sigev_notify = repeats ? SIGEV_THREAD_ID : SIGEV_SIGNAL;
#if defined(sigev_notify_thread_id)
    event.sigev_notify_thread_id = static_cast<pid_t>(::syscall(SYS_gettid));
#else
    event._sigev_un._tid = static_cast<pid_t>(::syscall(SYS_gettid));
#endif
    int timer = -1;
    if (::syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0) return -1;
    const long seconds = milliseconds / 1000;
    const long nanoseconds = milliseconds % 1000 * 1'000'000;
    const long interval_and_first[] = {repeats ? seconds : 0, repeats ? nanoseconds : 0, seconds,
                                       nanoseconds};
    ::syscall(SYS_timer_settime, timer, 0, interval_and_first, nullptr);
    return timer;
}

/// Valgrind keeps the last signal for itself.
inline int deadline_signal() noexcept { return SIGRTMAX - 1; }

/// Calls `work`, and jumps out of it if it has not returned after a quarter of a second. Returns
/// whether it finished. For a process that is ending: it borrows deadline_signal(), and one thread
/// at a time may call it.
inline bool finishes_in_time(void (*work)()) noexcept {
    static sigjmp_buf escape;
    // Ticks merge while the thread waits for a CPU, so a busy machine does not use them up.
    static volatile std::sig_atomic_t ticks_left;
    ticks_left = 5;
    struct sigaction on_tick {};
    struct sigaction earlier {};
    on_tick.sa_flags = SA_SIGINFO | SA_RESTART;
    on_tick.sa_sigaction = [](int, siginfo_t* info, void*) {
        if (info->si_code != SI_TIMER || ticks_left == 0) return;
        ticks_left = ticks_left - 1;
        if (ticks_left == 0) siglongjmp(escape, 1);
    };
    ::sigaction(deadline_signal(), &on_tick, &earlier);
    sigset_t tick;
    sigset_t earlier_mask;
    sigemptyset(&tick);
    sigaddset(&tick, deadline_signal());
    ::pthread_sigmask(SIG_BLOCK, &tick, &earlier_mask);

    const volatile int timer =
        start_signal_timer(deadline_signal(), 50, timer_kind::repeating_to_thread);
    volatile bool finished = false;
    if (sigsetjmp(escape, 1) == 0) {
        ::pthread_sigmask(SIG_UNBLOCK, &tick, nullptr);
        if (timer >= 0) work();
        finished = timer >= 0;
    }
    ticks_left = 0;
    ::syscall(SYS_timer_delete, timer);
    ::pthread_sigmask(SIG_UNBLOCK, &tick, nullptr); // takes a tick that is still pending
    ::pthread_sigmask(SIG_SETMASK, &earlier_mask, nullptr);
    ::sigaction(deadline_signal(), &earlier, nullptr);
    return finished;
}

PMC_DETAIL_END
#endif
