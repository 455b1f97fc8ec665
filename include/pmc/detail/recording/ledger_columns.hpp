// pmc's own cost on one thread so far, for each column of a sample. A scope counts the difference
// of two samples less the growth of this.
#pragma once

#include <pmc/detail/counters/bank.hpp>
#include <pmc/detail/recording/costs.hpp>

PMC_DETAIL_BEGIN

/// A bit for each group that was on the PMU at the last sample.
PMC_DETAIL_INLINE u64 groups_on(const counter_bank& bank) noexcept {
    u64 on = 0;
    for (size_t at = bank.group_count(); at-- > 0;)
        on = on * 2 + (bank.group_at(at).is_on() ? 1 : 0);
    return on;
}

class ledger_columns {
public:
    explicit ledger_columns(const counter_bank& bank) noexcept : bank_(bank) {}

    PMC_DETAIL_NOINLINE void set_up() noexcept {
        for (size_t index = 0; index < bank_.event_count(); ++index)
            if (bank_.event_at(index).kind == event_kind::wall_clock) wall_column_ = index;
    }

    [[nodiscard]] u64 operator[](size_t column) const noexcept { return own_[column]; }
    [[nodiscard]] size_t wall_column() const noexcept { return wall_column_; }

    /// Adds `times` x a cost to `columns`. A group that is off the PMU saw none of it.
    PMC_DETAIL_NOINLINE void spread(u64* columns, const u64* cost, u64 times,
                                    bool all_on = false) const noexcept {
        for (size_t index = 0; index < bank_.event_count(); ++index) {
            const group_reader* group = bank_.group_of(index);
            if (all_on || group == nullptr || group->is_on()) columns[index] += times * cost[index];
        }
        spread_time(columns, times * cost[wall_column_], all_on);
    }

    void charge(const u64* cost, u64 times = 1, bool all_on = false) noexcept {
        spread(own_, cost, times, all_on);
    }

    /// The usual route's cost, spread over the columns. It is kept while nothing changes.
    struct spread_cost {
        u64 groups_on;
        u64 inner[max_columns];
        u64 outer[max_columns];
    };

    PMC_DETAIL_INLINE const spread_cost& spread_usual(const route_cost& cost) noexcept {
        if (PMC_DETAIL_UNLIKELY(&cost != usual_from_ || groups_on(bank_) != usual_.groups_on))
            spread_anew(cost);
        return usual_;
    }

    PMC_DETAIL_INLINE void charge(const spread_cost& cost) noexcept {
        for (size_t column = bank_.columns(); column-- > 0;) own_[column] += cost.outer[column];
    }

    /// Charges all that lies between two sets of columns, and adds it to `hidden`.
    PMC_DETAIL_NOINLINE void charge_between(const u64* from, const u64* to, u64* hidden) noexcept {
        for (size_t index = 0; index < bank_.event_count(); ++index) {
            const u64 spent = signed_max(to[index] - from[index], 0);
            own_[index] += spent;
            store(hidden[index], hidden[index] + spent);
        }
        for (size_t group = 0; group < bank_.group_count(); ++group) {
            const size_t times = bank_.group_at(group).times();
            for (const size_t column : {times + running_column, times + missed_column})
                own_[column] += signed_max(to[column] - from[column], 0);
        }
    }

    /// Charges what the last samples took beyond their usual cost.
    PMC_DETAIL_INLINE void charge_mishaps(const cost_table& costs) noexcept {
        if (PMC_DETAIL_UNLIKELY(
                ((bank_.clock().stalled ^ stalled_) | (bank_.clock().retries ^ retries_)) != 0))
            charge_stalls_and_retries(costs);
    }

    /// For samples whose whole cost is charged in another way.
    void forget_mishaps() noexcept {
        stalled_ = bank_.clock().stalled;
        retries_ = bank_.clock().retries;
    }

private:
    PMC_DETAIL_NOINLINE void charge_stalls_and_retries(const cost_table& costs) noexcept {
        const u64 time = bank_.clock().stalled - stalled_;
        for (size_t index = 0; index < bank_.event_count(); ++index)
            if (counts_time(bank_.event_at(index))) own_[index] += time;
        spread_time(own_, time, false);
        charge(costs.retry, bank_.clock().retries - retries_);
        forget_mishaps();
    }
    PMC_DETAIL_NOINLINE void spread_anew(const route_cost& cost) noexcept {
        usual_from_ = &cost;
        usual_.groups_on = groups_on(bank_);
        for (size_t column = 0; column < bank_.columns(); ++column)
            usual_.inner[column] = usual_.outer[column] = 0;
        spread(usual_.inner, cost.inner, 1);
        spread(usual_.outer, cost.outer, 1);
    }
    PMC_DETAIL_INLINE void spread_time(u64* columns, u64 time, bool all_on) const noexcept {
        for (size_t at = 0; at < bank_.group_count(); ++at) {
            const group_reader& group = bank_.group_at(at);
            columns[group.times() + (all_on || group.is_on() ? running_column : missed_column)] +=
                time;
        }
    }

    const counter_bank& bank_;
    size_t wall_column_ = 0;
    u64 stalled_ = 0;
    u64 retries_ = 0;
    u64 own_[max_columns] = {};
    const route_cost* usual_from_ = nullptr;

    spread_cost usual_{};
};

PMC_DETAIL_END
