// Reading and writing the numbers of budgets and baselines.
#pragma once

#include <pmc/detail/check/scratch.hpp>

#include <cmath>

PMC_DETAIL_BEGIN

/// Digits and a power of ten. They are kept apart so that 1.1k is exactly 1100.
struct written_number {
    double digits = 0;
    int exponent = 0;

    [[nodiscard]] double times_ten_to(int power) const noexcept {
        const int total = exponent + power;
        double scale = 1;
        for (int left = total < 0 ? -total : total; left > 0; --left) scale *= 10;
        return total < 0 ? digits / scale : digits * scale;
    }
};

constexpr bool is_digit_at(std::string_view text, size_t at) noexcept {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

/// Removes a number such as 12, 0.5, 10'000, 10_000 or 1e6 from the front of `text`.
inline bool take_number(std::string_view& text, written_number& number) noexcept {
    constexpr int most_digits = 30;
    number = {};
    int digits = 0;
    bool after_point = false;
    size_t at = 0;
    for (; at < text.size() && digits <= most_digits; ++at) {
        const bool digit_follows = is_digit_at(text, at + 1);
        if (is_digit_at(text, at)) {
            number.digits = number.digits * 10 + (text[at] - '0');
            number.exponent -= after_point ? 1 : 0;
            ++digits;
        } else if (text[at] == '.' && !after_point && digit_follows) {
            after_point = true;
        } else if ((text[at] != '\'' && text[at] != '_') || digits == 0 || !digit_follows) {
            break;
        }
    }
    if (digits == 0 || digits > most_digits) return false;
    // A stream prints a million as 1e+06.
    const char sign = at + 1 < text.size() ? text[at + 1] : '\0';
    const size_t first = at + (sign == '+' || sign == '-' ? 2 : 1);
    if (is_digit_at(text, first) && to_lower(text[at]) == 'e') {
        int power = text[first] - '0';
        at = first + 1;
        if (is_digit_at(text, at)) power = power * 10 + (text[at++] - '0');
        number.exponent += sign == '-' ? -power : power;
    }
    text.remove_prefix(at);
    return true;
}

/// With no more decimals than it needs.
inline scratch_string figure(double value, int most_decimals = 6) {
    auto text = decimal<scratch_string>(value, most_decimals);
    while (text.back() == '0') text.pop_back();
    if (text.back() == '.') text.pop_back();
    return text;
}

/// A figure for a message. Times are given in nanoseconds.
inline scratch_string figure_with_unit(double value, bool is_time) {
    if (!is_time) return figure(value);
    constexpr const char* units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    for (; unit < 3 && value >= 1000; ++unit) value /= 1000;
    return scratch_concat({figure(value, 3), units[unit]});
}

/// Such as "101 (1.02%) over".
inline scratch_string distance(double value, double from, bool is_time) {
    const double gap = std::abs(value - from);
    scratch_string text = figure_with_unit(gap, is_time);
    if (from > 0) append(text, {" (", figure(100 * gap / from, 2), "%)"});
    append(text, {value > from ? " over" : " under"});
    return text;
}

PMC_DETAIL_END
