// From what `perf stat -e` takes to a list of events.
#pragma once

#include <pmc/detail/events/resolve.hpp>

PMC_DETAIL_BEGIN

/// Moves an event towards the front of the list; the others keep their order.
inline void move_event(event_list& list, size_t source, size_t target) {
    event* events = list.events.data();
    if (source > target) std::rotate(events + target, events + source, events + source + 1);
}

/// The metrics that an item names, as bits for event_list::named_metrics.
inline u64 metrics_named(std::string_view text) noexcept {
    const std::string_view name = trim(take_until(text, ':'));
    const metric_definition* single = find_metric(name);
    u64 named = single == nullptr ? 0 : metric_bit(*single);
    for (const metric_definition& metric : metric_table::rows)
        if (is_among(name, metric.family)) named |= metric_bit(metric);
    return named;
}

/// Adds the event for one input of a metric at `place`, unless the list has it.
inline void add_metric_input(const event_draft& draft, quantity input, size_t& place) {
    event_list& list = draft.list;
    const std::string_view text = draft.item.text;
    const bool filtered = input >= quantity::cycles;
    const size_t added = list.events.size();
    const std::string_view modifiers = from(text, position_of(text, ":"));
    u32 unused = 0;
    const bool keep = filtered || !read_modifiers(modifiers, unused).empty();
    const std::string name = concat({first_word(quantity_names[static_cast<size_t>(input)]),
                                     before(modifiers, keep ? modifiers.size() : 0)});
    read_event(draft, name);
    event& made = list.events[added];
    const bool valid = made.kind != event_kind::invalid;
    if (valid) made.measures = input;
    for (size_t at = 0; at < added; ++at) {
        const event& listed = list.events[at];
        const bool same = valid ? listed.measures == input && comparable(list, listed, made)
                                : listed.name == name;
        if (!same || (made.braces >= 0 && listed.braces != made.braces)) continue;
        list.events.resize(added);
        return;
    }
    if (input != quantity::wall_time)
        move_event(list, added, place++);
    else
        list.events.pop_back(); // it comes last in any case
}

/// Adds the inputs of the named metrics at `place`, and moves that on.
inline void add_metric_inputs(const event_draft& draft, u64 named, size_t& place) {
    draft.list.named_metrics |= named;
    // Before Ice Lake, top-down has other events and the second formula of each name.
    const bool older =
        draft.pmus.cores != 0 &&
        !find_pmu_file(draft.pmus.core_names[0], "events", "topdown-total-slots").empty();
    for (const metric_definition& metric : metric_table::rows) {
        if ((named & metric_bit(metric)) == 0) continue;
        if (metric.inputs[0] == (older ? quantity::retiring : quantity::total_slots)) continue;
        for (const quantity input : metric.inputs)
            if (input != quantity::none && !is_overfull(draft.list))
                add_metric_input(draft, input, place);
    }
}

/// The kernel takes top-down fractions only in a group that `slots` leads.
inline void lead_with_slots(event_list& list) {
    for (size_t at = 0; at < list.events.size() && !is_overfull(list); ++at) {
        if (!is_packed_fraction(list.events[at])) continue;
        const size_t size = list.events.size();
        size_t leader = size;
        size_t total = size; // the position of `slots`
        for (size_t other = size; other-- > 0;) {
            if (list.events[other].braces != list.events[at].braces) continue;
            leader = other;
            if (list.events[other].measures == quantity::topdown_slots) total = other;
        }
        if (total == size) {
            event& added = add_event(list, "slots");
            const event& fraction = list.events[at];
            std::string_view stem = fraction.name;
            if (take_modifiers(stem) != 0) {
                stem = from(fraction.name, stem.size());
                take_prefix(stem, ":");
                append(added.name, {':', stem});
            }
            added.kind = event_kind::hardware;
            added.measures = quantity::topdown_slots;
            added.encodings[0] = {fraction.encodings[0].type, 0, 0x400};
            added.needs_syscall = true;
            added.braces = fraction.braces;
            added.own_modifiers = fraction.own_modifiers;
            added.all_modifiers = fraction.all_modifiers;
            apply_modifiers(added, added.all_modifiers, false);
        }
        event& fraction = list.events[at];
        if (((list.events[total].flags ^ fraction.flags) & filter_flags) != 0) {
            fraction.kind = event_kind::invalid;
            append(fraction.error, {"'", fraction.name,
                                    "' is a fraction of the slots in its "
                                    "braces, and needs the same modifiers as they have"});
        }
        move_event(list, total, leader);
    }
}

inline void read_items(std::string_view text, const item_list& found, event_list& list,
                       const pmu_set& pmus) {
    // Events come first, so that a metric knows which of its inputs are listed after it.
    size_t places[max_events + 1];
    for (size_t at = 0; at < found.size; ++at) {
        const list_item& item = found.items[at];
        places[at] = list.events.size();
        if (metrics_named(item.text) != 0 || is_overfull(list)) continue;
        const bool timed = has_wall_time(list);
        read_event({text, list, pmus, item}, item.text);
        if (timed && list.events.back().kind == event_kind::wall_clock) list.events.pop_back();
    }
    identify_events(list, pmus);
    const size_t listed = list.events.size();
    for (size_t at = 0; at < found.size; ++at) {
        size_t place = places[at] + (list.events.size() - listed);
        if (const u64 named = metrics_named(found.items[at].text))
            add_metric_inputs({text, list, pmus, found.items[at]}, named, place);
    }
    gather_topdown(list);
    lead_with_slots(list);
}

/// A bad event becomes event_kind::invalid and leaves the others alone. Only broken braces or a
/// limit refuse the whole text.
inline event_list parse_events(std::string_view text) {
    event_list list;
    const pmu_set pmus{list};
    item_list found;
    // Quotes from a shell command survive in many configuration files.
    std::string_view rest = unquote(text);
    if (text.size() > max_event_text) {
        append(list.error, {"the event list is longer than 64 KiB"});
    } else if (const char* problem = split_items(rest, found)) {
        append(list.error,
               {"at column ", rest.data() - text.data() + 1, " of the event list: ", problem});
    } else {
        read_items(text, found, list, pmus);
    }
    settle_groups(list, pmus);
    return list;
}

PMC_DETAIL_END
