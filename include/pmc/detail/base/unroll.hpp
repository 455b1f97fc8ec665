// Loops that become straight-line code when their length is known at compile time.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <utility>

#if defined(__GNUC__)
#define PMC_DETAIL_LAMBDA __attribute__((always_inline))
#else
#define PMC_DETAIL_LAMBDA
#endif

PMC_DETAIL_BEGIN

/// In place of a length: it is known only at run time.
inline constexpr size_t any_size = ~size_t{0};

template <class Visit, size_t... At>
PMC_DETAIL_INLINE bool for_all_of(std::index_sequence<At...>,
                                  [[maybe_unused]] const Visit& visit) noexcept {
    return (visit(At) && ...);
}

/// Calls `visit(index)` until it returns false.
template <size_t Size, class Visit>
PMC_DETAIL_INLINE bool for_all_indexes([[maybe_unused]] size_t size, const Visit& visit) noexcept {
    if constexpr (Size != any_size) {
        return for_all_of(std::make_index_sequence<Size>{}, visit);
    } else {
        for (size_t at = 0; at < size; ++at)
            if (!visit(at)) return false;
        return true;
    }
}

template <size_t Size, class Visit>
PMC_DETAIL_INLINE void for_each_index(size_t size, const Visit& visit) noexcept {
    for_all_indexes<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA {
        visit(at);
        return true;
    });
}

PMC_DETAIL_END
