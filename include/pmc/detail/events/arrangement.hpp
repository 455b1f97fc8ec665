// Which events of a list belong together: braces, top-down groups and the inputs of metrics.
#pragma once

#include <pmc/detail/events/identity.hpp>
#include <pmc/detail/events/metrics.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* too_many_events = "more than 64 events; count them in several runs";

// Until finish_list(), `braces` is any number that the members share. The user's braces count
// from 0, and those that pmc adds start here.
inline constexpr int topdown_braces = 1 << 20;

inline event& add_event(event_list& list, std::string_view name) {
    event& added = list.events.emplace_back();
    added.name = name;
    return added;
}

inline void add_generic(event_list& list, generic_code code, const pmu_set& pmus) {
    event& added = add_event(list, generic_name(code));
    encode_generic(added, code, pmus);
    apply_modifiers(added, 0, false);
}

inline bool has_wall_time(const event_list& list) noexcept {
    for (const event& counted : list.events)
        if (counted.kind == event_kind::wall_clock) return true;
    return false;
}

/// Whether the list is past its limit, which leaves room for wall-time.
inline bool is_overfull(const event_list& list) noexcept {
    return list.events.size() > max_events + (has_wall_time(list) ? 1 : 0);
}

/// Whether an event is one of the fractions that Intel packs into one register. E-cores have
/// events of the same names on ordinary counters, with an event code other than 0.
inline bool is_packed_fraction(const event& counted) noexcept {
    return counted.kind == event_kind::hardware && counted.measures >= quantity::retiring &&
           (counted.encoded & 1) != 0 && (counted.encodings[0].config & 0xff) == 0;
}

/// Puts the top-down fractions outside braces, and `slots`, in one group for each privilege level.
inline void gather_topdown(event_list& list) noexcept {
    int next_braces = topdown_braces;
    for (event& fraction : list.events) {
        if (!is_packed_fraction(fraction)) continue;
        const bool loose = fraction.braces < 0;
        if (loose) fraction.braces = next_braces++;
        bool has_slots = false;
        for (event& other : list.events) {
            const bool is_slots =
                other.measures == quantity::topdown_slots && (other.encoded & 1) != 0;
            if (is_slots ? has_slots : !is_packed_fraction(other)) continue;
            if (loose && other.braces < 0 && other.flags == fraction.flags)
                other.braces = fraction.braces;
            if (other.braces != fraction.braces) continue;
            other.encoded = 1; // the other core types have no `slots`
            other.needs_syscall = true;
            has_slots = has_slots || is_slots;
        }
    }
}

/// Numbers the braces from 0, and moves to each leader the flags that only a leader may have.
inline void number_braces(event_list& list) noexcept {
    constexpr u64 leader_flags = abi::pinned | abi::exclusive;
    int numbers[max_events + 1];
    event* leaders[max_events + 1];
    int groups = 0;
    for (event& member : list.events) {
        if (member.kind >= event_kind::wall_clock) member.braces = -1;
        if (member.braces < 0) continue;
        int group = 0;
        while (group < groups && numbers[group] != member.braces) ++group;
        if (group == groups) {
            numbers[groups] = member.braces;
            leaders[groups++] = &member;
        }
        if (leaders[group]->kind == event_kind::invalid) leaders[group] = &member;
        const u64 moved = member.flags & leader_flags;
        member.flags &= ~leader_flags;
        leaders[group]->flags |= moved;
        member.braces = group;
    }
}

/// Gives one affinity to a metric's inputs and to all that already share one with them, unless
/// that makes more than `most` events.
inline void join_inputs(event_list& list, const size_t* inputs, size_t size, size_t most) noexcept {
    event* events = list.events.data();
    event* joined[max_events + 1];
    size_t count = 0;
    for (event& counted : list.events) {
        if (counted.kind != event_kind::hardware || counted.braces >= 0) continue;
        bool belongs = false;
        for (size_t at = 0; at < size; ++at)
            belongs = belongs || &counted == events + inputs[at] ||
                      (counted.affinity >= 0 && counted.affinity == events[inputs[at]].affinity);
        if (belongs) joined[count++] = &counted;
    }
    if (count < 2 || count > most) return;
    for (size_t at = 0; at < count; ++at)
        joined[at]->affinity = static_cast<int>(joined[0] - events);
}

/// Named metrics always hold their inputs together. The others do while the group stays small
/// enough for any PMU; otherwise `instructions` would tie every miss count into one.
inline void set_affinities(event_list& list) noexcept {
    for (const own_metric& metric : list.own_metrics) {
        size_t inputs[max_formula_tokens];
        size_t size = 0;
        for (const formula_token& token : metric.tokens)
            if (token.operation == formula_token::input && token.position < list.events.size())
                inputs[size++] = token.position;
        join_inputs(list, inputs, size, max_events);
    }
    for (int round = 0; round < 2; ++round) {
        for (const metric_definition& metric : metric_table::rows) {
            if (round == 0 && (list.named_metrics == 0 || !was_named(list, metric))) continue;
            for (size_t first = 0; first < list.events.size(); ++first) {
                size_t inputs[max_metric_inputs];
                const size_t size = find_inputs(list, metric, first, nullptr, inputs);
                if (size != 0) join_inputs(list, inputs, size, round == 0 ? max_events : 4);
            }
        }
    }
}

/// Every list ends up here: it gets wall-time, and its groups get their numbers.
inline void finish_list(event_list& list, const pmu_set& pmus) {
    if (list.error.empty() && is_overfull(list)) list.error = too_many_events;
    if (!list.error.empty()) {
        list.events.clear();
        list.named_metrics = 0;
        list.own_metrics.clear();
    }
    if (!has_wall_time(list)) add_generic(list, {type_wall_clock, 0}, pmus);
    if (!list.core_types.empty()) {
        encode_generic(list.timekeeper, {abi::type_hardware, abi::hardware_instructions}, pmus);
        apply_modifiers(list.timekeeper, 0, false);
    }
    number_braces(list);
    set_affinities(list);
}

/// The list for compile-time tags, made without the parser. Event i is always codes[i]:
/// nothing is moved or added for a top-down group, so `slots` has to come first.
inline event_list list_of_generic(const generic_code* codes, size_t size) {
    event_list list;
    const pmu_set pmus{list};
    for (size_t at = 0; at < size && !is_overfull(list); ++at) add_generic(list, codes[at], pmus);
    identify_events(list, pmus);
    gather_topdown(list);
    finish_list(list, pmus);
    return list;
}

PMC_DETAIL_END
