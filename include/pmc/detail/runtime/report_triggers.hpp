// When pmc writes a report by itself, and which thread writes it: at exit, on a signal, on a timer,
// and in daemon().
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/runtime/exit_report.hpp>
#include <pmc/detail/runtime/report_signals.hpp>
#include <pmc/detail/scopes/tasks/stretches.hpp>

PMC_DETAIL_BEGIN

inline bool has_report_signals = false;
inline std::atomic<bool> is_exiting{false};
inline std::atomic<bool> has_written_last_report{false};

inline void serve_report_request() noexcept {
    // Read first, since the report must not be older than the signal or the exit.
    const int fatal = fatal_signal;
    const bool is_last = is_exiting;
    const report_cause cause = is_last            ? report_cause::exit
                               : is_asked_to_stop ? report_cause::stop_signal
                                                  : report_cause::other_signal;
    if (!has_written_last_report) write_automatic_report(cause);
    if (is_last) has_written_last_report = true;
    if (fatal != 0) end_process_by(fatal);
}

inline u64 watch_host() noexcept {
    constexpr u64 longest_pause = 100'000'000;
    wrap_report_signals();
    if (intervals.time_left() == 0) {
        if (!is_exiting && !is_becoming_daemon) write_automatic_report(report_cause::timer);
        intervals.advance();
    }
    // After pthread_exit() in main, this thread alone would keep the process alive.
    static unsigned turn = 0;
    bool is_alone = false;
    if (++turn % 10 == 0) runs_within_memory([&] { is_alone = is_last_thread(); });
    return is_alone ? 0 : std::clamp<u64>(intervals.time_left(), 1, longest_pause);
}

inline void start_report_thread() noexcept { reporter.start({serve_report_request, watch_host}); }

/// The interrupted code may hold the lock of this thread's heap, but another thread has its own.
/// Starting one allocates too, hence the deadline. Returns whether the report was written.
inline bool write_report_from_handler(bool in_allocator) noexcept {
    if (!reporter.is_running()) {
        // Until there is a second thread, no lock tells that the heap is half changed.
        if (in_allocator && !has_started_threads()) return false;
        thread_log& log = own_log();
        set_own_log(muted_log);
        const bool has_returned = finishes_in_time(start_report_thread);
        set_own_log(log);
        if (!has_returned) return false;
    }
    if (reporter.is_running()) return reporter.serve_handler();
    if (!in_allocator) serve_report_request();
    return !in_allocator;
}

inline void report_at_exit() noexcept {
    const errno_guard keep_errno;
    if (the_runtime.process_id != current_process_id()) return; // forked without atfork handlers
    run_request({end_calls_at_exit});
    if (!is_report_due() && fatal_signal == 0) return;
    is_exiting = true;
    const interruption interrupted = find_interruption();
    is_exit_in_handler = interrupted.in_handler;
    if (!interrupted.in_handler) {
        if (reporter.is_running()) reporter.wait(reporter.request());
        if (!has_written_last_report) serve_report_request();
    } else if (!write_report_from_handler(interrupted.in_allocator) && is_stderr_for_messages()) {
        const write_guard keep_host_safe;
        write_stream(stream::error,
                     "pmc: no report at exit, because the signal handler that called exit() had "
                     "interrupted malloc or other code that holds a lock; ");
        write_stream(stream::error, has_report_signals ? "let the handler set a flag instead\n"
                                                       : "set PMC_REPORT_SIGNALS=INT,TERM\n");
    }
}

/// Where libc's daemon() starts.
inline std::uintptr_t daemon_function = 0;

/// A static program's unwinder has a lock, which a fork from another thread would leave held.
inline bool may_unwind_before_fork() noexcept {
    if (!is_static_program()) return true;
    if (the_runtime.is_fork_child || may_be_in_handler()) return false;
    bool is_alone = !has_started_threads();
    if (reporter.is_running()) runs_within_memory([&] { is_alone = list_threads(0).size() == 2; });
    return is_alone;
}

