// What a program asks of the scope runtime: snapshot(), configure() and reset().
#pragma once

#include <pmc/profile.hpp>

PMC_DETAIL_API_BEGIN

/// The PMC_* variables, in code. A field that is left empty keeps its value.
struct options {
    std::optional<std::string> events{};       ///< PMC_EVENTS
    std::optional<std::string> output{};       ///< PMC_OUTPUT
    std::optional<std::string> read{};         ///< PMC_READ
    std::optional<bool> trace{};               ///< PMC_TRACE
    std::optional<std::string> baseline{};     ///< PMC_BASELINE
    std::optional<bool> baseline_update{};     ///< PMC_BASELINE_UPDATE
    std::optional<std::string> baseline_key{}; ///< PMC_BASELINE_KEY
    std::optional<std::string> unmeasured{};   ///< PMC_UNMEASURED
    std::optional<std::string> sample{};       ///< PMC_SAMPLE
    std::optional<std::string> report_every{}; ///< PMC_REPORT_EVERY
    std::optional<std::string> labels{};       ///< PMC_LABELS
    std::optional<bool> sample_stacks{};       ///< PMC_SAMPLE_STACKS
};

/// Overrides the environment. Changing `events`, `read` or tracing also does what reset()
/// does.
PMC_DETAIL_API void configure(const options& given);

#if PMC_DETAIL_HAS_SCOPES()
/// All calls that have ended so far, merged over threads. Any thread may call it at any time,
/// though not from a signal handler. If memory runs out it throws std::bad_alloc, and may be
/// called again.
PMC_DETAIL_API profile snapshot();

/// Forgets all counts so far. The caller's open scopes count from now; those open on other
/// threads are dropped.
PMC_DETAIL_API void reset();
#endif

// These stand in where scopes are compiled out. Their namespace lets files that are built with and
// without PMC_DISABLE be linked together.
#if PMC_DETAIL_HAS_SCOPES()
namespace disabled {
#else
inline namespace disabled {
#endif
PMC_DETAIL_API profile snapshot();
inline void reset() {}
} // namespace disabled

PMC_DETAIL_API_END
