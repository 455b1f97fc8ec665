// The distinctions between events that checks go by.
#pragma once

#include <pmc/detail/events/event.hpp>

PMC_DETAIL_BEGIN

/// Whether the event misses what other threads do.
inline bool is_per_thread(const event& counted) noexcept {
    return counted.kind != event_kind::invalid && counted.kind != event_kind::wall_clock &&
           counted.kind != event_kind::off_cpu && counted.kind != event_kind::system_wide;
}

/// Whether this is that event of the `step` source.
inline bool is_event(const event& counted, software_event which) noexcept {
    return is_counted_in_software(counted) && software_event_of(counted) == which;
}

inline bool counts_faults(const event& counted) noexcept {
    return counted.role == event_role::page_faults || counted.role == event_role::minor_faults ||
           counted.role == event_role::major_faults;
}

inline bool depends_on_cpu(const event& counted) noexcept {
    return counted.role != event_role::instructions && counted.kind != event_kind::stepped &&
           counted.role != event_role::context_switches && !counts_faults(counted) &&
           counted.encodings[0].type != abi::type_tracepoint;
}

PMC_DETAIL_END
