// Empty scopes of each shape, for finding out what one costs.
#pragma once

#include <pmc/detail/recording/observation.hpp>

PMC_DETAIL_BEGIN

inline constexpr char calibration_name[] = "calibration";
inline constexpr site calibration_site = make_site(calibration_name, sizeof calibration_name - 1);

/// One scope, or with `Twice` two in a row. Under one of the same name, they are folded.
template <bool Named, bool Folded, bool Twice>
void run_empty_scopes(void* untyped) {
    const auto* runtime = static_cast<const entry_points*>(untyped);
    if (runtime == nullptr) return; // once here, since a real scope has no such test
    if constexpr (Folded) {
        const runtime_call outer{runtime, calibration_site};
        run_empty_scopes<Named, false, Twice>(untyped);
    } else if constexpr (Named) {
        { const runtime_call first{runtime, calibration_name}; }
        if constexpr (Twice) const runtime_call second{runtime, calibration_name};
    } else {
        { const runtime_call first{runtime, calibration_site}; }
        if constexpr (Twice) const runtime_call second{runtime, calibration_site};
    }
    compiler_barrier(); // a tail call would make the last scope a little cheaper
}

/// In the order of scope_shape.
inline constexpr void (*scope_calibrations[scope_shapes][2])(void*) = {
    {run_empty_scopes<false, false, false>, run_empty_scopes<false, false, true>},
    {run_empty_scopes<true, false, false>, run_empty_scopes<true, false, true>},
    {run_empty_scopes<false, true, false>, run_empty_scopes<false, true, true>},
    {run_empty_scopes<true, true, false>, run_empty_scopes<true, true, true>}};

PMC_DETAIL_END
