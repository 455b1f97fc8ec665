// Comparing figures with the baseline file, or recording them in it.
#pragma once

#include <pmc/detail/check/baseline_key.hpp>
#include <pmc/detail/check/findings.hpp>
#include <pmc/detail/check/limits.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// One event of one call or scope.
struct baseline_figure {
    const limit* allowance = nullptr;
    std::string name;   // escaped
    std::string suffix; // see identity_suffix()
    double value = 0;
    bool is_time = false;
    source from = source::none;
    std::string missing; // why `value` is at best a lower bound; empty if it is exact
};

/// The entries that a set of figures stands for in full, so that any others have vanished.
struct baseline_family {
    std::string prefix;
    std::vector<std::string> suffixes;

    [[nodiscard]] bool holds(std::string_view identity) const noexcept {
        const size_t name_size = identity.find(" | ");
        if (identity.substr(0, prefix.size()) != prefix) return false;
        for (const std::string& suffix : suffixes)
            if (identity.substr(name_size) == suffix) return true;
        return false;
    }
};

inline std::string identity_of(const baseline_figure& found) {
    return concat({found.name, found.suffix});
}

inline std::string subject_in_message(const baseline_figure& found) {
    return concat({found.name, ": ", found.allowance->text, ": "});
}

/// Returns whether the figure passed.
inline bool compare_figure(findings& out, const baseline_figure& found, double recorded,
                           bool list_passes) {
    const limit& allowed = *found.allowance;
    const double ceiling = recorded + recorded * allowed.percent / 100 + allowed.bound.value;
    const bool exact = found.missing.empty();
    // The file keeps six decimals, and what it rounds away is no change.
    constexpr double rounding = 1e-6;
    const bool over = found.value > ceiling + rounding;
    if (!exact && !over) {
        out.add(outcome::unmeasured, {subject_in_message(found), found.missing});
        return false;
    }
    const bool collapsed =
        found.value < recorded / 2 - rounding && recorded - found.value > allowed.bound.value;
    if (!over && !collapsed && !list_passes) return true;

    const double gap = found.value > recorded ? found.value - recorded : recorded - found.value;
    out.add(over || collapsed ? outcome::fail : outcome::pass,
            {subject_in_message(found), exact ? "measured " : "measured at least ",
             figure_with_unit(found.value, found.is_time), ", which is ",
             gap <= rounding ? concat({"exactly"}) : distance(found.value, recorded, found.is_time),
             " the baseline of ", figure_with_unit(recorded, found.is_time), "; the limit is ",
             figure_with_unit(ceiling, found.is_time), " (source: ", to_string(found.from), ')',
             collapsed ? ". Under half the baseline usually means that the work did not run, or "
                         "was optimised away"
                       : ""});
    return !over && !collapsed;
}

inline void compare_with_baseline(findings& out, const std::string& path,
                                  const std::vector<baseline_figure>& figures,
                                  const baseline_family& family) {
    const baseline file = path.empty() ? baseline{} : load_baseline(path);
    if (!file.error.empty()) return out.add(outcome::fail, {file.error});
    const std::string lack = path.empty()  ? concat({"PMC_BASELINE names no file"})
                             : file.exists ? concat({path, " has no such entry"})
                                           : concat({path, " does not exist"});
    baseline unseen = family.suffixes.empty() ? baseline{} : file;
    size_t passed = 0;
    bool recordable = false;
    for (const baseline_figure& found : figures) {
        const auto entry = file.entries.find(identity_of(found));
        unseen.entries.erase(identity_of(found));
        if (entry != file.entries.end()) {
            if (compare_figure(out, found, entry->second.value, family.suffixes.empty())) ++passed;
        } else if (found.missing.empty()) {
            out.add(outcome::unmeasured, {subject_in_message(found), lack, "; the entry would be: ",
                                          identity_of(found), " | ", figure(found.value)});
            recordable = true;
        } else {
            out.add(outcome::unmeasured, {subject_in_message(found), found.missing});
        }
    }
    for (const auto& [identity, entry] : unseen.entries)
        if (family.holds(identity))
            out.add(outcome::fail, {"a scope has vanished: no call of it ended, but ", path,
                                    " has: ", identity, " | ", figure(entry.value)});
    if (!family.suffixes.empty())
        out.note({passed, " of ", figures.size(), " per-call figures are within their limits."});
    if (recordable || out.outcome() == outcome::fail)
        out.note({"To record the new figures, run with PMC_BASELINE=", path.empty() ? "FILE" : path,
                  " PMC_BASELINE_UPDATE=1 and commit the file."});
}

inline void record_in_baseline(findings& out, const std::string& path,
                               const std::vector<baseline_figure>& figures,
                               const baseline_family& family) {
    if (path.empty())
        return out.add(outcome::fail,
                       {"PMC_BASELINE_UPDATE is set, but PMC_BASELINE names no file"});
    bool any = false;
    for (const baseline_figure& found : figures) any = any || found.missing.empty();
    const std::string error = !any ? std::string{} : update_baseline(path, [&](baseline& file) {
        baseline unseen = family.suffixes.empty() ? baseline{} : file;
        for (const baseline_figure& found : figures) {
            unseen.entries.erase(identity_of(found));
            if (found.missing.empty()) file.entries[identity_of(found)].value = found.value;
        }
        for (const auto& entry : unseen.entries)
            if (family.holds(entry.first)) file.entries.erase(entry.first);
    });
    if (!error.empty()) return out.add(outcome::fail, {error});
    for (const baseline_figure& found : figures) {
        if (found.missing.empty())
            out.add(outcome::pass,
                    {"recorded in ", path, ": ", identity_of(found), " | ", figure(found.value)});
        else
            out.add(outcome::unmeasured, {subject_in_message(found), found.missing});
    }
}

/// Compares or records, as PMC_BASELINE_UPDATE says.
inline void apply_baseline(findings& out, const std::vector<baseline_figure>& figures,
                           const baseline_family& family) {
    const std::string path = setting("PMC_BASELINE");
    const std::string update = tidy_words(setting("PMC_BASELINE_UPDATE"));
    if (update == "1" || update == "true" || update == "yes" || update == "on")
        return record_in_baseline(out, path, figures, family);
    if (update.empty() || update == "0" || update == "false" || update == "no" || update == "off")
        return compare_with_baseline(out, path, figures, family);
    out.add(outcome::fail, {"PMC_BASELINE_UPDATE is '", update, "', but it takes only 1 or 0"});
}

PMC_DETAIL_END
