// Budgets ("instructions <= 12k") and allowances ("instructions +2%"): their text, and the events
// that they name.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/check/scratch.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/parse.hpp>

#include <cmath>
#include <optional>

PMC_DETAIL_BEGIN

/// Digits and a power of ten. They are kept apart so that 1.1k is exactly 1100.
struct written_number {
    double digits = 0;
    int exponent = 0;

    [[nodiscard]] double times_ten_to(int power) const noexcept {
        const int total = exponent + power;
        double scale = 1;
        for (int left = total < 0 ? -total : total; left > 0; --left) scale *= 10;
        return total < 0 ? digits / scale : digits * scale;
    }
};

constexpr bool is_digit_at(std::string_view text, size_t at) noexcept {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

/// Removes a number such as 12, 0.5, 10'000, 10_000 or 1e6 from the front of `text`.
inline bool take_number(std::string_view& text, written_number& number) noexcept {
    constexpr int most_digits = 30;
    number = {};
    int digits = 0;
    bool after_point = false;
    size_t at = 0;
    for (; at < text.size() && digits <= most_digits; ++at) {
        const bool digit_follows = is_digit_at(text, at + 1);
        if (is_digit_at(text, at)) {
            number.digits = number.digits * 10 + (text[at] - '0');
            number.exponent -= after_point ? 1 : 0;
            ++digits;
        } else if (text[at] == '.' && !after_point && digit_follows) {
            after_point = true;
        } else if ((text[at] != '\'' && text[at] != '_') || digits == 0 || !digit_follows) {
            break;
        }
    }
    if (digits == 0 || digits > most_digits) return false;
    // A stream prints a million as 1e+06.
    const char sign = at + 1 < text.size() ? text[at + 1] : '\0';
    const size_t first = at + (sign == '+' || sign == '-' ? 2 : 1);
    if (is_digit_at(text, first) && to_lower(text[at]) == 'e') {
        int power = text[first] - '0';
        at = first + 1;
        if (is_digit_at(text, at)) power = power * 10 + (text[at++] - '0');
        number.exponent += sign == '-' ? -power : power;
    }
    text.remove_prefix(at);
    return true;
}

/// With no more decimals than it needs.
inline scratch_string number_text(double value, int most_decimals = 6) {
    auto text = decimal<scratch_string>(value, most_decimals);
    while (text.back() == '0') text.pop_back();
    if (text.back() == '.') text.pop_back();
    return text;
}

/// For a message. Times are given in nanoseconds.
inline scratch_string number_with_unit(double value, bool is_time) {
    if (!is_time) return number_text(value);
    constexpr const char* units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    for (; unit < 3 && value >= 1000; ++unit) value /= 1000;
    return scratch_concat({number_text(value, 3), units[unit]});
}

/// Such as "101 (1.02%) over".
inline scratch_string distance(double value, double from, bool is_time) {
    const double gap = std::abs(value - from);
    scratch_string text = number_with_unit(gap, is_time);
    if (from > 0) append(text, {" (", number_text(100 * gap / from, 2), "%)"});
    append(text, {value > from ? " over" : " under"});
    return text;
}

// The text of budgets ("instructions <= 12k") and of allowances ("instructions +2%").

inline constexpr size_t max_limits_size = 4096;

enum class relation : u8 { less, at_most, equal, at_least, greater };
enum class unit_kind : u8 { none, multiple, size, time, percent };

struct amount {
    double value = 0; // nanoseconds for a time, and bytes for a size
    unit_kind unit = unit_kind::none;
    bool small_m = false; // million to some, but milli or minutes after a time
};

/// How far a figure may be from its baseline, on one side.
struct margin {
    double percent = 0;
    amount absolute;
};

/// One term of a budget, or one allowance.
struct limit {
    std::string_view text; // as typed
    std::string_view name;
    std::string label; // what the event answers to, if its name= term hides `name`
    detail::relation relation = relation::at_most;
    amount bound;                // a budget's
    margin above;                // an allowance's
    std::optional<margin> below; // its lower side, if it has one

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
        const char* spellings;
        unit_kind kind;
        int power_of_ten;
        int power_of_two = 0;
    };
    static constexpr unit units[] = {
        {"k", unit_kind::multiple, 3},
        {"M", unit_kind::multiple, 6},
        {"G", unit_kind::multiple, 9},
        {"B byte bytes", unit_kind::size, 0},
        {"kB", unit_kind::size, 3},
        {"MB", unit_kind::size, 6},
        {"GB", unit_kind::size, 9},
        {"KiB Ki", unit_kind::size, 0, 10},
        {"MiB Mi", unit_kind::size, 0, 20},
        {"GiB Gi", unit_kind::size, 0, 30},
        {"ns", unit_kind::time, 0},
        {"us \xc2\xb5s \xce\xbcs", unit_kind::time, 3}, // the micro sign, and mu
        {"ms", unit_kind::time, 6},
        {"s", unit_kind::time, 9},
        {"%", unit_kind::percent, 0}};
    written_number number;
    text = trim(text);
    if (!take_number(text, number)) return "a number such as 12, 0.5 or 12k must follow the sign";
    const std::string_view name = trim(text_before(text, position_of(text, "+-")));
    text.remove_prefix(position_of(text, "+-"));
    unit given{"", unit_kind::none, 0};
    for (const unit& known : units)
        if (is_among(name, known.spellings)) given = known;
    if (given.kind == unit_kind::none && !name.empty())
        return "the number may be followed only by k, M, G, a size such as KiB or MB, ns, us, ms, "
               "s or %, and then a comma";
    taken = {std::ldexp(number.times_ten_to(given.power_of_ten), given.power_of_two), given.kind,
             name == "m"};
    return taken.value < 1e19 ? nullptr : "the number must be below 1e19";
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
    bool given[2][2] = {}; // by side, and by whether it is a percentage
    while (!rest.empty() && (rest[0] == '+' || rest[0] == '-')) {
        const bool is_lower = rest[0] == '-';
        rest.remove_prefix(1);
        amount taken;
        if (const char* error = take_amount(rest, taken)) return error;
        const bool is_percent = taken.unit == unit_kind::percent;
        if (std::exchange(given[is_lower ? 1 : 0][is_percent ? 1 : 0], true))
            return "each side of an allowance has at most one percentage and one amount";
        if (is_lower && !term.below) term.below.emplace();
        margin& side = is_lower ? *term.below : term.above;
        if (is_percent)
            side.percent = taken.value;
        else
            side.absolute = taken;
    }
    if (given[0][0] || given[0][1]) return nullptr;
    return "a baseline takes allowances such as +2%, +100, +2% +100 or +2% -10%";
}

