// From what `perf stat -e` takes to a list of events.
#pragma once

#include <pmc/detail/events/formula.hpp>
#include <pmc/detail/events/pmu_events.hpp>

PMC_DETAIL_BEGIN

/// Makes an event from a generic name or one that sysfs lists. False if it is neither.
inline bool read_named_event(event_draft& draft, std::string_view name) {
    generic_code code;
    if (!find_generic(name, code)) return read_listed_event(draft, name);
    encode_generic(draft.current(), code, draft.pmus);
    read_common_terms(draft);
    finish_event(draft);
    return true;
}

/// What to tell the user about a name that resembles no valid one.
inline const char* advice_for(std::string_view text, bool has_colon) {
    std::string_view rest = text;
    if (take_prefix(rest, "PAPI_")) return "PAPI's presets are not known; use perf's name";
    if (u64 number = 0; read_integer(text, number) || is_among(text, "on yes true"))
        return "write an event's name, such as cycles, or a raw code, such as r1a8";
    if (has_colon && find_tracepoint_folder() == nullptr)
        return knows_vendor_names()
                   ? "libpfm does not know it, and a tracepoint needs tracefs mounted at "
                     "/sys/kernel/tracing and readable"
                   : "a tracepoint needs tracefs mounted at /sys/kernel/tracing and readable, and "
                     "a vendor name needs <pmc/adapters/libpfm.hpp> and -lpfm";
    return knows_vendor_names() ? "neither sysfs nor libpfm has it for this CPU" : adapter_advice;
}

/// Whether only a PMU could take these terms, so that the name before them is no event's.
inline bool needs_pmu(std::string_view terms) noexcept {
    do {
        std::string_view term = take_until(terms, ',');
        if (!is_among(trim(take_until(term, '=')), "name period freq")) return true;
    } while (!terms.empty());
    return false;
}

inline void reject_unknown(const event_draft& draft, std::string_view text, std::string_view name,
                           bool has_terms) {
    u32 unused = 0;
    const bool has_colon = !has_terms && !read_modifiers(draft.modifiers, unused).empty();
    const bool is_pmu = has_terms && needs_pmu(draft.terms);
    spelling_guess guess{name};
    if (is_pmu) guess.consider_files(draft.pmus.names);
    if (const char* folder = has_colon ? find_tracepoint_folder() : nullptr)
        guess.consider_files(list_system_directory(folder));
    if (!is_pmu && !has_colon) {
        guess.consider_common_names();
        for (const std::string& pmu : draft.pmus.names)
            guess.consider_files(list_pmu_files(pmu, "events"));
    }
    if (!is_pmu) guess.consider_vendor_names();

    const bool for_other_cpu = knows_vendor_names() && has_any(name, ".") && guess.best().empty();
    if (has_any(name, " \t\r\n;") || (has_colon && has_any(trim(draft.modifiers), " \t\r\n;")))
        reject(draft, "unknown event", text, "separate events with commas");
    if (is_among(name, "user_time system_time"))
        reject(draft, "cannot count", name, "only the perf tool makes it; use task-clock");
    if (is_among(name, "none off 0 no false"))
        reject(draft, "unknown event", name, "to count nothing, PMC_EVENTS is just `off`");
    if (find_metric(name) != nullptr) reject(draft, "no terms may follow the metric", name);

    const bool is_known = quantity_named(name) != quantity::none;
    if (is_known || is_pmu || has_colon || for_other_cpu) blame_machine(draft);
    if (is_known)
        reject(draft, "this CPU or kernel has no event", name);
    else if (is_pmu && is_among(name, "cpu") && draft.pmus.cores != 0)
        reject(draft, "unknown PMU", name,
               concat({"did you mean '", draft.pmus.core_names[0], "'?"}).c_str());
    else if (is_pmu)
        reject_name(draft, "unknown PMU", name, guess,
                    "/sys/bus/event_source/devices lists this machine's PMUs");
    else
        reject_name(draft, "unknown event", has_colon && guess.best().empty() ? text : name, guess,
                    advice_for(text, has_colon));
    finish_event(draft);
}

