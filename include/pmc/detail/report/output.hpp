// Rendering a snapshot to the places that PMC_OUTPUT names.
#pragma once

#include <pmc/detail/report/destination.hpp>
#include <pmc/detail/report/output_file.hpp>
#include <pmc/detail/report/terminal.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

inline void complain(std::initializer_list<piece> pieces) {
    write_stream(stream::error, concat({"pmc: ", printable(concat(pieces)), '\n'}));
}

inline table_style style_for(stream out) noexcept {
    const size_t width = terminal_width(out);
    if (width == 0) return {};
    return {width < 40 ? 40 : width, 60, wants_colour()};
}

/// The path with %p filled in. Without %p, a forked child's file is NAME.PID.EXT.
inline std::string file_name(std::string_view pattern, int process, bool forked_child) {
    std::string path;
    bool has_pid = false;
    for (size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] != '%' || at + 1 == pattern.size() || pattern[at + 1] != 'p') {
            path.push_back(pattern[at]);
            continue;
        }
        append(path, {process});
        has_pid = true;
        ++at;
    }
    if (forked_child && !has_pid && !is_written_in_place(path)) {
        const size_t extension = extension_of(path).size();
        path.insert(path.size() - (extension == 0 ? 0 : extension + 1), concat({'.', process}));
    }
    return path;
}

/// Says so if the snapshot lacks what the destination asks for.
inline bool can_serve(const profile_data& data, format kind, std::string_view event) {
    if (kind == format::trace && !data.trace.recorded) {
        complain({"no trace was recorded; set PMC_TRACE=1 before the scopes run"});
        return false;
    }
    const listing report{data, false};
    if (event.empty() || data.rows.empty() || event_with_values(report, event) < report.events)
        return true;
    const int index = find_event(*data.list, event);
    complain({"the report has no values for '", event, "': ",
              index < 0 ? concat({"it is neither `threads` nor among the events that were counted"})
                        : cause_of_gaps(report, static_cast<size_t>(index))});
    return false;
}

inline bool write_to(const profile_data& data, format kind, const destination& where,
                     bool forked_child) {
    const bool served = can_serve(data, kind, where.options.event);
    const std::string path = file_name(where.path, data.process_id, forked_child);
    const stream out = same_name(where.path, "stdout")   ? stream::output
                       : same_name(where.path, "stderr") ? stream::error
                                                         : stream_behind(path);
    const std::string text = render_with(data, kind, where.options, style_for(out));
    const int error = out == stream::none ? write_file(path, text) : write_stream(out, text);
    if (error != 0 && out != stream::error)
        complain({"cannot write the report to ",
                  out == stream::none ? std::string_view{path} : where.path, ": ",
                  std::strerror(error)});
    return served && error == 0;
}

/// Returns whether all went as asked. Each thing that did not has one message on stderr.
inline bool write_reports(const profile_data& data, std::string_view destinations,
                          bool forked_child) {
    const write_guard keep_host_safe;
    destinations = without_quotes(destinations);
    bool succeeded = true;
    bool table_wanted = destinations.find_first_not_of(", \t\r\n") == std::string_view::npos;
    bool table_shown = false;
    while (!destinations.empty()) {
        const destination where = take_destination(destinations);
        if (where.path.empty()) continue;
        const format_name* known = find_format(where.format_text);
        if (known == nullptr) {
            complain({"unknown report format '", where.format_text,
                      "'; write FORMAT:PATH, where FORMAT is one of ", known_formats});
            table_wanted = true;
        }
        if (known == nullptr || !write_to(data, known->kind, where, forked_child))
            succeeded = false;
        else if (known->kind == format::table && same_name(where.path, "stderr"))
            table_shown = true;
    }
    if (!table_wanted || table_shown) return succeeded;
    return write_to(data, format::table, {"table", "stderr", {}}, false) && succeeded;
}

PMC_DETAIL_END
