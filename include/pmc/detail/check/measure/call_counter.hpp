// Counts one call at a time, and takes out what counting it and the scopes inside it cost.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/check/measure/gate_link.hpp>
#include <pmc/detail/check/measure/meter.hpp>
#include <pmc/detail/software/software_counter.hpp>
#include <pmc/measure.hpp>

#include <vector>

PMC_DETAIL_BEGIN

inline software_event_set software_events_in(const event_list& list) noexcept {
    software_event_set found = 0;
    for (const event& counted : list.events)
        if (is_counted_in_software(counted)) found |= set_of(software_event_of(counted));
    return found;
}

/// Whether counting ended over what the callable did, and not over what the machine lacks.
constexpr bool is_callables_doing(step_end end) noexcept {
    switch (end) {
    case step_end::unsupported:
    case step_end::no_allocator:
    case step_end::no_memory:
    case step_end::traced:
    case step_end::needs_translation:
    case step_end::no_signal:
    case step_end::no_traps: return false;
    default: return true;
    }
}

/// `trial` is what the kernel's counters gave.
inline bool needs_software(const event_list& list, const std::vector<count>& trial) {
    const bool forced = forces_stepping(setting_view("PMC_READ"));
    for (size_t at = 0; at < trial.size(); ++at)
        if (is_counted_in_software(list.events[at]) && (forced || !trial[at].value())) return true;
    return false;
}

/// `metered` is what the kernel counted meanwhile. A missing count of the software's own is left
/// without a reason.
inline count with_software(const count& metered, const event& counted,
                           const software_result& found) {
    if (is_counted_in_software(counted)) {
        const software_event which = software_event_of(counted);
        if (found.end_of(which) != step_end::finished) return {};
        return exact_count(found.counts[which], source::step);
    }
    if (!metered.value() || counted.role == event_role::major_faults) return metered;
    if (!counts_faults(counted) || found.translated_others)
        return unavailable_count(
            share_reason("instructions were counted in software, which distorts this event; "
                         "measure it in a call of its own"));
    if (metered.source() == source::rusage) return without_cost(metered, found.faults.all);
    const bool in_user_mode = (counted.flags & abi::exclude_user) == 0;
    return without_cost(metered, in_user_mode ? found.faults.in_user_mode : 0);
}

struct call_counts {
    std::vector<count> values;
    u64 at_least = 0;  // instructions, if counting in software reached its limit
    u64 in_linker = 0; // instructions that ran in the dynamic linker
    /// Where the instructions ran, pmc's own few among them. Only translation can tell.
    hidden_vector<code_count> by_address = {};
    std::vector<int> older_threads = {}; // those that were counted in software
    cycle_parts parts = {};              // of estimated-cycles
    std::optional<u64> peak_of_one_thread = {};
};

class call_counter : scope_observer {
public:
    /// `nothing` is called as the real callable will be. A `step_limit` of 0 forbids counting
    /// in software.
    call_counter(event_list events, bound_call nothing, std::optional<u64> step_limit,
                 exported::empty_scopes* calibrations)
        : meter_(std::move(events), {{}, true}), step_limit_(step_limit),
          calibrations_(calibrations) {
        pause = on_pause;
        resume = on_resume;
        if (running_gate != nullptr) running_gate->counter = this;
        distorts = full_speed_.emplace().was_counted();
        if (step_limit_ != u64{0} && needs_software(*list(), gross_counts(nothing, 0)))
            try_software(nothing);
        if (own_cost_.empty()) own_cost_ = cost_of(nothing);
        full_speed_.reset();
    }

    [[nodiscard]] const std::shared_ptr<const event_list>& list() const noexcept {
        return meter_.list();
    }

    [[nodiscard]] const meter& kernel_meter() const noexcept { return meter_; }

    /// For a time, the least that can be told from the clock's noise: what reading the clock takes,
    /// or one step of a clock that is too coarse to show that.
    [[nodiscard]] u64 shortest_time(size_t at) const noexcept {
        constexpr u64 coarse_step = 100; // nanoseconds, of the slowest arm64 timers
        constexpr u64 drift = 50;        // of a quick reading's cost, from one moment to the next
        return own_cost_[at] != 0 ? std::max(own_cost_[at], drift) : coarse_step;
    }

