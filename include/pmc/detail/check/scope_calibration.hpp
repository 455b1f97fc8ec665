// Empty scopes of each shape, for finding out what one costs.
#pragma once

#include <pmc/detail/scopes/thread/observation.hpp>
#include <pmc/scope.hpp>

PMC_DETAIL_BEGIN

/// The module that holds a check may not have included <pmc/pmc.hpp>, and so may have no pointer to
/// the runtime.
struct checking_module {
    static inline const pmc_detail_scope_calls* found = nullptr;

    PMC_DETAIL_GUARD static const pmc_detail_scope_calls& runtime() noexcept {
        return *PMC_DETAIL_LOAD(found);
    }
};

using empty_scope = exported::basic_scope<checking_module>;

inline site calibration_site{
    PMC_DETAIL_NEEDS_SLOW_PATH, "calibration", 11, "", PMC_DETAIL_NAMED_BY_TEXT, 1};

/// One scope, or with `Twice` two in a row.
template <bool Named, bool Twice>
void run_empty_scopes(void* runtime) {
    if (runtime == nullptr) return; // once here, since a real scope has no such test
    store(checking_module::found, static_cast<const entry_points*>(runtime));
    if constexpr (Named) {
        { const empty_scope first{"calibration", {PMC_DETAIL_FRAME()}}; }
        if constexpr (Twice) const empty_scope second{"calibration", {PMC_DETAIL_FRAME()}};
    } else {
        { const empty_scope first{&calibration_site, {PMC_DETAIL_FRAME()}}; }
        if constexpr (Twice) const empty_scope second{&calibration_site, {PMC_DETAIL_FRAME()}};
    }
    compiler_barrier(); // a tail call would make the last scope a little cheaper
}

/// For each shape.
inline constexpr void (*scope_calibrations[scope_shapes][2])(void*) = {
    {run_empty_scopes<false, false>, run_empty_scopes<false, true>},
    {run_empty_scopes<true, false>, run_empty_scopes<true, true>}};

PMC_DETAIL_END
