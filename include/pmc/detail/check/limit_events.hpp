// From the names in a list of limits to the events that must be counted.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/limits.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/parse.hpp>

PMC_DETAIL_BEGIN

/// Null if the limit is on an event.
inline const metric_definition* metric_of(const limit& term) noexcept {
    return find_metric(term.name.substr(0, term.name.find(':')));
}

/// The position of a limit's event. resolve_limits() has seen to it that there is one.
inline size_t event_of(const limit& term, const event_list& list) noexcept {
    return static_cast<size_t>(find_event(list, term.event_name()));
}

/// Each name stays in its column, so that a message about the list fits what was typed.
inline std::string names_in(std::string_view text, const hidden_vector<limit>& limits) {
    std::string names;
    for (const limit& term : limits) {
        const limit* first = limits.data();
        while (first->name != term.name) ++first;
        if (first != &term) continue;
        if (!names.empty()) names.push_back(',');
        names.resize(static_cast<size_t>(term.name.data() - text.data()), ' ');
        append(names, {term.name});
    }
    return names;
}

/// The name under which a limit's event is listed, if that is not the limit's own.
inline std::string label_of(const limit& term, const event_list& list) {
    if (metric_of(term) != nullptr || has_any(term.name, "{}") || find_event(list, term.name) >= 0)
        return {};
    const event_list alone = parse_events(term.name);
    return alone.events.size() == 2 ? alone.events[0].name : std::string{};
}

inline size_t events_named(const event_list& list, std::string_view name) noexcept {
    size_t found = 0;
    for (const event& counted : list.events)
        if (counted.name == name) ++found;
    return found;
}

/// What keeps a limit from meaning anything on any machine, or nothing.
inline std::string flaw_of(const limit& term, limit_kind kind, const event_list& list) {
    const unit_kind unit = term.bound.unit;
    const char* flaw = "";
    if (const metric_definition* metric = metric_of(term)) {
        const event_list inputs = parse_events(term.name);
        for (const event& input : inputs.events)
            if (is_misspelt(input)) return input.error;
        if (kind == limit_kind::allowance)
            flaw = "a baseline holds counts, so name the events that this metric comes from";
        else if (unit == unit_kind::time)
            flaw = "this metric is not a time";
        else if (unit == unit_kind::percent && !metric->is_fraction)
            flaw = "this metric is not a percentage";
        else if (unit != unit_kind::percent && metric->is_fraction && term.bound.value > 1)
            flaw = "this metric is a fraction, so write it like 0.05 or 5%";
    } else if (find_event(list, term.event_name()) < 0) {
        flaw = "a limit is on one event or one metric";
    } else if (events_named(list, term.label) > 1) {
        flaw = "another event has the same name";
    } else {
        const event& counted = list.events[event_of(term, list)];
        if (is_misspelt(counted)) return counted.error;
        if (unit == unit_kind::percent)
            flaw = "a count is not a percentage; check_baseline takes those";
        else if (unit == unit_kind::time && !counts_time(counted))
            flaw = "this event is not a time";
        else if (term.bound.small_m && counts_time(counted))
            flaw = "m is no unit of time; write ns, us, ms or s";
    }
    return concat({flaw});
}

struct resolved_limits : limit_list {
    event_list events;
};

/// Limits may also use the names that the list `counted` has given its events.
inline resolved_limits resolve_limits(std::string_view text, limit_kind kind,
                                      const event_list* counted = nullptr) {
    resolved_limits resolved{parse_limits(text, kind), {}};
    if (!resolved.error.empty()) return resolved;
    resolved.events = parse_events(names_in(text, resolved.limits));
    resolved.error = resolved.events.error;
    for (limit& term : resolved.limits) {
        if (!resolved.error.empty()) break;
        const bool is_counted = counted != nullptr && events_named(*counted, term.name) != 0;
        const event_list& list = is_counted ? *counted : resolved.events;
        term.label = label_of(term, list);
        const std::string flaw = flaw_of(term, kind, list);
        if (!flaw.empty()) append(resolved.error, {"cannot use '", term.text, "': ", flaw});
    }
    return resolved;
}

/// Why a count that is not exact cannot be judged.
inline std::string explain_inexact(const count& found) {
    if (found.quality() != quality::scaled) return found.reason();
    return concat({"only an estimate, ", found.value().value_or(0), " from ",
                   figure(100 * found.coverage(), 1), "% of the time: ", found.reason()});
}

PMC_DETAIL_END
