// Counters for Google Benchmark: `for (auto _ : pmc::counted(state)) work();`
#pragma once

#include <pmc/detail/check/meter.hpp>
#include <pmc/detail/events/default_events.hpp>
#include <pmc/keep.hpp>

#include <benchmark/benchmark.h>

#include <cstdio>
#include <vector>

PMC_DETAIL_BEGIN

/// Each thread's counts in the benchmark that is running. Google Benchmark's barriers at both ends
/// of the loop order the accesses. Thread 0 reports for all: were each to report its own, one that
/// lacked an event would lower the sum unseen.
inline std::vector<std::vector<count>> benchmark_threads;

/// Only thread 0 speaks.
inline void say_once(const std::string& text) {
    static std::vector<std::string> said;
    for (const std::string& earlier : said)
        if (earlier == text) return;
    said.push_back(text);
    (void)std::fprintf(stderr, "pmc: %s\n", text.c_str());
}

/// The sum over all threads of one event, which has a value only if each of them has.
inline count sum_over_threads(size_t at) {
    count_data sum = data_of(exact_count(0, source::none));
    u64 estimate = 0;
    for (const std::vector<count>& thread : benchmark_threads) {
        if (thread.empty()) return unavailable_count(share_reason("a thread left the loop early"));
        if (!thread[at].value()) return thread[at];
        if (thread[at].quality() == quality::scaled) sum.quality = quality::scaled;
        sum.raw += thread[at].raw();
        estimate += thread[at].value().value_or(0);
        // Events of one group have equal times in each thread, so metrics still see them as alike.
        sum.enabled += data_of(thread[at]).enabled;
        sum.running += data_of(thread[at]).running;
    }
    if (sum.quality == quality::scaled)
        sum.raw = multiply_divide(estimate, sum.running, sum.enabled);
    return count{sum};
}

/// One line for all the events that have one cause.
inline void explain_counters(const event_list& list, const std::vector<count>& sums) {
    if (!list.error.empty()) say_once(concat({"no counters: ", list.error}));
    for (size_t at = 0; at < sums.size(); ++at) {
        if (sums[at].quality() == quality::exact) continue;
        std::string names;
        for (size_t other = 0; other < sums.size(); ++other)
            if (sums[other].reason() == sums[at].reason())
                append(names, {names.empty() ? "" : ", ", list.events[other].name});
        say_once(concat(
            {sums[at].value() ? "estimating " : "leaving out ", names, ": ", sums[at].reason()}));
    }
}

inline void report_counters(benchmark::State& state, const event_list& list) {
    std::vector<count> sums(list.events.size());
    for (size_t at = 0; at < sums.size(); ++at) {
        sums[at] = sum_over_threads(at);
        const std::optional<u64> value = sums[at].value();
        if (value && list.events[at].kind != event_kind::wall_clock)
            state.counters[distinct_name(list, at)] = {static_cast<double>(*value),
                                                       benchmark::Counter::kAvgIterations};
    }
    for (const metric_value& metric : metrics_of(list, sums.data()))
        state.counters[metric.definition->name] = metric.value;
    explain_counters(list, sums);
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// Stands in for `state` in a benchmark's loop. It puts the events of PMC_EVENTS, per iteration,
/// and their metrics into state.counters.
class counted {
public:
    explicit counted(benchmark::State& state) : state_(state) {
        const detail::hidden_work hidden;
        detail::event_list events;
        if (!detail::read_events_setting(detail::setting("PMC_EVENTS"), events)) return;
        meter_ = std::make_unique<detail::meter>(events, false);
        own_cost_ = detail::least_cost(8, count_nothing, meter_.get());
        meter_->clear();
        detail::prepare_for_faults(events, reinterpret_cast<std::uintptr_t>(&count_nothing));
        if (state.thread_index() != 0) return;
        detail::benchmark_threads.assign(static_cast<std::size_t>(state.threads()), {});
    }

    /// Stops the counters and the timer. state.PauseTiming() alone stops only the timer.
    PMC_DETAIL_INLINE void pause() {
        if (!counting_) return;
        stop();
        state_.PauseTiming();
        paused_ = true;
    }

    PMC_DETAIL_INLINE void resume() {
        if (!paused_) return;
        paused_ = false;
        state_.ResumeTiming();
        start();
    }

    class iterator {
    public:
        struct [[maybe_unused]] value {};
        const value& operator*() const noexcept { return nothing; }
        PMC_DETAIL_INLINE iterator& operator++() noexcept {
            --left_;
            return *this;
        }
        PMC_DETAIL_INLINE bool operator!=(const iterator&) const {
            if (PMC_DETAIL_UNLIKELY(left_ == 0)) owner_->finish();
            return left_ != 0;
        }

    private:
        friend class counted;
        static constexpr value nothing{}; // copied, `_` is no dead store to a static analyser
        iterator(counted* owner, benchmark::IterationCount left) noexcept
            : owner_(owner), left_(left) {}
        counted* owner_;
        benchmark::IterationCount left_;
    };

    PMC_DETAIL_INLINE iterator begin() {
        // As one batch, so that the counters can stop before the threads wait for each other.
        const benchmark::IterationCount iterations = state_.max_iterations;
        if (!state_.KeepRunningBatch(iterations)) return {this, 0};
        start();
        return {this, iterations};
    }
    PMC_DETAIL_INLINE iterator end() noexcept { return {this, 0}; }

private:
    static std::vector<count> count_nothing(void* untyped) {
        auto& meter = *static_cast<detail::meter*>(untyped);
        meter.clear();
        meter.start();
        meter.stop();
        return meter.totals();
    }

    PMC_DETAIL_INLINE void start() noexcept {
        counting_ = true;
        if (meter_) meter_->start();
    }

    PMC_DETAIL_INLINE void stop() noexcept {
        if (meter_) meter_->stop();
        counting_ = false;
    }

    PMC_DETAIL_INLINE void finish() {
        if (!counting_ && !paused_) return; // the benchmark was skipped before its loop
        if (counting_) stop();
        report();
    }

    void report() {
        const detail::hidden_work hidden;
        if (meter_) {
            std::vector<count> own = meter_->totals();
            for (std::size_t at = 0; at < own.size(); ++at)
                own[at] = detail::without_cost(own[at], own_cost_[at] * meter_->intervals());
            const auto thread = static_cast<std::size_t>(state_.thread_index());
            if (thread < detail::benchmark_threads.size())
                detail::benchmark_threads[thread].swap(own);
        }
        if (paused_) state_.ResumeTiming();
        paused_ = false;
        state_.KeepRunningBatch(1); // stops the timer, and waits for the other threads
        if (meter_ && state_.thread_index() == 0) detail::report_counters(state_, *meter_->list());
    }

    benchmark::State& state_;
    std::unique_ptr<detail::meter> meter_; // null with PMC_EVENTS=off
    detail::cost_list own_cost_;
    bool counting_ = false;
    bool paused_ = false;
};

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/counters/counts.inl>
#endif
