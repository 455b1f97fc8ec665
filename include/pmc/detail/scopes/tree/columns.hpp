// The numbers that a thread records, in the order in which readings and statistics hold them, and
// what recording adds to each.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/counters/bank.hpp>
#include <pmc/detail/counters/group_reader.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t wall_column = 0;
inline constexpr u16 no_column = 0xffff;

inline constexpr size_t max_registers = 12;
inline constexpr size_t max_hot_columns = max_registers + 3;

/// The low halves of four neighbouring columns. The compilers make SSE2 or NEON of these.
using lanes = u32 __attribute__((vector_size(16)));
inline constexpr size_t lane_count = 4;

/// A block is as many columns as there are lanes.
constexpr size_t blocks_for(size_t columns) noexcept {
    return (columns + lane_count - 1) / lane_count;
}
inline constexpr size_t max_hot_blocks = blocks_for(max_hot_columns);

/// Counters come first, and then three time columns for each group (see time_column).
///
/// The first few counters are *hot*: wall-time, the registers, and the ring's task-clock and page
/// faults. The others stand still for as long as no user page changes, so the hot path reads only
/// the hot ones. A group's running time is kept less wall-time, which makes it stand still too.
struct column_layout {
    size_t hot = 1;
    size_t counters = 1;
    size_t size = 1;
    size_t registers = 0;
    bool has_ring = false;
    bool has_task_clock = false; // among the hot ones
    bool has_page_faults = false;
    u16 latency = no_column; // a counter that only tasks have
    u16 preempted = no_column;
    u16 times_of[2 * max_events + 2] = {}; // for each counter, its group's first time column, or 0

    // For each event of the list.
    size_t events = 0;
    u16 column_of[max_events + 1] = {};
    u16 own_time_of[max_events + 1] = {}; // a counter of time on the core types that have it, or 0
    source sources[max_events + 1] = {};
    int errors[max_events + 1] = {};

    u16 in_bank[max_columns] = {}; // for each column, its place in the bank's reading
    u64 identity = 0;              // equal for threads whose statistics can be added up

    /// Puts a reading of the bank in the order of the columns.
    PMC_DETAIL_INLINE void convert(const u64* from_bank, u64* reading) const noexcept {
        for (size_t column = 0; column < size; ++column)
            reading[column] = from_bank[in_bank[column]];
        for (size_t times = counters; times < size; times += time_columns)
            reading[times + running_column] -= reading[wall_column];
    }
};

/// Whether the hot path can read all that the bank counts, while its groups are on the PMU.
inline bool needs_no_system_call(const counter_bank& bank) noexcept {
    size_t registers = 0;
    for (size_t index = 0; index < bank.event_count(); ++index) {
        const source from = bank.source_of(index);
        if (from == source::user_page)
            ++registers;
        else if (from != source::none && from != source::ring && from != source::clock)
            return false;
    }
    return registers <= max_registers && !bank.counts_in_software();
}

