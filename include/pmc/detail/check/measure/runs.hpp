// Runs a callable as its measure_options say, and keeps the best of its runs.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/measure/call_counter.hpp>
#include <pmc/detail/check/measure/other_counts.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/measure.hpp>

#include <algorithm>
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
    cycle_parts parts = {};                     // of the least estimated-cycles
    std::optional<u64> peak_of_one_thread = {}; // of the heap, if several threads were counted

    void add(call_counts run) {
        if (run.peak_of_one_thread)
            peak_of_one_thread =
                std::min(*run.peak_of_one_thread, peak_of_one_thread.value_or(largest_u64));
        if (most.empty() || run.parts.total() < parts.total()) parts = run.parts;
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

inline bool is_from_software(const count& value) noexcept { return value.source() == source::step; }

/// The kernel counts on any thread, but counting in software has to reach it first.
inline std::string explain_untranslated_work(const work_elsewhere& seen,
                                             const call_counts& counts) {
    if (std::none_of(counts.values.begin(), counts.values.end(), is_from_software)) return {};
    for (const int thread : seen.older_threads)
        if (std::count(counts.older_threads.begin(), counts.older_threads.end(), thread) == 0)
            return concat({describe_thread(thread),
                           " did work during the call, and counting in software could not reach "
                           "it; let it take SIGURG, or see docs/software-counting.md for the other "
                           "causes"});
    return {};
}

/// Why a call's counts would leave out work that was done for it. Empty if they do not.
inline std::string explain_uncounted_work(const work_elsewhere& seen, std::optional<threads> chosen,
                                          const call_counts& counts) {
    if (seen.in_child_process)
        return "a child process did work during the call, and pmc counts only this process; check "
               "that work in the process that does it";
    if (chosen == threads::calling) return {};
    if (seen.on_unlisted_threads)
        return "other threads ran during the call, and pmc cannot list them; mount /proc and leave "
               "a descriptor free, or set measure_options::threads to pmc::threads::calling";
    // Where its count ends would depend on how long pmc waited.
    if (chosen == threads::all && seen.left_thread_busy)
        return "a thread that the callable started or woke was still at work after the call; have "
               "the callable wait for it";
    if (chosen == threads::all) return explain_untranslated_work(seen, counts);
    if (seen.older_threads.empty() && !seen.left_thread_busy) return {};
    return concat({seen.older_threads.empty()
                       ? "a thread that the callable started was still at work after the call"
                       : concat({describe_thread(seen.older_threads.front()),
                                 ", which the callable did not start, did work during the call"}),
                   "; set measure_options::threads to pmc::threads::all to count every thread, or "
                   "to pmc::threads::calling to count only this one"});
}

/// Counts a callable run by run, on the threads that the options choose.
class call_runner {
public:
    call_runner(event_list events, const subject& what, std::optional<u64> step_limit,
                std::optional<threads> chosen)
        : counter_(std::move(events), bound_call{what.call_empty, what.empty}, step_limit,
                   what.scope_calibrations),
          chosen_(chosen), result_{{counter_.list(), {}}, {}} {
        const hidden_vector<event>& listed = counter_.list()->events;
        if (std::any_of(listed.begin(), listed.end(), is_per_thread))
            watch_.emplace(chosen != threads::calling);
        if (watch_ && chosen != threads::calling)
            others_.emplace(counter_.kernel_meter(), chosen == threads::all);
        result_.callable = reinterpret_cast<std::uintptr_t>(what.call_work);
        prepare_for_faults(*counter_.list(), reinterpret_cast<std::uintptr_t>(what.call_work));
    }

    void run(const subject& what, u64 steps_needed) {
        const bool watches = watch_ && uncounted_work_.empty();
        if (watches) {
            const uncounted_work uncounted;
            watch_->begin();
            if (chosen_ == threads::all) older_threads_ = watch_->older_threads();
            if (others_) others_->begin();
        }
        counter_.run({what.call_work, what.work}, steps_needed, chosen_ != threads::calling,
                     older_threads_);
        const uncounted_work uncounted;
        const work_elsewhere seen = watches ? watch_->end() : work_elsewhere{};
        if (watches && others_) others_->end();
        call_counts counts = counter_.counts_of_run();
        if (watches) add_other_threads(counts, seen);
        result_.add(std::move(counts));
    }

    measured take_result() {
        for (size_t at = 0; at < result_.most.size(); ++at) {
            const event& counted = counter_.list()->events[at];
            const count& least = result_.least.values[at];
            const bool machine_has_it =
                least.value() || data_of(least).cause != missing_cause::machine;
            if (!uncounted_work_.empty() && is_per_thread(counted) && machine_has_it)
                withhold(at, missing_cause::callable, uncounted_work_);
            else if (counts_time(counted) && counted.kind != event_kind::off_cpu &&
                     least.quality() == quality::exact && least.raw() < counter_.shortest_time(at))
                withhold_short_time(at);
        }
        return std::move(result_);
    }

private:
    void add_other_threads(call_counts& counts, const work_elsewhere& seen) {
        uncounted_work_ = explain_uncounted_work(seen, chosen_, counts);
        if (!others_ || (!seen.started_thread && seen.older_threads.empty())) return;
        for (size_t at = 0; at < counts.values.size(); ++at) {
            count& value = counts.values[at];
            if (value.value() && !is_from_software(value) &&
                is_per_thread(counter_.list()->events[at]))
                value = others_->added_to(value, at, seen);
        }
    }

    void withhold(size_t at, missing_cause cause, const std::string& reason, u64 raw = 0) {
        count_data missing = data_of(unavailable_count(share_reason(reason)));
        missing.cause = cause;
        missing.raw = raw;
        result_.least.values[at] = count{std::move(missing)};
        result_.most[at] = {};
    }

    void withhold_short_time(size_t at) {
        const u64 at_most = 2 * counter_.shortest_time(at); // the noise may have shortened it
        withhold(at, missing_cause::too_short,
                 concat({"the call took under ", at_most,
                         " ns, which is too short to time; let the callable repeat its work"}),
                 at_most);
    }

    call_counter counter_;
    std::optional<threads> chosen_;
    std::optional<neighbour_watch> watch_; // unless only wall-time is counted
    std::optional<other_thread_counts> others_;
    std::vector<int> older_threads_; // that are to be counted
    std::string uncounted_work_;     // of the first run that had any
    measured result_;
};

struct delete_uncounted {
    void operator()(call_runner* runner) const noexcept {
        const uncounted_work uncounted;
        delete runner;
    }
};

/// Opening counters and reading symbols would overflow a stack with less room.
inline constexpr size_t least_stack_for_counting = size_t{24} << 10;

/// Runs the callable once, and gives no counts.
inline measured run_without_stack(event_list& events, const subject& what,
                                  const measure_options& options) {
    if (options.set_up) options.set_up();
    what.call_work(what.work);
    const uncounted_work uncounted;
    const count missing = unavailable_count(
        share_reason("the thread has less than 24 KiB of stack left; give it a larger stack"));
    const std::vector<count> values(events.events.size(), missing);
    return {{make_hidden_shared<event_list>(std::move(events)), values}, values};
}

/// Takes the events out of `events`. `steps_needed` may be less than the options allow, or 0.
inline measured measure_subject(event_list& events, const subject& what,
                                const measure_options& options, u64 steps_needed) {
    for (unsigned run = 0; run < options.warm_up; ++run) {
        if (options.set_up) options.set_up();
        what.call_work(what.work);
    }
    if (stack_left().value_or(largest_u64) < least_stack_for_counting)
        return run_without_stack(events, what, options);
    // On the heap, so that a callable which leaves by longjmp leaves no pointers into dead frames.
    std::unique_ptr<call_runner, delete_uncounted> runner;
    {
        const uncounted_work uncounted;
        runner.reset(new call_runner{std::move(events), what,
                                     steps_needed == 0 ? u64{0} : options.step_limit,
                                     options.threads});
    }
    for (unsigned run = 0; run == 0 || run < options.repeats; ++run) {
        if (options.set_up) options.set_up();
        runner->run(what, steps_needed);
    }
    const uncounted_work uncounted;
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
    return {std::move(result.least), std::move(result.most)};
}

PMC_DETAIL_END
