// What setting up a thread's scopes needs from the system. Linux only.
#pragma once

#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/os/input_file.hpp>
#include <pmc/detail/os/threads.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <csignal>
#include <cstdio>
#include <cstring>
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

inline stack_t current_signal_stack() noexcept {
    const errno_guard keep_errno;
    stack_t stack{};
    ::sigaltstack(nullptr, &stack);
    return stack;
}

/// A thread's descriptor lies at the top of its stack.
inline std::uintptr_t top_of_thread_stack() noexcept {
    const pthread_t self = ::pthread_self(); // a pointer or a number, by C library
    std::uintptr_t address = 0;
    std::memcpy(&address, &self, sizeof address);
    return address;
}

/// Whether read_thread_register() is the register that an executable's thread-locals are found
/// from.
inline constexpr bool has_thread_register = PMC_DETAIL_X86() || PMC_DETAIL_ARM64();

/// Tells the running threads apart.
__attribute__((always_inline)) PMC_DETAIL_BARE std::uintptr_t read_thread_register() noexcept {
    std::uintptr_t address = 0;
#if PMC_DETAIL_X86()
    __asm__("mov {%%fs:0, %0|%0, QWORD PTR fs:0}" : "=r"(address));
#elif PMC_DETAIL_ARM64()
    __asm__("mrs %0, tpidr_el0" : "=r"(address));
#else
    address = top_of_thread_stack();
#endif
    return address;
}

/// Whether a thread of this process can run no more code.
inline bool is_thread_gone(int id) noexcept {
    const errno_guard keep_errno;
    return ::syscall(SYS_tgkill, current_process_id(), id, 0) != 0;
}

/// Compares a word at an address that may no longer be mapped.
inline bool word_is(std::uintptr_t address, u32 expected) noexcept {
    constexpr int compare_and_requeue = 4 | 128; // FUTEX_CMP_REQUEUE_PRIVATE, of no waiters
    const errno_guard keep_errno;
    return ::syscall(SYS_futex, address, compare_and_requeue, 0, 0UL, address, expected) >= 0 ||
           (errno != EAGAIN && errno != EFAULT);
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

/// The name of another thread of this process. Empty if it cannot be read.
inline thread_name name_of_thread(int id) noexcept {
    const errno_guard keep_errno;
    char path[48];
    (void)std::snprintf(path, sizeof path, "/proc/self/task/%d/comm", id);
    thread_name name;
    const long size = input_file{path}.read(name.text, sizeof name.text - 1);
    if (size > 0) name.text[size - 1] = '\0'; // in place of the line's end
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
    /// Apart from the constructor, so that a global one needs no code before main.
    void set_up() noexcept {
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
