// The JSON report, format 1. docs/reports.md describes every key.
#pragma once

#include <pmc/detail/report/footnote.hpp>

PMC_DETAIL_BEGIN

inline void append_json_event(std::string& out, const listing& report, size_t index) {
    const event& counted = report.event_at(index);
    const event_status& status = report.data.statuses[index];
    fill_in(out, ",\n  {\"name\": @", {report.event_names[index]});
    if (const std::string label = report.shown_name(index); label != report.event_names[index])
        fill_in(out, R"(, "label": @)", {label});
    if (counted.kind != event_kind::invalid && counted.kind != event_kind::wall_clock &&
        counted.kind != event_kind::stepped && counted.kind != event_kind::off_cpu) {
        size_t first = 0;
        while (first + 1 < max_core_types && (counted.encoded >> first & 1) == 0) ++first;
        const encoding& code = counted.encodings[first];
        fill_in(out, R"(, "type": $, "config": $)", {code.type, code.config});
    }
    if (counts_time(counted)) {
        fill_in(out, R"(, "unit": "ns")");
        if (ran_translated(report.data)) fill_in(out, R"(, "distorted": true)");
    } else if (!counted.unit.empty()) {
        fill_in(out, R"(, "unit": @, "scale": $)", {counted.unit, json_number(counted.scale)});
    }
    if (counted.kind == event_kind::stepped &&
        software_event_of(counted) == software_event::steady_instructions)
        fill_in(out, R"(, "revision": 2)");
    if (status.source != source::none) fill_in(out, R"(, "source": @)", {to_string(status.source)});
    if (!status.reason.empty()) fill_in(out, R"(, "reason": @)", {status.reason});
    append(out, {'}'});
}

inline void append_json_distribution(std::string& out, const distribution& values) {
    if (values.buckets.empty()) return;
    for (const statistic& figure : statistics)
        fill_in(out, R"(, "$": $)", {figure.name, percentile(values, figure.percent)});
}

inline void append_json_count(std::string& out, const listing& report, const path_row& row,
                              size_t index) {
    const tally& counted = row.tallies[index];
    const estimate total = report.total(row, index);
    fill_in(out, ",\n    @: {\"quality\": \"$\"",
            {report.event_names[index], to_string(total.quality)});
    if (total.known) {
        fill_in(out, R"(, "coverage": $, "total": $)",
                {json_number(total.coverage()), total.value});
        const estimate self = report.self(row, index);
        if (self.known) fill_in(out, R"(, "self": $)", {self.value});
        if (self.known && self.quality != total.quality)
            fill_in(out, R"(, "self_quality": @)", {to_string(self.quality)});
        append_json_distribution(out, counted.values);
        fill_in(out, R"(, "correction": $)", {counted.correction});
        if (total.quality == quality::scaled)
            fill_in(out, R"(, "raw": $, "enabled": $, "running": $)",
                    {counted.total.count, total.enabled, total.running});
        if (counted.unmeasured_calls != 0)
            fill_in(out, R"(, "unmeasured_calls": $)", {counted.unmeasured_calls});
    }
    append(out, {'}'});
}

inline void append_json_path(std::string& out, const listing& report, const listed_row& listed) {
    if (listed.parent != no_parent) append_json_path(out, report, report.rows[listed.parent]);
    fill_in(out, ",@", {listed.row->name});
}

inline void append_json_drop_causes(std::string& out, const path_row& row) {
    fill_in(out, ",\n   \"dropped_by_cause\": {");
    for (size_t cause = 1; cause < row.dropped_by_cause.size(); ++cause)
        if (row.dropped_by_cause[cause] != 0)
            fill_in(out, ",@: $", {drop_cause_texts[cause].key, row.dropped_by_cause[cause]});
    append(out, {'}'});
}

inline void append_json_latency(std::string& out, const distribution& latency) {
    fill_in(out, ",\n   \"latency\": {");
    for (const statistic& figure : latency_statistics)
        fill_in(out, ",@: $", {figure.name, percentile(latency, figure.percent)});
    append(out, {'}'});
}

inline void append_json_values(std::string& out, const listing& report,
                               const std::vector<u64>& values) {
    fill_in(out, R"("counts": {)");
    for (size_t index = 0; index < values.size(); ++index)
        if (values[index] != no_trace_value)
            fill_in(out, ",@: $", {report.event_names[index], values[index]});
    append(out, {'}'});
}

inline void append_json_slowest(std::string& out, const listing& report, const path_row& row) {
    fill_in(out, ",\n   \"slowest\": [");
    for (const slow_call& call : row.slowest) {
        fill_in(out, ",\n    {");
        if (call.tag) fill_in(out, R"("tag": $, )", {*call.tag});
        fill_in(out, R"("thread": @, "start": $, )", {call.thread, call.start});
        if (is_task(row)) fill_in(out, R"("latency": $, )", {call.duration});
        append_json_values(out, report, call.values);
        if (!call.inside.empty()) fill_in(out, R"(, "inside": [)");
        for (const inner_scope& inner : call.inside) {
            fill_in(out, ",\n     {\"path\": [@], \"calls\": $, ", {inner.name, inner.calls});
            append_json_values(out, report, inner.values);
            append(out, {'}'});
        }
        append(out, {call.inside.empty() ? "}" : "]}"});
    }
    append(out, {']'});
}

