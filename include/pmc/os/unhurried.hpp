// For the report's code, which every file that includes pmc.hpp compiles and which seldom runs.
#pragma once

#include <pmc/os/platform.hpp>

// g++ compiles it over a third faster at -Og than for size. Clang has no such attribute.
#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__)
#define PMC_DETAIL_UNHURRIED [[gnu::optimize("Og")]] PMC_DETAIL_COLD
#else
#define PMC_DETAIL_UNHURRIED PMC_DETAIL_COLD
#endif
