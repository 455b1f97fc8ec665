// Runs the workloads for judge.py, and prints a line of JSON for each.
//
// usage: model counts          times, and all that the model counts
//        model callgrind       the workloads for judging, once each, under callgrind
//        model steady SEED     estimated-cycles, in an order and on a heap that SEED gives
//        model memory MIB      the memory that the model needs for a buffer of that size
#include "workloads.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/software/software_counter.hpp>

#include <sys/resource.h>
#include <valgrind/callgrind.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>

namespace {

using std::uint64_t;
using workloads::workload;

template <class Work>
double milliseconds_of(const Work& work) {
    const uint64_t start = pmc::detail::read_system_clock(CLOCK_THREAD_CPUTIME_ID);
    pmc::keep(work());
    return static_cast<double>(pmc::detail::read_system_clock(CLOCK_THREAD_CPUTIME_ID) - start) /
           1e6;
}

template <class Work>
double least_milliseconds(int rounds, const Work& work) {
    double least = 1e9;
    for (int round = 0; round < rounds; ++round) least = std::min(least, milliseconds_of(work));
    return least;
}

uint64_t measured(const char* event, const workloads::work& work) {
    return pmc::measure(event, work)[event].value().value();
}

/// What has a price, as [count, hundredths of a cycle] in the order of costs.hpp.
std::string priced_counts(workloads::work work) {
    using namespace pmc::detail;
    translated_call call{translated_events, find_known_functions()};
    call.run({[](void* each) { pmc::keep((*static_cast<workloads::work*>(each))()); }, &work});
    std::string list;
    for (const auto& each : event_prices)
        list += concat({",[", call.result().counts[each.of], ",", each.hundredths, "]"});
    const model_counts total = call.code()->simulation->total();
    for (const auto& each : model_prices)
        list += concat({",[", total.of[each.of], ",", each.hundredths, "]"});
    return '[' + list.substr(1) + ']';
}

/// The counted times are all of measure(), translating included.
void print_counts(const workload& each, bool is_for_fitting, bool is_for_speed) {
    const workloads::work work = each.prepare();
    const double native = least_milliseconds(9, work);
    std::printf(R"({"name":"%s","fitted":%d,"native":%f,"instructions":%s,"priced":%s)", each.name,
                static_cast<int>(is_for_fitting), native,
                std::to_string(measured("instructions", work)).c_str(),
                priced_counts(work).c_str());
    for (const char* event : {"instructions", "estimated-cycles"})
        if (is_for_speed)
            std::printf(R"(,"time of %s":%f)", event,
                        least_milliseconds(5, [&] { return measured(event, work); }));
    std::puts("}");
}

void run_under_callgrind(const workload& each, int more_rounds) {
    const workloads::work work = each.prepare();
    pmc::keep(work());
    CALLGRIND_START_INSTRUMENTATION;
    CALLGRIND_ZERO_STATS;
    double time = milliseconds_of(work);
    CALLGRIND_DUMP_STATS_AT(each.name);
    time = std::min(time, least_milliseconds(more_rounds, work));
    CALLGRIND_STOP_INSTRUMENTATION;
    std::printf("{\"name\":\"%s\",\"time\":%f}\n", each.name, time);
}

void print_steadiness(unsigned seed) {
    std::mt19937 random{seed};
    std::vector<workload> all = workloads::for_steadiness();
    std::shuffle(all.begin(), all.end(), random);
    std::vector<std::string> clutter(seed % 4 == 0 ? 1 : 10U << seed % 4 * 3);
    for (const workload& each : all) {
        for (std::size_t change = 0; change < clutter.size(); ++change)
            std::string(random() % 2 == 0 ? 0 : random() % 300, ' ')
                .swap(clutter[random() % clutter.size()]);
        const workloads::work work = each.prepare();
        std::printf("{\"name\":\"%s\",\"cycles\":%s}\n", each.name,
                    std::to_string(measured("estimated-cycles", work)).c_str());
    }
}

void print_memory(std::size_t mebibytes) {
    const auto peak = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_maxrss;
    };
    const std::vector<char> buffer(mebibytes << 20, 1);
    measured("simulated-llc-misses", [] { return 0; });
    const long before = peak();
    const uint64_t misses = measured("simulated-llc-misses", [&] {
        uint64_t sum = 0;
        for (std::size_t at = 0; at < buffer.size(); at += 64) sum += buffer[at] != 0 ? 1U : 0U;
        return sum;
    });
    std::printf("{\"grown\":%ld,\"misses\":%s}\n", (peak() - before) << 10,
                std::to_string(misses).c_str());
}

} // namespace

int main(int count, char** arguments) try {
    const std::string mode = count > 1 ? arguments[1] : "";
    const auto number = static_cast<unsigned>(count > 2 ? std::stoul(arguments[2]) : 0);
    setenv("PMC_READ", "step", 1); // even beside a PMU
    if (mode == "counts") {
        std::thread{[] {}}.join(); // or the C library would leave out the `lock` in a mutex
        for (const workload& each : workloads::for_fitting()) print_counts(each, true, false);
        for (const workload& each : workloads::for_speed()) print_counts(each, false, true);
        for (const workload& each : workloads::for_judging()) print_counts(each, false, false);
    } else if (mode == "callgrind") {
        for (const workload& each : workloads::for_speed()) run_under_callgrind(each, 2);
        for (const workload& each : workloads::for_judging()) run_under_callgrind(each, 0);
    } else if (mode == "steady") {
        print_steadiness(number);
    } else if (mode == "memory") {
        print_memory(number);
    } else {
        return 2;
    }
} catch (const std::exception& error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
