// For github-action-benchmark's customSmallerIsBetter.
#pragma once

#include <pmc/detail/report/measures.hpp>

PMC_DETAIL_BEGIN

inline void append_github(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names measures;
    for (size_t measure = 0; measure < measure_count(report); ++measure)
        // The last / in an entry's name always ends the path.
        measures.add(printable(measure_name(report, measure), keep_controls::none, '/'));

    out.push_back('[');
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        for (size_t measure = 0; measure < measure_count(report); ++measure) {
            const measured_value value = measure_of(report, row, measure);
            if (value.number.empty()) continue;
            fill_in(out, ",\n {\"name\": @, \"unit\": @, \"value\": $, \"extra\": \"calls: $$\"}",
                    {concat({paths[at], '/', measures[measure]}), value.unit, value.number,
                     row.calls, value.is_estimate ? ", scaled" : ""});
        }
    }
    fill_in(out, "\n]\n");
}

PMC_DETAIL_END
