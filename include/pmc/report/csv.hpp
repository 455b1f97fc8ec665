// One line for each path and event, so the columns are the same whatever was counted.
#pragma once

#include <pmc/report/listing.hpp>

PMC_DETAIL_BEGIN
namespace detail {

/// A quoted field. An apostrophe goes before what a spreadsheet would run as a formula, and
/// before an apostrophe, so that a reader can always take it off again.
PMC_DETAIL_COLD std::string csv_text(std::string_view text) {
    const std::string_view start = trim(text);
    const bool guarded =
        !start.empty() && std::string_view{"=+-@'"}.find(start[0]) != std::string_view::npos;
    std::string out = concat({guarded ? "\"'" : "\""});
    for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
    out.push_back('"');
    return out;
}

PMC_DETAIL_COLD void append_csv_count(std::string& out, const listing& report, const path_row& row,
                                      size_t index) {
    const estimate total = report.total(row, index);
    append(out, {csv_text(report.event_names[index]), ',', to_string(total.quality), ','});
    if (!total.known) {
        append(out, {",,,,,,"});
        return;
    }
    append(out, {decimal(total.coverage(), 6), ',', total.value, ','});
    const estimate self = report.self(row, index);
    if (self.known) append(out, {self.value});
    const distribution& values = row.tallies[index].values;
    for (const statistic& figure : statistics) {
        out.push_back(',');
        if (!values.buckets.empty()) append(out, {percentile(values, figure.percent)});
    }
}

PMC_DETAIL_COLD std::string render_csv(const listing& report) {
    const name_index paths = path_names(report);
    std::string out =
        concat({"path,calls,dropped,threads,event,quality,coverage,total,self,min,p50,p99,max\n"});
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        const std::string path = csv_text(paths[at]);
        for (size_t index = 0; index < report.events; ++index) {
            append(out, {path, ',', row.calls, ',', row.dropped, ',', row.threads, ','});
            append_csv_count(out, report, row, index);
            out.push_back('\n');
        }
    }
    return out;
}

} // namespace detail
PMC_DETAIL_END
