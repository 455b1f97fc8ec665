// Events that the machine describes: pmu/term=value,flag,alias/, vendors' names, tracepoints and
// breakpoints.
#pragma once

#include <pmc/detail/events/terms.hpp>

PMC_DETAIL_BEGIN

/// Makes the current event count `code` on a PMU, beside any core types it already has.
inline void encode_on_pmu(event_draft& draft, std::string_view pmu, const encoding& code) {
    event& made = draft.current();
    int core = draft.pmus.core_of(code.type);
    if (core < 0 && code.type == abi::type_raw) core = 0;
    if (core >= 0) {
        if (made.kind != event_kind::hardware) made.encoded = 0;
        made.kind = event_kind::hardware;
        made.encoded = static_cast<u8>(made.encoded | 1U << core);
        made.encodings[core] = code;
    } else if (code.type == abi::type_software || code.type == abi::type_hardware ||
               code.type == abi::type_cache) {
        encode_generic(made, {code.type, code.config}, draft.pmus);
    } else {
        made.encodings[0] = code;
        made.kind =
            read_pmu_file(pmu, "cpumask").empty() ? event_kind::other : event_kind::system_wide;
    }
    draft.unfiltered = made.kind == event_kind::system_wide || is_among(pmu, "msr");
}

inline bool ask_vendor(std::string_view name, vendor_event& found) {
    if (!knows_vendor_names()) return false;
    for (const char letter : name)
        if (letter == 0 || letter == ',') return false; // the resolver would stop there
    return find_vendor_names()->resolve(std::string{name}.c_str(), found);
}

/// Completes `words` from the file in events/, and takes its scale and unit.
inline bool read_alias(const event_draft& draft, std::string_view pmu, std::string_view file,
                       config_words& words) {
    const std::string terms = read_pmu_file(pmu, "events/", file);
    const std::string_view missing = place_alias(pmu, terms, words);
    if (!missing.empty()) return reject(draft, "the event needs a value for", missing);
    if (!read_pmu_file(pmu, "events/", file, ".snapshot").empty())
        return reject(draft, "cannot count", draft.item.text, "it is a level, not a count");
    event& made = draft.current();
    const double scale = read_scale(read_pmu_file(pmu, "events/", file, ".scale"));
    if (scale > 0) made.scale = scale;
    if (made.unit.empty()) made.unit = read_pmu_file(pmu, "events/", file, ".unit");
    return true;
}

/// Makes the current event from the terms, on one PMU. `alias` may name the event already.
inline bool read_pmu_event(event_draft& draft, std::string_view pmu, std::string_view alias) {
    config_words words;
    u32 type = 0;
    if (!read_pmu_type(pmu, type)) return reject(draft, "sysfs gives no type for the PMU", pmu);
    if (!read_terms(draft, pmu, words, alias)) return false;
    const int core = draft.pmus.core_of(type);
    const std::string file = find_pmu_file(pmu, "events", alias);
    generic_code generic;
    vendor_event vendor;
    if (alias.empty()) {
        if ((words.given[0] | words.given[1] | words.given[2] | words.given[3]) == 0)
            return reject(draft, "no event between the slashes of", draft.item.text);
    } else if (!file.empty()) {
        if (!read_alias(draft, pmu, file, words)) return false;
    } else if (find_raw_event(alias, generic.config)) {
        words.bits[0] |= generic.config;
    } else if (core >= 0 && find_generic(alias, generic) &&
               (generic.type == abi::type_hardware || generic.type == abi::type_cache)) {
        if (words.given[0] != 0)
            return reject(draft, "cannot change the fields of the generic event", alias);
        encode_generic(draft.current(), generic, draft.pmus, core);
        draft.current().encodings[core].config1 = words.bits[1];
        draft.current().encodings[core].config2 = words.bits[2];
        draft.current().encodings[core].config3 = words.bits[3];
        return true;
    } else if (ask_vendor(alias, vendor) && vendor.code.type == type) {
        words.bits[0] |= vendor.code.config & ~words.given[0];
        words.bits[1] |= vendor.code.config1 & ~words.given[1];
        draft.vendor_modifiers = vendor.modifiers;
    } else {
        return reject_term(draft, pmu, alias);
    }
    encode_on_pmu(draft, pmu,
                  {type, 0, words.bits[0], words.bits[1], words.bits[2], words.bits[3]});
    return true;
}

