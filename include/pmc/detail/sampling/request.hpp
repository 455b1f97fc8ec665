// What a sampler asks of the kernel for one group: its attributes, how often it samples, and how
// large its buffer is, all within what the kernel allows.
#pragma once

#include <pmc/detail/events/pmus.hpp>
#include <pmc/detail/sampling/stream.hpp>

#include <algorithm>
#include <cstring>

PMC_DETAIL_BEGIN

inline constexpr u64 nanoseconds_per_second = 1'000'000'000;
inline constexpr u64 shortest_timer_period = 10'000;
inline constexpr u64 longest_period = largest_u64 / 2;
inline constexpr u64 default_frequency = 1000;
inline constexpr size_t largest_buffer = size_t{1} << 30;

/// The kernel lowers this by itself when sampling interrupts take too long.
inline u64 max_sample_rate() {
    const long rate = read_system_number("/proc/sys/kernel/perf_event_max_sample_rate", 100'000);
    return rate > 0 ? static_cast<u64>(rate) : 1;
}

/// Empty if the kernel will keep to the event's period or frequency.
inline std::string explain_bad_rate(const event& leader) {
    const u64 most = max_sample_rate();
    const u64 period =
        leader.frequency != 0 ? nanoseconds_per_second / leader.frequency : leader.period;
    const bool timer = counts_time(leader) && (leader.period != 0 || leader.frequency != 0);
    if (leader.period > longest_period)
        return concat({leader.name, ": the kernel's longest period is ", longest_period});
    if (leader.frequency <= most && timer && period < shortest_timer_period)
        return concat({leader.name, ": the kernel's sampling timer has a shortest period of ",
                       shortest_timer_period, " ns; sample less often"});
    if (leader.frequency > most || (timer && nanoseconds_per_second / period > most))
        return concat({leader.name, ": kernel.perf_event_max_sample_rate allows ", most,
                       " samples a second; sample less often, or raise it with sysctl"});
    return {};
}

inline void set_rate(abi::attributes& attributes, const event& leader) {
    u64 frequency = leader.frequency;
    if (frequency == 0 && leader.period == 0 &&
        (leader.kind == event_kind::hardware || counts_time(leader)))
        frequency = std::min(max_sample_rate(), default_frequency);
    // Faults and the like come in bursts, which no frequency follows, so each one is sampled.
    attributes.sample_period = frequency != 0 ? frequency : leader.period != 0 ? leader.period : 1;
    if (frequency != 0) attributes.flags |= abi::use_frequency;
}

/// The least power of two pages that holds `bytes`, which is at most largest_buffer.
inline size_t whole_buffer(size_t bytes) noexcept {
    size_t size = page_size();
    while (size < bytes) size *= 2;
    return size;
}

/// The buffers share about 512 KiB, but each gets at least 64 KiB. Stacks make samples so much
/// longer that they get four times that.
inline size_t default_buffer(size_t buffers, bool has_stacks) noexcept {
    const size_t all = size_t{has_stacks ? 2048U : 512U} << 10;
    return whole_buffer(all / std::min<size_t>(buffers, 8));
}

inline std::string explain_bad_buffer(int error, size_t buffers, size_t bytes) {
    const std::string asked =
        concat({"cannot map ", buffers, " x ", bytes / 1024, " KiB of sample buffers: "});
    if (bytes > largest_buffer) return concat({asked, "the kernel's limit for one is 1 GiB"});
    if (error != EPERM) return concat({asked, std::strerror(error)});
    return concat(
        {asked, "locked memory is limited to kernel.perf_event_mlock_kb (",
         read_system_number("/proc/sys/kernel/perf_event_mlock_kb", 516),
         ") for each CPU, plus RLIMIT_MEMLOCK; lower buffer_bytes, or raise `ulimit -l`"});
}

/// The errno, or 0, from opening an event that any thread may have.
inline int probe_thread(int thread, u64 read_format = 0) noexcept {
    return probe_event(abi::type_software, abi::software_dummy, thread, read_format);
}

/// The bits that each hardware member after the leader gets among the counters that newer Intel
/// CPUs log with a branch. The kernel packs them in the group's order. Empty if none is logged.
inline std::vector<u64> branch_counter_masks(const sampling_plan& plan,
                                             const planned_group& group) {
    u64 counters = 0;
    u64 width = 0;
    for (const char* pmu : {"cpu", "cpu_core"}) {
        if (counters != 0) break;
        read_integer(read_pmu_file(pmu, "caps/branch_counter_nr"), counters);
        read_integer(read_pmu_file(pmu, "caps/branch_counter_width"), width);
    }
    if (width == 0 || width > 8 || counters > 8) return {};
    std::vector<u64> masks(group.members.size());
    u64 logged = 0;
    for (size_t member = 1; member < masks.size() && logged < counters; ++member)
        if (plan[group.members[member]].kind == event_kind::hardware)
            masks[member] = ((u64{1} << width) - 1) << (width * logged++);
    return logged != 0 ? masks : std::vector<u64>{};
}

/// One group, on one core type.
struct group_request {
    const sampling_plan& plan;
    const planned_group& group;
    sampler_options options;
    sample_format format;
    size_t core_type = 0;

    group_request(const sampling_plan& events, const planned_group& planned,
                  const sampler_options& given)
        : plan(events), group(planned), options(given),
          format(plan.format_of(group, probe_thread(0, abi::format_lost) != EINVAL)) {
        if (options.call_chain)
            format.chain_depth = static_cast<size_t>(std::max(
                read_system_number("/proc/sys/kernel/perf_event_max_stack", default_chain_depth),
                1L));
        format.has_branches = options.branch_stack;
        if (options.branch_stack) format.counter_masks = branch_counter_masks(plan, group);
    }

    [[nodiscard]] const event& member(size_t at) const noexcept { return plan[group.members[at]]; }

    /// For counting the member, which all of a group have in common.
    [[nodiscard]] abi::attributes counting_attributes(size_t at) const noexcept {
        abi::attributes attributes = attributes_of(member(at), core_type);
        attributes.read_format = abi::format_group | abi::format_time_enabled |
                                 abi::format_time_running |
                                 (format.has_lost ? abi::format_lost : 0);
        attributes.flags &= ~(abi::pinned | abi::exclusive | abi::precise_ip(3));
        attributes.flags |= abi::use_clockid | (format.inherited ? abi::inherit : 0);
        attributes.clockid = abi::clock_monotonic;
        return attributes;
    }

    [[nodiscard]] abi::attributes follower_attributes(size_t at) const noexcept {
        abi::attributes attributes = counting_attributes(at);
        if (format.counter_masks.empty() || format.counter_masks[at] == 0) return attributes;
        attributes.sample_type = abi::sample_branch_stack;
        attributes.branch_sample_type = abi::branch_user | abi::branch_counters;
        return attributes;
    }

    [[nodiscard]] abi::attributes leader_attributes() const {
        abi::attributes attributes = counting_attributes(0);
        attributes.flags |= plan.flags_to_lead(member(0)) | abi::disabled;
        if (options.start_at_exec) attributes.flags |= abi::enable_on_exec;
        // Time on another CPU looks like multiplexing, unless there can be none.
        if (format.on_some_cpus) attributes.flags |= abi::pinned;
        // Without this, a chain needs privilege even for an event that leaves the kernel out.
        if (options.call_chain) attributes.flags |= abi::exclude_callchain_kernel;
        if (format.has_branches) attributes.branch_sample_type = abi::branch_user | abi::branch_any;
        attributes.sample_type = format.sample_type();
        attributes.wakeup = options.wake_every;
        set_rate(attributes, member(0));
        return attributes;
    }

    struct outcome {
        std::unique_ptr<sampled_thread> opened; // null after an error
        int error = 0;
        size_t refused_member = 0;
    };

    /// A `cpu` of -1 stands for any.
    [[nodiscard]] outcome open(int thread, int cpu) const {
        auto opened = std::make_unique<sampled_thread>(thread, group.members.size());
        for (size_t at = 0; at < group.members.size(); ++at) {
            const int error = open_event(opened->descriptors[at], member(at),
                                         at == 0 ? leader_attributes() : follower_attributes(at),
                                         {thread, cpu, opened->leader().number});
            // A thread that ends between two of these calls causes other errors too.
            if (error != 0) return {nullptr, probe_thread(thread) == ESRCH ? ESRCH : error, at};
        }
        return {std::move(opened)};
    }

    /// Opens the group on the calling thread to see whether its counters fit. arm64 checks that
    /// without a disabled leader, unless the leader waits for an exec, so a group with one event
    /// too many would otherwise open, and never run.
    [[nodiscard]] outcome try_out() const {
        group_request trial = *this;
        trial.options.start_at_exec = true;
        return trial.open(0, -1);
    }

    /// Only some counters can be logged with branches, and only for events without filters.
    void drop_counters_if_refused() {
        if (!format.counter_masks.empty() && try_out().error != 0) format.counter_masks.clear();
    }
};

/// Returns why the buffers cannot be mapped, or an empty string.
inline std::string map_buffers(const sample_streams& streams, const sampler_options& options) {
    const size_t asked = options.buffer_bytes;
    if (asked > largest_buffer) return explain_bad_buffer(0, streams.size(), asked);
    const size_t usual = default_buffer(streams.size(), options.call_chain || options.branch_stack);
    for (size_t bytes = asked != 0 ? whole_buffer(asked) : usual;; bytes /= 2) {
        int error = 0;
        for (const auto& stream : streams)
            if (error == 0) error = stream->map(bytes);
        if (error == 0) return {};
        for (const auto& stream : streams) stream->unmap();
        if (asked != 0 || bytes == page_size())
            return explain_bad_buffer(error, streams.size(), bytes);
    }
}

PMC_DETAIL_END
