// What a program asks of the runtime: snapshot(), configure() and reset().
#pragma once

#include <pmc/profile.hpp>
#include <pmc/detail/runtime/module.hpp>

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
};

PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

inline void change_settings(shared_settings& settings, const options& given) {
    const auto text = [&](const char* variable, const std::optional<std::string>& value) {
        if (value) change_setting(settings, variable, *value);
    };
    const auto flag = [&](const char* variable, const std::optional<bool>& value) {
        if (value) change_setting(settings, variable, *value ? "1" : "");
    };
    text("PMC_EVENTS", given.events);
    text("PMC_OUTPUT", given.output);
    text("PMC_READ", given.read);
    flag("PMC_TRACE", given.trace);
    text("PMC_BASELINE", given.baseline);
    flag("PMC_BASELINE_UPDATE", given.baseline_update);
    text("PMC_BASELINE_KEY", given.baseline_key);
    text("PMC_UNMEASURED", given.unmeasured);
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

/// Changes settings if any are given, and otherwise forgets the counts.
inline void change_runtime(const entry_points& runtime, const options* given) {
    const errno_guard keep_errno;
    if (given != nullptr) change_settings(settings_of(&runtime), *given);
    process_state* process = process_of(&runtime);
    if (process == nullptr || !process->lock.lock()) return;
    if (given != nullptr)
        process->read_settings(*process);
    else
        forget_counts(*process);
    process->lock.unlock();
    process->restart_this_thread(*process);
    merge_ended_if_free(*process);
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// All calls that have ended so far, merged over threads. Any thread may call it at any time,
/// though not from a signal handler.
inline profile snapshot() { return profile{detail::take_snapshot(&detail::joined_runtime())}; }

/// Overrides the environment. Changing `events`, `read` or tracing also does what reset() does.
inline void configure(const options& given) {
    detail::change_runtime(detail::joined_runtime(), &given);
}

/// Forgets all counts so far. The caller's open scopes count from now; those open on other
/// threads are dropped.
inline void reset() { detail::change_runtime(detail::joined_runtime(), nullptr); }

#else
inline namespace disabled {

inline profile snapshot() { return profile{detail::take_snapshot(nullptr)}; }
inline void configure(const options& given) {
    detail::change_settings(detail::settings_of(detail::find_runtime()), given);
}
inline void reset() {}

} // namespace disabled
#endif

PMC_DETAIL_API_END
