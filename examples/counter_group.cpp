// Counts a sort twice: with events chosen at compile time, and with those on the command line.
//
//     counter_group 'ipc,{branches,branch-misses},page-faults'
#include <pmc/group.hpp>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

namespace {

unsigned median_of_shuffled(unsigned size) {
    std::vector<unsigned> numbers(size);
    std::iota(numbers.begin(), numbers.end(), 0U);
    std::shuffle(numbers.begin(), numbers.end(), std::mt19937{size});
    std::sort(numbers.begin(), numbers.end());
    return numbers[size / 2];
}

void print(const std::string& name, const pmc::count& count) {
    if (const auto value = count.value())
        std::printf("  %-18s %12" PRIu64 "  %s, from %s\n", name.c_str(), *value,
                    pmc::to_string(count.quality()), pmc::to_string(count.source()));
    else
        std::printf("  %-18s %12s  %s\n", name.c_str(), "-", count.reason().c_str());
}

} // namespace

int main(int argc, char** argv) {
    {
        const pmc::group<pmc::instructions, pmc::cycles, pmc::page_faults> group;
        const auto start = group.read();
        const unsigned median = median_of_shuffled(100'000);
        const auto counts = group.read() - start;

        std::printf("pmc::group (median %u)\n", median);
        print("instructions", counts.get<pmc::instructions>());
        print("cycles", counts.get<pmc::cycles>());
        print("page-faults", counts.get<pmc::page_faults>());
    }

    const pmc::event_set events{argc > 1 ? argv[1] : "ipc,task-clock,context-switches"};
    const pmc::reading start = events.read();
    const unsigned median = median_of_shuffled(100'000);
    const pmc::counts counts = events.read() - start;

    std::printf("pmc::event_set (median %u)\n", median);
    for (const std::string& name : counts.names()) print(name, counts[name]);
    if (const auto ipc = counts.metric("ipc")) std::printf("  %-18s %12.2f\n", "ipc", *ipc);
}
