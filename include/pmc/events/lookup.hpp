// Finding an event of a list by a name that the user gives later, as in counts["cs"].
#pragma once

#include <pmc/events/modifiers.hpp>
#include <pmc/events/names.hpp>

PMC_DETAIL_BEGIN
namespace detail {

/// Takes the modifiers off the end of a name, and returns them.
PMC_DETAIL_COLD u32 take_modifiers(std::string_view& name) noexcept {
    u32 found = 0;
    size_t end = name.size();
    for (size_t at = end; at-- > 0;) {
        if (name[at] != ':' && name[at] != '/') continue;
        u32 more = 0;
        if (!read_modifiers(from(name, at + 1), more).empty()) break;
        found = more;
        end = name[at] == '/' ? at + 1 : at;
    }
    name = trim(before(name, end));
    return found;
}

PMC_DETAIL_COLD bool same_but_for_spaces(std::string_view left, std::string_view right) noexcept {
    for (;;) {
        left = trim(left);
        right = trim(right);
        if (left.empty()) return right.empty();
        if (!take_prefix(right, before(left, 1))) return false;
        left.remove_prefix(1);
    }
}

/// Whether the event counts on every core type, as one that names no PMU does.
inline bool covers_all_cores(const event_list& list, const event& counted) noexcept {
    return counted.kind != event_kind::hardware || list.core_types.empty() ||
           counted.encoded + 1U == 1U << list.core_types.size();
}

PMC_DETAIL_COLD bool has_code(const event_list& list, const event& counted,
                              generic_code code) noexcept {
    const encoding& first = counted.encodings[0];
    if (counted.kind == event_kind::invalid || !covers_all_cores(list, counted)) return false;
    if (code.type == abi::type_raw && !list.core_types.empty()) code.type = list.core_types[0];
    const bool names_pmu = code.type == abi::type_hardware || code.type == abi::type_cache;
    return first.type == code.type && first.config1 == 0 &&
           (names_pmu ? first.config & 0xffffffff : first.config) == code.config;
}

/// The position of an event, or -1. The name as typed wins, then another way to type it, then an
/// alias. Modifiers must agree; those of the event's braces may be left off its own name.
PMC_DETAIL_COLD int find_event(const event_list& list, std::string_view name) noexcept {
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
        const bool counts_the_same =
            counted.own_modifiers == wanted && ((flags_for(wanted, modifier::user) ^
                                                 flags_for(counted.all_modifiers, modifier::user)) &
                                                filter_flags) == 0;
        int fit = 0;
        if (counted.name == name)
            fit = 4;
        else if (same_but_for_spaces(stem, its_stem) && (in_full || as_typed))
            fit = in_full ? 3 : 2;
        else if (generic && has_code(list, counted, code) && (in_full || counts_the_same))
            fit = 1;
        if (fit > best_fit) {
            best = at;
            best_fit = fit;
        }
        ++at;
    }
    return best;
}

} // namespace detail
PMC_DETAIL_END
