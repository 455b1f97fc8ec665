// The general fold: works any log entry into a call tree. It makes no system call but to get
// memory, and takes as long as it needs to: the thread's counters are not being charged to any
// scope meanwhile.
#pragma once

#include <pmc/detail/scopes/fold/open_calls.hpp>
#include <pmc/detail/scopes/tree/trace_ring.hpp>

PMC_DETAIL_BEGIN

/// No correction makes a call this much shorter than nothing, so the clock has gone back.
inline constexpr u64 clock_slack = 1 << 20;

/// What a fold needs to know of its thread and process.
struct alignas(8) fold_context {
    int thread_id = 0;
    thread_name name;
    u32 threads = 1;             // what the thread adds to a path's count of threads
    trace_ring* trace = nullptr; // null while there is no trace
    u64 interval = 0;            // the one that calls now end in
    stack_bounds bounds;
};

struct alignas(8) fold_settings {
    fold_context context;
    const cost_table* costs = &no_costs.table;
    u64 unused_bits[max_hot_columns] = {}; // of a register, above its counter's width
    bool is_hot = false;   // the log's readings have only the hot columns, and raw registers
    bool is_paused = true; // until the next entry, readings advance nothing
};

/// Whether a call counts as part of the one around it. One that stands for others cannot, since the
/// scopes inside it need its weight.
inline bool recurses(const scope_name& name, const path& around) noexcept {
    return name.hash == around.name->hash && name.kind == name_kind::scope && name.weight <= 1;
}

class folder : public fold_settings {
public:
    call_tree tree;
    call_stack calls;
    running_count columns[max_columns];
    void* loop_stack = nullptr; // the loop's, from its first use

    /// Call once the tree has its layout. False if there is no memory.
    bool set_up() noexcept {
        std::fill_n(columns, tree.layout.size, running_count{});
        return tree.set_up() && calls.set_up(tree);
    }

    void use_costs(const cost_table* table) noexcept {
        const cost_table* old = costs;
        costs = table;
        store_release(tree.costs, table);
        // Groups can change turns, even twice, between a call's entry and the reading that it
        // counts from. It has the costs of those that are on the PMU in the end.
        open_call& call = *calls.top;
        if (&call == calls.root) return;
        const cost inner = call.name->inner_cost;
        const u64 began = call.columns()[wall_column].start - (*old)[inner][wall_column];
        if (began != columns[wall_column].now) return;
        for (size_t at = 0; at < columns_of(tree.layout, call); ++at)
            call.columns()[at].start = columns[at].now + (*costs)[inner][at];
    }

    /// Takes a cost out of every open call.
    void charge(cost kind) noexcept {
        const cost_row amounts = (*costs)[kind];
        for (size_t at = 0, size = width(); at < size; ++at) exclude(at, amounts[at]);
    }

    void exclude(size_t at, u64 amount) noexcept {
        columns[at].offset -= amount;
        columns[at].now -= amount;
    }

    /// Takes out a cost that falls before the next reading.
    void charge_ahead(cost kind, u64 times = 1) noexcept {
        const cost_row amounts = (*costs)[kind];
        for (size_t at = 0, size = tree.layout.size; at < size; ++at)
            columns[at].offset -= amounts[at] * times;
    }

    /// The number of columns in the log's readings.
    [[nodiscard]] size_t width() const noexcept {
        return is_hot ? tree.layout.hot : tree.layout.size;
    }

    /// Moves on to an entry's reading.
    void advance(const log_entry& entry) noexcept {
        if (!entry.has_reading()) return;
        if (!is_hot) return advance(entry.reading(), tree.layout.size);
        const size_t size = tree.layout.hot;
        if (is_paused && !calls.is_empty()) {
            path& place = *calls.top->place;
            for (size_t at = 0; at < size; ++at) skip(place, at, hot_count(entry, at));
        } else {
            for (size_t at = 0; at < size; ++at)
                columns[at].now = hot_count(entry, at) + columns[at].offset;
        }
    }

