// Event text on its way to being events: cutting it at commas and braces, reading the terms between
// an event's slashes, as in cpu/event=0x3c,inv,name=busy/, and reporting its faults.
#pragma once

#include <pmc/detail/events/arrangement.hpp>
#include <pmc/detail/events/spelling.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_event_text = 65536;
inline constexpr size_t max_item_text = 1024;
inline constexpr size_t max_terms = 32;

/// One event or metric as typed. The views point into the whole text.
struct list_item {
    std::string_view text;
    std::string_view outer_modifiers; // those after its braces
    int braces = -1;
};

struct item_list {
    list_item items[max_events + 1];
    size_t size = 0;
    bool adds_to_defaults = false; // a + stands before some item
};

/// Where one of `letters` first stands outside quotes, or the size of `text`.
inline size_t unquoted_position(std::string_view text, const char* letters) noexcept {
    char quote = 0;
    for (size_t at = 0; at < text.size(); ++at) {
        if (quote == 0 && has_any({&text[at], 1}, letters)) return at;
        if (quote == 0 && (text[at] == '\'' || text[at] == '"'))
            quote = text[at];
        else if (text[at] == quote)
            quote = 0;
    }
    return text.size();
}

/// Whether `text` starts as cost=cycles/page-faults does. Other items have = only after a slash.
inline bool is_formula(std::string_view text) noexcept {
    const size_t end = position_of(text, "=,{}/:<>!+'\"\n");
    return end < text.size() && text[end] == '=' && !trim(text_before(text, end)).empty();
}

/// The length of the event at the start of `text`. A comma between slashes does not end it.
inline size_t item_length(std::string_view text) noexcept {
    if (is_formula(text)) return position_of(text, ",{}");
    std::string_view start = text;
    size_t at = position_of(text, ",{}/");
    // The slash of a breakpoint, mem:0x1000/8, has no partner.
    if (at < text.size() && text[at] == '/' && !take_prefix(start, "mem:")) {
        const size_t close = at + 1 + unquoted_position(text_from(text, at + 1), "/{}");
        if (close < text.size() && text[close] == '/') at = close;
    }
    return at + position_of(text_from(text, at), ",{}");
}

/// Returns what is wrong with the structure and leaves `rest` at that place, or returns null.
inline const char* split_items(std::string_view& rest, item_list& found) noexcept {
    std::string_view opened; // the text from the brace that is open
    size_t first_member = 0;
    bool separated = true;
    for (rest = trim(rest); !rest.empty(); rest = trim(rest)) {
        size_t length = 1;
        if (rest[0] == ',') {
            separated = true;
        } else if (rest[0] == '+') {
            found.adds_to_defaults = true;
        } else if (rest[0] == '}') {
            if (opened.empty()) return "a } has no {";
            if (found.size == first_member) return "the braces are empty";
            const std::string_view tail = text_from(rest, 1);
            const std::string_view modifiers = trim(text_before(tail, position_of(tail, ",{}")));
            if (!modifiers.empty() && modifiers[0] != ':')
                return "a comma or a colon is missing after the }";
            for (size_t at = first_member; at < found.size; ++at)
                found.items[at].outer_modifiers = modifiers;
            length += position_of(tail, ",{}");
            opened = {};
            separated = false;
        } else if (rest[0] == '{') {
            if (!opened.empty()) return "braces cannot nest";
            if (!separated) return "a comma is missing before the {";
            opened = rest;
            first_member = found.size;
        } else {
            if (found.size > max_events) return too_many_events;
            length = item_length(rest);
            found.items[found.size++] = {trim(text_before(rest, length)),
                                         {},
                                         opened.empty() ? -1 : static_cast<int>(first_member)};
            separated = false;
        }
        rest.remove_prefix(length);
    }
    rest = opened;
    return opened.empty() ? nullptr : "a { is never closed";
}

/// An item of event text on its way to being events.
struct event_draft {
    std::string_view whole_text;
    event_list& list; // the event being made is its last
    const pmu_set& pmus;
    const list_item& item;

