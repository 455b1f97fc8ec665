// The PMC_* variables: what configure() gave, or else the environment.
#pragma once

#include <pmc/detail/base/atomics.hpp>
#include <pmc/detail/os/environment.hpp>
#include <pmc/detail/os/process_table.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

/// One configured value. They form a list, newest first, and are never freed: that lets any
/// thread or signal handler read them without a lock.
struct configured_value {
    std::string variable;
    std::string value;
    const configured_value* older;
};

/// What entry_points::process leads to. The scope runtime extends it.
struct shared_settings {
    const configured_value* newest = nullptr;
};

/// Stands in for the runtime's in a program that has no scopes.
inline shared_settings settings_without_runtime;

inline shared_settings& settings_of(const entry_points* runtime) noexcept {
    const bool running = runtime != nullptr && runtime->process != nullptr;
    return running ? *static_cast<shared_settings*>(runtime->process) : settings_without_runtime;
}

inline std::string_view setting_in(const shared_settings& settings,
                                            const char* variable) noexcept {
    for (const auto* given = load_acquire(settings.newest); given != nullptr; given = given->older)
        if (given->variable == variable) return given->value;
    return environment_variable(variable);
}

inline std::string setting(const char* variable) {
    return concat({setting_in(settings_of(find_runtime()), variable)});
}

inline void change_setting(shared_settings& settings, const char* variable,
                                    std::string_view value) {
    if (setting_in(settings, variable) == trim(value)) return;
    auto* given = new configured_value{concat({variable}), concat({trim(value)}), nullptr};
    do given->older = load_acquire(settings.newest);
    while (!replace_if(settings.newest, given->older, given));
}

PMC_DETAIL_END
