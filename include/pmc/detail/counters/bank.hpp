// All that is open for one target: each event of a plan on the best source there is for it.
// Nothing here allocates or locks, so a scope in a signal handler can set one up.
#pragma once

#include <pmc/detail/counters/group_reader.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/counters/ring.hpp>
#include <pmc/detail/counters/stepped_columns.hpp>
#include <pmc/detail/os/threads.hpp>

PMC_DETAIL_BEGIN

/// The counts that need no group: from the clock, the ring or getrusage.
enum class basic : u8 {
    wall_time,
    ring_task_clock,
    ring_page_faults,
    ring_switches,
    ring_blocked_time,
    ring_preempted_time,
    ring_known_time, // wall-time less the next
    ring_estimated_time,
    usage_task_clock,
    usage_page_faults,
    usage_minor_faults,
    usage_major_faults,
    usage_switches,
    none
};

class counter_bank {
public:
    counter_bank() noexcept = default;
    counter_bank(const counter_bank&) = delete;
    counter_bank& operator=(const counter_bank&) = delete;
    ~counter_bank() { close(); }

    /// The plan's list must outlive the bank.
    void open(const group_plan& plan, const open_options& options) noexcept {
        events_ = plan.list->events.data();
        event_count_ = plan.list->events.size();
        columns_ = event_count_ + 1 + plan.group_count * time_columns;
        for (size_t index = 0; index < event_count_; ++index)
            if (!covers_all_cores(*plan.list, events_[index]) && !counts_cpu(options))
                own_times_[index] = static_cast<u16>(columns_++);
        // A scope has no use for an owner, and must not touch thread-local storage.
        if (counts_self(options) && options.share == nullptr) owner_.claim();
        for (size_t index = 0; index < event_count_; ++index) errors_[index] = plan.errors[index];
        if (counts_self(options) && !options.syscall_only) open_ring(options.share);
        for (size_t group = 0; group < plan.group_count; ++group)
            open_group_of(plan, group, options);
        for (size_t index = 0; index < event_count_; ++index)
            if (sources_[index] == source::none && errors_[index] != clock_filtered &&
                (counts_self(options) || events_[index].kind == event_kind::wall_clock))
                find_last_resort(index);
        if (options.in_software) stepped_.open(events_, event_count_, errors_, sources_);
        has_other_sources_ = ring_.page() != nullptr || uses_usage_ || stepped_.is_wanted();
        clock_.previous = clock_.now();
    }

    void close() noexcept {
        for (; group_count_ > 0; --group_count_)
            groups_[group_count_ - 1].close(is_in_own_process());
        ring_.close(is_in_own_process());
    }

    /// For the owning thread. Returns reading_flaw bits. It costs the same whatever they are, so
    /// that the cost can be subtracted.
    PMC_DETAIL_NOINLINE unsigned take_reading(u64* out) noexcept {
        unsigned flaws = 0;
        for (group_reader *group = groups_, *end = group + group_count_; group != end; ++group)
            flaws |= group->take_reading(clock_, out);
        if (!has_other_sources_) {
            const u64 now = clock_.previous = clock_.now();
            for (size_t at = 0, size = basic_count_; at < size; ++at) out[basics_[at].column] = now;
            return flaws;
        }
        return flaws | take_other_sources(out);
    }

    /// See reading_clock.
    void rehearse_retries(bool on) noexcept { clock_.rehearsal = on ? 1 : 0; }

    /// Moves whenever a user page changes, as at a context switch.
    [[nodiscard]] u32 page_locks() const noexcept {
        u32 locks = ring_.page() == nullptr ? 0 : load(ring_.page()->lock);
        for (size_t at = 0; at < group_count_; ++at)
            if (groups_[at].is_mapped())
                locks += sum_of_locks(groups_[at].pages(), groups_[at].size());
        return locks;
    }

    /// Completes an unsettled reading, as of when it was taken. False if a descriptor is lost.
    bool settle(u64* out) noexcept {
        for (size_t group = 0; group < group_count_; ++group)
            if (!groups_[group].settle(clock_, out)) return false;
        if (ring_.page() == nullptr || ring_.is_settled()) return true;
        ring_counts from_ring;
        if (!ring_.settle(clock_.previous, clock_, from_ring)) return false;
        put_basics(out, clock_.previous, from_ring, false);
        return true;
    }

