// Starting the process's runtime, its table of entry points, and what it does at a fork.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/runtime/report_triggers.hpp>
#include <pmc/detail/runtime/sessions.hpp>
#include <pmc/detail/scopes/collect/take_snapshot.hpp>
#include <pmc/detail/scopes/tasks/task_entries.hpp>
#include <pmc/detail/scopes/thread/scope_entries.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_BEGIN

// The runtime's table of task functions.

/// A snapshot whose one row has what a task has counted so far.
inline profile_data snapshot_of(const task_state& task) {
    const errno_guard keep_errno;
    column_layout layout;
    lay_out_task_columns(layout, task.events->list);
    std::vector<u64> counts(layout.size);
    hidden_vector<open_call::column> own(layout.size);
    task.get(layout, counts.data(), own.data());
    hidden_vector<column_stats> stats(layout.size);
    for (size_t at = 0; at < layout.size; ++at) stats[at] = {counts[at], own[at].children};

    profile_data data;
    data.list = make_hidden_shared<const event_list>(task.events->list);
    path_row& row = data.rows.emplace_back();
    const drop_cause cause = load(task.cause);
    const bool has_counts = task.has_run() && cause == drop_cause::none;
    event_sources found;
    for (size_t event = 0; event < layout.events; ++event) {
        row.tallies.push_back(has_counts ? tally_of(stats.data(), 1, layout, event) : tally{});
        found.sources[event] = has_counts ? load(task.sums()[event].from) : source::none;
        found.errors[event] = has_counts ? load(task.sums()[event].error) : 0;
    }
    add_statuses(found, data);
    for (size_t event = 0; event < layout.events && !has_counts; ++event)
        data.statuses[event].reason =
            cause == drop_cause::none
                ? "no stretch of the task has ended or been suspended yet"
                : concat({"the task is among the calls that are dropped because ",
                          drop_cause_texts[static_cast<size_t>(cause)].phrase});
    return data;
}

inline bool send_task(const task_head* task, byte_receiver receive, void* context) noexcept {
    byte_writer out;
    return runs_within_memory([&] { out(snapshot_of(*static_cast<const task_state*>(task))); }) &&
           receive(context, out.bytes.data(), out.bytes.size());
}

inline constexpr task_calls task_table{task_entries::begin_task,
                                       task_entries::end_task,
                                       task_entries::begin_stretch,
                                       task_entries::end_stretch,
                                       task_entries::suspend,
                                       task_entries::resume,
                                       send_task};

inline bool send_snapshot(byte_receiver receive, void* context) noexcept {
    byte_writer out;
    const bool is_whole = runs_within_memory([&] {
        if (const std::optional<profile_data> data = take_snapshot()) out(*data);
    });
    return is_whole && !out.bytes.empty() && receive(context, out.bytes.data(), out.bytes.size());
}

/// After counts were forgotten, the caller's open calls count from now.
inline void restart_own_calls() noexcept {
    run_request({[](thread_log&, void*) noexcept {}, nullptr, false, true});
}

inline bool apply_settings() noexcept {
    const errno_guard keep_errno;
    thread_log& log = own_log();
    set_own_log(muted_log); // or a scope in the allocator would drop the caller's open calls
    const bool is_applied = read_settings();
    set_own_log(log);
    restart_own_calls();
    return is_applied;
}

inline void reset_counts() noexcept {
    const errno_guard keep_errno;
    the_runtime.forget_counts();
    restart_own_calls();
    if (const process_lock lock{}) merge_ended(); // frees what the ended threads had
}

inline void fill_entry_points() noexcept {
    entry_points& entry = *the_runtime.entry;
    entry.observe = observe;
    entry.lend_group = lend_group;
    entry.end_thread = end_thread;
    entry.snapshot = send_snapshot;
    entry.apply_settings = apply_settings;
    store(entry.reset, reset_counts);
    entry.tasks = &task_table;
    the_runtime.switch_scopes(the_runtime.events != nullptr && the_runtime.events->is_on);
}

/// The child has none of the perf pages, logs or recorders, and its descriptors count the parent.
/// So it closes them and starts from nothing.
inline void start_again_in_child() noexcept {
    const errno_guard keep_errno;
    the_runtime.descriptors->close_all_in_child();
    // ThreadSanitizer would take the new mutex for held.
    if (the_runtime.lock.try_lock()) the_runtime.lock.unlock();
    the_runtime.lock.set_up();
    the_runtime.logs = nullptr;
    the_runtime.recorders = nullptr;
    the_runtime.ended = nullptr;
    the_runtime.waiting_to_merge = 0;
    the_runtime.process_id = current_process_id();
    the_runtime.is_fork_child = true;
    // Measuring them again also takes the faults that pmc's code has in a new process.
    the_runtime.events->costs = nullptr;
    the_runtime.events->calibrations = 0;
    the_runtime.forget_counts();
    set_own_log(muted_log); // starting a thread allocates
    prepare_reports_in_child();
    set_own_log(missing_log);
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
    caches_log = is_in_executable(&the_runtime);
    the_runtime.entry = new (page) entry_points{};
    the_runtime.read_settings = read_settings;
    the_runtime.switch_scopes = caches_log ? switch_scopes<true> : switch_scopes<false>;
    the_runtime.process_id = current_process_id();
    // These come now and not at the first scope, which may be in a signal handler or an allocator.
    if (!read_settings()) return false;
    fork_mark::shared_word();
    if (the_runtime.events->is_on) make_room_for_descriptors();
    the_runtime.started_at = wall_clock{}.now();
    fill_entry_points();

    pin_module(&the_runtime);
    ::pthread_atfork(nullptr, nullptr, start_again_in_child);
    prepare_reports();
    store_release(this_process().scopes, the_runtime.entry);
    return true;
}

PMC_DETAIL_END
