// Finds out whether other threads or processes did work while the calling thread ran some code.
#pragma once

#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/os/thread_state.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

/// The kernel's record of each thread and process that the calling thread starts.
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

/// Another thread of this process, or a child process, at one moment.
struct neighbour : thread_state {
    bool is_process = false;
    bool is_busy = false; // it was given time to fall asleep, and did not
    wait_deadline deadline = {};
};

using neighbour_list = hidden_vector<neighbour>;

inline const neighbour* find_neighbour(const neighbour_list& all, int id) noexcept {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const neighbour& each) { return each.id == id; });
    return found == all.end() ? nullptr : &*found;
}

inline std::vector<int> own_child_processes() {
    std::vector<int> children;
    add_child_processes("/proc/thread-self", children);
    return children;
}

inline neighbour_list list_neighbours() {
    neighbour_list all;
    const auto add = [&](int id, bool is_process) {
        const thread_state state = read_thread_state(id, is_process);
        if (state.exists) all.push_back({state, is_process, false, deadline_of(state.wait)});
    };
    std::vector<int> children = own_child_processes();
    const int own_id = current_thread_id();
    for (const int thread : list_threads(0)) {
        if (thread == own_id) continue;
        add(thread, false);
        add_child_processes(folder_of_thread(thread), children);
    }
    for (const int child : children) add(child, true);
    return all;
}

/// Waits until each neighbour is asleep or plainly busy. A worker may be on its way back to sleep,
/// or may have been woken and not have run yet. Those that were busy `earlier` get no more time.
inline neighbour_list settled_neighbours(const neighbour_list& earlier) {
    constexpr u64 patience = 50'000'000; // of a thread's CPU time, in nanoseconds
    constexpr u64 longest_wait = 2'000'000'000;
    constexpr int enough_quiet_lists = 8; // where timers keep waking someone
    const wall_clock clock;
    const u64 start = clock.now();
    neighbour_list first;
    neighbour_list previous = earlier;
    for (int quiet_lists = 0;; sleep_briefly()) {
        neighbour_list now = list_neighbours();
        const bool is_late = clock.now() - start > longest_wait;
        bool is_quiet = true;
        bool is_unchanged = true; // or one may have woken another that was already listed
        for (neighbour& each : now) {
            const neighbour* before = find_neighbour(previous, each.id);
            if (find_neighbour(first, each.id) == nullptr) first.push_back(each);
            const u64 used = each.cpu_time - find_neighbour(first, each.id)->cpu_time;
            const bool was_busy = before != nullptr && before->is_busy;
            each.is_busy = !each.is_asleep && (was_busy || used > patience || is_late);
            if (each.is_busy) continue;
            is_quiet = is_quiet && each.is_asleep;
            is_unchanged = is_unchanged && before != nullptr && before->cpu_time == each.cpu_time;
        }
        if (is_quiet && (is_unchanged || ++quiet_lists == enough_quiet_lists)) return now;
        previous = std::move(now);
    }
}

/// Whether a neighbour that has run only woke on its own timer, found nothing to do, and went back
/// to sleep. If the calling thread slept too, it may have been waiting for just that.
inline bool only_ticked(const neighbour& before, const neighbour& after,
                        bool caller_slept) noexcept {
    constexpr u64 cold_tick = 250'000; // nanoseconds
    constexpr u64 each_tick = 50'000;
    // Libraries keep the program's signals away from their own threads, as a sanitizer and pmc do.
    constexpr u64 usual_signals = 0x7803; // SIGHUP, SIGINT, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM
    const bool is_a_librarys = (before.blocked_signals & usual_signals) == usual_signals;
    const bool timed_out = before.deadline.has_passed() &&
                           before.wait.arguments[0] == after.wait.arguments[0] &&
                           before.wait.arguments[2] == after.wait.arguments[2];
    const bool by_timer = before.is_process || (before.wait.number == after.wait.number &&
                                                (is_plain_sleep(before.wait) || timed_out));
    const u64 allowed = cold_tick + each_tick * (after.sleeps - before.sleeps);
    return by_timer && (is_a_librarys || !caller_slept) &&
           after.cpu_time - before.cpu_time <= allowed;
}

/// A thread in a plain sleep waits for no work, and goes on with its own by itself.
inline bool has_more_to_do(const neighbour& each) noexcept {
    return each.is_busy || is_plain_sleep(each.wait);
}

/// Such as `the thread 812 ("worker")`.
inline std::string describe_thread(int id) {
    const std::string name = read_system_file(concat({folder_of_thread(id), "/comm"}));
    return concat({"the thread ", id, name.empty() ? name : concat({" (\"", name, "\")"})});
}

