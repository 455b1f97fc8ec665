// A snapshot as text. See docs/reports.md.
#pragma once

#include <pmc/profile.hpp>

PMC_DETAIL_API_BEGIN

enum class format : std::uint8_t {
    table,
    json,
    html,
    csv,
    folded,
    prometheus,
    github,
    bencher,
    trace,
    pprof,
};

struct render_options {
    /// The event that `folded` counts, and that `table` and `html` lead with. By default `folded`
    /// takes the first event that has a value, and the others take wall-time.
    std::string_view event = {};
    /// A tree for each thread name in place of one for all. `json` and `html` always hold both.
    bool by_thread = false;
};

/// The same snapshot always gives the same bytes. The table is 100 columns wide, without colour.
[[nodiscard]] PMC_DETAIL_API std::string render(const profile& snapshot, format kind,
                                                const render_options& options = {});

/// Writes a snapshot wherever `destinations` says, in PMC_OUTPUT's syntax; empty means the table on
/// stderr. A file is replaced whole or not at all, unless it can only be overwritten in place, as a
/// mounted file can. On failure, says why on stderr and returns false.
PMC_DETAIL_API bool write_report(const profile& snapshot, std::string_view destinations = {});

PMC_DETAIL_API_END
