// Counts one call at a time, and takes out what counting it and the scopes inside it cost.
#pragma once

#include <pmc/detail/check/event_kinds.hpp>
#include <pmc/detail/check/meter.hpp>
#include <pmc/detail/check/subject.hpp>
#include <pmc/detail/stepping/stepper.hpp>

#include <vector>

PMC_DETAIL_BEGIN

struct call_counts {
    std::vector<count> values;
    u64 at_least = 0;  // instructions, if stepping reached its limit
    u64 in_linker = 0; // stepped instructions that ran in the dynamic linker
    /// Where the instructions ran, pmc's own few among them. Only translation can tell.
    std::vector<code_count> by_address = {};
    bool started_thread = false; // as far as counting in software saw
};

class call_counter : scope_observer {
public:
    /// `nothing` is called as the real callable will be. A `step_limit` of 0 forbids stepping.
    call_counter(event_list events, bound_call nothing, u64 step_limit,
                 exported::empty_scopes* calibrations)
        : meter_(std::move(events), true), step_limit_(step_limit), calibrations_(calibrations) {
        pause = on_pause;
        resume = on_resume;
        if (step_limit_ != 0 && lacks_instructions(gross_counts(nothing, 0))) try_stepping(nothing);
        own_cost_ = cost_of(nothing);
    }

    [[nodiscard]] const std::shared_ptr<const event_list>& list() const noexcept {
        return meter_.list();
    }

    [[nodiscard]] bool counts_in_software() const noexcept { return stepping_; }

    /// Stepping may end once the call's own instructions, without its scopes', exceed `enough`.
    void run(bound_call call, u64 enough) {
        {
            const hidden_work hidden;
            prepare(with_own_steps(enough < step_limit_ ? enough : step_limit_));
        }
        observe(call);
    }

    /// Call it under a hidden_work, as it may run scopes of its own.
    call_counts counts_of_run() {
        call_counts result{collect()};
        const step_result steps = steps_;
        const cost_list cost = cost_with_scopes();
        for (size_t at = 0; at < cost.size(); ++at) {
            count& value = result.values[at];
            value = without_cost(value, cost[at]);
            if (!is_user_instructions(event_at(at)) || value.value()) continue;
            if (steps.end == step_end::over_limit)
                result.at_least = saturating_subtract(steps.instructions, cost[at]);
            if (step_limit_ != 0) value = explain_missing(value, steps.end);
        }
        result.in_linker = steps.in_linker;
        return result;
    }

private:
    /// More than a scope adds to the count between two pauses, even unoptimised.
    static constexpr u64 pause_allowance = 512;

    [[nodiscard]] u64 with_own_steps(u64 limit) const noexcept {
        return limit < largest_u64 / 2 ? limit + stepping_cost_ : limit;
    }

    [[nodiscard]] const event& event_at(size_t at) const noexcept { return list()->events[at]; }

    [[nodiscard]] bool lacks_instructions(const std::vector<count>& trial) const noexcept {
        for (size_t at = 0; at < trial.size(); ++at)
            if (is_user_instructions(event_at(at)) && !trial[at].value()) return true;
        return false;
    }

    void try_stepping(bound_call nothing) {
        stepping_ = PMC_DETAIL_HAS_TRAP_FLAG() != 0;
        if (stepping_) gross_counts(nothing, largest_u64);
        distorts = stepping_ = steps_.end == step_end::finished;
        stepping_cost_ = steps_.instructions;
    }

    [[nodiscard]] count explain_missing(const count& missing, step_end end) const {
        if (end == step_end::finished) return missing;
        count_data data = data_of(missing);
        const std::string cause = concat({"single-stepping ", explain_step_end(end, step_limit_)});
        data.reason =
            share_reason(stepping_ ? cause : concat({missing.reason(), " (and ", cause, ')'}));
        return count{std::move(data)};
    }

    // A scope in a signal handler may begin while another has the counter paused.
    static void on_pause(scope_observer& observer) noexcept {
        auto& self = static_cast<call_counter&>(observer);
        if (self.pauses_++ != 0) return;
        compiler_barrier();
        if (self.stepping_) self.stepper_->pause();
        self.meter_.stop();
        if (self.stepping_)
            self.stepper_->raise_limit(pause_allowance, self.with_own_steps(self.step_limit_));
    }

    static void on_resume(scope_observer& observer) noexcept {
        auto& self = static_cast<call_counter&>(observer);
        if (self.pauses_ == 1) {
            self.meter_.start();
            if (self.stepping_) self.stepper_->resume();
        }
        compiler_barrier();
        --self.pauses_;
    }

    void prepare(u64 limit) {
        meter_.clear();
        for (u64& seen : scopes) seen = 0;
        if (stepping_) stepper_ = std::make_unique<stepper>(limit);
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
        if (stepping_)
            stepper_->run(call);
        else
            call.function(call.callable);
        pauses_ = 1;
        compiler_barrier();
        meter_.stop();
    }

    std::vector<count> collect() {
        std::vector<count> values = meter_.totals();
        if (!stepping_) return values;
        steps_ = stepper_->result();
        stepper_.reset();
        for (size_t at = 0; at < values.size(); ++at) {
            if (is_user_instructions(event_at(at)))
                values[at] = steps_.end == step_end::finished
                                 ? exact_count(steps_.instructions, source::step)
                                 : count{};
            else if (values[at].value() && !counts_faults(event_at(at)))
                values[at] = unavailable_count(share_reason(
                    concat({"instructions were counted by single-stepping, which distorts this "
                            "event; measure it in a call of its own"})));
        }
        return values;
    }

    std::vector<count> gross_counts(bound_call call, u64 limit) {
        prepare(limit);
        observe(call);
        return collect();
    }

    cost_list cost_of(bound_call call) {
        return least_cost(stepping_ ? 2 : 8, [&] { return gross_counts(call, largest_u64); });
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

    /// Of the call that has just ended.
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

    meter meter_;
    u64 step_limit_;
    exported::empty_scopes* calibrations_;
    bool stepping_ = false;
    unsigned pauses_ = 0;
    std::unique_ptr<stepper> stepper_;
    step_result steps_; // of the last stepped call
    u64 stepping_cost_ = 0;
    cost_list own_cost_;
    cost_list scope_costs_[scope_shapes];
};

PMC_DETAIL_END
