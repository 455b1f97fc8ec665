// The report that is written when the process exits.
#pragma once

#include <pmc/detail/base/out_of_memory.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/recording/take_snapshot.hpp>
#include <pmc/detail/recording/thread_life.hpp>
#include <pmc/detail/report/output.hpp>

PMC_DETAIL_BEGIN

/// Modules of releases whose tables differ have a runtime each. The oldest keeps the report's file
/// names, since it may not know of the others.
inline bool has_older_runtime() noexcept {
    bool found = false;
    for_each_module_note(
        [&](const module_note& note) { found |= note.version < PMC_DETAIL_TABLE_VERSION; });
    return found;
}

/// False if memory ran out.
inline bool write_exit_report() {
    const std::string_view destinations = setting_view("PMC_OUTPUT");
    const bool is_asked_for = !destinations.empty() && !the_runtime.is_fork_child;
    const bool has_scopes =
        load(the_runtime.has_recorded) || load(the_runtime.calls_without_memory) != 0;
    if (same_name(destinations, "none") || !(has_scopes || is_asked_for)) return true;
    const std::optional<profile_data> data = take_snapshot();
    if (!data) return false;
    const unrecorded_calls& lost = data->unrecorded;
    if (!is_asked_for && data->rows.empty() && lost.reentrant + lost.out_of_memory == 0)
        return true;

    const std::string suffix = has_older_runtime() ? concat({'v', PMC_DETAIL_TABLE_VERSION}) : "";
    if (!suffix.empty()) {
        const write_guard keep_host_safe;
        complain({"a module of this process has an older release of pmc, whose scopes are in a "
                  "report of their own; this one's files are named NAME.",
                  suffix, ".EXT"});
    }
    write_reports(*data, destinations, {true, the_runtime.is_fork_child, suffix});
    return true;
}

inline void report_at_exit() noexcept {
    const errno_guard keep_errno;
    if (the_runtime.process_id != current_process_id()) return; // forked without atfork handlers
    run_request({[](thread_log& log, void*) noexcept {          // exit() inside a scope
        if (log.current == nullptr) return;
        const update_sequence::update changing{log.current->updates};
        log.current->fold.unwind_to(log.current->fold.calls.root, drop_cause::exit);
    }});
    thread_log& log = own_log();
    set_own_log(muted_log);
    bool is_written = false;
    if (!runs_within_memory([&] { is_written = write_exit_report(); }) || !is_written) {
        const write_guard keep_host_safe;
        write_stream(stream::error, "pmc: memory ran out, so the report was not written\n");
    }
    set_own_log(log);
}

PMC_DETAIL_END
