// Counters for Google Benchmark: `for (auto _ : pmc::counted(state)) work();`
#pragma once

#include <pmc/detail/check/measure/loop_meter.hpp>
#include <pmc/keep.hpp>

#include <benchmark/benchmark.h>

#include <cstring>

PMC_DETAIL_BEGIN

// Google Benchmark offers no way to learn that state.PauseTiming() was called. But its timer notes
// when it was last started, in the double after its flags, and an explicit instantiation may name
// the private pointer to it. A wrong guess at that layout costs a remark, and never a count.
inline const void* timer_of(const benchmark::State& state) noexcept;

template <auto Timer>
struct timer_access {
    friend const void* timer_of(const benchmark::State& state) noexcept { return state.*Timer; }
};
template struct timer_access<&benchmark::State::timer_>;

/// Changes whenever the timer is started again.
PMC_DETAIL_INLINE std::uint64_t timer_start(const benchmark::State& state) noexcept {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(timer_of(state)) + alignof(double), sizeof bits);
    return bits;
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// Stands in for `state` in a benchmark's loop. It puts the events of PMC_EVENTS, per iteration,
/// and their metrics into state.counters.
class counted {
public:
    /// `file` and `line` name the benchmark in remarks.
    explicit counted(benchmark::State& state, const char* file = __builtin_FILE(),
                     int line = __builtin_LINE())
        : state_(state), meter_(state.thread_index(), state.threads(), [] {}), file_(file),
          line_(line) {}

    /// Stops the counters and the timer. state.PauseTiming() alone stops only the timer.
    PMC_DETAIL_INLINE void pause() {
        if (!counting_) return;
        stop();
        state_.PauseTiming();
        paused_ = true;
    }

    /// Starts both again.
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
        // Returned by reference, so that static analysers do not call `_` a dead store.
        static constexpr value nothing{};
        iterator(counted* owner, benchmark::IterationCount left) noexcept
            : owner_(owner), left_(left) {}
        counted* owner_;
        benchmark::IterationCount left_;
    };

    PMC_DETAIL_INLINE iterator begin() {
        // As one batch, so that the counters can stop before the threads wait for each other.
        const benchmark::IterationCount iterations = state_.max_iterations;
        meter_.begin_loop();
        if (!state_.KeepRunningBatch(iterations)) return {this, 0};
        start();
        return {this, iterations};
    }
    PMC_DETAIL_INLINE iterator end() noexcept { return {this, 0}; }

private:
    PMC_DETAIL_INLINE void start() noexcept {
        counting_ = true;
        timer_start_ = detail::timer_start(state_);
        meter_.start();
    }

    PMC_DETAIL_INLINE void stop() noexcept {
        meter_.stop();
        timer_paused_alone_ |= timer_start_ != detail::timer_start(state_);
        counting_ = false;
    }

    PMC_DETAIL_INLINE void finish() {
        if (!counting_ && !paused_) return; // the benchmark was skipped before its loop
        if (counting_) stop();
        report();
    }

    void report() {
        meter_.publish();
        if (paused_) state_.ResumeTiming();
        paused_ = false;
        state_.KeepRunningBatch(1); // stops the timer, and waits for the other threads
        meter_.remark(file_, line_, timer_paused_alone_);
        for (const exported::loop_counter& counter : meter_.counters())
            state_.counters[counter.name] = {counter.value, counter.is_total
                                                                ? benchmark::Counter::kAvgIterations
                                                                : benchmark::Counter::kDefaults};
    }

    benchmark::State& state_;
    exported::loop_meter meter_;
    const char* file_;
    int line_;
    std::uint64_t timer_start_ = 0;
    bool timer_paused_alone_ = false;
    bool counting_ = false;
    bool paused_ = false;
};

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/check/measure/loop_meter.inl>
#endif
