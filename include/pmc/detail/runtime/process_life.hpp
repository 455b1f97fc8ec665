// Starting the process's runtime, and what it does at a fork.
#pragma once

#include <pmc/detail/runtime/entry_table.hpp>
#include <pmc/detail/runtime/report_triggers.hpp>
#include <pmc/detail/scopes/calibration.hpp>

PMC_DETAIL_BEGIN

/// The child has none of the perf pages or recorders, its logs are wiped, and its descriptors count
/// the parent. So it closes them and starts from nothing.
inline void start_again_in_child() noexcept {
    const errno_guard keep_errno;
    the_runtime.descriptors->close_all_in_child();
    // ThreadSanitizer would take the new mutex for held.
    if (the_runtime.lock.try_lock()) the_runtime.lock.unlock();
    the_runtime.lock.set_up();
    spares = {};
    the_runtime.logs = nullptr;
    the_runtime.recorders = nullptr;
    the_runtime.ended = nullptr;
    the_runtime.waiting_to_merge = 0;
    the_runtime.process_id = current_process_id();
    // Measuring them again also takes the faults that pmc's code has in a new process.
    the_runtime.events->costs = nullptr;
    the_runtime.events->calibrations = 0;
    the_runtime.forget_counts();
    thread_log& in_parent = own_log();
    set_own_log(muted_log); // starting a thread allocates
    prepare_reports_in_child();
    take_log_in_child(in_parent);
    fill_entry_points();
}

/// False if there is no memory for it.
inline bool start_runtime() noexcept {
    static_assert(sizeof(entry_points) <= 4096);
    void* page = map_page_wiped_on_fork();
    the_runtime.descriptors = make_mapped<descriptor_table>();
    if (page == nullptr || the_runtime.descriptors == nullptr ||
        ::pthread_key_create(&log_key, end_thread) != 0)
        return false;
    the_runtime.lock.set_up();
    if (is_in_executable(&the_runtime)) start_caching_logs();
    the_runtime.entry = new (page) entry_points{};
    the_runtime.read_settings = []() noexcept {
        return read_settings() && runs_within_memory([] { anchor_output_if_new(); });
    };
    the_runtime.calibrate = calibration::run;
    the_runtime.process_id = current_process_id();
    // These come now and not at the first scope, which may be in a signal handler or an allocator.
    if (!the_runtime.read_settings()) return false;
    fork_mark::shared_word();
    if (the_runtime.events->is_on) make_room_for_descriptors();
    the_runtime.started_at = wall_clock{}.now();
    fill_entry_points();

    pin_module(&the_runtime);
    ::pthread_atfork(report_before_daemon, go_on_after_fork, start_again_in_child);
    prepare_reports();
    store_release(this_process().scopes, the_runtime.entry);
    return true;
}

PMC_DETAIL_END
