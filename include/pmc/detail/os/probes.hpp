// How pmc tries out a PMU when it opens events. A scripted PMU replaces these, since it sees
// neither real instructions nor real time.
#pragma once

#include <pmc/detail/os/clock.hpp>

PMC_DETAIL_BEGIN

/// Some microseconds of work that moves every generic hardware event but those of the cache.
inline void stall_and_mispredict() noexcept {
    volatile u32 state = 1;
    for (int turn = 0; turn < 2000; ++turn) {
        state = state * 1'664'525 + 1'013'904'223;
        if (state >> 31 != 0) state = state + state / (state % 251 + 1);
    }
}

struct pmu_probes {
    void (*run_load)() noexcept;
    u64 (*stopwatch)(const wall_clock& clock) noexcept; // nanoseconds
};

inline pmu_probes probes{stall_and_mispredict,
                         [](const wall_clock& clock) noexcept { return clock.now(); }};

PMC_DETAIL_END
