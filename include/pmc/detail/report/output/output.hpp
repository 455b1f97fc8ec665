// Writes a snapshot to the places that PMC_OUTPUT names: which file a path stands for in this
// process, and what to say if the directory or the file has changed since the process started.
#pragma once

#include <pmc/detail/report/output/destination.hpp>
#include <pmc/detail/report/output/output_file.hpp>
#include <pmc/detail/report/render.hpp>

PMC_DETAIL_BEGIN

inline void append_host_name(std::string& path) {
    char name[256] = "unknown";
#if PMC_DETAIL_HAS_PERF()
    ::gethostname(name, sizeof name - 1);
#endif
    append(path, {name});
}

/// For %q{variable}. If it has no value, the process id keeps processes' files apart.
inline void append_variable(std::string& path, std::string_view variable, int process) {
    const std::string_view value = environment_variable(concat({variable}).c_str());
    if (value.empty())
        complain({"the report's path has %q{", variable, "}, but ", variable,
                  " is not set; the process id, ", process, ", stands in for it"});
    append(path, {value.empty() ? piece{process} : piece{value}});
}

/// Fills in %p, %h and %q{VARIABLE}, as Valgrind does. Any other % stands for itself. Returns
/// whether there was a %p.
inline bool expand_path(std::string& path, std::string_view pattern, int process) {
    bool has_process_id = false;
    while (!pattern.empty()) {
        const char code = pattern.size() > 1 && pattern[0] == '%' ? to_lower(pattern[1]) : '\0';
        if (code == 'p' || code == 'h') pattern.remove_prefix(2);
        if (code == 'p') {
            append(path, {process});
            has_process_id = true;
        } else if (code == 'h') {
            append_host_name(path);
        } else if (has_any(pattern, "}") && take_prefix(pattern, "%q{")) {
            append_variable(path, trim(take_until(pattern, '}')), process);
        } else {
            if (code == 'q' && pattern[1] == 'q')
                complain({"the report's path has %q without {VARIABLE}, so it is kept as it is"});
            append(path, {pattern[0]});
            pattern.remove_prefix(1);
        }
    }
    return has_process_id;
}

/// NAME.EXT becomes NAME.PID.EXT. A device or a pipe keeps its name.
inline void add_process_id(std::string& path, int process) {
    if (is_written_in_place(path)) return;
    const size_t extension = extension_of(path).size();
    path.insert(path.size() - (extension == 0 ? 0 : extension + 1), concat({'.', process}));
}

#if PMC_DETAIL_HAS_PERF()
/// Stands for the working directory, or is 0 if that cannot be examined.
inline u64 working_directory_id() noexcept {
    struct stat directory {};
    return ::stat(".", &directory) == 0 ? directory.st_ino ^ (u64{directory.st_dev} << 32) : 0;
}

/// Until this is called, nothing is known to have changed.
inline void begin_report_history() noexcept {
    report_history& history = this_process().reports;
    store(history.first_directory, working_directory_id());
    store(history.started_at, calendar_nanoseconds());
}

/// The absolute form of a relative path, if the program has changed directory. Otherwise empty.
inline std::string path_after_chdir(const std::string& path) {
    const u64 first = load(this_process().reports.first_directory);
    char directory[4096];
    if (path[0] == '/' || first == 0 || first == working_directory_id() ||
        ::getcwd(directory, sizeof directory) == nullptr)
        return {};
    return concat({directory, directory[1] == '\0' ? "" : "/", path});
}

/// Notes that this process has just replaced a file. Returns whether the earlier contents were
/// written by another, since this one started or last wrote there. Files whose names share an entry
/// can mask such a write, but cannot make one appear.
inline bool note_replacement(const std::string& path, u64 earlier_modified) {
    report_history& history = this_process().reports;
    const std::string target = follow_links(path);
    const u64 hash = hash_text(text_from(target, target.rfind('/') + 1));
    struct stat written {};
    if (::stat(path.c_str(), &written) != 0) return false;
    const u64 own = nanoseconds_of(written.st_mtim);
    const u64 previous = exchange(history.written_at[hash % std::size(history.written_at)], own);
    const u64 started = load(history.started_at);
    return started != 0 && earlier_modified > std::max(started, previous) &&
           earlier_modified <= own;
}
#else
inline std::string path_after_chdir(const std::string&) { return {}; }
inline bool note_replacement(const std::string&, u64) { return false; }
#endif

