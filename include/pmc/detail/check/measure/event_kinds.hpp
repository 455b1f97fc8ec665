// The distinctions between events that checks go by.
#pragma once

#include <pmc/detail/events/event.hpp>

PMC_DETAIL_BEGIN

/// Whether the event misses what other threads do.
inline bool is_per_thread(const event& counted) noexcept {
    return counted.kind != event_kind::invalid && counted.kind != event_kind::wall_clock &&
           counted.kind != event_kind::system_wide;
}

inline bool is_steady_instructions(const event& counted) noexcept {
    return counted.kind == event_kind::stepped && counted.role == event_role::steady_instructions;
}

inline bool is_allocations(const event& counted) noexcept {
    return counted.kind == event_kind::stepped && counted.role == event_role::allocations;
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
