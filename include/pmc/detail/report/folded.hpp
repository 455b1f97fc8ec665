// Folded stacks, for flame graph tools. They add children up themselves, so these are self counts.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

inline void append_folded(std::string& out, const listing& report, size_t event) {
    const distinct_names stacks = path_names(report, ';');
    for (size_t at = 0; at < report.rows.size() && event < report.events; ++at) {
        const estimate self = report.self(*report.rows[at].row, event);
        if (self.known) append(out, {stacks[at], ' ', self.value, '\n'});
    }
}

PMC_DETAIL_END
