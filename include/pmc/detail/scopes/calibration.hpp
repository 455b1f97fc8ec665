// Measures what recording costs by running empty scopes, through the same code as the user's.
#pragma once

#include <pmc/detail/scopes/tasks/stretches.hpp>
#include <pmc/detail/scopes/thread/append.hpp>
#include <pmc/scope.hpp>

PMC_DETAIL_BEGIN

/// Each experiment is a call named "outer", whose counts are then compared with those of others.
class calibration : folder {
public:
    /// Call in the slow path, with the log empty and signals blocked. Null if the groups on the PMU
    /// have changed and do not come back, or there is no memory.
    static cost_table* run(recorder& r) noexcept {
        auto* work = make_mapped<calibration>();
        if (work == nullptr) return nullptr;
        work->r_ = &r;
        work->deadline_ = r.bank.clock().now() + patience;
        work->tree.layout = r.layout();
        cost_table* table = work->set_up() ? work->with_own_fold() : nullptr;
        destroy_mapped(work);
        return table;
    }

private:
    /// Two words that get no_locks, before the call and inside it. If they are the log's, that
    /// sends the call's beginning or its end to the slow path.
    struct detours {
        u32* before;
        u32* inside;
    };
    using experiment = void (*)(detours detour);

    static constexpr size_t max_rounds = 15;
    static constexpr size_t few_rounds = 3;
    static constexpr u64 repeats = 4;
    static constexpr u64 patience = 250'000'000; // nanoseconds, for several turns of many groups

    cost_table* with_own_fold() noexcept {
        thread_log& log = *r_->log;
        const std::uintptr_t busy = log.busy;
        scope_observer* observer = std::exchange(log.observer, nullptr);
        const u64 passing_over = std::exchange(log.passing_over, 0);
        use_fold(*this);
        log.append = append_unread;
        log.set_busy(0);
        state_ = r_->counting_state();
        flush();
        failed_ = r_->counting_state() != state_; // it was only the moment between two turns
        for (u64* amounts : found_) std::fill_n(amounts, size(), 0);
        if (!failed_) measure_all();
        log.set_busy(busy);
        log.observer = observer;
        log.passing_over = passing_over;
        use_fold(r_->fold);
        void* room = failed_ ? nullptr : allocate_for_good(cost_table::bytes_for(size()));
        if (room == nullptr) return nullptr;
        auto* table = new (room) cost_table{{}, nullptr, state_};
        for (size_t kind = 0; kind < cost_kinds; ++kind) {
            keep_certain_costs(found_[kind]);
            for (size_t at = 0; at < size(); ++at)
                table->set(static_cast<cost>(kind), at, found_[kind][at]);
        }
        return table;
    }

    [[nodiscard]] size_t size() const noexcept { return tree.layout.size; }
    u64* found(cost kind) noexcept { return found_[static_cast<size_t>(kind)]; }

    void use_fold(folder& fold) noexcept {
        const update_sequence::update changing{r_->updates};
        r_->active = &fold;
    }

    void measure_all() noexcept {
        thread_log& log = *r_->log;
        u32 unused = 0;
        const detours none{&unused, &unused};

        // With scopes inside, the difference from `empty` is what they add to the one around them.
        measure(empty_, empty_scope, none, max_rounds);
        measure(found(cost::outer), literal_scopes, none, max_rounds, found(cost::inner));
        measure(found(cost::named_outer), named_scopes, none, few_rounds, found(cost::named_inner));
        measure(found(cost::note), notes, none, few_rounds);
        constexpr cost repeated[] = {cost::outer, cost::named_outer, cost::note};
        for (const cost kind : repeated) {
            subtract(found(kind), found(cost::inner));
            divide(found(kind), repeats);
        }
        const auto measure_extra = [&](cost kind, experiment call, detours detour) {
            measure(found(kind), call, detour, few_rounds);
            subtract(found(kind), empty_);
        };
        measure_extra(cost::note_with_reading, note_into_full_log, none);
        measure_extra(cost::after, empty_scope, {&log.first_lock, &unused});
        if (r_->sampler.append() != append_whole) {
            measure_extra(cost::before_early, empty_scope, {&unused, &log.first_lock});
            measure_extra(cost::before_late, empty_scope, {&unused, &log.all_locks});
        }
        subtract(found(cost::note_with_reading), found(cost::after));
        measure_retry({&unused, &log.first_lock});
        if (load(uses_tasks)) measure_tasks(none);
    }

