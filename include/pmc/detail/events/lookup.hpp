// Finding an event of a list by a name that the user gives later, as in counts["cs"].
#pragma once

#include <pmc/detail/events/names.hpp>

PMC_DETAIL_BEGIN

/// Takes the modifiers off the end of a name, and returns them.
inline u32 take_modifiers(std::string_view& name) noexcept {
    u32 found = 0;
    size_t end = name.size();
    for (size_t at = end; at-- > 0;) {
        if (name[at] != ':' && name[at] != '/') continue;
        u32 more = 0;
        if (!read_modifiers(text_from(name, at + 1), more).empty()) break;
        found = more;
        end = name[at] == '/' ? at + 1 : at;
    }
    name = trim(text_before(name, end));
    return found;
}

inline bool same_but_for_spaces(std::string_view left, std::string_view right) noexcept {
    for (;;) {
        left = trim(left);
        right = trim(right);
        if (left.empty()) return right.empty();
        if (!take_prefix(right, text_before(left, 1))) return false;
        left.remove_prefix(1);
    }
}

inline bool has_code(const event_list& list, const event& counted, generic_code code) noexcept {
    const encoding& first = counted.encodings[0];
    if (counted.kind == event_kind::invalid || !covers_all_cores(list, counted)) return false;
    if (code.type == abi::type_raw && !list.core_types.empty()) code.type = list.core_types[0];
    const bool names_pmu = code.type == abi::type_hardware || code.type == abi::type_cache;
    return first.type == code.type && first.config1 == 0 &&
           (names_pmu ? first.config & 0xffffffff : first.config) == code.config;
}

/// Whether the event counts what it would with these modifiers, as cycles:D does with none or u.
inline bool counts_as_with(const event& counted, u32 modifiers) noexcept {
    // An event's usual levels show only in its flags.
    const u64 flags = (modifiers & modifier::levels) != 0
                          ? counted.flags
                          : flags_for(counted.all_modifiers, modifier::user);
    return ((flags ^ flags_for(modifiers, modifier::user)) & filter_flags) == 0;
}

/// The position of "cycles #2", the second event of that name, or -1.
inline int find_numbered(const event_list& list, std::string_view name) noexcept {
    const size_t mark = name.rfind('#');
    u64 number = 0;
    if (mark > name.size() || !read_digits(text_from(name, mark + 1), 10, number)) return -1;
    for (size_t at = 0; at < list.events.size(); ++at)
        if (list.events[at].name == trim(text_before(name, mark)) && --number == 0)
            return static_cast<int>(at);
    return -1;
}

/// The position of an event, or -1. The name as typed wins, then another way to type it, then an
/// alias. Modifiers must agree; those of the event's braces may be left off its own name. Those
/// that do not change the count may be left off too, if only one event then fits.
inline int find_event(const event_list& list, std::string_view name) noexcept {
    int at = 0;
    for (const event& counted : list.events) {
        if (counted.own_modifiers == counted.all_modifiers && counted.name == name) return at;
        ++at;
    }

    std::string_view stem = name;
    const u32 wanted = take_modifiers(stem);
    generic_code code;
    const bool generic = find_generic(stem, code);
    int best = -1;
    int best_fit = 0;
    at = 0;
    for (const event& counted : list.events) {
        std::string_view its_stem = counted.name;
        const bool as_typed = take_modifiers(its_stem) == wanted;
        const bool in_full = counted.all_modifiers == wanted;
        const bool same_stem = same_but_for_spaces(stem, its_stem);
        const bool same_count = (same_stem || (generic && has_code(list, counted, code))) &&
                                (in_full || counts_as_with(counted, wanted));
        int fit = 0;
        if (counted.name == name)
            fit = 5;
        else if (same_stem && (in_full || as_typed))
            fit = in_full ? 4 : 3;
        else if (same_count && (in_full || counted.own_modifiers == wanted))
            fit = 2;
        else if (same_count && (wanted & ~modifier::filters) == 0)
            fit = 1;
        if (fit == 1 && best_fit == 1) best = -1;
        if (fit > best_fit) {
            best = at;
            best_fit = fit;
        }
        ++at;
    }
    return best_fit != 0 ? best : find_numbered(list, name);
}

/// A name that finds this event and no other, even in {cycles}:u,{cycles}:k.
inline std::string distinct_name(const event_list& list, size_t at) {
    const std::string& name = list.events[at].name;
    if (find_event(list, name) == static_cast<int>(at)) return name;
    size_t number = 1;
    for (size_t earlier = 0; earlier < at; ++earlier)
        if (list.events[earlier].name == name) ++number;
    return concat({name, " #", number});
}

PMC_DETAIL_END
