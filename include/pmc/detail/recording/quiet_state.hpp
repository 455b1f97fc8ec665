// What the hot path reads and writes.
//
// A thread is *armed* while every event is a register, the clock, or something that the ring shows
// to have stood still. A call then needs only the clock and the registers, its *lanes*, and one
// comparison proves that no page has changed. Anything else takes a detour; see detour.hpp.
#pragma once

#include <pmc/detail/counters/user_page.hpp>
#include <pmc/detail/recording/call_tree.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

inline constexpr size_t max_registers = 12;
inline constexpr size_t max_lanes = 1 + max_registers; // the clock is lane 0

// Tokens go up in fours. A frame's copy has these in its low bits, which the hot path refuses.
inline constexpr u64 token_step = 4;
inline constexpr u64 token_has_columns = 1; // the call's start is in columns, not in lanes
inline constexpr u64 token_dropped = 2;     // and already counted as such

/// In place of a stack address: the call outlives the function that began it.
inline constexpr std::uintptr_t no_stack = ~std::uintptr_t{0};

/// An open call.
struct frame {
    u64 token; // 0 above the innermost
    node* place;
    std::uintptr_t guard;
    std::uintptr_t stack;
    std::uintptr_t caller; // see caller_of()
    struct {
        u64 start;    // raw: ticks, or a register
        u64 children; // quiet calls directly inside
    } lanes[max_lanes];
    u64 traced_from; // 0 unless the call is in the trace
    bool spoiled;    // the call will be dropped
};

/// The hot path is compiled for a few usual sets of lanes.
enum class hot_shape : u8 { any, clock_and_ring, two_registers, four_registers_and_ring };
inline constexpr size_t hot_shapes = 4;

constexpr size_t registers_of(hot_shape shape) noexcept {
    constexpr size_t registers[] = {any_size, 0, 2, 4};
    return registers[static_cast<size_t>(shape)];
}

constexpr bool checks_ring(hot_shape shape) noexcept { return shape != hot_shape::two_registers; }

constexpr hot_shape shape_for(size_t registers, bool with_ring) noexcept {
    if (registers == 0) return hot_shape::clock_and_ring;
    if (registers == 2 && !with_ring) return hot_shape::two_registers;
    return registers == 4 ? hot_shape::four_registers_and_ring : hot_shape::any;
}

/// Where the hot path compares the pages' signature with what it expects. Each has its own copy,
/// so that calibration can make it give up at any one of them.
enum checkpoint : size_t { before_enter, after_enter, before_leave, after_leave, checkpoints };

inline constexpr u64 no_signature = largest_u64;

/// Stands in for the pages that a thread lacks. Never written.
inline abi::user_page absent_page;

struct quiet_state {
    PMC_DETAIL_NOINLINE quiet_state() noexcept {
        for (auto& page : pages) page = &absent_page;
        for (size_t each = 0; each < hot_shapes; ++each) distrust(static_cast<hot_shape>(each));
    }

    /// Sends the next enter and leave on a detour. Any thread may call it.
    void distrust(hot_shape which) noexcept {
        for (u64& signature : expected[static_cast<size_t>(which)]) store(signature, no_signature);
    }

    // By shape, because the events may change while a thread is armed for the old ones.
    u64 expected[hot_shapes][checkpoints];
    u64 last_token = 0;
    size_t registers = 0;
    wall_clock clock;
    const abi::user_page* ring = &absent_page;
    const abi::user_page* pages[max_registers];
    u64 register_numbers[max_registers] = {};
    struct {
        u64 inner;
        u64 outer;
        u64 mask; // of the register's width
    } lanes[max_lanes] = {};

    /// What the hot path had worked out when it gave up late on a leave.
    u64 late_values[max_lanes] = {};
    bool late_values_hold = false;
};

PMC_DETAIL_END
#endif
