// The report that pmc writes by itself. report_triggers.hpp decides when.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/report/output/output.hpp>
#include <pmc/detail/runtime/intervals.hpp>
#include <pmc/detail/scopes/collect/take_snapshot.hpp>
#include <pmc/detail/scopes/thread/thread_life.hpp>

PMC_DETAIL_BEGIN

/// Set during daemon(), whose child takes the place of this process, and so its files too.
inline std::atomic<bool> is_becoming_daemon{false};

/// A fork child inherits PMC_OUTPUT, but was not asked for a report.
inline bool is_report_asked_for() noexcept {
    return !setting_view("PMC_OUTPUT").empty() && !the_runtime.is_fork_child;
}

inline bool is_report_due() noexcept {
    const bool has_scopes =
        load(the_runtime.has_recorded) || load(the_runtime.calls_without_memory) != 0;
    return !same_name(setting_view("PMC_OUTPUT"), "none") && (has_scopes || is_report_asked_for());
}

enum class report_cause : u8 { exit, stop_signal, other_signal, timer };

inline std::atomic<bool> is_exit_in_handler{false};

/// The host's handler for INT or TERM often exits at once, and the table should not appear twice.
/// That exit ends the calls that the signal interrupted, which the first report has as open.
inline bool repeats_last_report(const profile_data& data, report_cause cause) noexcept {
    static u64 ended_at_stop = 0;
    static u64 begun_at_stop = 0;
    static u64 generation_at_stop = 0;
    u64 ended = 0;
    u64 begun = 0;
    for (const path_row& row : data.rows) {
        ended += row.calls;
        begun += row.calls + row.open.calls;
    }
    if (cause == report_cause::stop_signal) {
        ended_at_stop = ended;
        begun_at_stop = begun;
        generation_at_stop = data.generation;
    }
    if (cause == report_cause::timer) generation_at_stop = 0; // it replaces files with an interval
    return cause == report_cause::exit && data.generation == generation_at_stop &&
           (ended == ended_at_stop || (is_exit_in_handler && begun == begun_at_stop));
}

/// False if memory ran out.
inline bool try_automatic_report(report_cause cause) {
    const std::string_view destinations = setting_view("PMC_OUTPUT");
    const bool is_on_timer = cause == report_cause::timer;
    u64 trace_since = is_on_timer && interval_start != nullptr ? interval_start->taken_at : 0;
    if (is_on_timer && !wants_trace(destinations, true)) trace_since = no_trace;
    std::optional<profile_data> data = take_snapshot(trace_since);
    if (!data) return false;
    const unrecorded_calls& lost = data->unrecorded;
    const bool is_empty = data->rows.empty() && lost.reentrant + lost.out_of_memory == 0;
    const bool has_intervals = intervals.length() != 0;
    const bool may_be_empty =
        is_report_asked_for() && !is_becoming_daemon && (!is_on_timer || interval_start != nullptr);
    if ((is_empty && !may_be_empty) || repeats_last_report(*data, cause)) return true;

    const profile_data between = has_intervals ? interval_up_to(*data) : profile_data{};
    write_reports(*data, destinations,
                  {true, the_runtime.is_fork_child || is_becoming_daemon, way_to_output(),
                   has_intervals ? &between : nullptr, is_on_timer});
    if (has_intervals) begin_interval_at(std::move(*data));
    return true;
}

inline void write_automatic_report(report_cause cause) noexcept {
    if (!is_report_due()) return;
    thread_log& log = own_log();
    set_own_log(muted_log);
    bool is_written = false;
    runs_within_memory([&] { is_written = try_automatic_report(cause); });
    if (!is_written && is_stderr_for_messages()) {
        const write_guard keep_host_safe;
        write_stream(stream::error, "pmc: memory ran out, so the report was not written\n");
    }
    set_own_log(log);
}

PMC_DETAIL_END
