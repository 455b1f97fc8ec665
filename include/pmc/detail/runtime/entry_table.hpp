// The functions through which every module reaches the process's runtime.
#pragma once

#include <pmc/detail/runtime/report_triggers.hpp>
#include <pmc/detail/runtime/sessions.hpp>
#include <pmc/detail/scopes/collect/take_snapshot.hpp>
#include <pmc/detail/scopes/tasks/task_entries.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_BEGIN

/// A snapshot whose one row has what a task has counted so far.
inline profile_data snapshot_of(const task_state& task) {
    const errno_guard keep_errno;
    column_layout layout;
    lay_out_task_columns(layout, task.events->list);
    std::vector<u64> counts(layout.size);
    hidden_vector<open_call::column> own(layout.size);
    task.get(layout, counts.data(), own.data());
    hidden_vector<column_block> blocks(blocks_for(layout.size));
    for (size_t at = 0; at < layout.size; ++at) {
        const column_stats stats{blocks.data(), at};
        stats.total() = counts[at];
        stats.children() = own[at].children;
    }

    profile_data data;
    data.list = share_lasting(task.events->list);
    path_row& row = data.rows.emplace_back();
    const drop_cause cause = load(task.cause);
    const bool has_counts = task.has_run() && cause == drop_cause::none;
    event_sources found;
    row.tallies.resize(layout.events);
    for (size_t event = 0; event < layout.events; ++event) {
        if (has_counts) row.tallies[event] = tally_of(blocks.data(), 1, layout, event);
        found.sources[event] = has_counts ? load(task.event_sums()[event].from) : source::none;
        found.errors[event] = has_counts ? load(task.event_sums()[event].error) : 0;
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

inline constexpr task_calls task_table{task_entries::begin_task,  task_entries::end_task,
                                       task_entries::finish,      task_entries::begin_stretch,
                                       task_entries::end_stretch, task_entries::suspend,
                                       task_entries::resume,      send_task};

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
    const bool is_applied = read_settings() && runs_within_memory([] { read_report_settings(); });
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

/// Describes a group of the scopes' bank. It has no members if it cannot be lent.
inline void describe_loan(const group_reader& group, const event_list& list,
                          lent_group& out) noexcept {
    out.size = 0;
    if (!group.is_hardware() || !group.has_equal_parts() || !group.is_own()) return;
    event_selection members;
    for (size_t at = 0; at < group.part_size(); ++at) {
        const event& counted = list.events[group.column(at)];
        out.members[at] = {counted.encodings[0], counted.flags};
        members.add(group.column(at));
    }
    out.parts = group.parts();
    for (size_t part = 0; part < out.parts; ++part)
        out.leaders[part] = {group.leader_of(part).number, group.leader_of(part).id};
    out.size = members.size;
    // A new group is the last in line, so it runs at once only if all the others fit too. Enabling
    // also gives this one its counters back at once, if planning has pushed it off the PMU.
    group.control(abi::request::disable);
    out.is_steady = runs_beside_others(list, members);
    group.control(abi::request::enable);
}

/// See `lent_group`. Call it within own_work, which gives the thread its counters.
inline bool lend_group(size_t nth, lent_group* out) noexcept {
    const recorder* r = own_log().current;
    if (r == nullptr || r->is_lost || the_runtime.is_outdated(*r) || nth >= r->bank.group_count())
        return false;
    describe_loan(r->bank.group_at(nth), r->events->list, *out);
    return true;
}

/// See `observation`.
inline scope_observer* observe(scope_observer* observer) noexcept {
    const auto swap = [](thread_log& log, void* context) noexcept {
        std::swap(log.observer, *static_cast<scope_observer**>(context));
        if (log.current == nullptr || log.observer == nullptr || !log.observer->distorts) return;
        drop_distorted_calls(*log.current);
    };
    const errno_guard keep_errno;
    return run_request({swap, &observer, observer != nullptr}) ? observer : nullptr;
}

inline void distort_open_calls() noexcept {
    for (thread_log* log = load_acquire(the_runtime.logs); log != nullptr; log = log->older)
        store(log->was_distorted, true);
    the_runtime.alert_all_threads();
}

inline void fill_entry_points() noexcept {
    entry_points& entry = *the_runtime.entry;
    entry.observe = observe;
    entry.end_thread = end_thread;
    entry.distort_open_calls = distort_open_calls;
    entry.lend_group = lend_group;
    entry.snapshot = send_snapshot;
    entry.apply_settings = apply_settings;
    store(entry.reset, reset_counts);
    entry.tasks = &task_table;
    switch_scopes(the_runtime.events != nullptr && the_runtime.events->is_on);
}

PMC_DETAIL_END
