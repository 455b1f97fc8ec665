// How many hardware counters are free.
#pragma once

#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/events/generic_list.hpp>
#include <pmc/event_tags.hpp>

#include <optional>

PMC_DETAIL_BEGIN

/// See pmc::usable_counters().
inline std::optional<size_t> find_usable_counters() {
    const errno_guard keep_errno;
    // No CPU has a fixed counter for branch misses, but some lack the event.
    for (const generic_code code : {branch_misses::code, instructions::code}) {
        const event_list list = list_of_generic(&code, 1);
        event_selection copies;
        trial_result trial;
        while (trial.runs && copies.size < max_events) {
            copies.add(0);
            trial = try_group(list, copies, {}, false);
        }
        if (trial.runs) return max_events;
        if (is_passing_error(trial.error)) break;
        if (trial.error == 0 || copies.size > 1) return copies.size - 1;
    }
    return std::nullopt;
}

PMC_DETAIL_END
