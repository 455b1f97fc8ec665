// Starting a scope test afresh, and looking into its snapshot.
#pragma once

#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>
#include <pmc/detail/snapshot/tally.hpp>
#include <pmc/pmc.hpp>

#include <doctest/doctest.h>

namespace support {

using pmc::detail::data_of;
using path = std::initializer_list<std::string_view>;

inline void count_scopes(const char* events, const char* read = "") {
    pmc::options options;
    options.events = events;
    options.read = read;
    options.output = "none";
    options.trace = false;
    pmc::configure(options);
    pmc::reset();
}

/// An impossible count stands for a missing one, so that no comparison passes by chance.
inline std::int64_t value_of(const pmc::count& counted) {
    return counted.value() ? static_cast<std::int64_t>(*counted.value()) : -1'000'000'000;
}

inline const pmc::detail::path_row& row_of(const pmc::profile& snapshot, path names) {
    static const pmc::detail::path_row absent;
    const auto& rows = data_of(snapshot).rows;
    std::uint32_t parent = pmc::detail::no_parent;
    for (const std::string_view name : names) {
        std::uint32_t at = 0;
        while (at < rows.size() && (rows[at].parent != parent || rows[at].name != name)) ++at;
        if (at == rows.size()) return absent;
        parent = at;
    }
    return rows[parent];
}

inline const pmc::detail::tally& tally_of(const pmc::profile& snapshot, path names,
                                          std::string_view event) {
    const auto index = static_cast<std::size_t>(find_event(*data_of(snapshot).list, event));
    const auto& tallies = row_of(snapshot, names).tallies;
    REQUIRE(index < tallies.size());
    return tallies[index];
}

} // namespace support
