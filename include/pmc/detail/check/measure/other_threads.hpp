// Notices when code hands work to another thread or process, where its counters do not follow.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/figures.hpp>
#include <pmc/detail/check/locked_file.hpp>
#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/detail/os/usage.hpp>

#include <algorithm>
#include <memory>

PMC_DETAIL_BEGIN

// The kernel's record of each thread and process that the calling thread starts.

class fork_log {
public:
    struct starts {
        bool thread = false;
        bool process = false;
    };

    fork_log() noexcept = default;
    fork_log(const fork_log&) = delete;
    fork_log& operator=(const fork_log&) = delete;
    ~fork_log() {
        if (is_open()) kernel.unmap(page_, 2 * page_size());
    }

    /// It stays closed where perf_event is refused.
    void open() noexcept {
        abi::attributes attributes;
        attributes.type = abi::type_software;
        attributes.config = abi::software_dummy;
        attributes.flags = abi::exclude_kernel | abi::exclude_hv | report_forks;
        const int descriptor = kernel.open(attributes, 0, -1, -1);
        if (descriptor < 0) return;
        // Read-only, so the kernel overwrites old records. The mapping keeps the event alive.
        kernel.map(descriptor, 2 * page_size(), false, &page_);
        kernel.close(descriptor);
        owner_ = current_process_id();
    }

    /// False in the child of a fork, which does not inherit the mapping.
    [[nodiscard]] bool is_open() const noexcept {
        return page_ != nullptr && owner_ == current_process_id();
    }

    /// What was started since the last call.
    starts take() noexcept {
        starts found;
        if (!is_open()) return found;
        const auto* records =
            reinterpret_cast<const record*>(reinterpret_cast<const char*>(page_) + page_size());
        const u64 capacity = page_size() / sizeof(record);
        const u64 written = load_acquire(page_->data_head) / sizeof(record);
        for (taken_ = std::max(taken_, saturating_subtract(written, capacity)); taken_ < written;) {
            const record& started = records[taken_++ % capacity];
            (started.process == started.parent_process ? found.thread : found.process) = true;
        }
        return found;
    }

private:
    static constexpr u64 report_forks = abi::field(13); // perf_event_attr::task

    /// PERF_RECORD_FORK, the only kind that this event gets while its thread lives.
    struct record {
        u64 header;
        u32 process;
        u32 parent_process;
        u32 thread;
        u32 parent_thread;
        u64 time;
    };

    abi::user_page* page_ = nullptr;
    int owner_ = 0;
    u64 taken_ = 0;
};

PMC_DETAIL_END

#if PMC_DETAIL_HAS_PERF()
#include <dirent.h>
#endif

PMC_DETAIL_BEGIN

// What the other threads of this process are doing, from procfs and their CPU clocks.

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
    if (input_file{path.c_str()}.read(text, sizeof text - 1) < 0) thread.exiting = true;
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

// Notices when code hands work to another thread or process, where its counters do not follow.

struct work_elsewhere {
    bool started_thread = false;
    bool starter_unknown = false; // a thread was started, but perhaps by another one
    bool started_process = false;
    u64 waited_for = 0; // the CPU time of other threads, if this one seemed to wait for them

    [[nodiscard]] bool may_have_started_thread() const noexcept {
        return started_thread || starter_unknown;
    }
};

/// Completes "the callable ..." or "the loop ...". Empty if there is nothing to say.
inline scratch_string describe(const work_elsewhere& seen) {
    if (seen.started_thread) return "started a thread, and only the calling thread is counted";
    if (seen.starter_unknown)
        return "may have started a thread, and only the calling thread is counted (one was "
               "started, and without perf_event pmc cannot tell by whom)";
    if (seen.started_process) return "started a process, whose work is not counted";
    if (seen.waited_for == 0) return {};
    return scratch_concat({"seems to wait for other threads, which ran for ",
                           figure_with_unit(static_cast<double>(seen.waited_for), true),
                           " meanwhile. Only the calling thread is counted, so whatever it handed "
                           "to them is missing"});
}

