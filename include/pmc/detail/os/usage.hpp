// What the kernel tells a thread about itself without perf.
#pragma once

#include <pmc/detail/os/clock.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/resource.h>
#endif

PMC_DETAIL_BEGIN

struct thread_usage {
    u64 minor_faults = 0;
    u64 major_faults = 0;
    u64 context_switches = 0;
    u64 preemptions = 0; // the involuntary ones among those
};

#if PMC_DETAIL_HAS_PERF()
inline bool has_thread_usage() noexcept {
    const errno_guard keep_errno;
    rusage usage{};
    timespec time{};
    // A sandbox may answer with zeros, though every process has taken a fault.
    return ::getrusage(RUSAGE_THREAD, &usage) == 0 && ::getrusage(RUSAGE_SELF, &usage) == 0 &&
           usage.ru_minflt > 0 && ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0;
}

PMC_DETAIL_INLINE thread_usage read_usage_of(int who) noexcept {
    rusage usage{};
    ::getrusage(who, &usage);
    return {static_cast<u64>(usage.ru_minflt), static_cast<u64>(usage.ru_majflt),
            static_cast<u64>(usage.ru_nvcsw + usage.ru_nivcsw), static_cast<u64>(usage.ru_nivcsw)};
}

inline thread_usage read_thread_usage() noexcept { return read_usage_of(RUSAGE_THREAD); }

/// getrusage has times too, but only to the scheduler's tick.
inline u64 read_thread_cpu_time() noexcept { return read_system_clock(CLOCK_THREAD_CPUTIME_ID); }

/// The CPU time of the child processes that have been waited for.
inline u64 read_time_of_children() noexcept {
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    return static_cast<u64>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000'000 +
           static_cast<u64>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

inline void take_one_page_fault() noexcept {
    const errno_guard keep_errno;
    void* page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return;
    ::madvise(page, 1, MADV_DONTNEED);
    *static_cast<volatile char*>(page) = 1;
    ::munmap(page, 1);
}

inline void sleep_briefly() noexcept {
    const errno_guard keep_errno;
    const long one_microsecond[2] = {0, 1000};
#if defined(SYS_nanosleep)
    ::syscall(SYS_nanosleep, one_microsecond, nullptr); // ::nanosleep is a cancellation point
#else
    (void)one_microsecond;
#endif
}
#else
inline bool has_thread_usage() noexcept { return false; }
inline thread_usage read_thread_usage() noexcept { return {}; }
inline u64 read_thread_cpu_time() noexcept { return 0; }
inline u64 read_time_of_children() noexcept { return 0; }
inline void take_one_page_fault() noexcept {}
inline void sleep_briefly() noexcept {}
#endif

PMC_DETAIL_END