/// daemon() ends the parent with _exit(), so this is the last chance for its report.
inline void report_before_daemon() noexcept {
    const errno_guard keep_errno;
    if (the_runtime.process_id != current_process_id() || !may_unwind_before_fork() ||
        !is_called_from(daemon_function))
        return;
    is_becoming_daemon = true;
    if (reporter.is_running())
        reporter.wait(reporter.request());
    else
        serve_report_request();
}

inline void go_on_after_fork() noexcept { is_becoming_daemon = false; }

inline std::atomic<bool> wants_report_thread{false};

inline void ask_for_report_thread(const char* variable) {
    if (wants_report_thread.exchange(true)) return;
    start_report_thread();
    if (!reporter.is_running()) complain({variable, " needs a thread, and none could start"});
}

/// Many daemons clear their environment. From the first scope on, a program that unsets an output's
/// variable does so for its children.
inline void keep_settings() noexcept {
    for (const char* variable : {"PMC_OUTPUT", "PMC_LABELS"})
        keep_setting(variable, load(the_runtime.has_recorded));
    for (const char* variable : {"PMC_EVENTS", "PMC_READ", "PMC_TRACE", "PMC_SAMPLE",
                                 "PMC_SAMPLE_STACKS", "PMC_REPORT_EVERY"})
        keep_setting(variable, false);
}

inline void note_new_recorder() noexcept {
    static std::atomic<bool> is_first{true};
    if (is_first.exchange(false)) keep_settings();
    if (has_report_signals) wrap_report_signals(); // most hosts have handlers by now
}

/// Takes up PMC_REPORT_EVERY, and says what is wrong with it or with PMC_LABELS.
inline void read_report_settings() {
    keep_settings();
    const write_guard keep_host_safe;
    const complaints complain_once{true};
    for (const std::string& fault : read_labels(setting_view("PMC_LABELS")).faults)
        complain_once({fault});
    const std::string_view typed = setting_view("PMC_REPORT_EVERY");
    const std::optional<u64> length = read_interval(typed);
    if (!length)
        complain_once({"PMC_REPORT_EVERY is '", typed,
                       "', but it takes a time from 10ms to 366d, such as 500ms, 10s, 5m or 1h"});
    if (length.value_or(intervals.length()) != intervals.length()) intervals.restart(*length);
    if (intervals.length() != 0) ask_for_report_thread("PMC_REPORT_EVERY");
}

/// Called once, when the runtime starts.
inline void prepare_reports() noexcept {
    begin_report_history();
    the_runtime.on_new_recorder = note_new_recorder;
    (void)std::atexit(report_at_exit);
    // In a program that is not position-independent, a function's address is that of its stub.
    const auto volatile find_symbol = &::dlsym;
    void* found = reinterpret_cast<void*>(&::daemon);
    if (find_symbol != nullptr && !is_static_program() && is_in_executable(found))
        found = find_symbol(RTLD_NEXT, "daemon");
    daemon_function = address_of(found);

    const write_guard keep_host_safe;
    runs_within_memory([] {
        const std::string warnings = explain_misspelt_variables();
        if (!warnings.empty() && is_stderr_for_messages()) write_stream(stream::error, warnings);
        has_report_signals = choose_report_signals(environment_variable("PMC_REPORT_SIGNALS"));
        if (has_report_signals) {
            ask_for_report_thread("PMC_REPORT_SIGNALS");
            wrap_report_signals();
        }
        read_report_settings();
    });
}

inline void prepare_reports_in_child() noexcept {
    if (!is_becoming_daemon.exchange(false)) the_runtime.is_fork_child = true;
    fatal_signal = 0;
    the_runtime.thread_awaiting_report = 0;
    is_wrapping_handlers = is_asked_to_stop = is_exiting = has_written_last_report = false;
    intervals.restart(intervals.length());
    if (wants_report_thread) start_report_thread();
}

PMC_DETAIL_END
