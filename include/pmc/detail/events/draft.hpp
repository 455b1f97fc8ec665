// An item of event text on its way to being events, and how its faults are reported.
#pragma once

#include <pmc/detail/events/items.hpp>
#include <pmc/detail/events/spelling.hpp>

PMC_DETAIL_BEGIN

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
    append(faulty.error, {problem, " '", before(part, cut ? 100 : part.size()), cut ? "..." : "",
                          "' at column ", offset + 1});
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

PMC_DETAIL_END
