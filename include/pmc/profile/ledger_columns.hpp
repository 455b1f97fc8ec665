// pmc's own cost on one thread so far, for each column of a sample. A scope counts the difference
// of two samples less the growth of this.
#pragma once

#include <pmc/counters/bank.hpp>

PMC_DETAIL_BEGIN
namespace detail {

class ledger_columns {
public:
    explicit ledger_columns(const counter_bank& bank) noexcept : bank_(bank) {}

    void set_up() noexcept {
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

    /// A read() that stood in for a user page is not in the calibrated cost. Call after a sample.
    PMC_DETAIL_INLINE void charge_stalls() noexcept {
        if (!PMC_DETAIL_UNLIKELY(bank_.clock().stalled != stalled_)) return;
        const u64 time = bank_.clock().stalled - stalled_;
        for (size_t index = 0; index < bank_.event_count(); ++index)
            if (counts_time(bank_.event_at(index))) own_[index] += time;
        spread_time(own_, time, false);
        forget_stalls();
    }

    void forget_stalls() noexcept { stalled_ = bank_.clock().stalled; }

private:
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
    u64 own_[max_columns] = {};
};

} // namespace detail
PMC_DETAIL_END
