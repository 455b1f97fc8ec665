// What holds for the list made from any text at all. The property tests and the fuzzer share it.
#pragma once

#include <pmc/detail/events/parse.hpp>

#include <cmath>

namespace invariants {

using namespace pmc::detail;

inline const char* broken_by_event(const event_list& list, const event& listed) {
    const bool valid = listed.kind != event_kind::invalid;
    const size_t cores = list.core_types.empty() ? 1 : list.core_types.size();
    if (valid != listed.error.empty()) return "an event is invalid exactly when it has an error";
    if (listed.name.empty()) return "every event has a name";
    const int found = find_event(list, listed.name);
    if (found < 0 || list.events[static_cast<size_t>(found)].name != listed.name)
        return "an event's own name finds it";
    if (listed.braces >= static_cast<int>(list.events.size())) return "braces count from 0";
    if (listed.affinity >= 0 && (listed.braces >= 0 || listed.kind != event_kind::hardware))
        return "only unbraced hardware events have an affinity";
    if (!valid) return nullptr;
    if (listed.encoded == 0 || listed.encoded >> cores != 0) return "encodings match core types";
    if (listed.kind != event_kind::hardware && listed.encoded != 1) return "one encoding";
    if ((listed.flags & level_flags) == level_flags) return "some privilege level is counted";
    if (happens_in_kernel(listed) && (listed.flags & pmc::detail::abi::exclude_kernel) != 0)
        return "no event is bound to read 0";
    if (!is_packed_fraction(listed)) return nullptr;
    for (const event& leader : list.events)
        if (leader.braces == listed.braces)
            return listed.braces >= 0 && leader.measures == quantity::topdown_slots &&
                           listed.needs_syscall
                       ? nullptr
                       : "slots leads every top-down fraction";
    return nullptr;
}

/// The rule that the list breaks, or null.
inline const char* broken_by(const event_list& list) {
    if (list.events.size() > max_events + 1) return "at most 64 events and wall-time";
    if (!list.error.empty() && list.events.size() != 1) return "a refused list has only wall-time";
    size_t clocks = 0;
    metric_input inputs[max_events + 1];
    for (size_t at = 0; at < list.events.size(); ++at) {
        const event& listed = list.events[at];
        if (const char* rule = broken_by_event(list, listed)) return rule;
        if (listed.kind == event_kind::wall_clock) ++clocks;
        inputs[at] = {listed.kind != event_kind::invalid, at * 7 % 3 == 0 ? 0 : 1e19 / double(at),
                      0, 0};
    }
    for (const metric_value& metric : compute_metrics(list, inputs))
        if (!std::isfinite(metric.value) ||
            (metric.value < 0 && metric.definition != &own_definition))
            return "metrics are finite, and pmc's own not < 0";
    return clocks == 1 ? nullptr : "wall-time is listed once";
}

} // namespace invariants
