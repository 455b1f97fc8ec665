// Writes a snapshot to the places that PMC_OUTPUT names.
#pragma once

#include <pmc/detail/report/output/output_path.hpp>
#include <pmc/detail/report/render.hpp>

PMC_DETAIL_BEGIN

/// Why reports are being written, and by whom.
struct report_context {
    /// At exit, on a signal or on the timer. No caller would hear of a failure, or could try again.
    bool is_automatic = false;
    /// Its files are NAME.PID.EXT, unless the path has %p.
    bool adds_process_id = false;
    /// Goes before a relative path.
    std::string_view directory{};
    /// With PMC_REPORT_EVERY, what happened since the last report.
    const profile_data* interval = nullptr;
    bool is_on_timer = false;
};

inline table_style style_for(stream out) noexcept {
    const size_t width = terminal_width(out);
    if (width == 0) return {};
    return {std::max(width, size_t{40}), 60, wants_colour()};
}

class report_writer {
public:
    report_writer(const profile_data& data, const report_context& context) noexcept
        : data_(data), context_(context), complain_{context.interval != nullptr} {}

    /// Returns whether all went as asked.
    bool write_all(std::string_view destinations) {
        bool wants_table = destinations.find_first_not_of(", \t\r\n") == std::string_view::npos;
        const bool is_stderr_meant = wants_table && !context_.is_automatic;
        while (!destinations.empty()) {
            const destination where = take_destination(destinations);
            if (where.path.empty()) continue;
            if (const format_name* known = find_format(where.format_text)) {
                if (where.is_doubtful)
                    complain_({"'", where.path,
                               "' is taken for the name of one file; commas "
                               "separate destinations, and each is PATH or FORMAT[OPTION]:PATH"});
                write(known->kind, where);
            } else {
                complain_({"unknown report format '", where.format_text,
                           "'; write FORMAT:PATH, where FORMAT is one of ", known_formats});
                wants_table = has_failed_ = true;
            }
        }
        if (context_.is_automatic && !context_.is_on_timer && has_failed_ && !is_saved_) {
            context_.interval = nullptr; // the earlier intervals are likely to be lost too
            wants_table |= !data_.rows.empty();
        }
        if (wants_table && !has_shown_table_ && (is_stderr_meant || is_stderr_for_messages()))
            write(format::table, {"table", "stderr", {}});
        return !has_failed_;
    }

private:
    void write(format kind, const destination& where) {
        const bool is_dated = has_placeholder(where.path, 't');
        if (kind == format::trace && context_.is_on_timer && !is_dated) return;
        const bool served = can_serve(kind, where.options.event);
        std::string path = expand_path(where.path, data_.process_id, now_, complain_);
        if (path[0] != '/') path.insert(0, context_.directory);
        const stream out = is_among(where.path, "stdout")   ? stream::output
                           : is_among(where.path, "stderr") ? stream::error
                                                            : stream_behind(path);
        const bool is_file = out == stream::none && !is_written_in_place(path);
        // A file that each interval replaces would be left with the last of them alone.
        const bool keeps_all = is_dated || (!is_file && kind != format::trace);
        const bool takes_interval = context_.interval != nullptr && kind != format::prometheus &&
                                    (keeps_all || context_.is_on_timer);
        const profile_data& data = takes_interval ? *context_.interval : data_;

        int error = 0;
        if (is_file) {
            error = write_to_file(path, data, kind, where);
        } else {
            const std::string text = render_with(data, kind, where.options, style_for(out));
            error = out == stream::none ? write_file(path, text) : write_stream(out, text);
        }
        if (error != 0 && out != stream::error)
            complain_({"cannot write the report to ",
                       is_dated || out != stream::none ? piece{where.path} : piece{path}, ": ",
                       std::strerror(error)});
        has_failed_ |= !served || error != 0;
        is_saved_ |= error == 0 && (served || (kind != format::trace && kind != format::folded));
        has_shown_table_ |= kind == format::table && is_among(where.path, "stderr");
    }

    /// Says so if the snapshot lacks what the destination asks for.
    [[nodiscard]] bool can_serve(format kind, std::string_view event) const {
        if (kind == format::trace && !data_.trace.recorded) {
            complain_({"no trace was recorded; set PMC_TRACE=1 before the scopes run"});
            return false;
        }
        if (event.empty() || data_.rows.empty()) return true;
        const listing report{data_, false};
        if (event_with_values(report, event) < report.events) return true;
        const int index = find_event(*data_.list, event);
        complain_({"the report has no values for '", event, "': ",
                   index < 0 ? "it is neither `threads` nor among the events that were counted"
                             : cause_of_gaps(report, static_cast<size_t>(index))});
        return false;
    }

    /// For a regular file, whose path it may change. Returns 0 or an errno.
    int write_to_file(std::string& path, const profile_data& data, format kind,
                      const destination& where) const {
        const int process = data_.process_id;
        if (context_.adds_process_id && !has_placeholder(where.path, 'p'))
            add_process_id(path, process);
        // PMC_OUTPUT reaches every child process, also those that have nothing to report.
        if (context_.is_automatic && data_.rows.empty() && contents_modified(path) != 0) {
            complain_(
                {"process ", process, " recorded no scope, so it leaves ", path, " as it is"});
            return 0;
        }
        std::string text = render_with(data, kind, where.options, {}, file_name_of(path));

        const bool is_dated = has_placeholder(where.path, 't');
        const auto is_taken = [&] {
            return is_dated ? contents_modified(path) != 0 : was_written_by_another(path);
        };
        const directory_lock one_at_a_time{path};
        if (is_taken()) {
            const std::string wanted = path;
            // Processes in different containers can have the same id.
            for (bool moves = context_.is_automatic || is_dated; moves; moves = is_taken())
                add_process_id(path, process);
            if (kind == format::prometheus)
                text = render_with(data, kind, where.options, {}, file_name_of(path));
            if (!is_dated)
                complain_(
                    {"another process wrote ", wanted, " while this one ran, ",
                     path == wanted ? "and write_report() now replaces " : "so this report is in ",
                     path, "; put %p, %h or %q{VARIABLE} in the path to keep them apart"});
        }
        if (const int error = write_file(path, text)) return error;
        date_exactly(path);
        if (!is_dated) note_own_write(path);
        return 0;
    }

    const profile_data& data_;
    report_context context_;
    complaints complain_;
    u64 now_ = calendar_nanoseconds();
    bool has_failed_ = false;
    bool is_saved_ = false; // some destination has the counts
    bool has_shown_table_ = false;
};

/// Returns whether all went as asked. Each thing that did not has one message on stderr.
inline bool write_reports(const profile_data& data, std::string_view destinations,
                          const report_context& context) {
    const write_guard keep_host_safe;
    return report_writer{data, context}.write_all(without_quotes(destinations));
}

PMC_DETAIL_END
