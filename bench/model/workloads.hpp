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

/// Libraries and everyday algorithms. No price was fitted to them.
std::vector<workload> for_judging();

/// The same libraries and containers on inputs of three sizes, some of them made before the call.
std::vector<workload> for_steadiness();

} // namespace workloads
