// For github-action-benchmark's customSmallerIsBetter. IPC points the other way, so it is left out.
#pragma once

#include <pmc/report/json.hpp>

PMC_DETAIL_BEGIN
namespace detail {

PMC_DETAIL_COLD std::string render_github(const listing& report) {
    const name_index paths = path_names(report);
    name_index events{report.events};
    for (size_t index = 0; index < report.events; ++index) // so that path/event splits one way only
        events.add(printable(report.event_names[index], keep_controls::none, '/'));

    std::string out = concat({'['});
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        for (size_t index = 0; index < report.events; ++index) {
            const estimate total = report.total(row, index);
            if (!total.known) continue;
            const bool is_time = counts_time(report.event_at(index));
            append(out, {json_comma(out), "\n {\"name\": ",
                         in_quotes(concat({paths[at], '/', events[index]})), ", \"unit\": ",
                         in_quotes(is_time ? "ns" : std::string_view{report.event_names[index]}),
                         ", \"value\": ", total.value, ", \"extra\": \"calls: ", row.calls});
            if (total.quality == quality::scaled)
                append(out, {", coverage: ", json_number(total.coverage())});
            append(out, {"\"}"});
        }
    }
    append(out, {"\n]\n"});
    return out;
}

} // namespace detail
PMC_DETAIL_END
