// What all threads and modules of a process share.
#pragma once

#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/recording/recorder.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

struct ended_threads;

inline constexpr u64 max_trace_calls = 200'000;

/// Threads join the list and record without a lock. The lock is for those who take recorders off
/// the list or read them: snapshots, and threads that end.
struct process_state {
    entry_points* entry = nullptr; // in a page that a fork wipes

    // From the module that started the runtime, whose thread-local state is the one in use.
    void (*read_settings)(process_state&) noexcept = nullptr;
    void (*restart_this_thread)(process_state&) noexcept = nullptr;
    void (*choose_hot_path)(entry_points&, hot_shape) noexcept = nullptr;

    const session* events = nullptr;
    u64 generation = 1;
    pthread_key_t thread_end{};
    int process_id = 0;
    bool is_fork_child = false;
    descriptor_table* descriptors = nullptr;
    u64 threads_seen = 0;
    u64 trace_calls = 0;     // asked for, kept or not
    u64 reentrant_calls = 0; // and those of threads that got no memory

    recorder* recorders = nullptr;
    int visitors = 0;         // threads walking the list without the lock
    int waiting_to_merge = 0; // recorders that have ended

    checked_mutex lock;
    ended_threads* ended = nullptr;
    recorder* unlisted = nullptr; // to be freed when no visitor can see them
};

PMC_DETAIL_END
#endif
