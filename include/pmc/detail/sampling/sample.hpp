// Where a thread was when an event overflowed, and what it had counted since the last time.
#pragma once

#include <pmc/detail/counters/count_metrics.hpp>

PMC_DETAIL_BEGIN

struct sample_data {
    u64 ip = 0;
    u64 time = 0;
    u64 enabled = 0;
    u64 running = 0;
    u64 lost_before = 0;
    int process = 0;
    int thread = 0;
    std::string_view event; // into the list that `counts` keeps alive
    pmc::counts counts;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// "The previous sample" is the previous one delivered for the same event and thread.
/// A copy stays valid after the sampler has gone.
class sample {
public:
    /// The instruction pointer.
    std::uint64_t ip() const noexcept { return data_.ip; }
    int process() const noexcept { return data_.process; }
    /// The kernel's thread id.
    int thread() const noexcept { return data_.thread; }
    /// Nanoseconds on CLOCK_MONOTONIC.
    std::uint64_t time() const noexcept { return data_.time; }
    /// The name of the event that overflowed.
    std::string_view event() const noexcept { return data_.event; }

    /// What each event of the group counted since the previous sample.
    const pmc::counts& counts() const noexcept { return data_.counts; }

    /// Nanoseconds since the previous sample for which the thread ran with sampling on, and for
    /// which the group had counters. Both are 0 if the kernel gave no times.
    std::uint64_t time_enabled() const noexcept { return data_.enabled; }
    std::uint64_t time_running() const noexcept { return data_.running; }

    /// Samples lost since the previous one. The counts include their share.
    std::uint64_t lost_before() const noexcept { return data_.lost_before; }

private:
    friend detail::sample_data& data_of(sample& taken) noexcept { return taken.data_; }
    detail::sample_data data_;
};

PMC_DETAIL_API_END
