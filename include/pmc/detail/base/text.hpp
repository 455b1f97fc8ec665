// Building, cutting and comparing text. Nothing here depends on the locale.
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
    piece(std::string_view text) noexcept : text_(text.data()), size_(text.size()) {}
    template <class Allocator>
    piece(const std::basic_string<char, std::char_traits<char>, Allocator>& text) noexcept
        : text_(text.data()), size_(text.size()) {}
    piece(const char* text) noexcept : text_(text), size_(is_c_string) {}
    piece(char letter) noexcept : number_(static_cast<u8>(letter)), size_(is_letter) {}
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    piece(Integer number) noexcept
        : number_(static_cast<u64>(number)),
          size_(std::is_signed_v<Integer> ? is_signed : is_unsigned) {}

    /// The view is into `room` if the piece is not text.
    std::string_view text(char (&room)[21]) const noexcept {
        if (size_ < is_c_string) return {text_, size_};
        if (size_ == is_c_string) return text_;
        const bool minus = size_ == is_signed && is_negative(number_);
        room[0] = minus ? '-' : static_cast<char>(number_);
        if (size_ == is_letter) return {room, 1};
        const char* end =
            std::to_chars(room + (minus ? 1 : 0), room + 21, minus ? 0 - number_ : number_).ptr;
        return {room, static_cast<size_t>(end - room)};
    }

private:
    /// These stand in place of a size.
    enum : size_t { is_c_string = ~size_t{3}, is_letter, is_signed, is_unsigned };
    union {
        const char* text_;
        u64 number_;
    };
    size_t size_;
};

/// One call for a whole line compiles many times faster than a chain of operator+.
template <class String>
void append(String& out, std::initializer_list<piece> pieces) {
    char room[21];
    for (const piece& next : pieces) out.append(next.text(room));
}

template <class String = std::string>
String concat(std::initializer_list<piece> pieces) {
    String out;
    append(out, pieces);
    return out;
}

/// With zeros in front up to `width` digits.
inline std::string hexadecimal_digits(u64 value, size_t width = 0) {
    char digits[16];
    const auto size =
        static_cast<size_t>(std::to_chars(digits, digits + 16, value, 16).ptr - digits);
    return std::string(saturating_subtract(width, size), '0').append(digits, size);
}

/// A finite number with a point and `decimals` digits after it (at most 9).
template <class String = std::string>
String decimal(double value, int decimals) {
    char digits[320];
    const char* end =
        std::to_chars(digits, std::end(digits), value, std::chars_format::fixed, decimals).ptr;
    return String(digits, static_cast<size_t>(end - digits));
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

/// In a name, letter case does not matter, and _ may stand for -.
constexpr char plain_letter(char letter) noexcept { return letter == '_' ? '-' : to_lower(letter); }

inline bool same_name(std::string_view left, std::string_view right) noexcept {
    size_t at = 0;
    if (left.size() != right.size()) return false;
    while (at < left.size() && plain_letter(left[at]) == plain_letter(right[at])) ++at;
    return at == left.size();
}

/// Removes from `text` all up to the first `separator`, and returns what stood before it.
inline std::string_view take_until(std::string_view& text, char separator) noexcept {
    const size_t at = text.find(separator);
    const std::string_view head{text.data(), at == std::string_view::npos ? text.size() : at};
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + 1);
    return head;
}

/// The part of `text` before `end`, which is at most its size.
constexpr std::string_view text_before(std::string_view text, size_t end) noexcept {
    return {text.data(), end};
}

/// The part of `text` from `start`, which is at most its size.
constexpr std::string_view text_from(std::string_view text, size_t start) noexcept {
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
    if (text.size() < prefix.size() || !same_name(text_before(text, prefix.size()), prefix))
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

/// Trims, and takes off a byte order mark and a pair of quotes.
inline std::string_view unquote(std::string_view text) noexcept {
    take_prefix(text, "\xef\xbb\xbf");
    text = trim(text);
    const bool quoted =
        text.size() >= 2 && (text[0] == '\'' || text[0] == '"') && text.back() == text[0];
    return quoted ? trim({text.data() + 1, text.size() - 2}) : text;
}

constexpr u64 mix_bits(u64 value) noexcept {
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    return value ^ (value >> 32);
}

/// The same in every module and release.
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
