// Dividing what a scope counted itself among the functions that samples found in it.
#pragma once

#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

constexpr bool follows_cpu_time(event_role role) noexcept {
    return role == event_role::cycles || role == event_role::cpu_clock ||
           role == event_role::task_clock;
}

/// Whether the samples tell where an event happened. Those of time say nothing about page faults.
inline bool is_located_by_samples(const listing& report, size_t index) noexcept {
    const sampling_summary& sampling = report.data.sampling;
    if (sampling.event.empty()) return false;
    const event_role role = report.event_at(index).role;
    if (follows_cpu_time(sampling.role))
        return follows_cpu_time(role) || role == event_role::wall_time;
    return find_event(*report.data.list, sampling.event) == static_cast<int>(index);
}

/// How much of a row's self count its samples stand for. Time in the kernel or off the CPU has no
/// samples, and stays with the scope.
inline u64 sampled_part(const listing& report, const path_row& row, size_t index) noexcept {
    const sampling_summary& sampling = report.data.sampling;
    const estimate self = report.self(row, index);
    if (!self.known || !is_located_by_samples(report, index)) return 0;
    if (!counts_time(report.event_at(index))) return self.value;
    u64 part = self.value;
    if (sampling.role != event_role::cycles && sampling.period != 0)
        part = std::min(part, multiply_divide(samples_in(row.functions), sampling.period, 1));
    for (size_t other = 0; other < report.events; ++other) {
        const event_role role = report.event_at(other).role;
        const estimate on_cpu = report.self(row, other);
        if (on_cpu.known && (role == event_role::task_clock || role == event_role::cpu_clock))
            part = std::min(part, on_cpu.value);
    }
    return part;
}

/// Each function's part of the row's self count, and last what is left to the scope. They add up to
/// the self count exactly.
inline std::vector<u64> split_among_functions(const listing& report, const path_row& row,
                                              size_t index) {
    const u64 all_samples = samples_in(row.functions);
    const u64 part = all_samples == 0 ? 0 : sampled_part(report, row, index);
    std::vector<u64> shares;
    u64 samples = 0;
    u64 given = 0;
    for (const function_samples& function : row.functions) {
        samples += function.samples;
        shares.push_back(all_samples == 0 ? 0
                                          : multiply_divide(part, samples, all_samples) - given);
        given += shares.back();
    }
    shares.push_back(report.self(row, index).value - given);
    return shares;
}

PMC_DETAIL_END
