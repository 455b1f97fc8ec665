// Fixed-width integers, and arithmetic on them that cannot overflow.
#pragma once

#include <pmc/detail/base/platform.hpp>

#include <cstddef>
#include <cstdint>

PMC_DETAIL_BEGIN

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;
using std::size_t;

inline constexpr u64 largest_u64 = ~u64{0};

#if defined(__SIZEOF_INT128__)
__extension__ using u128 = unsigned __int128;
#endif

/// value x numerator / denominator, saturating. The denominator is not 0.
inline u64 multiply_divide(u64 value, u64 numerator, u64 denominator) noexcept {
#if defined(__SIZEOF_INT128__)
    using wide = u128;
#else
    using wide = long double;
#endif
    const wide result =
        static_cast<wide>(value) * static_cast<wide>(numerator) / static_cast<wide>(denominator);
    return result >= static_cast<wide>(largest_u64) ? largest_u64 : static_cast<u64>(result);
}

/// The low 64 bits of (value x factor) >> shift, for a shift of at most 32.
PMC_DETAIL_INLINE u64 multiply_shift(u64 value, u64 factor, unsigned shift) noexcept {
#if defined(__SIZEOF_INT128__)
    return static_cast<u64>((u128{value} * factor) >> shift);
#else
    return (value >> shift) * factor + (((value & ((u64{1} << shift) - 1)) * factor) >> shift);
#endif
}

constexpr u64 saturating_subtract(u64 from, u64 amount) noexcept {
    return from > amount ? from - amount : 0;
}

/// Whether a wrapped difference stands for a negative number.
constexpr bool is_negative(u64 difference) noexcept { return difference >> 63 != 0; }

constexpr u64 at_least_zero(u64 difference) noexcept {
    return is_negative(difference) ? 0 : difference;
}

PMC_DETAIL_END
