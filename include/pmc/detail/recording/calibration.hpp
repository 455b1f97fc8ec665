// Measures what scopes cost by running empty ones, through the same code as the user's.
#pragma once

#include <pmc/detail/recording/detour.hpp>
#include <pmc/detail/recording/guard.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

class calibration {
public:
    /// Call on a thread where scopes may begin, with signals blocked.
    PMC_DETAIL_NOINLINE static void run(thread_state& thread) noexcept {
        recorder& r = *thread.current;
        const cost_table* known = newest_table(r);
        const bool is_enough = known != nullptr && !lacks_something(r, *known);
        if (is_enough || !may_try(r))
            return change_costs(thread, known == nullptr ? no_costs : *known);
        ++r.calibrations;
        const scope hidden{&own_work_site};
        auto* work = make_mapped<calibration>();
        auto* table = make_mapped<cost_table>();
        if (work != nullptr && table != nullptr) {
            if (known != nullptr) *table = *known;
            table->sources = hash_of_sources(r);
            work->thread_ = &thread;
            work->fill(*table);
            publish(*r.events, *table);
        }
        if (work != nullptr) destroy_mapped(work);
    }

    [[nodiscard]] PMC_DETAIL_NOINLINE static bool
    lacks_something(const recorder& r, const cost_table& table) noexcept {
        const u64 on = groups_on(r.bank);
        const bool could_arm = r.can_arm && on == all_groups(r);
        return !table.measured[0] || (could_arm && !table.measured[1]) ||
               (on & ~table.groups_measured) != 0;
    }

    [[nodiscard]] PMC_DETAIL_NOINLINE static bool may_try(const recorder& r) noexcept {
        return r.calibrations < max_tries && load(r.events->cost_tables) < max_tables;
    }

private:
    /// Takes a sample, makes some calls, and takes another.
    using round = void (*)(const site* place, counter_bank& bank, u64* before, u64* after);

    static constexpr int max_tries = 32;   // for each thread
    static constexpr int max_tables = 256; // for each session
    static constexpr size_t max_rounds = 21;
    static constexpr u64 calls_a_round = 4;
    static constexpr site holder = make_site("holder", 6);
    static constexpr site probe = make_site("probe", 5);

    PMC_DETAIL_NOINLINE static u64 hash_of_sources(const recorder& r) noexcept {
        u64 hash = 1;
        for (size_t index = 0; index < r.bank.event_count(); ++index)
            hash = mix_bits(hash + static_cast<u64>(r.bank.source_of(index)));
        return hash;
    }

    PMC_DETAIL_NOINLINE static const cost_table* newest_table(const recorder& r) noexcept {
        const cost_table* table = load_acquire(r.events->costs);
        while (table != nullptr && table->sources != hash_of_sources(r)) table = table->older;
        return table;
    }

    PMC_DETAIL_NOINLINE static void publish(const session& events, cost_table& table) noexcept {
        atomic_add(events.cost_tables, 1);
        do table.older = load_acquire(events.costs);
        while (!replace_if(events.costs, table.older, &table));
    }

    PMC_DETAIL_NOINLINE static u64 all_groups(const recorder& r) noexcept {
        return r.bank.group_count() == 0 ? 0 : largest_u64 >> (64 - r.bank.group_count());
    }

    PMC_DETAIL_NOINLINE static void change_costs(thread_state& thread,
                                                 const cost_table& table) noexcept {
        detour change{thread};
        if (!change.begin()) return;
        thread.current->use_costs(table);
        change.pass();
    }

    PMC_DETAIL_NOINLINE void fill(cost_table& table) noexcept {
        recorder& r = *thread_->current;
        const scope held{&holder};
        { const scope first{&probe}; }
        probe_ = r.tree.find(*thread_->top->place->details, probe.hash);
        if (probe_ == nullptr) return; // out of memory
        change_costs(*thread_, no_costs);
        // Wide enough that no value, not even a preempted call's, sends a call another way.
        for (const u64 value : {u64{0}, u64{1} << 24}) {
            for (size_t lane = 0; lane <= r.quiet.registers; ++lane)
                widen(probe_->hot->lanes()[lane], value, r.tree.hot_memory);
            for (size_t index = 0; index < r.bank.event_count(); ++index)
                widen(probe_->columns[index], value, r.tree.memory);
        }

        for (const bool armed : {false, true})
            for (int tries = 0; tries < 3 && !measure_all_routes(table, armed);) ++tries;
        r.force(route::usual);
        r.keep_unarmed = false;
        change_costs(*thread_, table);
    }

