// The part of a scope that is compiled into the user's function.
#pragma once

#include <pmc/detail/abi/entry_points.hpp>

// What a guard does at its call site is calibrated, so it is inlined wherever that can be forced.
// Before version 14, g++ on x86 refuses to force it into a function with target("arch=...").
#if !defined(__clang__) && __GNUC__ < 14 && (defined(__x86_64__) || defined(__i386__))
#define PMC_DETAIL_GUARD PMC_DETAIL_HIDDEN inline
#else
#define PMC_DETAIL_GUARD PMC_DETAIL_HIDDEN PMC_DETAIL_INLINE
#endif

// load(), which on x86 could not be inlined into such a function either.
#if defined(__aarch64__)
#define PMC_DETAIL_LOAD(variable) ::pmc::detail::load(variable)
#elif defined(__GNUC__)
#define PMC_DETAIL_LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#else
#define PMC_DETAIL_LOAD(variable) (variable)
#endif

#if PMC_DETAIL_HAS_SCOPES()
/// Defined by <pmc/pmc.hpp>. If the linker misses it, include that header in one file of this
/// executable or shared object, or link pmc::compiled.
extern "C" PMC_DETAIL_VISIBILITY const pmc_detail_scope_calls* pmc_v3_module_runtime;

#define PMC_DETAIL_DECLARE_GUARD(name, naming, id)                                                 \
    const ::pmc::scope PMC_DETAIL_JOIN(pmc_scope_, id)(PMC_DETAIL_SITE(name, naming, 1),           \
                                                       {PMC_DETAIL_FRAME()})
#define PMC_DETAIL_SCOPE(name, naming)                                                             \
    PMC_DETAIL_WITH_COUNTER(PMC_DETAIL_DECLARE_GUARD, name, naming)

#define PMC_DETAIL_DECLARE_EVERY_GUARD(name, period, id)                                           \
    ::pmc::detail::every_guard PMC_DETAIL_JOIN(pmc_scope_, id)(                                    \
        PMC_DETAIL_SITE(name, PMC_DETAIL_NAMED_BY_TEXT, period), {PMC_DETAIL_FRAME()},             \
        *PMC_DETAIL_COUNTDOWN())
#define PMC_DETAIL_SCOPE_EVERY(name, period)                                                       \
    PMC_DETAIL_WITH_COUNTER(PMC_DETAIL_DECLARE_EVERY_GUARD, name, period)
#else
#define PMC_DETAIL_SCOPE(name, naming) static_cast<void>(sizeof(name))
#define PMC_DETAIL_SCOPE_EVERY(name, period) static_cast<void>(sizeof(name) + (period))
#endif

PMC_DETAIL_BEGIN

struct frame_address {
    const void* value;
};

template <auto N>
struct checked_period {
    static_assert(PMC_DETAIL_IS_PERIOD(N + 0), PMC_DETAIL_PERIOD_RULE);
    static constexpr u32 value = static_cast<u32>(N);
};

PMC_DETAIL_GUARD void enter_site(const pmc_detail_scope_calls& runtime, site* place, void*& guard,
                                 frame_address frame) noexcept {
    if (const auto enter = PMC_DETAIL_LOAD(runtime.enter)) enter(place, &guard, frame.value);
}

PMC_DETAIL_GUARD void enter_named(const pmc_detail_scope_calls& runtime, const char* name,
                                  size_t size, void*& guard, frame_address frame) noexcept {
    if (PMC_DETAIL_LOAD(runtime.enter) != nullptr)
        runtime.enter_named(name, &guard, frame.value, size);
}

PMC_DETAIL_GUARD void leave_scope(const pmc_detail_scope_calls& runtime,
                                  void* const& guard) noexcept {
    if (const auto leave = PMC_DETAIL_LOAD(runtime.leave)) leave(guard, &guard);
}

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_GUARD const pmc_detail_scope_calls& module_runtime() noexcept {
    return *PMC_DETAIL_LOAD(pmc_v3_module_runtime);
}

class every_guard : pmc_detail_every_guard {
public:
    PMC_DETAIL_GUARD every_guard(site* place, frame_address frame,
                                 pmc_detail_countdown& countdown) noexcept {
        if (PMC_DETAIL_UNLIKELY(countdown.left == 0)) {
            target = reinterpret_cast<char*>(&outer) + 1;
            outer = 0;
            if (const auto enter = PMC_DETAIL_LOAD(module_runtime().enter_every))
                enter(place, this, frame.value, &countdown);
            return;
        }
        u64& mark = *reinterpret_cast<u64*>(countdown.mark - 1);
        --countdown.left;
        target = reinterpret_cast<void*>(countdown.mark);
        outer = mark;
        mark = reinterpret_cast<std::uintptr_t>(this);
    }
    every_guard(const every_guard&) = delete;
    every_guard& operator=(const every_guard&) = delete;

    PMC_DETAIL_GUARD ~every_guard() {
        const auto address = reinterpret_cast<std::uintptr_t>(target);
        if (PMC_DETAIL_UNLIKELY(address % 2 == 0)) {
            leave_scope(module_runtime(), target);
            *cell = outer;
        } else {
            *reinterpret_cast<u64*>(address - 1) = outer;
        }
    }
};
#endif

PMC_DETAIL_END