    /// A column of a hot reading: its count, less a base that holds until a page changes.
    [[nodiscard]] u64 hot_count(const log_entry& entry, size_t at) const noexcept {
        return sign_extend(entry.reading()[at], unused_bits[at]);
    }

    /// Moves on to a reading of the first `size` columns.
    void advance(const u64* reading, size_t size) noexcept {
        if (is_paused) return skip_to(reading, size);
        if (size > tree.layout.hot) widen();
        for (size_t at = 0; at < size; ++at) columns[at].now = reading[at] + columns[at].offset;
    }

    /// Charges all up to this reading to nobody. It takes the same instructions every time.
    void skip_to(const u64* reading, size_t size) noexcept {
        path& place = *calls.top->place;
        for (size_t at = 0; at < size; ++at) skip(place, at, reading[at]);
    }

    /// Does what an entry says, at the last reading. False if it ends a call that is not open.
    bool apply(const log_entry& entry) noexcept {
        is_paused = false;
        if (entry.is_enter()) {
            begin_call(entry);
            return true;
        }
        switch (static_cast<entry_type>(entry.what)) {
        case entry_type::leave: return end_call(entry);
        case entry_type::pause: is_paused = true; break;
        case entry_type::end_of_log:
        case entry_type::resume:
        case entry_type::request: break;
        case entry_type::items:
        case entry_type::items_with_reading:
        case entry_type::tag:
        case entry_type::tag_with_reading:
            charge(entry.has_reading() ? cost::note_with_reading : cost::note);
            calls.top->take_note(entry);
            break;
        }
        return true;
    }

    /// Opens a call at the last reading. Null if it counts as part of the innermost.
    open_call* push(const log_entry& entry) noexcept {
        open_call* call = open_on_path(entry);
        for (size_t at = 0; call != nullptr && at < tree.layout.hot; ++at)
            call->columns()[at] = {columns[at].now, 0};
        return call;
    }

    /// Puts a call on the stack. The caller sets its hot columns.
    PMC_DETAIL_INLINE open_call& open(const log_entry& entry, path& place, u64 began) noexcept {
        const scope_name* name = entry.name().is_permanent ? &entry.name() : place.name;
        const u32 flags = name->kind == name_kind::task ? open_call::is_in_task
                                                        : calls.top->flags & open_call::is_in_task;
        open_call& call = *(calls.top = calls.inner(calls.top));
        call = {entry.guard, entry.frame, entry.caller, &place, name, began, 0, 1,
                {},          0,           flags,        0,      {}};
        if (PMC_DETAIL_UNLIKELY(place.inside != nullptr)) take_over_children(call);
        return call;
    }

    /// Gives every open call all its columns, before those that have stood still move.
    void widen() noexcept { widen(*calls.top); }
    void widen(open_call& innermost) noexcept {
        for (open_call* call = &innermost; (call->flags & open_call::has_all_columns) == 0;
             call = calls.outer(call)) {
            call->flags |= open_call::has_all_columns;
            for (size_t at = tree.layout.hot; at < tree.layout.size; ++at)
                call->columns()[at] = {columns[at].now, 0};
        }
    }

    /// Counts a call as dropped. It stays on the stack until those inside it have gone.
    void drop(open_call& call, drop_cause cause) noexcept {
        if (call.is_dropped()) return;
        call.drop_later(cause);
        if (!call.is_stretch()) tree.count_dropped(*call.place, call.cause, call.weight);
        // Stretches and coroutines around it may have been suspended too, and hold others' work.
        if (call.is_stretch() || cause == drop_cause::suspended)
            for (open_call* around = calls.outer(&call); around != calls.root;
                 around = calls.outer(around))
                if (around->is_stretch() || (call.is_stretch() && around->name->is_in_coroutine))
                    around->drop_later(drop_cause::suspended);
        call.frame = 0;
        call.guard = 0;
    }

