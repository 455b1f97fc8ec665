// Reads all of a bank's events as points, for an event_set, a group or a check, and turns two
// points of one event into its count.
#pragma once

#include <pmc/detail/counters/bank.hpp>

PMC_DETAIL_BEGIN

inline interval failed_interval(int error) noexcept {
    const bool was_open = error == pinned_out || error == core_type_unvisited;
    return {0,
            0,
            0,
            was_open ? quality::not_counted : quality::unavailable,
            was_open ? source::read : source::none,
            static_cast<u16>(error)};
}

inline interval interval_between(const point& later, const point& earlier) noexcept {
    if (later.status.error != 0) return failed_interval(later.status.error);
    if (earlier.status.error != 0) return failed_interval(earlier.status.error);
    const source from =
        later.status.source == earlier.status.source ? later.status.source : source::read;
    const u64 raw = at_least_zero(later.as_end - earlier.as_start);
    const u64 running = at_least_zero(later.times.running - earlier.times.running);
    const u64 missed = at_least_zero(later.times.gap - earlier.times.gap);
    if (later.status.on_some_cores && (running | missed) == 0)
        return failed_interval(core_type_unvisited);
    if (missed == 0) return {raw, 0, 0, quality::exact, from, 0};
    // Times from a page and from read() can be a microsecond apart. What counted nothing in so
    // short a time was not running.
    const u64 ran = raw != 0 || running > 2'000 ? running : 0;
    // The ring's count has its estimate in it already, which scaling must give back.
    if (from == source::ring && ran != 0)
        return {
            multiply_divide(raw, ran, ran + missed), ran + missed, ran, quality::scaled, from, 0};
    return {raw, running + missed, ran, quality_of(raw, running + missed, ran), from, 0};
}

/// Whether the readings were subtracted the wrong way round.
inline bool is_reversed(const point& later, const point& earlier) noexcept {
    constexpr u64 resync_error = 100'000; // task-clock may step back by nanoseconds
    if (later.status.error != 0 || earlier.status.error != 0) return false;
    // A count stands still while its group waits, and falls back when a pinned group is put out.
    const u64 waited = later.times.gap - earlier.times.gap;
    if (is_negative(waited + resync_error)) return true;
    if (at_least_zero(waited) != 0) return false;
    return is_negative(later.as_start - earlier.as_start +
                       (later.status.is_time ? resync_error : 0));
}

inline count count_of(const interval& found, shared_reason reason) {
    if (found.source == source::ring && found.quality != quality::exact)
        reason = share_reason(lost_switches_reason);
    return count{
        {found.raw, found.enabled, found.running, found.quality, found.source, std::move(reason)}};
}

/// The count of an interval, with the reason if it has no value.
inline count explained_count(const interval& found, const event& counted, target whom) {
    if (found.error != 0)
        return count_of(found, share_reason(explain_refusal(counted, found.error, whom)));
    if (found.quality == quality::scaled && counted.kind == event_kind::off_cpu)
        return count_of(found, share_reason(lost_switches_reason));
    if (found.quality != quality::not_counted || counted.braces < 0)
        return count_of(found, nullptr);
    return count_of(found, share_reason("the braces never had a counter for each of their events "
                                        "in this interval; split the group or add :W, measure for "
                                        "longer, or stop whatever else holds counters"));
}

inline count explained_count(const point& later, const point& earlier, const event& counted,
                             target whom) {
    return explained_count(interval_between(later, earlier), counted, whom);
}

/// Takes a bank's points, from whichever thread asks.
class point_reader {
public:
    counter_bank bank;

    /// The instructions from a call to its reading, and from there to its return, do not vary.
    PMC_DETAIL_INLINE void read(point* out) noexcept { read_from(out, first_); }

    /// For the owning thread, whose own attempt at the registers has just met a change of a page.
    /// That attempt is taken out as one more retry.
    void read_after_failed_try(point* out) noexcept {
        --retries_;
        read(out);
        retries_ = bank.clock().retries;
    }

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
        if (PMC_DETAIL_UNLIKELY(!bank.is_owned_by_caller() || lost_))
            return read_from_other_thread(out);
        if (const unsigned flaws = bank.take_reading(values)) return catch_up(out, values, flaws);
        fill(out, first_, values);
    }

    // Ends in a tail call, so that the way back to the caller is as long as ever.
    PMC_DETAIL_NOINLINE void catch_up(point* out, u64* values, unsigned flaws) noexcept {
        lost_ = (flaws & reading_lost) != 0 || !bank.settle(values);
        if (lost_) return read_by_syscall(out);
        if (values == first_) {
            catch_ups_ = 0;
            if (bank.clock().retries != retries_) take_out_retries();
        }
        retries_ = bank.clock().retries;
        if (++catch_ups_ > max_catch_ups) return fill(out, first_, second_);
        return read_from(out, second_);
    }

    /// A page changed under the first reading, which was tried again and so came later than usual.
    /// A rehearsal shows what one retry adds to each count.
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

    /// What lies between two readings.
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
            unsigned flaws = bank.take_reading(second_);
            const u64 retries = bank.clock().retries;
            flaws |= bank.take_reading(third_);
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

    void read_from_other_thread(point* out) noexcept {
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
            if (group == nullptr) {
                if (const size_t times = bank.off_cpu_times();
                    times != 0 && bank.event_at(index).kind == event_kind::off_cpu)
                    next.times = {last[times + running_column], last[times + gap_column]};
                continue;
            }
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
