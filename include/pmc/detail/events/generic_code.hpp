#pragma once

#include <pmc/detail/os/perf_abi.hpp>

PMC_DETAIL_BEGIN

/// An event that needs no PMU description: hardware, cache, software, raw or wall-time.
struct generic_code {
    u32 type = 0;
    u64 config = 0;
};

/// Stands for wall-time, which is not the kernel's.
inline constexpr u32 type_wall_clock = ~u32{0};

PMC_DETAIL_END
