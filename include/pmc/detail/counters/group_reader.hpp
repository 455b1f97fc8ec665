// Reads one group: through its user pages while they allow it, and otherwise with read().
#pragma once

#include <pmc/detail/counters/open_group.hpp>

PMC_DETAIL_BEGIN

/// A reading is an array: a column for each event, a spare one, then these for each group. On a
/// hybrid CPU, a column follows for each event that only some core types count.
enum time_column : size_t {
    running_column,
    missed_column, // enabled less running
    gap_column,    // the same again, for scopes, which take their own cost out of the other two
    time_columns
};

inline constexpr size_t max_columns = max_events + 2 + max_events * time_columns + max_events;

/// What is wrong with a reading, as bits: it needs settle(), or the host has closed a descriptor.
enum reading_flaw : unsigned { reading_unsettled = 1, reading_lost = 2 };

/// What one thread's readings share.
struct reading_clock : wall_clock {
    u64 previous = 0;  // when the last reading was taken
    u64 stalled = 0;   // time spent so far in read() calls that stood in for a user page
    u64 retries = 0;   // readings taken again so far, because a page changed under them
    u32 rehearsal = 0; // 1 fails the first try of every reading, to find what a retry costs
};

class group_reader : public open_group {
public:
    void place_times(size_t first_column, bool counts_own_thread) noexcept {
        times_ = first_column;
        self_ = counts_own_thread;
    }

    /// For the owning thread. It costs the same each time, while the way of reading is the same.
    PMC_DETAIL_INLINE unsigned take_reading(reading_clock& clock, u64* out) noexcept {
        return is_mapped() ? take_mapped(clock, out) : take_by_syscall(clock, out);
    }

    /// Gives the last reading its times, after a page has changed. False if a descriptor is lost.
    ///
    /// While the locks stand still, the group stays on the PMU: the gap between its times is
    /// constant and both advance with the clock. So one fresh pair of times anchors all readings.
    bool settle(const wall_clock& clock, u64* out) noexcept {
        if (!by_page_ || locks_ == anchor_locks_) return true;
        const abi::user_page& page = *pages()[0];
        group_times times{load(page.time_running), 0};
        times.gap = load(page.time_enabled) - times.running;
        if (parts() == 1 && (load(page.capabilities) & abi::cap_user_time) != 0 &&
            clock.may_read_cycles())
            times.running += age_of_times(page, read_cycle_clock());
        else if (read_times(times) == descriptor_lost)
            return false;
        running_base_ = times.running - clock.now();
        anchor_gap_ = times.gap;
        compiler_barrier();
        if (sum_of_locks(pages(), size()) == locks_) {
            anchor_locks_ = locks_;
            times.running = running_base_ + taken_at_;
        } else { // what came from the page may be torn
            anchor_locks_ = largest_u64;
            if (read_times(times) == descriptor_lost) return false;
        }
        put_times(out, times);
        return true;
    }

    /// For any thread. Returns 0, or why there are no counts.
    int read_by_syscall(u64* out) const noexcept {
        group_times times{};
        const int error = is_own() ? read(out, times) : descriptor_lost;
        put_times(out, times);
        return error;
    }

    [[nodiscard]] size_t times() const noexcept { return times_; }

    // As of the last reading.
    [[nodiscard]] bool was_read_by_page() const noexcept { return by_page_; }
    [[nodiscard]] bool is_on() const noexcept { return is_on_; }
    [[nodiscard]] u64 anchor_locks() const noexcept { return anchor_locks_; }
    [[nodiscard]] group_times times_less_clock() const noexcept {
        return {running_base_, anchor_gap_ + stopped_};
    }

private:
    PMC_DETAIL_NOINLINE unsigned take_mapped(reading_clock& clock, u64* out) noexcept {
        if (take_by_page(clock, out))
            return static_cast<unsigned>(locks_ != anchor_locks_) * reading_unsettled;
        const u64 start = clock.now();
        anchor_locks_ = largest_u64;
        if (by_page_ && !is_own()) return reading_lost;
        by_page_ = false;
        const unsigned flaws = take_by_syscall(clock, out);
        clock.stalled += clock.now() - start;
        // A group that is back on the PMU would count the rest of this path, so it is read again.
        return flaws | (has_registers() ? unsigned{reading_unsettled} : 0);
    }

