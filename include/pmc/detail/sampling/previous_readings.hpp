// Each thread's reading at its previous sample in one buffer.
#pragma once

#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/base/integers.hpp>

#include <algorithm>
#include <vector>

PMC_DETAIL_BEGIN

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
        if (PMC_DETAIL_UNLIKELY(readings_[current_].id != id)) {
            readings_[current_].last_use = ++uses_;
            current_ = find_or_replace(id);
        }
        return readings_[current_];
    }

    /// The members' totals in the reading that of() returned last.
    u64* totals() noexcept { return &values_[current_ * members_]; }

private:
    PMC_DETAIL_NOINLINE size_t find_or_replace(u64 id) noexcept {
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

PMC_DETAIL_END
