// What counting instructions in software costs on four real workloads, beside a native run.
// With --native it only times them, which bench/run uses to get callgrind's figures.
#include "model/workloads.hpp"

#include <pmc/check.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

double cpu_milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

template <class Work>
double time_of(const Work& work) {
    const double start = cpu_milliseconds();
    pmc::keep(work());
    return cpu_milliseconds() - start;
}

constexpr const char* steady_events =
    "steady-instructions,allocations,allocated-bytes,peak-heap,system-calls";

/// The least of five rounds. The counted time is all of measure(), translating included.
void compare(const char* name, bool native_only, const workloads::work& work) {
    double native = std::min(time_of(work), time_of(work));
    if (native_only) return (void)std::printf("%s %f\n", name, native);
    double counted = 1e9;
    double steady = 1e9;
    std::uint64_t instructions = 0;
    for (int round = 0; round < 5; ++round) {
        native = std::min(native, time_of(work));
        counted = std::min(counted, time_of([&] {
                               const pmc::counts found = pmc::measure("instructions", work);
                               return instructions = found["instructions"].value().value_or(0);
                           }));
        steady = std::min(steady, time_of([&] { return pmc::measure(steady_events, work); }));
    }
    std::printf("%s %f %f %llu %f\n", name, native, counted,
                static_cast<unsigned long long>(instructions), steady);
}

void time_small_check(const char* budget) {
    const auto check = [&] {
        return static_cast<bool>(pmc::check(budget, [] { return std::to_string(1e9).size(); }));
    };
    const double first = time_of(check);
    double later = first;
    for (int round = 0; round < 20; ++round) later = std::min(later, time_of(check));
    (void)std::fprintf(stderr, "a small check of %-28s %5.2f ms; the first takes %5.2f\n", budget,
                       later, first);
}

} // namespace

int main(int argc, char**) try {
    const bool native_only = argc > 1;
    setenv("PMC_READ", "step", 1); // even beside a PMU
    if (!native_only) {
        time_small_check("instructions < 1M");
        time_small_check("steady-instructions < 1M");
    }
    for (const workloads::workload& each : workloads::for_speed())
        compare(each.name, native_only, each.prepare());
} catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return 1;
}
