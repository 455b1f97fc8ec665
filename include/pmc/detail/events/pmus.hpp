// The PMUs that sysfs describes, and where their format files put a term's value in config to
// config3.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <vector>

#if PMC_DETAIL_HAS_PERF()
#include <fnmatch.h>
#endif

PMC_DETAIL_BEGIN

inline constexpr const char* pmu_directory = "/sys/bus/event_source/devices/";

/// The text of a PMU's file, such as "events/" + "tsc" + ".scale".
inline std::string read_pmu_file(std::string_view pmu, const char* start,
                                 std::string_view name = {}, const char* suffix = "") {
    return read_system_file(concat({pmu_directory, pmu, '/', start, name, suffix}));
}

inline std::vector<std::string> list_pmu_files(std::string_view pmu, const char* folder) {
    return list_system_directory(concat({pmu_directory, pmu, '/', folder}));
}

/// Whether a file in events/ is an event, and not a note on one.
inline bool is_event_file(std::string_view name) noexcept {
    while (has_any(name, ".")) take_until(name, '.');
    return !is_among(name, "scale unit per-pkg snapshot");
}

/// The name of a file in a PMU's folder as sysfs spells it, or nothing. Paths are made only of
/// names found this way, never of the user's text.
inline std::string find_pmu_file(std::string_view pmu, const char* folder, std::string_view name) {
    for (const std::string& file : list_pmu_files(pmu, folder))
        if (same_name(file, name) && is_event_file(file)) return file;
    return {};
}

/// A PMU's number for perf_event_attr.type. False if it is not readable.
inline bool read_pmu_type(std::string_view pmu, u32& type) {
    u64 number = 0;
    const bool found = read_integer(read_pmu_file(pmu, "type"), number);
    type = static_cast<u32>(number);
    return found;
}

struct pmu_set {
    std::vector<std::string> names;
    /// The core PMUs by rising type, which puts Intel's P-cores first.
    size_t cores = 0;
    std::string_view core_names[max_core_types];
    u32 core_types[max_core_types] = {};

    /// Looks at the machine, and tells the list of its core types if it has several.
    explicit pmu_set(event_list& list) : names(list_system_directory(pmu_directory)) {
        for (const std::string& name : names) add_if_core(name);
        if (cores < 2) return;
        list.core_types.assign(core_types, core_types + cores);
        list.is_intel_hybrid = core_names[0] == "cpu_core";
    }
    pmu_set(const pmu_set&) = delete;
    pmu_set& operator=(const pmu_set&) = delete;

    /// The position among the core PMUs of the one with this type, or -1.
    [[nodiscard]] int core_of(u32 type) const noexcept {
        for (size_t at = 0; at < cores; ++at)
            if (core_types[at] == type) return static_cast<int>(at);
        return -1;
    }

private:
    void add_if_core(std::string_view name) {
        std::string_view rest = name;
        if (cores == max_core_types || take_prefix(rest, "uncore_")) return; // a server has 100
        if (!is_among(name, "cpu cpum_cf") && read_pmu_file(name, "cpus").empty()) return;
        u32 type = 0;
        if (!read_pmu_type(name, type)) return;
        size_t at = cores++;
        for (; at > 0 && core_types[at - 1] > type; --at) {
            core_types[at] = core_types[at - 1];
            core_names[at] = core_names[at - 1];
        }
        core_types[at] = type;
        core_names[at] = name;
    }
};

/// Matches a name in sysfs or tracefs against a pattern with * and ?, as same_name() sees letters.
inline bool matches_pattern(std::string_view name, std::string_view pattern) {
#if PMC_DETAIL_HAS_PERF()
    const auto plain = [](std::string_view text) {
        std::string letters{text};
        for (char& letter : letters) letter = plain_letter(letter);
        return letters;
    };
    // No name has the characters at which fnmatch() would start a set, or stop.
    return pattern.find_first_of("[\0", 0, 2) == std::string_view::npos &&
           ::fnmatch(plain(pattern).c_str(), plain(name).c_str(), FNM_NOESCAPE) == 0;
#else
    return same_name(name, pattern);
#endif
}

/// Whether a name in event text stands for this PMU: "imc" does for uncore_imc_0 and the rest.
inline bool stands_for_pmu(std::string_view typed, std::string_view pmu) {
    do {
        std::string_view rest = pmu;
        u64 number = 0;
        if (matches_pattern(pmu, typed)) return true;
        if (take_prefix(rest, typed) && take_prefix(rest, "_") && read_digits(rest, 10, number))
            return true;
    } while (take_prefix(pmu, "uncore_"));
    return false;
}

/// A number such as 2.3e-10 from a .scale file, whatever the locale. 0 if it is not one.
/// libc++ has no std::from_chars for a double before release 20.
inline double read_scale(std::string_view text) noexcept {
    const size_t mark = position_of(text, "eE");
    double value = 0;
    i64 exponent = 0;
    bool after_point = false;
    for (const char letter : text_before(text, mark)) {
        if (letter == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (letter < '0' || letter > '9') return 0;
        value = value * 10 + (letter - '0');
        if (after_point) --exponent;
    }
    if (mark < text.size()) {
        text.remove_prefix(mark + 1);
        const bool negative = !take_prefix(text, "+") && text.size() > 1 && text[0] == '-';
        u64 power = 0;
        if (!read_digits(text_from(text, negative ? 1 : 0), 10, power) || power > 200) return 0;
        exponent += negative ? -static_cast<i64>(power) : static_cast<i64>(power);
    }
    double shift = 1;
    for (i64 left = exponent < 0 ? -exponent : exponent; left > 0; --left) shift *= 10;
    return exponent < 0 ? value / shift : value * shift;
}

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
