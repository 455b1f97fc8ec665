// What recording costs. calibration.hpp measures it, and the fold takes it out.
#pragma once

#include <pmc/detail/counters/group_reader.hpp>

PMC_DETAIL_BEGIN

enum class cost : u8 {
    // In pairs: what an empty call counts of itself, and what it adds to the calls around it.
    inner,
    outer,
    named_inner, // with a run-time name
    named_outer,
    stretch_inner,
    stretch_outer,
    suspension, // what suspending and resuming a stretch adds to it
    pause,      // what any other pause for a task adds to the calls around it
    note,
    note_with_reading,
    // What the slow path adds to an entry: before its first reading, if the hot path gave up early
    // or late; for each snapshot of the registers that it takes again; after its last reading.
    before_early,
    before_late,
    retry,
    after,
};
inline constexpr size_t cost_kinds = static_cast<size_t>(cost::after) + 1;

/// Shared by the threads that count in the same way, and never changed once they can see it. A
/// number for each kind of cost and each column follows it; some stand for negative ones.
struct cost_table {
    const cost_table* older;
    u64 state; // see recorder::counting_state()
    size_t columns;

    static constexpr size_t bytes_for(size_t columns) noexcept {
        return sizeof(cost_table) + cost_kinds * columns * sizeof(u64);
    }
    u64* operator[](cost kind) noexcept {
        return reinterpret_cast<u64*>(this + 1) + static_cast<size_t>(kind) * columns;
    }
    const u64* operator[](cost kind) const noexcept { return const_cast<cost_table&>(*this)[kind]; }
};

/// Until they are known. Having no columns, it gives the same zeros for every kind.
struct zero_costs {
    cost_table table;
    u64 zeros[max_columns];
};
inline zero_costs no_costs;

PMC_DETAIL_END