    PMC_DETAIL_NOINLINE static void widen(running_stats& stats, u64 value, arena& memory) noexcept {
        stats.add_to_distribution(value, memory);
    }

    /// False if the groups on the PMU changed meanwhile.
    PMC_DETAIL_NOINLINE bool measure_all_routes(cost_table& table, bool armed) noexcept {
        recorder& r = *thread_->current;
        r.keep_unarmed = !armed;
        change_costs(*thread_, no_costs);
        if (armed && !r.armed) return true;
        const u64 on = groups_on(r.bank);
        measure(sampling_, run_nothing, 3);
        if (!armed) measure_retry(table);
        for (size_t index = 0; index < routes; ++index) {
            measure_route(static_cast<route>(index), armed);
            if (groups_on(r.bank) != on || r.armed != armed) return false;
        }
        for (size_t index = 0; index < r.bank.event_count(); ++index) {
            const group_reader* group = r.bank.group_of(index);
            if (group != nullptr && !group->is_on()) continue;
            for (size_t taken = 0; taken < routes; ++taken) {
                table.costs[armed ? 1 : 0][taken].inner[index] = found_[taken].inner[index];
                table.costs[armed ? 1 : 0][taken].outer[index] = found_[taken].outer[index];
            }
        }
        table.measured[armed ? 1 : 0] = true;
        table.groups_measured |= on;
        return true;
    }

    PMC_DETAIL_NOINLINE void measure_route(route taken, bool armed) noexcept {
        recorder& r = *thread_->current;
        route_cost& cost = found_[static_cast<size_t>(taken)] = {};
        if (!armed && (taken == route::enter_late || taken == route::leave_late)) return;
        r.force(taken);
        change_costs(*thread_, no_costs); // arms again, now with that route forced
        const bool is_fold = taken == route::fold || taken == route::fold_named;
        const bool is_named = taken == route::enter_named || taken == route::fold_named;
        called_ = is_fold ? &holder : &probe;
        measure(cost, is_named ? run_named : run_literal,
                taken != route::usual ? 3
                : armed               ? max_rounds
                                      : 7);

        const bool is_enter = taken >= route::enter_early && !is_fold;
        const route_cost& usual = found_[static_cast<size_t>(route::usual)];
        // A call that begins on a detour ends on one.
        const route_cost& its_leave = found_[static_cast<size_t>(route::leave_early)];
        for (size_t index = 0; index < r.bank.event_count(); ++index) {
            u64& inner = cost.inner[index];
            u64& outer = cost.outer[index];
            inner = per_call(inner);
            outer = per_call(outer - sampling_.outer[index]);
            if (taken == route::usual || is_fold) continue;
            inner -= usual.inner[index] + (armed && is_enter ? its_leave.inner[index] : 0);
            outer -= usual.outer[index] + (armed && is_enter ? its_leave.outer[index] : 0);
            // Unarmed, every leave reaches its sample the same way.
            if (!armed && !is_enter) inner = 0;
        }
    }

    /// What it adds to a sample when a page changes under it.
    PMC_DETAIL_NOINLINE void measure_retry(cost_table& table) noexcept {
        counter_bank& bank = thread_->current->bank;
        route_cost& with_retries = found_[0];
        bank.rehearse_retries(true);
        measure(with_retries, run_nothing, 3);
        bank.rehearse_retries(false);
        u64 retries = 0; // in one sample
        for (size_t at = 0; at < bank.group_count(); ++at)
            retries += bank.group_at(at).was_read_by_page() ? 1U : 0U;
        for (size_t index = 0; index < bank.event_count() && retries != 0; ++index)
            if (const group_reader* group = bank.group_of(index);
                group == nullptr || group->is_on())
                table.retry[index] =
                    at_least_zero(with_retries.outer[index] - sampling_.outer[index]) / retries;
    }

