// What the model counts, and what each of those things costs in estimated-cycles.
#pragma once

#include <pmc/detail/abi/software_counting.hpp>

PMC_DETAIL_BEGIN

enum class cycle_part : u8 {
    instructions,
    l1_misses,
    l2_misses,
    llc_misses,
    branch_misses,
    locked_instructions,
    divisions,
    allocations,
    system_calls,
};

inline constexpr size_t cycle_part_count = 9;
inline constexpr const char* cycle_part_names[cycle_part_count] = {
    "instructions",        "L1 misses", "L2 misses",   "last-level misses", "branch misses",
    "locked instructions", "divisions", "allocations", "system calls"};

/// Whole cycles, which add up to estimated-cycles.
struct cycle_parts {
    u64 of[cycle_part_count];

    [[nodiscard]] u64 total() const noexcept {
        u64 sum = 0;
        for (const u64 part : of) sum += part;
        return sum;
    }
};

struct model_counts {
    enum kind : u8 {
        // These have a price. For each level of cache: a line that had to be fetched into it, and
        // one that the program had to wait for, since nothing had prefetched it.
        l1_fetches,
        l2_fetches,
        llc_fetches,
        l1_waits,
        l2_waits,
        llc_waits,
        branch_waits,
        locked_instructions,
        divisions,
        // The simulated- events. Unlike the above, they include what a cold start adds.
        l1_misses,
        llc_misses,
        branch_misses,
        kinds,
    };

    u64 of[kinds];

    void operator+=(const model_counts& more) noexcept {
        for (size_t at = 0; at < kinds; ++at) of[at] += more.of[at];
    }
};

template <class Count>
struct price {
    Count of;
    cycle_part part;
    u64 hundredths; // of a cycle
};

/// bench/model/judge.py fits them. Changing one changes what estimated-cycles means in a baseline.
inline constexpr price<software_event> event_prices[] = {
    {software_event::steady_instructions, cycle_part::instructions, 33},
    {software_event::allocations, cycle_part::allocations, 2700},
    {software_event::system_calls, cycle_part::system_calls, 110'000},
};
inline constexpr price<model_counts::kind> model_prices[] = {
    {model_counts::l1_fetches, cycle_part::l1_misses, 50},
    {model_counts::l1_waits, cycle_part::l1_misses, 200},
    {model_counts::l2_fetches, cycle_part::l2_misses, 100},
    {model_counts::l2_waits, cycle_part::l2_misses, 2100},
    {model_counts::llc_fetches, cycle_part::llc_misses, 400},
    {model_counts::llc_waits, cycle_part::llc_misses, 7200},
    {model_counts::branch_waits, cycle_part::branch_misses, 3100},
    {model_counts::locked_instructions, cycle_part::locked_instructions, 1900},
    {model_counts::divisions, cycle_part::divisions, 800},
};

/// Prices one set of counts after another. Each passes its fractions of a cycle on to the next, so
/// that the results add up to the price of the counts' sum.
class cycle_estimator {
public:
    PMC_DETAIL_BARE cycle_estimator() noexcept {
        for (u64& fraction : hundredths_) fraction = 0;
    }

    /// Sets the four events in `events`, from what the translator and the model have counted.
    PMC_DETAIL_BARE void set_model_events(software_counts& events, const software_counts& counted,
                                          const model_counts& simulated) noexcept {
        for (const price<software_event>& each : event_prices)
            hundredths_[static_cast<size_t>(each.part)] += counted[each.of] * each.hundredths;
        for (const price<model_counts::kind>& each : model_prices)
            hundredths_[static_cast<size_t>(each.part)] += simulated.of[each.of] * each.hundredths;
        u64 cycles = 0;
        for (size_t part = 0; part < cycle_part_count; ++part) {
            cycles += parts_.of[part] = hundredths_[part] / 100;
            hundredths_[part] %= 100;
        }
        events[software_event::estimated_cycles] = cycles;
        events[software_event::simulated_l1_misses] = simulated.of[model_counts::l1_misses];
        events[software_event::simulated_llc_misses] = simulated.of[model_counts::llc_misses];
        events[software_event::simulated_branch_misses] = simulated.of[model_counts::branch_misses];
    }

    /// Of the last estimate.
    [[nodiscard]] const cycle_parts& parts() const noexcept { return parts_; }

private:
    u64 hundredths_[cycle_part_count];
    cycle_parts parts_;
};

PMC_DETAIL_END
