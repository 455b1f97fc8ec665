// What is behind a pmc::sampler, and its two ways to tell that there are samples to drain: a
// signal, and a wakeup set, which is one descriptor that becomes readable when any in it does.
#pragma once

#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/sampling/opening.hpp>
#include <pmc/detail/sampling/watches.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/epoll.h>
#endif

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
/// Returns the set's descriptor, or -errno.
inline int open_wakeup_set() noexcept {
    const errno_guard keep_errno;
    const int set = ::epoll_create1(EPOLL_CLOEXEC);
    return set < 0 ? -errno : move_to_high_number(set);
}

/// Returns 0 or an errno. Map the descriptor first: until then it looks as if its thread had ended.
inline int add_to_wakeup_set(int set, int descriptor, size_t key) noexcept {
    const errno_guard keep_errno;
    epoll_event wanted{};
    wanted.events = EPOLLIN | EPOLLET; // by level, one ended thread would keep the set readable
    wanted.data.u32 = static_cast<u32>(key);
    return ::epoll_ctl(set, EPOLL_CTL_ADD, descriptor, &wanted) < 0 ? errno : 0;
}

/// Empties the set without waiting, and passes on the key of each descriptor whose thread ended.
template <class Ended>
void clear_wakeups(int set, Ended ended) noexcept {
    constexpr long batch = 32;
    const errno_guard keep_errno;
    epoll_event ready[batch] = {};
    for (long found = batch; found == batch;) {
        // Not ::epoll_wait, which is a cancellation point.
        found = ::syscall(SYS_epoll_pwait, set, ready, batch, 0, nullptr, 0);
        for (long at = 0; at < found; ++at)
            if ((ready[at].events & EPOLLHUP) != 0) ended(ready[at].data.u32);
    }
}

/// Has the calling thread signalled at each of the descriptor's samples. Returns 0 or an errno.
inline int signal_each_sample(int descriptor, int signal) noexcept {
    const errno_guard keep_errno;
    const f_owner_ex owner{F_OWNER_TID, current_thread_id()};
    const bool failed = ::fcntl(descriptor, F_SETSIG, signal) < 0 ||
                        ::fcntl(descriptor, F_SETOWN_EX, &owner) < 0 ||
                        ::fcntl(descriptor, F_SETFL, O_ASYNC) < 0;
    return failed ? errno : 0;
}
#else
inline int open_wakeup_set() noexcept { return -ENOSYS; }
inline int add_to_wakeup_set(int, int, size_t) noexcept { return ENOSYS; }
template <class Ended>
void clear_wakeups(int, Ended) noexcept {}
inline int signal_each_sample(int, int) noexcept { return ENOSYS; }
#endif

/// A process target has its groups twice: inherited, and on each thread alone. Only one set is on
/// at a time. The inherited set cannot count samples down, so refresh() changes to the other.
class open_sampler {
public:
    open_sampler(std::string_view events, target whom)
        : plan_(parse_events(events)), whom_(with_own_id(whom)) {}
    open_sampler(const open_sampler&) = delete;
    open_sampler& operator=(const open_sampler&) = delete;

    ~open_sampler() {
        static std::atomic<bool> has_warned{false};
        const errno_guard keep_errno;
        runs_within_memory([this] {
            if (mark_.same_process() && chains_.looks_cut_short(current_process_id()) &&
                !has_warned.exchange(true))
                (void)std::fputs(short_chains_warning, stderr);
        });
        if (wakeups_ >= 0 && (!is_open_ || has_descriptors())) kernel.close(wakeups_);
    }

    /// Not in the constructor, so that the destructor cleans up if memory runs out.
    void open(const sampler_options& options) {
        const errno_guard keep_errno;
        checks_chains_ = options.call_chain;
        wakeups_ = open_wakeup_set(); // first, so that it gets a high number
        error_ = open_streams(options);
        if (error_.empty()) error_ = arrange_wakeups(options.signal);
        is_open_ = error_.empty();
        if (is_open_) return;
        watch_.reset();
        polled_.clear();
        inherited_.clear();
        per_thread_.clear();
        if (wakeups_ >= 0) kernel.close(wakeups_);
        wakeups_ = -1;
    }

    [[nodiscard]] std::string error() const {
        if (!is_open_) return error_;
        const int cause = !mark_.same_process() ? opened_before_fork
                          : !has_descriptors()  ? descriptor_lost
                          : all_ended()         ? ESRCH
                                                : 0;
        return cause == 0 ? "" : explain_refusal(plan_[per_thread_[0]->members[0]], cause, whom_);
    }

    bool start() noexcept { return target_lives() && control(active(), abi::request::enable); }
    bool stop() noexcept { return usable() && control(active(), abi::request::disable); }

    bool refresh(int samples) noexcept {
        if (samples <= 0 || !target_lives()) return false;
        if (!refreshed_.exchange(true)) control(inherited_, abi::request::disable);
        return control(per_thread_, abi::request::refresh, static_cast<std::uintptr_t>(samples));
    }

    size_t drain(void* context, void (*visit)(void*, const sample&)) {
        if (draining_.exchange(true)) return 0;
        const struct drain_guard {
            std::atomic<bool>& draining;
            ~drain_guard() { draining = false; }
        } guard{draining_};
        if (usable()) take_wakeups();
        size_t delivered = 0;
        for_each_stream([&](sample_stream& stream) {
            delivered += stream.drain([&](const sample& taken) {
                if (checks_chains_) chains_.note(taken);
                visit(context, taken);
            });
        });
        return delivered;
    }

