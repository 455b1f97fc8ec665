// What this machine can count. Programs get these from <pmc/group.hpp> or <pmc/pmc.hpp>.
#pragma once

#include <pmc/detail/base/platform.hpp>

#include <optional>
#include <string>
#include <vector>

PMC_DETAIL_API_BEGIN

/// Text for people: the PMU, permissions, the source of each default event, and a remedy for each
/// gap. It opens events and runs a short load, so call it outside what you measure.
[[nodiscard]] PMC_DETAIL_API std::string diagnose();

/// perf's generic names, then each event in sysfs as pmu/name/. Whether this machine can count one
/// shows on opening it.
[[nodiscard]] PMC_DETAIL_API std::vector<std::string> event_names();

/// How many hardware events of any kind this thread can count together now, without the counters
/// that are fixed to one event or pinned by others. Empty if no hardware event can be opened.
[[nodiscard]] PMC_DETAIL_API std::optional<std::size_t> usable_counters();

PMC_DETAIL_API_END
