// Atomic access to plain variables, some of which the kernel writes. <atomic> cannot express
// that in C++17, and is slow to compile in C++20.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN

template <class Value>
struct exactly {
    using type = Value;
};

#if defined(__GNUC__)
// On arm64, g++ spends an instruction on the address of each atomic access. A volatile access is
// the same load or store without it.
#if defined(__aarch64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
template <class Value>
PMC_DETAIL_INLINE Value load(const Value& from) noexcept {
    return static_cast<const volatile Value&>(from);
}
template <class Value>
PMC_DETAIL_INLINE void store(Value& to, typename exactly<Value>::type value) noexcept {
    static_cast<volatile Value&>(to) = value;
}
#else
template <class Value>
PMC_DETAIL_INLINE Value load(const Value& from) noexcept {
    Value value;
    __atomic_load(&from, &value, __ATOMIC_RELAXED); // the _n forms do not take enums
    return value;
}
template <class Value>
PMC_DETAIL_INLINE void store(Value& to, typename exactly<Value>::type value) noexcept {
    __atomic_store(&to, &value, __ATOMIC_RELAXED);
}
#endif

template <class Value>
PMC_DETAIL_INLINE Value load_acquire(const Value& from) noexcept {
    return __atomic_load_n(&from, __ATOMIC_ACQUIRE);
}
template <class Value>
PMC_DETAIL_INLINE void store_release(Value& to, typename exactly<Value>::type value) noexcept {
    __atomic_store_n(&to, value, __ATOMIC_RELEASE);
}
/// Returns the new value.
template <class Value>
PMC_DETAIL_INLINE Value atomic_add(Value& to, typename exactly<Value>::type amount) noexcept {
    return __atomic_add_fetch(&to, amount, __ATOMIC_SEQ_CST);
}
template <class Value>
PMC_DETAIL_INLINE Value exchange(Value& with, typename exactly<Value>::type value) noexcept {
    return __atomic_exchange_n(&with, value, __ATOMIC_SEQ_CST);
}
template <class Value>
PMC_DETAIL_INLINE bool replace_if(Value& in, typename exactly<Value>::type expected,
                                  typename exactly<Value>::type value) noexcept {
    return __atomic_compare_exchange(&in, &expected, &value, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

/// Orders this thread's accesses as a signal handler, or the kernel on this CPU, sees them.
PMC_DETAIL_INLINE void compiler_barrier() noexcept { __atomic_signal_fence(__ATOMIC_SEQ_CST); }

// The fences are spelt as instructions where possible, because g++ warns about
// __atomic_thread_fence under ThreadSanitizer.
PMC_DETAIL_INLINE void order_all() noexcept {
#if defined(__x86_64__)
    __asm__ volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
    __asm__ volatile("dmb ish" ::: "memory");
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

PMC_DETAIL_INLINE void order_stores() noexcept {
#if defined(__x86_64__)
    compiler_barrier();
#elif defined(__aarch64__)
    __asm__ volatile("dmb ishst" ::: "memory");
#else
    __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
}
#else
// Only reached on targets without perf, where nothing is opened and so nothing is shared.
template <class Value>
Value load(const Value& from) noexcept {
    return from;
}
template <class Value>
Value load_acquire(const Value& from) noexcept {
    return from;
}
template <class Value>
void store(Value& to, typename exactly<Value>::type value) noexcept {
    to = value;
}
template <class Value>
void store_release(Value& to, typename exactly<Value>::type value) noexcept {
    to = value;
}
template <class Value>
Value atomic_add(Value& to, typename exactly<Value>::type amount) noexcept {
    return to += amount;
}
template <class Value>
Value exchange(Value& with, typename exactly<Value>::type value) noexcept {
    const Value old = with;
    with = value;
    return old;
}
template <class Value>
bool replace_if(Value& in, typename exactly<Value>::type expected,
                typename exactly<Value>::type value) noexcept {
    return in == expected && (in = value, true);
}
inline void compiler_barrier() noexcept {}
#endif

PMC_DETAIL_END
