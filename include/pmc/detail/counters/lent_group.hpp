// Where counters are few, a check or a benchmark reads the group that the thread's scopes have
// open, since a group of its own would push that one off the PMU or take turns with it.
#pragma once

#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/events/modifiers.hpp>

#include <cstring>
#include <utility>

PMC_DETAIL_BEGIN

/// Plain data, since it passes between modules. The lender closes the descriptors.
struct lent_group {
    bool is_steady; // it does not take turns on the PMU with other groups
    size_t parts;
    size_t size; // of each part
    struct {
        int number;
        u64 id;
    } leaders[max_core_types];
    struct {
        encoding code;
        u64 flags;
    } members[max_events];

    /// The member that counts what this event would, or `size`.
    [[nodiscard]] size_t member_for(const event& wanted) const noexcept {
        const encoding& code = wanted.encodings[0];
        size_t at = 0;
        while (at < size && (std::memcmp(&members[at].code, &code, sizeof code) != 0 ||
                             ((members[at].flags ^ wanted.flags) & filter_flags) != 0))
            ++at;
        return at;
    }

    /// Whether it has a member for each of these events.
    [[nodiscard]] bool serves(const event_list& list,
                              const event_selection& selection) const noexcept {
        bool taken[max_events + 1] = {};
        taken[size] = true;
        return std::all_of(selection.begin(), selection.end(), [&](u8 index) {
            const event& wanted = list.events[index];
            return covers_all_cores(list, wanted) &&
                   !std::exchange(taken[member_for(wanted)], true);
        });
    }
};

PMC_DETAIL_END
