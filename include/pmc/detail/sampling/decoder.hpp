// From one group's records, which hold running totals, to samples, which hold differences.
#pragma once

#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/sampling/records.hpp>
#include <pmc/sample.hpp>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

PMC_DETAIL_BEGIN

/// One thread's reading at its previous sample in one buffer.
struct previous_reading {
    u64 id = 0; // of the thread's copy of the event, which unlike a thread id is never reused
    u64 last_use = 0;
    u64 enabled = 0; // at the last sample that had times
    u64 running = 0;
    bool forgotten = false; // there may have been a sample, whose values are gone
    bool untimed = false;
    bool paused = false; // the counters stood still for a while, and the times did not
    bool pauses_after_next = false;
};

/// A drain may not allocate, so the table has a fixed size, and forgets the longest idle thread.
class previous_readings {
public:
    previous_readings(size_t threads, size_t members)
        : readings_(threads), values_(threads * members), members_(members) {}

    previous_reading& of(u64 id) noexcept {
        if (readings_[current_].id != id) {
            readings_[current_].last_use = ++uses_;
            current_ = find_or_replace(id);
        }
        return readings_[current_];
    }

    /// The members' totals in the reading that of() returned last.
    u64* totals() noexcept { return &values_[current_ * members_]; }

private:
    size_t find_or_replace(u64 id) noexcept {
        size_t oldest = 0;
        for (size_t at = 0; at < readings_.size(); ++at) {
            if (readings_[at].id == id) return at;
            if (readings_[at].last_use < readings_[oldest].last_use) oldest = at;
        }
        const bool forgotten = id <= highest_forgotten_; // the kernel's ids only rise
        highest_forgotten_ = std::max(highest_forgotten_, readings_[oldest].id);
        readings_[oldest] = {id};
        readings_[oldest].forgotten = forgotten;
        std::fill_n(&values_[oldest * members_], members_, 0);
        return oldest;
    }

    hidden_vector<previous_reading> readings_;
    std::vector<u64> values_;
    size_t members_;
    size_t current_ = 0;
    u64 uses_ = 0;
    u64 highest_forgotten_ = 0;
};

inline constexpr const char* throttled_reason =
    "the kernel paused the event for sampling faster than kernel.perf_event_max_sample_rate "
    "allows; use a longer period";

inline constexpr size_t threads_remembered = 256; // for each buffer that threads share

/// Where the fields of varying length lie in a sample.
struct sample_shape {
    size_t chain_at = 0;
    size_t chain_words = 0;
    size_t branches_at = 0;
    size_t branches = 0;
    bool has_counters = false;
};

/// Empty unless the record is a sample whose fields fill it exactly.
inline std::optional<sample_shape> shape_of(const ring_record& record,
                                            const sample_format& format) noexcept {
    size_t at = format.reading_at() + format.reading().words();
    if (record.type != abi::record_sample || record.words < at ||
        record[format.reading_at()] != format.positions.size())
        return std::nullopt;
    // Reads an array's length, and passes over the array.
    const auto take_array = [&](size_t item_words, size_t& start, size_t& items) {
        if (at == record.words || record[at] > (record.words - at - 1) / item_words) return false;
        items = record[at];
        start = at + 1;
        at = start + items * item_words;
        return true;
    };
    sample_shape shape;
    if (format.chain_depth != 0 && !take_array(1, shape.chain_at, shape.chain_words))
        return std::nullopt;
    if (format.has_branches && !take_array(3, shape.branches_at, shape.branches))
        return std::nullopt;
    // Only the record's size tells whether the kernel added the counters.
    shape.has_counters = !format.counter_masks.empty() && record.words == at + shape.branches;
    if (record.words != at && !shape.has_counters) return std::nullopt;
    return shape;
}

/// What a buffer's records tell of samples that are not there.
struct sample_gaps {
    u64 dropped = 0; // for want of room
    u64 unreadable = 0;
    u64 throttled = 0;
    /// Newer kernels count the periods that a late timer skipped among the event's lost records.
    /// No sample was taken then, so none was lost.
    u64 skipped_periods = 0;

    void note(const ring_record& record, const sample_format& format, bool is_sample) noexcept {
        constexpr size_t number_dropped_at = 2;
        if (is_sample && format.has_lost) {
            const u64 all = record[format.reading_at() + reading_layout::lost_at];
            skipped_periods = std::max(skipped_periods, saturating_subtract(all, dropped));
        }
        if (is_sample) return;
        if (record.type == abi::record_sample || record.type == record_damaged) ++unreadable;
        if (record.type == abi::record_lost && record.words > number_dropped_at)
            dropped += record[number_dropped_at];
        if (record.type == abi::record_throttle) ++throttled;
    }
};

/// It allocates only when it is made.
class sample_decoder {
public:
    explicit sample_decoder(const sample_format& format)
        : format_(format),
          previous_(format.inherited ? threads_remembered : 1, format.positions.size()),
          throttled_reason_(share_reason(throttled_reason)),
          forgotten_reason_(share_reason(
              "too many other threads were sampled on this CPU since this one's previous sample")) {
        sample_.counts_ = format.blank;
        sample_.event_ = data_of(format.blank).list->events[format.positions[0]].name;
        sample_.call_chain_.reserve(format.chain_depth);
        sample_.branches_.reserve(format.has_branches ? most_branches : 0);
        if (format.counter_masks.empty()) return;
        sample_.branch_counters_.reserve(most_branches);
        sample_.counter_masks_.resize(data_of(format.blank).values.size());
        for (size_t member = 0; member < format.positions.size(); ++member)
            sample_.counter_masks_[format.positions[member]] = format.counter_masks[member];
    }