    /// A stretch is left out of the call around it, unless its task is of another generation.
    void measure_tasks(detours none) noexcept {
        probe_task_.task.references = probe_task_.suspension.references = one_stretch / 2;
        probe_task_.task.open = &probe_task_.open;
        probe_task_.task.name = name_from_text("task", name_kind::task);
        probe_task_.task.events = r_->events;
        probe_task_.suspension.task = &probe_task_.task;
        const auto measure_both = [&](experiment call, cost inside, cost whole) {
            probe_task_.task.generation = r_->generation;
            measure(empty_, call, none, few_rounds);
            probe_task_.task.generation = 0;
            measure(found(whole), call, none, few_rounds);
            std::copy_n(found(whole), size(), found(inside));
            subtract(found(inside), empty_);
        };
        measure_both(stretch<false>, cost::stretch_inner, cost::stretch_outer);
        measure_both(stretch<true>, cost::suspension, cost::pause);
        subtract(found(cost::suspension), found(cost::stretch_inner));
        subtract(found(cost::pause), found(cost::stretch_outer));
        divide(found(cost::pause), 2);
        subtract(found(cost::stretch_outer), found(cost::inner));
    }

    void measure_retry(detours at_end) noexcept {
        u64 groups_by_page = 0; // in one reading
        for (size_t at = 0; at < r_->bank.group_count(); ++at)
            groups_by_page += static_cast<u64>(r_->bank.group_at(at).was_read_by_page());
        if (groups_by_page == 0) return;
        r_->bank.rehearse_retries(true);
        measure(found(cost::retry), empty_scope, at_end, few_rounds);
        r_->bank.rehearse_retries(false);
        subtract(found(cost::retry), empty_);
        subtract(found(cost::retry), found(cost::before_early));
        divide(found(cost::retry), groups_by_page);
    }

    /// Coverage is judged by the gap as it is, and a group that is off the PMU runs for no time.
    /// The time on an event's own core types tells whether a call ran there at all, so it stays
    /// whole.
    void keep_certain_costs(u64* amounts) const noexcept {
        const column_layout& layout = r_->layout();
        for (size_t event = 0; event < layout.events; ++event) {
            if (layout.own_time_of[event] != 0) amounts[layout.own_time_of[event]] = 0;
            // A fault or a switch in the experiments was chance, and no call is sure to have one.
            const event_role role = r_->bank.event_at(event).role;
            if (role >= event_role::page_faults && role <= event_role::preempted_time &&
                layout.column_of[event] != no_column)
                amounts[layout.column_of[event]] = 0;
        }
        for (size_t at = 0; at < r_->bank.group_count(); ++at) {
            u64* times = amounts + layout.counters + at * time_columns;
            times[gap_column] = 0;
            if (!r_->bank.group_at(at).is_on()) times[running_column] = 0 - amounts[wall_column];
        }
    }

    /// The medians over some rounds of what the outer call counted, and of the mean of those inside
    /// it. A change to a page sends calls another way, so such rounds are left out, like the first.
    void measure(u64* outer, experiment call, detours detour, size_t rounds,
                 u64* inside = nullptr) noexcept {
        u64 quickest = largest_u64;
        for (size_t kept = 0, left_out = 0; kept < rounds && !failed_;) {
            const u32 locks = r_->bank.page_locks();
            const u64 start = probes.stopwatch(r_->bank.clock());
            flush();
            const bool began_right = r_->counting_state() == state_;
            call(detour);
            flush();
            const path* place = tree.first();
            failed_ = place == nullptr || r_->is_lost;
            for (size_t at = 0; at < size() && !failed_; ++at) {
                const column_stats stats = const_cast<path*>(place)->stats(at);
                totals_[at * max_rounds + kept] = static_cast<i64>(std::exchange(stats.total(), 0));
                children_[at * max_rounds + kept] =
                    static_cast<i64>(std::exchange(stats.children(), 0));
            }
            if (!began_right || r_->counting_state() != state_) {
                wait_for_groups();
                continue;
            }
            const bool is_good = left_out > 0 && r_->bank.page_locks() == locks;
            ++(is_good || left_out == max_catch_ups ? kept : left_out);
            quickest = std::min(quickest, probes.stopwatch(r_->bank.clock()) - start);
            if (has_taken_long_enough(kept, quickest)) rounds = kept;
        }
        for (size_t at = 0; at < size(); ++at) {
            outer[at] = median(totals_ + at * max_rounds, rounds);
            if (inside != nullptr) inside[at] = median(children_ + at * max_rounds, rounds);
        }
        if (inside != nullptr) divide(inside, repeats);
    }

