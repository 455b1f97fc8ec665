// Histogram buckets: eight to each power of two, so a bucket's middle is within 6.25% of any
// value in it. Values below 16 have a bucket each.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t bucket_limit = 496;

PMC_DETAIL_INLINE size_t bucket_of(u64 value) noexcept {
#if defined(__GNUC__)
    const u64 shift = 60 - static_cast<u64>(__builtin_clzll(value | 8));
#else
    u64 shift = 0;
    while ((value >> shift) >= 16) ++shift;
#endif
    return shift * 8 + (value >> shift);
}

constexpr u64 bucket_lowest(size_t bucket) noexcept {
    return bucket < 16 ? bucket : u64{8 + bucket % 8} << (bucket / 8 - 1);
}

constexpr u64 bucket_highest(size_t bucket) noexcept {
    return bucket + 1 < bucket_limit ? bucket_lowest(bucket + 1) - 1 : largest_u64;
}

PMC_DETAIL_END
