// Runs benchmarks of known cost, and judges the counters that Google Benchmark reports.
#include <pmc/adapters/benchmark.hpp>
#include <pmc/check.hpp>

#include "shell.hpp"
#include "support/errors.hpp"
#include "support/loads.hpp"
#include "support/machine.hpp"

#include <cmath>
#include <map>
#include <thread>

namespace {

constexpr int iterations = 50;

void faults_paused_and_running(benchmark::State& state) {
    support::fresh_pages pages{std::size_t{110} * iterations + 1000};
    pmc::counted run{state};
    pages.touch(500);
    for (auto _ : run) {
        run.pause();
        pages.touch(100);
        run.resume();
        pages.touch(10);
    }
    pages.touch(500);
}

void faults_without_pauses(benchmark::State& state) {
    support::fresh_pages pages{std::size_t{3} * iterations};
    for (auto _ : pmc::counted(state)) pages.touch(3);
}

void ends_paused(benchmark::State& state) {
    support::fresh_pages pages{std::size_t{7} * iterations};
    pmc::counted run{state};
    for (auto _ : run) {
        run.resume();
        pages.touch(2);
        run.pause();
        run.pause();
        pages.touch(5);
    }
}

void instructions_paused_and_running(benchmark::State& state) {
    pmc::counted run{state};
    for (auto _ : run) {
        run.pause();
        support::known_loop(5000);
        run.resume();
        support::known_loop(500);
    }
}

void skipped_before_its_loop(benchmark::State& state) {
    state.SkipWithError("as intended");
    for (auto _ : pmc::counted(state)) std::abort();
}

constexpr int line_of_native_pause = __LINE__ + 2;
void pauses_only_the_timer(benchmark::State& state) {
    for (auto _ : pmc::counted(state)) {
        state.PauseTiming();
        state.ResumeTiming();
    }
}

constexpr int line_of_inner_thread = __LINE__ + 2;
void starts_threads(benchmark::State& state) {
    for (auto _ : pmc::counted(state)) std::thread{[] {}}.join();
}

void faults_on_a_thread(benchmark::State& state) {
    support::fresh_pages pages{std::size_t{100} * iterations};
    const auto chosen = state.range(0) == 0 ? pmc::threads::calling : pmc::threads::all;
    for (auto _ : pmc::counted(state, chosen)) std::thread{[&] { pages.touch(100); }}.join();
}

void sets_its_own_time(benchmark::State& state) {
    for (auto _ : pmc::counted(state)) state.SetIterationTime(1e-3);
}

BENCHMARK(pauses_only_the_timer)->Iterations(iterations);
BENCHMARK(starts_threads)->Iterations(iterations);
BENCHMARK(faults_on_a_thread)->Name("on_this_thread")->Arg(0)->Iterations(iterations);
BENCHMARK(faults_on_a_thread)->Name("on_all_threads")->Arg(1)->Iterations(iterations);
BENCHMARK(sets_its_own_time)->Iterations(iterations)->UseManualTime();
BENCHMARK(faults_paused_and_running)->Iterations(iterations)->Threads(1)->Threads(2)->Threads(8);
BENCHMARK(faults_without_pauses)->Iterations(iterations);
BENCHMARK(ends_paused)->Iterations(iterations);
BENCHMARK(instructions_paused_and_running)->Iterations(iterations);
BENCHMARK(skipped_before_its_loop)->Iterations(iterations);

// The suite for PMC_GATE. DEARER makes the loops dearer, and DEARER_SET_UP what is outside them.

void spin(benchmark::State& state, std::uint64_t factor) {
    const auto turns = [](const char* dearer) {
        return std::getenv(dearer) != nullptr ? 110U : 100U;
    };
    const std::uint64_t inside =
        factor * turns("DEARER") * static_cast<std::uint64_t>(state.range(0));
    const std::uint64_t outside = turns("DEARER_SET_UP");
    state.SetComplexityN(state.range(0));
    support::known_loop(1000 * outside);
    pmc::counted run{state};
    for (auto _ : run) {
        run.pause();
        support::known_loop(100 * outside);
        run.resume();
        support::known_loop(inside);
    }
}

void insert(benchmark::State& state) {
    std::map<int, int> map;
    int key = 0;
    for (auto _ : pmc::counted(state)) map[++key] = 0;
}

class fixture : public benchmark::Fixture {
public:
    fixture() { Arg(3); }
};

BENCHMARK_F(fixture, gated)(benchmark::State& state) { spin(state, 1); }
BENCHMARK_CAPTURE(spin, gated_once, 1)->Arg(10)->Arg(50)->MinTime(9);
BENCHMARK_CAPTURE(spin, gated_twice, 2)->Arg(10)->Threads(2);
BENCHMARK(insert)->Name("gated_insert");
BENCHMARK_CAPTURE(spin, gated_fitted, 1)->Arg(10)->Arg(20)->Complexity();
BENCHMARK(insert)->Name("gated_sizes")->Iterations(10);
BENCHMARK(insert)->Name("gated_sizes")->Iterations(1000)->Repetitions(1)->UseRealTime();

int test_gate() {
    shell::session user;
    if (!shell::counts_in_software()) return 0;
    user.set("PMC_GATE=1 PMC_BASELINE=costs.txt");
    const std::string all = "$PROGRAM --benchmark_filter=gated";
    user.fails(all, {"UNMEASURED"});
    user.passes("PMC_BASELINE_UPDATE=1 " + all, {"times are not the benchmark's own"});
    const std::string recorded = user.output_of("cat costs.txt");
    user.expect_in(recorded,
                   {"\nfixture/gated/3 | ", "\nspin/gated_twice/10/threads:2 #2 | ",
                    "\ngated_later | ", "\ngated_sizes/iterations:10 | ",
                    "\ngated_sizes/iterations:1000/repeats:1/real_time | "},
                   {});
    const auto figure = [&](const std::string& entry) {
        return shell::figure_in(recorded, '\n' + std::string{entry} + " per iteration | ");
    };
    user.expect(figure("gated_insert | allocations") == 1, "an insertion allocates once");
    const double growth = figure("spin/gated_once/50/min_time:9.000 | steady-instructions") -
                          figure("spin/gated_once/10/min_time:9.000 | steady-instructions");
    user.expect(std::abs(growth - 8000) < 0.001, "4000 more turns take 8000 more instructions");
    user.passes("DEARER_SET_UP=1 " + all + " --benchmark_repetitions=2");
    user.fails("DEARER=1 " + all,
               {"FAILED: spin/gated_once/50/min_time:9.000: steady-instructions +1% per iteration",
                "FAILED: spin/gated_fitted/20: steady", "FAILED: gated_fitted_later/10: steady"},
               {"gated_insert: steady"});
    user.passes("PMC_GATE_FILTER=gated " + all + "_insert", {"chooses no test"});
    user.expect_in(user.output_of("PMC_GATE_FILTER='*/threads:2' " + all + "_insert"), {},
                   {"chooses no test"});
    user.passes("PMC_BASELINE_UPDATE=prune " + all + "_insert", {"nothing was pruned"});
    user.expect(user.output_of("cat costs.txt") == recorded, "a filtered run prunes nothing");
    user.fails("$PROGRAM --benchmark_filter=pauses_only", {"UNMEASURED", "state.PauseTiming()"});
    user.fails("$PROGRAM --benchmark_filter=unreached", {"pmc::register_benchmark"});
    return user.failures();
}

// Which of the two forms of Stop() is virtual depends on the version.
// NOLINTBEGIN(modernize-use-override)
struct memory_manager : benchmark::MemoryManager {
    void Start() {}
    void Stop(Result& /*result*/) {}
    void Stop(Result* /*result*/) {}
};
// NOLINTEND(modernize-use-override)

struct collector : benchmark::BenchmarkReporter {
    std::multimap<std::string, Run> runs;
    bool ReportContext(const Context&) override { return true; }
    void ReportRuns(const std::vector<Run>& reported) override {
        for (const Run& run : reported) runs.emplace(run.run_name.function_name, run);
    }
};

int failures = 0;

void expect(bool holds, const std::string& what) {
    std::printf("%s: %s\n", holds ? "ok" : "FAILED", what.c_str());
    failures += holds ? 0 : 1;
}

void expect_counter(const collector& results, const std::string& name, const char* counter,
                    double wanted, double tolerance) {
    for (const auto& [function, run] : results.runs) {
        if (function != name) continue;
        const auto found = run.counters.find(counter);
        const double value = found == run.counters.end() ? -1 : found->second.value;
        expect(std::abs(value - wanted) <= tolerance && run.iterations == iterations * run.threads,
               run.benchmark_name() + " has " + counter + " " + std::to_string(value));
    }
}

/// Returns what was written to stderr.
std::string run_benchmarks(collector& results, const char* events) {
    setenv("PMC_EVENTS", events, 1);
    return support::errors_of(
        [&] { benchmark::RunSpecifiedBenchmarks(&results, "-gated|unreached"); });
}

} // namespace

