// What is kept beside a baseline to explain its failures.
//
// The fields after an entry's value are "cpu FEATURES", "part COUNT NAME" for each part of
// estimated-cycles, and "COUNT FUNCTION" for each of the heaviest functions. An entry has one line,
// so that a merge cannot mix two entries' functions.
#pragma once

#include <pmc/detail/check/baseline/figure.hpp>
#include <pmc/detail/check/baseline/file.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

inline constexpr size_t functions_kept = 200;

inline bool has_word(std::string_view words, std::string_view word) noexcept {
    while (!words.empty())
        if (take_until(words, ' ') == word) return true;
    return false;
}

/// Whether a value of GLIBC_TUNABLES, such as glibc.cpu.hwcaps=-AVX2,-ERMS, masks a feature.
inline bool tunables_mask(std::string_view tunables, std::string_view feature) noexcept {
    while (!tunables.empty()) {
        std::string_view values = take_until(tunables, ':');
        if (take_until(values, '=') != "glibc.cpu.hwcaps") continue;
        while (!values.empty()) {
            const std::string_view value = take_until(values, ',');
            if (value.substr(0, 1) == "-" && same_name(value.substr(1), feature)) return true;
        }
    }
    return false;
}

/// Words for the C library's version, and for those of the CPU's features by which libraries choose
/// among routines. `with_model` adds the CPU's family and model, for events such as cycles.
inline scratch_string cpu_features(bool with_model) {
    constexpr std::string_view notable[] = {
        "ssse3",    "sse4_2",   "avx",  "avx2", "fma",  "bmi2",   "adx", "avx512f",
        "avx512bw", "avx512vl", "erms", "fsrm", "rtm",  "sha_ni", "aes", "vaes",
        "atomics",  "crc32",    "sha2", "sve",  "sve2", "mops"};
    scratch_string info;
    read_file_start("/proc/cpuinfo", 8192, info); // enough for the first CPU

    scratch_string words;
    const std::string_view flags = system_field(info, "flags");
    const std::string_view present = flags.empty() ? system_field(info, "Features") : flags;
    for (const std::string_view feature : notable)
        if (has_word(present, feature) &&
            !tunables_mask(environment_variable("GLIBC_TUNABLES"), feature))
            append(words, {' ', feature});
    if (with_model && !system_field(info, "cpu family").empty())
        append(words, {" family-", system_field(info, "cpu family"), "-model-",
                       system_field(info, "model")});
#if defined(_CS_GNU_LIBC_VERSION)
    char library[32] = {};
    ::confstr(_CS_GNU_LIBC_VERSION, library, sizeof library);
    std::replace(std::begin(library), std::end(library), ' ', '-');
    append(words, {' ', library});
#endif
    return scratch_string{trim(words)};
}

/// The words of `these` that `those` lacks.
inline scratch_string words_only_in(std::string_view these, std::string_view those) {
    scratch_string only;
    while (!these.empty()) {
        const std::string_view word = take_until(these, ' ');
        if (!has_word(those, word)) append(only, {only.empty() ? "" : " ", word});
    }
    return only;
}

inline void compare_features(findings& out, const baseline_figure& found,
                             std::string_view recorded) {
    const scratch_string here = cpu_features(depends_on_cpu(*found.counted));
    const scratch_string lost = words_only_in(recorded, here);
    const scratch_string gained = words_only_in(here, recorded);
    if (lost.empty() && gained.empty()) return;
    out.note_once({"The CPU's features or the C library differ from the recording's (",
                   lost.empty() ? "" : "only there: ", lost,
                   lost.empty() || gained.empty() ? "" : "; ",
                   gained.empty() ? "" : "only here: ", gained,
                   ("). Libraries choose their routines by these, so the code may be unchanged. "
                    "PMC_BASELINE_KEY gives each kind of runner entries of its own.")});
}

