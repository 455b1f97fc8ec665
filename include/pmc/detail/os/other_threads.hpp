// What libc and the kernel know about the rest of the process's threads.
#pragma once

#include <pmc/detail/os/system_files.hpp>

#if PMC_DETAIL_HAS_PERF() && __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

PMC_DETAIL_BEGIN

/// Whether the process has ever started a thread. False where libc does not say.
inline bool has_started_threads() noexcept {
#if PMC_DETAIL_HAS_PERF() && __has_include(<sys/single_threaded.h>)
    return ::__libc_single_threaded == 0;
#else
    return false;
#endif
}

/// For a thread other than the first, which stays listed after its pthread_exit().
inline bool is_last_thread() {
    const std::string status = read_system_file("/proc/self/status");
    return system_field(status, "Threads") == "2" && system_field(status, "State").find('Z') == 0;
}

PMC_DETAIL_END
