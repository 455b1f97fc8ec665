// Whether some events can count together now. A group that opens need not run, since the kernel
// validates it against an empty PMU; so it is tried for real. Nothing here allocates.
#pragma once

#include <pmc/detail/counters/open_options.hpp>

PMC_DETAIL_BEGIN

/// Events by their place in a list, the group's leader first.
struct event_selection {
    u8 size = 0;
    u8 events[max_events] = {};

    void add(size_t index) noexcept { events[size++] = static_cast<u8>(index); }
    void remove(size_t at) noexcept {
        for (--size; at < size; ++at) events[at] = events[at + 1];
    }
    [[nodiscard]] const u8* begin() const noexcept { return events; }
    [[nodiscard]] const u8* end() const noexcept { return events + size; }
};

struct trial_result {
    int error = 0;
    size_t failed_at = 0;
    bool runs = true;
};

/// Pinned events of the calling thread, open for as long as this lives. Whatever the target, only
/// this thread will do: another may be asleep, and an event pinned to a CPU would push other
/// programs' pinned events off the PMU for good.
class trial_events {
public:
    trial_events(const event_list& list, const open_options& options) noexcept : list_(list) {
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
            attributes.flags |= abi::pinned;
        else
            where.leader = opened_[0].number;
        const int error = open_member(opened_[size_], counted, attributes, where);
        if (error == 0) ++size_;
        return error;
    }

    /// A pinned group either gets its counters at once or fails to read.
    [[nodiscard]] bool group_runs() const noexcept {
        if (size_ == 0) return true;
        group_record record;
        kernel.control(opened_[0].number, abi::request::disable, 0);
        kernel.control(opened_[0].number, abi::request::enable, 0);
        return kernel.read(opened_[0].number, &record, sizeof record) != 0;
    }

private:
    const event_list& list_;
    open_options options_;
    size_t size_ = 0;
    perf_descriptor opened_[max_events];
};

inline trial_result try_group(const event_list& list, const event_selection& selection,
                              const open_options& options) noexcept {
    bool runs = true;
    for (size_t turn = 0; turn < core_types_to_open(list, options); ++turn) {
        trial_events trial{list, options};
        const size_t core_type = core_type_at(list, options, turn);
        for (size_t at = 0; at < selection.size; ++at)
            if (const int error = trial.add(selection.events[at], core_type, false))
                return {error, at, false};
        runs = runs && trial.group_runs();
    }
    return {0, 0, runs};
}

PMC_DETAIL_END