/// Where the name at the front of `text` ends. A PMU's terms, between slashes, have commas and
/// equals signs of their own.
inline size_t end_of_name(std::string_view text) noexcept {
    constexpr std::string_view signs = "<>+!\n=,";
    if (is_formula(text)) { // its own signs are not the limit's, which must follow it
        const size_t start = text.find('=') + 1;
        const size_t end = text.find_first_of("<>=,\n", start);
        if (end < text.size() && has_any(text.substr(end, 1), "<>=") &&
            !trim(text.substr(start, end - start)).empty())
            return end;
    }
    const size_t slash = text.find('/');
    const size_t sign = std::min(text.find_first_of(signs), text.find(" -"));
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
        text = trim(text);
        take_prefix(text, "+"); // as in an event list, but a limit has no defaults to add to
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
    if (is_formula(term.name)) return &own_definition;
    return find_metric(term.name.substr(0, term.name.find(':')));
}

/// Null unless the limit is on a formula, and that is right.
inline const own_metric* formula_of(const limit& term, const event_list& list) noexcept {
    std::string_view text = term.name;
    return is_formula(text) ? find_own_metric(list, trim(take_until(text, '='))) : nullptr;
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

/// Why an event cannot have this amount, or null.
inline const char* misfit_of(const amount& given, const event& counted) noexcept {
    const bool counts_bytes = is_event(counted, software_event::allocated_bytes) ||
                              is_event(counted, software_event::peak_heap);
    if (given.unit == unit_kind::percent)
        return "a count is not a percentage; check_baseline takes those";
    if (given.unit == unit_kind::time && !counts_time(counted)) return "this event is not a time";
    if (given.unit == unit_kind::size && !counts_bytes) return "this event is not a size";
    if (given.small_m && counts_time(counted)) return "m is no unit of time; write ns, us, ms or s";
    return nullptr;
}

/// What keeps a limit from meaning anything on any machine, or nothing.
inline std::string flaw_of(const limit& term, limit_kind kind, const event_list& list) {
    const unit_kind unit = term.bound.unit;
    const char* flaw = "";
    if (const metric_definition* metric = metric_of(term)) {
        const bool is_own = metric == &own_definition;
        const event_list inputs = is_own ? list : parse_events(term.name);
        for (const event& input : inputs.events)
            if (is_misspelt(input)) return input.error;
        if (kind == limit_kind::allowance)
            flaw = "a baseline holds counts, so name the events that this metric comes from";
        else if (is_own) // only the user knows its unit
            flaw = "";
        else if (unit == unit_kind::time || unit == unit_kind::size)
            flaw = "this metric is not a time or a size";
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
        for (const amount& given :
             {term.bound, term.above.absolute, term.below.value_or(margin{}).absolute})
            if (const char* misfit = misfit_of(given, counted)) flaw = misfit;
    }
    return concat({flaw});
}

struct resolved_limits : limit_list {
    event_list events;
    std::optional<limit> calls;           // the allowance for the number of a scope's calls
    std::optional<limit> started_threads; // that for the CPU time of threads without scopes
    std::optional<limit> child_processes = {};
};

/// For scopes, `counted` is what they count. Limits may use the names that it has given its events.
inline resolved_limits resolve_limits(std::string_view text, limit_kind kind,
                                      const event_list* counted = nullptr) {
    resolved_limits resolved{parse_limits(text, kind), {}, {}, {}};
    if (!resolved.error.empty()) return resolved;
    erase_where(resolved.limits, [&](const limit& term) {
        const bool is_on_calls = counted != nullptr && same_name(term.name, "calls");
        const bool is_on_threads = counted != nullptr && same_name(term.name, "started-threads");
        const bool is_on_children = counted != nullptr && same_name(term.name, "child-processes");
        if (is_on_calls) resolved.calls = term;
        if (is_on_threads) resolved.started_threads = term;
        if (is_on_children) resolved.child_processes = term;
        return is_on_calls || is_on_threads || is_on_children;
    });
    for (const std::optional<limit>& term : {resolved.started_threads, resolved.child_processes})
        if (resolved.error.empty() && term &&
            (term->above.absolute.unit != unit_kind::time || term->above.percent != 0))
            append(resolved.error,
                   {"cannot use '", term->text, "': it takes a time, such as +50ms"});
    if (resolved.limits.empty() || !resolved.error.empty()) return resolved;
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
                   number_text(100 * found.coverage(), 1), "% of the time: ", found.reason()});
}

PMC_DETAIL_END
