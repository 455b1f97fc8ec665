// Building and comparing text. Nothing here depends on the locale.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

PMC_DETAIL_BEGIN

/// One argument of append() or concat(): text, a character or an integer.
class piece {
public:
    piece(std::string_view text) noexcept : text_(text.data()), value_(text.size()) {}
    template <class Allocator>
    piece(const std::basic_string<char, std::char_traits<char>, Allocator>& text) noexcept
        : text_(text.data()), value_(text.size()) {}
    piece(const char* text) noexcept : piece(std::string_view{text}) {}
    piece(char letter) noexcept : value_(static_cast<u8>(letter)), kind_(kind::letter) {}
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    piece(Integer number) noexcept
        : value_(static_cast<u64>(number)),
          kind_(std::is_signed_v<Integer> ? kind::signed_number : kind::number) {}

    template <class String>
    void append_to(String& out) const {
        if (kind_ == kind::text) {
            out.append(text_, text_ + value_);
        } else if (kind_ == kind::letter) {
            out.push_back(static_cast<char>(value_));
        } else {
            const bool minus = kind_ == kind::signed_number && is_negative(value_);
            char digits[20];
            if (minus) out.push_back('-');
            out.append(digits, std::to_chars(digits, digits + 20, minus ? 0 - value_ : value_).ptr);
        }
    }

private:
    enum class kind : u8 { text, letter, number, signed_number };
    const char* text_ = nullptr;
    u64 value_ = 0; // the text's length, the letter or the number
    kind kind_ = kind::text;
};

// One call for a whole line compiles many times faster than a chain of operator+.
inline void append(std::string& out, std::initializer_list<piece> pieces) {
    for (const piece& next : pieces) next.append_to(out);
}

inline std::string concat(std::initializer_list<piece> pieces) {
    std::string out;
    append(out, pieces);
    return out;
}

inline std::string hexadecimal_digits(u64 value) {
    char digits[16];
    return {digits, std::to_chars(digits, digits + 16, value, 16).ptr};
}

/// A finite number with a point and `decimals` digits after it (at most 9). printf would
/// follow the locale, and C++ libraries before 2021 have no std::to_chars for a double.
template <class String = std::string>
String decimal(double value, int decimals) {
    u64 unit = 1;
    for (int digit = 0; digit < decimals; ++digit) unit *= 10;
    const double size = (value < 0 ? -value : value) + 0.5 / static_cast<double>(unit);
    const u64 whole = size < 1.8e19 ? static_cast<u64>(size) : largest_u64;
    String out;
    append(out, {value < 0 ? "-" : "", whole});
    if (decimals == 0) return out;
    const double rest = size < 1.8e19 ? size - static_cast<double>(whole) : 0;
    const size_t point = out.size();
    append(out, {unit + static_cast<u64>(rest * static_cast<double>(unit))});
    out[point] = '.'; // in place of the 1 that kept the leading zeros
    return out;
}

constexpr bool is_space(char letter) noexcept {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

constexpr char to_lower(char letter) noexcept {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string_view trim(std::string_view text) noexcept {
    while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    return text;
}

/// Equal but for letter case and for _ in place of -.
inline bool same_name(std::string_view left, std::string_view right) noexcept {
    const auto fold = [](char letter) { return letter == '_' ? '-' : to_lower(letter); };
    return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                      [&](char one, char other) { return fold(one) == fold(other); });
}

/// Removes from `text` all up to the first `separator`, and returns what stood before it.
inline std::string_view take_until(std::string_view& text, char separator) noexcept {
    const size_t at = text.find(separator);
    const std::string_view head{text.data(), at == std::string_view::npos ? text.size() : at};
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + 1);
    return head;
}

// A 64-bit hash that is the same in every module and release.

constexpr u64 mix_bits(u64 value) noexcept {
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    return value ^ (value >> 32);
}

inline u64 hash_text(std::string_view text) noexcept {
    u64 hash = 0x9e3779b97f4a7c15 * (text.size() + 1);
    u64 word = 0;
    if (text.size() < sizeof word) {
        for (const char letter : text) word = word << 8 | static_cast<u8>(letter);
        return mix_bits(hash + word);
    }
    const size_t last = text.size() - sizeof word; // this word may overlap the one before
    for (size_t at = 0; at < last; at += sizeof word) {
        std::memcpy(&word, text.data() + at, sizeof word);
        hash = mix_bits(hash ^ word);
    }
    std::memcpy(&word, text.data() + last, sizeof word);
    return mix_bits(hash + word);
}

PMC_DETAIL_END
