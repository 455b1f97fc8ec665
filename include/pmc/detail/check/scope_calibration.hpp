// Empty scopes of each shape, for finding out what one costs.
#pragma once

#include <pmc/detail/scopes/thread/observation.hpp>

PMC_DETAIL_BEGIN

/// Has the instructions of a pmc::scope, in a module that may not have included <pmc/pmc.hpp>. It
/// must mirror that class call for call, since an unoptimised build inlines none of them.
class empty_scope {
public:
    PMC_DETAIL_GUARD empty_scope(const char* name, frame_address frame) noexcept {
        enter_named(current_runtime(), name, unknown_size, thread_, frame);
    }
    PMC_DETAIL_GUARD empty_scope(site* place, frame_address frame) noexcept {
        enter_site(current_runtime(), place, thread_, frame);
    }
    empty_scope(const empty_scope&) = delete;
    empty_scope& operator=(const empty_scope&) = delete;
    PMC_DETAIL_GUARD ~empty_scope() {
        if (thread_ != nullptr) leave_scope(current_runtime(), thread_);
    }

    static inline const pmc_detail_scope_calls* runtime = nullptr;

private:
    PMC_DETAIL_GUARD static const pmc_detail_scope_calls& current_runtime() noexcept {
        return *PMC_DETAIL_LOAD(runtime);
    }

    void* thread_ = nullptr;
};

inline site calibration_site{PMC_DETAIL_NEEDS_SLOW_PATH, "calibration", 11, "",
                             PMC_DETAIL_NAMED_BY_TEXT};

/// One scope, or with `Twice` two in a row.
template <bool Named, bool Twice>
void run_empty_scopes(void* runtime) {
    if (runtime == nullptr) return; // once here, since a real scope has no such test
    store(empty_scope::runtime, static_cast<const entry_points*>(runtime));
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
