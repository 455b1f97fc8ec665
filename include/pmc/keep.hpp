#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_API_BEGIN

/// Stops the optimiser from deleting the work that made `value`, or what it points to.
template <class Value>
PMC_DETAIL_INLINE void keep(const Value& value) noexcept {
#if defined(__GNUC__)
    __asm__ volatile("" : : "r"(__builtin_addressof(value)) : "memory");
#else
    static const volatile void* volatile escaped = nullptr;
    escaped = &reinterpret_cast<const volatile char&>(value);
#endif
}

PMC_DETAIL_API_END
