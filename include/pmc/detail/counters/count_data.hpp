// What a pmc::count holds.
#pragma once

#include <pmc/detail/base/integers.hpp>
#include <pmc/quality.hpp>

#include <memory>
#include <string>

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