    /// Drops the calls inside this one.
    void unwind_to(const open_call* call, drop_cause cause) noexcept {
        for (; calls.top != call; calls.top = calls.outer(calls.top))
            drop(*calls.top, calls.top->name->is_in_coroutine && cause == drop_cause::out_of_order
                                 ? drop_cause::suspended
                                 : cause);
    }

    /// Puts what a call has counted into `scratch`; see count_call().
    size_t measure(open_call& call) noexcept {
        return count_call(tree.layout, columns, call, scratch);
    }

    /// Fills in a record's values and its thread.
    void describe(const call_tree& holder, call_record& record, const u64* counts,
                  size_t size) const noexcept {
        for (size_t at = 0; at < holder.layout.counters; ++at)
            record.values()[at] = at >= size                           ? 0
                                  : is_exact(holder, counts, size, at) ? counts[at]
                                                                       : no_trace_value;
        std::memcpy(record.thread_name, context.name.text, sizeof record.thread_name);
    }

    /// Adds to the trace a call, or the part of one, that ends at the last reading.
    PMC_DETAIL_NOINLINE void trace(const open_call& call, size_t size, u64 task = 0) noexcept {
        context.trace->add(call.place->hash, context.thread_id, [&](trace_record& record) {
            record.call = {call.began, clock() - call.began, task, 0};
            record.has_tag = calls.find_tag(&call, record.call.tag);
            put_event_counts(record.counts(), tree, scratch, size);
        });
    }

    /// Takes a resumed scope's earlier parts out of `scratch`, and out of this thread's share.
    PMC_DETAIL_NOINLINE void leave_out_earlier_parts(const open_call& call) noexcept {
        part_sums& earlier = calls.earlier_parts(call);
        for (size_t at = 0; at < tree.layout.counters; ++at)
            scratch[at] = saturating_subtract(scratch[at], earlier.columns()[at].total);
        if (part_sums* moved = tree.moved_parts(*call.place))
            moved->add(earlier, tree.layout.size, 0 - call.weight);
    }

    /// Why a call that ends at the last reading cannot be counted, or drop_cause::none.
    [[nodiscard]] drop_cause find_fault(const open_call& call) const noexcept {
        if (call.pending_cause() != drop_cause::none) return call.cause;
        return is_negative(clock() - call.began + clock_slack) ? drop_cause::clock_reset
                                                               : drop_cause::none;
    }

    /// Whether an entry begins a call that has a weight, or comes inside one.
    [[nodiscard]] bool is_about_estimate(const log_entry& entry) const noexcept {
        return (calls.top->flags & open_call::is_estimate) != 0 ||
               (entry.is_enter() && entry.name().weight != 0);
    }

    /// The time of the last reading, uncorrected.
    [[nodiscard]] u64 clock() const noexcept {
        return columns[wall_column].now - columns[wall_column].offset;
    }

    /// Where a call's counts are put together.
    u64 scratch[max_columns];

private:
    PMC_DETAIL_INLINE void skip(path& innermost, size_t at, u64 count) noexcept {
        const u64 skipped = count + columns[at].offset - columns[at].now;
        columns[at].offset -= skipped;
        innermost.stats(at).excluded() += signed_max(skipped, 0);
    }

    /// For a root that finds its children listed: by a call that has gone, or a stretch around it.
    PMC_DETAIL_NOINLINE void take_over_children(open_call& call) noexcept {
        bool is_in_use = false;
        for (open_call* around = calls.outer(&call); around != calls.root;
             around = calls.outer(around)) {
            if (around->place != call.place) continue;
            is_in_use = true;
            if (around->caller == call.caller) continue;
            around->flags |= open_call::shares_children;
            call.flags |= open_call::shares_children;
        }
        if (!is_in_use) call.place->unlist_children();
    }

    void keep_slow_call(const open_call& call, size_t size) noexcept {
        path& place = *call.place;
        call_record* record = tree.add_slow_call(place, scratch[wall_column], context.interval);
        if (record == nullptr) return;
        record->start = call.began - call.waited;
        record->has_tag = calls.find_tag(&call, record->tag);
        describe(tree, *record, scratch, size);
        const size_t scopes =
            (call.flags & open_call::is_estimate) == 0 ? place.listed_children : 0;
        inner_sums* inside = record->clear_inside(scopes, tree.layout.events, tree.memory);
        if (inside != nullptr && scopes != 0) add_inner_scopes(*inside, place, tree.layout);
        tree.prune_slow_calls(place);
    }

