// One line for each path and event, so the columns are the same whatever was counted. A path's
// sums, a task's latency and remarks have lines of their own, as if they were events.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

/// A quoted field. An apostrophe goes before what a spreadsheet would run as a formula, and
/// before an apostrophe, so that a reader can always take it off again.
inline void append_csv_text(std::string& out, std::string_view text) {
    const std::string_view start = trim(text);
    const bool is_marked = !start.empty() && std::strchr("=+-@'", start[0]) != nullptr;
    append(out, {is_marked ? "\"'" : "\""});
    for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
    append(out, {'"'});
}

inline void append_csv_statistics(std::string& out, const distribution& values) {
    for (const statistic& figure : statistics) {
        append(out, {','});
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
    for (const path_sum_name& sum : path_sum_names) events.add(sum.key);
    const size_t latency = events.size();
    events.add("latency");
    size_t remarks[max_events + 1] = {}; // among `events`, or 0
    for (size_t index = 0; index < report.events; ++index) {
        if (!report.never_moved(index)) continue;
        remarks[index] = events.size();
        events.add(concat({events[index], " (counter never moved)"}));
    }
    fill_in(out, "path,calls,dropped,threads,event,quality,coverage,total,self,min,p50,p99,max\n");
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        const auto begin_line = [&](size_t event) {
            append_csv_text(out, paths[at]);
            fill_in(out, ",$,$,$,", {row.calls, row.dropped, row.threads});
            append_csv_text(out, events[event]);
        };
        for (size_t index = 0; index < report.events; ++index) {
            begin_line(index);
            append_csv_count(out, report, row, index);
            append(out, {'\n'});
            if (remarks[index] == 0 || !report.total(row, index).known) continue;
            begin_line(remarks[index]);
            fill_in(out, ",not_counted,,,,,,,\n");
        }
        for (size_t sum = 0; sum < path_sums::size; ++sum) {
            if (row.sums.values[sum] == 0) continue;
            begin_line(report.events + sum);
            fill_in(out, ",$,$,,,,,\n",
                    {is_estimated(row) ? "scaled," : "exact,1.000000", row.sums.values[sum]});
        }
        if (is_task(row)) {
            begin_line(latency);
            fill_in(out, ",exact,1.000000,,");
            append_csv_statistics(out, row.latency);
            append(out, {'\n'});
        }
    }
}

PMC_DETAIL_END
