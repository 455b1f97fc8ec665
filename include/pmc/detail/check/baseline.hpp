// pmc::check_baseline: one call against what it cost before.
#pragma once

#include <pmc/detail/check/budget.hpp>
#include <pmc/detail/check/comparison.hpp>

#include <vector>

PMC_DETAIL_BEGIN

inline baseline_figure figure_of_call(std::string_view name, const limit& term,
                                      const measured& result, const char* build) {
    const size_t at = event_of(term, *result.least.list);
    const event& counted = result.least.list->events[at];
    const count& value = result.least.values[at];
    baseline_figure found;
    found.allowance = &term;
    found.name = escape_field(name);
    found.is_time = counts_time(counted);
    found.from = value.source();
    if (value.quality() == quality::exact) {
        found.value = static_cast<double>(value.raw());
    } else {
        found.missing = explain_inexact(value);
        if (is_user_instructions(counted) && result.at_least != 0) {
            found.value = static_cast<double>(result.at_least);
            found.from = source::step;
        }
    }
    found.suffix =
        identity_suffix(event_field(term.name), baseline_key(build, counted, found.from));
    return found;
}

inline verdict check_against_baseline(std::string_view name, std::string_view text,
                                      const subject& what, const measure_options& options,
                                      const char* build) {
    resolved_limits allowances;
    {
        const hidden_work hidden;
        allowances = resolve_limits(text, limit_kind::allowance);
        if (name.empty()) allowances.error = concat({"a baseline entry needs a name"});
        if (name.size() > max_limits_size)
            allowances.error = concat({"the name is longer than ", max_limits_size, " bytes"});
    }
    if (!allowances.error.empty()) return refuse_limits(allowances.error, what, options);
    measured ran = measure_subject(allowances.events, what, options, options.step_limit);

    const hidden_work hidden;
    const measured result = std::move(ran); // so that freeing it is hidden too
    std::vector<baseline_figure> figures;
    figures.reserve(allowances.limits.size());
    for (const limit& term : allowances.limits)
        figures.push_back(figure_of_call(name, term, result, build));
    findings found;
    apply_baseline(found, figures, {});
    note_first_use(found, result);
    return found.finish();
}

PMC_DETAIL_END
