// Folded stacks, for flame graph tools. They add children up themselves, so these are self counts.
#pragma once

#include <pmc/report/listing.hpp>

PMC_DETAIL_BEGIN
namespace detail {

PMC_DETAIL_COLD std::string render_folded(const listing& report, size_t event) {
    const name_index stacks = path_names(report, ';');
    std::string out;
    for (size_t at = 0; at < report.rows.size() && event < report.events; ++at) {
        const estimate self = report.self(*report.rows[at].row, event);
        if (self.known) append(out, {stacks[at], ' ', self.value, '\n'});
    }
    return out;
}

} // namespace detail
PMC_DETAIL_END