    void begin_call(const log_entry& entry) noexcept {
        // A stretch has no frame, and so says nothing of the calls around it.
        if (entry.name().kind != name_kind::task || calls.top->is_dropped())
            drop_abandoned_calls(entry);
        const cost kind = entry.name().inner_cost;
        open_call* call = open_on_path(entry);
        if (call == nullptr) return charge(outer_of(kind));
        const cost_row inner = (*costs)[kind];
        const cost_row outer = (*costs)[outer_of(kind)];
        if (!is_hot) {
            widen(*calls.outer(call));
            call->flags |= open_call::has_all_columns;
        }
        for (size_t at = 0, size = width(); at < size; ++at) {
            const running_count count{columns[at].offset - outer[at], columns[at].now - outer[at]};
            call->columns()[at] = {count.now + inner[at], 0};
            columns[at] = count;
        }
    }

    /// As push(), but the caller sets the columns.
    PMC_DETAIL_INLINE open_call* open_on_path(const log_entry& entry) noexcept {
        path* place = find_known_task(entry.name());
        if (place != nullptr) return &open(entry, *place, clock());
        place = find_place(entry.name());
        if (place == nullptr) {
            ++calls.top->merged;
            return nullptr;
        }
        const open_call& around = *calls.top;
        open_call& call = open(entry, *place, clock());
        if (!call.is_stretch() &&
            (call.name->weight != 0 || (around.flags & open_call::is_estimate) != 0)) {
            call.weight = around.weight * std::max<u64>(call.name->weight, 1);
            call.flags |= open_call::is_estimate;
        }
        if (!place->is_reported()) call.flags |= open_call::is_unreported;
        return &call;
    }

    PMC_DETAIL_NOINLINE void drop_abandoned_calls(const log_entry& next) noexcept {
        const open_call* alive = calls.top;
        for (open_call* call = calls.top; call != calls.root; call = calls.outer(call)) {
            const drop_cause cause = call->is_dropped()
                                         ? drop_cause::none
                                         : find_abandonment(*call, next, context.bounds);
            if (cause != drop_cause::none) {
                unwind_to(call, cause);
                drop(*call, cause);
            }
            if (call->is_dropped() && call == alive) alive = calls.outer(call);
            if (cause != drop_cause::none) alive = calls.outer(call);
            if (call->frame > next.frame && cause == drop_cause::none && !call->is_dropped())
                break; // it is alive, and so are all around it
        }
        unwind_to(alive, drop_cause::abandoned);
    }

    /// The usual case of find_place() for a stretch, whose log is too short for the loop.
    PMC_DETAIL_INLINE path* find_known_task(const scope_name& name) const noexcept {
        if (name.kind != name_kind::task || calls.top >= calls.limit ||
            (calls.top->flags & open_call::is_unreported) != 0)
            return nullptr;
        path* place = tree.find(calls.root->place->salt ^ name.hash);
        return place != nullptr && place->threads == context.threads ? place : nullptr;
    }

    /// Null for a call that counts as part of the innermost.
    PMC_DETAIL_NOINLINE path* find_place(const scope_name& name) noexcept {
        path& parent = *calls.top->place;
        const name_kind around = parent.name->kind;
        if (around == name_kind::own_work) return nullptr;
        path* place = &parent;
        if (name.kind == name_kind::own_work || around < name_kind::over_path_limit) {
            if (recurses(name, parent)) {
                parent.recursive_calls += calls.top->weight;
                return nullptr;
            }
            const bool fits = name.kind != name_kind::task || calls.top < calls.limit;
            place = &tree.child(name.kind == name_kind::task ? *calls.root->place : parent,
                                fits ? name : over_depth_limit_name, clock());
        }
        if (place->name->kind == name_kind::over_path_limit ||
            (place->name == &other_scopes_name && &name != place->name))
            tree.count_unrecorded(1);
        if (place->name->kind == name_kind::over_depth_limit) ++tree.unrecorded.over_depth_limit;
        place->threads = context.threads;
        return place == &parent && parent.name->kind != name_kind::task ? nullptr : place;
    }