    /// For any thread. Sets each event's error, or 0.
    void read_by_syscall(u64* out, int* errors) const noexcept {
        const bool forked = !is_in_own_process();
        const bool by_owner = is_owned_by_caller();
        int group_errors[max_events];
        for (size_t group = 0; group < group_count_ && !forked; ++group)
            group_errors[group] = groups_[group].read_by_syscall(out);
        ring_counts from_ring;
        const int ring_error =
            forked || ring_.page() == nullptr ? 0 : ring_.read_by_syscall(from_ring);
        put_basics(out, clock_.now(), from_ring, uses_usage_ && by_owner);
        const bool stepped = stepped_.is_wanted() && by_owner && stepped_.take_reading(out);
        for (size_t index = 0; index < event_count_; ++index) {
            const source from = sources_[index];
            int& error = errors[index] = errors_[index];
            if (from == source::none || from == source::clock) continue;
            if (forked)
                error = opened_before_fork;
            else if (events_[index].kind == event_kind::off_cpu)
                error = needs_ring;
            else if (from == source::ring)
                error = ring_error == descriptor_lost ||
                                events_[index].role == event_role::context_switches
                            ? ring_error
                            : 0;
            else if (from == source::rusage)
                error = by_owner ? 0 : needs_owning_thread;
            else if (from == source::step)
                error = stepped ? 0 : by_owner ? stepping_interrupted : needs_owning_thread;
            else
                error = group_errors[group_of_[index] - groups_];
            if (error == descriptor_lost && group_of_[index] != nullptr &&
                group_of_[index]->is_borrowed())
                error = loan_ended;
        }
    }

    /// Another thread would read its own CPU's registers, and a fork child has no pages.
    [[nodiscard]] PMC_DETAIL_INLINE bool is_owned_by_caller() const noexcept {
        return owner_.is_caller();
    }
    [[nodiscard]] PMC_DETAIL_INLINE bool is_in_own_process() const noexcept {
        return process_.same_process();
    }

    [[nodiscard]] size_t event_count() const noexcept { return event_count_; }
    [[nodiscard]] size_t columns() const noexcept { return columns_; }
    [[nodiscard]] const event& event_at(size_t index) const noexcept { return events_[index]; }
    [[nodiscard]] source source_of(size_t index) const noexcept { return sources_[index]; }
    [[nodiscard]] int error_of(size_t index) const noexcept { return errors_[index]; }
    /// Null for an event that is counted all the time, or not at all.
    [[nodiscard]] const group_reader* group_of(size_t index) const noexcept {
        return group_of_[index];
    }
    /// The first of the time columns of blocked-time and preempted-time, or 0. They have no group,
    /// but the time that an estimate has shared out between them stands as time missed.
    [[nodiscard]] size_t off_cpu_times() const noexcept { return off_cpu_times_; }
    /// For an event that only some core types count, the column of its running time on those.
    /// Otherwise 0.
    [[nodiscard]] size_t own_time_of(size_t index) const noexcept { return own_times_[index]; }
    [[nodiscard]] size_t group_count() const noexcept { return group_count_; }
    [[nodiscard]] const group_reader& group_at(size_t group) const noexcept {
        return groups_[group];
    }
    [[nodiscard]] const reading_clock& clock() const noexcept { return clock_; }
    [[nodiscard]] const ring& software_ring() const noexcept { return ring_; }
    [[nodiscard]] bool counts_in_software() const noexcept { return stepped_.is_wanted(); }

    /// Why a page or the ring could not be had, if only a limit stood in the way. Otherwise 0.
    [[nodiscard]] int limit_reached() const noexcept { return limit_reached_; }

private:
    static bool is_user_only(const event& counted) noexcept {
        return (counted.flags & (abi::exclude_user | abi::exclude_kernel)) == abi::exclude_kernel;
    }

    static basic from_ring(const event& counted) noexcept {
        if (counted.role == event_role::task_clock) return basic::ring_task_clock;
        if (counted.role == event_role::context_switches) return basic::ring_switches;
        if (counted.role == event_role::blocked_time) return basic::ring_blocked_time;
        if (counted.role == event_role::preempted_time) return basic::ring_preempted_time;
        if (counted.role == event_role::page_faults && is_user_only(counted))
            return basic::ring_page_faults;
        return basic::none;
    }

