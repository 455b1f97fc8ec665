// Everything recorded so far, from any thread and without stopping the others.
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/scopes/collect/sampled_functions.hpp>
#include <pmc/detail/scopes/collect/tree_rows.hpp>
#include <pmc/detail/scopes/thread/append.hpp>

PMC_DETAIL_BEGIN

/// A running thread's tree, with a copy of its log folded in.
class live_copy {
public:
    /// Null if there is no memory. The caller holds the process's lock, and destroys the copy.
    static live_copy* of(recorder& r) noexcept {
        // A signal handler that interrupted this very thread's fold would wait for itself.
        const int owner = r.fold.context.thread_id;
        const bool is_held_up =
            owner == ask_thread_id() || owner == load_acquire(the_runtime.thread_awaiting_report);
        const std::optional<u64> seen =
            is_held_up && r.updates.is_in_update() ? std::nullopt : r.updates.wait_for_pause();
        if (seen) {
            live_copy* copy = with_tree(r, nullptr);
            if (copy == nullptr || copy->add_log(r, *seen)) return copy;
            destroy_mapped(copy);
        }
        // Each update is a fold or follows one, so all that had ended is in the tree after it.
        const bool is_whole = seen && r.updates.wait_for_pause();
        live_copy* copy = with_tree(r, is_whole ? &r.updates : nullptr);
        if (copy != nullptr && !is_whole) ++copy->fold_.tree.unrecorded.lost_logs;
        return copy;
    }

    [[nodiscard]] const call_tree& tree() const noexcept { return fold_.tree; }

private:
    static live_copy* with_tree(const recorder& r, const update_sequence* updates) noexcept {
        auto* copy = make_mapped<live_copy>();
        if (copy == nullptr) return nullptr;
        copy->fold_.tree.layout = r.layout();
        if (!copy->fold_.set_up() || !tree_merge{copy->fold_.tree, r.fold.tree, updates}.run())
            destroy_mapped(std::exchange(copy, nullptr));
        return copy;
    }

    /// False if the thread has changed anything since its sequence was `seen`.
    bool add_log(recorder& r, u64 seen) noexcept {
        const folder& source = r.fold;
        const bool has_log = load_racing(r.active) == &source;
        const size_t log_bytes = address_of(load_acquire(r.log->next)) - address_of(r.entries);
        if (has_log && log_bytes <= sizeof entries_) copy_racing(entries_, r.entries, log_bytes);
        const size_t stack_bytes =
            address_of(load_racing(source.calls.top)) - address_of(source.calls.root);
        call_stack& calls = fold_.calls;
        copy_racing(calls.inner(calls.root), source.calls.inner(source.calls.root), stack_bytes);
        copy_racing(fold_.columns, source.columns, r.layout().size * sizeof(running_count));
        static_cast<fold_settings&>(fold_) = load_racing<fold_settings>(source);
        if (!r.updates.is_still(seen)) return false;

        calls.top = reinterpret_cast<open_call*>(address_of(calls.root) + stack_bytes);
        for (open_call* call = calls.top; call != calls.root; call = calls.outer(call)) {
            call->place = fold_.tree.find_same(*call->place);
            if (call->place == nullptr)
                call->place = &fold_.tree.special(name_kind::over_path_limit);
        }
        fold_.context.bounds.refresh = nullptr;
        u64 trace_calls = load(the_runtime.trace_calls);
        if (fold_.context.trace_calls != nullptr) fold_.context.trace_calls = &trace_calls;
        if (has_log) {
            fold_entries(fold_, reinterpret_cast<const log_entry*>(entries_),
                         reinterpret_cast<log_entry*>(entries_ + log_bytes));
            drop_calls_ended_elsewhere(fold_, *r.log, false);
        }
        fold_.context.trace_calls = nullptr;
        return true;
    }

    folder fold_;
    alignas(log_entry) unsigned char entries_[max_log_bytes];
};

/// Call with the lock held. False if there is no memory.
inline bool add_live_thread(thread_groups& all, recorder& r) noexcept {
    // A thread is often named after it has started.
    thread_name name =
        load_acquire(r.ended) ? r.final_name : name_of_thread(r.fold.context.thread_id);
    if (name.text[0] == '\0') name = load_racing(r.fold.context).name;
    live_copy* copy = live_copy::of(r);
    if (copy == nullptr) return false;
    all.events.add(r.bank, r.has_moved);
    all.add(name, r.fold.context.threads, copy->tree());
    destroy_mapped(copy);

    const call_tree* tasks = load_acquire(r.tasks);
    if (tasks == nullptr) return true;
    call_tree* still = make_tree(tasks->layout);
    if (still == nullptr) return false;
    tree_merge{*still, *tasks, &r.updates}.run();
    all.add(name, 0, *still);
    destroy_mapped(still);
    return true;
}

/// Nothing here calls the allocator, which a signal handler may have interrupted in a thread that
/// wants the lock. False if there is no memory.
inline bool gather_threads(thread_groups& all, const session*& events, u64& generation) noexcept {
    const process_lock lock;
    events = load_acquire(the_runtime.events);
    generation = load(the_runtime.generation);
    if (!lock) return true;
    const thread_groups* ended = merge_ended();
    if (ended == nullptr) return false;
    all.path_limit = ~u32{0};
    all.events = ended->events;
    all.unrecorded = ended->unrecorded;
    all.gave_up_names = ended->gave_up_names;
    for (const thread_groups::group* each = ended->first(); each != nullptr; each = each->next)
        all.add(each->name, each->threads, each->tree);
    for (recorder* r = load_acquire(the_runtime.recorders); r != nullptr; r = r->next)
        if (r->events == events && r->generation == generation && !add_live_thread(all, *r))
            return false;
    return !all.ran_out_of_memory;
}

