#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

/// What scopes count unless PMC_EVENTS says otherwise.
inline constexpr const char* default_events =
    "cycles,instructions,branch-misses,cache-misses,task-clock,page-faults,context-switches";

PMC_DETAIL_END
