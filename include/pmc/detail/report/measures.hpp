// The figures that benchmark dashboards track. Smaller is better in all of them, so IPC and items
// per second are left out.
#pragma once

#include <pmc/detail/report/listing.hpp>
#include <pmc/detail/report/pattern.hpp>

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
    if (!total.known || (is_per_item && row.items == 0)) return {};
    return {is_per_item ? json_number(per_item(total, row)) : concat({total.value}),
            counts_time(report.event_at(index)) ? "ns" : report.event_names[index].c_str(),
            total.quality == quality::scaled};
}

PMC_DETAIL_END