    /// The sample in a record, valid until the next call. Null for any other record.
    const sample* decode(const ring_record& record) noexcept {
        const std::optional<sample_shape> shape = shape_of(record, format_);
        gaps_.note(record, format_, shape.has_value());
        if (record.type == abi::record_throttle || record.type == abi::record_unthrottle)
            note_throttling(record);
        if (!shape) return nullptr;

        read_call_chain(record, *shape);
        read_branches(record, *shape);
        const auto ids = record.fields_at<thread_ids>(sample_format::ids_at);
        sample_.ip_ = record[sample_format::ip_at];
        sample_.process_ = ids.process;
        sample_.thread_ = ids.thread;
        sample_.time_ = record[sample_format::time_at];
        sample_.lost_before_ = gaps_.dropped + gaps_.unreadable - lost_reported_;
        lost_reported_ += sample_.lost_before_;
        read_counts(record);
        return &sample_;
    }

    [[nodiscard]] const sample_format& format() const noexcept { return format_; }
    [[nodiscard]] const sample_gaps& gaps() const noexcept { return gaps_; }

private:
    struct thread_ids {
        int process;
        int thread;
    };

    void note_throttling(const ring_record& record) noexcept {
        constexpr size_t stream_id_at = 3;
        if (record.words <= stream_id_at) return;
        previous_reading& previous = previous_.of(format_.inherited ? record[stream_id_at] : 0);
        // The sample that caused a pause comes after the record that tells of it.
        previous.pauses_after_next = record.type == abi::record_throttle;
        if (record.type == abi::record_unthrottle) previous.paused = true;
    }

    void read_counts(const ring_record& record) noexcept {
        previous_reading& previous =
            previous_.of(format_.inherited ? record[sample_format::stream_id_at] : 0);
        const quality timed = read_times(record, previous);
        const reading_layout reading = format_.reading();
        u64* totals = previous_.totals();
        for (size_t member = 0; member < reading.members; ++member) {
            const u64 total = record[format_.reading_at() + reading.value_at(member)];
            const u64 before = std::exchange(totals[member], total);
            data_of(sample_.counts_).values[format_.positions[member]] =
                count{{saturating_subtract(total, before), sample_.enabled_, sample_.running_,
                       total >= before ? timed : quality::unknown_coverage, source::ring, nullptr}};
        }
        if (previous.forgotten || previous.paused) doubt_counts(previous);
        previous.paused = std::exchange(previous.pauses_after_next, false);
    }

    void doubt_counts(previous_reading& previous) noexcept {
        const shared_reason& reason = previous.forgotten ? forgotten_reason_ : throttled_reason_;
        if (std::exchange(previous.forgotten, false)) sample_.enabled_ = sample_.running_ = 0;
        for (const size_t position : format_.positions) {
            count& value = data_of(sample_.counts_).values[position];
            value = count{{value.raw(), sample_.enabled_, sample_.running_,
                           quality::unknown_coverage, source::ring, reason}};
        }
    }

    quality read_times(const ring_record& record, previous_reading& previous) noexcept {
        const u64 running = record[format_.reading_at() + reading_layout::running_at];
        const u64 enabled = format_.on_some_cpus
                                ? running
                                : record[format_.reading_at() + reading_layout::enabled_at];
        const bool follows_untimed = previous.untimed;
        previous.untimed = enabled <= previous.enabled || running <= previous.running;
        sample_.enabled_ = previous.untimed ? 0 : enabled - previous.enabled;
        sample_.running_ = previous.untimed ? 0 : running - previous.running;
        if (previous.untimed) return quality::unknown_coverage;
        previous.enabled = enabled;
        previous.running = running;
        if (sample_.running_ >= sample_.enabled_) return quality::exact;
        // These times span the untimed samples too, and do not say where the gap fell.
        return follows_untimed ? quality::unknown_coverage : quality::scaled;
    }

    void read_call_chain(const ring_record& record, const sample_shape& shape) noexcept {
        std::vector<u64>& chain = sample_.call_chain_;
        chain.clear();
        for (size_t at = 0; at < shape.chain_words && chain.size() < format_.chain_depth; ++at) {
            const u64 address = record[shape.chain_at + at];
            if (address < abi::lowest_context_marker) chain.push_back(address);
        }
    }

    void read_branches(const ring_record& record, const sample_shape& shape) noexcept {
        sample_.branches_.clear();
        sample_.branch_counters_.clear();
        for (size_t at = 0; at < std::min(shape.branches, most_branches); ++at) {
            const size_t entry = shape.branches_at + 3 * at;
            const auto flags = record.fields_at<abi::branch_flags>(entry + 2);
            sample::branch taken{record[entry], record[entry + 1], flags.mispredicted != 0,
                                 flags.predicted != 0, std::nullopt};
            if (flags.cycles != 0) taken.cycles = static_cast<unsigned>(flags.cycles);
            sample_.branches_.push_back(taken);
            if (shape.has_counters)
                sample_.branch_counters_.push_back(
                    record[shape.branches_at + 3 * shape.branches + at]);
        }
    }

    sample_format format_;
    previous_readings previous_;
    shared_reason throttled_reason_;
    shared_reason forgotten_reason_;
    sample sample_;
    sample_gaps gaps_;
    u64 lost_reported_ = 0;
};

PMC_DETAIL_END
