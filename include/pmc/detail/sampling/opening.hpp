// Opens a plan's groups on each thread that a target has now, and once more so that the threads
// and processes that start later inherit them.
#pragma once

#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/sampling/request.hpp>

#include <vector>

PMC_DETAIL_BEGIN

inline constexpr const char* no_branch_stack_reason =
    "branch stacks need a hardware event to lead, and a CPU that records branches (Intel's LBR, "
    "AMD's BRS or LbrExtV2, Arm's BRBE), which most virtual machines lack; on Zen 3, only "
    "cpu/branch-brs,period=N/ can lead; otherwise sample without branch_stack";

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
        const std::vector<int> threads = whom_.type() == target::kind::process
                                             ? list_threads(whom_.id())
                                             : std::vector<int>{whom_.id()};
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

/// From the kernel's list, which reads like "0-3,6".
inline std::vector<int> online_cpus() {
    const std::string list = read_system_file("/sys/devices/system/cpu/online");
    std::vector<int> cpus;
    for (std::string_view rest = list; !rest.empty();) {
        std::string_view range = take_until(rest, ',');
        u64 first = 0;
        u64 last = 0;
        if (!read_integer(take_until(range, '-'), first)) return {};
        if (!read_integer(range, last)) last = first;
        for (u64 cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<int>(cpu));
    }
    return cpus;
}

/// For a plan whose events are known to open on each thread. The kernel maps a buffer for an
/// inherited event only if the event is bound to one CPU, so each CPU has a stream.
class inheriting_opener {
public:
    inheriting_opener(sampling_plan& plan, int process, const sampler_options& options,
                      sample_streams& streams)
        : plan_(plan), groups_(plan.groups()), cpus_(online_cpus()), process_(process),
          options_(options), streams_(streams) {}

    /// Returns why later threads cannot be followed, or an empty string. It maps no buffers.
    std::string open() {
        if (cpus_.empty()) return "/sys does not list the CPUs; mount it";
        if (!counters_suffice())
            return "the events must share counters; sample fewer hardware events at once";
        // A thread that starts meanwhile may inherit some of the events, or none.
        for (int attempt = 0; attempt < 8; ++attempt) {
            const std::vector<int> threads = list_threads(process_);
            std::string refusal = open_on(threads);
            if (refusal.empty() && no_thread_is_new(threads)) return {};
            streams_.clear();
            if (!refusal.empty()) return refusal;
        }
        return "threads kept starting while the sampler was made; make it at a quieter moment";
    }

private:
    /// The groups will be pinned, so they cannot take turns on the counters.
    [[nodiscard]] bool counters_suffice() const {
        planned_group all;
        for (const planned_group& group : groups_)
            for (const size_t member : group.members) {
                if (plan_[member].kind != event_kind::hardware) continue;
                all.members.push_back(member);
                all.core_types =
                    all.members.size() == 1 ? group.core_types : all.core_types & group.core_types;
            }
        for (size_t type = 0; type < max_core_types && all.members.size() > 1; ++type) {
            group_request request{plan_, all, {}};
            request.core_type = type;
            if ((all.core_types >> type & 1) != 0 && request.try_out().error != 0) return false;
        }
        // Opening is checked against an empty PMU, but the watchdog may hold a counter.
        event_selection together;
        for (const size_t member : all.members) together.add(member);
        open_options options;
        options.syscall_only = true;
        const trial_result trial = try_group(plan_.list(), together, options, false);
        return all.members.size() < 2 || trial.runs || trial.error != 0;
    }

    [[nodiscard]] bool no_thread_is_new(const std::vector<int>& before) const {
        const std::vector<int> now = list_threads(process_);
        return std::all_of(now.begin(), now.end(), [&](int thread) {
            return std::find(before.begin(), before.end(), thread) != before.end();
        });
    }

    std::string open_on(const std::vector<int>& threads) {
        size_t needed = 0;
        for (const planned_group& group : groups_)
            needed += group.members.size() * threads.size() * cpus_.size();
        if (needed > static_cast<size_t>(descriptor_limit() / 2))
            return concat({"that takes ", needed, " descriptors, more than half of RLIMIT_NOFILE (",
                           descriptor_limit(), "); raise it with `ulimit -n`"});
        for (const planned_group& group : groups_) {
            int error = 0;
            const size_t before = streams_.size();
            for (size_t type = 0; type < max_core_types && error == 0; ++type)
                if ((group.core_types >> type & 1) != 0) error = open_group(group, type, threads);
            if (error == EINVAL || (error == 0 && streams_.size() == before))
                return "the kernel can follow them only from Linux 6.12";
            if (error != 0) return explain_refusal(plan_[group.members[0]], error);
        }
        return {};
    }

    int open_group(const planned_group& group, size_t core_type, const std::vector<int>& threads) {
        group_request request{plan_, group, options_};
        request.core_type = core_type;
        request.drop_counters_if_refused();
        request.format.inherited = request.format.on_some_cpus = true;
        for (const int cpu : cpus_) {
            auto stream = std::make_unique<sample_stream>(group.members, request.format);
            for (const int thread : threads) {
                group_request::outcome outcome = request.open(thread, cpu);
                const bool wrong_core_type =
                    group.per_core_type && (outcome.error == ENOENT || outcome.error == EINVAL);
                if (wrong_core_type) break;
                if (outcome.opened) stream->threads.push_back(std::move(outcome.opened));
                if (outcome.error != 0 && outcome.error != ESRCH) return outcome.error;
            }
            if (!stream->threads.empty()) streams_.push_back(std::move(stream));
        }
        return 0;
    }

    const sampling_plan& plan_;
    hidden_vector<planned_group> groups_;
    std::vector<int> cpus_;
    int process_;
    sampler_options options_;
    sample_streams& streams_;
};

PMC_DETAIL_END