    PMC_DETAIL_INLINE bool try_pages(const wall_clock& clock, u64* out, u64& ticks,
                                     u32 forced_failure) noexcept {
        locks_ = sum_of_locks(pages(), size());
        compiler_barrier();
        return !is_being_written(pages(), size()) && read_registers(clock, out, ticks) &&
               sum_of_locks(pages(), size()) + forced_failure == locks_;
    }

    PMC_DETAIL_INLINE bool take_by_page(reading_clock& clock, u64* out) noexcept {
        u64 ticks = 0;
        u32 forced_failure = clock.rehearsal;
        for (unsigned tries = 1; !try_pages(clock, out, ticks, forced_failure);
             ++tries, forced_failure = 0) {
            if (tries == max_catch_ups || !has_registers()) return false;
            ++clock.retries;
        }
        taken_at_ = clock.nanoseconds(ticks);
        by_page_ = is_on_ = true;
        put_times(out, {running_base_ + taken_at_, anchor_gap_});
        return true;
    }

    PMC_DETAIL_INLINE void put_times(u64* out, group_times times) const noexcept {
        u64* columns = out + times_;
        columns[missed_column] = columns[gap_column] = times.gap + load(stopped_);
        columns[running_column] = times.running;
    }

    PMC_DETAIL_INLINE unsigned take_by_syscall(const reading_clock& clock, u64* out) noexcept {
        group_times times;
        const int error = read(out, times);
        if (PMC_DETAIL_UNLIKELY(error != 0)) return repeat_last_reading(clock, out, error);
        for (group_member *next = &member(0), *end = next + size(); next != end; ++next)
            next->last_value = out[next->column];
        const u64 ran = times.running - last_times_.running;
        const u64 waited = times.gap - last_times_.gap;
        last_times_ = times;
        if (PMC_DETAIL_UNLIKELY((ran | waited) == 0)) note_stop(clock);
        put_times(out, times);
        const unsigned has_run = ran != 0 ? 1 : 0;
        const unsigned has_waited = static_cast<i64>(waited) > 0 ? 1 : 0;
        is_on_ = has_run > has_waited;
        // After a change of turns, only the next reading can tell whether the group is on the PMU.
        return (has_run & has_waited) * reading_unsettled;
    }

    /// A pinned group that has lost its counters gives no values.
    PMC_DETAIL_NOINLINE unsigned repeat_last_reading(const reading_clock& clock, u64* out,
                                                     int error) noexcept {
        if (error == descriptor_lost) return reading_lost;
        for (size_t at = 0; at < size(); ++at) out[column(at)] = member(at).last_value;
        is_on_ = false;
        note_stop(clock);
        put_times(out, last_times_);
        return 0;
    }

    /// Times that stand still while the thread runs mean that the group was stopped.
    void note_stop(const reading_clock& clock) noexcept {
        if (self_) store(stopped_, stopped_ + at_least_zero(clock.now() - clock.previous) + 1);
    }

    size_t times_ = 0;
    bool self_ = false;
    bool by_page_ = false;
    bool is_on_ = false;
    u32 locks_ = 0;
    u64 taken_at_ = 0;

    u64 anchor_locks_ = largest_u64; // the locks under which the next two hold
    u64 running_base_ = 0;           // running time, less the clock
    u64 anchor_gap_ = 0;

    group_times last_times_{}; // from the last read()
    u64 stopped_ = 0;          // time during which not even the enabled time advanced
};

PMC_DETAIL_END
