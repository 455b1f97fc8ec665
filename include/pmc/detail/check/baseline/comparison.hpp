// Judges figures by the baseline, or records them there, as PMC_BASELINE_UPDATE says.
#pragma once

#include <pmc/detail/check/baseline/recording.hpp>

PMC_DETAIL_BEGIN

/// Whether the figure has fallen to the few instructions that are left of work which did not run.
inline bool is_optimised_away(const baseline_figure& found, double recorded) noexcept {
    constexpr double fewest_for_real_work = 8;
    const bool counts_instructions =
        found.is_plain_instructions() ||
        (found.counted != nullptr && is_event(*found.counted, software_event::steady_instructions));
    return counts_instructions && !found.allowance->below && found.value < recorded / 10 &&
           found.value * found.units_per_call < fewest_for_real_work &&
           found.exceeds(recorded, found.value);
}

/// One check's figures against one baseline.
class comparison {
public:
    comparison(findings& out, const figure_list& figures, baseline_in_use& used,
               std::string_view typed_path)
        : out_(out), figures_(figures), used_(used), typed_path_(typed_path) {}

    void compare(const baseline_figure& found) {
        const baseline_entry* entry = entry_for(found);
        if (entry != nullptr && (found.is_exact() || found.exceeds(found.value, entry->value)))
            judge(found, entry->value);
        else if (!found.is_exact())
            explain_missing(found);
        else
            explain_lack(found);
    }

    /// Where one cause leaves all of a call's events without counts, it is given once.
    void explain_missing(const baseline_figure& found) {
        const bool is_shared =
            found.call != nullptr && figures_.size() > 1 &&
            std::all_of(figures_.begin(), figures_.end(), [&](const baseline_figure& other) {
                return other.missing == found.missing;
            });
        if (!is_shared)
            out_.add(outcome::unmeasured, {found.heading(), found.missing});
        else if (&found == figures_.data())
            out_.add(outcome::unmeasured, {name_in(found.identity), ": ", found.missing});
    }

    /// A scope that did not run may have been left out by a filter, unless the scope around it ran.
    void judge_absent(const entry_list& absent) {
        scratch_map<bool> ran;
        for (const baseline_figure& found : figures_) ran[name_in(found.identity)] = true;
        size_t not_run = 0;
        for (const baseline_entry* entry : absent) {
            const std::string_view name = name_in(entry->identity);
            if (ran.find(name) != nullptr) continue; // it has begun or ceased to count items
            if (ran.find(name.substr(0, name.rfind(';'))) == nullptr) {
                ++not_run;
                continue;
            }
            out_.add(outcome::fail, {"a scope has vanished: no call of it ended, but ", typed_path_,
                                     " has: ", entry->line()});
            has_vanished_ = true;
            out_.note_once({"If it is gone for good, delete its lines, or record a whole run with "
                            "PMC_BASELINE_UPDATE=prune."});
        }
        if (not_run != 0) out_.note({not_run, " entries are of scopes that did not run."});
    }

    /// Scopes have no functions of their own, so this lists those of the whole run.
    void explain_scopes(const baseline_figure& whole_run) {
        if (whole_run.functions.empty() ||
            std::find(failed_.begin(), failed_.end(), whole_run.counted) == failed_.end())
            return;
        const baseline_entry* entry = used_.details.refresh().empty()
                                          ? used_.details.content().find(whole_run.identity)
                                          : nullptr;
        out_.note({whole_run.counted->name, " over the whole run:"});
        if (entry == nullptr) return list_heaviest(out_, whole_run.functions, whole_run.value);
        list_changed_functions(out_, whole_run, entry->value,
                               entry_details{entry->details}.functions);
    }

    [[nodiscard]] size_t passed() const noexcept { return passed_; }

