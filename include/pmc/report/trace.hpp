// Chrome's trace events, which Perfetto reads too: a slice for each recorded call.
#pragma once

#include <pmc/report/json.hpp>

PMC_DETAIL_BEGIN
namespace detail {

PMC_DETAIL_COLD void append_slice(std::string& out, const listing& report, size_t at) {
    const profile_data& data = report.data;
    const trace_slice& slice = data.trace.slices[at];
    append(out,
           {json_comma(out), "\n {\"name\": ", in_quotes(visible_name(data.rows[slice.row].name)),
            ", \"ph\": \"X\", \"ts\": ", fixed_point(slice.start, 3),
            ", \"dur\": ", fixed_point(slice.duration, 3), ", \"pid\": ", data.process_id,
            ", \"tid\": ", data.trace.threads[slice.thread].id, ", \"args\": {"});
    for (size_t index = 0; index < report.events; ++index) {
        const u64 value = data.trace.values[at * report.events + index];
        if (value != no_trace_value)
            append(out, {json_comma(out), in_quotes(report.event_names[index]), ": ", value});
    }
    append(out, {"}}"});
}

PMC_DETAIL_COLD std::string render_trace(const listing& report) {
    const trace_data& trace = report.data.trace;
    const int process = report.data.process_id;
    std::string out = concat({"{\"traceEvents\": ["});
    for (const trace_thread& thread : trace.threads)
        append(out,
               {json_comma(out), "\n {\"name\": \"thread_name\", \"ph\": \"M\", \"pid\": ", process,
                ", \"tid\": ", thread.id, ", \"args\": {\"name\": ", in_quotes(thread.name), "}}"});
    if (trace.left_out != 0) // viewers show this beside the process, and hide otherData
        append(out, {json_comma(out), "\n {\"name\": \"process_labels\", \"ph\": \"M\", \"pid\": ",
                     process, ", \"args\": {\"labels\": \"pmc's buffer was full: ", trace.left_out,
                     " calls left out\"}}"});
    // Last to end first, so that a parent precedes a child that starts at the same instant.
    for (size_t at = trace.slices.size(); at-- > 0;) append_slice(out, report, at);
    append(out, {"],\n \"displayTimeUnit\": \"ns\",\n \"otherData\": {\"recorded\": ",
                 trace.recorded ? "true" : "false", ", \"left_out\": ", trace.left_out, "}}\n"});
    return out;
}

} // namespace detail
PMC_DETAIL_END