inline void lay_out_columns(column_layout& layout, const counter_bank& bank) noexcept {
    layout.events = bank.event_count();
    layout.size = 0;
    std::fill_n(layout.column_of, layout.events, no_column);
    const auto add_column = [&](size_t in_bank) {
        layout.in_bank[layout.size] = static_cast<u16>(in_bank);
        return static_cast<u16>(layout.size++);
    };
    // An event that is named twice gets one column.
    const auto add_events = [&](source from, event_role role) {
        u16 column = no_column;
        for (size_t index = 0; index < layout.events; ++index) {
            if (bank.source_of(index) != from || bank.event_at(index).role != role) continue;
            if (column == no_column) column = add_column(index);
            layout.column_of[index] = column;
        }
        return column != no_column;
    };

    add_events(source::clock, event_role::wall_time);
    if (needs_no_system_call(bank)) {
        for (size_t at = 0; at < bank.group_count(); ++at)
            for (size_t member = 0; member < bank.group_at(at).part_size(); ++member) {
                const size_t index = bank.group_at(at).column(member);
                if (index < layout.events) layout.column_of[index] = add_column(index);
            }
        layout.registers = layout.size - 1;
        layout.has_ring = bank.software_ring().page() != nullptr;
        layout.has_task_clock = add_events(source::ring, event_role::task_clock);
        layout.has_page_faults = add_events(source::ring, event_role::page_faults);
    }
    layout.hot = layout.size;
    for (size_t index = 0; index < layout.events; ++index) {
        layout.sources[index] = bank.source_of(index);
        layout.errors[index] = bank.error_of(index);
        if (layout.sources[index] != source::none && layout.column_of[index] == no_column)
            layout.column_of[index] = add_column(index);
        if (bank.event_at(index).role == event_role::preempted_time)
            layout.preempted = layout.column_of[index];
    }
    for (size_t index = 0; index < layout.events; ++index) {
        if (bank.own_time_of(index) == 0 || bank.group_of(index) == nullptr) continue;
        size_t alike = 0;
        while (bank.group_of(alike) != bank.group_of(index) ||
               bank.event_at(alike).encoded != bank.event_at(index).encoded)
            ++alike;
        layout.own_time_of[index] =
            alike < index ? layout.own_time_of[alike] : add_column(bank.own_time_of(index));
    }
    layout.counters = layout.size;

    const auto add_times = [&](const group_reader* group, size_t first) {
        for (size_t index = 0; index < layout.events; ++index)
            if (group != nullptr ? bank.group_of(index) == group
                                 : bank.event_at(index).kind == event_kind::off_cpu)
                layout.times_of[layout.column_of[index]] = static_cast<u16>(layout.size);
        for (size_t time = 0; time < time_columns; ++time) add_column(first + time);
    };
    for (size_t at = 0; at < bank.group_count(); ++at)
        add_times(&bank.group_at(at), bank.group_at(at).times());
    if (bank.off_cpu_times() != 0) add_times(nullptr, bank.off_cpu_times());
    for (size_t index = 0; index < layout.events; ++index)
        layout.identity = mix_bits(layout.identity + layout.column_of[index] * u64{8} +
                                   static_cast<u64>(layout.sources[index]));
}

/// What recording costs. calibration.hpp measures it, and the fold takes it out.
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
    // or late; for each time that it reads the registers again; after its last reading.
    before_early,
    before_late,
    retry,
    after,
};
inline constexpr size_t cost_kinds = static_cast<size_t>(cost::after) + 1;

/// The second of a pair.
constexpr cost outer_of(cost inner) noexcept {
    return cost{static_cast<u8>(static_cast<u8>(inner) + 1)};
}

/// One kind of cost, by column. Some numbers stand for negative ones.
struct cost_row {
    const u64* first;

    u64 operator[](size_t column) const noexcept { return first[column * cost_kinds]; }
};

/// Shared by the threads that count in the same way, and never changed once they can see it. Each
/// column's costs follow it.
struct cost_table {
    lanes in_lanes[max_hot_blocks][cost_kinds]; // those of the first columns again
    const cost_table* older;
    u64 state; // see recorder::counting_state()

    static constexpr size_t bytes_for(size_t columns) noexcept {
        return sizeof(cost_table) + cost_kinds * columns * sizeof(u64);
    }
    void set(cost kind, size_t column, u64 amount) noexcept {
        const auto at = static_cast<size_t>(kind);
        reinterpret_cast<u64*>(this + 1)[column * cost_kinds + at] = amount;
        if (column < max_hot_columns)
            in_lanes[column / lane_count][at][column % lane_count] = static_cast<u32>(amount);
    }
    cost_row operator[](cost kind) const noexcept {
        return {reinterpret_cast<const u64*>(this + 1) + static_cast<size_t>(kind)};
    }
};

/// Until they are known.
struct zero_costs {
    cost_table table;
    u64 zeros[cost_kinds * max_columns];
};
inline zero_costs no_costs;

PMC_DETAIL_END