    static basic from_usage(const event& counted) noexcept {
        if ((counted.flags & abi::exclude_user) != 0) return basic::none;
        switch (counted.role) {
        case event_role::task_clock:
        case event_role::cpu_clock: return basic::usage_task_clock;
        case event_role::page_faults: return basic::usage_page_faults;
        case event_role::minor_faults: return basic::usage_minor_faults;
        case event_role::major_faults: return basic::usage_major_faults;
        case event_role::context_switches: return basic::usage_switches;
        default: return basic::none;
        }
    }

    void serve(size_t index, basic which, source from) noexcept {
        basics_[basic_count_++] = {static_cast<u16>(index), which};
        sources_[index] = from;
        errors_[index] = 0;
    }

    void note_limit(int error) noexcept {
        if (error == over_descriptor_share || error == EPERM || is_passing_error(error))
            limit_reached_ = error;
    }

    [[nodiscard]] basic wanted_from_ring(size_t index) const noexcept {
        const bool is_free =
            events_[index].braces < 0 && (errors_[index] == 0 || errors_[index] == needs_ring);
        return is_free ? from_ring(events_[index]) : basic::none;
    }

    void open_ring(descriptor_table* share) noexcept {
        bool wanted = false;
        bool with_faults = false;
        for (size_t index = 0; index < event_count_; ++index) {
            wanted = wanted || wanted_from_ring(index) != basic::none;
            with_faults = with_faults || wanted_from_ring(index) == basic::ring_page_faults;
        }
        if (wanted) note_limit(ring_.open(with_faults, clock_, share));
        for (size_t index = 0; index < event_count_ && ring_.page() != nullptr; ++index) {
            if (const basic which = wanted_from_ring(index); which != basic::none)
                serve(index, which, source::ring);
            if (events_[index].kind != event_kind::off_cpu || off_cpu_times_ != 0) continue;
            off_cpu_times_ = columns_;
            for (size_t time = 0; time < time_columns; ++time)
                basics_[basic_count_++] = {static_cast<u16>(columns_++),
                                           time == running_column ? basic::ring_known_time
                                                                  : basic::ring_estimated_time};
        }
    }

    void open_group_of(const group_plan& plan, size_t planned,
                       const open_options& options) noexcept {
        event_selection unserved;
        for (const u8 index : plan.groups[planned])
            if (sources_[index] == source::none) unserved.add(index);
        if (unserved.size == 0) return;
        group_reader& group = groups_[group_count_] = {};
        group.open({*plan.list, options, pool_, own_times_, errors_}, unserved,
                   plan.borrowed[planned], clock_);
        group.place_times(event_count_ + 1 + planned * time_columns, counts_self(options));
        note_limit(group.map_error());
        if (group.size() > 0) ++group_count_;
        for (const u8 index : unserved) {
            note_limit(errors_[index] == EPERM ? 0 : errors_[index]);
            if (errors_[index] != 0) continue;
            group_of_[index] = &group;
            sources_[index] = group.is_mapped() ? source::user_page : source::read;
        }
    }

    void find_last_resort(size_t index) noexcept {
        const event& counted = events_[index];
        if (counted.kind == event_kind::wall_clock)
            return serve(index, basic::wall_time, source::clock);
        if (counted.kind != event_kind::software) return;
        if (ring_.page() != nullptr && counted.role == event_role::context_switches)
            return serve(index, basic::ring_switches, source::ring);
        const basic which = from_usage(counted);
        if (which == basic::none || !has_thread_usage()) return;
        serve(index, which, source::rusage);
        uses_usage_ = true;
        (which == basic::usage_task_clock ? uses_cpu_time_ : uses_getrusage_) = true;
    }

    PMC_DETAIL_NOINLINE unsigned take_other_sources(u64* out) noexcept {
        unsigned flaws = 0;
        ring_counts from_ring;
        if (ring_.page() == nullptr)
            clock_.previous = clock_.now();
        else
            flaws = static_cast<unsigned>(!ring_.take_reading(clock_, clock_.previous, from_ring)) *
                    reading_unsettled;
        put_basics(out, clock_.previous, from_ring, uses_usage_);
        if (PMC_DETAIL_UNLIKELY(stepped_.is_wanted()) && !stepped_.take_reading(out))
            flaws |= reading_lost;
        return flaws;
    }

