// The functions that samples found inside scopes.
#pragma once

#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/base/sorting.hpp>
#include <pmc/detail/events/event.hpp>

#include <string>
#include <unordered_map>

PMC_DETAIL_BEGIN

struct function_samples {
    std::string name;
    u64 samples = 0;
};

struct sampling_summary {
    std::string event; // empty if nothing was sampled
    event_role role = event_role::none;
    u64 period = 0;    // 0 if the event was sampled at a frequency
    u64 lost = 0;      // samples that found their buffer full
    u64 estimated = 0; // those of the rows' samples that stand in for lost ones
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

inline void deduct(hidden_vector<function_samples>& from,
                   const hidden_vector<function_samples>& earlier) {
    std::unordered_map<std::string, size_t> known;
    for (size_t at = 0; at < earlier.size(); ++at) known[earlier[at].name] = at;
    for (function_samples& function : from)
        if (const auto match = known.find(function.name); match != known.end())
            function.samples =
                saturating_subtract(function.samples, earlier[match->second].samples);
    rank_functions(from);
}

inline void deduct(sampling_summary& from, const sampling_summary& earlier) noexcept {
    from.lost = saturating_subtract(from.lost, earlier.lost);
    from.estimated = saturating_subtract(from.estimated, earlier.estimated);
}

PMC_DETAIL_END
