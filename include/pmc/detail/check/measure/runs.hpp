// Runs a callable as its measure_options say, and keeps the best of its runs.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/findings.hpp>
#include <pmc/detail/check/measure/call_counter.hpp>
#include <pmc/detail/check/measure/other_threads.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/measure.hpp>

#include <algorithm>
#include <atomic>
#include <vector>

PMC_DETAIL_BEGIN

inline u64 instructions_in(const hidden_vector<code_count>& blocks) noexcept {
    u64 sum = 0;
    for (const code_count& block : blocks) sum += block.counts[software_event::instructions];
    return sum;
}

struct measured {
    counts_data least;
    std::vector<count> most; // without a value unless every run was exact
    u64 at_least = 0;        // see call_counts
    u64 in_linker = 0;
    hidden_vector<code_count> by_address = {}; // of the run with the fewest instructions
    u64 callable = 0;                          // the address of the function that was called
    bool warmed_up = false;
    work_elsewhere elsewhere = {};

    void add(call_counts run) {
        if (most.empty() || instructions_in(run.by_address) < instructions_in(by_address))
            by_address = std::move(run.by_address);
        if (most.empty()) {
            most = least.values = run.values;
            at_least = run.at_least;
            in_linker = run.in_linker;
        }
        at_least = std::min(at_least, run.at_least);
        in_linker = std::min(in_linker, run.in_linker);
        for (size_t at = 0; at < most.size(); ++at) {
            const count& next = run.values[at];
            count& best = least.values[at];
            if (next.quality() == best.quality() ? next.value() < best.value()
                                                 : next.quality() < best.quality())
                best = next;
            if (next.quality() != quality::exact)
                most[at] = {};
            else if (most[at].value() && next.raw() > most[at].raw())
                most[at] = next;
        }
    }
};

/// Counts a callable run by run, and watches for work that it leaves to other threads.
class call_runner {
public:
    call_runner(event_list events, const subject& what, std::optional<u64> step_limit)
        : counter_(std::move(events), bound_call{what.call_empty, what.empty}, step_limit,
                   what.scope_calibrations),
          watch_(any_event([&](const event& counted) {
                     // Counting in software sees new threads by itself.
                     return is_per_thread(counted) &&
                            !(counter_.counts_in_software() && is_counted_in_software(counted));
                 }),
                 any_event(is_per_thread)),
          result_{{counter_.list(), {}}, {}} {
        result_.callable = reinterpret_cast<std::uintptr_t>(what.call_work);
        prepare_for_faults(*counter_.list(), reinterpret_cast<std::uintptr_t>(what.call_work));
    }

    void run(const subject& what, u64 steps_needed) {
        {
            const uncounted_work uncounted;
            watch_.begin();
        }
        counter_.run({what.call_work, what.work}, steps_needed);
        const uncounted_work uncounted;
        watch_.end();
        call_counts counts = counter_.counts_of_run();
        software_saw_thread_ = software_saw_thread_ || counts.started_thread;
        result_.add(std::move(counts));
    }

    measured take_result() {
        result_.elsewhere = watch_.seen();
        if (software_saw_thread_ && !result_.elsewhere.started_process)
            result_.elsewhere.started_thread = true;
        return std::move(result_);
    }

private:
    template <class Predicate>
    [[nodiscard]] bool any_event(const Predicate& holds) const {
        const hidden_vector<event>& events = counter_.list()->events;
        return std::any_of(events.begin(), events.end(), holds);
    }

    call_counter counter_;
    handoff_watch watch_;
    measured result_;
    bool software_saw_thread_ = false;
};

struct delete_uncounted {
    void operator()(call_runner* runner) const noexcept {
        const uncounted_work uncounted;
        delete runner;
    }
};

/// Takes the events out of `events`. `steps_needed` may be less than the options allow, or 0.
inline measured measure_subject(event_list& events, const subject& what,
                                const measure_options& options, u64 steps_needed) {
    for (unsigned run = 0; run < options.warm_up; ++run) {
        if (options.set_up) options.set_up();
        what.call_work(what.work);
    }
    // On the heap, so that a callable which leaves by longjmp leaves no pointers into dead frames.
    std::unique_ptr<call_runner, delete_uncounted> runner;
    {
        const uncounted_work uncounted;
        runner.reset(new call_runner{std::move(events), what,
                                     steps_needed == 0 ? u64{0} : options.step_limit});
    }
    for (unsigned run = 0; run == 0 || run < options.repeats; ++run) {
        if (options.set_up) options.set_up();
        runner->run(what, steps_needed);
    }
    measured result = runner->take_result();
    result.warmed_up = options.warm_up != 0 || options.repeats > 1;
    return result;
}

inline measurement measure_events(std::string_view text, const subject& what,
                                  const measure_options& options) {
    event_list events;
    {
        const uncounted_work uncounted;
        events = parse_events(text);
    }
    measured result =
        measure_subject(events, what, options, options.step_limit.value_or(largest_u64));
    const uncounted_work uncounted;
    const scratch_string elsewhere = describe(result.elsewhere);
    static std::atomic<u64> last_warned_of{0}; // a harness may measure one callable many times
    if (!elsewhere.empty() && last_warned_of.exchange(result.callable) != result.callable)
        print_warning(scratch_concat({"measuring '", text, "': the callable ", elsewhere}));
    return {std::move(result.least), std::move(result.most)};
}

PMC_DETAIL_END