    PMC_DETAIL_INLINE void put_basics(u64* out, u64 now, const ring_counts& from_ring,
                                      bool with_usage) const noexcept {
        u64 values[static_cast<size_t>(basic::none)] = {now,
                                                        from_ring.task_clock,
                                                        from_ring.page_faults,
                                                        from_ring.context_switches,
                                                        from_ring.blocked_time,
                                                        from_ring.preempted_time,
                                                        now - from_ring.estimated_time,
                                                        from_ring.estimated_time};
        if (with_usage) read_usage(values + static_cast<size_t>(basic::usage_task_clock));
        for (size_t at = 0; at < basic_count_; ++at)
            if (with_usage || basics_[at].which < basic::usage_task_clock)
                out[basics_[at].column] = values[static_cast<size_t>(basics_[at].which)];
    }

    PMC_DETAIL_NOINLINE void read_usage(u64* values) const noexcept {
        const thread_usage usage = uses_getrusage_ ? read_thread_usage() : thread_usage{};
        values[0] = uses_cpu_time_ ? read_thread_cpu_time() : 0;
        values[2] = usage.minor_faults - stepped_.own_faults();
        values[1] = values[2] + usage.major_faults;
        values[3] = usage.major_faults;
        values[4] = usage.context_switches;
    }

    struct basic_column {
        u16 column;
        basic which;
    };

    thread_mark owner_;
    fork_mark process_;
    reading_clock clock_;
    size_t group_count_ = 0;
    size_t basic_count_ = 0;
    bool has_other_sources_ = false; // than the groups and the clock
    bool uses_usage_ = false;
    bool uses_cpu_time_ = false;
    bool uses_getrusage_ = false;
    int limit_reached_ = 0;
    ring ring_;
    stepped_columns stepped_;
    basic_column basics_[max_events + 1 + time_columns] = {};

    const event* events_ = nullptr;
    size_t event_count_ = 0;
    size_t columns_ = 0;
    size_t off_cpu_times_ = 0;
    source sources_[max_events + 1] = {};
    u16 own_times_[max_events + 1] = {};
    int errors_[max_events + 1] = {};
    const group_reader* group_of_[max_events + 1] = {};
    group_reader groups_[max_events];
    member_pool pool_;
};

/// What a reader needs in order to follow one of a bank's registers by itself, until a user page
/// changes.
struct counter_register {
    const abi::user_page* page;
    u64 number; // for read_register()
    u64 unused; // its bits above the counter's width
    u64 base;   // the count, less the sign-extended register
};

/// Describes each register, group by group, as of the bank's last settled reading. They hold while
/// their pages' locks add up to `locks`. False if some group is not being read from its pages.
inline bool view_registers(const counter_bank& bank, counter_register* out, u32& locks) noexcept {
    locks = 0;
    for (size_t at = 0; at < bank.group_count(); ++at) {
        const group_reader& group = bank.group_at(at);
        if (!group.was_read_by_page()) return false;
        locks += static_cast<u32>(group.anchor_locks());
        // On a hybrid CPU, the other parts stand still for as long as the live one's pages do.
        const size_t live = group.live_part();
        const size_t size = group.part_size();
        for (size_t member = 0; member < size; ++member) {
            const abi::user_page& page = *group.pages()[live + member];
            const u64 number = u64{load(page.index)} - 1;
            if (!group.may_read(number)) return false;
            u64 base = 0;
            for (size_t twin = member; twin < group.size(); twin += size) {
                base += load(group.pages()[twin]->offset);
                if (twin != live + member) locks -= load(group.pages()[twin]->lock);
            }
            *out++ = {&page, number, group.unused()[live + member], base};
        }
    }
    return true;
}

/// A bit for each group that was on the PMU at the last reading.
PMC_DETAIL_INLINE u64 groups_on(const counter_bank& bank) noexcept {
    u64 on = 0;
    for (size_t at = bank.group_count(); at-- > 0;)
        on = on * 2 + static_cast<u64>(bank.group_at(at).is_on());
    return on;
}

PMC_DETAIL_END
