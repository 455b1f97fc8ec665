// Dividing what a scope counted itself among the functions that samples found in it.
#pragma once

#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/report/listing.hpp>

#include <algorithm>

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

// The table's list of the hottest functions in each scope.

/// With fewer, a share can easily be wrong by more than 10 points.
inline constexpr u64 fewest_trusted_samples = 100;

inline u64 all_samples(const profile_data& data) noexcept {
    u64 sum = 0;
    for (const path_row& row : data.rows) sum += samples_in(row.functions);
    return sum;
}

inline void append_function_line(std::string& out, std::string_view name, u64 samples, u64 of,
                                 size_t width) {
    const std::string share =
        decimal(100 * static_cast<double>(samples) / static_cast<double>(of), 1);
    append(out.append(7 - share.size(), ' '), {share, "%  ", shortened(name, width - 10), '\n'});
}

inline void append_functions_of(std::string& out, std::string_view path,
                                const hidden_vector<function_samples>& functions, size_t width) {
    constexpr size_t most_shown = 5;
    const u64 samples = samples_in(functions);
    const std::string figures =
        concat({": ", samples, samples == 1 ? " sample" : " samples",
                samples < fewest_trusted_samples ? ", too few to trust" : ""});
    append(out, {shortened(printable(path), std::max<size_t>(width - figures.size(), 8)), figures,
                 '\n'});
    u64 rest = samples;
    // One more name takes no more room than a line for the rest.
    const size_t shown = functions.size() <= most_shown + 1 ? functions.size() : most_shown;
    for (size_t at = 0; at < shown; ++at) {
        append_function_line(out, printable(functions[at].name), functions[at].samples, samples,
                             width);
        rest -= functions[at].samples;
    }
    if (shown < functions.size())
        append_function_line(out, concat({'(', functions.size() - shown, " other functions)"}),
                             rest, samples, width);
}

/// For the scopes with the most samples, over all threads.
inline void append_hottest_functions(std::string& out, const profile_data& data, size_t width) {
    constexpr size_t most_shown = 8;
    const listing report{data, false};
    std::vector<u64> samples;
    for (const listed_row& listed : report.rows)
        samples.push_back(samples_in(listed.row->functions));
    const distinct_names paths = path_names(report);
    if (out[out.size() - 2] != '\n') out.push_back('\n');
    out.append("Hottest functions, without inner scopes\n");
    for (size_t shown = 0; shown < most_shown; ++shown) {
        const auto heaviest = std::max_element(samples.begin(), samples.end());
        if (*heaviest == 0) break;
        const auto at = static_cast<size_t>(heaviest - samples.begin());
        append_functions_of(out, paths[at], report.rows[at].row->functions, width);
        *heaviest = 0;
    }
    const auto more =
        std::count_if(samples.begin(), samples.end(), [](u64 left) { return left != 0; });
    if (more != 0) append(out, {"Scopes with fewer samples: ", more, ".\n"});
    out.push_back('\n');
}

/// The paragraphs under a table or a page that was sampled.
inline void add_sampling_caveats(std::vector<std::string>& said, const profile_data& data) {
    const sampling_summary& sampling = data.sampling;
    if (sampling.event.empty()) return;
    const u64 samples = all_samples(data);
    said.push_back(concat({"Sampled: ", sampling.event, ", with ", samples,
                           samples == 1 ? " sample" : " samples", " inside scopes.",
                           samples < fewest_trusted_samples
                               ? " That is too few to trust; run for longer, or sample "
                                 "more often, as with PMC_SAMPLE=cpu-clock/period=100000/."
                               : ""}));
    if (sampling.lost == 0) return;
    said.push_back(concat({"Lost: ", sampling.lost,
                           " samples, as a buffer filled up while no scope began or ended."}));
    if (sampling.estimated != 0)
        append(said.back(), {" Sampling went on at a lower rate, from which ", sampling.estimated,
                             " of the samples shown are estimated."});
    // An estimate is made of whole steps, so it may fall a little short without leaving time out.
    if (sampling.estimated < sampling.lost / 2)
        said.back().append(" The shares leave the end of such calls out; put a scope inside them, "
                           "or use a longer period.");
}

PMC_DETAIL_END
