// Dividing what a scope counted itself among the functions that samples found in it.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

constexpr bool is_cpu_time(event_role role) noexcept {
    return role == event_role::cpu_clock || role == event_role::task_clock;
}

/// Whether the samples tell where an event happened. Those of time say nothing about page faults,
/// nor about cycles, which leave the kernel out.
inline bool is_located_by_samples(const listing& report, size_t index) noexcept {
    const sampling_summary& sampling = report.data.sampling;
    if (sampling.event.empty()) return false;
    const event_role role = report.event_at(index).role;
    if (is_cpu_time(sampling.role)) return is_cpu_time(role) || role == event_role::wall_time;
    return find_event(*report.data.list, sampling.event) == static_cast<int>(index);
}

/// The first event that counts CPU time, or report.events.
inline size_t cpu_time_event(const listing& report) noexcept {
    return std::min(report.event_with_role(event_role::task_clock),
                    report.event_with_role(event_role::cpu_clock));
}

/// How much of a row's self count its samples stand for. Time off the CPU stays with the scope.
inline u64 sampled_part(const listing& report, const path_row& row, size_t index) noexcept {
    const sampling_summary& sampling = report.data.sampling;
    const estimate self = report.self(row, index);
    if (!self.known || !is_located_by_samples(report, index)) return 0;
    if (!is_cpu_time(sampling.role)) return self.value;
    const u64 part =
        std::min(self.value, multiply_divide(samples_in(row.functions), sampling.period, 1));
    const size_t clock = cpu_time_event(report);
    const estimate on_cpu = clock < report.events ? report.self(row, clock) : estimate{};
    return on_cpu.known ? std::min(part, on_cpu.value) : part;
}

/// The process's CPU time that no row has counted. Empty if that cannot be told.
inline std::optional<u64> cpu_time_outside_scopes(const profile_data& data) {
    const listing report{data, false};
    const size_t clock = cpu_time_event(report);
    if (clock == report.events || data.cpu_time == 0 || !report.has_values(clock))
        return std::nullopt;
    u64 outside = data.cpu_time;
    for (const path_row& row : data.rows) {
        const estimate self = report.self(row, clock);
        if (!self.known && row.calls != 0) return std::nullopt;
        outside = saturating_subtract(outside, self.value);
    }
    return outside;
}

/// A function's samples by the names of its nearest callers, the most first. Each entry's name has
/// those callers from the outermost on, with a semicolon after each, and its frames start with one
/// that they called.
inline hidden_vector<function_samples> samples_by_callers(const sampling_summary& sampling,
                                                          const function_samples& function,
                                                          size_t most_callers = ~size_t{0}) {
    hidden_vector<function_samples> chains;
    name_numbers numbers;
    for (const u32 frame : function.frames) {
        std::string callers;
        size_t depth = 0;
        for (u32 at = frame;
             (at = sampling.frames[at].caller) != no_caller && depth++ < most_callers;)
            callers = concat(
                {printable(sampling.names[sampling.frames[at].name], keep_controls::none, ';'), ';',
                 callers});
        const size_t number = numbers.number_of(callers);
        if (number == chains.size()) chains.emplace_back().name.swap(callers);
        chains[number].samples += sampling.frames[frame].samples;
        chains[number].frames.push_back(frame);
    }
    if (chains.empty()) chains.emplace_back().samples = function.samples;
    rank_functions(chains);
    return chains;
}

/// Hands out a row's self count to its functions, in their order. Their shares and the rest, which
/// is left to the scope, add up to the self count exactly.
class function_split {
public:
    function_split() noexcept = default;
    function_split(const listing& report, const path_row& row, size_t index) noexcept
        : all_samples_(samples_in(row.functions)), self_(report.self(row, index).value),
          part_(all_samples_ == 0 ? 0 : sampled_part(report, row, index)) {}

    u64 next_share(u64 samples) noexcept {
        const u64 before = given_;
        samples_ += samples;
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

/// As many samples of one period each would give a row's shares the same error.
inline u64 effective_samples(const path_row& row) noexcept {
    return static_cast<u64>(static_cast<double>(samples_in(row.functions)) / row.basis.weight);
}

inline u64 all_samples(const profile_data& data) noexcept {
    u64 sum = 0;
    for (const path_row& row : data.rows) sum += samples_in(row.functions);
    return sum;
}

PMC_DETAIL_END