    /// Single-stepping may stop early once the call's own instructions, without its scopes', exceed
    /// `enough`. Counting in software covers the `older` threads, and with `counts_new` those that
    /// the call starts.
    void run(bound_call call, u64 enough, bool counts_new, const std::vector<int>& older) {
        {
            const uncounted_work uncounted;
            full_speed_.emplace();
            prepare(with_own_steps(std::min(enough, stepping_limit())));
            if (software_) software_->follow_threads(counts_new, older);
        }
        observe_aligned(call);
    }

    /// Call it under an uncounted_work, as it may run scopes of its own.
    call_counts counts_of_run() {
        call_counts result{collect(with_own_steps(step_limit_.value_or(largest_u64)))};
        software_result found = std::move(last_);
        const cost_list cost = cost_with_scopes();
        for (size_t at = 0; at < cost.size(); ++at) {
            count& value = result.values[at];
            value = without_cost(value, cost[at]);
            if (is_event(event_at(at), software_event::estimated_cycles)) {
                result.parts = found.parts;
                u64& part = result.parts.of[static_cast<size_t>(cycle_part::instructions)];
                part = saturating_subtract(part, cost[at]); // measuring costs nothing else
            }
            if (!is_counted_in_software(event_at(at)) || value.value()) continue;
            if (found.end == step_end::over_limit && is_user_instructions(event_at(at)))
                result.at_least =
                    saturating_subtract(found.counts[software_event::instructions], cost[at]);
            value =
                explain_missing(value, event_at(at), found.end_of(software_event_of(event_at(at))));
        }
        result.in_linker = found.counts[software_event::linker_instructions];
        result.peak_of_one_thread = found.peak_of_one_thread;
        result.by_address = std::move(found.by_address);
        result.older_threads = std::move(found.older_threads);
        full_speed_.reset();
        return result;
    }

private:
    /// More than a scope adds to the count between two pauses, even unoptimised.
    static constexpr u64 pause_allowance = 512;

    /// Single-stepping is so slow that it always has a limit.
    [[nodiscard]] u64 stepping_limit() const noexcept { return step_limit_.value_or(5'000'000); }

    [[nodiscard]] u64 with_own_steps(u64 limit) const noexcept {
        return limit < largest_u64 / 2 ? limit + own_steps_ : limit;
    }

    [[nodiscard]] const event& event_at(size_t at) const noexcept { return list()->events[at]; }

    void try_software(bound_call nothing) {
        software_.emplace(software_events_in(*list()),
                          running_gate != nullptr ? running_gate->ignored : nullptr);
        cost_list first = least_cost(1, [&] { return gross_counts(nothing, largest_u64); });
        own_steps_ = last_.counts[software_event::instructions];
        if (last_.end == step_end::finished) {
            distorts = true;
            // The steady events cost the same the first time, and each trial takes a translator.
            const auto needs_trials = [](const event& counted) {
                return is_per_thread(counted) && counted.kind != event_kind::stepped;
            };
            if (std::none_of(list()->events.begin(), list()->events.end(), needs_trials))
                own_cost_ = std::move(first);
            return;
        }
        obstacle_ = last_.end;
        software_.reset();
    }

    [[nodiscard]] count explain_missing(const count& missing, const event& counted,
                                        step_end end) const {
        const bool only_software = counted.kind == event_kind::stepped;
        if (step_limit_ == u64{0} && !only_software) return missing;
        std::string cause = "measure_options::step_limit is 0, which forbids counting in software";
        const bool has_obstacle = obstacle_ != step_end::finished;
        if (step_limit_ != u64{0})
            cause =
                explain_step_end(software_ || !has_obstacle ? end : obstacle_, stepping_limit());
        if (!software_ && !only_software && !has_obstacle) return missing;
        count_data data = data_of(missing);
        data.reason = share_reason(
            software_ || only_software ? cause : concat({missing.reason(), " (and ", cause, ')'}));
        if (software_ && is_callables_doing(end)) data.cause = missing_cause::callable;
        return count{std::move(data)};
    }