/// Page faults and the like have no functions, and do not depend on the CPU's features.
inline bool has_details(const baseline_figure& found) noexcept {
    return found.counted != nullptr &&
           (depends_on_cpu(*found.counted) || found.counted->role == event_role::instructions ||
            found.from == source::step);
}

inline scratch_string details_of(const baseline_figure& found, std::string_view features) {
    scratch_string fields = scratch_concat({field_separator, "cpu ", features});
    for (const function_cost& part : found.parts)
        append(fields, {field_separator, "part ", entry_number(part.count), ' ', part.name});
    for (size_t at = 0; at < std::min(found.functions.size(), functions_kept); ++at)
        append(fields, {field_separator, entry_number(found.functions[at].count), ' ',
                        found.functions[at].name});
    return fields;
}

struct entry_details {
    std::string_view features;
    function_costs parts;
    function_costs functions;

    explicit entry_details(std::string_view fields) {
        while (take_prefix(fields, field_separator)) {
            std::string_view field = fields.substr(0, fields.find(field_separator));
            fields.remove_prefix(field.size());
            function_costs& costs = take_prefix(field, "part ") ? parts : functions;
            written_number count;
            if (take_prefix(field, "cpu "))
                features = trim(field);
            else if (take_number(field, count))
                costs.push_back({std::string{trim(field)}, count.times_ten_to(0)});
        }
    }
};

/// A function, or a part of estimated-cycles, in the recording and now.
struct cost_change {
    std::string_view name;
    double before = 0;
    double after = 0;
    bool is_new = false;     // to the recording's list
    bool is_bounded = false; // that list was cut short, and `before` is the most it can have been

    [[nodiscard]] double growth() const noexcept { return after - before; }
};

/// Those that grew most come first.
inline hidden_vector<cost_change> changes_between(const function_costs& before,
                                                  const function_costs& after) {
    const double unlisted = before.size() < functions_kept ? 0 : before.back().count;
    std::map<std::string_view, size_t> positions;
    hidden_vector<cost_change> changes;
    for (const function_cost& cost : after) {
        positions[cost.name] = changes.size();
        changes.push_back(
            {cost.name, std::min(unlisted, cost.count), cost.count, true, unlisted != 0});
    }
    for (const function_cost& cost : before) {
        const size_t at = positions.try_emplace(cost.name, changes.size()).first->second;
        if (at == changes.size()) changes.push_back({cost.name});
        changes[at] = {cost.name, cost.count, changes[at].after};
    }
    sort_by(changes, [](const cost_change& left, const cost_change& right) {
        return left.growth() > right.growth();
    });
    return changes;
}

/// Rows of changes that add up to the change of the whole figure.
class change_table {
public:
    change_table(findings& out, double before, double after)
        : out_(out), rest_{{}, before, after} {}

    /// Lists changes from `first` on, while they go the way of `sign`.
    template <class Iterator>
    void list(const char* heading, Iterator first, Iterator last, double sign, size_t most) {
        for (size_t row = 0; row < most && first != last && sign * first->growth() >= smallest;
             ++row, ++first) {
            if (row == 0 && heading != nullptr)
                out_.note({right_aligned({"growth"}), right_aligned({"before"}),
                           right_aligned({"after"}), "  ", heading});
            add_row(*first);
            rest_.before -= first->before;
            rest_.after -= first->after;
        }
    }

    void end_with(const char* others) {
        rest_.name = others;
        if (std::abs(rest_.before) >= smallest || std::abs(rest_.after) >= smallest) add_row(rest_);
    }

private:
    static constexpr double smallest = 0.005; // that shows with two decimals

    void add_row(const cost_change& change) {
        const double growth = std::abs(change.growth()) < smallest ? 0 : change.growth();
        out_.note({right_aligned({growth > 0 ? "+" : "", number_text(growth, 2)}),
                   right_aligned({change.is_bounded ? "<=" : "", number_text(change.before, 2)}),
                   right_aligned({number_text(change.after, 2)}), "  ", change.name});
    }

    findings& out_;
    cost_change rest_;
};

