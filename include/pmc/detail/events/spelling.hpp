// The event names that this machine may have, vendors' included, and "did you mean": the one that
// is nearest to a mistyped name.
#pragma once

#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/events/pmus.hpp>
#include <pmc/detail/os/process_table.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// The usual spelling of every generic event. Whether the CPU has one shows only on opening it.
inline std::vector<std::string> list_generic_names() {
    std::vector<std::string> names;
    for (const u32 type :
         {abi::type_hardware, abi::type_software, abi::type_cache, type_stepped, type_off_cpu}) {
        for (u64 at = 0; at < 42; ++at) {
            const u64 cache = at / 6 | at / 2 % 3 << 8 | at % 2 << 16;
            const std::string name = generic_name({type, type == abi::type_cache ? cache : at});
            if (!name.empty()) append(names.emplace_back(), {name});
        }
    }
    append(names.emplace_back(), {first_word(wall_time_names)});
    return names;
}

/// The generic names, then each event in sysfs as pmu/name/.
inline std::vector<std::string> list_event_names() {
    std::vector<std::string> names = list_generic_names();
    for (const std::string& pmu : list_system_directory(pmu_directory))
        for (const std::string& alias : list_pmu_files(pmu, "events"))
            if (is_event_file(alias)) append(names.emplace_back(), {pmu, '/', alias, '/'});
    return names;
}

struct vendor_event {
    encoding code;
    u32 modifiers = 0; // those that the name itself holds; see names.hpp
    /// Set if the event exists but the rest of the name is wrong for it.
    const char* problem = nullptr;
    bool misspelt = false; // the problem is a unit mask or an attribute that does not exist
};

/// <pmc/adapters/libpfm.hpp> puts this in the process's table, from whichever module includes it.
struct vendor_names {
    /// Returns whether it has encoded the name.
    bool (*resolve)(const char* name, vendor_event& found) noexcept;
    /// Calls `visit` with every name that it knows.
    void (*list)(void (*visit)(void* context, const char* name) noexcept, void* context) noexcept;
};

/// Null unless the program has the adapter.
inline const vendor_names* find_vendor_names() noexcept {
    return load_acquire(this_process().vendor);
}

inline bool knows_vendor_names() noexcept { return find_vendor_names() != nullptr; }

/// Keeps the nearest of the names that it is shown, if any is near enough to be a slip.
class spelling_guess {
public:
    explicit spelling_guess(std::string_view typed) noexcept
        : typed_(typed), distance_(typed.size() / 3 + 2) {}

    void consider(std::string_view name) {
        const size_t distance = distance_to(name);
        if (distance >= distance_ || distance >= typed_.size()) return;
        distance_ = distance;
        best_ = name;
    }

    void consider_words(std::string_view words) {
        while (!words.empty()) consider(take_until(words, ' '));
    }

    void consider_files(const std::vector<std::string>& names) {
        for (const std::string& name : names)
            if (is_event_file(name)) consider(name);
    }

    void consider_vendor_names() {
        const auto consider_one = [](void* guess, const char* name) noexcept {
            runs_within_memory([&] { static_cast<spelling_guess*>(guess)->consider(name); });
        };
        if (const vendor_names* vendor = find_vendor_names()) vendor->list(consider_one, this);
    }

    /// The generic events and the metrics.
    void consider_common_names() {
        consider_files(list_generic_names());
        consider_words("cpu-cycles branch-instructions faults cs migrations topdown transaction");
        for (const metric_definition& metric : metric_table::rows) consider(metric.name);
    }

    [[nodiscard]] const std::string& best() const noexcept { return best_; }

private:
    static constexpr size_t longest = 80;

    /// The Damerau-Levenshtein distance: letters to add, drop, change or swap with a neighbour.
    [[nodiscard]] size_t distance_to(std::string_view name) const noexcept {
        if (name.size() > longest || typed_.size() > longest) return distance_;
        if (name.size() >= typed_.size() + distance_ || typed_.size() >= name.size() + distance_)
            return distance_;
        const auto same = [&](size_t row, size_t column) {
            return same_name({&typed_[row - 1], 1}, {&name[column - 1], 1});
        };
        size_t costs[3][longest + 1] = {};
        for (size_t row = 0; row <= typed_.size(); ++row) {
            size_t* now = costs[row % 3];
            const size_t* last = costs[(row + 2) % 3];
            const size_t* older = costs[(row + 1) % 3];
            for (size_t column = 0; column <= name.size(); ++column) {
                size_t cost = row + column;
                if (row > 0 && column > 0) {
                    cost = std::min({last[column - 1] + (same(row, column) ? 0 : 1),
                                     last[column] + 1, now[column - 1] + 1});
                    if (row > 1 && column > 1 && same(row, column - 1) && same(row - 1, column))
                        cost = std::min(cost, older[column - 2] + 1);
                }
                now[column] = cost;
            }
        }
        return costs[typed_.size() % 3][name.size()];
    }

    std::string_view typed_;
    size_t distance_;
    std::string best_;
};

/// What follows PMC_ in the names of pmc's variables.
inline constexpr std::string_view variable_names =
    "EVENTS OUTPUT READ TRACE SAMPLE SAMPLE_STACKS REPORT_SIGNALS REPORT_EVERY LABELS BASELINE "
    "BASELINE_UPDATE BASELINE_KEY UNMEASURED GATE GATE_FILTER";

/// The variable that PMC_`typed` is a slip for, or nothing. Others' variables may start with PMC_
/// too, so it must resemble one of pmc's, or start with a word of one.
inline std::string intended_variable(std::string_view typed) {
    spelling_guess guess{typed};
    guess.consider_words(variable_names);
    const std::string_view word = text_before(typed, position_of(typed, "_"));
    for (std::string_view names = variable_names; guess.best().empty() && !names.empty();)
        if (const std::string_view name = take_until(names, ' ');
            word.size() > 3 && name.find(word) != std::string_view::npos)
            return std::string{name};
    return guess.best();
}

/// A line of warning for each misspelt PMC_ variable in the environment. If there is none, it
/// allocates nothing, or setting PMC_BASELINE_UPDATE would change the heap that checks count on.
inline std::string explain_misspelt_variables() {
    std::string lines;
#if PMC_DETAIL_HAS_PERF()
    for (char** entry = ::environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view name{*entry, std::strcspn(*entry, "=")};
        std::string_view typed = name;
        if (!take_prefix(typed, "PMC_")) continue;
        const std::string meant = intended_variable(typed); // short enough to need no heap
        if (!meant.empty() && meant != typed)
            append(lines, {"pmc: warning: ", name, " is ignored; did you mean PMC_", meant, "?\n"});
    }
#endif
    return lines;
}

PMC_DETAIL_END
