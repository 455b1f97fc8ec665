// Events that a PMU's description defines: pmu/term=value,flag,alias/, and vendor names.
#pragma once

#include <pmc/events/draft.hpp>
#include <pmc/events/resolver.hpp>

PMC_DETAIL_BEGIN
namespace detail {

inline constexpr const char* adapter_advice =
    "for vendor names, include <pmc/adapters/libpfm.hpp> and link with -lpfm";

PMC_DETAIL_COLD bool reject_term(const event_draft& draft, std::string_view pmu,
                                 std::string_view term) {
    spelling_guess guess{term};
    guess.consider_words("name period freq");
    if (pmu.empty())
        return reject_name(draft, "unknown term", term, guess,
                           "this event takes only name=, period= and freq=");
    guess.consider_files(list_pmu_files(pmu, "format"));
    guess.consider_files(list_pmu_files(pmu, "events"));
    const bool vendor = vendor_resolver == nullptr && has_any(term, ".");
    return reject_name(draft, "unknown term or event", term, guess,
                       vendor ? adapter_advice
                              : "the PMU's format/ and events/ in sysfs list them");
}

PMC_DETAIL_COLD bool place_term(const event_draft& draft, std::string_view term, u64 value,
                                config_field field, config_words& words) {
    if (!spread_bits(value, field.mask, value))
        return reject(draft, "too large a value for", term, "see its bits in the PMU's format/");
    if ((words.bits[field.word] & field.mask & ~value) != 0)
        return reject(draft, "conflicting term", term, "an earlier term sets the same bits");
    words.bits[field.word] |= value;
    words.given[field.word] |= field.mask;
    return true;
}

/// Reads the terms between the slashes. Without a PMU, only name, period and freq are known.
/// A word that is not one of the PMU's fields becomes `alias`.
PMC_DETAIL_COLD bool read_terms(event_draft& draft, std::string_view pmu, config_words& words,
                                std::string_view& alias) {
    event& made = draft.current();
    for (std::string_view rest = draft.terms; !rest.empty();) {
        const size_t end = unquoted_position(rest, ",");
        std::string_view text = before(rest, end);
        rest.remove_prefix(end < rest.size() ? end + 1 : end);
        const bool has_value = has_any(text, "=");
        const std::string_view term = trim(take_until(text, '='));
        text = unquote(text);
        if (term.empty() && !has_value) continue;
        if (is_among(term, "name")) {
            if (text.empty()) return reject(draft, "no value for", term);
            draft.label = text;
            continue;
        }
        const bool samples = is_among(term, "period freq");
        const config_field field = pmu.empty() ? config_field{} : find_field(pmu, term);
        if (!samples && field.mask == 0) {
            if (has_value || pmu.empty()) return reject_term(draft, pmu, term);
            if (!alias.empty())
                return find_pmu_file(pmu, "events", term).empty()
                           ? reject_term(draft, pmu,
                                         find_pmu_file(pmu, "events", alias).empty() ? alias : term)
                           : reject(draft, "a second event", term, "give each its own slashes");
            alias = term;
            continue;
        }
        u64 value = 1;
        if ((has_value || samples) && !read_integer(text, value))
            return reject(draft, "bad value for", term,
                          "write a number of up to 64 bits, in decimal or after 0x");
        if (!samples) {
            if (!place_term(draft, term, value, field, words)) return false;
            continue;
        }
        (is_among(term, "period") ? made.period : made.frequency) = value;
        if (value == 0 || (made.period != 0 && made.frequency != 0))
            return reject(draft, "bad value for", term, "give either period or freq, above 0");
    }
    return true;
}

/// For an event that has no PMU's fields to set.
PMC_DETAIL_COLD void read_common_terms(event_draft& draft) {
    config_words unused;
    std::string_view alias;
    read_terms(draft, {}, unused, alias);
}

/// Makes the current event count `code` on a PMU, beside any core types it already has.
PMC_DETAIL_COLD void encode_on_pmu(event_draft& draft, std::string_view pmu, const encoding& code) {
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
        append(made.cpus, {read_pmu_file(pmu, "cpumask")});
        made.kind = made.cpus.empty() ? event_kind::other : event_kind::system_wide;
    }
    draft.unfiltered = made.kind == event_kind::system_wide || is_among(pmu, "msr");
}

