// The part of the perf_event ABI that only the sampler needs.
#pragma once

#include <pmc/detail/os/perf_abi.hpp>

PMC_DETAIL_BEGIN
namespace abi {

inline constexpr u64 sample_ip = 1;
inline constexpr u64 sample_thread = 2;
inline constexpr u64 sample_time = 4;
inline constexpr u64 sample_read = 16;

inline constexpr std::int32_t clock_monotonic = 1;

inline constexpr u32 record_lost = 2;
inline constexpr u32 record_throttle = 5;
inline constexpr u32 record_unthrottle = 6;
inline constexpr u32 record_sample = 9;

/// perf_event_header.
struct record_header {
    u32 type;
    u16 misc;
    u16 size; // in bytes, with the header; a multiple of 8
};

} // namespace abi
PMC_DETAIL_END
