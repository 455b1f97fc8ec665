#pragma once

#include <pmc/os/platform.hpp>

// For code that runs when an event list is made or its results are asked for, never while counting.
// Optimising it would double what this floor adds to the compile time of each file.
#if defined(__GNUC__) && !defined(__clang__)
#define PMC_DETAIL_SETUP [[gnu::optimize("O0")]] PMC_DETAIL_COLD
#else
#define PMC_DETAIL_SETUP PMC_DETAIL_COLD
#endif
