// What is kept beside a baseline to explain its failures.
//
// The file has the baseline's own format and repeats its entries. The comments above an entry hold
// the details: "# cpu FEATURES", and "# COUNT FUNCTION" for each of the heaviest functions.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/baseline/figure.hpp>
#include <pmc/detail/check/function_costs.hpp>
#include <pmc/detail/check/scratch.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <algorithm>
#include <charconv>

PMC_DETAIL_BEGIN

// What about a machine can change the counts of one and the same program.

inline bool has_word(std::string_view words, std::string_view word) noexcept {
    while (!words.empty())
        if (take_until(words, ' ') == word) return true;
    return false;
}

/// Whether a value of GLIBC_TUNABLES, such as glibc.cpu.hwcaps=-AVX2,-ERMS, hides a feature.
inline bool tunables_hide(std::string_view tunables, std::string_view feature) noexcept {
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
            !tunables_hide(environment_variable("GLIBC_TUNABLES"), feature))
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

inline scratch_string features_for(const baseline_figure& found) {
    return cpu_features(depends_on_cpu(*found.counted));
}

/// Page faults and the like have no functions, and do not depend on the CPU's features.
inline bool has_details(const baseline_figure& found) noexcept {
    return depends_on_cpu(*found.counted) || found.counted->role == event_role::instructions ||
           found.from == source::step;
}

/// Brings the details into line with `recorded`, which the caller has locked and has just given
/// the figures. Returns what went wrong.
inline std::string record_details(const std::string& path, const baseline& recorded,
                                  const hidden_vector<baseline_figure>& figures) {
    if (std::none_of(figures.begin(), figures.end(), has_details)) return {};
    return update_baseline(path, [&](baseline& details) {
        details.first_comments = "# pmc writes this file to explain failures of the baseline "
                                 "beside it. Commit both.\n";
        for (const baseline_entry* entry : details.entries.all())
            if (recorded.entries.find(entry->identity) == nullptr)
                details.entries.erase(entry->identity);
        const scratch_string features[] = {cpu_features(false), cpu_features(true)};
        for (const baseline_figure& found : figures) {
            if (!found.missing.empty() || !has_details(found)) continue;
            const baseline_entry* kept = recorded.entries.find(found.identity);
            if (kept == nullptr || kept->value != found.value) continue;
            baseline_entry& entry = details.entries[found.identity];
            entry.value = found.value;
            entry.comments =
                scratch_concat({"# cpu ", features[depends_on_cpu(*found.counted) ? 1 : 0], '\n'});
            for (const function_cost& function : found.functions)
                append(entry.comments, {"# ", function.count, ' ', function.name, '\n'});
        }
    });
}

/// Refers to the comments that it was read from.
struct entry_details {
    std::string_view features;
    std::map<std::string_view, u64> functions;
    u64 unlisted = 0; // the most that a function may have had without being listed

    explicit entry_details(std::string_view comments) {
        while (!comments.empty()) {
            std::string_view line = trim(take_until(comments, '\n').substr(1));
            const std::string_view first = take_until(line, ' ');
            u64 count = 0;
            if (first == "cpu")
                features = trim(line);
            else if (std::from_chars(first.data(), first.data() + first.size(), count).ec ==
                     std::errc{})
                functions[trim(line)] = unlisted = count;
        }
        if (functions.size() < functions_kept) unlisted = 0;
    }

    [[nodiscard]] u64 count_of(std::string_view function) const {
        const auto found = functions.find(function);
        return found == functions.end() ? unlisted : found->second;
    }
};

inline void list_growth(findings& out, const baseline_figure& found, const entry_details& before) {
    const auto growth = [&](const function_cost& function) {
        return saturating_subtract(function.count, before.count_of(function.name));
    };
    hidden_vector<function_cost> grown = found.functions;
    sort_by(grown,
            [&](const auto& left, const auto& right) { return growth(left) > growth(right); });
    for (size_t at = 0; at < std::min(grown.size(), functions_listed); ++at) {
        const function_cost& function = grown[at];
        if (growth(function) == 0) break;
        if (at == 0)
            out.note({right_aligned({"growth"}), right_aligned({"before"}),
                      right_aligned({"after"}), "  functions that grew most",
                      found.missing.empty() ? "" : ", up to where counting stopped"});
        const bool bounded = before.unlisted != 0 && before.functions.count(function.name) == 0;
        out.note({right_aligned({'+', growth(function)}),
                  right_aligned({bounded ? "<=" : "", before.count_of(function.name)}),
                  right_aligned({function.count}), "  ", function.name});
    }
    if (grown.empty() || growth(grown[0]) == 0) return;
    if (grown[0].name.find("+0x") != std::string::npos &&
        before.functions.count(grown[0].name) == 0)
        out.note_once({"A function without a symbol is known by its address, so it seems new "
                       "whenever its file has been rebuilt."});
    if (is_user_instructions(*found.counted)) advise_on_allocator(out, grown);
}

inline void compare_features(findings& out, const baseline_figure& found,
                             std::string_view recorded) {
    const scratch_string here = features_for(found);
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

/// Adds what `details`, read from `path`, tell about a figure that failed against `recorded`.
inline void explain_change(findings& out, const baseline_figure& found, double recorded,
                           const baseline& details, const std::string& path) {
    if (!has_details(found)) return;
    const bool grew = found.value > recorded;
    const baseline_entry* entry = details.entries.find(found.identity);
    // A merge or an edit may have changed one file without the other.
    const bool current =
        details.error.empty() && entry != nullptr && found.same(entry->value, recorded);
    const entry_details before{current ? entry->comments : std::string_view{}};
    if (grew && !before.functions.empty()) {
        list_growth(out, found, before);
    } else if (grew && !found.functions.empty()) {
        list_heaviest(out, found.functions);
        out.note_once({"To see which functions grew, record the earlier code again and commit ",
                       path, " too."});
        if (is_user_instructions(*found.counted)) advise_on_allocator(out, found.functions);
    }
    if (!details.error.empty()) out.note_once({"No details: ", details.error});
    if (current) compare_features(out, found, before.features);
}

PMC_DETAIL_END
