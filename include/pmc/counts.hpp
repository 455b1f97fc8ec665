// What events counted over one interval, how far each count can be trusted, and where it came from.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

PMC_DETAIL_API_BEGIN

enum class quality : std::uint8_t {
    exact,            ///< counted throughout
    scaled,           ///< multiplexed: an estimate from part of the interval
    unknown_coverage, ///< a raw count without its times; no value
    not_counted,      ///< opened, but never scheduled; no value
    unavailable,      ///< could not be counted; no value
};

/// How a count was read. docs/counters.md describes each source.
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

inline constexpr const char* unvisited_core_type_reason =
    "the event belongs to one core type, and the thread did not run on that type; bind it there "
    "with `taskset`, or name the event without its PMU";

/// Shared, so that copying a count allocates nothing.
using shared_reason = std::shared_ptr<const std::string>;

inline shared_reason share_reason(const std::string& text) {
    return std::make_shared<const std::string>(text);
}

/// Why the count of a call has no value.
enum class missing_cause : u8 {
    machine,   // it lacks something, which PMC_UNMEASURED=skip excuses
    callable,  // it did what pmc cannot count
    too_short, // a time within the clock's noise; `raw` is the most that it can have been
};

struct count_data {
    u64 raw = 0;
    u64 enabled = 0;
    u64 running = 0;
    pmc::quality quality = pmc::quality::unavailable;
    pmc::source source = pmc::source::none;
    shared_reason reason;
    bool never_moved = false; // see never_moved_remark
    float share_of_calls = 1; // those that were measured, if `raw` holds an estimate of the rest
    missing_cause cause = missing_cause::machine;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// What one event counted, or why it has no value.
class count {
public:
    count() noexcept = default;
    PMC_DETAIL_HIDDEN explicit count(detail::count_data data) noexcept : data_(std::move(data)) {}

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
        return data_.share_of_calls * static_cast<double>(data_.running) /
               static_cast<double>(data_.enabled);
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

struct event_list;

struct counts_data {
    std::shared_ptr<const event_list> list;
    std::vector<count> values; // one for each of list->events
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// A count for each event of a set, a scope or a measurement.
class counts {
public:
    counts() noexcept = default;
    PMC_DETAIL_HIDDEN explicit counts(detail::counts_data data) noexcept : data_(std::move(data)) {}

    /// The count of an event, by its name or an alias. A name not in the set is unavailable.
    PMC_DETAIL_API count operator[](std::string_view name) const;

    /// A derived figure such as "ipc". Empty unless its inputs covered the same time.
    PMC_DETAIL_API std::optional<double> metric(std::string_view name) const;

    /// The value times the scale that sysfs gives the event: Joules for power/energy-pkg/.
    PMC_DETAIL_API std::optional<double> in_units(std::string_view name) const;

    /// A name for each event, in the order given. One that repeats gets a number: "cycles #2".
    PMC_DETAIL_API std::vector<std::string> names() const;

private:
    friend const detail::counts_data& data_of(const counts& all) noexcept { return all.data_; }
    friend detail::counts_data& data_of(counts& all) noexcept { return all.data_; }

    detail::counts_data data_;
};

PMC_DETAIL_API_END
