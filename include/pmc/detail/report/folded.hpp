// Folded stacks, for flame graph tools. They add children up themselves, so these are self counts.
#pragma once

#include <pmc/detail/report/function_shares.hpp>

PMC_DETAIL_BEGIN

inline void append_folded(std::string& out, const listing& report, size_t event) {
    const distinct_names stacks = path_names(report, ';');
    for (size_t at = 0; at < report.rows.size() && event < report.events; ++at) {
        const path_row& row = *report.rows[at].row;
        if (!report.self(row, event).known) continue;
        const std::vector<u64> shares = split_among_functions(report, row, event);
        append(out, {stacks[at], ' ', shares.back(), '\n'});
        for (size_t function = 0; function < row.functions.size(); ++function)
            if (shares[function] != 0)
                append(out, {stacks[at], ';',
                             printable(row.functions[function].name, keep_controls::none, ';'), ' ',
                             shares[function], '\n'});
    }
}

PMC_DETAIL_END
