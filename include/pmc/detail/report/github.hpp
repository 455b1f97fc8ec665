// For github-action-benchmark's customSmallerIsBetter. IPC points the other way, so it is left out.
#pragma once

#include <pmc/detail/report/listing.hpp>
#include <pmc/detail/report/pattern.hpp>

PMC_DETAIL_BEGIN

inline void append_github(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names events;
    for (size_t index = 0; index < report.events; ++index) // so the last / always ends the path
        events.add(printable(report.event_names[index], keep_controls::none, '/'));

    out.push_back('[');
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        for (size_t index = 0; index < report.events; ++index) {
            const estimate total = report.total(row, index);
            if (!total.known) continue;
            const bool is_time = counts_time(report.event_at(index));
            fill_in(out, ",\n {\"name\": @, \"unit\": @, \"value\": $, \"extra\": \"calls: $$\"}",
                    {concat({paths[at], '/', events[index]}),
                     is_time ? "ns" : report.event_names[index].c_str(), total.value, row.calls,
                     total.quality == quality::scaled ? ", scaled" : ""});
        }
    }
    fill_in(out, "\n]\n");
}

PMC_DETAIL_END
