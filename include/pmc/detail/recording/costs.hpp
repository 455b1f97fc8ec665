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

/// One kind of cost, by column. Some numbers stand for negative ones.
struct cost_row {
    const u64* first;

    PMC_DETAIL_INLINE u64 operator[](size_t column) const noexcept {
        return first[column * cost_kinds];
    }
    /// The second of a pair.
    [[nodiscard]] PMC_DETAIL_INLINE cost_row outer() const noexcept { return {first + 1}; }
};

/// Shared by the threads that count in the same way, and never changed once they can see it. Each
/// column's costs follow it.
struct cost_table {
    const cost_table* older;
    u64 state; // see recorder::counting_state()

    static constexpr size_t bytes_for(size_t columns) noexcept {
        return sizeof(cost_table) + cost_kinds * columns * sizeof(u64);
    }
    void set(cost kind, size_t column, u64 amount) noexcept {
        reinterpret_cast<u64*>(this + 1)[column * cost_kinds + static_cast<size_t>(kind)] = amount;
    }
    PMC_DETAIL_INLINE cost_row operator[](cost kind) const noexcept {
        // As one address, from which each column is a fixed step.
        return {reinterpret_cast<const u64*>(as_loaded(reinterpret_cast<std::uintptr_t>(this + 1) +
                                                       static_cast<size_t>(kind) * sizeof(u64)))};
    }
};

/// Until they are known.
struct zero_costs {
    cost_table table;
    u64 zeros[cost_kinds * max_columns];
};
inline zero_costs no_costs;

PMC_DETAIL_END