    // A scope in a signal handler may begin while another has the counter paused.
    static void on_pause(scope_observer& observer) noexcept {
        auto& self = static_cast<call_counter&>(observer);
        if (self.pauses_++ != 0) return;
        compiler_barrier();
        if (self.software_) self.software_->pause();
        self.meter_.stop();
        if (self.software_)
            self.software_->raise_limit(pause_allowance,
                                        self.with_own_steps(self.stepping_limit()));
    }

    static void on_resume(scope_observer& observer) noexcept {
        auto& self = static_cast<call_counter&>(observer);
        if (self.pauses_ == 1) {
            self.meter_.start();
            if (self.software_) self.software_->resume();
        }
        compiler_barrier();
        --self.pauses_;
    }

    void prepare(u64 limit) {
        // Catches up with the kernel now. Unoptimised, that would lengthen the way into the call.
        meter_.start();
        meter_.clear();
        for (u64& seen : scopes) seen = 0;
        if (software_) software_->prepare(limit);
    }

    /// The C library's string functions take other ways near the end of a page, so counts would
    /// depend on where the stack happens to lie.
    PMC_DETAIL_NOINLINE void observe_aligned(bound_call call) {
#if PMC_DETAIL_HAS_PERF()
        const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
        void* const padding = __builtin_alloca(frame % smallest_page + 16);
        __asm__ volatile("" : : "r"(padding));
#endif
        observe(call);
        compiler_barrier();
    }

    /// One body for calibration and for the real call, so that both cost the same.
    PMC_DETAIL_NOINLINE void observe(bound_call call) {
#if defined(__GNUC__)
        __asm__("" : "+r"(call.function)); // or the optimiser may make a copy for each callee
#endif
        pauses_ = 1;
        const observation watching{*this};
        meter_.start();
        pauses_ = 0;
        compiler_barrier();
        if (software_)
            software_->run(call);
        else
            call.function(call.callable);
        pauses_ = 1;
        compiler_barrier();
        meter_.stop();
    }

    std::vector<count> collect(u64 limit) {
        std::vector<count> values = meter_.totals();
        if (!software_) return values;
        last_ = software_->finish();
        if (last_.end == step_end::finished && last_.counts[software_event::instructions] > limit) {
            last_.end = step_end::over_limit;
            last_.counts[software_event::instructions] = limit + 1;
        }
        for (size_t at = 0; at < values.size(); ++at)
            values[at] = with_software(values[at], event_at(at), last_);
        return values;
    }

    std::vector<count> gross_counts(bound_call call, u64 limit) {
        prepare(limit);
        observe_aligned(call);
        return collect(largest_u64);
    }

    cost_list cost_of(bound_call call) {
        return least_cost(software_ ? 2 : 8, [&] { return gross_counts(call, largest_u64); });
    }

    /// What one more scope costs: the difference leaves out the frame of the function around it.
    cost_list cost_of_scope(size_t shape) {
        void* runtime = const_cast<entry_points*>(find_runtime());
        const cost_list one = cost_of({calibrations_[shape][0], runtime});
        cost_list more = cost_of({calibrations_[shape][1], runtime});
        for (size_t at = 0; at < more.size(); ++at)
            more[at] = saturating_subtract(more[at], one[at]);
        return more;
    }

    /// What measuring cost in the call that has just ended, with the scopes that ran in it.
    cost_list cost_with_scopes() {
        const scope_observer seen = *this; // calibrating starts the tally afresh
        cost_list cost = own_cost_;
        for (size_t shape = 0; shape < scope_shapes; ++shape) {
            if (seen.scopes[shape] == 0) continue;
            if (scope_costs_[shape].empty()) scope_costs_[shape] = cost_of_scope(shape);
            for (size_t at = 0; at < cost.size(); ++at)
                cost[at] += seen.scopes[shape] * scope_costs_[shape][at];
        }
        return cost;
    }

    std::optional<full_speed> full_speed_; // while a call is measured
    meter meter_;
    std::optional<u64> step_limit_;
    exported::empty_scopes* calibrations_;
    unsigned pauses_ = 0;
    std::optional<software_counter> software_;
    step_end obstacle_ = step_end::finished; // why software_ is empty, if it was needed
    software_result last_{};
    u64 own_steps_ = 0;
    cost_list own_cost_;
    cost_list scope_costs_[scope_shapes];
};

PMC_DETAIL_END