inline void append_json_functions(std::string& out, const path_row& row) {
    if (row.functions.empty()) return;
    fill_in(out, ",\n   \"functions\": [");
    for (const function_samples& function : row.functions)
        fill_in(out, ",\n    {\"name\": @, \"samples\": $}", {function.name, function.samples});
    append(out, {']'});
    if (row.basis.weight != 1)
        fill_in(out, R"(, "effective_samples": $)", {effective_samples(row)});
}

inline void append_json_sampling(std::string& out, const profile_data& data) {
    const sampling_summary& sampling = data.sampling;
    if (sampling.event.empty()) return;
    fill_in(out,
            R"(, "sampling": {"event": @, "revision": 2, "samples": $, "lost": $, "estimated": $)",
            {sampling.event, all_samples(data), sampling.lost, sampling.estimated});
    if (sampling.period != 0) fill_in(out, R"(, "period": $)", {sampling.period});
    append(out, {'}'});
}

inline void append_json_scope(std::string& out, const listing& report, const listed_row& listed) {
    const path_row& row = *listed.row;
    fill_in(out, ",\n  {\"path\": [");
    append_json_path(out, report, listed);
    append(out, {']'});
    fill_in(out,
            R"(, "calls": $, "recursive_calls": $, "dropped": $, "threads": $,)"
            "\n   \"counts\": {",
            {row.calls, row.recursive_calls, row.dropped, row.threads});
    for (size_t index = 0; index < report.events; ++index)
        append_json_count(out, report, row, index);
    fill_in(out, "},\n   \"metrics\": {");
    for (const metric_value& metric : report.metrics(row))
        fill_in(out, ",@: $", {metric.name, json_number(metric.value)});
    append(out, {'}'});
    if (row.dropped != 0) append_json_drop_causes(out, row);
    for (size_t at = 0; at < path_sums::size; ++at)
        if (row.sums.values[at] != 0)
            fill_in(out, ", @: $", {path_sum_names[at].key, row.sums.values[at]});
    if (row.open.calls != 0)
        fill_in(out, R"(, "open": {"calls": $, "longest": $})", {row.open.calls, row.open.longest});
    if (is_task(row)) append_json_latency(out, row.latency);
    if (!row.slowest.empty()) append_json_slowest(out, report, row);
    append_json_functions(out, row);
    append(out, {'}'});
}

inline void append_json_threads(std::string& out, const profile_data& data) {
    const listing split{data, true};
    for (size_t at = 0; at < split.rows.size();) {
        const thread_rows* thread = split.rows[at].thread;
        fill_in(out, ",\n {\"name\": @, \"threads\": $, \"scopes\": [",
                {thread->name, thread->threads});
        for (; at < split.rows.size() && split.rows[at].thread == thread; ++at)
            append_json_scope(out, split, split.rows[at]);
        fill_in(out, "]}");
    }
}

inline void append_json(std::string& out, const profile_data& data) {
    const listing merged{data, false};
    fill_in(out,
            "{\"format\": 1,\n \"machine\": {\"cpu\": @, \"arch\": @, \"kernel\": @},\n"
            " \"pid\": $",
            {data.machine.cpu, data.machine.arch, data.machine.kernel, data.process_id});
    if (data.ended != 0) fill_in(out, R"(, "started": $, "ended": $)", {data.started, data.ended});
    fill_in(out, ",\n \"events\": [");
    for (size_t index = 0; index < merged.events; ++index) append_json_event(out, merged, index);
    fill_in(out, "],\n \"scopes\": [");
    for (const listed_row& listed : merged.rows) append_json_scope(out, merged, listed);
    fill_in(out, "],\n \"by_thread\": [");
    append_json_threads(out, data);
    const unrecorded_calls& lost = data.unrecorded;
    fill_in(out,
            "],\n \"unrecorded\": {\"over_path_limit\": $, \"over_depth_limit\": $, \"reentrant\": "
            "$",
            {lost.over_path_limit, lost.over_depth_limit, lost.reentrant});
    if (lost.out_of_memory != 0) fill_in(out, R"(, "out_of_memory": $)", {lost.out_of_memory});
    if (lost.lost_logs != 0) fill_in(out, R"(, "lost_logs": $)", {lost.lost_logs});
    fill_in(out, "},\n \"notes\": [");
    if (data.list != nullptr && !data.list->error.empty()) append_quoted(out, data.list->error);
    for (const std::string& note : data.notes) fill_in(out, ",@", {note});
    paragraphs remarks;
    add_hardware_remarks(remarks, merged);
    for (const std::string& remark : remarks) fill_in(out, ",@", {remark});
    append(out, {']'});
    if (const std::optional<u64> outside = cpu_time_outside_scopes(data))
        fill_in(out, R"(, "cpu_time": {"process": $, "outside_scopes": $})",
                {data.cpu_time, *outside});
    append_json_sampling(out, data);
    out.append("}\n");
}

PMC_DETAIL_END
