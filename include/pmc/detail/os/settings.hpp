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

/// Quotes around a whole value survive in many configuration files. Those of 'a','b' stay.
inline std::string_view without_quotes(std::string_view text) noexcept {
    take_prefix(text, "\xef\xbb\xbf");
    text = trim(text);
    while (position_of(text, "\"'") == 0 && !text.empty() &&
           text.find(text[0], 1) == text.size() - 1)
        text = unquote(text);
    return text;
}

/// 1 more than the number of variables that are not pmc's, or 0 just after clearenv().
inline size_t size_of_environment() noexcept {
    size_t size = 0;
#if PMC_DETAIL_HAS_PERF()
    for (char** entry = ::environ; entry != nullptr; ++entry) {
        if (*entry == nullptr) return size + 1;
        if (std::strncmp(*entry, "PMC_", 4) != 0) ++size;
    }
#endif
    return size;
}

/// Configured and kept values form a list, newest first, and are never freed. That lets any thread
/// or signal handler read them without a lock.
struct configured_value {
    const configured_value* older;
    const char* text; // the variable, a NUL, and the value
    size_t size;
    /// 0 if it was configured. Else it is a copy from the environment, which stands in for a
    /// variable that has gone once size_of_environment() is below this.
    size_t kept_below;

    [[nodiscard]] std::string_view value() const noexcept {
        return text_from({text, size}, std::strlen(text) + 1);
    }
};

inline const configured_value* find_value(const char* variable, bool is_kept) noexcept {
    const configured_value* given = load_acquire(this_process().settings);
    while (given != nullptr &&
           ((given->kept_below != 0) != is_kept || std::strcmp(given->text, variable) != 0))
        given = given->older;
    return given;
}

/// Without spaces and quotes around it. The view stays valid until the program changes its
/// environment.
inline std::string_view setting_view(const char* variable) noexcept {
    if (const configured_value* given = find_value(variable, false)) return given->value();
    const std::string_view typed = environment_variable(variable);
    const configured_value* kept = typed.data() == nullptr ? find_value(variable, true) : nullptr;
    return kept != nullptr && size_of_environment() < kept->kept_below ? kept->value()
                                                                       : without_quotes(typed);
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

inline size_t room_for_value(const char* variable, std::string_view value) noexcept {
    return sizeof(configured_value) + std::strlen(variable) + 1 + value.size();
}

/// `memory` has room_for_value() bytes.
inline void add_value(void* memory, const char* variable, std::string_view value,
                      size_t kept_below) noexcept {
    char* text = static_cast<char*>(memory) + sizeof(configured_value);
    const size_t name_size = std::strlen(variable) + 1;
    std::memcpy(text, variable, name_size);
    std::copy(value.begin(), value.end(), text + name_size);
    auto* given =
        new (memory) configured_value{nullptr, text, name_size + value.size(), kept_below};
    do given->older = load_acquire(this_process().settings);
    while (!replace_if(this_process().settings, given->older, given));
    // Leak checkers do not look into the process's table, which is a mapping of its own.
    [[gnu::used]] static const configured_value* reachable;
    store(reachable, load_acquire(this_process().settings));
}

inline void change_setting(const char* variable, std::string_view value) {
    value = without_quotes(value);
    // An equal value in the environment is not enough, as it may go.
    if (setting_view(variable) == value &&
        (value.empty() || find_value(variable, false) != nullptr))
        return;
    add_value(::operator new(room_for_value(variable, value)), variable, value, 0);
}

/// Lets a variable's present value outlast clearenv(), which shows in the loss of half the
/// environment, and if asked unsetenv() too. For the runtime's module, which is never unloaded.
inline void keep_setting(const char* variable, bool outlasts_unsetenv) noexcept {
    // Not on the heap, which must be the same whatever variables are set.
    static u64 room[2048];
    static size_t used = 0;
    const std::string_view value = setting_view(variable);
    const size_t below = outlasts_unsetenv ? ~size_t{0} : size_of_environment() / 2 + 1;
    const configured_value* kept = find_value(variable, true);
    const bool is_known =
        kept == nullptr ? value.empty() : kept->value() == value && kept->kept_below >= below;
    if (is_known || find_value(variable, false) != nullptr) return;
    const size_t words = room_for_value(variable, value) / sizeof(u64) + 1;
    if (load(used) + words > std::size(room)) return;
    const size_t end = atomic_add(used, words);
    if (end <= std::size(room)) add_value(room + (end - words), variable, value, below);
}

PMC_DETAIL_END
