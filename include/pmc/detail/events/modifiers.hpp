// The letters after an event, as in cycles:uk.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/events/words.hpp>

PMC_DETAIL_BEGIN

/// A set of modifiers has one bit for each of `letters`, and above those the number of p's.
namespace modifier {
inline constexpr char letters[] = "ukhGHIPSDeW";
inline constexpr u32 user = 1;
inline constexpr u32 in_kernel = 2;
inline constexpr u32 hypervisor = 4;
inline constexpr u32 guest = 8;
inline constexpr u32 host = 16;
inline constexpr u32 not_idle = 32;
inline constexpr u32 highest_precision = 64;
inline constexpr u32 sample_read = 128;
inline constexpr u32 pinned = 256;
inline constexpr u32 exclusive = 512;
inline constexpr u32 weak = 1024;
inline constexpr u32 precise = 2048;
inline constexpr u32 levels = user | in_kernel | hypervisor;
/// Those that change what is counted.
inline constexpr u32 filters = levels | guest | host | not_idle;
} // namespace modifier

inline constexpr u64 level_flags = abi::exclude_user | abi::exclude_kernel | abi::exclude_hv;
inline constexpr u64 filter_flags =
    level_flags | abi::exclude_host | abi::exclude_guest | abi::exclude_idle;

/// Returns the first letter that is unknown or one too many, or nothing if all is well.
inline std::string_view read_modifiers(std::string_view text, u32& found) noexcept {
    found = 0;
    for (const char& typed : text) {
        if (typed == ':' || is_space(typed)) continue;
        u32 bit = 0;
        // Case matters only where perf uses both: h and H, p and P.
        for (unsigned at = 0; modifier::letters[at] != 0; ++at)
            if (modifier::letters[at] == typed ||
                (bit == 0 && to_lower(modifier::letters[at]) == to_lower(typed)))
                bit = 1U << at;
        if (typed == 'p' && found < 3 * modifier::precise)
            found += modifier::precise;
        else if (typed == 'p' || bit == 0 || (found & bit) != 0)
            return {&typed, 1};
        else
            found |= bit;
    }
    return {};
}

/// An event's modifiers with those of its braces: letters and precision both add up.
inline u32 join_modifiers(u32 own, u32 outer) noexcept {
    return (own | outer % modifier::precise) + outer / modifier::precise * modifier::precise;
}

/// The abi flags for a set of modifiers. `usual_levels` apply if it names no privilege level.
inline u64 flags_for(u32 modifiers, u32 usual_levels) noexcept {
    if ((modifiers & modifier::levels) == 0) modifiers |= usual_levels;
    const u32 machines = modifiers & (modifier::guest | modifier::host);
    u64 flags = abi::precise_ip(modifiers / modifier::precise & 3);
    if ((modifiers & modifier::user) == 0) flags |= abi::exclude_user;
    if ((modifiers & modifier::in_kernel) == 0) flags |= abi::exclude_kernel;
    if ((modifiers & modifier::hypervisor) == 0) flags |= abi::exclude_hv;
    if (machines == modifier::guest) flags |= abi::exclude_host;
    if (machines == modifier::host) flags |= abi::exclude_guest;
    if ((modifiers & modifier::not_idle) != 0) flags |= abi::exclude_idle;
    if ((modifiers & modifier::pinned) != 0) flags |= abi::pinned;
    if ((modifiers & modifier::exclusive) != 0) flags |= abi::exclusive;
    return flags;
}

PMC_DETAIL_END
