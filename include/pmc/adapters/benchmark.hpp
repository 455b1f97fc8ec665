// Counters and PMC_GATE for Google Benchmark: `for (auto _ : pmc::counted(state)) work();`
#pragma once

#include <pmc/check.hpp>
#include <pmc/detail/check/suite.hpp>
#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/check/measure/loop_meter.inl>
#include <pmc/detail/check/suite.inl>
#endif

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

PMC_DETAIL_BEGIN

using benchmark_family = std::remove_pointer_t<decltype(benchmark::RegisterBenchmark(
    "", static_cast<void (*)(benchmark::State&)>(nullptr)))>;

PMC_DETAIL_EXPOSE(benchmark_timer, benchmark::State::timer_);
PMC_DETAIL_EXPOSE(benchmark_name, benchmark_family::name_);
PMC_DETAIL_EXPOSE(benchmark_arguments, benchmark_family::args_);
PMC_DETAIL_EXPOSE(benchmark_argument_names, benchmark_family::arg_names_);
PMC_DETAIL_EXPOSE(benchmark_thread_counts, benchmark_family::thread_counts_);
PMC_DETAIL_EXPOSE(benchmark_iterations, benchmark_family::iterations_);
PMC_DETAIL_EXPOSE(benchmark_min_time, benchmark_family::min_time_);
PMC_DETAIL_EXPOSE(benchmark_warm_up_time, benchmark_family::min_warmup_time_);
PMC_DETAIL_EXPOSE(benchmark_repetitions, benchmark_family::repetitions_);
PMC_DETAIL_EXPOSE(benchmark_uses_process_time, benchmark_family::measure_process_cpu_time_);
PMC_DETAIL_EXPOSE(benchmark_uses_manual_time, benchmark_family::use_manual_time_);
PMC_DETAIL_EXPOSE(benchmark_uses_real_time, benchmark_family::use_real_time_);
PMC_DETAIL_EXPOSE(benchmark_complexity, benchmark_family::complexity_);

/// Changes whenever the timer is started again. Google Benchmark offers no way to learn that
/// state.PauseTiming() was called, but its timer notes when it was started, after its flags.
PMC_DETAIL_INLINE std::uint64_t timer_start(const benchmark::State& state) noexcept {
    const void* timer = state.*exposed(benchmark_timer{});
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(timer) + alignof(double), sizeof bits);
    return bits;
}

template <class State>
auto was_skipped(const State& state, int) -> decltype(state.skipped()) {
    return state.skipped();
}
template <class State>
bool was_skipped(const State& state, long) { // before version 1.8
    return state.error_occurred();
}

inline void publish_counters(benchmark::State& state,
                             const std::vector<exported::loop_counter>& counters) {
    for (const exported::loop_counter& counter : counters)
        state.counters[counter.name] = {counter.value, counter.is_total
                                                           ? benchmark::Counter::kAvgIterations
                                                           : benchmark::Counter::kDefaults};
}

inline std::atomic<bool> has_failed_benchmark{false};
inline thread_local bool is_in_gated_benchmark = false;

/// Google Benchmark crashes if all the runs from which it is to compute a complexity have errors.
/// Where that could happen, the failure is a label.
inline void fail_benchmark(benchmark::State& state, const std::string& message,
                           bool may_have_complexity) {
    has_failed_benchmark = true;
    if (may_have_complexity)
        state.SetLabel(message.c_str());
    else
        state.SkipWithError(message.c_str());
}

#if PMC_DETAIL_HAS_PERF()
/// Google Benchmark exits with 0 whatever became of its benchmarks.
[[gnu::destructor(101), gnu::used]] static void exit_with_failed_gate() noexcept {
    if (!has_failed_benchmark) return;
    (void)std::fflush(nullptr);
    (void)std::fputs("pmc: a benchmark failed under PMC_GATE.\n", stderr);
    std::_Exit(EXIT_FAILURE);
}
#endif

/// Is registered in the place of a benchmark, and runs it under the gate.
class gated_benchmark final : public benchmark_family {
    template <class Tag>
    auto& setting(Tag which) noexcept {
        return this->*exposed(which);
    }

