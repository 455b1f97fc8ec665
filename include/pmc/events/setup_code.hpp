#pragma once

#include <pmc/os/platform.hpp>

// For code that runs once for each event list and waits on sysfs. Optimising it gains nothing, and
// would double what this floor adds to the compile time of each file.
#if defined(__GNUC__) && !defined(__clang__)
#define PMC_DETAIL_SETUP [[gnu::optimize("O0")]] PMC_DETAIL_COLD
#else
#define PMC_DETAIL_SETUP PMC_DETAIL_COLD
#endif
