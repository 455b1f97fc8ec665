// The JSON report, format 1. docs/reports.md describes every key.
#pragma once

#include <pmc/report/listing.hpp>

PMC_DETAIL_BEGIN
namespace detail {

/// The HTML page gets the same data, but with histograms, and with a name and depth for a path.
enum class json_reader : u8 { anyone, page };

/// What goes before the next member of the array or object that `out` ends in.
inline const char* json_comma(const std::string& out) noexcept {
    return out.back() == '[' || out.back() == '{' ? "" : ",";
}

/// A number that is not negative, with at least six significant digits.
PMC_DETAIL_COLD std::string json_number(double value) {
    int exponent = 0;
    for (; value > 0 && value < 0.001; ++exponent) value *= 10;
    std::string text = decimal(value, 9);
    while (text.back() == '0' && text[text.size() - 2] != '.') text.pop_back();
    if (exponent != 0) append(text, {"e-", exponent});
    return text;
}

PMC_DETAIL_COLD void append_json_event(std::string& out, const listing& report, size_t index) {
    const event& counted = report.event_at(index);
    const event_status& status = report.data.statuses[index];
    append(out, {json_comma(out), "\n  {\"name\": ", in_quotes(report.event_names[index])});
    if (counted.kind != event_kind::invalid && counted.kind != event_kind::wall_clock) {
        size_t first = 0;
        while (first + 1 < max_core_types && (counted.encoded >> first & 1) == 0) ++first;
        const encoding& code = counted.encodings[first];
        append(out, {", \"type\": ", code.type, ", \"config\": ", code.config});
    }
    if (counts_time(counted))
        append(out, {", \"unit\": \"ns\""});
    else if (!counted.unit.empty())
        append(out, {", \"unit\": ", in_quotes(counted.unit),
                     ", \"scale\": ", json_number(counted.scale)});
    if (status.source != source::none)
        append(out, {", \"source\": \"", to_string(status.source), '"'});
    if (status.reason) append(out, {", \"reason\": ", in_quotes(*status.reason)});
    out.push_back('}');
}

PMC_DETAIL_COLD void append_json_distribution(std::string& out, const distribution& values,
                                              json_reader reader) {
    if (values.buckets.empty()) return;
    for (const statistic& figure : statistics)
        append(out, {", \"", figure.name, "\": ", percentile(values, figure.percent)});
    if (reader != json_reader::page) return;
    append(out, {", \"buckets\": ["});
    for (size_t at = 0; at < values.buckets.size(); ++at)
        if (values.buckets[at] != 0)
            append(out, {json_comma(out), values.first_bucket + at, ',', values.buckets[at]});
    out.push_back(']');
}

PMC_DETAIL_COLD void append_json_count(std::string& out, const listing& report, const path_row& row,
                                       size_t index, json_reader reader) {
    const tally& counted = row.tallies[index];
    const estimate total = report.total(row, index);
    append(out, {json_comma(out), "\n    ", in_quotes(report.event_names[index]),
                 ": {\"quality\": \"", to_string(total.quality), '"'});
    if (total.known) {
        append(out,
               {", \"coverage\": ", json_number(total.coverage()), ", \"total\": ", total.value});
        const estimate self = report.self(row, index);
        if (self.known) append(out, {", \"self\": ", self.value});
        append_json_distribution(out, counted.values, reader);
        append(out, {", \"correction\": ", counted.correction});
    }
    if (total.quality == quality::scaled)
        append(out, {", \"raw\": ", counted.total.count, ", \"enabled\": ", total.enabled,
                     ", \"running\": ", total.running});
    if (counted.measured_calls != 0 && counted.unmeasured_calls != 0)
        append(out, {", \"unmeasured_calls\": ", counted.unmeasured_calls});
    out.push_back('}');
}

PMC_DETAIL_COLD void append_json_figures(std::string& out, const listing& report,
                                         const path_row& row, json_reader reader) {
    append(out,
           {", \"calls\": ", row.calls, ", \"recursive_calls\": ", row.recursive_calls,
            ", \"dropped\": ", row.dropped, ", \"threads\": ", row.threads, ",\n   \"counts\": {"});
    for (size_t index = 0; index < report.events; ++index)
        append_json_count(out, report, row, index, reader);
    append(out, {"},\n   \"metrics\": {"});
    for (const metric_value& metric : report.metrics(row))
        append(out,
               {json_comma(out), '"', metric.definition->name, "\": ", json_number(metric.value)});
    append(out, {"}}"});
}

PMC_DETAIL_COLD void append_json_path(std::string& out, const listing& report,
                                      const listed_row& listed) {
    if (listed.parent != no_parent) append_json_path(out, report, report.rows[listed.parent]);
    append(out, {listed.parent != no_parent ? ", " : "", in_quotes(listed.row->name)});
}

/// The members of a "scopes" array: the rows from `at` on that belong to one thread name, or to
/// all.
PMC_DETAIL_COLD void append_json_scopes(std::string& out, const listing& report, size_t& at,
                                        const thread_rows* thread, json_reader reader) {
    for (; at < report.rows.size() && report.rows[at].thread == thread; ++at) {
        const listed_row& listed = report.rows[at];
        append(out, {json_comma(out), "\n  {"});
        if (reader == json_reader::anyone) {
            append(out, {"\"path\": ["});
            append_json_path(out, report, listed);
            out.push_back(']');
        } else if (thread != nullptr) {
            append(out, {"\"scope\": ", listed.merged});
        } else {
            append(out, {"\"name\": ", in_quotes(printable(visible_name(listed.row->name))),
                         ", \"depth\": ", listed.depth});
        }
        append_json_figures(out, report, *listed.row, reader);
    }
}

PMC_DETAIL_COLD std::string render_json(const profile_data& data, json_reader reader) {
    const listing merged{data, false};
    std::string out =
        concat({"{\"format\": 1,\n \"machine\": {\"cpu\": ", in_quotes(data.machine.cpu),
                ", \"arch\": ", in_quotes(data.machine.arch),
                ", \"kernel\": ", in_quotes(data.machine.kernel), "},\n \"pid\": ", data.process_id,
                ",\n \"events\": ["});
    for (size_t index = 0; index < merged.events; ++index) append_json_event(out, merged, index);

    append(out, {"],\n \"scopes\": ["});
    size_t at = 0;
    append_json_scopes(out, merged, at, nullptr, reader);

    append(out, {"],\n \"by_thread\": ["});
    const listing split{data, true};
    at = 0;
    while (at < split.rows.size()) {
        const thread_rows* thread = split.rows[at].thread;
        append(out, {json_comma(out), "\n {\"name\": ", in_quotes(thread->name),
                     ", \"threads\": ", thread->threads, ", \"scopes\": ["});
        append_json_scopes(out, split, at, thread, reader);
        append(out, {"]}"});
    }

    append(out, {"],\n \"unrecorded\": {\"over_path_limit\": ", data.unrecorded.over_path_limit,
                 ", \"over_depth_limit\": ", data.unrecorded.over_depth_limit,
                 ", \"reentrant\": ", data.unrecorded.reentrant, "},\n \"notes\": ["});
    if (data.list && !data.list->error.empty()) append(out, {in_quotes(data.list->error)});
    for (const std::string& note : data.notes) append(out, {json_comma(out), in_quotes(note)});
    append(out, {"]}\n"});
    return out;
}

} // namespace detail
PMC_DETAIL_END
