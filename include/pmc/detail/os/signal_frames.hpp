// Whether the calling thread is inside a signal handler, and what the signal interrupted.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <pthread.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <csignal>
#include <cstdlib>

PMC_DETAIL_BEGIN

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

/// In a static program the unwinder allocates, and without its tables it can abort.
inline bool can_unwind() noexcept {
#if defined(__ARM_EABI__)
    return false; // its tables do not mark signal frames
#else
    return ::getauxval(AT_BASE) != 0 &&
           _Unwind_FindEnclosingFunction(reinterpret_cast<char*>(&can_unwind) + 2) != nullptr;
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
    if (!can_unwind()) return {may_be_in_handler(), false};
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

PMC_DETAIL_END
#endif
