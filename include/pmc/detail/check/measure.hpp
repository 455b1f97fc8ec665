// pmc::measure: the counts of one call.
#pragma once

#include <pmc/detail/check/call_counter.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/keep.hpp>

#include <functional>
#include <vector>

PMC_DETAIL_API_BEGIN

struct measure_options {
    /// Unmeasured runs before the first measured one. One takes lazy binding and first-use costs.
    unsigned warm_up = 0;
    /// Measured runs, at least one. Each event keeps its minimum.
    unsigned repeats = 1;
    /// Runs before every run of either kind, and is not measured.
    std::function<void()> set_up;
    /// The most instructions to single-step in one run. 0 never steps.
    std::uint64_t step_limit = 5'000'000;
};

PMC_DETAIL_API_END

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
        if (run.at_least < at_least) at_least = run.at_least;
        if (run.in_linker < in_linker) in_linker = run.in_linker;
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

/// The user's callable, and an empty one that is compiled and called in the same way.
struct subject {
    bound_call work;
    bound_call nothing;
};

template <class Callable>
void call_through(void* callable) {
    if constexpr (std::is_void_v<std::invoke_result_t<Callable&>>)
        (*reinterpret_cast<Callable*>(callable))();
    else
        pmc::keep((*reinterpret_cast<Callable*>(callable))());
}

/// A type for each callable, so that it is compiled with that callable's flags.
template <class Callable>
struct nothing_like {
    void operator()() const noexcept {}
};

template <class Callable>
subject subject_of(Callable& work) noexcept {
    static_assert(std::is_invocable_v<Callable&>, "pmc measures a callable without arguments");
    static constexpr nothing_like<Callable> nothing;
    void* address = nullptr;
    if constexpr (std::is_function_v<Callable>)
        address = reinterpret_cast<void*>(&work);
    else
        address = const_cast<std::remove_cv_t<Callable>*>(std::addressof(work));
    return {{call_through<Callable>, address},
            {call_through<const nothing_like<Callable>>,
             const_cast<nothing_like<Callable>*>(&nothing)}};
}

/// On the heap, so that a callable which leaves by longjmp leaves no pointers into dead frames.
class counter_holder {
public:
    counter_holder(event_list& events, const subject& what, u64 step_limit) {
        const hidden_work hidden;
        counter_ = std::make_unique<call_counter>(std::move(events), what.nothing, step_limit);
        prepare_for_faults(*counter_->list(), reinterpret_cast<std::uintptr_t>(what.work.function));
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
        what.work.function(what.work.callable);
    }
    const counter_holder counter{events, what, steps_needed == 0 ? 0 : options.step_limit};
    measured result{{counter->list(), {}}, {}};
    for (unsigned run = 0; run == 0 || run < options.repeats; ++run) {
        if (options.set_up) options.set_up();
        counter->run(what.work, steps_needed);
        const hidden_work hidden;
        result.add(counter->counts_of_run());
    }
    return result;
}

inline measured measure_text(std::string_view text, const subject& what,
                             const measure_options& options) {
    event_list events;
    {
        const hidden_work hidden;
        events = parse_events(text);
    }
    return measure_subject(events, what, options, options.step_limit);
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// The least count of each event over the measured runs.
class measurement : public counts {
public:
    explicit measurement(detail::measured found) noexcept
        : counts(std::move(found.least)), most_(std::move(found.most)) {}

    /// The greatest count less the least. Empty unless the event was exact in every run.
    [[nodiscard]] std::optional<std::uint64_t> spread(std::string_view name) const {
        const detail::counts_data& least = data_of(static_cast<const counts&>(*this));
        const int found = least.list ? detail::find_event(*least.list, name) : -1;
        const auto at = static_cast<std::size_t>(found);
        if (found < 0 || !most_[at].value()) return std::nullopt;
        return most_[at].raw() - least.values[at].raw();
    }

private:
    std::vector<count> most_;
};

/// Runs `work` on this thread, once unless the options say otherwise, and counts it without pmc's
/// own cost. `events` is what `perf stat -e` takes. An exception from `work` passes through.
template <class Callable>
[[nodiscard]] measurement measure(std::string_view events, Callable&& work,
                                  const measure_options& options = {}) {
    return measurement{detail::measure_text(events, detail::subject_of(work), options)};
}

PMC_DETAIL_API_END