    template <class Tag>
    void copy_setting(Tag which) {
        setting(which) = *original_.*exposed(which);
    }

public:
    explicit gated_benchmark(benchmark_family* original)
        : benchmark_family((original->*exposed(benchmark_name{})).c_str()), original_(original) {
        // A fixture's constructor may have set these.
        copy_setting(benchmark_arguments{});
        copy_setting(benchmark_argument_names{});
        copy_setting(benchmark_thread_counts{});
        copy_setting(benchmark_iterations{});
    }

    void finish_registration() {
        // What an iteration costs may depend on how many there are.
        is_given_iterations_ = setting(benchmark_iterations{}) == 0;
        if (is_given_iterations_) setting(benchmark_iterations{}) = default_iterations;
        setting(benchmark_complexity{}) = benchmark::oNone; // it would be fitted to pmc's times

        auto lists = setting(benchmark_arguments{});
        auto thread_counts = setting(benchmark_thread_counts{});
        if (lists.empty()) lists.emplace_back();
        if (thread_counts.empty()) thread_counts.push_back(1);
        for (const auto& arguments : lists)
            for (const int count : thread_counts) exported::note_test(name_of(arguments, count));
    }

    void Run(benchmark::State& state) override {
        const std::string filter = benchmark::GetBenchmarkFilter();
        if (!filter.empty() && filter != "." && filter != "all")
            exported::note_partial_run(exported::partial_run::filtered);
        std::vector<std::int64_t> arguments(static_cast<std::size_t>(std::max(ArgsCnt(), 0)));
        for (std::size_t at = 0; at < arguments.size(); ++at) arguments[at] = state.range(at);
        const std::string name = name_of(arguments, state.threads());
        exported::gated_test test{name, this, ""};
        if (state.threads() > 1) test.threads = threads::calling;
        exported::gated_run gated{test};
        const auto body = [&] {
            is_in_gated_benchmark = true;
            original_->Run(state);
            is_in_gated_benchmark = false;
        };
        // A memory manager gets a shorter run of its own.
        if (state.max_iterations != setting(benchmark_iterations{})) return body();
        gated.run_benchmark(subject_of(body));
        if (was_skipped(state, 0)) return;
        const std::optional<verdict> found =
            gated.judge(state.threads() > 1 ? " #" + std::to_string(state.thread_index() + 1) : "");
        if (!found) return;
        state.SetLabel("under PMC_GATE, the times are not the benchmark's own");
        publish_counters(state, gated.counters());
        if (found->skipped())
            (void)std::fprintf(stderr, "%s\n", found->message().c_str());
        else if (!*found) // Complexity() may have been called in a later statement
            fail_benchmark(state, found->message(),
                           setting(benchmark_complexity{}) != benchmark::oNone);
    }

private:
    static constexpr benchmark::IterationCount default_iterations = 100;

    static std::string time_in_name(const char* label, double seconds) {
        char text[64] = "";
        if (seconds != 0) (void)std::snprintf(text, sizeof text, "/%s:%0.3f", label, seconds);
        return text;
    }

    /// As Google Benchmark lists it without the gate.
    std::string name_of(const std::vector<std::int64_t>& arguments, int thread_count) {
        std::string name = setting(benchmark_name{});
        const auto& labels = setting(benchmark_argument_names{});
        for (std::size_t at = 0; at < arguments.size(); ++at) {
            name += at < labels.size() && !labels[at].empty() ? '/' + labels[at] + ':' : "/";
            name += std::to_string(arguments[at]);
        }
        name += time_in_name("min_time", setting(benchmark_min_time{}));
        name += time_in_name("min_warmup_time", setting(benchmark_warm_up_time{}));
        const benchmark::IterationCount iterations = setting(benchmark_iterations{});
        if (!is_given_iterations_ || iterations != default_iterations)
            name += "/iterations:" + std::to_string(iterations);
        if (const int repetitions = setting(benchmark_repetitions{}))
            name += "/repeats:" + std::to_string(repetitions);
        if (setting(benchmark_uses_process_time{})) name += "/process_time";
        if (setting(benchmark_uses_manual_time{}))
            name += "/manual_time";
        else if (setting(benchmark_uses_real_time{}))
            name += "/real_time";
        if (!setting(benchmark_thread_counts{}).empty())
            name += "/threads:" + std::to_string(thread_count);
        return name;
    }

