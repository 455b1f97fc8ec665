// PMC_REPORT_EVERY: when an interval ends, and what happened in it.
#pragma once

#include <pmc/detail/events/pmus.hpp>
#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/snapshot/difference.hpp>

#include <atomic>

PMC_DETAIL_BEGIN

/// Nanoseconds, from text such as "10s", "1.5 min" or "30". 0 if it asks for no intervals, and
/// empty if it is no time from 10 ms to a year.
inline std::optional<u64> read_interval(std::string_view text) noexcept {
    struct unit {
        const char* spellings;
        double nanoseconds;
    };
    static constexpr unit units[] = {{"ms msec", 1e6},
                                     {"s sec secs second seconds", 1e9},
                                     {"m min mins minute minutes", 60e9},
                                     {"h hour hours", 3600e9},
                                     {"d day days", 86400e9}};
    text = unquote(text);
    if (text.empty() || is_among(text, "0 0s no off none false")) return 0;
    const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const std::string_view name = digits == text.size() ? "s" : trim(text_from(text, digits));
    for (const unit& known : units) {
        const double length = read_scale(text_before(text, digits)) * known.nanoseconds;
        if (is_among(name, known.spellings) && length >= 10e6 && length <= 366 * 86400e9)
            return static_cast<u64>(length);
    }
    return std::nullopt;
}

class interval_timer {
public:
    /// Begins an interval now. Any thread may call it, and a length of 0 stops the timer.
    void restart(u64 length) noexcept {
        next_end_ = read_system_clock(CLOCK_MONOTONIC) + length;
        length_ = length;
    }

    [[nodiscard]] u64 length() const noexcept { return length_; }

    /// Nanoseconds until the interval ends.
    [[nodiscard]] u64 time_left() const noexcept {
        if (length_ == 0) return largest_u64;
        return saturating_subtract(next_end_, read_system_clock(CLOCK_MONOTONIC));
    }

    /// Keeps to the beat. The ends that have passed meanwhile are left out, not made up for.
    void advance() noexcept {
        const u64 length = length_;
        const u64 now = read_system_clock(CLOCK_MONOTONIC);
        if (length != 0) next_end_ = now + length - saturating_subtract(now, next_end_) % length;
    }

private:
    std::atomic<u64> length_{0};
    std::atomic<u64> next_end_{0};
};

inline interval_timer intervals;

/// The snapshot that ended the last interval, or null. Only the thread that writes reports uses it.
inline const profile_data* interval_start = nullptr;

inline profile_data interval_up_to(const profile_data& now) {
    profile_data between = now;
    if (interval_start != nullptr) deduct(between, *interval_start);
    between.is_interval = true;
    return between;
}

inline void begin_interval_at(profile_data&& now) {
    delete std::exchange(interval_start, new profile_data(std::move(now)));
}

PMC_DETAIL_END
