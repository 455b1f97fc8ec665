// One event's count over an interval, with how far it can be trusted.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <memory>
#include <optional>
#include <string>

PMC_DETAIL_API_BEGIN

enum class quality : std::uint8_t {
    exact,            ///< counted throughout
    scaled,           ///< multiplexed: an estimate from part of the interval
    unknown_coverage, ///< a raw count without its times; no value
    not_counted,      ///< opened, but never scheduled; no value
    unavailable,      ///< could not be counted; no value
};

enum class source : std::uint8_t { none, user_page, ring, read, rusage, step, clock };

/// The name used in reports, such as "not_counted".
constexpr const char* to_string(quality value) noexcept {
    constexpr const char* names[] = {"exact", "scaled", "unknown_coverage", "not_counted",
                                     "unavailable"};
    return names[static_cast<std::size_t>(value)];
}

/// The name used in reports, such as "user-page".
constexpr const char* to_string(source value) noexcept {
    constexpr const char* names[] = {"none",   "user-page", "ring", "read",
                                     "rusage", "step",      "clock"};
    return names[static_cast<std::size_t>(value)];
}

PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

inline const char* usual_reason(quality judged) noexcept {
    constexpr const char* reasons[] = {
        "", "the event shared its counter with others; ask for fewer events at once",
        "the kernel gave no times with this count",
        ("the event never got a counter in this interval; ask for fewer events at once, "
         "measure for longer, or stop whatever else holds counters"),
        "the event was not measured"};
    return reasons[static_cast<size_t>(judged)];
}

/// Shared, so that copying a count allocates nothing.
using shared_reason = std::shared_ptr<const std::string>;

inline shared_reason share_reason(const std::string& text) {
    return std::make_shared<const std::string>(text);
}

struct count_data {
    u64 raw = 0;
    u64 enabled = 0;
    u64 running = 0;
    pmc::quality quality = pmc::quality::unavailable;
    pmc::source source = pmc::source::none;
    shared_reason reason;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

class count {
public:
    count() noexcept = default;
    explicit count(detail::count_data data) noexcept : data_(std::move(data)) {}

    /// The count, scaled where needed. Empty unless the quality is exact or scaled.
    std::optional<std::uint64_t> value() const noexcept {
        if (data_.quality == pmc::quality::exact) return data_.raw;
        if (data_.quality != pmc::quality::scaled) return std::nullopt;
        return detail::multiply_divide(data_.raw, data_.enabled, data_.running);
    }

    pmc::quality quality() const noexcept { return data_.quality; }
    pmc::source source() const noexcept { return data_.source; }

    /// How far the counter advanced while it ran. This is no measurement; value() is.
    std::uint64_t raw() const noexcept { return data_.raw; }

    /// The share of the interval that is known to be counted, from 0 to 1.
    double coverage() const noexcept {
        if (data_.quality == pmc::quality::exact) return 1;
        if (data_.quality != pmc::quality::scaled) return 0;
        return static_cast<double>(data_.running) / static_cast<double>(data_.enabled);
    }

    /// Why the count is not exact, and the remedy. Empty if it is exact.
    std::string reason() const {
        return data_.reason ? *data_.reason : detail::usual_reason(data_.quality);
    }

private:
    friend const detail::count_data& data_of(const count& value) noexcept { return value.data_; }
    detail::count_data data_;
};

PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

inline count exact_count(u64 value, source from) noexcept {
    return count{{value, 0, 0, quality::exact, from, nullptr}};
}

inline count unavailable_count(shared_reason reason) noexcept {
    return count{{0, 0, 0, quality::unavailable, source::none, std::move(reason)}};
}

/// A count from the differences of a counter and of its two times over one interval.
inline count timed_count(u64 raw, u64 enabled, u64 running, source from) noexcept {
    quality judged = running < enabled ? quality::scaled : quality::exact;
    if (running == 0) judged = raw == 0 ? quality::not_counted : quality::unknown_coverage;
    return count{{raw, enabled, running, judged, from, nullptr}};
}

PMC_DETAIL_END