    void advise() {
        const scratch_string command =
            scratch_concat({"run with PMC_BASELINE=", typed_path_.empty() ? "FILE" : typed_path_,
                            " PMC_BASELINE_UPDATE=",
                            has_vanished_                     ? "prune"
                            : has_changed_ || !gains_.empty() ? "1"
                                                              : "new",
                            " and commit the file"});
        if (has_changed_ || lacks_entry_)
            out_.note({"To record the new figures, ", command, '.'});
        else if (!gains_.empty())
            out_.warn({gains_, ". Until that gain is recorded, undoing it passes. To record it, ",
                       command});
    }

private:
    /// Allocations once included those of first uses. An entry from then still holds unless the
    /// call makes fewer, which may be that change and no gain.
    [[nodiscard]] const baseline_entry* entry_for(const baseline_figure& found) const {
        const baseline& file = used_.figures.content();
        const baseline_entry* entry = file.find(found.identity);
        if (entry != nullptr || found.counted == nullptr ||
            !is_event(*found.counted, software_event::allocations))
            return entry;
        entry = file.find(outdated_identity(found.identity));
        return entry != nullptr && found.value >= entry->value ? entry : nullptr;
    }

    void judge(const baseline_figure& found, double recorded) {
        const bool gained = found.gains_on(recorded, found.value);
        const bool too_low = gained && found.allowance->below;
        const bool vanished = is_optimised_away(found, recorded);
        const bool fails = found.exceeds(found.value, recorded) || too_low || vanished;
        const scratch_string how_far = found.same(found.value, recorded)
                                           ? "exactly"
                                           : distance(found.value, recorded, found.is_time());
        if (gained && !fails && gains_.empty() && found.counted != nullptr)
            append(gains_, {found.heading(), "measured ", how_far, " the baseline"});
        if (!fails) ++passed_;
        if (!fails && found.call == nullptr) return; // a program may have many scopes

        out_.add(fails ? outcome::fail : outcome::pass,
                 {found.heading(), found.is_exact() ? "measured " : "measured at least ",
                  found.show(found.value), ", which is ", how_far, " the baseline of ",
                  found.show(recorded), too_low ? "; the lower limit is " : "; the limit is ",
                  found.show(too_low ? found.floor(recorded) : found.ceiling(recorded)),
                  found.counted == nullptr
                      ? scratch_string{}
                      : scratch_concat({" (source: ", to_string(found.from), ')'}),
                  vanished ? ". So few instructions mean that the work did not run, or was "
                             "optimised away"
                           : ""});
        if (!fails) return;
        has_changed_ = true;
        if (found.counted == nullptr)
            out_.note_once({"If the number of calls varies, give it an allowance such as "
                            "'calls +50%', or call pmc::add_items in the scope."});
        explain_change(out_, found, recorded, used_.details);
        if (found.call == nullptr) failed_.push_back(found.counted);
        if (found.call == nullptr || found.value < recorded) return;
        if (found.call->peak_of_one_thread)
            out_.note_once({"Several threads were counted. If the code is unchanged, their timing "
                            "has moved the count: give it wider allowances, and OpenMP "
                            "OMP_WAIT_POLICY=passive."});
        advise_on_functions(out_, *found.counted, found.from,
                            "record the earlier code and run this one with PMC_READ=step");
        advise_on_linker(out_, *found.call, *found.counted, found.value - found.ceiling(recorded));
    }

    void explain_lack(const baseline_figure& found) {
        constexpr size_t most_shown = 3;
        const baseline& file = used_.figures.content();
        const baseline_entry wanted{found.identity, found.value, {}, {}};
        lacks_entry_ = true;
        // The scope's cost per call has an entry too, so it decides the outcome.
        if (found.counted == nullptr)
            return out_.note_once({"The number of calls is not gated until it is recorded."});
        if (const baseline_entry* outdated = file.find(outdated_identity(found.identity)))
            return out_.add(outcome::unmeasured,
                            {found.heading(),
                             ("this event has changed its meaning since the entry was recorded, so "
                              "record it again. The old entry is kept but not compared: "),
                             outdated->line()});
        out_.add(outcome::unmeasured, {found.heading(), typed_path_,
                                       typed_path_.empty()      ? "PMC_BASELINE names no file"
                                       : used_.figures.exists() ? " has no such entry"
                                                                : " does not exist",
                                       "; the entry would be: ", wanted.line()});
        const entry_list others = file.starting_with(without_key(found.identity));
        for (size_t at = 0; at < std::min(others.size(), most_shown); ++at)
            out_.note({"  under another key, so not comparable: ", others[at]->line()});
    }

