// What the other threads of this process are doing, from procfs and their CPU clocks.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/locked_file.hpp>
#include <pmc/detail/os/usage.hpp>

#include <algorithm>
#include <memory>

#if PMC_DETAIL_HAS_PERF()
#include <dirent.h>
#endif

PMC_DETAIL_BEGIN

struct thread_status {
    int id = 0;
    u64 cpu_time = 0;
    bool asleep = false;
    bool exiting = false; // it may have been joined already
};

struct thread_census {
    hidden_vector<thread_status> threads; // by id; empty without procfs
    // The CPU time of the threads that have ended is the process's less the living threads'.
    // Those run on while their clocks are read, so it is known only to lie in a range.
    i64 ended_time_at_least = 0;
    i64 ended_time_at_most = 0;

    [[nodiscard]] const thread_status* find(int id) const noexcept {
        const auto found =
            std::lower_bound(threads.begin(), threads.end(), id,
                             [](const thread_status& thread, int key) { return thread.id < key; });
        return found != threads.end() && found->id == id ? &*found : nullptr;
    }
};

#if PMC_DETAIL_HAS_PERF()
/// 0 if the thread has gone.
inline u64 cpu_time_of(int thread) noexcept {
    // How the kernel numbers a thread's clock. pthread_getcpuclockid would need a pthread_t.
    const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6);
    timespec time{};
    if (::clock_gettime(clock, &time) != 0) return 0;
    return static_cast<u64>(time.tv_sec) * 1'000'000'000 + static_cast<u64>(time.tv_nsec);
}

/// How often the calling thread has given up the CPU to wait for something.
inline u64 times_blocked() noexcept {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return static_cast<u64>(usage.ru_nvcsw);
}

inline void read_thread_state(thread_status& thread) {
    constexpr unsigned long exiting_flag = 4; // PF_EXITING
    char text[256] = {};
    const scratch_string path = scratch_concat({"/proc/self/task/", thread.id, "/stat"});
    if (read_file_start(path.c_str(), text, sizeof text - 1) < 0) thread.exiting = true;
    // "ID (NAME) STATE", five numbers and the flags. The name may hold any character.
    std::string_view fields = text;
    const size_t name_end = fields.rfind(") ");
    if (name_end == std::string_view::npos) return;
    fields.remove_prefix(name_end + 2);
    const std::string_view state = take_until(fields, ' ');
    for (int skipped = 0; skipped < 5; ++skipped) take_until(fields, ' ');
    thread.asleep = state == "S";
    thread.exiting = state != "Z" && (std::strtoul(fields.data(), nullptr, 10) & exiting_flag) != 0;
}

inline thread_census take_thread_census() {
    const errno_guard keep_errno;
    thread_census census;
    const auto close = [](DIR* directory) { ::closedir(directory); };
    const std::unique_ptr<DIR, decltype(close)> listing{::opendir("/proc/self/task"), close};
    while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr)
        if (entry->d_name[0] != '.')
            census.threads.push_back({static_cast<int>(std::strtol(entry->d_name, nullptr, 10))});
    sort_by(census.threads, [](const auto& left, const auto& right) { return left.id < right.id; });
    if (census.threads.size() > 1)
        for (thread_status& thread : census.threads) read_thread_state(thread);

    const auto living_time = [&] {
        u64 sum = 0;
        for (thread_status& thread : census.threads)
            sum += thread.cpu_time = cpu_time_of(thread.id);
        return sum;
    };
    const u64 earlier = living_time();
    const u64 whole = read_system_clock(CLOCK_PROCESS_CPUTIME_ID);
    census.ended_time_at_most = static_cast<i64>(whole - earlier);
    census.ended_time_at_least = static_cast<i64>(whole - living_time());
    return census;
}
#else
inline u64 times_blocked() noexcept { return 0; }
inline thread_census take_thread_census() { return {}; }
#endif

PMC_DETAIL_END