    std::string_view terms{};     // between the slashes
    std::string_view modifiers{}; // after the name or the slashes
    std::string_view label{};     // from name=
    u32 vendor_modifiers = 0;
    size_t matches = 0;      // a pattern makes an event for each
    bool unfiltered = false; // the PMU cannot tell privilege levels apart

    [[nodiscard]] event& current() const noexcept { return list.events.back(); }
};

/// Makes the current event invalid: "<problem> '<part>' at column 7; <advice>". The first fault
/// stands. Returns false, for the caller to pass on.
inline bool reject(const event_draft& draft, const char* problem, std::string_view part,
                   const char* advice = nullptr) {
    event& faulty = draft.current();
    faulty.kind = event_kind::invalid;
    faulty.role = event_role::none;
    faulty.measures = quantity::none;
    if (!faulty.error.empty()) return false;
    // What sysfs or a metric supplied is not in the text, so the item gives the place.
    const auto start = reinterpret_cast<std::uintptr_t>(draft.whole_text.data());
    std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(part.data()) - start;
    if (offset >= draft.whole_text.size())
        offset = reinterpret_cast<std::uintptr_t>(draft.item.text.data()) - start;
    const bool cut = part.size() > 100;
    append(faulty.error, {problem, " '", text_before(part, cut ? 100 : part.size()),
                          cut ? "..." : "", "' at column ", offset + 1});
    if (advice != nullptr) append(faulty.error, {"; ", advice});
    return false;
}

/// Before reject(), says that the fault may lie with this machine and not with the text.
inline void blame_machine(const event_draft& draft) noexcept {
    event& faulty = draft.current();
    if (faulty.error.empty()) faulty.absent = true;
}

/// As reject(), with the nearest valid name in place of the advice if there is one.
inline bool reject_name(const event_draft& draft, const char* problem, std::string_view part,
                        const spelling_guess& guess, const char* advice) {
    if (guess.best().empty()) return reject(draft, problem, part, advice);
    return reject(draft, problem, part, concat({"did you mean '", guess.best(), "'?"}).c_str());
}

/// Applies the modifiers and the name to the current event.
inline void finish_event(const event_draft& draft) {
    event& made = draft.current();
    u32 outer = 0;
    std::string_view wrong = read_modifiers(draft.modifiers, made.own_modifiers);
    if (wrong.empty()) wrong = read_modifiers(draft.item.outer_modifiers, outer);
    const bool runs_on = has_any(draft.modifiers, " \t\r\n");
    if (!wrong.empty())
        reject(draft, "unknown or repeated modifier", wrong,
               runs_on ? "if another event starts here, separate events with commas"
                       : "the modifiers are u k h G H I P S D e W, and p up to three times");
    made.all_modifiers = join_modifiers(made.own_modifiers, outer);
    const char* refusal =
        apply_modifiers(made, made.all_modifiers | draft.vendor_modifiers, draft.unfiltered);
    if (refusal != nullptr) reject(draft, "cannot count", draft.item.text, refusal);
    made.braces = draft.item.braces;
    if (!draft.label.empty()) made.name = draft.label;
}

/// Starts the event for a pattern's next match. False once the list is past its limit.
inline bool start_match(event_draft& draft) {
    if (is_overfull(draft.list)) return false;
    if (draft.matches++ > 0) add_event(draft.list, {});
    return true;
}

/// Finishes one of several matches, which are told apart by name: <owner><mark><name>.
inline void finish_match(const event_draft& draft, std::string_view owner, char mark,
                         std::string_view name) {
    finish_event(draft);
    std::string_view modifiers = trim(draft.modifiers);
    take_prefix(modifiers, ":");
    const char* end = mark == '/' ? "/" : modifiers.empty() ? "" : ":";
    draft.current().name = concat({owner, mark, name, end, modifiers});
}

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
        std::string_view text = text_before(rest, end);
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