/// What happened outside the calling thread.
struct work_elsewhere {
    bool started_thread = false;
    bool left_thread_busy = false; // one that it started or woke
    bool in_child_process = false;
    bool on_unlisted_threads = false; // procfs could not be read
    std::vector<int> older_threads;   // those that did work
    /// Of all the other threads together.
    thread_usage usage;
    u64 cpu_time = 0;
};

class neighbour_watch {
public:
    /// Without `sees_neighbours`, it looks only for what the calling thread starts.
    explicit neighbour_watch(bool sees_neighbours) noexcept : sees_neighbours_(sees_neighbours) {
        log_.open();
    }

    void begin() {
        if (!stayed_alone(log_.take()) && sees_neighbours_) {
            before_ = settled_neighbours(before_);
            is_blind_ = before_.empty() && list_threads(0).empty();
            is_alone_ = before_.empty() && !is_blind_;
        }
        if (!sees_neighbours_ && !log_.is_open()) children_ = own_child_processes();
        children_time_ = read_time_of_children();
        // The thread's own interval encloses the process's, so the difference never holds its work.
        own_usage_ = read_thread_usage();
        own_time_ = read_thread_cpu_time();
        process_usage_ = read_process_usage();
        process_time_ = read_process_cpu_time();
        sleeps_ = own_sleeps();
    }

    /// The other threads that begin() found.
    [[nodiscard]] std::vector<int> older_threads() const {
        std::vector<int> ids;
        for (const neighbour& each : before_)
            if (!each.is_process) ids.push_back(each.id);
        return ids;
    }

    /// Waits for the threads that were woken or started to finish their work, within reason.
    work_elsewhere end() {
        const bool slept = own_sleeps() != sleeps_;
        const fork_log::starts started = log_.take();
        work_elsewhere seen;
        if (stayed_alone(started)) return seen;
        seen.started_thread = started.thread;
        seen.in_child_process = started.process;
        if (sees_neighbours_ || !log_.is_open())
            seen.in_child_process |= read_time_of_children() != children_time_;
        if (sees_neighbours_)
            judge_neighbours(seen, slept);
        else if (!log_.is_open())
            seen.in_child_process |= own_child_processes() != children_;
        return seen;
    }

private:
    /// Reading procfs between repeats would cool the caches for nothing.
    bool stayed_alone(fork_log::starts started) noexcept {
        return is_alone_ = is_alone_ && log_.is_open() && !started.thread && !started.process;
    }

    void judge_neighbours(work_elsewhere& seen, bool slept) const {
        const neighbour_list after = settled_neighbours(before_);
        take_usage(seen);
        seen.on_unlisted_threads = is_blind_ && seen.cpu_time != 0;
        u64 older_time = 0;
        for (const neighbour& earlier : before_) {
            const neighbour* later = find_neighbour(after, earlier.id);
            const u64 used = later == nullptr ? 0 : later->cpu_time - earlier.cpu_time;
            if (!earlier.is_process) older_time += used;
            const bool was_idle = later != nullptr && earlier.is_asleep && later->is_asleep &&
                                  (used == 0 || only_ticked(earlier, *later, slept));
            if (was_idle) continue;
            seen.left_thread_busy |=
                later != nullptr && has_more_to_do(*later) && !has_more_to_do(earlier);
            if (earlier.is_process)
                seen.in_child_process = true;
            else
                seen.older_threads.push_back(earlier.id);
        }
        seen.started_thread |= seen.cpu_time > older_time || seen.usage.minor_faults != 0;
        for (const neighbour& later : after) {
            if (find_neighbour(before_, later.id) != nullptr) continue;
            (later.is_process ? seen.in_child_process : seen.started_thread) = true;
            seen.left_thread_busy |= has_more_to_do(later) && !later.is_process;
        }
    }

    void take_usage(work_elsewhere& seen) const noexcept {
        const u64 process_time = read_process_cpu_time() - process_time_;
        const thread_usage process = read_process_usage();
        seen.cpu_time = saturating_subtract(process_time, read_thread_cpu_time() - own_time_);
        const thread_usage own = read_thread_usage();
        for (u64 thread_usage::*field : {&thread_usage::minor_faults, &thread_usage::major_faults,
                                         &thread_usage::context_switches})
            seen.usage.*field = saturating_subtract(process.*field - process_usage_.*field,
                                                    own.*field - own_usage_.*field);
    }

    bool sees_neighbours_;
    bool is_alone_ = false;
    bool is_blind_ = false;
    fork_log log_;
    neighbour_list before_;
    std::vector<int> children_;
    u64 children_time_ = 0;
    thread_usage own_usage_;
    thread_usage process_usage_;
    u64 own_time_ = 0;
    u64 process_time_ = 0;
    u64 sleeps_ = 0;
};

PMC_DETAIL_END