int main(int count, char** arguments) {
    const bool has_options = count > 1;
    pmc::register_benchmark("gated_later", insert);
    auto* fitted = pmc::register_benchmark("gated_fitted_later",
                                           [](benchmark::State& state) { spin(state, 1); });
    fitted->Arg(10)->Complexity();
    benchmark::RegisterBenchmark("unreached", insert)->Iterations(1)->Complexity();
    benchmark::Initialize(&count, arguments);
    if (has_options) return benchmark::RunSpecifiedBenchmarks() == 0 ? 2 : 0;
    failures = test_gate();

    collector results;
    const std::string errors =
        run_benchmarks(results, "page-faults,instructions,cpu-utilization,no_such_pmu/event=1/");
    expect(results.runs.size() == 12, "every benchmark ran");
    expect_counter(results, "faults_paused_and_running", "page-faults", 10, 0);
    expect_counter(results, "faults_without_pauses", "page-faults", 3, 0);
    expect_counter(results, "ends_paused", "page-faults", 2, 0);
    // At most 1: a metric is not summed over the threads.
    expect_counter(results, "faults_paused_and_running", "cpu-utilization", 0.5, 0.55);
    if (support::has_pmu())
        expect_counter(results, "instructions_paused_and_running", "instructions", 1000, 50);

    const auto& counters = results.runs.find("faults_without_pauses")->second.counters;
    expect(counters.size() == (support::has_pmu() ? 4 : 3), "what is unavailable is left out");
    const std::size_t said = errors.find("leaving out no_such_pmu");
    expect(said != std::string::npos && said == errors.rfind("leaving out no_such_pmu"),
           "the reason is given once");

    const auto has_only_a_cause = [&](const char* name, int line, const std::string& cause) {
        const std::string place = "benchmark.cpp:" + std::to_string(line) + ": ";
        return results.runs.find(name)->second.counters.empty() &&
               errors.find(place + cause) != std::string::npos &&
               errors.find(cause) == errors.rfind(cause);
    };
    expect(has_only_a_cause("pauses_only_the_timer", line_of_native_pause, "state.PauseTiming()"),
           "a pause of the timer alone leaves no counters");
    expect(has_only_a_cause("starts_threads", line_of_inner_thread, "other threads did work"),
           "and so does an inner thread");
    expect_counter(results, "on_this_thread", "page-faults", 0, 1);
    expect_counter(results, "on_all_threads", "page-faults", 100, 1);

    memory_manager manager;
    benchmark::RegisterMemoryManager(&manager);
    collector managed;
    expect(run_benchmarks(managed, "page-faults").find("early") == std::string::npos,
           "a memory manager's run of one thread is no fault");
    expect_counter(managed, "faults_paused_and_running", "page-faults", 10, 0);
    benchmark::RegisterMemoryManager(nullptr);

    collector same_names;
    run_benchmarks(same_names, "page-faults/name=x/,major-faults/name=x/");
    expect_counter(same_names, "faults_without_pauses", "x", 3, 0);
    expect_counter(same_names, "faults_without_pauses", "x #2", 0, 0);

    collector switched_off;
    expect(run_benchmarks(switched_off, "off").empty(), "PMC_EVENTS=off says nothing");
    const auto& plain = switched_off.runs.find("faults_without_pauses")->second;
    expect(plain.counters.empty() && plain.iterations == iterations, "and counts nothing");

#if defined(__x86_64__)
    setenv("PMC_READ", "step", 1); // last, since the thread stays translated
    collector translated;
    expect(run_benchmarks(translated, "instructions,page-faults").find("not the program's own") !=
               std::string::npos,
           "times are marked when instructions are counted in software");
    expect_counter(translated, "instructions_paused_and_running", "instructions", 1000, 50);
    expect_counter(translated, "faults_without_pauses", "page-faults", 3, 0);
#endif
    return failures;
}
