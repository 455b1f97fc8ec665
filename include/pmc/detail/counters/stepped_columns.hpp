// The `step` source of a bank: with PMC_READ=step, the thread runs translated and keeps totals.
#pragma once

#include <pmc/detail/counters/refusal.hpp>
#include <pmc/detail/software/step_source.hpp>

PMC_DETAIL_BEGIN

class stepped_columns {
public:
    /// Serves the events whose error is needs_stepping, or gives them a better one.
    void open(const event* events, size_t size, int* errors, source* sources) noexcept {
        process_ = thread_counting();
        for (size_t index = 0; index < size; ++index) {
            if (errors[index] != needs_stepping) continue;
            errors[index] = start(software_event_of(events[index]));
            if (errors[index] != 0) continue;
            sources[index] = source::step;
            columns_[count_++] = {static_cast<u8>(index), software_event_of(events[index])};
        }
        software_reading now{};
        was_counted_ = is_wanted_ && process_->read_thread(&now);
        restarts_ = now.restarts;
    }

    /// Even if it could not be counted, the thread is watched for when it can.
    [[nodiscard]] PMC_DETAIL_INLINE bool is_wanted() const noexcept { return is_wanted_; }

    /// For the owning thread. False if counting has stopped or started since the opening.
    PMC_DETAIL_NOINLINE bool take_reading(u64* out) const noexcept {
        software_reading now{};
        const bool is_counted = process_->read_thread(&now);
        for (size_t at = 0; at < count_; ++at)
            out[columns_[at].index] = now.totals[columns_[at].counted];
        return is_counted == was_counted_ && now.restarts == restarts_;
    }

    /// The translator's, which getrusage counts as the thread's.
    [[nodiscard]] u64 own_faults() const noexcept {
        software_reading now{};
        if (is_wanted_) process_->read_thread(&now);
        return now.own_faults;
    }

private:
    struct column {
        u8 index;
        software_event counted;
    };

    int start(software_event wanted) noexcept {
        if (process_ == nullptr) return needs_check_header;
        is_wanted_ = true;
        const auto state = static_cast<step_end>(process_->start_thread(wanted));
        return state == step_end::running ? 0 : first_step_end + static_cast<int>(state);
    }

    const software_counting* process_ = nullptr;
    bool is_wanted_ = false;
    bool was_counted_ = false;
    u64 restarts_ = 0;
    size_t count_ = 0;
    column columns_[max_events] = {};
};

PMC_DETAIL_END
