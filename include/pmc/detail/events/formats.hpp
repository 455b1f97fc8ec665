// Placing the values of terms in config to config3, as a PMU's format files say.
#pragma once

#include <pmc/detail/events/pmus.hpp>

PMC_DETAIL_BEGIN

struct config_words {
    u64 bits[4] = {};
    u64 given[4] = {}; // the bits that a term has decided, to 0 or 1
};

/// Where a term goes. A mask of 0 means that there is no such term.
struct config_field {
    size_t word = 0;
    u64 mask = 0;
};

/// Reads a format such as "config:0-7,32-35". A word's name alone is the whole word.
inline config_field read_format(std::string_view format) noexcept {
    std::string_view name = take_until(format, ':');
    u64 word = 0;
    if (!take_prefix(name, "config")) return {};
    if (!name.empty() && (!read_digits(name, 10, word) || word > 3)) return {};
    config_field field{static_cast<u8>(word), format.empty() ? largest_u64 : 0};
    while (!format.empty()) {
        std::string_view range = take_until(format, ',');
        u64 low = 0;
        if (!read_digits(take_until(range, '-'), 10, low)) return {};
        u64 high = low;
        if ((!range.empty() && !read_digits(range, 10, high)) || high > 63) return {};
        for (; low <= high; ++low) field.mask |= u64{1} << low;
    }
    return field;
}

inline config_field find_field(std::string_view pmu, std::string_view term) {
    if (is_among(term, "config config1 config2 config3")) return read_format(term);
    return read_format(read_pmu_file(pmu, "format/", find_pmu_file(pmu, "format", term)));
}

/// Spreads a value over the bits of a mask, lowest first. False if it does not fit.
inline bool spread_bits(u64 value, u64 mask, u64& spread) noexcept {
    spread = 0;
    for (u64 bit = 1; bit != 0; bit <<= 1) {
        if ((mask & bit) == 0) continue;
        if ((value & 1) != 0) spread |= bit;
        value >>= 1;
    }
    return value == 0;
}

/// Adds the terms of a file in events/ where the user gave none. Returns the first term that
/// cannot be placed, such as one marked ? and not given, or nothing if all is well.
inline std::string_view place_alias(std::string_view pmu, std::string_view terms,
                                    config_words& words) {
    if (terms.empty()) return "event";
    while (!terms.empty()) {
        std::string_view text = take_until(terms, ',');
        const std::string_view term = trim(take_until(text, '='));
        const config_field field = find_field(pmu, term);
        const u64 open = field.mask & ~words.given[field.word];
        u64 value = 1;
        if (field.mask == 0) return term;
        if (open == 0) continue;
        if (!text.empty() && !read_integer(trim(text), value)) return term;
        if (!spread_bits(value, field.mask, value)) return term;
        words.bits[field.word] |= value & open;
    }
    return {};
}

PMC_DETAIL_END
