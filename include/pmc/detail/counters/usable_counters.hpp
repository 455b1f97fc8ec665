#pragma once

#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/events/generic_list.hpp>
#include <pmc/event_tags.hpp>

#include <optional>

PMC_DETAIL_API_BEGIN

/// How many hardware events of any kind this thread can count together now, without the counters
/// that are fixed to one event or pinned by others. Empty if no hardware event can be opened.
[[nodiscard]] inline std::optional<std::size_t> usable_counters() {
    using namespace detail;
    const errno_guard keep_errno;
    // No CPU has a fixed counter for branch misses, but some lack the event.
    for (const generic_code code : {branch_misses::code, instructions::code}) {
        const event_list list = list_of_generic(&code, 1);
        event_selection copies;
        trial_result trial;
        while (trial.runs && copies.size < max_events) {
            copies.add(0);
            trial = try_group(list, copies, {});
        }
        if (trial.runs) return max_events;
        if (is_passing_error(trial.error)) break;
        if (trial.error == 0 || copies.size > 1) return copies.size - 1;
    }
    return std::nullopt;
}

PMC_DETAIL_API_END
