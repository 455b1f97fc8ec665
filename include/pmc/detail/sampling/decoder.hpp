// From one group's records, which hold running totals, to samples, which hold differences.
#pragma once

#include <pmc/detail/sampling/records.hpp>
#include <pmc/detail/sampling/sample.hpp>

#include <vector>

PMC_DETAIL_BEGIN

// No PERF_SAMPLE_PERIOD: with it, a software event ignores its period and samples every event.
inline constexpr u64 sample_fields =
    abi::sample_ip | abi::sample_thread | abi::sample_time | abi::sample_read;

/// The words of a group's reading, in a sample and from read(): the number of members, the two
/// times, then each member's value and, from Linux 6.0, the number of records it lost.
struct reading_layout {
    size_t members = 0;
    bool has_lost = false;

    static constexpr size_t enabled_at = 1;
    static constexpr size_t running_at = 2;
    static constexpr size_t lost_at = 4;
    static constexpr size_t most_words = 3 + 2 * max_events;

    [[nodiscard]] size_t value_at(size_t member) const noexcept {
        return 3 + member * (has_lost ? 2 : 1);
    }
    [[nodiscard]] size_t words() const noexcept { return value_at(members); }
};

inline constexpr const char* throttled_reason =
    "the kernel paused the event for sampling faster than kernel.perf_event_max_sample_rate "
    "allows; use a longer period";

/// What is fixed for all the samples of a group.
struct sample_format {
    counts blank;              // says why each event outside the group has no count
    std::vector<size_t> slots; // where in `blank` each member goes, leader first
    bool has_lost = false;
    bool one_core_type = false; // pinned, so time off the PMU was spent on other cores
};

class sample_decoder {
public:
    explicit sample_decoder(const sample_format& format)
        : layout_{format.slots.size(), format.has_lost}, one_core_type_(format.one_core_type),
          slots_(format.slots), previous_(format.slots.size()),
          throttled_reason_(share_reason(throttled_reason)) {
        data_of(sample_).counts = format.blank;
        data_of(sample_).event = data_of(format.blank).list->events[slots_[0]].name;
    }

    /// The sample in a record, valid until the next call. Null for any other record.
    const sample* decode(const ring_record& record) noexcept {
        if (record.type == abi::record_sample && record.words == reading_at + layout_.words() &&
            record[reading_at] == layout_.members) {
            read_sample(record);
            return &sample_;
        }
        note(record);
        return nullptr;
    }

    [[nodiscard]] const reading_layout& layout() const noexcept { return layout_; }
    /// Records that the kernel has said it dropped.
    [[nodiscard]] u64 dropped() const noexcept { return dropped_; }
    [[nodiscard]] u64 unreadable() const noexcept { return unreadable_; }
    [[nodiscard]] u64 throttled() const noexcept { return throttled_; }

private:
    static constexpr size_t ip_at = 1;
    static constexpr size_t ids_at = 2;
    static constexpr size_t time_at = 3;
    static constexpr size_t reading_at = 4;
    static constexpr size_t number_dropped_at = 2;

    struct task_ids {
        int process;
        int thread;
    };

    void note(const ring_record& record) noexcept {
        switch (record.type) {
        case abi::record_lost:
            if (record.words > number_dropped_at) dropped_ += record[number_dropped_at];
            break;
        case abi::record_throttle:
            ++throttled_;
            pauses_after_next_ = true; // the sample that caused it comes after this record
            break;
        case abi::record_unthrottle:
            pauses_after_next_ = false;
            paused_ = true;
            break;
        case abi::record_sample:
        case record_damaged: ++unreadable_; break;
        default: break;
        }
    }

    void read_sample(const ring_record& record) noexcept {
        sample_data& taken = data_of(sample_);
        const auto ids = record.fields_at<task_ids>(ids_at);
        taken.ip = record[ip_at];
        taken.process = ids.process;
        taken.thread = ids.thread;
        taken.time = record[time_at];
        taken.lost_before = dropped_ + unreadable_ - lost_reported_;
        lost_reported_ += taken.lost_before;

        const quality timed = read_times(record, taken);
        std::vector<count>& values = data_of(taken.counts).values;
        for (size_t member = 0; member < layout_.members; ++member) {
            const u64 total = record[reading_at + layout_.value_at(member)];
            const bool trusted = !paused_ && total >= previous_[member];
            values[slots_[member]] =
                count{{saturating_subtract(total, previous_[member]), taken.enabled, taken.running,
                       trusted ? timed : quality::unknown_coverage, source::ring,
                       paused_ ? throttled_reason_ : nullptr}};
            previous_[member] = total;
        }
        paused_ = pauses_after_next_;
        pauses_after_next_ = false;
    }

    quality read_times(const ring_record& record, sample_data& taken) noexcept {
        const u64 running = record[reading_at + reading_layout::running_at];
        const u64 enabled =
            one_core_type_ ? running : record[reading_at + reading_layout::enabled_at];
        const bool follows_untimed = untimed_;
        untimed_ = enabled <= enabled_ || running <= running_;
        taken.enabled = untimed_ ? 0 : enabled - enabled_;
        taken.running = untimed_ ? 0 : running - running_;
        if (untimed_) return quality::unknown_coverage;
        enabled_ = enabled;
        running_ = running;
        if (taken.running >= taken.enabled) return quality::exact;
        // These times span the untimed samples too, and do not say where the gap fell.
        return follows_untimed ? quality::unknown_coverage : quality::scaled;
    }

    reading_layout layout_;
    bool one_core_type_;
    std::vector<size_t> slots_;
    std::vector<u64> previous_;
    shared_reason throttled_reason_;
    sample sample_;

    u64 enabled_ = 0; // at the last sample that had times
    u64 running_ = 0;
    u64 dropped_ = 0;
    u64 unreadable_ = 0;
    u64 lost_reported_ = 0;
    u64 throttled_ = 0;
    bool untimed_ = false;
    bool paused_ = false; // the counters stood still for a while, and the times did not
    bool pauses_after_next_ = false;
};

PMC_DETAIL_END
