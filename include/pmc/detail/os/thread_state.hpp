// What another thread is doing, from procfs and its CPU clock.
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/os/usage.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/uio.h>
#endif

PMC_DETAIL_BEGIN

/// The system call in which a thread is asleep.
struct thread_wait {
    long number = -1; // if there is none, or the kernel does not tell
    u64 arguments[6] = {};
    u64 stack_pointer = 0;
    u64 return_address = 0;
};

struct thread_state {
    int id = 0;
    bool exists = false;
    bool is_asleep = false;  // or stopped. One that waits for a disk is not.
    bool is_stopped = false; // or a zombie
    u64 blocked_signals = 0; // bit 0 is signal 1
    u64 pending_signals = 0;
    u64 sleeps = 0; // how often it has given up the CPU
    u64 cpu_time = 0;
    thread_wait wait;
};

inline std::string folder_of_thread(int thread) { return concat({"/proc/self/task/", thread}); }

/// The processes that the thread with this folder has started, and that no one has waited for yet.
inline void add_child_processes(std::string_view folder, std::vector<int>& children) {
    const std::string text = read_system_file(concat({folder, "/children"}));
    for (std::string_view rest = text; !rest.empty();)
        children.push_back(
            static_cast<int>(std::strtol(take_until(rest, ' ').data(), nullptr, 10)));
}

#if PMC_DETAIL_HAS_PERF()
/// `text` is "running", or a number and eight values in hexadecimal.
inline thread_wait parse_wait(const std::string& text) {
    const errno_guard keep_errno;
    thread_wait wait;
    char* rest = nullptr;
    const long number = std::strtol(text.c_str(), &rest, 10);
    if (rest == text.c_str() || number < 0) return wait;
    wait.number = number;
    for (u64& argument : wait.arguments) argument = std::strtoull(rest, &rest, 16);
    wait.stack_pointer = std::strtoull(rest, &rest, 16);
    wait.return_address = std::strtoull(rest, &rest, 16);
    return wait;
}

/// With `is_process`, the state of that process's first thread and the CPU time of them all.
inline thread_state read_thread_state(int id, bool is_process = false) {
    const errno_guard keep_errno;
    const std::string folder = is_process ? folder_of_process(id) : folder_of_thread(id);
    const std::string status = read_system_file(concat({folder, "/status"}));
    thread_state found;
    found.id = id;
    const std::string_view state = system_field(status, "State");
    if (state.empty()) return found;
    const auto field = [&](const char* key, int base) -> u64 {
        const std::string_view digits = system_field(status, key);
        return digits.empty() ? 0 : std::strtoull(digits.data(), nullptr, base);
    };
    found.blocked_signals = field("SigBlk", 16);
    found.pending_signals = field("SigPnd", 16);
    found.is_stopped = state.find_first_of("TtZX") == 0;
    found.sleeps = field("voluntary_ctxt_switches", 10);
    if (state[0] != 'R' && state[0] != 'D') {
        // The state changes while the thread is still on its CPU. This file waits until it is off.
        const std::string call = read_system_file(concat({folder, "/syscall"}));
        found.is_asleep = call != "running";
        found.wait = parse_wait(call);
    }
    timespec time{};
    found.exists = ::clock_gettime(cpu_clock_of(id, is_process), &time) == 0;
    found.cpu_time = nanoseconds_of(time);
    return found;
}

/// Whether nothing but a signal ends the wait early.
inline bool is_plain_sleep(const thread_wait& wait) noexcept {
#if defined(SYS_nanosleep)
    return wait.number == SYS_nanosleep || wait.number == SYS_clock_nanosleep;
#else
    return false;
#endif
}

struct wait_deadline {
    clockid_t clock = CLOCK_MONOTONIC;
    u64 time = largest_u64;

    [[nodiscard]] bool has_passed() const noexcept { return read_system_clock(clock) >= time; }
};

/// When a wait for a condition variable, a semaphore or a future times out. Any other never does.
inline wait_deadline deadline_of([[maybe_unused]] const thread_wait& wait) noexcept {
#if defined(SYS_futex)
    constexpr u64 operation_bits = 0x7f;
    constexpr u64 wait_until = 9; // FUTEX_WAIT_BITSET
    constexpr u64 by_real_time = 256;
    if (wait.number != SYS_futex || (wait.arguments[1] & operation_bits) != wait_until) return {};
    // Through the kernel, since the thread may have woken and freed that memory.
    const errno_guard keep_errno;
    timespec time{};
    const iovec to{&time, sizeof time};
    const iovec from{reinterpret_cast<void*>(wait.arguments[3]), sizeof time};
    if (from.iov_base != nullptr && ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) > 0)
        return {(wait.arguments[1] & by_real_time) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC,
                nanoseconds_of(time)};
#endif
    return {};
}

/// What the kernel has charged to every thread of this process, those that have ended included.
inline thread_usage read_process_usage() noexcept { return read_usage_of(RUSAGE_SELF); }
inline u64 read_process_cpu_time() noexcept { return read_system_clock(CLOCK_PROCESS_CPUTIME_ID); }

/// How often the calling thread has given up the CPU to wait for something.
inline u64 own_sleeps() noexcept {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return static_cast<u64>(usage.ru_nvcsw);
}
#else
struct wait_deadline {
    [[nodiscard]] bool has_passed() const noexcept { return false; }
};
inline thread_state read_thread_state(int, bool = false) { return {}; }
inline bool is_plain_sleep(const thread_wait&) noexcept { return false; }
inline wait_deadline deadline_of(const thread_wait&) noexcept { return {}; }
inline thread_usage read_process_usage() noexcept { return {}; }
inline u64 read_process_cpu_time() noexcept { return 0; }
inline u64 own_sleeps() noexcept { return 0; }
#endif

PMC_DETAIL_END
