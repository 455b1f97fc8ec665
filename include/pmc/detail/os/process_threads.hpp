// The threads of a process.
#pragma once

#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/target.hpp>

#include <vector>

#if PMC_DETAIL_HAS_PERF() && __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

PMC_DETAIL_BEGIN

/// A process's folder in procfs. 0 is this process.
inline std::string folder_of_process(int process) {
    return concat({"/proc/", process == 0 ? piece{"self"} : piece{process}});
}

/// The kernel's ids of a process's threads, rising; 0 is this process. Empty if the process has
/// gone, or /proc does not show it.
inline std::vector<int> list_threads(int process) {
    std::vector<u64> ids;
    for (const std::string& name : list_directory(concat({folder_of_process(process), "/task"})))
        ids.push_back(std::strtoul(name.c_str(), nullptr, 10));
    std::vector<int> threads;
    for (const u32 at : sorted_indices(ids)) threads.push_back(static_cast<int>(ids[at]));
    return threads;
}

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

/// A target's id of 0 stands for the caller's own, as it does in perf_event_open.
inline target with_own_id(target whom) noexcept {
    if (whom.id() != 0) return whom;
    if (whom.type() == target::kind::thread) return target::thread(current_thread_id());
    return whom.type() == target::kind::process ? target::process(current_process_id()) : whom;
}

PMC_DETAIL_END
