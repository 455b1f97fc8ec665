// pmc::check_baseline: one call against what it cost before.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/baseline/comparison.hpp>
#include <pmc/detail/check/budget.hpp>

PMC_DETAIL_BEGIN

inline scratch_string identity_of(std::string_view name, const limit& term, const event& counted,
                                  const char* build, source from) {
    const std::string key = baseline_key(build, counted, from);
    return scratch_concat({escape_field(name), identity_suffix(event_field(term.name), key)});
}

/// As steps_needed() for a budget, with the ceilings that the stepped entries give.
inline u64 steps_for_baseline(std::string_view name, const resolved_limits& allowances,
                              const char* build, std::optional<u64> step_limit) {
    return steps_needed(allowances, step_limit, [&](const limit& term, const event& counted) {
        const baseline_settings settings;
        const scratch_string identity = identity_of(name, term, counted, build, source::step);
        if (!settings.compares() || settings.path.empty()) return no_ceiling;
        const baseline file = load_baseline(settings.path);
        const baseline_entry* entry = file.entries.find(identity);
        baseline_figure planned;
        planned.allowance = &term;
        return entry == nullptr ? no_ceiling : planned.ceiling(entry->value);
    });
}

inline baseline_figure figure_of_call(std::string_view name, const limit& term,
                                      const measured& result, const char* build) {
    const size_t at = event_of(term, *result.least.list);
    const event& counted = result.least.list->events[at];
    const count& value = result.least.values[at];
    baseline_figure found;
    found.allowance = &term;
    found.counted = &counted;
    found.call = &result;
    found.from = value.source();
    found.never_moved = data_of(value).never_moved;
    if (value.quality() == quality::exact) {
        found.value = static_cast<double>(value.raw());
    } else {
        found.missing = explain_inexact(value);
        if (is_user_instructions(counted) && result.at_least != 0) {
            found.value = static_cast<double>(result.at_least);
            found.from = source::step;
        }
    }
    found.identity = identity_of(name, term, counted, build, found.from);
    // Also when the figure will pass, so that comparing allocates as recording does.
    found.functions = heaviest_functions(result.by_address, counted, value.raw(), result.callable);
    return found;
}

inline verdict check_against_baseline(std::string_view name, std::string_view text,
                                      const subject& what, const measure_options& options,
                                      const char* build) {
    resolved_limits allowances;
    u64 step_limit = 0;
    {
        const uncounted_work uncounted;
        allowances = resolve_limits(text, limit_kind::allowance);
        if (name.empty()) allowances.error = concat({"a baseline entry needs a name"});
        if (name.size() > max_limits_size)
            allowances.error = concat({"the name is longer than ", max_limits_size, " bytes"});
        if (allowances.error.empty())
            step_limit = steps_for_baseline(name, allowances, build, options.step_limit);
    }
    if (!allowances.error.empty()) return refuse_limits(allowances.error, what, options);
    measured ran = measure_subject(allowances.events, what, options, step_limit);

    const uncounted_work uncounted;
    measured result = std::move(ran); // so that freeing it is hidden too
    findings found;
    for (const limit& term : allowances.limits)
        found.note_missing(result.least.values[event_of(term, *result.least.list)]);
    hidden_vector<baseline_figure> figures;
    figures.reserve(allowances.limits.size());
    for (const limit& term : allowances.limits)
        figures.push_back(figure_of_call(name, term, result, build));
    apply_baseline(found, figures, {});
    return found.finish();
}

PMC_DETAIL_END
