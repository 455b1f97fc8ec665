// The bodies for loop_meter.hpp: the counts of a benchmark's loop, summed over its threads.
#pragma once

#include <pmc/detail/check/measure/gate_link.hpp>
#include <pmc/detail/check/measure/loop_meter.hpp>
#include <pmc/detail/check/measure/meter.hpp>
#include <pmc/detail/check/measure/other_counts.hpp>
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
        if (!thread[at].value()) return thread[at];
        if (thread[at].quality() == quality::scaled) {
            sum.quality = quality::scaled;
            sum.reason = data_of(thread[at]).reason;
        }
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

/// The waits are among the default events for the sake of scopes, and would crowd the table.
inline bool is_published(const event& counted) noexcept {
    return counted.kind != event_kind::wall_clock &&
           (counted.kind != event_kind::off_cpu || !counted.is_default);
}

/// One line for all the events that have one cause.
inline void explain_counters(const event_list& list, const std::vector<count>& sums) {
    if (!list.error.empty()) say_once(concat({"no counters: ", list.error}));
    for (size_t at = 0; at < sums.size(); ++at) {
        if (sums[at].value() && data_of(sums[at]).never_moved)
            say_once(concat({list.events[at].name, " is 0, but ", never_moved_remark}));
        if (sums[at].quality() == quality::exact || !is_published(list.events[at])) continue;
        std::string names;
        for (size_t other = 0; other < sums.size(); ++other)
            if (sums[other].reason() == sums[at].reason() && is_published(list.events[other]))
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
    loop_counts(const event_list& events, size_t thread, size_t threads,
                std::optional<pmc::threads> chosen)
        : meter_(events, loop_options()), thread_(thread), chosen_(chosen),
          watch_(threads == 1 && chosen != threads::calling) {
        if (thread == 0) benchmark_threads.assign(threads, {});
        if (threads == 1 && chosen == threads::all && !meter_.counts_in_software())
            others_.emplace(meter_, true);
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
        watch_.begin();
        if (others_) others_->begin();
    }
    PMC_DETAIL_INLINE void start() noexcept { meter_.start(); }
    PMC_DETAIL_INLINE void stop() noexcept { meter_.stop(); }

    void publish(const exported::loop_end& end) {
        const work_elsewhere seen = watch_.end();
        if (others_) others_->end();
        const bool others_worked =
            chosen_ != threads::calling && (seen.started_thread || !seen.older_threads.empty());
        const char* flaw = nullptr;
        if (end.timer_paused_alone)
            flaw = timer_paused_alone;
        else if (seen.in_child_process)
            flaw = "a child process did work during the loop, and pmc counts only this process";
        else if (others_worked && (!others_ || meter_.intervals() > 1))
            flaw =
                "other threads did work during the loop; give pmc::counted pmc::threads::calling "
                "to count only this one, or pmc::threads::all if the benchmark has one thread "
                "and no pauses";
        std::vector<count> own = meter_.totals();
        for (size_t at = 0; at < own.size(); ++at) {
            own[at] = without_cost(own[at], own_cost_[at] * meter_.intervals());
            if (!own[at].value() || !is_per_thread(meter_.list()->events[at])) continue;
            if (flaw != nullptr)
                own[at] =
                    unavailable_count(share_reason(concat({end.file, ':', end.line, ": ", flaw})));
            else if (others_worked)
                own[at] = others_->added_to(own[at], at, seen);
        }
        if (thread_ < benchmark_threads.size()) benchmark_threads[thread_] = std::move(own);
    }

    [[nodiscard]] std::vector<exported::loop_counter> counters() const {
        // A memory manager or profiler gets a run of thread 0 alone, whose counters nobody reads.
        const auto is_absent = [](const std::vector<count>& thread) { return thread.empty(); };
        if (thread_ != 0 ||
            (benchmark_threads.size() > 1 &&
             std::any_of(benchmark_threads.begin(), benchmark_threads.end(), is_absent)))
            return {};
        if (meter_.counts_in_software())
            say_once("with PMC_READ=step the benchmarks run translated, so their times are not "
                     "the program's own");
        const event_list& list = *meter_.list();
        std::vector<exported::loop_counter> all;
        std::vector<count> sums(list.events.size());
        for (size_t at = 0; at < sums.size(); ++at) {
            sums[at] = sum_over_threads(at);
            const std::optional<u64> value = sums[at].value();
            if (value && is_published(list.events[at]))
                all.push_back({distinct_name(list, at), static_cast<double>(*value), true});
        }
        for (const metric_value& metric : metrics_of(list, sums.data())) {
            all.push_back({metric.name, metric.value, false});
            const std::string remark = remark_on(*metric.definition, metric.value);
            if (!remark.empty()) say_once(remark);
        }
        explain_counters(list, sums);
        return all;
    }

private:
    meter meter_;
    size_t thread_;
    std::optional<pmc::threads> chosen_;
    neighbour_watch watch_;
    std::optional<other_thread_counts> others_;
    cost_list own_cost_;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

namespace exported {

loop_meter::loop_meter(int thread, int threads, void (*code)(),
                       std::optional<pmc::threads> chosen) {
    if (detail::running_gate != nullptr) return;
    const detail::uncounted_work uncounted;
    detail::event_list events;
    if (!detail::read_events_setting(detail::setting_view("PMC_EVENTS"), events)) return;
    counts_ = std::make_unique<detail::loop_counts>(events, static_cast<std::size_t>(thread),
                                                    static_cast<std::size_t>(threads), chosen);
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
    if (counts_)
        counts_->start();
    else if (detail::running_gate != nullptr)
        detail::running_gate->resume();
}

void loop_meter::stop() noexcept {
    if (counts_)
        counts_->stop();
    else if (detail::running_gate != nullptr)
        detail::running_gate->pause();
}

void loop_meter::publish(const loop_end& end) {
    const detail::uncounted_work uncounted;
    if (counts_) counts_->publish(end);
    if (detail::gate_link* gate = detail::running_gate) {
        gate->iterations += end.iterations;
        gate->has_paused_timer_alone |= end.timer_paused_alone;
    }
}

std::vector<loop_counter> loop_meter::counters() const {
    const detail::uncounted_work uncounted;
    return counts_ ? counts_->counters() : std::vector<loop_counter>{};
}

} // namespace exported

PMC_DETAIL_API_END
