// When a call is counted in software, and what that means for each of its events.
#pragma once

#include <pmc/detail/check/event_kinds.hpp>
#include <pmc/detail/check/meter.hpp>
#include <pmc/detail/software/software_counter.hpp>

#include <vector>

PMC_DETAIL_BEGIN

inline bool needs_allocator(const event& counted) noexcept {
    return counted.kind == event_kind::stepped;
}

/// `trial` is what the kernel's counters gave.
inline bool needs_software(const event_list& list, const std::vector<count>& trial) {
    const bool forced = forces_stepping(setting_view("PMC_READ"));
    for (size_t at = 0; at < trial.size(); ++at)
        if (is_counted_in_software(list.events[at]) && (forced || !trial[at].value())) return true;
    return false;
}

/// `metered` is what the kernel counted meanwhile. A missing count of the software's own is left
/// without a reason.
inline count with_software(const count& metered, const event& counted, const software_result& found,
                           bool knows_allocator) {
    if (is_counted_in_software(counted)) {
        if (found.end != step_end::finished || (needs_allocator(counted) && !knows_allocator))
            return {};
        return exact_count(is_steady_instructions(counted) ? found.steady
                           : is_allocations(counted)       ? found.allocations
                                                           : found.instructions,
                           source::step);
    }
    if (!metered.value() || counted.role == event_role::major_faults) return metered;
    if (!counts_faults(counted))
        return unavailable_count(
            share_reason("instructions were counted in software, which distorts this event; "
                         "measure it in a call of its own"));
    if (metered.source() == source::rusage) return without_cost(metered, found.faults.all);
    const bool in_user_mode = (counted.flags & abi::exclude_user) == 0;
    return without_cost(metered, in_user_mode ? found.faults.in_user_mode : 0);
}

PMC_DETAIL_END