    bool end_call(const log_entry& entry) noexcept {
        open_call* call = calls.find(entry.guard, calls.top);
        if (call == nullptr) {
            end_unknown_call();
            return false;
        }
        unwind_to(call, drop_cause::out_of_order);
        // A coroutine that ends a call above the frame that it began it in has been resumed there.
        if (call->name->is_in_coroutine && (call->flags & open_call::is_in_task) == 0 &&
            entry.frame >= call->frame)
            call->drop_later(drop_cause::suspended);
        calls.top = calls.outer(call);
        if (const drop_cause cause = find_fault(*call); cause != drop_cause::none) {
            drop(*call, cause);
            return true;
        }

        const size_t size = measure(*call);
        if (call->name->kind == name_kind::own_work) {
            // Trying out events can push the scopes' own off the PMU, which no scope has missed.
            for (size_t gap = tree.layout.counters + gap_column; gap < size; gap += time_columns)
                scratch[gap] = columns[gap].now - call->columns()[gap].start;
            for (size_t at = 0; at < size; ++at) {
                exclude(at, scratch[at]);
                calls.top->place->stats(at).excluded() += at_least_zero(scratch[at]);
            }
        } else if (call->place->is_reported()) {
            record(*call, size);
        }
        return true;
    }

    /// A short call is seldom preempted, and one time slice times its weight could be more than the
    /// whole run. So that time stays with the nearest call around it that stands for no others.
    void leave_out_preemption(size_t size) noexcept {
        const column_layout& layout = tree.layout;
        if (layout.preempted >= size) return;
        const u64 away = std::min(scratch[layout.preempted], scratch[wall_column]);
        if (scratch[wall_column] - away >= short_call) return;
        scratch[wall_column] -= away;
        scratch[layout.preempted] = 0;
        for (size_t times = layout.counters; times < size; times += time_columns)
            if (times != layout.times_of[layout.preempted]) scratch[times + running_column] += away;
    }

    /// For a call that has left the stack, and whose counts are in `scratch`.
    void record(open_call& call, size_t size) noexcept {
        path& place = *call.place;
        if (place.depth == 2 && !place.is_listed) place.list_in_parent(tree.layout.size);
        if (call.weight > 1) leave_out_preemption(size);
        record_call(tree, place, scratch, call.columns(), size, call.weight);
        place.sums.add(call.sums, call.weight);
        place.sums[path_sum::estimated_calls] += call.weight - 1;
        const u64 weight_in_parent = std::max<u64>(call.name->weight, 1);
        open_call::column* around = calls.top->columns();
        for (size_t at = 0; at < size; ++at) around[at].children += scratch[at] * weight_in_parent;
        if (weight_in_parent > 1) calls.top->flags |= open_call::has_estimates_inside;
        if (scratch[wall_column] >= place.slow.threshold) keep_slow_call(call, size);
        if ((call.flags & open_call::is_resumed) != 0) leave_out_earlier_parts(call);
        if (context.trace != nullptr) trace(call, size);
        if ((call.flags & open_call::is_estimate) != 0)
            place.is_estimate = true;
        else if (!place.knows_usual())
            place.find_usual(tree.layout.hot);
    }

    void end_unknown_call() noexcept {
        if (calls.top->merged > 0) {
            --calls.top->merged;
            return;
        }
        // Code that was suspended is running again, so a coroutine whose call is open is not.
        const open_call* alive = calls.top;
        while (alive->name->is_in_coroutine && alive->frame != no_frame) alive = calls.outer(alive);
        unwind_to(alive, drop_cause::suspended);
    }
};

PMC_DETAIL_END