    [[nodiscard]] int descriptor() const noexcept { return usable() ? wakeups_ : -1; }
    [[nodiscard]] bool finished() const noexcept { return !usable() || (all_ended() && drained()); }

    [[nodiscard]] counts totals() const {
        sampled_totals sums{plan_};
        sums.add(inherited_);
        sums.add(per_thread_);
        if (watch_ && &active() == &per_thread_ && watch_->saw_later_threads())
            sums.mark_partial(
                concat({"the total is partial, as it lacks the threads and processes that started "
                        "after the sampler was made: ",
                        inherited_.empty() ? why_not_inherited_
                                           : "refresh() cannot follow them; use start()"}));
        return sums.result(error_);
    }

    [[nodiscard]] u64 lost() const noexcept {
        u64 sum = 0;
        for_each_stream([&](const sample_stream& stream) { sum += stream.lost(); });
        return sum;
    }

    [[nodiscard]] u64 throttled() const noexcept {
        u64 sum = 0;
        for_each_stream([&](const sample_stream& stream) { sum += stream.throttled(); });
        return sum;
    }

private:
    std::string open_streams(const sampler_options& options) {
        const bool inherits = whom_.type() == target::kind::process;
        sampler_options waiting = options; // the set that is not active must not start at an exec
        waiting.start_at_exec = options.start_at_exec && !inherits;
        std::string refusal = open_per_thread(waiting);
        if (refusal.empty() && inherits) why_not_inherited_ = open_inherited(options);
        if (!why_not_inherited_.empty()) inherited_.clear();
        if (!why_not_inherited_.empty() && options.start_at_exec)
            refusal = open_per_thread(options);
        if (!refusal.empty()) return refusal;

        std::vector<int> threads;
        for (const auto& stream : per_thread_)
            if (std::find(threads.begin(), threads.end(), stream->threads[0]->id) == threads.end())
                threads.push_back(stream->threads[0]->id);
        watch_.emplace(whom_, std::move(threads)).begin();
        return {};
    }

    std::string open_per_thread(const sampler_options& options) {
        const std::string refusal = stream_opener{plan_, whom_, options, per_thread_}.open();
        return refusal.empty() ? map_buffers(per_thread_, options) : refusal;
    }

    std::string open_inherited(const sampler_options& options) {
        std::string refusal = inheriting_opener{plan_, whom_.id(), options, inherited_}.open();
        if (refusal.empty()) refusal = map_buffers(inherited_, options);
        for (const auto& stream : inherited_)
            if (refusal.empty() && !stream->share_buffer())
                refusal = "the kernel would not let the threads share a buffer";
        return refusal;
    }

    std::string arrange_wakeups(int signal) {
        for_each_stream([this](const sample_stream& stream) {
            for (const auto& thread : stream.threads) polled_.push_back(thread.get());
        });
        int error = wakeups_ < 0 ? -wakeups_ : 0;
        for (size_t at = 0; at < polled_.size() && error == 0; ++at) {
            const int leader = polled_[at]->leader().number;
            if (signal != 0 && signal_each_sample(leader, signal) != 0)
                return concat({signal, " is not a signal that can be sent"});
            error = add_to_wakeup_set(wakeups_, leader, at);
        }
        if (error == 0) return {};
        return concat({"cannot make a descriptor to poll: ", std::strerror(error)});
    }

    template <class Visit>
    void for_each_stream(const Visit& visit) const {
        for (const auto& stream : inherited_) visit(*stream);
        for (const auto& stream : per_thread_) visit(*stream);
    }

    [[nodiscard]] const sample_streams& active() const noexcept {
        return inherited_.empty() || refreshed_ ? per_thread_ : inherited_;
    }

    /// The wakeup set has no identity to check, so the descriptor opened after it vouches for it.
    [[nodiscard]] bool has_descriptors() const noexcept {
        return is_open_ && per_thread_[0]->threads[0]->leader().is_own();
    }

    [[nodiscard]] bool usable() const noexcept { return mark_.same_process() && has_descriptors(); }

    [[nodiscard]] bool all_ended() const noexcept {
        for (const auto& stream : active())
            for (const auto& thread : stream->threads)
                if (!thread->ended) return false;
        return true;
    }

    [[nodiscard]] bool drained() const noexcept {
        bool all = true;
        for_each_stream([&](const sample_stream& stream) { all = all && stream.is_drained(); });
        return all;
    }

    void take_wakeups() noexcept {
        clear_wakeups(wakeups_, [this](size_t at) {
            if (at < polled_.size()) polled_[at]->ended = true;
        });
    }

    /// Asking uses up the wakeups, so it is not done while there are samples for a poller to find.
    bool target_lives() noexcept {
        if (!usable()) return false;
        if (drained()) take_wakeups();
        return !all_ended();
    }

    static bool control(const sample_streams& streams, abi::request request,
                        std::uintptr_t argument = 0) noexcept {
        bool all = true;
        for (const auto& stream : streams) all = stream->control(request, argument) && all;
        return all;
    }

    sampling_plan plan_;
    target whom_;
    fork_mark mark_;
    std::string error_; // from opening
    bool is_open_ = false;

    sample_streams per_thread_;
    sample_streams inherited_;
    std::string why_not_inherited_;
    std::atomic<bool> refreshed_{false};
    std::optional<target_watch> watch_;

    int wakeups_ = -1;
    hidden_vector<sampled_thread*> polled_; // by key in the wakeup set
    std::atomic<bool> draining_{false};
    bool checks_chains_ = false;
    chain_check chains_;
};

PMC_DETAIL_END
