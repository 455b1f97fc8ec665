// What including pmc.hpp adds to an executable or shared object: its pointer to the runtime, and
// the call that fills that in. The first module to make the call holds the runtime.
#pragma once

#include <pmc/detail/abi/guard.hpp>

#if PMC_DETAIL_HAS_SCOPES()
#include <pmc/detail/runtime/process_life.hpp>

PMC_DETAIL_BEGIN

inline void join_runtime() noexcept;

// For scopes that begin before the module's constructor below has run.
inline void join_and_enter(site* place, void** guard, const void* frame) noexcept {
    join_runtime();
    enter_site(module_runtime(), place, *guard, {frame});
}

inline void join_and_enter_named(const char* name, void** guard, const void* frame,
                                 size_t size) noexcept {
    join_runtime();
    enter_named(module_runtime(), name, size, *guard, {frame});
}

inline void join_and_enter_every(site* place, pmc_detail_every_guard* guard, const void* frame,
                                 pmc_detail_countdown* countdown) noexcept {
    join_runtime();
    if (const auto enter = load(module_runtime().enter_every))
        enter(place, guard, frame, countdown);
}

inline constexpr pmc_detail_scope_calls unjoined{
    join_and_enter, join_and_enter_every, nullptr, nullptr, nullptr, join_and_enter_named, nullptr};
inline constexpr pmc_detail_scope_calls no_runtime{};

inline void join_runtime() noexcept {
    // Scopes are off in between: in other threads, and in the allocations made here.
    if (!replace_if(pmc_v3_module_runtime, &unjoined, &no_runtime)) return;
    const errno_guard keep_errno;
    if (load_acquire(this_process().scopes) != nullptr || start_runtime()) {
        store_release(pmc_v3_module_runtime, this_process().scopes);
    } else {
        const write_guard keep_host_safe;
        write_stream(stream::error, "pmc: memory ran out at start-up, so scopes are not counted\n");
    }
}

// Before every other static constructor, so that the report comes after their destructors.
[[gnu::constructor(101), gnu::used]] static void join_at_start() noexcept { join_runtime(); }

PMC_DETAIL_END

// NOLINTNEXTLINE(misc-definitions-in-headers): weak, so the linker keeps one for each module
__attribute__((weak, used)) const pmc_detail_scope_calls* pmc_v3_module_runtime =
    &pmc::detail::unjoined;
#endif
