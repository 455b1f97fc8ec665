// Remarks on a report's hardware counts: zeros from counters that never moved, rough estimates, and
// miss rates above 100%.
#pragma once

#include <pmc/detail/events/remarks.hpp>
#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

inline bool may_have_miss_rates(const listing& report) noexcept {
    for (const metric_definition& metric : metric_table::rows)
        for (size_t index = 0; index < report.events; ++index)
            if (report.event_at(index).measures == metric.inputs[0] && is_miss_rate(metric))
                return true;
    return false;
}

/// A group that waits for counters is read with read(), whose time varies by more than such scopes
/// take. Those times scale the counts.
inline bool has_rough_estimates(const listing& report) noexcept {
    constexpr u64 short_call = 20'000; // nanoseconds
    const size_t wall_time = report.event_with_role(event_role::wall_time);
    if (wall_time == report.events) return false;
    for (const path_row& row : report.data.rows) {
        if (report.total(row, wall_time).value >= row.calls * short_call) continue;
        for (size_t index = 0; index < report.events; ++index)
            if (row.tallies[index].total.missed != 0 &&
                report.total(row, index).quality == quality::scaled)
                return true;
    }
    return false;
}

/// Whole sentences.
inline std::vector<std::string> hardware_remarks(const listing& report) {
    std::vector<std::string> said;
    std::string unmoved;
    for (size_t index = 0; index < report.events; ++index)
        if (report.never_moved(index))
            append(unmoved, {unmoved.empty() ? "" : ", ", report.event_names[index]});
    if (!unmoved.empty())
        said.push_back(concat({"Always 0: ", unmoved, ": ", never_moved_remark, '.'}));

    if (has_rough_estimates(report))
        said.emplace_back("Estimates for scopes under 20 us can be several times off, since their "
                          "events were multiplexed. Count fewer events at once.");

    if (!may_have_miss_rates(report)) return said;
    const auto remark_on_rows = [&](const hidden_vector<path_row>& rows) {
        for (const path_row& row : rows) {
            for (const metric_value& metric : report.metrics(row)) {
                const std::string remark = remark_on(*metric.definition, metric.value) + '.';
                if (remark != "." && std::find(said.begin(), said.end(), remark) == said.end())
                    said.push_back(remark);
            }
        }
    };
    remark_on_rows(report.data.rows);
    for (const thread_rows& thread : report.data.by_thread) remark_on_rows(thread.rows);
    return said;
}

PMC_DETAIL_END
