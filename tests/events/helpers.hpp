// Short forms of an event list for tests to compare.
#pragma once

#include "trees.hpp"

#include <pmc/detail/events/parse.hpp>

#include <doctest/doctest.h>

#include <vector>

namespace helpers {

using namespace pmc::detail;

/// The only event of a text, apart from wall-time.
inline event one(const std::string& text) {
    const event_list list = parse_events(text);
    INFO(text, ": ", list.error);
    REQUIRE(list.events.size() == 2);
    return list.events[0];
}

/// type/config in hexadecimal, for each core type. An invalid event gives its error.
inline std::string code_of(const std::string& text) {
    const event made = one(text);
    if (made.kind == event_kind::invalid) return made.error;
    std::ostringstream out;
    for (size_t core = 0; core < max_core_types; ++core) {
        if ((made.encoded >> core & 1) == 0) continue;
        const encoding& code = made.encodings[core];
        out << (out.tellp() > 0 ? " " : "") << std::dec << code.type << '/' << std::hex
            << code.config;
        if (code.config1 != 0) out << '/' << code.config1;
    }
    return out.str();
}

/// The names before the final wall-time, with {n for braces and ! for an invalid event.
inline std::string outline(const std::string& text) {
    const event_list list = parse_events(text);
    std::string out = list.error;
    for (const event& listed : list.events) {
        if (&listed == &list.events.back() && listed.name == "wall-time") break;
        append(out, {out.empty() ? "" : " ", listed.kind == event_kind::invalid ? "!" : ""});
        append(out, {listed.name});
        if (listed.braces >= 0) append(out, {'{', listed.braces});
    }
    return out;
}

inline std::string repeated(const std::string& text, size_t times) {
    std::string out;
    while (times-- > 0) out += text;
    return out;
}

inline constexpr u64 user_only = pmc::detail::abi::exclude_kernel | pmc::detail::abi::exclude_hv;

} // namespace helpers
