// Counters beside Google Benchmark's times. Link with -lbenchmark; PMC_EVENTS chooses the events.
#include <pmc/adapters/benchmark.hpp>

#include <algorithm>
#include <vector>

static void allocate(benchmark::State& state) {
    for (auto _ : pmc::counted(state)) pmc::keep(std::vector<char>(40 << 20));
}
BENCHMARK(allocate)->Threads(1)->Threads(2);

static void sort(benchmark::State& state) {
    std::vector<unsigned> numbers(10'000);
    unsigned seed = 1;
    pmc::counted run{state};
    for (auto _ : run) {
        run.pause();
        for (unsigned& number : numbers) number = seed = seed * 1664525 + 1013904223;
        run.resume();
        std::sort(numbers.begin(), numbers.end());
    }
}
BENCHMARK(sort);

BENCHMARK_MAIN();
