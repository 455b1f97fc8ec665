// A small formatter for the formats that programs read: JSON and its kin.
#pragma once

#include <pmc/detail/report/user_text.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

/// Appends a JSON string. If newline is the only control character in the text, the result is also
/// a valid Prometheus label value.
inline void append_quoted(std::string& out, std::string_view text) {
    const std::string valid = printable(text, keep_controls::all);
    out.push_back('"');
    for (const char letter : valid) {
        if (letter == '"' || letter == '\\' || letter == '\n') out.push_back('\\');
        if (static_cast<u8>(letter) < 0x20 && letter != '\n')
            append_hex_byte(out, "\\u00", letter);
        else
            out.push_back(letter == '\n' ? 'n' : letter);
    }
    out.push_back('"');
}

/// Appends the pattern with the next value in place of each $, or as a quoted string in place of
/// each @. A leading comma is dropped at the start of an array or object.
inline void fill_in(std::string& out, const char* pattern,
                    std::initializer_list<piece> values = {}) {
    if (*pattern == ',' && (out.back() == '[' || out.back() == '{')) ++pattern;
    for (const piece* value = values.begin();; ++value, ++pattern) {
        const size_t plain = std::strcspn(pattern, "$@");
        out.append(pattern, plain);
        pattern += plain;
        if (value == values.end()) return;
        if (*pattern == '@')
            append_quoted(out, concat({*value}));
        else
            value->append_to(out);
    }
}

/// A number that is not negative, with at least six significant digits.
inline void append_json_number(std::string& out, double value) {
    u64 exponent = 0;
    for (; value > 0 && value < 0.001; ++exponent) value *= 10;
    append(out, {decimal(value, 9)});
    while (out.back() == '0' && out[out.size() - 2] != '.') out.pop_back();
    if (exponent != 0) fill_in(out, "e-$", {exponent});
}

inline std::string json_number(double value) {
    std::string text;
    append_json_number(text, value);
    return text;
}

PMC_DETAIL_END
