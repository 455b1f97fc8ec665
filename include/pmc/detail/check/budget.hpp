// pmc::check: one call against fixed limits.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/function_costs.hpp>
#include <pmc/detail/check/limits.hpp>

#include <limits>
#include <vector>

PMC_DETAIL_BEGIN

inline double bound_of(const limit& term) noexcept {
    return term.bound.unit == unit_kind::percent ? term.bound.value / 100 : term.bound.value;
}

inline bool holds(const limit& term, double value) noexcept {
    const double bound = bound_of(term);
    switch (term.relation) {
    case relation::less: return value < bound;
    case relation::at_most: return value <= bound;
    case relation::equal: return value == bound;
    case relation::at_least: return value >= bound;
    case relation::greater: return value > bound;
    }
    return false;
}

inline bool is_upper_bound(const limit& term) noexcept {
    return term.relation != relation::at_least && term.relation != relation::greater;
}

/// How many instructions to count in software, or 0 if no limit needs that. `ceiling_for` gives the
/// most that a limit on `instructions` passes. Counting goes a little beyond, so that a near miss
/// still gets its exact figure.
template <class Ceiling>
u64 steps_needed(const resolved_limits& terms, std::optional<u64> most,
                 const Ceiling& ceiling_for) {
    constexpr double least_margin = 20'000;
    u64 step_limit = most.value_or(largest_u64);
    bool needed = false;
    for (const limit& term : terms.limits) {
        if (const own_metric* formula = formula_of(term, terms.events))
            for (const formula_token& token : formula->tokens)
                needed = needed || (token.operation == formula_token::input &&
                                    is_counted_in_software(terms.events.events[token.position]));
        if (metric_of(term) != nullptr) continue; // its other events would not survive stepping
        const event& counted = terms.events.events[event_of(term, terms.events)];
        needed = needed || is_counted_in_software(counted);
        if (!is_user_instructions(counted)) continue;
        const double ceiling = ceiling_for(term, counted);
        const double enough = ceiling + std::max(ceiling / 10, least_margin);
        if (enough < static_cast<double>(step_limit)) step_limit = static_cast<u64>(enough);
    }
    return needed ? step_limit : 0;
}

inline constexpr double no_ceiling = std::numeric_limits<double>::infinity();

inline void judge_value(findings& found, const limit& term, double value, bool is_time,
                        const std::string& origin) {
    const bool in_percent = term.bound.unit == unit_kind::percent;
    const auto show = [&](double shown) {
        return in_percent ? scratch_concat({number_text(100 * shown), '%'})
                          : number_with_unit(shown, is_time);
    };
    const double bound = bound_of(term);
    if (holds(term, value))
        return found.add(outcome::pass, {term.text, ": measured ", show(value), origin});
    scratch_string how_far = value == bound ? "exactly" : value > bound ? "over" : "under";
    if (value != bound && !in_percent) how_far = distance(value, bound, is_time);
    found.add(outcome::fail, {term.text, ": measured ", show(value), ", which is ", how_far,
                              " the limit of ", show(bound), origin});
}

inline void judge_event(findings& found, const limit& term, const measured& result) {
    const size_t at = event_of(term, *result.least.list);
    const event& counted = result.least.list->events[at];
    const count& value = result.least.values[at];
    const auto at_least = static_cast<double>(result.at_least);
    if (data_of(value).cause == missing_cause::too_short &&
        bound_of(term) >= static_cast<double>(value.raw()))
        return found.add(holds(term, 0) ? outcome::pass : outcome::fail,
                         {term.text, ": measured under ", value.raw(), " ns"});
    found.note_missing(value);
    if (value.quality() == quality::exact)
        judge_value(found, term, static_cast<double>(value.raw()), counts_time(counted),
                    concat({" (source: ", to_string(value.source()), ')'}));
    else if (is_user_instructions(counted) && is_upper_bound(term) && at_least > bound_of(term))
        found.add(outcome::fail,
                  {term.text, ": measured at least ", result.at_least, ", which is ",
                   distance(at_least, bound_of(term), false), " the limit of ",
                   number_text(bound_of(term)), " (source: step, which stopped there)"});
    else
        return found.add(outcome::unmeasured, {term.text, ": ", explain_inexact(value)});

    const bool exact = value.quality() == quality::exact;
    if (exact && value.source() != source::step)
        found.remark_on_count(counted, data_of(value).never_moved);
    const double reached = exact ? static_cast<double>(value.raw()) : at_least;
    if (holds(term, reached) || !is_upper_bound(term) || reached < bound_of(term)) return;
    list_heaviest(found, function_counts{result.by_address, result.callable}.of(counted, reached),
                  reached);
    advise_on_functions(found, counted, exact ? value.source() : source::step,
                        "run with PMC_READ=step");
    advise_on_linker(found, result, counted, reached - bound_of(term));
}