    findings& out_;
    const figure_list& figures_;
    baseline_in_use& used_;
    std::string_view typed_path_;
    scratch_vector<const event*> failed_; // of scopes
    size_t passed_ = 0;
    bool has_changed_ = false;
    bool has_vanished_ = false;
    bool lacks_entry_ = false;
    scratch_string gains_; // the first figure that gained beyond its allowance
};

/// Returns what kept the baseline from being read or written, in which case `out` does not hold.
inline scratch_string compare_or_record(findings& out, const baseline_settings& settings,
                                        const figure_list& figures, const program_entries& scopes) {
    const locked_state<baselines_in_use> baselines;
    baseline_in_use& used = baselines->at(settings.path());
    const baseline_update update = settings.update;
    for (const baseline_figure& found : figures) used.note_figure(found, update);
    const bool writes = update != baseline_update::none &&
                        std::any_of(figures.begin(), figures.end(),
                                    [](const baseline_figure& found) { return found.is_exact(); });
    std::optional<locked_file> lock;
    scratch_string error =
        writes ? used.figures.refresh(lock.emplace(used.figures.path())) : used.figures.refresh();
    if (!error.empty()) return error;

    comparison compared{out, figures, used, settings.typed_path};
    baseline_in_use::new_lines lines;
    for (const baseline_figure& found : figures) {
        const bool is_new =
            used.figures.content().find(found.identity) == nullptr || used.has_written(found);
        const bool records = update >= baseline_update::all || (writes && is_new);
        if (!records)
            compared.compare(found);
        else if (found.is_exact())
            used.record(out, found, settings.typed_path, lines);
        else
            compared.explain_missing(found);
    }
    if (!scopes.suffixes.empty()) {
        for (const baseline_figure& whole_run : scopes.whole_run) {
            compared.explain_scopes(whole_run);
            if (writes && (update >= baseline_update::all || !lines.figures.empty()))
                used.record_whole_run(whole_run, lines);
        }
        const entry_list absent = scopes.absent_from(figures, used.figures.content());
        if (update < baseline_update::all) {
            compared.judge_absent(absent);
            out.note(
                {compared.passed(), " of ", figures.size(), " figures are within their limits."});
        } else if (!absent.empty()) {
            out.note({absent.size(), " entries are of scopes that did not run. ",
                      update == baseline_update::all
                          ? "They are kept; PMC_BASELINE_UPDATE=prune deletes them."
                          : "They are deleted when the program exits."});
        }
    }
    compared.advise();
    return writes ? used.save(out, *lock, lines) : scratch_string{};
}

inline void apply_baseline(findings& out, const figure_list& figures,
                           const program_entries& scopes) {
    const baseline_settings settings;
    if (settings.update == baseline_update::unknown)
        return out.add(outcome::fail,
                       {"PMC_BASELINE_UPDATE is '", setting_view("PMC_BASELINE_UPDATE"),
                        "', but it takes only 1 or 0, new or prune"});
    if (settings.update != baseline_update::none && settings.typed_path.empty())
        return out.add(outcome::fail,
                       {"PMC_BASELINE_UPDATE is set, but PMC_BASELINE names no file"});
    for (const baseline_figure& found : figures)
        if (found.is_exact() && found.counted != nullptr && found.from != source::step)
            out.remark_on_count(*found.counted, found.never_moved);

    const write_guard keep_host_safe;
    findings applied = out;
    const scratch_string error = compare_or_record(applied, settings, figures, scopes);
    if (error.empty())
        out = std::move(applied);
    else
        out.add(outcome::fail, {error});
}

PMC_DETAIL_END
