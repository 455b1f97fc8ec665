// One line for each path and event, so the columns are the same whatever was counted. A path's
// sums, a task's latency and remarks have lines of their own, as if they were events.
#pragma once

#include <pmc/detail/report/listing.hpp>
#include <pmc/detail/report/user_text.hpp>

PMC_DETAIL_BEGIN

/// A quoted field. An apostrophe goes before what a spreadsheet would run as a formula, and
/// before an apostrophe, so that a reader can always take it off again.
inline void append_csv_text(std::string& out, std::string_view text) {
    const std::string_view start = trim(text);
    out.push_back('"');
    if (!start.empty() && std::strchr("=+-@'", start[0]) != nullptr) out.push_back('\'');
    for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
    out.push_back('"');
}

inline void append_csv_statistics(std::string& out, const distribution& values) {
    for (const statistic& figure : statistics) {
        out.push_back(',');
        if (!values.buckets.empty()) append(out, {percentile(values, figure.percent)});
    }
}

inline void append_csv_count(std::string& out, const listing& report, const path_row& row,
                             size_t index) {
    const estimate total = report.total(row, index);
    const estimate self = report.self(row, index);
    // One quality stands for both figures.
    fill_in(out, ",$,",
            {to_string(self.quality == quality::scaled ? self.quality : total.quality)});
    if (!total.known) {
        fill_in(out, ",,,,,,");
        return;
    }
    fill_in(out, "$,$,", {decimal(total.coverage(), 6), total.value});
    if (self.known) append(out, {self.value});
    append_csv_statistics(out, row.tallies[index].values);
}

inline void append_csv(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names events;
    for (size_t index = 0; index < report.events; ++index) events.add(report.marked_name(index));
    std::string sums[path_sums::size];
    for (size_t sum = 0; sum < path_sums::size; ++sum)
        sums[sum] = events.add(path_sum_names[sum].key);
    const std::string latency = events.add("latency");
    std::vector<std::string> remarks(report.events);
    for (size_t index = 0; index < report.events; ++index)
        if (report.never_moved(index))
            remarks[index] = events.add(concat({events[index], " (counter never moved)"}));
    fill_in(out, "path,calls,dropped,threads,event,quality,coverage,total,self,min,p50,p99,max\n");
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        const auto begin_line = [&](std::string_view event) {
            append_csv_text(out, paths[at]);
            fill_in(out, ",$,$,$,", {row.calls, row.dropped, row.threads});
            append_csv_text(out, event);
        };
        for (size_t index = 0; index < report.events; ++index) {
            begin_line(events[index]);
            append_csv_count(out, report, row, index);
            out.push_back('\n');
            if (remarks[index].empty() || !report.total(row, index).known) continue;
            begin_line(remarks[index]);
            fill_in(out, ",not_counted,,,,,,,\n");
        }
        for (size_t sum = 0; sum < path_sums::size; ++sum) {
            if (row.sums.values[sum] == 0) continue;
            begin_line(sums[sum]);
            fill_in(out, ",$,$,,,,,\n",
                    {is_estimated(row) ? "scaled," : "exact,1.000000", row.sums.values[sum]});
        }
        if (is_task(row)) {
            begin_line(latency);
            fill_in(out, ",exact,1.000000,,");
            append_csv_statistics(out, row.latency);
            out.push_back('\n');
        }
    }
}

PMC_DETAIL_END
