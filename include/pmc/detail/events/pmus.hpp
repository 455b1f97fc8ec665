// The PMUs that sysfs describes.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/events/words.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <vector>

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

/// Whether a name in event text stands for this PMU: "imc" does for uncore_imc_0 and the rest.
inline bool stands_for_pmu(std::string_view typed, std::string_view pmu) noexcept {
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
inline double read_scale(std::string_view text) noexcept {
    const size_t mark = position_of(text, "eE");
    double value = 0;
    i64 exponent = 0;
    bool after_point = false;
    for (const char letter : before(text, mark)) {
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
        if (!read_digits(from(text, negative ? 1 : 0), 10, power) || power > 200) return 0;
        exponent += negative ? -static_cast<i64>(power) : static_cast<i64>(power);
    }
    double shift = 1;
    for (i64 step = exponent < 0 ? -exponent : exponent; step > 0; --step) shift *= 10;
    return exponent < 0 ? value / shift : value * shift;
}

PMC_DETAIL_END
