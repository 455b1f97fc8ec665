// Events that need no PMU description.
#pragma once

#include <pmc/detail/os/perf_abi.hpp>

PMC_DETAIL_API_BEGIN
namespace exported {

/// A hardware, cache, software or raw event, or wall-time.
struct generic_code {
    std::uint32_t type = 0;
    std::uint64_t config = 0;
};

} // namespace exported
PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

using exported::generic_code;

inline constexpr size_t max_events = 64; // in one list, not counting wall-time

/// Stands for wall-time, which is not the kernel's.
inline constexpr u32 type_wall_clock = ~u32{0};
/// Stands for the events of event_kind::stepped.
inline constexpr u32 type_stepped = ~u32{1};
/// Stands for blocked-time and preempted-time.
inline constexpr u32 type_off_cpu = ~u32{2};

PMC_DETAIL_END
