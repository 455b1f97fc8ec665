// Programs of a few milliseconds each, on which the model's prices are fitted and judged.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace workloads {

using work = std::function<std::uint64_t()>;

struct workload {
    const char* name;
    std::function<work()> prepare; // makes the input, which the work then holds
};

/// Each stresses one or two of the things that have a price.
std::vector<workload> for_fitting();

/// zlib, SQLite, nlohmann-json and std::map.
std::vector<workload> for_speed();

/// More libraries, and everyday algorithms. No price was fitted to these, nor to the four above.
std::vector<workload> for_judging();

/// Calls of several sizes. `dump` and `search` walk trees that were built before the call.
std::vector<workload> for_steadiness();

} // namespace workloads
