// Runs a callable as its measure_options say, and keeps the best of its runs.
#pragma once

#include <pmc/detail/check/call_counter.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/measure.hpp>

#include <algorithm>
#include <vector>

PMC_DETAIL_BEGIN

struct measured {
    counts_data least;
    std::vector<count> most; // without a value unless every run was exact
    u64 at_least = 0;        // see call_counts
    u64 in_linker = 0;

    void add(const call_counts& run) {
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

/// On the heap, so that a callable which leaves by longjmp leaves no pointers into dead frames.
class counter_holder {
public:
    counter_holder(event_list& events, const subject& what, u64 step_limit) {
        const hidden_work hidden;
        counter_ = std::make_unique<call_counter>(std::move(events),
                                                  bound_call{what.call_empty, what.empty},
                                                  step_limit, what.scope_calibrations);
        prepare_for_faults(*counter_->list(), reinterpret_cast<std::uintptr_t>(what.call_work));
    }
    ~counter_holder() {
        const hidden_work hidden;
        counter_.reset();
    }
    call_counter* operator->() const noexcept { return counter_.get(); }

private:
    std::unique_ptr<call_counter> counter_;
};

/// Takes the events out of `events`. `steps_needed` may be less than the options allow, or 0.
inline measured measure_subject(event_list& events, const subject& what,
                                const measure_options& options, u64 steps_needed) {
    for (unsigned run = 0; run < options.warm_up; ++run) {
        if (options.set_up) options.set_up();
        what.call_work(what.work);
    }
    const counter_holder counter{events, what, steps_needed == 0 ? 0 : options.step_limit};
    measured result{{counter->list(), {}}, {}};
    for (unsigned run = 0; run == 0 || run < options.repeats; ++run) {
        if (options.set_up) options.set_up();
        counter->run({what.call_work, what.work}, steps_needed);
        const hidden_work hidden;
        result.add(counter->counts_of_run());
    }
    return result;
}

inline measurement measure_events(std::string_view text, const subject& what,
                                  const measure_options& options) {
    event_list events;
    {
        const hidden_work hidden;
        events = parse_events(text);
    }
    measured result = measure_subject(events, what, options, options.step_limit);
    return {std::move(result.least), std::move(result.most)};
}

PMC_DETAIL_END
