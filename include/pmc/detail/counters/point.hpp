// Reads all of a bank's events, for an event_set, a group or a check.
#pragma once

#include <pmc/detail/counters/bank.hpp>
#include <pmc/detail/counters/interval.hpp>

PMC_DETAIL_BEGIN

/// Takes a bank's points, from whichever thread asks.
class point_reader {
public:
    counter_bank bank;

    /// The instructions from a call to its sample, and from there to its return, do not vary.
    PMC_DETAIL_INLINE void read(point* out) noexcept { read_from(out, first_); }

    void read_by_syscall(point* out) const noexcept {
        u64 values[max_columns];
        int errors[max_events + 1];
        for (size_t column = 0; column < bank.columns(); ++column) values[column] = 0;
        bank.read_by_syscall(values, errors);
        fill(out, values, values);
        for (size_t index = 0; index < bank.event_count(); ++index) {
            out[index].status.error = static_cast<u16>(errors[index]);
            if (bank.group_of(index) != nullptr || bank.source_of(index) == source::ring)
                out[index].status.source = source::read;
        }
    }

private:
    PMC_DETAIL_NOINLINE void read_from(point* out, u64* values) noexcept {
        if (PMC_DETAIL_UNLIKELY(!bank.is_owned_by_caller() || lost_)) return read_as_guest(out);
        if (const unsigned flaws = bank.sample(values)) return catch_up(out, values, flaws);
        fill(out, first_, values);
    }

    // Ends in a tail call, so that the way back to the caller is as long as ever.
    PMC_DETAIL_NOINLINE void catch_up(point* out, u64* values, unsigned flaws) noexcept {
        lost_ = (flaws & sample_lost) != 0 || !bank.settle(values);
        if (lost_) return read_by_syscall(out);
        if (values == first_) {
            catch_ups_ = 0;
            if (bank.clock().retries != retries_) take_out_retries();
        }
        retries_ = bank.clock().retries;
        if (++catch_ups_ > max_catch_ups) return fill(out, first_, second_);
        return read_from(out, second_);
    }

    /// A page changed under the first sample, which therefore came later than usual.
    void take_out_retries() noexcept {
        const u64 taken = bank.clock().retries - retries_;
        const rehearsal plain = rehearse(as_loaded(0));
        const rehearsal retried = rehearse(as_loaded(1));
        if (!plain.is_good || !retried.is_good || retried.retries == 0) return;
        for (size_t index = 0; index < bank.event_count(); ++index)
            if (bank.source_of(index) == source::user_page)
                first_[index] -= at_least_zero(retried.counts[index] - plain.counts[index]) *
                                 taken / retried.retries;
    }

    /// What lies between two samples.
    struct rehearsal {
        u64 counts[max_events + 1];
        u64 retries;
        bool is_good; // no page changed meanwhile
    };

    /// The least of a few pairs, since an interrupt adds to the counts. Both kinds must run the
    /// same code, so the compiler is not told which this is.
    PMC_DETAIL_NOINLINE rehearsal rehearse(u64 with_retries) noexcept {
        rehearsal least{};
        bank.rehearse_retries(with_retries != 0);
        for (unsigned tries = 0, pairs = 0; pairs < 3 && tries < max_catch_ups; ++tries) {
            unsigned flaws = bank.sample(second_);
            const u64 retries = bank.clock().retries;
            flaws |= bank.sample(third_);
            if (flaws != 0 && !bank.settle(third_)) break;
            if (flaws != 0) continue;
            for (size_t index = 0; index < bank.event_count(); ++index) {
                const u64 counted = third_[index] - second_[index];
                least.counts[index] = pairs == 0 ? counted : std::min(least.counts[index], counted);
            }
            least.retries = bank.clock().retries - retries;
            least.is_good = true;
            ++pairs;
        }
        bank.rehearse_retries(false);
        return least;
    }

    void read_as_guest(point* out) noexcept {
        current_thread_id(); // each module has its own cache
        if (bank.is_owned_by_caller() && !lost_) return read(out);
        read_by_syscall(out);
    }

    PMC_DETAIL_INLINE void fill(point* out, const u64* first, const u64* last) const noexcept {
        for (size_t index = 0; index < bank.event_count(); ++index) {
            point& next = out[index];
            next = {first[index],
                    last[index],
                    {},
                    {static_cast<u16>(bank.error_of(index)), bank.source_of(index), false,
                     bank.event_at(index).measures == quantity::task_clock, 0}};
            const group_reader* group = bank.group_of(index);
            if (group == nullptr) continue;
            next.times = {last[group->times() + running_column], last[group->times() + gap_column]};
            if (const size_t own_time = bank.own_time_of(index)) {
                next.times.running = last[own_time];
                next.status.on_some_cores = true;
            }
            if (bank.is_owned_by_caller() && !group->was_read_by_page())
                next.status.source = source::read;
        }
    }

    bool lost_ = false;
    unsigned catch_ups_ = 0; // in this read
    u64 retries_ = 0;        // those already dealt with
    u64 first_[max_columns] = {};
    u64 second_[max_columns] = {};
    u64 third_[max_columns] = {};
};

PMC_DETAIL_END