/// Adds the event that `text` names to the list, or several if it is a pattern.
inline void read_event(event_draft draft, std::string_view text) {
    add_event(draft.list, text);
    if (text.size() > max_item_text) {
        reject(draft, "more than 1024 characters in", text, "separate events with commas");
        return finish_event(draft);
    }
    std::string_view rest = text;
    if (take_prefix(rest, "mem:")) return read_breakpoint(draft, rest);

    const bool has_terms = has_any(text, "/");
    const std::string_view name = trim(take_until(rest, has_terms ? '/' : ':'));
    if (has_terms) {
        const size_t close = unquoted_position(rest, "/");
        if (close == rest.size()) {
            reject(draft, "a closing slash or quote is missing from", text);
            return finish_event(draft);
        }
        draft.terms = text_before(rest, close);
        rest.remove_prefix(close + 1);
    }
    draft.modifiers = rest;
    if (has_terms && read_on_named_pmus(draft, name)) return;
    // What follows a colon may be modifiers, a tracepoint's name or a vendor's unit mask.
    u32 unused = 0;
    const bool plain = has_terms || read_modifiers(rest, unused).empty();
    generic_code code;
    if ((plain || find_generic(name, code)) && read_named_event(draft, name)) return;
    if (read_tracepoints(draft, has_terms ? name : text, has_terms)) return;
    if (read_vendor_event(draft, has_terms ? name : text, has_terms)) return;
    if (!plain && read_named_event(draft, name)) return;
    reject_unknown(draft, text, name, has_terms);
}

/// Moves an event towards the front of the list; the others keep their order.
inline void move_event(event_list& list, size_t source, size_t target) {
    for (; source > target; --source) std::swap(list.events[source], list.events[source - 1]);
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
    const std::string_view modifiers = text_from(text, position_of(text, ":"));
    u32 unused = 0;
    const bool keep = filtered || !read_modifiers(modifiers, unused).empty();
    const std::string name = concat({first_word(quantity_names[static_cast<size_t>(input)]),
                                     text_before(modifiers, keep ? modifiers.size() : 0)});
    read_event(draft, name);
    event& made = list.events[added];
    const bool valid = made.kind != event_kind::invalid;
    if (valid) made.measures = input;
    for (size_t at = 0; at < added; ++at) {
        event& listed = list.events[at];
        const bool same = valid ? listed.measures == input && comparable(list, listed, made)
                                : listed.name == name;
        if (!same || (made.braces >= 0 && listed.braces != made.braces)) continue;
        listed.is_default = false;
        while (list.events.size() > added) list.events.pop_back();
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
                stem = text_from(fraction.name, stem.size());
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
        if (metrics_named(item.text) != 0 || is_formula(item.text) || is_overfull(list)) continue;
        const int listed = list.is_default ? find_event(list, item.text) : -1;
        if (listed >= 0 &&
            std::exchange(list.events[static_cast<size_t>(listed)].is_default, false) &&
            item.outer_modifiers.empty()) {
            list.events[static_cast<size_t>(listed)].braces = item.braces;
            continue;
        }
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
    for (size_t at = 0; at < found.size; ++at)
        if (is_formula(found.items[at].text))
            formula_reader{{text, list, pmus, found.items[at]}, read_event}.run();
    if (list.events.size() > listed) identify_events(list, pmus);
    gather_topdown(list);
    lead_with_slots(list);
    place_inputs(list, text);
}

/// What scopes count unless PMC_EVENTS says otherwise. Where counters are few, the earlier events
/// get them.
inline constexpr const char* default_events =
    "cycles instructions branch-misses cache-misses task-clock page-faults context-switches "
    "blocked-time preempted-time";

inline void add_default_events(event_list& list, const pmu_set& pmus) {
    generic_code code;
    for (std::string_view names = default_events; find_generic(take_until(names, ' '), code);) {
        add_generic(list, code, pmus);
        list.is_default = list.events.back().is_default = true;
    }
}

/// A bad event becomes event_kind::invalid and leaves the others alone. Only broken braces or a
/// limit refuse the whole text.
inline void parse_into_empty_list(std::string_view text, event_list& list) {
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
        if (found.adds_to_defaults) add_default_events(list, pmus);
        read_items(text, found, list, pmus);
    }
    finish_list(list, pmus);
}

inline event_list parse_events(std::string_view text) {
    event_list list;
    parse_into_empty_list(text, list);
    return list;
}

/// Fills an empty list with what a value of PMC_EVENTS asks for. False for `off`.
inline bool read_events_setting(std::string_view text, event_list& events) {
    if (is_among(text, "off")) return false;
    parse_into_empty_list(text.empty() ? "+" : text, events);
    return true;
}

PMC_DETAIL_END