/// Why reports are being written, and by whom.
struct report_context {
    /// At exit or on a signal. No caller would hear of a failure, or could try again.
    bool is_automatic = false;
    /// Its files are NAME.PID.EXT, unless the path has %p.
    bool is_fork_child = false;
};

inline table_style style_for(stream out) noexcept {
    const size_t width = terminal_width(out);
    if (width == 0) return {};
    return {std::max(width, size_t{40}), 60, wants_colour()};
}

/// Says so if the snapshot lacks what the destination asks for.
inline bool can_serve(const profile_data& data, format kind, std::string_view event) {
    if (kind == format::trace && !data.trace.recorded) {
        complain({"no trace was recorded; set PMC_TRACE=1 before the scopes run"});
        return false;
    }
    if (event.empty() || data.rows.empty()) return true;
    const listing report{data, false};
    if (event_with_values(report, event) < report.events) return true;
    const int index = find_event(*data.list, event);
    complain({"the report has no values for '", event, "': ",
              index < 0 ? "it is neither `threads` nor among the events that were counted"
                        : cause_of_gaps(report, static_cast<size_t>(index))});
    return false;
}

class report_writer {
public:
    report_writer(const profile_data& data, const report_context& context) noexcept
        : data_(data), context_(context) {}

    /// Returns whether all went as asked.
    bool write_all(std::string_view destinations) {
        bool wants_table = destinations.find_first_not_of(", \t\r\n") == std::string_view::npos;
        while (!destinations.empty()) {
            const destination where = take_destination(destinations);
            if (where.path.empty()) continue;
            if (const format_name* known = find_format(where.format_text)) {
                write(known->kind, where);
            } else {
                complain({"unknown report format '", where.format_text,
                          "'; write FORMAT:PATH, where FORMAT is one of ", known_formats});
                wants_table = has_failed_ = true;
            }
        }
        const bool would_be_lost = context_.is_automatic && has_failed_ && !is_saved_;
        if ((wants_table || (would_be_lost && !data_.rows.empty())) && !has_shown_table_)
            write(format::table, {"table", "stderr", {}});
        return !has_failed_;
    }

private:
    void write(format kind, const destination& where) {
        const bool served = can_serve(data_, kind, where.options.event);
        const std::string path = path_for(where.path);
        const stream out = is_among(where.path, "stdout")   ? stream::output
                           : is_among(where.path, "stderr") ? stream::error
                                                            : stream_behind(path);
        const std::string text = render_with(data_, kind, where.options, style_for(out));
        const bool written =
            out == stream::none ? write_to_file(path, text) : write_to_stream(out, where, text);
        has_failed_ |= !served || !written;
        is_saved_ |= written && (served || (kind != format::trace && kind != format::folded));
        has_shown_table_ |= kind == format::table && is_among(where.path, "stderr");
    }

    [[nodiscard]] std::string path_for(std::string_view pattern) const {
        std::string path;
        if (!expand_path(path, pattern, data_.process_id) && context_.is_fork_child)
            add_process_id(path, data_.process_id);
        return path;
    }

    static bool write_to_stream(stream out, const destination& where, std::string_view text) {
        const int error = write_stream(out, text);
        if (error != 0 && out != stream::error)
            complain({"cannot write the report to ", where.path, ": ", std::strerror(error)});
        return error == 0;
    }

    [[nodiscard]] bool write_to_file(const std::string& path, std::string_view text) const {
        // PMC_OUTPUT reaches every child process, also those that have nothing to report.
        if (context_.is_automatic && data_.rows.empty() && has_contents(path)) {
            complain({"process ", data_.process_id, " recorded no scope, so it leaves ", path,
                      " as it is"});
            return true;
        }
        const std::string moved = context_.is_automatic ? path_after_chdir(path) : std::string{};
        const std::string& shown = moved.empty() ? path : moved;
        const file_outcome outcome = write_file(path, text);
        if (outcome.error != 0) {
            complain({"cannot write the report to ", shown, ": ", std::strerror(outcome.error)});
            return false;
        }
        if (!moved.empty())
            complain({"the program has changed directory, so the report is in ", moved});
        if (note_replacement(path, outcome.earlier_modified))
            complain({"another process wrote ", shown,
                      " while this one ran, and its report is now replaced; put %p, %h or "
                      "%q{VARIABLE} in the path to give each process a file of its own"});
        return true;
    }

    const profile_data& data_;
    const report_context& context_;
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
