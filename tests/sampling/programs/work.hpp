// Work that takes a known CPU time, all of it in the function that it is inlined into.
#pragma once

#include "support/loads.hpp"

#include <ctime>

[[gnu::always_inline]] inline void spin_for(long microseconds) {
    const auto now = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
    };
    for (const long end = now() + microseconds; now() < end;) support::known_loop(300'000);
}
