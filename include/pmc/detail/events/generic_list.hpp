// An event list from compile-time tags, without the parser.
#pragma once

#include <pmc/detail/events/arrangement.hpp>

PMC_DETAIL_BEGIN

/// What parse_events() makes of the same events' names, except that event i is always codes[i]:
/// nothing is moved or added for a top-down group, so `slots` has to come first.
inline event_list list_of_generic(const generic_code* codes, size_t size) {
    event_list list;
    const pmu_set pmus{list};
    for (size_t at = 0; at < size && !is_overfull(list); ++at) add_generic(list, codes[at], pmus);
    identify_events(list, pmus);
    gather_topdown(list);
    settle_groups(list, pmus);
    return list;
}

PMC_DETAIL_END
