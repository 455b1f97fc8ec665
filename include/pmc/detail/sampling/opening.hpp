// Opening a plan's groups on every thread of a target.
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/sampling/limits.hpp>
#include <pmc/detail/sampling/options.hpp>
#include <pmc/detail/sampling/plan.hpp>
#include <pmc/detail/sampling/stream.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// The errno, or 0, from opening an event that any thread may have.
inline int probe_thread(int thread, u64 read_format = 0) noexcept {
    abi::attributes attributes;
    attributes.type = abi::type_software;
    attributes.config = abi::software_dummy;
    attributes.read_format = read_format;
    attributes.flags = abi::disabled | abi::exclude_kernel | abi::exclude_hv;
    const int opened = kernel.open(attributes, thread, -1, -1);
    if (opened >= 0) kernel.close(opened);
    return opened < 0 ? -opened : 0;
}

inline std::vector<int> sampled_threads(target whom) {
    if (whom.type() != target::kind::process) return {whom.id()};
    return list_threads(whom.id());
}

/// An event is opened on all threads and core types or on none, so that no total lacks a part.
class stream_opener {
public:
    stream_opener(sampling_plan& plan, target whom, const sampler_options& options,
                  sample_streams& streams) noexcept
        : plan_(plan), whom_(whom), options_(options), streams_(streams),
          has_lost_(probe_thread(0, abi::format_lost) != EINVAL) {}

    /// Returns why nothing can be sampled, or an empty string.
    std::string open() {
        if (!plan_.list().error.empty()) return plan_.list().error;
        if (whom_.type() == target::kind::cpu)
            return "a sampler follows a thread or a process, not a CPU";
        if (whom_.id() < 0) return explain(ESRCH);
        const std::vector<int> threads = sampled_threads(whom_);
        if (threads.empty()) return explain_unlisted();

        for (bool opened = false; !opened;) { // each failure leaves one more event out
            streams_.clear();
            const std::vector<planned_group> groups = plan_.groups();
            if (groups.empty()) return plan_.first_reason();
            opened = true;
            for (const planned_group& group : groups) {
                std::string refusal = explain_bad_rate(plan_[group.members[0]]);
                if (!refusal.empty()) return refusal;
                opened = opened && open_group(group, threads);
            }
        }
        return streams_.empty() ? explain(ESRCH) : map_buffers();
    }

private:
    struct site {
        int thread;
        size_t core_type;
        bool at_exec;
    };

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

    bool open_group(const planned_group& group, const std::vector<int>& threads) {
        const sample_format format = plan_.format_of(group, has_lost_);
        for (size_t type = 0; type < max_core_types; ++type) {
            if ((group.core_types >> type & 1) == 0) continue;
            // arm64 checks that a group fits without its disabled leader, unless that waits for
            // an exec. A group with one event too many would open, and never run.
            if (group.hardware_members > 1) {
                sample_stream trial{group.members, format};
                if (open_stream(trial, {0, type, true}) != 0) return false;
            }
            for (const int thread : threads) {
                auto stream = std::make_unique<sample_stream>(group.members, format);
                const int error = open_stream(*stream, {thread, type, options_.start_at_exec});
                if (error == 0) streams_.push_back(std::move(stream));
                if (error != 0 && error != ESRCH) return false;
            }
        }
        return true;
    }

    /// Returns 0, ESRCH, or the errno for which it has left an event out of the plan.
    int open_stream(sample_stream& stream, const site& where) {
        for (size_t member = 0; member < stream.members.size(); ++member) {
            const event& counted = plan_[stream.members[member]];
            const abi::attributes attributes = member == 0
                                                   ? leader_attributes(stream, where)
                                                   : member_attributes(counted, where.core_type);
            const int error = open_event(stream.descriptors[member], counted, attributes,
                                         {where.thread, -1, stream.leader().number});
            if (error == 0) continue;
            // A thread that ends between two of these calls causes other errors too.
            if (error == ESRCH || probe_thread(where.thread) == ESRCH) return ESRCH;
            plan_.leave_out(stream.members[member],
                            explain_failure(counted, error, where, member == 0));
            return error;
        }
        return 0;
    }

    [[nodiscard]] abi::attributes member_attributes(const event& counted,
                                                    size_t core_type) const noexcept {
        abi::attributes attributes =
            attributes_of(counted, counted.kind == event_kind::hardware ? core_type : 0);
        attributes.read_format = abi::format_group | abi::format_time_enabled |
                                 abi::format_time_running | (has_lost_ ? abi::format_lost : 0);
        attributes.flags &= ~(abi::pinned | abi::exclusive | abi::precise_ip(3));
        attributes.flags |= abi::use_clockid;
        attributes.clockid = abi::clock_monotonic;
        return attributes;
    }

    [[nodiscard]] abi::attributes leader_attributes(const sample_stream& stream,
                                                    const site& where) const {
        const event& leader = plan_[stream.members[0]];
        abi::attributes attributes = member_attributes(leader, where.core_type);
        attributes.flags |= plan_.flags_to_lead(leader) | abi::disabled;
        if (where.at_exec) attributes.flags |= abi::enable_on_exec;
        // Time on another core type looks like multiplexing, unless there can be none.
        if (stream.one_core_type) attributes.flags |= abi::pinned;
        attributes.sample_type = sample_fields;
        attributes.wakeup = options_.wake_every;
        set_rate(attributes, leader);
        return attributes;
    }

    [[nodiscard]] std::string explain_failure(const event& counted, int error, const site& where,
                                              bool leads) const {
        perf_descriptor alone;
        abi::attributes counting = member_attributes(counted, where.core_type);
        counting.flags |= abi::disabled;
        const bool countable = (error == EINVAL || error == EOPNOTSUPP) &&
                               open_event(alone, counted, counting, {where.thread}) == 0;
        alone.close();
        if (!countable) return explain_refusal(counted, error, whom_);
        if (!leads) return "the braces hold more events than there are counters; use fewer";
        return "the PMU counts this event, but cannot sample it with this period or precision; "
               "change them, or let cpu-clock lead its group";
    }

    std::string map_buffers() {
        const size_t asked = options_.buffer_bytes;
        if (asked > largest_buffer) return explain_bad_buffer(0, streams_.size(), asked);
        for (size_t bytes = asked != 0 ? whole_buffer(asked) : default_buffer(streams_.size());;
             bytes /= 2) {
            int error = 0;
            for (const auto& stream : streams_)
                if (error == 0) error = stream->map(bytes);
            if (error == 0) return {};
            if (asked != 0 || bytes == page_size())
                return explain_bad_buffer(error, streams_.size(), bytes);
            for (const auto& stream : streams_) stream->unmap();
        }
    }

    sampling_plan& plan_;
    target whom_;
    const sampler_options& options_;
    sample_streams& streams_;
    bool has_lost_;
};

PMC_DETAIL_END
