// Opening a plan's groups so that the threads and processes that start later inherit them. The
// kernel maps a buffer for an inherited event only if the event is bound to one CPU.
#pragma once

#include <pmc/detail/sampling/opening.hpp>

PMC_DETAIL_BEGIN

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

/// For a plan whose events are known to open on each thread.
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
        return true;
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
