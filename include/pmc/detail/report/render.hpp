// A snapshot as text, in any format.
#pragma once

#include <pmc/detail/report/formats/csv.hpp>
#include <pmc/detail/report/formats/dashboards.hpp>
#include <pmc/detail/report/formats/html.hpp>
#include <pmc/detail/report/formats/json.hpp>
#include <pmc/detail/report/formats/prometheus.hpp>
#include <pmc/detail/report/formats/stacks.hpp>
#include <pmc/detail/report/formats/table.hpp>
#include <pmc/detail/report/formats/trace.hpp>
#include <pmc/profile.hpp>

PMC_DETAIL_BEGIN

/// The event of that name, or report.events if there is none or it has no values.
inline size_t event_with_values(const listing& report, std::string_view name) noexcept {
    const int found = report.events == 0 ? -1 : find_event(*report.data.list, name);
    const auto index = static_cast<size_t>(found);
    return found >= 0 && report.has_values(index) ? index : report.events;
}

/// The event that was asked for. By default it is the first that has values, but one that samples
/// can divide among functions goes before the others.
inline size_t event_of_stacks(const listing& report, std::string_view name) noexcept {
    if (!name.empty()) return event_with_values(report, name);
    for (size_t index = 0; index < report.events; ++index)
        if (is_located_by_samples(report, index) && report.has_values(index)) return index;
    size_t index = 0;
    while (index < report.events && !report.has_values(index)) ++index;
    return index;
}

/// The event that the table and the page put first: the one that was asked for, or else wall-time.
inline size_t lead_event(const listing& report, std::string_view name) noexcept {
    const size_t asked = event_with_values(report, name);
    return asked < report.events ? asked : report.event_with_role(event_role::wall_time);
}

/// The event that pprof opens on, or report.events for the samples.
inline size_t pprof_event(const listing& report, std::string_view name) noexcept {
    for (const listed_row& listed : report.rows)
        if (name.empty() && !listed.row->functions.empty()) return report.events;
    return lead_event(report, name);
}

/// `file` is the name of the file that the text is for, if any.
inline std::string render_with(const profile_data& data, format kind, const render_options& options,
                               table_style style, std::string_view file = {}) {
    const listing report{data, options.by_thread};
    const size_t lead = lead_event(report, options.event);
    style.all_columns = options.all_columns;
    std::string out;
    switch (kind) {
    case format::table: append_table(out, report, lead, style); break;
    case format::json: append_json(out, data); break;
    case format::html: append_html(out, data, lead); break;
    case format::csv: append_csv(out, report); break;
    case format::folded: append_folded(out, report, event_of_stacks(report, options.event)); break;
    case format::prometheus:
        prometheus_writer{out, report, file}.write(options.histogram_series);
        break;
    case format::github: append_github(out, report); break;
    case format::bencher: append_bencher(out, report); break;
    case format::trace: append_trace(out, report); break;
    case format::pprof: pprof_writer{out, report}.write(pprof_event(report, options.event)); break;
    }
    return out;
}

PMC_DETAIL_END
