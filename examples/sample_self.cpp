// Samples its own work, and prints the hottest functions with their share of each event.
#include <pmc/sampler.hpp>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

[[gnu::noinline]] static std::uint64_t scramble(std::uint64_t state, int rounds) {
    for (int round = 0; round < rounds; ++round) state = (state ^ state >> 7) * 0x9e3779b97f4a7c15;
    return state;
}

[[gnu::noinline]] static std::uint64_t fill_table(std::uint64_t state, std::size_t size) {
    std::vector<std::uint64_t> table;
    table.reserve(size);
    for (std::size_t at = 0; at < size; ++at) table.push_back(state += state / (at + 3));
    return table[state % size];
}

namespace {

// The first event that the machine has leads: cycles, or without a PMU cpu-clock.
constexpr const char* group = "{cycles,cpu-clock,instructions,page-faults}:S";
constexpr std::array<const char*, 4> members{"cycles", "cpu-clock", "instructions", "page-faults"};

struct tally {
    std::string function;
    int samples = 0;
    std::array<std::uint64_t, members.size()> sums{};

    void add(const pmc::sample& sample) {
        ++samples;
        for (std::size_t at = 0; at < members.size(); ++at)
            if (const auto value = sample.counts()[members[at]].value()) sums[at] += *value;
    }
};

void print_table(std::vector<tally> rows, const tally& all) {
    std::sort(rows.begin(), rows.end(),
              [](const tally& one, const tally& other) { return one.samples > other.samples; });
    rows.resize(std::min<std::size_t>(rows.size(), 10));
    std::printf("samples");
    for (const char* member : members) std::printf("%14s", member);
    std::printf("  function\n");
    for (const tally& row : rows) {
        std::printf("%7d", row.samples);
        for (std::size_t at = 0; at < members.size(); ++at) {
            if (all.sums[at] == 0)
                std::printf("%14s", "-");
            else
                std::printf("%13.1f%%", 100.0 * static_cast<double>(row.sums[at]) /
                                            static_cast<double>(all.sums[at]));
        }
        std::printf("  %s\n", row.function.c_str());
    }
}

} // namespace

int main() {
    pmc::sampler sampler{group};
    if (!sampler.start()) {
        std::fprintf(stderr, "cannot sample: %s\n", sampler.error().c_str());
        return 1;
    }
    static volatile std::uint64_t state = 1; // or the optimiser would delete the work
    state = fill_table(scramble(state, 40'000'000), 4'000'000);
    sampler.stop();

    tally all;
    std::map<std::string, tally> functions;
    sampler.drain([&](const pmc::sample& sample) {
        all.add(sample);
        functions[pmc::function_at(sample.ip())].add(sample);
    });

    std::vector<tally> rows;
    rows.reserve(functions.size());
    for (const auto& [name, counted] : functions)
        rows.push_back({name, counted.samples, counted.sums});
    print_table(rows, all);

    std::printf("%d samples, %" PRIu64 " lost, throttled %" PRIu64 " times\n", all.samples,
                sampler.lost(), sampler.throttled());
    const pmc::counts totals = sampler.totals();
    for (const char* member : members)
        if (!totals[member].value())
            std::printf("%s: %s\n", member, totals[member].reason().c_str());
}
