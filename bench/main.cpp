// Runs the benchmarks interleaved, and prints each median beside the one it is compared with.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace {

struct comparison {
    const char* measured;
    const char* against;
};

constexpr comparison comparisons[] = {
    {"scope", "steady_clock pair"},
    {"two reads of pmc's clock", "steady_clock pair"},
    {"scope, recursive", "steady_clock pair"},
    {"scope, one of two nested", "steady_clock pair"},
    {"scope, every 200", "steady_clock pair"},
    {"stretch of a task", "scope"},
    {"scope, run-time name", "steady_clock pair"},
    {"scope, off", "steady_clock pair"},
    {"group pair", "steady_clock pair"},
    {"group pair, hardware", "raw read() pair"},
    {"scope, fallback", "raw read() pair"},
    {"PAPI region", "scope"},
    {"scope, 2 threads", "scope"},
    {"10,000 paths", "10 paths"},
    {"100 siblings", "1 sibling"},
    {"page fault, ring", "page fault"},
    {"reports/paths:10000", "reports/paths:1000"},
    {"sampler/decode/members:1", "sampler/memcpy/members:1"},
    {"sampler/decode/members:2", "sampler/memcpy/members:2"},
    {"sampler/decode/members:8", "sampler/memcpy/members:8"},
};

class ratio_reporter : public benchmark::BenchmarkReporter {
public:
    bool ReportContext(const Context&) override { return true; }

    void ReportRuns(const std::vector<Run>& runs) override {
        for (const Run& run : runs) {
            const std::string& arguments = run.run_name.args;
            // CPU time is for each call on each thread, whatever the number of threads.
            if (run.aggregate_name == "median")
                medians_[run.run_name.function_name + (arguments.empty() ? "" : "/" + arguments)] =
                    run.GetAdjustedCPUTime();
        }
    }

    void Finalize() override {
        std::map<std::string, double> uncompared = medians_;
        for (const comparison& pair : comparisons) {
            if (medians_.count(pair.measured) == 0 || medians_.count(pair.against) == 0) {
                std::printf("%-24s not compared here with %s\n", pair.measured, pair.against);
                continue;
            }
            const double measured = medians_[pair.measured];
            const double against = medians_[pair.against];
            std::printf("%-24s %12.1f ns = %6.2f x %s (%.1f ns)\n", pair.measured, measured,
                        measured / against, pair.against, against);
            uncompared.erase(pair.measured);
            uncompared.erase(pair.against);
        }
        for (const auto& [name, time] : uncompared)
            std::printf("%-24s %8.1f ns\n", name.c_str(), time);
    }

private:
    std::map<std::string, double> medians_;
};

} // namespace

int main(int argc, char** argv) {
    char interleave[] = "--benchmark_enable_random_interleaving=true";
    char repetitions[] = "--benchmark_repetitions=15";
    char time[] = "--benchmark_min_time=0.05";
    std::vector<char*> arguments{argv[0], interleave, repetitions, time};
    arguments.insert(arguments.end(), argv + 1, argv + argc); // later ones win
    int count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data());
    if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 1;
    ratio_reporter reporter;
    benchmark::RunSpecifiedBenchmarks(&reporter);
}
