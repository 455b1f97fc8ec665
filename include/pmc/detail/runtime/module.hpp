// What including pmc.hpp adds to an executable or shared object: its pointer to the runtime, the
// note that lets other modules find that, and the call that fills it in.
#pragma once

#include <pmc/detail/runtime/process_life.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

inline const entry_points& joined_runtime() noexcept;

// For scopes that begin before the module's constructor below has run.
inline u64 join_and_enter(const site* place, const void* guard, const void* stack) noexcept {
    const auto enter = enter_of(joined_runtime());
    return enter == nullptr ? 0 : enter(place, guard, stack);
}

inline u64 join_and_enter_named(const char* name, size_t size, const void* guard,
                                const void* stack) noexcept {
    const entry_points& runtime = joined_runtime();
    return enter_of(runtime) == nullptr ? 0 : runtime.enter_named(name, size, guard, stack);
}

inline constexpr entry_points unjoined{
    join_and_enter, nullptr, join_and_enter_named, nullptr, nullptr, nullptr, nullptr};

inline const entry_points& joined_runtime() noexcept {
    join_runtime(pmc_v2_module_runtime, &unjoined);
    return *load_acquire(pmc_v2_module_runtime);
}

// Before every other static constructor, so that the report comes after their destructors.
[[gnu::constructor(101), gnu::used]] static void join_at_start() noexcept { joined_runtime(); }

PMC_DETAIL_END

// NOLINTNEXTLINE(misc-definitions-in-headers): weak, so the linker keeps one for each module
__attribute__((weak, used)) const pmc::detail::entry_points* pmc_v2_module_runtime =
    &pmc::detail::unjoined;
#endif
