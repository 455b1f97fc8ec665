// The events that scopes count.
#pragma once

#include <pmc/detail/events/parse.hpp>

PMC_DETAIL_BEGIN

/// What scopes count unless PMC_EVENTS says otherwise. Where counters are few, the earlier events
/// get them.
inline constexpr const char* default_events =
    "cycles,instructions,branch-misses,cache-misses,task-clock,page-faults,context-switches";

/// What a value of PMC_EVENTS asks for. False for `off`.
inline bool read_events_setting(std::string_view text, event_list& events) {
    if (same_name(text, "off")) return false;
    events = parse_events(text.empty() ? default_events : text);
    events.is_default = text.empty();
    return true;
}

PMC_DETAIL_END
