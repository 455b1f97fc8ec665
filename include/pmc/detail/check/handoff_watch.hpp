// Notices when code hands work to another thread or process, where its counters do not follow.
#pragma once

#include <pmc/detail/check/figures.hpp>
#include <pmc/detail/check/fork_log.hpp>
#include <pmc/detail/check/thread_census.hpp>

PMC_DETAIL_BEGIN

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
