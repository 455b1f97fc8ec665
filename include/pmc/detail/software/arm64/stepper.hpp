// An arm64 thread cannot single-step itself, so a call that cannot be translated has no count.
#pragma once

#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/software/landmarks.hpp>
#include <pmc/detail/software/step_source.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

inline void end_single_stepping() noexcept {}

class stepper {
public:
    stepper(const software_counting&, u64, const known_functions&) noexcept {}

    static void run(bound_call call) { call.function(call.callable); }
    static void pause() noexcept {}
    static void resume() noexcept {}
    static void raise_limit(u64, u64) noexcept {}
    [[nodiscard]] static step_result result() noexcept { return {step_end::no_memory, {}, 0, {}}; }
};

PMC_DETAIL_END
#endif
