// Chrome's trace events, which Perfetto reads too: a slice for each recorded call.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

inline void append_slice(std::string& out, const listing& report, size_t at) {
    const profile_data& data = report.data;
    const trace_slice& slice = data.trace.slices[at];
    fill_in(out,
            ",\n "
            R"({"name": @, "ph": "X", "ts": $, "dur": $, "pid": $, "tid": $, "args": {)",
            {visible_name(data.rows[slice.row].name), fixed_point(slice.start, 3),
             fixed_point(slice.duration, 3), data.process_id, data.trace.threads[slice.thread].id});
    for (size_t index = 0; index < report.events; ++index) {
        const u64 value = data.trace.values[at * report.events + index];
        if (value != no_trace_value) fill_in(out, ",@: $", {report.event_names[index], value});
    }
    if (slice.tag) fill_in(out, R"(,"tag": $)", {*slice.tag});
    fill_in(out, "}}");
}

/// Flow events, which viewers draw as an arrow from each stretch of a task to the next.
inline void append_task_links(std::string& out, const profile_data& data) {
    const hidden_vector<trace_slice>& slices = data.trace.slices;
    // Task by task, and each task's stretches in the order they began.
    const std::vector<u32> order = sorted_indices(slices.size(), [&](u32 left, u32 right) {
        const trace_slice& one = slices[left];
        const trace_slice& other = slices[right];
        return one.task != other.task ? one.task < other.task : one.start < other.start;
    });
    for (size_t at = 0; at < order.size(); ++at) {
        const trace_slice& slice = slices[order[at]];
        const bool is_first = at == 0 || slices[order[at - 1]].task != slice.task;
        const bool is_last = at + 1 == order.size() || slices[order[at + 1]].task != slice.task;
        if (slice.task == 0 || (is_first && is_last)) continue;
        const char* phase = is_first ? "s" : is_last ? "f" : "t";
        fill_in(out,
                ",\n "
                R"({"name": @, "cat": "task", "ph": @, "bp": "e", "id": $, "ts": $, )"
                R"("pid": $, "tid": $})",
                {visible_name(data.rows[slice.row].name), phase, slice.task,
                 fixed_point(slice.start, 3), data.process_id,
                 data.trace.threads[slice.thread].id});
    }
}

inline void append_trace(std::string& out, const listing& report) {
    const trace_data& trace = report.data.trace;
    const int process = report.data.process_id;
    fill_in(out, R"({"traceEvents": [)");
    for (const trace_thread& thread : trace.threads)
        fill_in(out,
                ",\n "
                R"({"name": "thread_name", "ph": "M", "pid": $, "tid": $, "args": {"name": @}})",
                {process, thread.id, thread.name});
    if (trace.left_out != 0) // as the process's name, since Perfetto shows no label or otherData
        fill_in(out,
                ",\n "
                R"({"name": "process_name", "ph": "M", "pid": $, )"
                R"("args": {"name": "pmc left out $ earlier calls"}})",
                {process, trace.left_out});
    // In reverse order of ending, so that a parent precedes a child that starts at the same
    // instant.
    for (size_t at = trace.slices.size(); at-- > 0;) append_slice(out, report, at);
    append_task_links(out, report.data);
    fill_in(out,
            "],\n "
            R"("displayTimeUnit": "ns", "otherData": {"recorded": $, "left_out": $}})"
            "\n",
            {trace.recorded ? "true" : "false", trace.left_out});
}

PMC_DETAIL_END
