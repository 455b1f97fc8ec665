// pmc::check_scopes: a whole program's scopes against what they cost before.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/baseline/comparison.hpp>
#include <pmc/detail/check/limits.hpp>
#include <pmc/detail/check/measure/meter.hpp>
#include <pmc/detail/check/measure/whole_program.hpp>
#include <pmc/detail/snapshot/tally.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// The name of each row's entries.
inline std::vector<std::string> entry_names(const profile_data& profile,
                                            const std::string& prefix) {
    std::vector<std::string> names;
    for (const path_row& row : profile.rows)
        names.push_back(row.parent == no_parent
                            ? concat({prefix, escape_field(row.name)})
                            : concat({names[row.parent], ';', escape_field(row.name)}));
    return names;
}

/// Why a path's cost per call cannot be judged, or nothing.
inline std::string explain_unjudged(findings& out, const path_row& row, const count& total) {
    if (row.dropped == 0)
        return total.quality() == quality::exact ? std::string{} : explain_inexact(total);
    const auto& causes = row.dropped_by_cause;
    const auto commonest = std::max_element(causes.begin(), causes.end()) - causes.begin();
    out.forbid_skipping();
    return concat({row.dropped, " of ", row.calls + row.dropped,
                   " calls are in no count. They were dropped because ",
                   drop_cause_texts[commonest].phrase});
}

/// The figures of a program's scopes, and the entries that they stand for.
class scope_figures {
public:
    scope_figures(const profile_data& profile, const program_counts& whole,
                  std::string_view program, const char* build)
        : entries{concat({program.empty() ? "scopes" : "scopes of ", escape_field(program), ';'}),
                  {},
                  {}},
          profile_(profile), whole_(whole), functions_(whole.by_address, 0),
          names_(entry_names(profile, entries.prefix)), build_(build) {}

    figure_list figures;
    program_entries entries;

    /// For each path that has ended a call: per item if it counts items, and otherwise per call.
    void add_event(findings& out, const limit& term) {
        const size_t at = event_of(term, *profile_.list);
        baseline_figure found;
        found.allowance = &term;
        found.counted = &profile_.list->events[at];
        found.from = profile_.statuses[at].source;
        found.never_moved = profile_.statuses[at].never_moved;
        const std::string key = baseline_key(build_, found.counted, found.from);
        const std::string per_call = add_suffix(event_field(term.name), key);
        const std::string per_item = add_suffix(concat({event_field(term.name), " per item"}), key);
        if (found.from == source::step) add_whole_run(out, found, per_call);
        for (size_t index = 0; index < names_.size(); ++index) {
            const path_row& row = profile_.rows[index];
            if (row.calls == 0 && row.dropped == 0) continue;
            const count total = total_of(row.tallies[at], profile_.statuses[at]);
            const bool has_items = row.sums[path_sum::items] != 0 && row.calls != 0;
            found.identity = scratch_concat({names_[index], has_items ? per_item : per_call});
            found.unit = has_items ? " per item" : "";
            found.units_per_call = has_items ? ratio(row.sums[path_sum::items], row.calls) : 1;
            found.missing = explain_unjudged(out, row, total);
            found.value = found.is_exact() ? ratio(total.raw(), row.tallies[at].measured_calls) /
                                                 found.units_per_call
                                           : 0;
            figures.push_back(found);
        }
    }

    /// More calls of a scope show in the cost of the one around it. Where there is none, they need
    /// a figure of their own, unless items say that the input has grown.
    void add_calls(const limit& allowance) {
        const std::string suffix = add_suffix("calls", baseline_key(build_, nullptr, source::none));
        for (size_t index = 0; index < names_.size(); ++index) {
            const path_row& row = profile_.rows[index];
            u32 outer = row.parent;
            while (outer != no_parent && profile_.rows[outer].calls == 0)
                outer = profile_.rows[outer].parent;
            if (outer != no_parent || row.calls == 0 || row.sums[path_sum::items] != 0 ||
                row.dropped != 0)
                continue;
            baseline_figure& found = figures.emplace_back();
            found.allowance = &allowance;
            found.identity = scratch_concat({names_[index], suffix});
            found.value = static_cast<double>(row.calls);
        }
    }

private:
    void add_whole_run(findings& out, baseline_figure found, std::string_view suffix) {
        const software_event which = software_event_of(*found.counted);
        if (whole_.has_started_threads) {
            baseline_figure& started = figures.emplace_back(found);
            const step_end end = whole_.of_started_threads.end_of(which);
            started.identity = scratch_concat({entries.prefix, "(started threads)", suffix});
            started.value = static_cast<double>(whole_.of_started_threads.counts[which]);
            if (end != step_end::finished) started.missing = explain_step_end(end, 0);
            if (is_callables_doing(end)) out.forbid_skipping();
        }
        if ((set_of(which) & model_events) != 0) return; // the model of a scope has only totals
        found.identity = scratch_concat({entries.prefix, ';', suffix});
        found.functions = functions_.of_program(*found.counted);
        for (const function_cost& function : found.functions) found.value += function.count;
        entries.whole_run.push_back(std::move(found));
    }

    static double ratio(u64 amount, u64 per) noexcept {
        return static_cast<double>(amount) / static_cast<double>(per);
    }

    std::string add_suffix(std::string_view event, std::string_view key) {
        return entries.suffixes.emplace_back(concat({identity_suffix(event, key)}));
    }

