// Where counters are few, a check or a benchmark borrows the group that the thread's scopes have
// open, since a group of its own would push that one off the PMU or take turns with it.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/counters/bank.hpp>
#include <pmc/detail/os/process_table.hpp>

#include <memory>

PMC_DETAIL_BEGIN

/// Points each planned group that does not fit beside the scopes' at one of theirs, if one has its
/// events. The plan refers to what this returns.
inline hidden_vector<std::unique_ptr<lent_group>> borrow_groups(group_plan& plan,
                                                                bool must_be_steady) {
    hidden_vector<std::unique_ptr<lent_group>> loans;
    const entry_points* runtime = find_runtime();
    const event_list& list = *plan.list;
    size_t members = list.events.size(); // at most, for each core type
    for (size_t at = 0; runtime != nullptr && at < plan.group_count; ++at) {
        const event_selection& wanted = plan.groups[at];
        if (list.events[wanted.events[0]].kind != event_kind::hardware) continue;
        if (stays_beside_others(list, wanted)) continue;
        auto loan = std::make_unique<lent_group>();
        size_t nth = 0;
        while (runtime->lend_group(nth, loan.get()) && !loan->serves(list, wanted)) ++nth;
        if (!loan->serves(list, wanted) || members + loan->size > max_events ||
            (must_be_steady && !loan->is_steady))
            continue;
        members += loan->size;
        loans.push_back(std::move(loan));
        plan.borrowed[at] = loans.back().get();
    }
    return loans;
}

PMC_DETAIL_END
