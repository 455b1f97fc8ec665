// What is said beside a hardware count that is exact, but may mislead.
#pragma once

#include <pmc/detail/events/metric_table.hpp>

PMC_DETAIL_BEGIN

/// For a 0 from a counter that cannot be tried out, and has not moved since it was opened.
inline constexpr const char* never_moved_remark =
    "the counter has never moved, so its 0 may mean that this CPU or hypervisor does not count the "
    "event; try it on code that is known to cause it";

inline constexpr const char* valgrind_remark =
    "under Valgrind, hardware counters are read with read(), and count Valgrind's own work too";

inline constexpr const char* miss_rate_remark =
    "this CPU counts the misses and the accesses at different levels, so it is no true rate. On "
    "Skylake and Zen, for example, iTLB-loads are only the hits in the second-level TLB. Use the "
    "misses per thousand instructions (the -mpki metrics) instead";

inline bool is_miss_rate(const metric_definition& metric) noexcept {
    return std::string_view{metric.name}.find("miss-rate") != std::string_view::npos;
}

/// What must be said beside a metric's value. Empty unless it is a miss rate above 100%.
inline std::string remark_on(const metric_definition& metric, double value) {
    if (value <= 1 || !is_miss_rate(metric)) return {};
    return concat({metric.name, " is above 100%: ", miss_rate_remark});
}

PMC_DETAIL_END