class handoff_watch {
public:
    /// `starts` asks for threads and processes that this thread starts, and `waits` for its
    /// waiting while others run.
    handoff_watch(bool starts, bool waits) noexcept : starts_(starts), waits_(waits) {
        if (starts) log_.open();
    }

    void begin() {
        log_.take();
        if (!needs_census()) return;
        before_ = take_thread_census();
        // A thread that is on its way out would hide one that comes and goes.
        for (int tries = 0; guesses_starts() && any_exiting(before_) && tries < 200; ++tries) {
            sleep_briefly();
            before_ = take_thread_census();
        }
        blocked_ = times_blocked();
        own_time_ = read_thread_cpu_time();
    }

    void end() {
        const fork_log::starts started = log_.take();
        seen_.started_thread |= started.thread;
        seen_.started_process |= started.process;
        if (!needs_census()) return;
        const bool blocked = times_blocked() != blocked_;
        const thread_census after = take_thread_census();
        if (guesses_starts() && has_new_thread(after))
            (before_.threads.size() == 1 ? seen_.started_thread : seen_.starter_unknown) = true;
        if (waits_) judge_waiting(after, blocked);
        waits_ = false; // a census takes time, and repeats run the same code
    }

    [[nodiscard]] const work_elsewhere& seen() const noexcept { return seen_; }

private:
    static constexpr u64 least_notable_time = 10'000; // nanoseconds

    [[nodiscard]] bool guesses_starts() const noexcept { return starts_ && !log_.is_open(); }
    [[nodiscard]] bool needs_census() const noexcept { return waits_ || guesses_starts(); }

    static bool any_exiting(const thread_census& census) noexcept {
        return std::any_of(census.threads.begin(), census.threads.end(),
                           [](const thread_status& thread) { return thread.exiting; });
    }

    /// One that has ended again shows in the CPU time, unless an older one has ended too.
    [[nodiscard]] bool has_new_thread(const thread_census& after) const noexcept {
        for (const thread_status& thread : after.threads)
            if (before_.find(thread.id) == nullptr) return true;
        const bool none_ended =
            !after.threads.empty() && after.threads.size() == before_.threads.size() &&
            !any_exiting(after) &&
            std::all_of(after.threads.begin(), after.threads.end(),
                        [](const auto& thread) { return thread.cpu_time != 0; });
        return none_ended && after.ended_time_at_least > before_.ended_time_at_most;
    }

    /// A thread that waits either blocks, or spins after it has woken others.
    void judge_waiting(const thread_census& after, bool blocked) {
        const int own_id = current_thread_id();
        u64 others_time = 0;
        u64 woken_time = 0;
        i64 ended_time = after.ended_time_at_least - before_.ended_time_at_most;
        bool sleeper_ended = false;
        for (const thread_status& earlier : before_.threads) {
            const thread_status* later = after.find(earlier.id);
            if (later == nullptr || later->cpu_time == 0) {
                ended_time -= static_cast<i64>(earlier.cpu_time);
                sleeper_ended = sleeper_ended || earlier.asleep;
            } else if (earlier.id != own_id) {
                others_time += later->cpu_time - earlier.cpu_time;
                if (earlier.asleep) woken_time += later->cpu_time - earlier.cpu_time;
            }
        }
        if (before_.threads.size() > 1 && ended_time > 0) {
            others_time += static_cast<u64>(ended_time);
            if (sleeper_ended) woken_time += static_cast<u64>(ended_time);
        }
        const u64 own_time = read_thread_cpu_time() - own_time_;
        const bool woke_others = woken_time > std::max(own_time / 10, 10 * least_notable_time);
        if (woke_others || (blocked && others_time > least_notable_time))
            seen_.waited_for = others_time;
    }

    bool starts_;
    bool waits_;
    fork_log log_;
    thread_census before_;
    u64 blocked_ = 0;
    u64 own_time_ = 0;
    work_elsewhere seen_;
};

PMC_DETAIL_END
