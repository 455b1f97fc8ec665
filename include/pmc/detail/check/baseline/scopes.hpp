// pmc::check_scopes: a whole program's scopes against what they cost before.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/baseline/comparison.hpp>
#include <pmc/detail/check/limits.hpp>
#include <pmc/detail/check/measure/meter.hpp>
#include <pmc/detail/snapshot/tally.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// What ends the identities of one event's entries.
struct scope_suffixes {
    std::string per_call;
    std::string per_item;
};

/// Adds a figure for each path that has ended a call: per item if it counts items, else per call.
/// `prefix` starts every name.
inline void add_scope_figures(hidden_vector<baseline_figure>& figures, const profile_data& profile,
                              size_t at, baseline_figure found, const std::string& prefix,
                              const scope_suffixes& suffixes) {
    std::vector<std::string> names(profile.rows.size());
    for (size_t index = 0; index < names.size(); ++index) {
        const path_row& row = profile.rows[index];
        names[index] = row.parent == no_parent
                           ? concat({prefix, escape_field(row.name)})
                           : concat({names[row.parent], ';', escape_field(row.name)});
        if (row.calls == 0 && row.dropped == 0) continue;
        const tally& counted = row.tallies[at];
        const count total = total_of(counted, profile.statuses[at]);
        const bool exact = total.quality() == quality::exact;
        found.identity = scratch_concat(
            {names[index], row.sums[path_sum::items] != 0 ? suffixes.per_item : suffixes.per_call});
        found.missing = exact ? std::string{} : explain_inexact(total);
        found.value =
            exact ? static_cast<double>(total.raw()) / static_cast<double>(counted.measured_calls)
                  : 0;
        found.items_per_call =
            row.sums[path_sum::items] != 0 && row.calls != 0
                ? static_cast<double>(row.sums[path_sum::items]) / static_cast<double>(row.calls)
                : 0;
        if (found.items_per_call != 0) found.value /= found.items_per_call;
        figures.push_back(found);
    }
}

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

inline void judge_scopes(findings& found, const profile_data& profile, std::string_view program,
                         const hidden_vector<limit>& allowances, const char* build) {
    if (profile.list == nullptr)
        return found.add(outcome::unmeasured,
                         {"the program counts no scopes: it must include <pmc/pmc.hpp>, without "
                          "PMC_DISABLE or PMC_EVENTS=off"});
    baseline_family family;
    append(family.prefix, {program.empty() ? "scopes" : "scopes of ", escape_field(program), ';'});
    hidden_vector<baseline_figure> figures;
    for (const limit& term : allowances) {
        const std::string uncounted = explain_uncounted(profile, term);
        if (!uncounted.empty()) {
            found.add(outcome::unmeasured, {term.text, ": ", uncounted});
            continue;
        }
        const size_t at = event_of(term, *profile.list);
        const event& counted = profile.list->events[at];
        baseline_figure common;
        common.allowance = &term;
        common.counted = &counted;
        common.from = profile.statuses[at].source;
        common.never_moved = profile.statuses[at].never_moved;
        const std::string key = baseline_key(build, counted, common.from);
        const std::string field = event_field(term.name);
        const scope_suffixes suffixes{
            concat({identity_suffix(field, key)}),
            concat({identity_suffix(concat({field, per_item_unit}), key)})};
        family.suffixes.push_back(suffixes.per_call);
        family.suffixes.push_back(suffixes.per_item);
        add_scope_figures(figures, profile, at, std::move(common), family.prefix, suffixes);
    }
    if (family.suffixes.empty()) return;
    if (figures.empty()) found.add(outcome::unmeasured, {"no scope has ended a call"});
    apply_baseline(found, figures, family);
}

inline verdict check_program(std::string_view program, std::string_view text, const char* build) {
    const uncounted_work uncounted;
    const profile_data profile = fetch_snapshot(find_runtime());
    const resolved_limits allowances =
        resolve_limits(text, limit_kind::allowance, profile.list.get());
    findings found;
    if (allowances.error.empty())
        judge_scopes(found, profile, program, allowances.limits, build);
    else
        found.add(outcome::fail, {allowances.error});
    return found.finish();
}

PMC_DETAIL_END
