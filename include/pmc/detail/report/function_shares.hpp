// Dividing what a scope counted itself among the functions that samples found in it.
#pragma once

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

/// Hands out a row's self count to its functions, in their order. Their shares and the rest, which
/// is left to the scope, add up to the self count exactly.
class function_split {
public:
    function_split() noexcept = default;
    function_split(const listing& report, const path_row& row, size_t index) noexcept
        : all_samples_(samples_in(row.functions)), self_(report.self(row, index).value),
          part_(all_samples_ == 0 ? 0 : sampled_part(report, row, index)) {}

    u64 next_share(const function_samples& function) noexcept {
        const u64 before = given_;
        samples_ += function.samples;
        given_ = part_ == 0 ? 0 : multiply_divide(part_, samples_, all_samples_);
        return given_ - before;
    }

    [[nodiscard]] u64 rest() const noexcept { return self_ - part_; }

private:
    u64 all_samples_ = 0;
    u64 self_ = 0;
    u64 part_ = 0;
    u64 samples_ = 0; // of the functions so far
    u64 given_ = 0;
};

/// With fewer, a share can easily be wrong by more than 10 points.
inline constexpr u64 fewest_trusted_samples = 100;

inline u64 all_samples(const profile_data& data) noexcept {
    u64 sum = 0;
    for (const path_row& row : data.rows) sum += samples_in(row.functions);
    return sum;
}

PMC_DETAIL_END
