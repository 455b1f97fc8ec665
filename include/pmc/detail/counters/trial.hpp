// Whether some events can count together now. A group that opens need not run, since the kernel
// validates it against an empty PMU; so it is tried for real. Nothing here allocates.
#pragma once

#include <pmc/detail/counters/refusal.hpp>
#include <pmc/detail/os/clock.hpp>

PMC_DETAIL_BEGIN

/// Some microseconds of work that moves every generic hardware event but those of the cache.
inline void stall_and_mispredict() noexcept {
    volatile u32 state = 1;
    for (int turn = 0; turn < 2000; ++turn) {
        state = state * 1'664'525 + 1'013'904'223;
        if (state >> 31 != 0) state = state + state / (state % 251 + 1);
    }
}

/// How pmc tries out a PMU when it opens events. A scripted PMU replaces these, since it sees
/// neither real instructions nor real time.
struct pmu_probes {
    void (*run_load)() noexcept;
    u64 (*stopwatch)(const wall_clock& clock) noexcept; // nanoseconds
};

inline pmu_probes probes{stall_and_mispredict,
                         [](const wall_clock& clock) noexcept { return clock.now(); }};

/// Events by their place in a list, the group's leader first.
struct event_selection {
    u8 size = 0;
    u8 events[max_events] = {};

    void add(size_t index) noexcept { events[size++] = static_cast<u8>(index); }
    void remove(size_t at) noexcept {
        std::copy(events + at + 1, events + size, events + at);
        --size;
    }
    [[nodiscard]] const u8* begin() const noexcept { return events; }
    [[nodiscard]] const u8* end() const noexcept { return events + size; }
};

/// Whether probes.run_load() moves this event on any PMU that works.
inline bool can_be_tried(const event& counted) noexcept {
    const bool generic = counted.kind == event_kind::hardware &&
                         counted.encodings[0].type == abi::type_hardware &&
                         counted.measures != quantity::cache_references &&
                         counted.measures != quantity::cache_misses;
    return (generic || counted.role == event_role::instructions ||
            counted.role == event_role::cycles) &&
           (counted.flags & (abi::exclude_user | abi::exclude_host)) == 0;
}

struct trial_result {
    int error = 0;
    size_t failed_at = 0;
    bool runs = true;
};

/// Events of the calling thread, usually pinned, open for as long as this lives. Whatever the
/// target, only this thread will do: another may be asleep, and an event pinned to a CPU would push
/// other programs' pinned events off the PMU for good.
class trial_events {
public:
    trial_events(const event_list& list, const open_options& options, bool pinned = true) noexcept
        : list_(list), pinned_(pinned) {
        options_.syscall_only = options.syscall_only || !counts_self(options);
    }
    trial_events(const trial_events&) = delete;
    trial_events& operator=(const trial_events&) = delete;
    ~trial_events() {
        while (size_ > 0) opened_[--size_].close();
    }

    /// Opens an event by itself, or in the group of the first. Returns 0 or an errno.
    int add(size_t index, size_t core_type, bool by_itself) noexcept {
        const event& counted = list_.events[index];
        if (!is_encoded_for(counted, core_type) || size_ == max_events) return 0;
        abi::attributes attributes = member_attributes(list_, counted, core_type, options_);
        placement where;
        if (by_itself || size_ == 0)
            attributes.flags |= pinned_ ? abi::pinned : 0;
        else
            where.leader = opened_[0].number;
        const int error = open_member(opened_[size_], counted, attributes, where);
        if (error == 0) indexes_[size_++] = static_cast<u8>(index);
        return error;
    }

    /// A pinned group either gets its counters at once or fails to read. Any other runs if its
    /// running time advances.
    [[nodiscard]] bool group_runs() const noexcept {
        if (size_ == 0) return true;
        group_record record;
        kernel.control(opened_[0].number, abi::request::disable, 0);
        kernel.control(opened_[0].number, abi::request::enable, 0);
        if (pinned_) return kernel.read(opened_[0].number, &record, sizeof record) != 0;
        group_record later;
        return read(record) && read(later) && later.running != record.running;
    }

    /// For a group that runs: the list's index of a member that stands still over a load that
    /// must move it, or -1.
    [[nodiscard]] int find_dead_member() const noexcept {
        group_record start;
        if (!read(start) || find_unmoved_member(start) < 0) return -1;
        probes.run_load();
        group_record end;
        // On a hybrid CPU, the load may have run on another core type.
        const bool was_counted =
            read(end) && end.running - start.running == end.enabled - start.enabled;
        return was_counted ? find_unmoved_member(end) : -1;
    }

private:
    bool read(group_record& record) const noexcept {
        return size_ != 0 && kernel.read(opened_[0].number, &record, sizeof record) > 0 &&
               record.running != 0;
    }

    [[nodiscard]] int find_unmoved_member(const group_record& record) const noexcept {
        for (size_t at = 0; at < size_; ++at)
            if (record.members[at].value == 0 && can_be_tried(list_.events[indexes_[at]]))
                return indexes_[at];
        return -1;
    }

    const event_list& list_;
    bool pinned_;
    open_options options_;
    size_t size_ = 0;
    perf_descriptor opened_[max_events];
    u8 indexes_[max_events] = {};
};

/// With `must_count`, a dead event fails as one does that cannot be opened.
inline trial_result try_group(const event_list& list, const event_selection& selection,
                              const open_options& options, bool must_count = true) noexcept {
    bool runs = true;
    for (size_t turn = 0; turn < core_types_to_open(list, options); ++turn) {
        trial_events trial{list, options};
        const size_t core_type = core_type_at(list, options, turn);
        for (size_t at = 0; at < selection.size; ++at)
            if (const int error = trial.add(selection.events[at], core_type, false))
                return {error, at, false};
        runs = runs && trial.group_runs();
        const int dead = runs && must_count ? trial.find_dead_member() : -1;
        for (size_t at = 0; at < selection.size; ++at)
            if (selection.events[at] == dead) return {dead_counter, at, false};
    }
    return {0, 0, runs};
}

/// Whether these events get counters now without taking any from the groups that are open.
inline bool runs_beside_others(const event_list& list, const event_selection& selection) noexcept {
    for (size_t core_type = 0; core_type < core_types_to_open(list, {}); ++core_type) {
        trial_events trial{list, {}, false};
        bool opens = true;
        for (const u8 index : selection) opens = opens && trial.add(index, core_type, false) == 0;
        if (opens && trial.group_runs()) return true;
    }
    return false;
}

/// Two tries, since the kernel may rotate its groups during one.
inline bool stays_beside_others(const event_list& list, const event_selection& selection) noexcept {
    for (int turn = 0; turn < 2; ++turn)
        if (!runs_beside_others(list, selection)) return false;
    return true;
}

PMC_DETAIL_END
