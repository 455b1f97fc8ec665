// What setting up a thread's scopes needs from the system. Linux only.
#pragma once

#include <pmc/detail/os/threads.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <csignal>
#include <sys/prctl.h>

PMC_DETAIL_BEGIN

/// Holds back asynchronous signals. Those that report a fault would kill if blocked.
class signal_blocker {
public:
    signal_blocker() noexcept {
        sigset_t blocked;
        sigfillset(&blocked);
        constexpr int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
        for (const int fault : faults) sigdelset(&blocked, fault);
        ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
    }
    signal_blocker(const signal_blocker&) = delete;
    signal_blocker& operator=(const signal_blocker&) = delete;
    ~signal_blocker() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

inline bool is_on_signal_stack() noexcept {
    const errno_guard keep_errno;
    stack_t stack{};
    return ::sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

struct thread_name {
    char text[17] = {};
};

inline thread_name current_thread_name() noexcept {
    const errno_guard keep_errno;
    thread_name name;
    ::prctl(PR_GET_NAME, name.text, 0UL, 0UL, 0UL);
    return name;
}

/// Takes now the page faults that the next calls into pmc would take on the stack.
PMC_DETAIL_NOINLINE void touch_stack() noexcept {
    char room[2048];
    volatile char* bytes = room;
    bytes[0] = 0;
    __asm__ volatile("" : : "r"(room) : "memory"); // keeps the array whole
}

/// A mutex whose holder is told, not deadlocked, if it asks again: exit() in a signal handler.
class checked_mutex {
public:
    checked_mutex() noexcept {
        pthread_mutexattr_t attributes;
        ::pthread_mutexattr_init(&attributes);
        ::pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
        ::pthread_mutex_init(&mutex_, &attributes);
        ::pthread_mutexattr_destroy(&attributes);
    }
    [[nodiscard]] bool lock() noexcept { return ::pthread_mutex_lock(&mutex_) == 0; }
    [[nodiscard]] bool try_lock() noexcept { return ::pthread_mutex_trylock(&mutex_) == 0; }
    void unlock() noexcept { ::pthread_mutex_unlock(&mutex_); }

private:
    pthread_mutex_t mutex_{};
};

PMC_DETAIL_END
#endif
