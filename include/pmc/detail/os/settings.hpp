// The PMC_* variables: what configure() gave, or else the environment.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/process_table.hpp>

#include <cstdlib>
#include <cstring>
#include <optional>

PMC_DETAIL_BEGIN

/// A variable's trimmed value. Empty if it is unset, and always in a set-uid program.
inline std::string_view environment_variable(const char* name) noexcept {
#if PMC_DETAIL_HAS_PERF()
    const char* value = ::secure_getenv(name);
#else
    const char* value = std::getenv(name);
#endif
    return value == nullptr ? std::string_view{} : trim(value);
}

/// Configured values form a list, newest first, and are never freed. That lets any thread or
/// signal handler read them without a lock.
struct configured_value {
    const configured_value* older;
    const char* text; // the variable, a NUL, and the value
    size_t size;
};

/// The view stays valid until the program changes its environment.
inline std::string_view setting_view(const char* variable) noexcept {
    for (const configured_value* given = load_acquire(this_process().settings); given != nullptr;
         given = given->older)
        if (std::strcmp(given->text, variable) == 0)
            return std::string_view{given->text, given->size}.substr(std::strlen(variable) + 1);
    return environment_variable(variable);
}

inline std::string setting(const char* variable) { return std::string{setting_view(variable)}; }

/// Whether a setting's value says yes or no, of which an empty one says no. Empty for other text.
inline std::optional<bool> yes_or_no(std::string_view value) noexcept {
    if (is_among(value, "1 yes on true")) return true;
    if (value.empty() || is_among(value, "0 no off false")) return false;
    return std::nullopt;
}

/// For a variable whose value yes_or_no() does not know.
inline std::string explain_not_yes_or_no(const char* variable) {
    return concat({variable, " is '", setting_view(variable),
                   "', but it takes only 1 or 0, yes or no, on or off, true or false"});
}

inline void change_setting(const char* variable, std::string_view value) {
    if (setting_view(variable) == trim(value)) return;
    const std::string text = concat({variable, '\0', trim(value)});
    auto* memory = static_cast<char*>(::operator new(sizeof(configured_value) + text.size()));
    char* copy = memory + sizeof(configured_value);
    text.copy(copy, text.size());
    auto* given = new (memory) configured_value{nullptr, copy, text.size()};
    do given->older = load_acquire(this_process().settings);
    while (!replace_if(this_process().settings, given->older, given));
    // Leak checkers do not look into the process's table, which is a mapping of its own.
    [[gnu::used]] static const configured_value* reachable;
    store(reachable, load_acquire(this_process().settings));
}

PMC_DETAIL_END
