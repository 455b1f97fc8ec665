// Starting the process's runtime, and what it does at a fork and at exit.
#pragma once

#include <pmc/detail/os/module_pin.hpp>
#include <pmc/detail/report/output.hpp>
#include <pmc/detail/runtime/sessions.hpp>
#include <pmc/detail/snapshot/fetch.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

inline void change_runtime(void (*change)(process_state&) noexcept) {
    const errno_guard keep_errno;
    process_state& process = *started_process;
    if (!process.lock.lock()) return;
    change(process);
    process.lock.unlock();
    restart_this_thread(process);
    merge_ended_if_free(process);
}

inline void fill_entry_points(process_state& process) noexcept {
    entry_points& entry = *process.entry;
    entry.enter_named = enter_named;
    entry.observe = observe;
    entry.snapshot = [](auto receive, void* context) noexcept {
        byte_writer out;
        return runs_within_memory([&] { out(take_snapshot(started_process)); }) &&
               receive(context, out.bytes.data(), out.bytes.size());
    };
    entry.apply_settings = []() noexcept {
        change_runtime(read_settings);
        return true;
    };
    entry.reset = []() noexcept { change_runtime(forget_counts); };
    choose_hot_path(entry, hot_shape::any);
}

/// The child has none of the perf pages or recorders, and its descriptors count the parent. So it
/// closes them and starts from nothing.
inline void start_again_in_child() noexcept {
    process_state& process = *started_process;
    const errno_guard keep_errno;

    process.descriptors->close_all_in_child();
    if (process.lock.try_lock())
        process.lock.unlock(); // ThreadSanitizer would take the new mutex for held
    else
        process.ended = nullptr; // half changed, so not even freed
    new (&process.lock) checked_mutex;
    process.recorders = process.unlisted = nullptr;
    process.visitors = process.waiting_to_merge = 0;
    process.process_id = current_process_id();
    process.is_fork_child = true;
    // Measuring them again also takes the faults that pmc's code has in a new process.
    process.events->costs = nullptr;
    process.events->cost_tables = 0;
    forget_counts(process);
    this_thread = {};
    ::pthread_setspecific(process.thread_end, nullptr);
    fill_entry_points(process);
    if (!process.events->is_on) process.entry->enter = nullptr;
}

inline void report_at_exit() noexcept {
    process_state& process = *started_process;
    const errno_guard keep_errno;
    if (process.process_id != current_process_id()) return; // forked without atfork handlers
    thread_state& thread = this_thread;
    if (thread.busy == 0) drop_open_calls(thread); // exit() inside a scope
    const std::uintptr_t busy = thread.busy;
    set_busy(thread, thread_state::inside_pmc);
    const std::string_view destinations = setting_view("PMC_OUTPUT");
    const bool has_scopes = load(process.threads_seen) != 0;
    const bool is_asked_for = !destinations.empty() && !process.is_fork_child;
    if (!same_name(destinations, "none") && (has_scopes || is_asked_for)) {
        const profile_data data = take_snapshot(&process);
        if (is_asked_for || !data.rows.empty() || data.unrecorded.reentrant != 0)
            write_reports(data, destinations, {true, process.is_fork_child});
    }
    set_busy(thread, busy);
}

/// Null if there is no memory for it. The process never frees it: scopes may run until the end.
inline process_state* make_process() noexcept {
    static_assert(sizeof(entry_points) <= 4096);
    void* page = map_page_wiped_on_fork();
    auto* descriptors = make_mapped<descriptor_table>();
    auto* process =
        page == nullptr || descriptors == nullptr ? nullptr : new (std::nothrow) process_state;
    if (process == nullptr || ::pthread_key_create(&process->thread_end, end_thread) != 0) {
        delete process;
        return nullptr;
    }
    process->entry = new (page) entry_points{};
    process->descriptors = descriptors;
    process->read_settings = read_settings;
    process->restart_this_thread = restart_this_thread;
    process->choose_hot_path = choose_hot_path;
    process->process_id = current_process_id();
    fill_entry_points(*process);
    // Now rather than at the first scope, which may be in a signal handler or an allocator.
    read_settings(*process);
    fork_mark::shared_word();
    return process;
}

/// Points a module at the process's runtime, which it starts if it is the first.
inline void join_runtime(const entry_points*& module_runtime,
                         const entry_points* unjoined) noexcept {
    static constexpr entry_points no_runtime{};
    // Scopes are off in between: in other threads, and in the allocations made here.
    if (!replace_if(module_runtime, unjoined, &no_runtime)) return;
    const errno_guard keep_errno;
    if (const entry_points* running = find_runtime()) return store_release(module_runtime, running);
    started_process = make_process();
    if (started_process == nullptr) return;
    pin_module(&module_runtime);
    ::pthread_atfork(nullptr, nullptr, start_again_in_child);
    begin_report_history();
    (void)std::atexit(report_at_exit);
    store_release(this_process().scopes, started_process->entry);
    store_release(module_runtime, started_process->entry);
}

PMC_DETAIL_END
#endif
