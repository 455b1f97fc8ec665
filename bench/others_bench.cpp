// The other ways to measure a region, for comparison.
#include "raw_group.hpp"

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdlib>

#if PMC_BENCH_PAPI
#include <papi.h>
#endif

namespace {

void clock_pair(benchmark::State& state) {
    for ([[maybe_unused]] auto turn : state) {
        benchmark::DoNotOptimize(std::chrono::steady_clock::now());
        benchmark::DoNotOptimize(std::chrono::steady_clock::now());
    }
}
BENCHMARK(clock_pair)->Name("steady_clock pair");

void raw_read_pair(benchmark::State& state) {
    const raw_group group{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS};
    if (!group.read()) return state.SkipWithError("perf is forbidden");
    for ([[maybe_unused]] auto turn : state) {
        (void)group.read();
        (void)group.read();
    }
}
BENCHMARK(raw_read_pair)->Name("raw read() pair");

#if PMC_BENCH_PAPI
void papi_region(benchmark::State& state) {
    setenv("PAPI_EVENTS", "perf::TASK-CLOCK,perf::PAGE-FAULTS", 0);
    if (PAPI_hl_region_begin("empty") != PAPI_OK || PAPI_hl_region_end("empty") != PAPI_OK)
        return state.SkipWithError("PAPI counts nothing here");
    for ([[maybe_unused]] auto turn : state) {
        PAPI_hl_region_begin("empty");
        PAPI_hl_region_end("empty");
    }
    PAPI_hl_stop(); // or its events would slow the other benchmarks' page faults
}
BENCHMARK(papi_region)->Name("PAPI region");
#endif

} // namespace