inline void list_changed_parts(findings& out, const baseline_figure& found, double recorded,
                               const function_costs& before) {
    hidden_vector<cost_change> changes = changes_between(before, found.parts);
    const char* heading = "parts of the estimate, in cycles";
    const bool any_grew = changes[0].growth() > 0;
    change_table table{out, recorded, found.value};
    table.list(heading, changes.begin(), changes.end(), 1, changes.size());
    table.list(any_grew ? nullptr : heading, changes.rbegin(), changes.rend(), -1, changes.size());
    table.end_with("all other parts");
}

inline void list_changed_functions(findings& out, const baseline_figure& found, double recorded,
                                   const function_costs& before) {
    const hidden_vector<cost_change> changes = changes_between(before, found.functions);
    change_table table{out, recorded, found.value};
    table.list("functions that grew most", changes.begin(), changes.end(), 1, functions_listed);
    table.list("functions that shrank most", changes.rbegin(), changes.rend(), -1, 3);
    table.end_with(other_functions);
    if (found.value < recorded) return;

    if (changes[0].is_new && changes[0].name.find("+0x") != std::string_view::npos)
        out.note_once({"A function without a symbol is known by its address, so it seems new "
                       "whenever its file has been rebuilt."});
    if (found.is_plain_instructions()) advise_on_allocator(out, found.functions, changes[0].name);
}

/// Suggests a warm-up if the growth is in functions that no event of the check has in its details.
inline void advise_on_first_use(findings& out, const baseline_figure& found,
                                const function_costs& before, const baseline& details) {
    if (found.call == nullptr || found.call->warmed_up) return;
    const entry_list of_check =
        details.starting_with(scratch_concat({name_in(found.identity), field_separator}));
    double in_new_functions = 0;
    double in_all = 0;
    for (const cost_change& change : changes_between(before, found.functions)) {
        const scratch_string field_end = scratch_concat({' ', change.name, field_separator});
        const auto lists_it = [&](const baseline_entry* entry) {
            return scratch_concat({entry->details, field_separator}).find(field_end) !=
                   scratch_string::npos;
        };
        in_all += std::abs(change.growth());
        if (change.is_new && std::none_of(of_check.begin(), of_check.end(), lists_it))
            in_new_functions += change.growth();
    }
    // A first use also calls functions that the recording ran as well.
    if (of_check.empty() || in_new_functions < 0.75 * in_all) return;
    out.note_once({"The growth is in functions that the recording never ran. If that is a first "
                   "use, for which other code had paid then, ",
                   found.test == nullptr ? "set measure_options::warm_up."
                                         : "warm_up cannot help a whole test: record each test in "
                                           "a process of its own, as ctest runs them."});
}

/// Adds what the details tell about a figure that failed against `recorded`.
inline void explain_change(findings& out, const baseline_figure& found, double recorded,
                           baseline_file& details) {
    if (!has_details(found)) return;
    const scratch_string error = details.refresh();
    const baseline_entry* entry = error.empty() ? details.content().find(found.identity) : nullptr;
    // A merge or an edit may have changed one file without the other.
    const bool is_current = entry != nullptr && found.same(entry->value, recorded);
    const entry_details before{is_current ? entry->details : std::string_view{}};
    if (!before.parts.empty() && !found.parts.empty())
        list_changed_parts(out, found, recorded, before.parts);
    if (!found.functions.empty() && (!before.functions.empty() || recorded == 0)) {
        list_changed_functions(out, found, recorded, before.functions);
        advise_on_first_use(out, found, before.functions, details.content());
    } else if (!found.functions.empty() && found.value > recorded) {
        list_heaviest(out, found.functions, found.value);
        out.note_once({"To see which functions grew, record the earlier code again and commit ",
                       details.path(), " too."});
        if (found.is_plain_instructions())
            advise_on_allocator(out, found.functions, found.functions[0].name);
    }
    if (!error.empty()) out.note_once({"No details: ", error});
    if (is_current) compare_features(out, found, before.features);
}

PMC_DETAIL_END
