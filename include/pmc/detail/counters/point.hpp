// One event at one moment, and the count between two such moments.
#pragma once

#include <pmc/detail/counters/bank.hpp>

PMC_DETAIL_BEGIN

struct point_status {
    u16 error; // why there is no value; see explain_refusal()
    pmc::source source;
    bool mixed_cores;
};

/// A read may have to catch up with the kernel. It then samples before and after doing so, and
/// that work falls into neither the interval that ends here nor the one that starts here.
struct point {
    u64 as_end;
    u64 as_start;
    group_times times;
    point_status status;
};

/// `error` gets why there is no value, if the points say.
inline count count_between(const point& later, const point& earlier, int& error) noexcept {
    error = later.status.error != 0 ? later.status.error : earlier.status.error;
    if (error == pinned_out) return timed_count(0, 0, 0, source::read);
    if (error != 0) return unavailable_count(nullptr);
    const source from =
        later.status.source == earlier.status.source ? later.status.source : source::read;
    const u64 raw = at_least_zero(later.as_end - earlier.as_start);
    const u64 running = at_least_zero(later.times.running - earlier.times.running);
    const u64 missed =
        time_missed(later.times.gap - earlier.times.gap, running, later.status.mixed_cores);
    if (missed == 0) return exact_count(raw, from);
    // Times from a page and from read() can be a microsecond apart. What counted nothing in so
    // short a time was not running.
    const bool ran = raw != 0 || running > 2'000;
    return timed_count(raw, running + missed, ran ? running : 0, from);
}

/// Whether the readings were subtracted the wrong way round.
inline bool is_reversed(const point& later, const point& earlier, bool is_time) noexcept {
    constexpr u64 resync_error = 100'000; // task-clock may step back by nanoseconds
    if (later.status.error != 0 || earlier.status.error != 0) return false;
    // A count stands still while its group waits, and falls back when a pinned group is put out.
    const u64 waited = later.times.gap - earlier.times.gap;
    if (!later.status.mixed_cores && is_negative(waited + resync_error)) return true;
    if (!later.status.mixed_cores && at_least_zero(waited) != 0) return false;
    return is_negative(later.as_start - earlier.as_start + (is_time ? resync_error : 0));
}

inline constexpr const char* unrelated_readings =
    "the readings are not from one set of counters, the later first; subtract as `end - start`";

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
        u64 cost[max_events + 1] = {};
        u64 rehearsed = 0;
        for (unsigned tries = 0; !rehearse_retries(cost, rehearsed); ++tries)
            if (tries == max_catch_ups || !bank.settle(third_)) return;
        for (size_t index = 0; index < bank.event_count() && rehearsed != 0; ++index)
            if (bank.source_of(index) == source::user_page)
                first_[index] -= at_least_zero(cost[index]) * taken / rehearsed;
    }

    /// What some retries cost: the difference between two pairs of samples, one with and one
    /// without them. False if a page changed meanwhile.
    bool rehearse_retries(u64* cost, u64& rehearsed) noexcept {
        unsigned flaws = 0;
        for (const bool with_retries : {false, true}) {
            bank.rehearse_retries(with_retries);
            flaws |= bank.sample(second_);
            rehearsed = 0 - bank.clock().retries;
            flaws |= bank.sample(third_);
            rehearsed += bank.clock().retries;
            for (size_t index = 0; index < bank.event_count(); ++index)
                cost[index] = third_[index] - second_[index] - (with_retries ? cost[index] : 0);
        }
        bank.rehearse_retries(false);
        return flaws == 0;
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
                    {static_cast<u16>(bank.error_of(index)), bank.source_of(index), false}};
            const group_reader* group = bank.group_of(index);
            if (group == nullptr) continue;
            next.times = {last[group->times() + running_column], last[group->times() + gap_column]};
            next.status.mixed_cores = group->has_mixed_cores();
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
