// A hot reading: the raw clock, the raw registers, and the ring's head if it counts page faults.
#pragma once

#include <pmc/detail/base/unroll.hpp>
#include <pmc/detail/recording/columns.hpp>

PMC_DETAIL_BEGIN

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
