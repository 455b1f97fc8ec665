// Names are users' text: any bytes at all. This makes them safe to show, measures them, and quotes
// them for the formats that programs read.
#pragma once

#include <pmc/detail/base/text.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

struct character {
    u32 code = 0;
    u32 size = 0; // in bytes; 0 where the text is not UTF-8
};

/// Decodes the start of a text that is not empty.
inline character first_character(std::string_view text) noexcept {
    const u32 lead = static_cast<u8>(text[0]);
    if (lead < 0x80) return {lead, 1};
    const u32 size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || size > text.size()) return {};
    u32 code = lead & (0x7fU >> size);
    for (size_t at = 1; at < size; ++at) {
        const u32 next = static_cast<u8>(text[at]);
        if ((next & 0xc0) != 0x80) return {};
        code = code << 6 | (next & 0x3f);
    }
    const bool overlong = (size == 3 && code < 0x800) || (size == 4 && code < 0x10000);
    if (overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return {};
    return {code, size};
}

/// Whether a character moves the cursor, ends a line or changes the direction of the text.
constexpr bool is_control(u32 code) noexcept {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

inline void append_hex_byte(std::string& out, const char* prefix, char byte) {
    append(out, {prefix, hexadecimal_digits(static_cast<u8>(byte), 2)});
}

enum class keep_controls : u8 { all, newline, none };

/// The text as valid UTF-8, with \xNN for stray bytes, unwanted control characters and `reserved`.
inline std::string printable(std::string_view text, keep_controls kept = keep_controls::none,
                             char reserved = '\0') {
    std::string out;
    while (!text.empty()) {
        const character next = first_character(text);
        const bool allowed =
            is_control(next.code)
                ? kept == keep_controls::all || (kept == keep_controls::newline && text[0] == '\n')
                : text[0] != reserved;
        const size_t size = next.size == 0 ? 1 : next.size;
        if (allowed && next.size != 0)
            out.append(text.data(), size);
        else
            for (size_t at = 0; at < size; ++at) append_hex_byte(out, "\\x", text[at]);
        text.remove_prefix(size);
    }
    return out;
}

/// The columns that a character takes on a terminal, for the common scripts and emoji.
inline size_t columns_of(u32 code) noexcept {
    struct range {
        u32 first, last, columns;
    };
    static constexpr range unusual[] = {
        {0x300, 0x36f, 0},     {0x483, 0x489, 0},     {0x591, 0x5bd, 0},     {0x64b, 0x65f, 0},
        {0xe34, 0xe3a, 0},     {0xe47, 0xe4e, 0},     {0x1100, 0x115f, 2},   {0x1160, 0x11ff, 0},
        {0x1ab0, 0x1aff, 0},   {0x1dc0, 0x1dff, 0},   {0x200b, 0x200f, 0},   {0x20d0, 0x20ff, 0},
        {0x26a1, 0x26a1, 2},   {0x2705, 0x2705, 2},   {0x274c, 0x274c, 2},   {0x2b50, 0x2b50, 2},
        {0x3099, 0x309a, 0},   {0x2e80, 0xa4cf, 2},   {0xac00, 0xd7a3, 2},   {0xf900, 0xfaff, 2},
        {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},   {0xfeff, 0xfeff, 0},   {0xff01, 0xff60, 2},
        {0xffe0, 0xffe6, 2},   {0x1f300, 0x1f64f, 2}, {0x1f680, 0x1f6ff, 2}, {0x1f7e0, 0x1f7f0, 2},
        {0x1f900, 0x1faff, 2}, {0x20000, 0x3fffd, 2}};
    if (code < unusual[0].first) return 1;
    for (const range& next : unusual)
        if (code >= next.first && code <= next.last) return next.columns;
    return 1;
}

/// Removes from printable text as much as fits in `limit` columns, and returns the columns used.
inline size_t take_columns(std::string_view& text, size_t limit) noexcept {
    size_t used = 0;
    while (!text.empty()) {
        const character next = first_character(text);
        const size_t columns = columns_of(next.code);
        if (used + columns > limit) break;
        used += columns;
        text.remove_prefix(next.size);
    }
    return used;
}

inline size_t width_of(std::string_view text) noexcept { return take_columns(text, ~size_t{0}); }

/// Cuts the middle out of printable text that is wider than `limit`, which is at least 8.
inline std::string shortened(std::string_view text, size_t limit) {
    const size_t width = width_of(text);
    if (width <= limit) return concat({text});
    std::string_view tail = text;
    take_columns(tail, limit / 2);
    const std::string_view head{text.data(), text.size() - tail.size()};
    // A wide character may straddle the cut, hence the second try.
    const size_t excess = width - limit + 3;
    if (take_columns(tail, excess) < excess) take_columns(tail, 2);
    return concat({head, "...", tail});
}

/// Appends a JSON string. If newline is the only control character in the text, the result is also
/// a valid Prometheus label value.
inline void append_quoted(std::string& out, std::string_view text) {
    const auto is_plain = [](u8 letter) {
        return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    size_t plain = 0; // usually all of it
    while (plain < text.size() && is_plain(static_cast<u8>(text[plain]))) ++plain;
    out.push_back('"');
    out.append(text.data(), plain);
    for (const char letter : printable(text_from(text, plain), keep_controls::all)) {
        if (letter == '"' || letter == '\\' || letter == '\n')
            append(out, {'\\', letter == '\n' ? 'n' : letter});
        else if (static_cast<u8>(letter) < 0x20)
            append_hex_byte(out, "\\u00", letter);
        else
            out.push_back(letter);
    }
    out.push_back('"');
}

/// Appends the pattern with the next value in place of each $, or as a quoted string in place of
/// each @. A leading comma is dropped at the start of an array or object.
inline void fill_in(std::string& out, const char* pattern,
                    std::initializer_list<piece> values = {}) {
    if (*pattern == ',' && (out.back() == '[' || out.back() == '{')) ++pattern;
    char room[21];
    for (const piece* value = values.begin();; ++value, ++pattern) {
        const size_t plain = std::strcspn(pattern, "$@");
        out.append(pattern, plain);
        pattern += plain;
        if (value == values.end()) return;
        if (*pattern == '@')
            append_quoted(out, value->text(room));
        else
            out.append(value->text(room));
    }
}

/// A number that is not negative, with at least six significant digits.
inline std::string json_number(double value) {
    u64 exponent = 0;
    for (; value > 0 && value < 0.001; ++exponent) value *= 10;
    std::string text = decimal(value, 9);
    while (text.back() == '0' && text[text.size() - 2] != '.') text.pop_back();
    if (exponent != 0) append(text, {"e-", exponent});
    return text;
}

PMC_DETAIL_END