    const profile_data& profile_;
    const program_counts& whole_;
    function_counts functions_;
    std::vector<std::string> names_;
    const char* build_;
};

/// Why the scopes have no counts of the limit's event, or nothing.
inline std::string explain_uncounted(const profile_data& profile, const limit& term) {
    const int at = find_event(*profile.list, term.event_name());
    if (at < 0) return concat({"the scopes do not count ", term.name, "; add it to PMC_EVENTS"});
    const event_status& status = profile.statuses[static_cast<size_t>(at)];
    const event& counted = profile.list->events[static_cast<size_t>(at)];
    if (counts_time(counted) && ran_translated(profile))
        return "with PMC_READ=step, times are not the program's own; gate them in a run without it";
    if (status.source != source::none || status.reason.empty()) return {};
    const bool could_step = PMC_DETAIL_COUNTS_IN_SOFTWARE() != 0 && is_user_instructions(counted) &&
                            !forces_stepping(setting_view("PMC_READ"));
    return concat(
        {status.reason, could_step ? " (or set PMC_READ=step to count in software)" : ""});
}

/// Only PMC_READ=step follows the threads that run no scope. Otherwise their CPU time gives them
/// away, but is too noisy to be compared with an entry.
inline void judge_threads_without_scopes(findings& out, const profile_data& profile,
                                         const figure_list& figures, bool were_followed,
                                         const std::optional<limit>& allowance) {
    bool misses_them = false;
    for (const baseline_figure& found : figures) {
        if (found.from == source::step && were_followed) return;
        misses_them = misses_them || is_per_thread(*found.counted);
    }
    constexpr double for_an_idle_thread = 1e6; // nanoseconds
    const auto threads = static_cast<double>(std::max<size_t>(list_threads(0).size(), 1));
    const double allowed =
        for_an_idle_thread * threads + (allowance ? allowance->above.absolute.value : 0);
    const auto used = static_cast<double>(profile.time_without_scopes);
    if (!misses_them || used <= allowed) return;
    const bool could_follow = PMC_DETAIL_COUNTS_IN_SOFTWARE() != 0 && !ran_translated(profile);
    out.forbid_skipping();
    out.add(outcome::unmeasured,
            {"threads that run no scope used ", number_with_unit(used, true),
             " of CPU time, and that work is in no count. Put it in a scope or a pmc::task",
             could_follow ? ", gate instructions with PMC_READ=step" : "",
             ", or leave it out with an allowance such as 'started-threads +1s'"});
}

inline void judge_child_processes(findings& out, const profile_data& profile,
                                  const figure_list& figures,
                                  const std::optional<limit>& allowance) {
    const auto used = static_cast<double>(profile.time_of_children);
    const auto misses_them = [](const baseline_figure& found) {
        return is_per_thread(*found.counted);
    };
    if (used <= (allowance ? allowance->above.absolute.value : 0) ||
        std::none_of(figures.begin(), figures.end(), misses_them))
        return;
    out.forbid_skipping();
    out.add(
        outcome::unmeasured,
        {"child processes used ", number_with_unit(used, true),
         (" of CPU time, and that work is in no count. Check it in those processes, and leave it "
          "out here with an allowance such as 'child-processes +1s'")});
}

inline void judge_scopes(findings& out, const profile_data& profile, const program_counts& whole,
                         std::string_view program, const resolved_limits& allowances,
                         const char* build) {
    if (profile.list == nullptr)
        return out.add(outcome::unmeasured,
                       {"the program counts no scopes: it must include <pmc/pmc.hpp>, without "
                        "PMC_DISABLE or PMC_EVENTS=off"});
    scope_figures scopes{profile, whole, program, build};
    limit on_calls; // unless the user gives one, the widest of the events' percentages
    for (const limit& term : allowances.limits) {
        const std::string uncounted = explain_uncounted(profile, term);
        if (uncounted.empty())
            scopes.add_event(out, term);
        else
            out.add(outcome::unmeasured, {term.text, ": ", uncounted});
        on_calls.above.percent = std::max(on_calls.above.percent, term.above.percent);
    }
    if (allowances.limits.empty())
        return out.add(outcome::fail, {"name an event too, as in 'instructions +2%, calls +10%'"});
    if (scopes.entries.suffixes.empty()) return;
    if (scopes.figures.empty()) out.add(outcome::unmeasured, {"no scope has ended a call"});
    judge_threads_without_scopes(out, profile, scopes.figures, whole.has_started_threads,
                                 allowances.started_threads);
    judge_child_processes(out, profile, scopes.figures, allowances.child_processes);
    const scratch_string text =
        scratch_concat({"calls +", number_text(on_calls.above.percent), '%'});
    on_calls.text = text;
    scopes.add_calls(allowances.calls ? *allowances.calls : on_calls);
    apply_baseline(out, scopes.figures, scopes.entries);
}

inline verdict check_program(std::string_view program, std::string_view text, const char* build) {
    const uncounted_work uncounted;
    const program_counts whole = count_whole_program();
    const profile_data profile = fetch_snapshot(find_runtime());
    const event_list no_events;
    const resolved_limits allowances =
        resolve_limits(text, limit_kind::allowance, profile.list ? profile.list.get() : &no_events);
    findings found;
    if (allowances.error.empty())
        judge_scopes(found, profile, whole, program, allowances, build);
    else
        found.add(outcome::fail, {allowances.error});
    if (found.outcome() != outcome::pass) store(partial_run_cause, "check_scopes did not pass");
    return found.finish();
}

PMC_DETAIL_END
