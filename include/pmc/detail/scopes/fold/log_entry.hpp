// What the hot path writes down. docs/architecture.md shows how to add a kind of entry.
#pragma once

#include <pmc/detail/abi/scope_calls.h>
#include <pmc/detail/base/unroll.hpp>
#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/scopes/tree/columns.hpp>
#include <pmc/detail/scopes/tree/path.hpp>

PMC_DETAIL_BEGIN

/// Even and small, which tells them from the address of a name and leaves a bit for the slow path.
enum class entry_type : std::uintptr_t {
    end_of_log = 0, // put there by the fold
    leave = 2,
    // Notes are about the innermost call. They have no reading, but for when they fill the log.
    items = 4,
    tag = 6,
    items_with_reading = 8,
    tag_with_reading = 10,
    pause = 12,   // what is counted from here to the next entry is charged to nobody
    resume = 14,  // ends a pause, and does nothing else
    request = 16, // runs a function in the slow path; see thread_log.hpp
};

constexpr std::uintptr_t word_of(entry_type kind) noexcept {
    return static_cast<std::uintptr_t>(kind);
}

inline std::uintptr_t address_of(const void* pointer) noexcept {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

/// In place of a frame's address: the guard outlives the function that made it.
inline constexpr std::uintptr_t no_frame = ~std::uintptr_t{0};

/// On x86-64, an entry's `caller` is the return address of the guard's function. Elsewhere that has
/// no fixed place, so it is the stack pointer, which alloca may move within one function.
inline constexpr bool caller_is_exact = PMC_DETAIL_X86();

/// A reading follows each entry: one value for each of the log's columns.
struct alignas(8) log_entry {
    std::uintptr_t what;   // an entry_type or, where a call begins, the address of its scope_name
    u64 guard;             // its address; in a note, the number that was given
    std::uintptr_t frame;  // of the guard's function; the stack grows down
    std::uintptr_t caller; // tells that function from another at the same depth

    [[nodiscard]] bool is(entry_type kind) const noexcept { return what == word_of(kind); }
    [[nodiscard]] bool is_enter() const noexcept { return what > 255; }
    [[nodiscard]] bool has_reading() const noexcept {
        return !is(entry_type::items) && !is(entry_type::tag);
    }
    [[nodiscard]] const scope_name& name() const noexcept {
        return *reinterpret_cast<const scope_name*>(what);
    }

    u64* reading() noexcept { return reinterpret_cast<u64*>(this + 1); }
    [[nodiscard]] const u64* reading() const noexcept {
        return reinterpret_cast<const u64*>(this + 1);
    }

    /// `width` is the number of values in a reading.
    log_entry* next(size_t width) noexcept {
        return reinterpret_cast<log_entry*>(reading() + width);
    }
    [[nodiscard]] const log_entry* next(size_t width) const noexcept {
        return reinterpret_cast<const log_entry*>(reading() + width);
    }
};

constexpr size_t entry_bytes(size_t width) noexcept {
    return sizeof(log_entry) + width * sizeof(u64);
}

// A hot reading: the raw clock, the raw registers, and the ring's head if it counts page faults.

/// The usual sets of hot columns get straight-line code of their own. `any_size` serves the rest.
template <size_t Registers, bool WithRing>
struct hot_shape {
    static constexpr bool is_fixed = Registers != any_size;
    static constexpr size_t fixed_registers = Registers;
    static constexpr size_t fixed_columns =
        is_fixed ? 1 + Registers + (WithRing ? 2 : 0) : any_size;
    static constexpr bool may_have_ring = WithRing;

    PMC_DETAIL_INLINE static size_t registers(const column_layout& layout) noexcept {
        return is_fixed ? Registers : layout.registers;
    }
    PMC_DETAIL_INLINE static bool has_page_faults(const column_layout& layout) noexcept {
        return is_fixed ? WithRing : layout.has_page_faults;
    }
    PMC_DETAIL_INLINE static size_t columns(const column_layout& layout) noexcept {
        return is_fixed ? fixed_columns : layout.hot;
    }
    /// The number of values in a reading.
    PMC_DETAIL_INLINE static size_t width(const column_layout& layout) noexcept {
        return 1 + registers(layout) + (has_page_faults(layout) ? 1 : 0);
    }
};

using any_shape = hot_shape<any_size, true>;

/// Calls `use` with the shape that suits a layout.
template <class Use>
auto with_shape_of(const column_layout& layout, const Use& use) noexcept {
    const bool whole_ring = layout.has_task_clock && layout.has_page_faults;
    if (layout.registers == 0 && whole_ring) return use(hot_shape<0, true>{});
    if (layout.registers == 2 && whole_ring) return use(hot_shape<2, true>{});
    if (layout.registers == 4 && whole_ring) return use(hot_shape<4, true>{});
    if (layout.registers == 2 && !layout.has_ring) return use(hot_shape<2, false>{});
    return use(any_shape{});
}

/// Turns hot readings into counts.
struct hot_units {
    u64 clock_rate = u64{1} << 32;       // nanoseconds a tick, x 2^32
    u64 unused_bits[max_registers] = {}; // above each counter's width

    /// A column's count, less a base that holds until a page changes.
    template <class Shape>
    PMC_DETAIL_INLINE u64 count(const column_layout& layout, const u64* reading,
                                size_t column) const noexcept {
        return convert<Shape>(layout, column,
                              [reading](size_t at) PMC_DETAIL_LAMBDA { return reading[at]; });
    }

    /// How far it advanced between two readings.
    template <class Shape>
    PMC_DETAIL_INLINE u64 between(const column_layout& layout, const u64* from, const u64* to,
                                  size_t column) const noexcept {
        return convert<Shape>(layout, column,
                              [=](size_t at) PMC_DETAIL_LAMBDA { return to[at] - from[at]; });
    }

private:
    template <class Shape, class Value>
    PMC_DETAIL_INLINE u64 convert(const column_layout& layout, size_t column,
                                  const Value& value) const noexcept {
        const size_t registers = Shape::registers(layout);
        if (column - 1 < registers) return sign_extend(value(column), unused_bits[column - 1]);
        if (Shape::has_page_faults(layout) && column + 1 == Shape::columns(layout))
            return value(1 + registers) / ring::bytes_a_fault;
        return multiply_shift(value(0), clock_rate, 32); // task-clock runs with it
    }
};

PMC_DETAIL_END