    std::unique_ptr<benchmark_family> original_;
    bool is_given_iterations_ = false;
};

/// Lives until the end of the statement that registers a benchmark and gives it its settings.
class benchmark_registration {
public:
    explicit benchmark_registration(benchmark_family* made)
        : gated_(exported::is_gate_on() ? new gated_benchmark{made} : nullptr),
          registered_(gated_ != nullptr ? gated_ : made) {}
    explicit benchmark_registration(std::unique_ptr<benchmark_family> made)
        : benchmark_registration(made.release()) {}
    benchmark_registration(const benchmark_registration&) = delete;
    benchmark_registration& operator=(const benchmark_registration&) = delete;
    ~benchmark_registration() {
        if (gated_ != nullptr) gated_->finish_registration();
    }

    // Versions differ in which they take.
    operator benchmark_family*() const noexcept { return registered_; }
    operator std::unique_ptr<benchmark_family>() const noexcept {
        return std::unique_ptr<benchmark_family>{registered_};
    }

private:
    gated_benchmark* gated_;
    benchmark_family* registered_;
};

template <class Function>
class function_benchmark final : public benchmark_family {
public:
    function_benchmark(const std::string& name, Function function)
        : benchmark_family(name.c_str()), function_(std::move(function)) {}
    void Run(benchmark::State& state) override { function_(state); }

private:
    Function function_;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// As benchmark::RegisterBenchmark, whose benchmarks PMC_GATE cannot reach.
template <class Function>
auto* register_benchmark(const std::string& name, Function function) {
    return benchmark::internal::RegisterBenchmarkInternal(detail::benchmark_registration{
        new detail::function_benchmark<Function>{name, std::move(function)}});
}

/// Stands in for `state` in a benchmark's loop. It puts the events of PMC_EVENTS, per iteration,
/// and their metrics into state.counters.
class counted {
public:
    /// `file` and `line` name the benchmark in remarks. There are no counters if other threads do
    /// work for the loop.
    explicit counted(benchmark::State& state, const char* file = __builtin_FILE(),
                     int line = __builtin_LINE())
        : counted(state, std::nullopt, file, line) {}

    /// Counts the chosen threads, as measure_options::threads does.
    counted(benchmark::State& state, std::optional<threads> chosen,
            const char* file = __builtin_FILE(), int line = __builtin_LINE())
        : state_(state), meter_(
                             state.thread_index(), state.threads(), [] {}, chosen),
          file_(file), line_(line) {}

    /// Stops the counters and the timer. With state.PauseTiming() there are no counters.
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
        const exported::loop_end end{
            file_, line_, static_cast<std::uint64_t>(state_.max_iterations), timer_paused_alone_};
        // Publishing waits for other threads to settle, so it comes after the timer where it can.
        if (state_.threads() > 1) meter_.publish(end);
        if (paused_) state_.ResumeTiming();
        paused_ = false;
        state_.KeepRunningBatch(1); // stops the timer, and waits for the other threads
        if (state_.threads() == 1) meter_.publish(end);
        detail::publish_counters(state_, meter_.counters());
        if (exported::is_gate_on() && !detail::is_in_gated_benchmark)
            detail::fail_benchmark(state_,
                                   "FAILED: PMC_GATE cannot reach this benchmark; register it with "
                                   "BENCHMARK or pmc::register_benchmark",
                                   true);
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

// Google Benchmark's macros register through this function, and nothing else tells a benchmark's
// name or lets its iterations be fixed.
#define RegisterBenchmarkInternal(...)                                                             \
    RegisterBenchmarkInternal(::pmc::detail::benchmark_registration{__VA_ARGS__})
