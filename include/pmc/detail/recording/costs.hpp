// What a scope costs, for each way through its code.
#pragma once

#include <pmc/detail/events/event.hpp>

PMC_DETAIL_BEGIN

/// `usual` is a whole call: on the hot path if the thread is armed, and otherwise one sample at
/// each end. The others are one end of a call that samples before and after irregular work,
/// reached by giving up on the hot path before (`early`) or after (`late`) reading the counters.
enum class route : u8 {
    usual,
    leave_early,
    leave_late,
    enter_early,
    enter_late,
    enter_named,
    fold, // a call that needs no leave: direct recursion, or inside one beyond a limit
    fold_named,
};
inline constexpr size_t routes = 8;

/// For each event. Those of a route other than `usual` are on top of it, and may be negative.
struct route_cost {
    u64 inner[max_events + 1] = {}; // falls into the call's own counts
    u64 outer[max_events + 1] = {}; // falls into those of the calls around it
};

/// Shared by all threads that have the same sources, and never changed once they can see it.
struct cost_table {
    u64 sources = 0;         // a hash of them
    u64 groups_measured = 0; // bits; a group that is off the PMU cannot be measured
    bool measured[2] = {};   // unarmed, armed
    route_cost costs[2][routes];
    u64 retry[max_events + 1] = {}; // of a group's snapshot
    const cost_table* older = nullptr;

    [[nodiscard]] const route_cost& of(bool armed, route taken) const noexcept {
        return costs[armed ? 1 : 0][static_cast<size_t>(taken)];
    }
};

inline cost_table no_costs;

PMC_DETAIL_END
