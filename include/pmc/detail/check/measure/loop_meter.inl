// The bodies for loop_meter.hpp: the counts of a benchmark's loop, summed over its threads.
#pragma once

#include <pmc/detail/check/measure/loop_meter.hpp>
#include <pmc/detail/check/measure/meter.hpp>
#include <pmc/detail/check/measure/other_threads.hpp>
#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/os/settings.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

PMC_DETAIL_BEGIN

/// Each thread's counts in the benchmark that is running. Google Benchmark's barriers at both ends
/// of the loop order the accesses. Thread 0 reports for all: were each to report its own, one that
/// lacked an event would lower the sum unseen.
inline std::vector<std::vector<count>> benchmark_threads;

/// Only thread 0 calls this, so it needs no lock.
inline void say_once(const std::string& text) {
    static std::vector<std::string> said;
    if (std::find(said.begin(), said.end(), text) != said.end()) return;
    said.push_back(text);
    (void)std::fprintf(stderr, "pmc: %s\n", text.c_str());
}

/// The sum over all threads of one event, which has a value only if each of them has.
inline count sum_over_threads(size_t at) {
    count_data sum = data_of(exact_count(0, source::none));
    sum.never_moved = true;
    u64 estimate = 0;
    for (const std::vector<count>& thread : benchmark_threads) {
        if (thread.empty()) return unavailable_count(share_reason("a thread left the loop early"));
        if (!thread[at].value()) return thread[at];
        if (thread[at].quality() == quality::scaled) sum.quality = quality::scaled;
        sum.never_moved = sum.never_moved && data_of(thread[at]).never_moved;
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
        if (sums[at].value() && data_of(sums[at]).never_moved)
            say_once(concat({list.events[at].name, " is 0, but ", never_moved_remark}));
        if (sums[at].quality() == quality::exact) continue;
        std::string names;
        for (size_t other = 0; other < sums.size(); ++other)
            if (sums[other].reason() == sums[at].reason())
                append(names, {names.empty() ? "" : ", ", list.events[other].name});
        say_once(concat(
            {sums[at].value() ? "estimating " : "leaving out ", names, ": ", sums[at].reason()}));
    }
}

inline open_options loop_options() {
    open_options options;
    options.in_software = forces_stepping(setting_view("PMC_READ"));
    if (options.in_software) prepare_thread_counting();
    return options;
}

/// One thread's part in a benchmark.
class loop_counts {
public:
    loop_counts(const event_list& events, size_t thread, size_t threads)
        : meter_(events, loop_options()), thread_(thread) {
        if (thread == 0) watch_.emplace(threads == 1);
        if (thread == 0) benchmark_threads.assign(threads, {});
    }

    /// Finds the cost of `empty_interval`, which starts and stops as the benchmark will.
    template <class Interval>
    void calibrate(const Interval& empty_interval) {
        own_cost_ = least_cost(8, [&] {
            meter_.clear();
            empty_interval();
            return meter_.totals();
        });
        meter_.clear();
    }

    void begin_loop() {
        if (watch_) watch_->begin();
    }
    PMC_DETAIL_INLINE void start() noexcept { meter_.start(); }
    PMC_DETAIL_INLINE void stop() noexcept { meter_.stop(); }

    void publish() {
        std::vector<count> own = meter_.totals();
        for (size_t at = 0; at < own.size(); ++at)
            own[at] = without_cost(own[at], own_cost_[at] * meter_.intervals());
        if (thread_ < benchmark_threads.size()) benchmark_threads[thread_] = std::move(own);
    }

    [[nodiscard]] std::vector<exported::loop_counter> counters() const {
        if (thread_ != 0) return {};
        const event_list& list = *meter_.list();
        std::vector<exported::loop_counter> all;
        std::vector<count> sums(list.events.size());
        for (size_t at = 0; at < sums.size(); ++at) {
            sums[at] = sum_over_threads(at);
            const std::optional<u64> value = sums[at].value();
            if (value && list.events[at].kind != event_kind::wall_clock)
                all.push_back({distinct_name(list, at), static_cast<double>(*value), true});
        }
        for (const metric_value& metric : metrics_of(list, sums.data())) {
            all.push_back({metric.definition->name, metric.value, false});
            const std::string remark = remark_on(*metric.definition, metric.value);
            if (!remark.empty()) say_once(remark);
        }
        explain_counters(list, sums);
        return all;
    }

    /// Says where the counters do not cover what the times do. `place` is the loop's file and line.
    void remark(const std::string& place, bool timer_paused_alone) {
        if (!watch_) return;
        if (meter_.counts_in_software())
            say_once("with PMC_READ=step the benchmarks run translated, so their times are not "
                     "the program's own");
        if (timer_paused_alone)
            say_once(concat({place, ": state.PauseTiming() stops the timer but not the counters, "
                                    "which include the paused work; call pause() and resume() on "
                                    "pmc::counted instead"}));
        const work_elsewhere seen = watch_->end();
        if (seen.started_thread || seen.in_child_process || !seen.older_threads.empty())
            say_once(concat({place, ": the loop starts or waits for other threads or processes; "
                                    "the counters leave out their work, though the real time "
                                    "includes it"}));
    }

private:
    meter meter_;
    size_t thread_;
    std::optional<neighbour_watch> watch_; // on thread 0
    cost_list own_cost_;
};

PMC_DETAIL_END

// The bodies for loop_meter.hpp.

PMC_DETAIL_API_BEGIN

namespace exported {

loop_meter::loop_meter(int thread, int threads, void (*code)()) {
    const detail::uncounted_work uncounted;
    detail::event_list events;
    if (!detail::read_events_setting(detail::setting_view("PMC_EVENTS"), events)) return;
    counts_ = std::make_unique<detail::loop_counts>(events, static_cast<std::size_t>(thread),
                                                    static_cast<std::size_t>(threads));
    counts_->calibrate([this] {
        start();
        stop();
    });
    detail::prepare_for_faults(events, reinterpret_cast<std::uintptr_t>(code));
}

loop_meter::~loop_meter() = default;

void loop_meter::begin_loop() {
    const detail::uncounted_work uncounted;
    if (counts_) counts_->begin_loop();
}

void loop_meter::start() noexcept {
    if (counts_) counts_->start();
}

void loop_meter::stop() noexcept {
    if (counts_) counts_->stop();
}

void loop_meter::publish() {
    const detail::uncounted_work uncounted;
    if (counts_) counts_->publish();
}

std::vector<loop_counter> loop_meter::counters() const {
    const detail::uncounted_work uncounted;
    return counts_ ? counts_->counters() : std::vector<loop_counter>{};
}

void loop_meter::remark(const char* file, int line, bool timer_paused_alone) {
    const detail::uncounted_work uncounted;
    if (counts_) counts_->remark(detail::concat({file, ':', line}), timer_paused_alone);
}

} // namespace exported

PMC_DETAIL_API_END
