// What PMC_SAMPLE has found, as plain data.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/base/text.hpp>
#include <pmc/detail/events/event.hpp>

PMC_DETAIL_BEGIN

inline constexpr u32 no_caller = ~u32{0};

/// An address that was sampled or that called one, under one path and one chain of callers.
struct sampled_frame {
    u64 path = 0;    // its hash
    u64 address = 0; // for a caller, inside the call
    u64 samples = 0; // in periods; one that the kernel took may stand for several
    u64 squares = 0; // the sum of the squares of what each stands for, which is the variance
    u32 caller = no_caller;
    u32 name = 0;
    u32 module = 0; // from 1; 0 if no file could tell more of the address
};

struct sampled_module {
    u64 start = 0;
    u64 end = 0;
    u64 file_offset = 0;
    u32 path = 0; // these two are among the names
    u32 build_id = 0;
    bool is_program = false;
    bool may_have_lines = false; // other tools could tell more of its code than pmc has
};

struct sampling_summary {
    std::string event; // empty if nothing was sampled
    event_role role = event_role::none;
    u64 period = 0;             // 0 if the event was sampled at a frequency
    u64 lost = 0;               // samples that found their buffer full
    u64 estimated = 0;          // those of the rows' samples that stand in for lost ones
    bool misses_kernel = false; // the event counts there, and cannot be sampled there
    bool has_gaps = false;      // some thread or part of a call had no samples taken
    u64 run = 0;                // changes when samples are forgotten and counts are not
    /// A frame keeps its place in later snapshots.
    hidden_vector<sampled_frame> frames{};
    hidden_vector<sampled_module> modules{};
    std::vector<std::string> names{};
};

/// A function that samples found inside a scope.
struct function_samples {
    std::string name;
    u64 samples = 0;
    std::vector<u32> frames{}; // that have those samples
};

/// How a row's samples relate to its counts.
struct sample_basis {
    u64 run = 0;               // as in the summary
    u64 count = 0;             // the row's self count of the sampled event, while sampling was on
    bool is_partly_on = false; // a call was running when sampling was turned on
    double weight = 1;         // how many periods a sample stands for, as far as its error goes
};

/// Puts the function with the most samples first, and removes those that have none.
inline void rank_functions(hidden_vector<function_samples>& functions) {
    sort_by(functions, [](const function_samples& one, const function_samples& other) {
        return one.samples != other.samples ? one.samples > other.samples : one.name < other.name;
    });
    while (!functions.empty() && functions.back().samples == 0) functions.pop_back();
}

inline u64 samples_in(const hidden_vector<function_samples>& functions) noexcept {
    u64 sum = 0;
    for (const function_samples& function : functions) sum += function.samples;
    return sum;
}

/// Adds up a row's functions from their frames. What the row counted beyond its samples gets an
/// entry too, so that shares are of the whole, unless chance could account for it.
inline void add_up_functions(hidden_vector<function_samples>& functions, sample_basis& basis,
                             const sampling_summary& sampling) {
    u64 squares = 0;
    for (function_samples& function : functions) {
        function.samples = 0;
        for (const u32 frame : function.frames) {
            function.samples += sampling.frames[frame].samples;
            squares += sampling.frames[frame].squares;
        }
    }
    const u64 found = samples_in(functions);
    basis.weight = squares <= found || found == 0
                       ? 1
                       : static_cast<double>(squares) / static_cast<double>(found);
    const bool has_gaps = sampling.has_gaps || basis.is_partly_on;
    if (sampling.period != 0 && (sampling.misses_kernel || has_gaps)) {
        const u64 expected = basis.count / sampling.period;
        const u64 missing = saturating_subtract(expected, found);
        const auto size = static_cast<double>(missing);
        if (size * size > 4 * static_cast<double>(expected) * basis.weight) {
            append(functions.emplace_back().name,
                   {!has_gaps                ? "[kernel]"
                    : sampling.misses_kernel ? "[kernel, or not sampled]"
                                             : "[not sampled]"});
            functions.back().samples = missing;
        }
    }
    rank_functions(functions);
}

inline void deduct(sample_basis& from, const sample_basis& earlier) noexcept {
    if (from.run == earlier.run) from.count = saturating_subtract(from.count, earlier.count);
}

inline void deduct(sampling_summary& from, const sampling_summary& earlier) noexcept {
    if (from.run != earlier.run) return;
    from.lost = saturating_subtract(from.lost, earlier.lost);
    from.estimated = saturating_subtract(from.estimated, earlier.estimated);
    for (size_t at = 0; at < std::min(from.frames.size(), earlier.frames.size()); ++at) {
        sampled_frame& frame = from.frames[at];
        frame.samples = saturating_subtract(frame.samples, earlier.frames[at].samples);
        frame.squares = saturating_subtract(frame.squares, earlier.frames[at].squares);
    }
}

PMC_DETAIL_END