    PMC_DETAIL_NOINLINE static u64 per_call(u64 total) noexcept {
        return at_least_zero(total) / calls_a_round;
    }

    /// The median over some rounds. A change to a page sends calls another way, in its own round
    /// and in the next, so those are left out, like the first.
    PMC_DETAIL_NOINLINE void measure(route_cost& result, round calls, size_t rounds) noexcept {
        const counter_bank& bank = thread_->current->bank;
        const size_t events = bank.event_count();
        u32 locks = bank.page_locks();
        size_t quiet = 0; // rounds in a row
        for (size_t kept = 0, left_out = 0; kept < rounds;) {
            run_round(rounds_[kept], calls);
            const u32 later = bank.page_locks();
            quiet = later == locks ? quiet + 1 : 0;
            locks = later;
            ++(quiet > 1 || left_out == max_catch_ups ? kept : left_out);
        }
        for (size_t index = 0; index < events; ++index) {
            result.inner[index] = median(&route_cost::inner, index, rounds);
            result.outer[index] = median(&route_cost::outer, index, rounds);
        }
    }

    PMC_DETAIL_NOINLINE void run_round(route_cost& result, round calls) noexcept {
        recorder& r = *thread_->current;
        const size_t events = r.bank.event_count();
        r.own.charge_mishaps(no_costs);
        for (size_t index = 0; index < events; ++index) {
            result.inner[index] = 0 - probe_total(r, index);
            result.outer[index] = r.own[index];
        }
        calls(called_, r.bank, before_, after_);
        r.own.charge_mishaps(no_costs);
        for (size_t index = 0; index < events; ++index) {
            result.inner[index] += probe_total(r, index);
            result.outer[index] += after_[index] - before_[index] - r.own[index];
        }
    }

    [[nodiscard]] PMC_DETAIL_NOINLINE u64 probe_total(const recorder& r,
                                                      size_t index) const noexcept {
        const size_t lane = r.lane_of[index];
        return probe_->columns[index].total +
               (lane == no_lane ? 0 : probe_->hot->lanes()[lane].total);
    }

    [[nodiscard]] PMC_DETAIL_NOINLINE u64 median(u64 (route_cost::*part)[max_events + 1],
                                                 size_t index, size_t rounds) const noexcept {
        for (size_t candidate = 0;; ++candidate) {
            const u64 value = (rounds_[candidate].*part)[index];
            size_t below = 0;
            size_t above = 0;
            for (size_t other = 0; other < rounds; ++other) {
                const u64 next = (rounds_[other].*part)[index];
                below += static_cast<i64>(next) < static_cast<i64>(value) ? 1 : 0;
                above += static_cast<i64>(next) > static_cast<i64>(value) ? 1 : 0;
            }
            if (below <= rounds / 2 && above <= rounds / 2) return value;
        }
    }

    PMC_DETAIL_NOINLINE static void run_nothing(const site* /*place*/, counter_bank& bank,
                                                u64* before, u64* after) {
        bank.sample(before);
        bank.sample(after);
        compiler_barrier(); // no tail call, whose epilogue would come first
    }

    // Written out, as a loop's instructions would be counted as the scopes'.
    template <class Name>
    PMC_DETAIL_INLINE static void run_calls(Name name, counter_bank& bank, u64* before,
                                            u64* after) {
        bank.sample(before);
        for_each_index<calls_a_round>(0, [&](size_t) PMC_DETAIL_LAMBDA { const scope call{name}; });
        bank.sample(after);
        compiler_barrier();
    }

    PMC_DETAIL_NOINLINE static void run_literal(const site* place, counter_bank& bank, u64* before,
                                                u64* after) {
        run_calls(place, bank, before, after);
    }

    PMC_DETAIL_NOINLINE static void run_named(const site* place, counter_bank& bank, u64* before,
                                              u64* after) {
        run_calls(place->name, bank, before, after);
    }

    thread_state* thread_ = nullptr;
    path* probe_ = nullptr;
    const site* called_ = &probe;
    u64 before_[max_columns] = {};
    u64 after_[max_columns] = {};
    route_cost sampling_;
    route_cost rounds_[max_rounds];
    route_cost found_[routes];
};

PMC_DETAIL_END
#endif
