// How the time to take a snapshot and render it grows with the number of paths.
#include <pmc/pmc.hpp>

#include <benchmark/benchmark.h>

namespace report_bench {

void record_paths(std::int64_t paths) {
    pmc::options options;
    options.events = options.read = "";
    options.output = "none";
    pmc::configure(options);
    pmc::reset();
    for (std::int64_t parent = 0; parent < paths / 10; ++parent) {
        const pmc::scope outer{std::to_string(parent)};
        for (int child = 0; child < 9; ++child) const pmc::scope inner{std::to_string(child)};
    }
}

void render_every_format(benchmark::State& state) {
    using format = pmc::format;
    record_paths(state.range(0));
    for ([[maybe_unused]] auto turn : state) {
        const pmc::profile snapshot = pmc::snapshot();
        for (const format kind :
             {format::table, format::json, format::html, format::csv, format::folded,
              format::prometheus, format::github, format::bencher})
            benchmark::DoNotOptimize(pmc::render(snapshot, kind));
    }
}
BENCHMARK(render_every_format)->Name("reports")->ArgName("paths")->Arg(1000)->Arg(10'000);

} // namespace report_bench
