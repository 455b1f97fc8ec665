// How often an event is sampled and how large its buffer is, within what the kernel allows.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/kernel.hpp>
#include <pmc/detail/os/system_files.hpp>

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

PMC_DETAIL_END
