// The terms between an event's slashes, as in cpu/event=0x3c,inv,name=busy/.
#pragma once

#include <pmc/detail/events/draft.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* adapter_advice =
    "for vendor names, include <pmc/adapters/libpfm.hpp> and link with -lpfm";

inline bool reject_term(const event_draft& draft, std::string_view pmu, std::string_view term) {
    spelling_guess guess{term};
    guess.consider_words("name period freq");
    if (pmu.empty())
        return reject_name(draft, "unknown term", term, guess,
                           "this event takes only name=, period= and freq=");
    blame_machine(draft);
    guess.consider_files(list_pmu_files(pmu, "format"));
    guess.consider_files(list_pmu_files(pmu, "events"));
    guess.consider_vendor_names();
    const bool vendor = !knows_vendor_names() && has_any(term, ".");
    return reject_name(draft, "unknown term or event", term, guess,
                       vendor ? adapter_advice
                              : "the PMU's format/ and events/ in sysfs list them");
}

inline bool place_term(const event_draft& draft, std::string_view term, u64 value,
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
inline bool read_terms(event_draft& draft, std::string_view pmu, config_words& words,
                       std::string_view& alias) {
    event& made = draft.current();
    size_t count = 0;
    for (std::string_view rest = draft.terms; !rest.empty();) {
        if (++count > max_terms) return reject(draft, "more than 32 terms in", draft.item.text);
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
inline void read_common_terms(event_draft& draft) {
    config_words unused;
    std::string_view alias;
    read_terms(draft, {}, unused, alias);
}

PMC_DETAIL_END
