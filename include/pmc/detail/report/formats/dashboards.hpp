// The formats of benchmark dashboards: Bencher and github-action-benchmark. Smaller is better in
// all the figures that they track, so IPC and items per second are left out.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

/// Each event's total, then each event's cost per item, then the statistics of a task's latency.
inline size_t measure_count(const listing& report) noexcept {
    return 2 * report.events + std::size(latency_statistics);
}

inline std::string measure_name(const listing& report, size_t measure) {
    if (measure < report.events) return report.marked_name(measure);
    if (measure < 2 * report.events)
        return concat({report.marked_name(measure - report.events), " per item"});
    return concat({"latency ", latency_statistics[measure - 2 * report.events].name});
}

struct measured_value {
    std::string number; // empty if the row lacks the figure
    std::string_view unit = "ns";
    bool is_estimate = false;
};

inline measured_value measure_of(const listing& report, const path_row& row, size_t measure) {
    if (measure >= 2 * report.events) {
        if (!is_task(row)) return {};
        const statistic& figure = latency_statistics[measure - 2 * report.events];
        return {concat({percentile(row.latency, figure.percent)})};
    }
    const size_t index = measure < report.events ? measure : measure - report.events;
    const bool is_per_item = measure >= report.events;
    const estimate total = report.total(row, index);
    if (!total.known || (is_per_item && row.sums[path_sum::items] == 0)) return {};
    return {is_per_item ? json_number(per_item(total, row)) : concat({total.value}),
            counts_time(report.event_at(index)) ? "ns" : report.event_names[index].c_str(),
            total.quality == quality::scaled};
}

/// Bencher refuses longer names. This cuts between characters, and leaves room for " #65536".
inline std::string_view within_limit(std::string_view name, size_t limit) noexcept {
    size_t size = limit - 8;
    if (name.size() <= size) return name;
    while ((name[size] & 0xc0) == 0x80) --size;
    return {name.data(), size};
}

/// The Bencher Metric Format, version 1: a benchmark for each path, with one variant.
inline void append_bencher(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names benchmarks;
    distinct_names measures;
    for (size_t measure = 0; measure < measure_count(report); ++measure)
        measures.add(within_limit(measure_name(report, measure), 64));

    append(out, {'{'});
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        if (row.calls == 0) continue;
        fill_in(out, ",\n @: [{\"measures\": {", {benchmarks.add(within_limit(paths[at], 1024))});
        for (size_t measure = 0; measure < measure_count(report); ++measure) {
            const measured_value value = measure_of(report, row, measure);
            if (!value.number.empty())
                fill_in(out, ",\n  @: {\"value\": $}", {measures[measure], value.number});
        }
        fill_in(out, "}}]");
    }
    fill_in(out, "\n}\n");
}

/// For github-action-benchmark's customSmallerIsBetter.
inline void append_github(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names measures;
    for (size_t measure = 0; measure < measure_count(report); ++measure)
        // The last / in an entry's name always ends the path.
        measures.add(printable(measure_name(report, measure), keep_controls::none, '/'));

    append(out, {'['});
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