/// The count of a metric's input, which the list may have under another name, such as r00c0.
inline count count_of_input(const event& input, const counts_data& all) {
    if (input.kind == event_kind::invalid) return unavailable_count(share_reason(input.error));
    for (size_t at = 0; at < all.values.size(); ++at) {
        const event& listed = all.list->events[at];
        if (listed.measures == input.measures && comparable(*all.list, listed, input))
            return all.values[at];
    }
    return {};
}

/// Adds an input to what a metric's line says of its origin. False if the limit is unmeasured.
inline bool take_input(findings& found, const limit& term, const event& input, const count& value,
                       std::string& origin) {
    found.note_missing(value);
    if (value.quality() != quality::exact) {
        found.add(outcome::unmeasured,
                  {term.text, ": it needs ", input.name, ": ", explain_inexact(value)});
        return false;
    }
    if (value.source() != source::step) found.remark_on_count(input, data_of(value).never_moved);
    append(origin, {origin.empty() ? " (" : ", ", input.name, ' ', value.raw(), " from ",
                    to_string(value.source())});
    return true;
}

inline void judge_formula(findings& found, const limit& term, const own_metric& formula,
                          const counts_data& all) {
    std::string origin;
    for (const formula_token& token : formula.tokens)
        if (token.operation == formula_token::input &&
            !take_input(found, term, all.list->events[token.position], all.values[token.position],
                        origin))
            return;
    if (!origin.empty()) origin.push_back(')');
    for (const metric_value& computed : metrics_of(*all.list, all.values.data()))
        if (computed.name == formula.name)
            return judge_value(found, term, computed.value, term.bound.unit == unit_kind::time,
                               origin);
    found.add(outcome::unmeasured, {term.text, ": a divisor is 0", origin});
}

inline void judge_metric(findings& found, const limit& term, const counts_data& all) {
    if (const own_metric* formula = formula_of(term, *all.list))
        return judge_formula(found, term, *formula, all);
    // The limit's own list says which events feed it, whatever other limits brought in.
    const event_list inputs = parse_events(term.name);
    const metric_definition* metric = metric_of(term);
    std::vector<count> values(inputs.events.size());
    std::string origin;
    for (size_t at = 0; at < values.size(); ++at) {
        const event& input = inputs.events[at];
        const bool is_input =
            input.kind != event_kind::wall_clock || metric->inputs[0] == quantity::wall_time;
        if (!is_input) continue;
        values[at] = count_of_input(input, all);
        if (!take_input(found, term, input, values[at], origin)) return;
    }
    origin.push_back(')');
    for (const metric_value& computed : metrics_of(inputs, values.data())) {
        if (computed.definition != metric) continue;
        judge_value(found, term, computed.value, false, origin);
        const std::string remark = remark_on(*metric, computed.value);
        if (!remark.empty()) found.note_once({remark, '.'});
        return;
    }
    found.add(outcome::unmeasured, {term.text, ": its divisor is 0", origin});
}

inline void judge_budget(findings& found, const hidden_vector<limit>& limits,
                         const measured& result) {
    for (const limit& term : limits) {
        if (metric_of(term) != nullptr)
            judge_metric(found, term, result.least);
        else
            judge_event(found, term, result);
    }
}

/// For limits that make no sense. The rest of a test may count on what the callable does.
inline void run_unmeasured(const subject& what, const measure_options& options) {
    if (options.set_up) options.set_up();
    what.call_work(what.work);
}

inline verdict check_budget(std::string_view text, const subject& what,
                            const measure_options& options) {
    resolved_limits budget;
    u64 step_limit = 0;
    {
        const uncounted_work uncounted;
        budget = resolve_limits(text, limit_kind::budget);
        if (budget.error.empty())
            step_limit =
                steps_needed(budget, options.step_limit, [](const limit& term, const event&) {
                    return is_upper_bound(term) ? bound_of(term) : no_ceiling;
                });
    }
    if (!budget.error.empty()) {
        run_unmeasured(what, options);
        const uncounted_work uncounted;
        findings found;
        found.add(outcome::fail, {budget.error});
        return found.finish();
    }
    measured ran = measure_subject(budget.events, what, options, step_limit);

    const uncounted_work uncounted;
    measured result = std::move(ran); // so that freeing it is not counted either
    findings found;
    judge_budget(found, budget.limits, result);
    return found.finish();
}

PMC_DETAIL_END
