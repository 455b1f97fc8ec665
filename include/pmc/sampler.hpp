// Sampling: where in the code the events happen. See docs/sampling.md.
#pragma once

#include <pmc/detail/counters/own_id.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/sampling/opening.hpp>
#include <pmc/detail/sampling/totals.hpp>
#include <pmc/detail/sampling/wakeups.hpp>

PMC_DETAIL_API_BEGIN

/// start(), stop(), refresh() and drain() may be called from any thread, and in a signal handler.
/// The other members must not run at the same time as drain() on another thread.
class sampler {
public:
    /// Takes events as `perf record -e` does. Nothing is sampled until start() or refresh().
    explicit sampler(std::string_view events, target whom = {}, const sampler_options& options = {})
        : plan_(detail::parse_events(events)), whom_(detail::with_own_id(whom)) {
        const detail::errno_guard keep_errno;
        wakeups_ = detail::open_wakeup_set(); // first, so that it gets a high number
        error_ = detail::stream_opener{plan_, whom_, options, streams_}.open();
        if (error_.empty()) error_ = arrange_wakeups(options.signal);
        if (error_.empty()) return;
        streams_.clear();
        if (wakeups_ >= 0) detail::kernel.close(wakeups_);
    }

    sampler(const sampler&) = delete;
    sampler& operator=(const sampler&) = delete;

    ~sampler() {
        if (has_descriptors()) detail::kernel.close(wakeups_);
    }

    /// Why nothing can be sampled; empty if something can. totals() explains single events.
    [[nodiscard]] std::string error() const {
        if (streams_.empty()) return error_;
        const int cause = !mark_.same_process() ? detail::opened_before_fork
                          : !has_descriptors()  ? detail::descriptor_lost
                          : all_ended()         ? ESRCH
                                                : 0;
        return cause == 0 ? ""
                          : detail::explain_refusal(plan_[streams_[0]->members[0]], cause, whom_);
    }

    /// These three return false if they could not act; error() then says why.
    bool start() noexcept { return target_lives() && control(detail::abi::request::enable, 0); }
    bool stop() noexcept { return usable() && control(detail::abi::request::disable, 0); }

    /// Starts, and stops each sampling event in each thread after `samples` more. False too if
    /// `samples` is not positive.
    bool refresh(int samples) noexcept {
        return samples > 0 && target_lives() &&
               control(detail::abi::request::refresh, static_cast<std::uintptr_t>(samples));
    }

    /// Calls `visit(const pmc::sample&)` for each sample taken so far, and returns their number.
    /// It allocates nothing and never waits: during another drain() it returns 0.
    template <class Visit>
    std::size_t drain(Visit&& visit) {
        if (detail::exchange(draining_, true)) return 0;
        const drain_guard guard{draining_};
        if (usable()) clear_wakeups();
        std::size_t delivered = 0;
        for (const auto& stream : streams_) delivered += stream->drain(visit);
        return delivered;
    }

    /// Becomes readable when there are samples to drain or a thread has ended; -1 if unusable.
    /// Poll it, but do not read or close it.
    [[nodiscard]] int descriptor() const noexcept { return usable() ? wakeups_ : -1; }

    /// No more samples can come: the target has ended and is drained, or the sampler is unusable.
    [[nodiscard]] bool finished() const noexcept { return !usable() || (all_ended() && drained()); }

    /// What each event counted while sampling was on, over all threads, or why it could not.
    [[nodiscard]] counts totals() const { return detail::sampled_totals(plan_, streams_, error_); }

    /// Samples that found their buffer full.
    [[nodiscard]] std::uint64_t lost() const noexcept {
        std::uint64_t sum = 0;
        for (const auto& stream : streams_) sum += stream->lost();
        return sum;
    }

    /// How often the kernel paused an event for sampling too fast.
    [[nodiscard]] std::uint64_t throttled() const noexcept {
        std::uint64_t sum = 0;
        for (const auto& stream : streams_) sum += stream->throttled();
        return sum;
    }

private:
    struct drain_guard {
        bool& draining;
        ~drain_guard() { detail::store_release(draining, false); }
    };

    std::string arrange_wakeups(int signal) {
        int error = wakeups_ < 0 ? -wakeups_ : 0;
        for (std::size_t at = 0; at < streams_.size() && error == 0; ++at) {
            const int leader = streams_[at]->leader().number;
            if (signal != 0 && detail::signal_each_sample(leader, signal) != 0)
                return detail::concat({signal, " is not a signal that can be sent"});
            error = detail::add_to_wakeup_set(wakeups_, leader, at);
        }
        if (error == 0) return {};
        return detail::concat({"cannot make a descriptor to poll: ", std::strerror(error)});
    }

    /// The wakeup set has no identity to check, so the descriptor opened after it vouches for it.
    [[nodiscard]] bool has_descriptors() const noexcept {
        return !streams_.empty() && streams_[0]->leader().is_own();
    }

    [[nodiscard]] bool usable() const noexcept { return mark_.same_process() && has_descriptors(); }

    [[nodiscard]] bool all_ended() const noexcept {
        for (const auto& stream : streams_)
            if (!detail::load(stream->ended)) return false;
        return true;
    }

    [[nodiscard]] bool drained() const noexcept {
        for (const auto& stream : streams_)
            if (!stream->unread().done()) return false;
        return true;
    }

    void clear_wakeups() noexcept {
        detail::clear_wakeups(wakeups_, [this](std::size_t at) {
            if (at < streams_.size()) detail::store(streams_[at]->ended, true);
        });
    }

    /// Asking uses up the wakeups, so it is not done while a poller is owed one.
    bool target_lives() noexcept {
        if (!usable()) return false;
        if (drained()) clear_wakeups();
        return !all_ended();
    }

    bool control(detail::abi::request request, std::uintptr_t argument) noexcept {
        bool all = true;
        for (const auto& stream : streams_) all = stream->control(request, argument) && all;
        return all;
    }

    detail::sampling_plan plan_;
    target whom_;
    detail::fork_mark mark_;
    detail::sample_streams streams_; // empty exactly if error_ is not
    std::string error_;
    int wakeups_ = -1;
    bool draining_ = false;
};

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/counters/counts.inl>
#endif