    /// Where reads trap, all the rounds would hold up the first scope for many milliseconds. This
    /// goes by the quickest round, so that being switched out cuts nothing short.
    static bool has_taken_long_enough(size_t rounds, u64 nanoseconds_each) noexcept {
        return rounds != 0 &&
               rounds * nanoseconds_each >= (rounds >= few_rounds ? 200'000 : 400'000);
    }

    /// Multiplexed groups take turns, and all the experiments may not fit into one.
    void wait_for_groups() noexcept {
        do {
            flush();
            failed_ = failed_ || r_->is_lost || r_->bank.clock().now() >= deadline_ ||
                      load(uses_tasks) != with_tasks_;
        } while (!failed_ && r_->counting_state() != state_);
    }

    static u64 median(i64* values, size_t size) noexcept {
        std::nth_element(values, values + size / 2, values + size);
        return static_cast<u64>(values[size / 2]);
    }

    void subtract(u64* from, const u64* amounts) const noexcept {
        for (size_t at = 0; at < size(); ++at) from[at] -= amounts[at];
    }

    /// Rounds to the nearest.
    void divide(u64* amounts, u64 by) const noexcept {
        for (size_t at = 0; at < size(); ++at) {
            const u64 size =
                ((is_negative(amounts[at]) ? 0 - amounts[at] : amounts[at]) + by / 2) / by;
            amounts[at] = is_negative(amounts[at]) ? 0 - size : size;
        }
    }

    void flush() noexcept {
        log_request nothing{[](thread_log&, void*) noexcept {}};
        send_request(*r_->log, nothing);
    }

    PMC_DETAIL_NOINLINE static void empty_scope(detours detour) {
        store(*detour.before, no_locks);
        PMC_SCOPE("outer");
        store(*detour.inside, no_locks);
    }

    // The repeats are written out, as a loop's instructions would be counted as the scopes'.
    PMC_DETAIL_NOINLINE static void literal_scopes(detours /*detour*/) {
        PMC_SCOPE("outer");
        { PMC_SCOPE("inner"); }
        { PMC_SCOPE("inner"); }
        { PMC_SCOPE("inner"); }
        { PMC_SCOPE("inner"); }
    }

    PMC_DETAIL_NOINLINE static void named_scopes(detours /*detour*/) {
        PMC_SCOPE("outer");
        { const scope named{"a usual name"}; }
        { const scope named{"a usual name"}; }
        { const scope named{"a usual name"}; }
        { const scope named{"a usual name"}; }
    }

    PMC_DETAIL_NOINLINE static void notes(detours /*detour*/) {
        PMC_SCOPE("outer");
        for_each_index<repeats>(0, [](size_t) PMC_DETAIL_LAMBDA { add_items(1); });
    }

    PMC_DETAIL_NOINLINE static void note_into_full_log(detours /*detour*/) {
        thread_log& log = own_log();
        log.last = log.next->next(log.current->active->width());
        PMC_SCOPE("outer");
        add_items(1);
    }

    template <bool Suspends>
    PMC_DETAIL_NOINLINE static void stretch(detours /*detour*/) {
        auto& probe = static_cast<calibration*>(own_log().current->active)->probe_task_;
        PMC_SCOPE("outer");
        stretch_handle handle{};
        begin_stretch(&probe.task, handle);
        if constexpr (Suspends) {
            handle.suspension = &probe.suspension; // or it would call the allocator
            resume_stretch(suspend_stretch(handle));
        }
        end_stretch(handle);
    }

    recorder* r_ = nullptr;
    struct {
        task_state task;
        task_event event_sums[max_events + 1];
        suspension_state suspension;
        ticket open;
    } probe_task_{};
    u64 state_ = 0;
    u64 deadline_ = 0;
    bool with_tasks_ = load(uses_tasks); // a part of the state that never changes back
    bool failed_ = false;
    u64 found_[cost_kinds][max_columns];
    u64 empty_[max_columns];
    i64 totals_[max_columns * max_rounds];
    i64 children_[max_columns * max_rounds];
};

PMC_DETAIL_END
