// Opening a plan's groups on each thread that a target has now.
#pragma once

#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/sampling/request.hpp>

#include <vector>

PMC_DETAIL_BEGIN

inline std::vector<int> sampled_threads(target whom) {
    if (whom.type() != target::kind::process) return {whom.id()};
    return list_threads(whom.id());
}

inline constexpr const char* no_branch_stack_reason =
    "branch stacks need a hardware event to lead, and a CPU that records branches (Intel's LBR, "
    "AMD's BRS or LbrExtV2, Arm's BRBE), which most virtual machines lack; sample without "
    "branch_stack";

inline constexpr const char* too_many_members_reason =
    "the braces hold more events than there are counters; use fewer";

/// An event is opened on all threads and core types or on none, so that no total lacks a part.
class stream_opener {
public:
    stream_opener(sampling_plan& plan, target whom, const sampler_options& options,
                  sample_streams& streams) noexcept
        : plan_(plan), whom_(whom), options_(options), streams_(streams) {}

    /// Returns why nothing can be sampled, or an empty string. It maps no buffers.
    std::string open() {
        if (!plan_.list().error.empty()) return plan_.list().error;
        if (whom_.type() == target::kind::cpu)
            return "a sampler follows a thread or a process, not a CPU";
        if (whom_.id() < 0) return explain(ESRCH);
        const std::vector<int> threads = sampled_threads(whom_);
        if (threads.empty()) return explain_unlisted();

        for (bool opened = false; !opened;) { // each failure leaves one more event out
            streams_.clear();
            const hidden_vector<planned_group> groups = plan_.groups();
            if (groups.empty()) return plan_.first_reason();
            opened = true;
            for (const planned_group& group : groups) {
                std::string refusal = explain_bad_rate(plan_[group.members[0]]);
                if (!refusal.empty()) return refusal;
                opened = opened && open_group(group, threads);
            }
        }
        return streams_.empty() ? explain(ESRCH) : "";
    }

private:
    [[nodiscard]] std::string explain(int error) const {
        event any;
        any.kind = event_kind::software;
        any.flags = abi::exclude_kernel;
        return explain_refusal(any, error, whom_);
    }

    [[nodiscard]] std::string explain_unlisted() const {
        const int error = probe_thread(whom_.id());
        if (error != 0) return explain(error);
        return concat({"/proc does not list the threads of ", whom_.id(),
                       "; mount it, or name one with pmc::target::thread"});
    }

    /// Returns false if it has left an event out of the plan.
    bool open_group(const planned_group& group, const std::vector<int>& threads) {
        for (const size_t member : group.members) {
            event_selection alone;
            alone.add(member);
            if (plan_[member].kind != event_kind::hardware ||
                try_group(plan_.list(), alone, {}).error != dead_counter)
                continue;
            plan_.leave_out(member, explain_refusal(plan_[member], dead_counter));
            return false;
        }
        if (!has_counters(group)) return false;
        for (size_t type = 0; type < max_core_types; ++type) {
            if ((group.core_types >> type & 1) == 0) continue;
            group_request request{plan_, group, options_};
            request.core_type = type;
            request.drop_counters_if_refused();
            if (group.hardware_members > 1 && !accept(request, request.try_out(), 0)) return false;
            for (const int thread : threads) {
                group_request::outcome outcome = request.open(thread, -1);
                if (outcome.error == ESRCH) continue;
                if (!accept(request, outcome, thread)) return false;
                streams_.push_back(std::make_unique<sample_stream>(group.members, request.format));
                streams_.back()->threads.push_back(std::move(outcome.opened));
            }
        }
        return true;
    }

    /// A group that needs the watchdog's counter opens, and never runs. So this leaves out the
    /// first member that the rest cannot run with, unless others hold every counter for now.
    bool has_counters(const planned_group& group) {
        if (group.hardware_members < 2) return true;
        open_options options;
        options.syscall_only = true;
        event_selection tried;
        for (const size_t member : group.members) {
            if (plan_[member].kind != event_kind::hardware) continue;
            tried.add(member);
            const trial_result trial = try_group(plan_.list(), tried, options, false);
            if (trial.runs) continue;
            if (trial.error != 0 || tried.size == 1) break; // the real opening explains an error
            plan_.leave_out(member, too_many_members_reason);
            return false;
        }
        return true;
    }

    /// Leaves a refused event out of the plan.
    bool accept(const group_request& request, const group_request::outcome& outcome, int thread) {
        if (outcome.error == 0) return true;
        const size_t at = outcome.refused_member;
        plan_.leave_out(request.group.members[at],
                        explain_failure(request, at, outcome.error, thread));
        return false;
    }

    [[nodiscard]] std::string explain_failure(const group_request& request, size_t member,
                                              int error, int thread) const {
        const auto opens = [&](abi::attributes attributes) {
            perf_descriptor alone;
            attributes.flags |= abi::disabled;
            const int refused = open_event(alone, request.member(member), attributes, {thread});
            alone.close();
            return refused == 0;
        };
        if ((error != EINVAL && error != EOPNOTSUPP) || !opens(request.counting_attributes(member)))
            return explain_refusal(request.member(member), error, whom_);
        if (member != 0) return too_many_members_reason;
        group_request plain = request;
        plain.format.has_branches = false;
        if (options_.branch_stack && opens(plain.leader_attributes()))
            return no_branch_stack_reason;
        return "the PMU counts this event, but cannot sample it with this period or precision; "
               "change them, or let cpu-clock lead its group";
    }

    sampling_plan& plan_;
    target whom_;
    sampler_options options_;
    sample_streams& streams_;
};

PMC_DETAIL_END
