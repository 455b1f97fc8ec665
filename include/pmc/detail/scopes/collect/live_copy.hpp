// A running thread's tree and open calls, copied without making the thread wait.
#pragma once

#include <pmc/detail/scopes/thread/append.hpp>

PMC_DETAIL_BEGIN

/// A running thread's tree, with a copy of its log folded in.
class live_copy {
public:
    /// Null if there is no memory. The caller holds the process's lock, and destroys the copy.
    /// The calls in the log go to `trace`, if there is one.
    static live_copy* of(recorder& r, trace_ring* trace) noexcept {
        // A signal handler that interrupted this very thread's fold would wait for itself.
        const int owner = r.fold.context.thread_id;
        const bool is_held_up =
            owner == ask_thread_id() || owner == load_acquire(the_runtime.thread_awaiting_report);
        const std::optional<u64> seen =
            is_held_up && r.updates.is_in_update() ? std::nullopt : r.updates.wait_for_pause();
        // A thread that is in this snapshot's interval has folded all that ended before it.
        if (seen && load_racing(r.fold.context.interval) != load(the_runtime.interval)) {
            live_copy* copy = with_tree(r, nullptr);
            if (copy == nullptr || copy->add_log(r, *seen, trace)) return copy;
            destroy_mapped(copy);
        }
        // Each update is a fold or follows one, so all that had ended is in the tree after it.
        const bool is_whole = seen && r.updates.wait_for_pause();
        live_copy* copy = with_tree(r, is_whole ? &r.updates : nullptr);
        if (copy != nullptr && !is_whole) ++copy->fold_.tree.unrecorded.lost_logs;
        constexpr int max_tries = 1000;
        for (int tries = 0; copy != nullptr && is_whole && tries < max_tries; ++tries) {
            const std::optional<u64> now = r.updates.wait_for_pause();
            if (!now || copy->add_stack(r, *now)) break;
        }
        return copy;
    }

    [[nodiscard]] const call_tree& tree() const noexcept { return fold_.tree; }

    /// A task is counted by its ticket, since it may have any number of stretches.
    void count_open_calls(u64 now) noexcept {
        const call_stack& calls = fold_.calls;
        for (const open_call* call = calls.top; call != calls.root; call = calls.outer(call))
            if (!call->is_dropped() && !call->is_stretch())
                call->place->open.add({1, at_least_zero(now - call->began + call->waited)});
    }

    u64 last_traced = largest_u64; // the trace's number when the log was copied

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
    bool add_stack(const recorder& r, u64 seen) noexcept {
        const call_stack& source = r.fold.calls;
        call_stack& calls = fold_.calls;
        const size_t bytes = address_of(load_racing(source.top)) - address_of(source.root);
        copy_racing(calls.inner(calls.root), source.inner(source.root), bytes);
        if (!r.updates.is_still(seen)) return false;
        calls.top = reinterpret_cast<open_call*>(address_of(calls.root) + bytes);
        for (open_call* call = calls.top; call != calls.root; call = calls.outer(call)) {
            call->place = fold_.tree.find_same(*call->place);
            if (call->place == nullptr)
                call->place = &fold_.tree.special(name_kind::over_path_limit);
        }
        return true;
    }

    /// The same, with the log folded in.
    bool add_log(recorder& r, u64 seen, trace_ring* trace) noexcept {
        const folder& source = r.fold;
        const bool has_log = load_racing(r.active) == &source;
        const size_t log_bytes = address_of(load_acquire(r.log->next)) - address_of(r.entries);
        if (has_log && log_bytes <= sizeof entries_) copy_racing(entries_, r.entries, log_bytes);
        copy_racing(fold_.columns, source.columns, r.layout().size * sizeof(running_count));
        static_cast<fold_settings&>(fold_) = load_racing<fold_settings>(source);
        last_traced = load(r.events->trace.last);
        if (!add_stack(r, seen)) return false;

        fold_.context.bounds.refresh = nullptr;
        fold_.context.trace = trace;
        if (has_log) {
            fold_entries(fold_, reinterpret_cast<const log_entry*>(entries_),
                         reinterpret_cast<log_entry*>(entries_ + log_bytes));
            drop_calls_ended_elsewhere(fold_, *r.log, false);
        }
        return true;
    }

    folder fold_;
    alignas(log_entry) unsigned char entries_[max_log_bytes];
};

PMC_DETAIL_END
