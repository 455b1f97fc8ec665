// Budgets ("instructions <= 12k") and allowances ("instructions +2%"): their text, and the events
// that they name.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/figures.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/parse.hpp>

PMC_DETAIL_BEGIN

// The text of budgets ("instructions <= 12k") and of allowances ("instructions +2%").

inline constexpr size_t max_limits_size = 4096;

enum class relation : u8 { less, at_most, equal, at_least, greater };
enum class unit_kind : u8 { none, multiple, time, percent };

struct amount {
    double value = 0; // nanoseconds for a time
    unit_kind unit = unit_kind::none;
    bool small_m = false; // million to some, but milli or minutes after a time
};

/// One term of either kind.
struct limit {
    std::string_view text; // as typed
    std::string_view name;
    std::string label; // what the event answers to, if its name= term hides `name`
    detail::relation relation = relation::at_most;
    amount bound;       // a budget's, or the absolute part of an allowance
    double percent = 0; // the relative part of an allowance

    [[nodiscard]] std::string_view event_name() const noexcept {
        return label.empty() ? name : std::string_view{label};
    }
};

/// Refers to the text that it was read from.
struct limit_list {
    hidden_vector<limit> limits;
    std::string error;
};

/// Removes a number and its unit from the front of `text`. Returns what is wrong, or null.
inline const char* take_amount(std::string_view& text, amount& taken) noexcept {
    struct unit {
        const char* name;
        int power;
        unit_kind kind;
    };
    static constexpr unit units[] = {
        {"", 0, unit_kind::none},          {"k", 3, unit_kind::multiple},
        {"M", 6, unit_kind::multiple},     {"G", 9, unit_kind::multiple},
        {"ns", 0, unit_kind::time},        {"us", 3, unit_kind::time},
        {"\xc2\xb5s", 3, unit_kind::time}, {"\xce\xbcs", 3, unit_kind::time}, // micro sign, mu
        {"ms", 6, unit_kind::time},        {"s", 9, unit_kind::time},
        {"%", 0, unit_kind::percent}};
    written_number number;
    text = trim(text);
    if (!take_number(text, number)) return "a number such as 12, 0.5 or 12k must follow the sign";
    const std::string_view name = trim(text.substr(0, text.find('+')));
    text.remove_prefix(text.find('+') == std::string_view::npos ? text.size() : text.find('+'));
    for (const unit& known : units) {
        if (!same_name(name, known.name)) continue;
        taken = {number.times_ten_to(known.power), known.kind, name == "m"};
        return taken.value < 1e19 ? nullptr : "the number must be below 1e19";
    }
    return "the number may be followed only by k, M, G, ns, us, ms, s or %, and then a comma";
}

inline const char* read_budget(std::string_view rest, limit& term) noexcept {
    const bool or_equal = rest.size() > 1 && rest[1] == '=';
    if (rest[0] == '<')
        term.relation = or_equal ? relation::at_most : relation::less;
    else if (rest[0] == '>')
        term.relation = or_equal ? relation::at_least : relation::greater;
    else if (rest[0] == '=' && or_equal)
        term.relation = relation::equal;
    else
        return "a budget compares with <, <=, ==, >= or >";
    rest.remove_prefix(or_equal ? 2 : 1);
    const char* error = take_amount(rest, term.bound);
    return error != nullptr || rest.empty() ? error : "a budget has a single number";
}

inline const char* read_allowance(std::string_view rest, limit& term) noexcept {
    if (rest[0] != '+') return "a baseline takes allowances such as +2%, +100 or +2% +100";
    bool has_percent = false;
    bool has_absolute = false;
    while (!rest.empty()) {
        rest.remove_prefix(1);
        amount taken;
        if (const char* error = take_amount(rest, taken)) return error;
        bool& given = taken.unit == unit_kind::percent ? has_percent : has_absolute;
        if (given) return "an allowance has at most one percentage and one amount";
        given = true;
        if (taken.unit == unit_kind::percent)
            term.percent = taken.value;
        else
            term.bound = taken;
    }
    return nullptr;
}

/// Where the name at the front of `text` ends. A PMU's terms, between slashes, have commas and
/// equals signs of their own.
inline size_t end_of_name(std::string_view text) noexcept {
    constexpr std::string_view signs = "<>+!\n=,";
    const size_t slash = text.find('/');
    const size_t sign = text.find_first_of(signs);
    if (slash >= sign) return sign;
    const size_t closing = text.find_first_of("/<>+\n", slash + 1);
    const bool has_terms = closing != std::string_view::npos && text[closing] == '/';
    return has_terms ? text.find_first_of(signs, closing) : sign;
}

enum class limit_kind : u8 { budget, allowance };

/// Terms are separated by commas or line ends.
inline limit_list parse_limits(std::string_view text, limit_kind kind) {
    const bool budget = kind == limit_kind::budget;
    const char* example = budget ? "'instructions <= 12k'" : "'instructions +2%'";
    limit_list list;
    if (text.size() > max_limits_size)
        return {{}, concat({"the limits are longer than ", max_limits_size, " bytes"})};
    while (!text.empty()) {
        const size_t name_size = end_of_name(text);
        limit term;
        term.text = text.substr(0, text.find_first_of(",\n", name_size));
        term.name = trim(text.substr(0, name_size));
        const std::string_view rest =
            name_size < term.text.size() ? trim(term.text.substr(name_size)) : std::string_view{};
        text.remove_prefix(term.text.size() + (term.text.size() < text.size() ? 1 : 0));
        term.text = trim(term.text);
        if (term.text.empty()) continue;

        const char* error = nullptr;
        if (rest.empty() && is_digit_at(term.name, 0) && !list.limits.empty())
            error = "a comma ends a limit, so write numbers like 12000, 12k or 1.5";
        else if (rest.empty() || term.name.empty())
            error = "each limit is a name, a sign and a number";
        else
            error = budget ? read_budget(rest, term) : read_allowance(rest, term);
        if (error != nullptr)
            return {{}, concat({"cannot read '", term.text, "': ", error, ", as in ", example})};
        list.limits.push_back(term);
    }
    if (list.limits.empty()) append(list.error, {"no limit was given; write one like ", example});
    return list;
}

// From the names in a list of limits to the events that must be counted.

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