/// Makes an event on each PMU that `pattern` stands for, of those that list the event `listed` if
/// one is given. False if there is no such PMU.
inline bool read_on_each_pmu(event_draft& draft, std::string_view pattern, std::string_view listed,
                             std::string_view alias) {
    std::string_view chosen[max_events + 2];
    size_t size = 0;
    for (const std::string& pmu : draft.pmus.names) {
        if (size == max_events + 2 || !stands_for_pmu(pattern, pmu)) continue;
        if (listed.empty() || !find_pmu_file(pmu, "events", listed).empty()) chosen[size++] = pmu;
    }
    for (size_t at = 0; at < size && start_match(draft); ++at) {
        read_pmu_event(draft, chosen[at], alias);
        if (size == 1) {
            finish_event(draft);
            break;
        }
        const std::string_view name = alias.empty() ? draft.terms : alias;
        finish_match(draft, chosen[at], '/', draft.label.empty() ? name : draft.label);
        // A group cannot span PMUs, so each gets its own copy of the braces.
        if (draft.item.braces >= 0) draft.current().braces += static_cast<int>(at) * 128;
    }
    return size != 0;
}

/// Makes the events of pattern/terms/. If the first term is an event that only some of the PMUs
/// have, the pattern means those. False if it stands for no PMU.
inline bool read_on_named_pmus(event_draft& draft, std::string_view pattern) {
    const std::string_view first = trim(text_before(draft.terms, position_of(draft.terms, ",")));
    return read_on_each_pmu(draft, pattern, first, {}) || read_on_each_pmu(draft, pattern, {}, {});
}

/// Makes an event from a name that sysfs lists: one event for all core types, or else one for
/// each other PMU. False if no PMU lists it.
inline bool read_listed_event(event_draft& draft, std::string_view name) {
    bool found = false;
    for (size_t core = 0; core < draft.pmus.cores; ++core) {
        const std::string_view pmu = draft.pmus.core_names[core];
        if (find_pmu_file(pmu, "events", name).empty()) continue;
        found = true;
        if (!read_pmu_event(draft, pmu, name)) break;
    }
    if (found) finish_event(draft);
    return found || (!name.empty() && read_on_each_pmu(draft, "*", name, name));
}

/// Makes an event from a vendor's name, which may end in modifiers. False if it is not one.
inline bool read_vendor_event(event_draft& draft, std::string_view text, bool has_terms) {
    std::string_view name = text;
    const u32 modifiers = has_terms ? 0 : take_modifiers(name);
    // In libpfm's spelling, a last part such as :e or :S may belong to the event. With a dot, the
    // spelling is perf's, and so are the modifiers.
    const bool ambiguous = (modifiers & ~modifier::levels) != 0 && !has_any(name, ".");
    vendor_event found;
    bool known = false;
    for (size_t end = text.size(); ambiguous && !known && end > name.size(); --end) {
        if (end < text.size() && text[end] != ':') continue;
        known = ask_vendor(text_before(text, end), found);
        if (known) name = text_before(text, end);
    }
    if (!known) {
        found = {};
        known = ask_vendor(name, found);
    }
    if (!known && found.problem == nullptr) return false;
    if (!has_terms) draft.modifiers = text_from(text, name.size());
    if (known) {
        std::string_view owner;
        u32 type = 0;
        for (const std::string& pmu : draft.pmus.names)
            if (read_pmu_type(pmu, type) && type == found.code.type) owner = pmu;
        encode_on_pmu(draft, owner, found.code);
        draft.vendor_modifiers = found.modifiers;
        read_common_terms(draft);
    } else {
        spelling_guess guess{name};
        guess.consider_vendor_names();
        if (found.misspelt)
            reject_name(draft, "unknown event", name, guess, found.problem);
        else
            reject(draft, "libpfm cannot encode", name, found.problem);
    }
    finish_event(draft);
    return true;
}

