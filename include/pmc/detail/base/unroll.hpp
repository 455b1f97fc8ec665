// Loops that become straight-line code when their length is known at compile time.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if defined(__GNUC__)
#define PMC_DETAIL_LAMBDA __attribute__((always_inline))
#else
#define PMC_DETAIL_LAMBDA
#endif

PMC_DETAIL_BEGIN

/// In place of a length: it is known only at run time.
inline constexpr size_t any_size = ~size_t{0};

/// Calls `step(index)` until it returns false.
template <size_t Size, size_t From = 0, class Step>
PMC_DETAIL_INLINE bool for_all_indexes([[maybe_unused]] size_t size,
                                       [[maybe_unused]] const Step& step) noexcept {
    if constexpr (Size == any_size) {
        for (size_t at = 0; at < size; ++at)
            if (!step(at)) return false;
    } else if constexpr (From < Size) {
        return step(From) && for_all_indexes<Size, From + 1>(size, step);
    }
    return true;
}

template <size_t Size, class Step>
PMC_DETAIL_INLINE void for_each_index(size_t size, const Step& step) noexcept {
    for_all_indexes<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA {
        step(at);
        return true;
    });
}

PMC_DETAIL_END