PMC_DETAIL_COLD bool ask_vendor(std::string_view name, vendor_event& found) {
    if (vendor_resolver == nullptr || name.size() > 1000) return false;
    for (const char letter : name)
        if (letter == 0 || letter == ',') return false; // the resolver would stop there
    return vendor_resolver(concat({name}).c_str(), found);
}

/// Completes `words` from the file in events/, and takes its scale and unit.
PMC_DETAIL_COLD bool read_alias(const event_draft& draft, std::string_view pmu,
                                std::string_view file, config_words& words) {
    const std::string terms = read_pmu_file(pmu, "events/", file);
    const std::string_view missing = place_alias(pmu, terms, words);
    if (!missing.empty()) return reject(draft, "the event needs a value for", missing);
    if (!read_pmu_file(pmu, "events/", file, ".snapshot").empty())
        return reject(draft, "cannot count", draft.item.text, "it is a level, not a count");
    event& made = draft.current();
    const double scale = read_scale(read_pmu_file(pmu, "events/", file, ".scale"));
    if (scale > 0) made.scale = scale;
    if (made.unit.empty()) append(made.unit, {read_pmu_file(pmu, "events/", file, ".unit")});
    return true;
}

/// Makes the current event from the terms, on one PMU. `alias` may name the event already.
PMC_DETAIL_COLD bool read_pmu_event(event_draft& draft, std::string_view pmu,
                                    std::string_view alias) {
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

/// Makes an event on each PMU that `pattern` stands for and that lists `alias`, if one is given.
/// False if there is no such PMU.
PMC_DETAIL_COLD bool read_on_each_pmu(event_draft& draft, std::string_view pattern,
                                      std::string_view alias) {
    std::string_view chosen[max_events + 2];
    size_t size = 0;
    for (const std::string& pmu : draft.pmus.names) {
        if (size == max_events + 2 || !stands_for_pmu(pattern, pmu)) continue;
        if (alias.empty() || !find_pmu_file(pmu, "events", alias).empty()) chosen[size++] = pmu;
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

/// Makes an event from a name that sysfs lists: one event for all core types, or else one for
/// each other PMU. False if no PMU lists it.
PMC_DETAIL_COLD bool read_listed_event(event_draft& draft, std::string_view name) {
    bool found = false;
    for (size_t core = 0; core < draft.pmus.cores; ++core) {
        const std::string_view pmu = draft.pmus.core_names[core];
        if (find_pmu_file(pmu, "events", name).empty()) continue;
        found = true;
        if (!read_pmu_event(draft, pmu, name)) break;
    }
    if (found) finish_event(draft);
    return found || (!name.empty() && read_on_each_pmu(draft, "*", name));
}

/// Makes an event from a vendor's name, which may end in modifiers. False if it is not one.
PMC_DETAIL_COLD bool read_vendor_event(event_draft& draft, std::string_view text, bool has_terms) {
    std::string_view name = text;
    const u32 modifiers = has_terms ? 0 : take_modifiers(name);
    // In libpfm's spelling, a last part such as :e or :S may belong to the event. With a dot, the
    // spelling is perf's, and so are the modifiers.
    const bool ambiguous = (modifiers & ~modifier::levels) != 0 && !has_any(name, ".");
    vendor_event found;
    bool known = false;
    for (size_t end = text.size(); ambiguous && !known && end > name.size(); --end) {
        if (end < text.size() && text[end] != ':') continue;
        known = ask_vendor(before(text, end), found);
        if (known) name = before(text, end);
    }
    if (!known) {
        found.problem = nullptr;
        known = ask_vendor(name, found);
    }
    if (!known && found.problem == nullptr) return false;
    if (!has_terms) draft.modifiers = from(text, name.size());
    if (known) {
        std::string_view owner;
        u32 type = 0;
        for (const std::string& pmu : draft.pmus.names)
            if (read_pmu_type(pmu, type) && type == found.code.type) owner = pmu;
        encode_on_pmu(draft, owner, found.code);
        draft.vendor_modifiers = found.modifiers;
        read_common_terms(draft);
    } else {
        reject(draft, "libpfm cannot encode", name, found.problem);
    }
    finish_event(draft);
    return true;
}

} // namespace detail
PMC_DETAIL_END