/// `rows` has the row, among those of all threads, of each of the group's paths.
inline void add_trace(trace_data& trace, const thread_groups::group& group,
                      const std::vector<u32>& rows) {
    for (const call_record* call = group.tree.first_traced(); call != nullptr; call = call->next) {
        if (trace.threads.empty() || trace.threads.back().id != call->thread_id)
            trace.threads.push_back({call->thread_id, group.name.text});
        trace.slices.push_back({rows[call->place->index],
                                static_cast<u32>(trace.threads.size() - 1), call->start,
                                call->duration, call->number});
        append_event_values(trace.values, *call, group.tree.layout);
    }
}

/// Gives the functions that PMC_FUNCTION names alike their qualified names.
inline void qualify_shared_names(const thread_groups& groups) {
    constexpr size_t shared = 1;
    std::unordered_map<u64, size_t> functions; // by a name's hash: its function's hash, or `shared`
    for (const bool renames : {false, true})
        for (const thread_groups::group* each = groups.first(); each != nullptr; each = each->next)
            for (const path* place = each->tree.first(); place != nullptr; place = place->next) {
                const scope_name& name = *place->name;
                if (name.qualified == nullptr) continue;
                size_t& known = functions[hash_text(name.text)];
                const auto function = static_cast<size_t>(name.hash);
                known = known == 0 || known == function ? function : shared;
                if (renames && known == shared) const_cast<path*>(place)->name = name.qualified;
            }
}

inline void add_rows(const thread_groups& groups, profile_data& data) {
    row_merger all;
    for (const thread_groups::group* first = groups.first(); first != nullptr;
         first = first->next) {
        const std::string_view name = first->name.text;
        bool is_done = false;
        for (const thread_rows& done : data.by_thread) is_done |= done.name == name;
        if (is_done) continue;
        thread_rows& named = data.by_thread.emplace_back();
        named.name = name;
        row_merger merged;
        const size_t first_slice = data.trace.slices.size();
        for (const thread_groups::group* each = first; each != nullptr; each = each->next) {
            if (name != each->name.text) continue;
            named.threads += each->threads;
            data.trace.left_out += each->tree.untraced;
            add(data.unrecorded, each->tree.unrecorded);
            add_trace(data.trace, *each, add_tree(merged, each->tree, the_runtime.started_at));
        }
        // What a thread first did after its recorder was replaced has no thread counted.
        named.threads = std::max<u64>(named.threads, 1);
        for (path_row& row : merged.rows) row.threads = std::max<u64>(row.threads, 1);
        named.merged = all.add(merged);
        named.rows = std::move(merged.rows);
        for (size_t at = first_slice; at < data.trace.slices.size(); ++at)
            data.trace.slices[at].row = named.merged[data.trace.slices[at].row];
    }
    std::vector<u32> moved_to;
    data.rows = take_depth_first(all, moved_to);
    for (thread_rows& named : data.by_thread)
        for (u32& row : named.merged) row = moved_to[row];
    for (trace_slice& slice : data.trace.slices) slice.row = moved_to[slice.row];
}

/// Empty if pmc's own memory ran out. It may also throw std::bad_alloc.
inline std::optional<profile_data> take_snapshot() {
    const errno_guard keep_errno;
    profile_data data;
    thread_groups groups;
    const session* events = nullptr;
    if (!gather_threads(groups, events, data.generation)) return std::nullopt;
    // A kibibyte for each event of each row is enough for the snapshot and its report.
    if (!may_allocate(groups.paths() * (events->list.events.size() + 1) * 1024))
        return std::nullopt;
    data.machine = describe_machine();
    data.process_id = current_process_id();
    data.started = load(the_runtime.counting_since);
    data.ended = calendar_nanoseconds();
    data.labels = setting_view("PMC_LABELS");
    data.has_started_threads = has_started_threads();
    data.unrecorded = groups.unrecorded;
    data.unrecorded.reentrant = load(the_runtime.reentrant_calls);
    data.unrecorded.out_of_memory += load(the_runtime.calls_without_memory);
    if (events->is_on) {
        data.list = share_lasting(events->list);
        qualify_shared_names(groups);
        add_rows(groups, data);
        add_statuses(groups.events, data);
        if (!add_sampled_functions(events->sampling, groups, data)) return std::nullopt;
    }
    if (groups.gave_up_names)
        append(data.notes.emplace_back(),
               {"Some threads share the name ", other_threads.text,
                ": rows are kept apart for at most ", max_thread_names, " thread names and ",
                max_split_paths, " paths. The totals have all their calls."});
    if (load(the_runtime.marks_left_behind) != 0)
        append(data.notes.emplace_back(),
               {"Some calls are in no count: longjmp or a switch of fibers left a PMC_SCOPE_EVERY, "
                "and "
                "the next few hundred scopes were taken to be inside it."});
    if (!events->complaint.empty()) append(data.notes.emplace_back(), {events->complaint});
    data.trace.recorded = events->tracing;
    data.taken_at = data.trace.recorded ? wall_clock{}.now() : 0;
    return data;
}

PMC_DETAIL_END
