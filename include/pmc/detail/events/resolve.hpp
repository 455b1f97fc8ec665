// From the text of one event to its encoding, whichever form it has.
#pragma once

#include <pmc/detail/events/kernel_events.hpp>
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
    if (is_among(name, "none off"))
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
        draft.terms = before(rest, close);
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

PMC_DETAIL_END
