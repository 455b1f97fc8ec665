// Scripted machines that behave as real ones do: noisy, with a counter lost to the NMI watchdog.
#pragma once

#define PMC_TEST_SCRIPTED

#include "counters/helpers.hpp"
#include "events/trees.hpp"

#include <pmc/check.hpp>
#include <pmc/pmc.hpp>

namespace silicon {
using namespace helpers;

inline void count_scopes(const char* events) {
    pmc::options options;
    options.events = "off"; // so that the events are opened anew
    options.read = "";
    options.output = "none";
    pmc::configure(options);
    options.events = events;
    pmc::configure(options);
}

/// The table, with its footnotes unwrapped.
inline std::string table_of(const pmc::profile& seen) {
    std::string table = pmc::render(seen, pmc::format::table);
    for (std::size_t at = 0; (at = table.find("\n  ")) != std::string::npos;)
        table.replace(at, 3, " ");
    return table;
}

/// A cloud guest, or a CPU with one core type.
struct guest : scripted_machine {
    explicit guest(unsigned free_counters) {
        count_scopes("off");
        noisy = true;
        counters = free_counters + 1;
        hold_counters(1);
    }
    ~guest() { count_scopes("off"); }
};

inline constexpr std::uint32_t p_core = 4;
inline constexpr std::uint32_t e_core = 10;

/// Alder Lake.
struct hybrid : guest {
    hybrid() : guest(7) {
        second_core_type = e_core;
        second_type_counters = 6;
    }

    trees::machine sysfs{trees::hybrid};
};

} // namespace silicon
