// The small pieces that event text is made of: words, numbers and patterns.
#pragma once

#include <pmc/detail/base/text.hpp>

PMC_DETAIL_BEGIN

/// The part of `text` before `end`, which is at most its size.
constexpr std::string_view before(std::string_view text, size_t end) noexcept {
    return {text.data(), end};
}

/// The part of `text` from `start`, which is at most its size.
constexpr std::string_view from(std::string_view text, size_t start) noexcept {
    return {text.data() + start, text.size() - start};
}

/// Where one of `letters` first stands in `text`, or the size of `text`.
inline size_t position_of(std::string_view text, const char* letters) noexcept {
    return std::min(text.find_first_of(letters), text.size());
}

inline bool has_any(std::string_view text, const char* letters) noexcept {
    return position_of(text, letters) < text.size();
}

/// Removes `prefix` from `text` if it stands there, as same_name() sees it.
inline bool take_prefix(std::string_view& text, std::string_view prefix) noexcept {
    if (text.size() < prefix.size() || !same_name(before(text, prefix.size()), prefix))
        return false;
    text.remove_prefix(prefix.size());
    return true;
}

/// Tables hold the spellings of one thing in one string, the usual one first, between spaces.
inline std::string_view first_word(std::string_view words) noexcept {
    return take_until(words, ' ');
}

inline bool is_among(std::string_view name, const char* spellings) noexcept {
    for (std::string_view words = spellings; !words.empty();)
        if (same_name(name, take_until(words, ' '))) return true;
    return false;
}

/// False unless `text` is all digits of that base, and fits.
inline bool read_digits(std::string_view text, int base, u64& value) noexcept {
    const char* end = text.data() + text.size();
    value = 0;
    const std::from_chars_result result = std::from_chars(text.data(), end, value, base);
    return result.ec == std::errc{} && result.ptr == end;
}

/// A decimal number, or a hexadecimal one after 0x.
inline bool read_integer(std::string_view text, u64& value) noexcept {
    const int base = take_prefix(text, "0x") ? 16 : 10;
    return read_digits(text, base, value);
}

/// Matches a name against a pattern with * and ?, as same_name() sees letters.
inline bool matches_pattern(std::string_view name, std::string_view pattern) noexcept {
    size_t at = 0;
    size_t next = 0;
    size_t after_star = 0;
    size_t star_took = 0;
    while (at < name.size()) {
        const bool more = next < pattern.size();
        if (more && pattern[next] == '*') {
            after_star = ++next;
            star_took = at;
        } else if (more &&
                   (pattern[next] == '?' || same_name({&pattern[next], 1}, {&name[at], 1}))) {
            ++next;
            ++at;
        } else if (after_star != 0) {
            next = after_star;
            at = ++star_took;
        } else {
            return false;
        }
    }
    while (next < pattern.size() && pattern[next] == '*') ++next;
    return next == pattern.size();
}

PMC_DETAIL_END
