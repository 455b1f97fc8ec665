// How far a count can be trusted, and where it came from.
#pragma once

#include <pmc/detail/base/platform.hpp>

#include <cstdint>

PMC_DETAIL_API_BEGIN

enum class quality : std::uint8_t {
    exact,            ///< counted throughout
    scaled,           ///< multiplexed: an estimate from part of the interval
    unknown_coverage, ///< a raw count without its times; no value
    not_counted,      ///< opened, but never scheduled; no value
    unavailable,      ///< could not be counted; no value
};

/// How a count was read. docs/counters.md describes each source.
enum class source : std::uint8_t { none, user_page, ring, read, rusage, step, clock };

/// The name used in reports, such as "not_counted".
constexpr const char* to_string(quality value) noexcept {
    constexpr const char* names[] = {"exact", "scaled", "unknown_coverage", "not_counted",
                                     "unavailable"};
    return names[static_cast<std::size_t>(value)];
}

/// The name used in reports, such as "user-page".
constexpr const char* to_string(source value) noexcept {
    constexpr const char* names[] = {"none",   "user-page", "ring", "read",
                                     "rusage", "step",      "clock"};
    return names[static_cast<std::size_t>(value)];
}

PMC_DETAIL_API_END
