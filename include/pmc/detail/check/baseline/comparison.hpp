// Comparing figures with the baseline file.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/baseline/recording.hpp>

#include <optional>

PMC_DETAIL_BEGIN

/// The details beside a baseline, which are read only if a figure is over its limit.
class details_file {
public:
    explicit details_file(const std::string& path) noexcept : path_(path) {}

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

    const baseline& content() {
        if (!content_) content_ = load_baseline(path_);
        return *content_;
    }

private:
    const std::string& path_;
    std::optional<baseline> content_;
};

/// Adds a line about the figure, unless it passes and `list_passes` is false.
inline outcome compare_figure(findings& out, const baseline_figure& found, double recorded,
                              bool list_passes) {
    const double ceiling = found.ceiling(recorded);
    const bool exact = found.missing.empty();
    const bool over = found.value > ceiling + found.rounding();
    if (!exact && !over) {
        out.add(outcome::unmeasured, {found.heading(), found.missing});
        return outcome::unmeasured;
    }
    const bool collapsed = found.value < recorded / 2 - found.rounding() &&
                           recorded - found.value > found.absolute_allowance();
    const outcome judged = over || collapsed ? outcome::fail : outcome::pass;
    if (judged == outcome::pass && !list_passes) return judged;

    const bool same = found.same(found.value, recorded);
    out.add(judged,
            {found.heading(), exact ? "measured " : "measured at least ", found.show(found.value),
             ", which is ",
             same ? "exactly" : distance(found.value, recorded, counts_time(*found.counted)),
             " the baseline of ", found.show(recorded), "; the limit is ", found.show(ceiling),
             " (source: ", to_string(found.from), ')',
             collapsed ? ". Under half the baseline usually means that the work did not run, or "
                         "was optimised away"
                       : ""});
    return judged;
}

/// Shows the entries that differ from the wanted one only in their key.
inline void show_other_keys(findings& out, const baseline& file, std::string_view identity) {
    constexpr size_t most_shown = 3;
    const entry_list others =
        file.entries.starting_with(identity.substr(0, identity.rfind(" | ") + 3));
    for (size_t at = 0; at < std::min(others.size(), most_shown); ++at)
        out.note({"  under another key, so not comparable: ", others[at]->identity, " | ",
                  entry_figure(others[at]->value)});
}

inline void explain_lack(findings& out, const baseline_figure& found, const baseline& file,
                         const std::string& path) {
    if (!found.missing.empty())
        return out.add(outcome::unmeasured, {found.heading(), found.missing});
    out.add(outcome::unmeasured,
            {found.heading(), path,
             path.empty()  ? "PMC_BASELINE names no file"
             : file.exists ? " has no such entry"
                           : " does not exist",
             "; the entry would be: ", found.identity, " | ", entry_figure(found.value)});
    show_other_keys(out, file, found.identity);
}

inline void explain_failure(findings& out, const baseline_figure& found, double recorded,
                            details_file& details) {
    explain_change(out, found, recorded, details.content(), details.path());
    if (found.call == nullptr || found.value < recorded) return;
    advise_on_functions(out, *found.counted, found.from,
                        "record the earlier code and run this one with PMC_READ=step");
    advise_on_steadiness(out, *found.call, *found.counted, found.value - found.ceiling(recorded));
}

inline void explain_vanished(findings& out, const std::string& path, std::string_view identity,
                             double recorded, const hidden_vector<baseline_figure>& figures) {
    const std::string_view name = identity.substr(0, identity.find(" | "));
    const bool ran = std::any_of(figures.begin(), figures.end(), [&](const baseline_figure& found) {
        return found.name() == name;
    });
    out.add(outcome::fail, {ran ? "a scope has changed between counting items and not, and "
                                : "a scope has vanished: no call of it ended, but ",
                            path, " has: ", identity, " | ", entry_figure(recorded)});
}

inline void compare_with_baseline(findings& out, const baseline_settings& settings,
                                  hidden_vector<baseline_figure>& figures,
                                  const baseline_family& family) {
    const std::string& path = settings.path;
    const baseline file = path.empty() ? baseline{} : load_baseline(path);
    if (!file.error.empty()) return out.add(outcome::fail, {file.error});
    const bool of_scopes = !family.suffixes.empty();
    details_file details{settings.details_path};
    size_t passed = 0;
    bool recordable = false;
    for (baseline_figure& found : figures) {
        const baseline_entry* entry = file.entries.find(found.identity);
        if (entry == nullptr) {
            explain_lack(out, found, file, path);
            recordable = recordable || found.missing.empty();
            continue;
        }
        const outcome judged = compare_figure(out, found, entry->value, !of_scopes);
        if (judged == outcome::pass) ++passed;
        if (judged == outcome::fail) explain_failure(out, found, entry->value, details);
    }
    for (const baseline_entry* entry : family.vanished(file, figures))
        explain_vanished(out, path, entry->identity, entry->value, figures);
    const auto has_items = [](const baseline_figure& found) { return found.items_per_call != 0; };
    if (of_scopes)
        out.note({passed, " of ", figures.size(),
                  std::any_of(figures.begin(), figures.end(), has_items) ? " per-call and per-item"
                                                                         : " per-call",
                  " figures are within their limits."});
    if (recordable || out.outcome() == outcome::fail)
        out.note({"To record the new figures, run with PMC_BASELINE=",
                  path.empty() ? "FILE" : path.c_str(),
                  " PMC_BASELINE_UPDATE=1 and commit the file."});
}

/// Compares or records, as PMC_BASELINE_UPDATE says.
inline void apply_baseline(findings& out, hidden_vector<baseline_figure>& figures,
                           const baseline_family& family) {
    const baseline_settings settings;
    for (const baseline_figure& found : figures)
        if (found.missing.empty() && found.from != source::step)
            out.remark_on_count(*found.counted, found.never_moved);
    {
        const run_history history{settings.path, figures};
        if (settings.records()) return record_in_baseline(out, settings, figures, family, history);
        history.forget();
    }
    if (settings.compares()) return compare_with_baseline(out, settings, figures, family);
    out.add(outcome::fail, {explain_not_yes_or_no("PMC_BASELINE_UPDATE")});
}

PMC_DETAIL_END