/// The folder that lists tracepoints. Null if tracefs is not mounted or not readable.
inline const char* find_tracepoint_folder() {
    for (const char* folder : {"/sys/kernel/tracing/events/", "/sys/kernel/debug/tracing/events/"})
        if (!list_system_directory(folder).empty()) return folder;
    return nullptr;
}

/// Makes an event for each tracepoint that matches subsystem:name, which may end in modifiers.
/// False if there is no such subsystem.
inline bool read_tracepoints(event_draft& draft, std::string_view text, bool has_terms) {
    const char* folder = has_any(text, ":") ? find_tracepoint_folder() : nullptr;
    if (folder == nullptr) return false;
    const std::string_view wanted_subsystem = trim(take_until(text, ':'));
    const std::string_view wanted = trim(has_terms ? text : take_until(text, ':'));
    const bool pattern = has_any(wanted_subsystem, "*?") || has_any(wanted, "*?");
    spelling_guess guess{wanted};
    bool found = false;
    for (const std::string& subsystem : list_system_directory(folder)) {
        if (!matches_pattern(subsystem, wanted_subsystem)) continue;
        found = true;
        if (!has_terms) draft.modifiers = text;
        const std::string path = concat({folder, subsystem, '/'});
        for (const std::string& name : list_system_directory(path)) {
            u64 id = 0;
            if (!pattern) guess.consider(name);
            if (!matches_pattern(name, wanted)) continue;
            if (!read_integer(read_system_file(concat({path, name, "/id"})), id)) continue;
            if (!start_match(draft)) return true;
            event& made = draft.current();
            made.kind = event_kind::other;
            made.encodings[0] = {abi::type_tracepoint, 0, id};
            read_common_terms(draft);
            if (pattern)
                finish_match(draft, subsystem, ':', name);
            else
                finish_event(draft);
        }
    }
    if (found && draft.matches == 0) {
        blame_machine(draft);
        if (same_name(guess.best(), wanted))
            reject(draft, "cannot read the id of tracepoint", wanted, "tracefs usually needs root");
        reject_name(draft, "unknown tracepoint", wanted, guess,
                    "`perf list tracepoint` shows them");
        finish_event(draft);
    }
    return found;
}

/// Makes an event from what follows "mem:": address[/length][:access][:modifiers].
inline void read_breakpoint(event_draft& draft, std::string_view text) {
    constexpr u32 execute = 4;
    std::string_view length = take_until(text, ':');
    const bool has_length = has_any(length, "/");
    const std::string_view address = trim(take_until(length, '/'));
    event& made = draft.current();
    encoding& code = made.encodings[0];
    made.kind = event_kind::other;
    code.type = abi::type_breakpoint;
    for (text = trim(text); !text.empty(); text.remove_prefix(1)) {
        const char letter = to_lower(text[0]);
        if (letter != 'r' && letter != 'w' && letter != 'x') break;
        code.breakpoint_type |= letter == 'r' ? 1 : letter == 'w' ? 2 : execute;
    }
    draft.modifiers = text;
    if (code.breakpoint_type == 0) code.breakpoint_type = 3; // read and write
    code.config2 = code.breakpoint_type == execute ? sizeof(long) : 4;
    if (!read_integer(address, code.config1) || code.breakpoint_type > execute ||
        (has_length && !read_integer(trim(length), code.config2)) || code.config2 - 1 > 7)
        reject(draft, "bad breakpoint", draft.item.text,
               "write mem:ADDRESS[/LENGTH][:ACCESS], with 1 to 8 bytes and r, w, rw or x");
    finish_event(draft);
}

PMC_DETAIL_END
