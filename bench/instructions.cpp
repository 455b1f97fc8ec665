// Instructions executed for an empty region, the kernel's included. For the emulated machine,
// whose clock advances 2 ns with each instruction.
#include "raw_group.hpp"

#include <pmc/pmc.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

constexpr int calls = 200;

/// The least of several rounds, since some contain a timer interrupt.
template <class Region>
[[gnu::noinline]] double instructions_in(const Region& region) {
    auto least = std::chrono::nanoseconds::max();
    for (int round = 0; round < 20; ++round) {
        const auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < calls; ++call) region();
        least = std::min(least, std::chrono::steady_clock::now() - start);
    }
    return static_cast<double>(least.count()) / 2 / calls;
}

template <class Region>
double print(const char* what, const Region& region, double compared_with = 0) {
    const double found =
        instructions_in(region) - instructions_in([] { pmc::detail::compiler_barrier(); });
    std::printf("%-42s %6.0f instructions", what, found);
    if (compared_with != 0) std::printf(" = %.2f x raw read() pair", found / compared_with);
    std::printf("\n");
    return found;
}

void print_scope(const char* what, const char* events, const char* read, double raw) {
    pmc::options options;
    options.events = events;
    options.read = read;
    options.output = "none";
    pmc::configure(options);
    print(
        what, [] { PMC_SCOPE("empty"); }, raw);
}

double print_raw_pair() {
    const raw_group group{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES};
    return print("raw read() pair", [&] { return group.read() && group.read(); });
}

void print_group_pair(double raw) {
    const pmc::group<pmc::instructions, pmc::cycles> group;
    const auto read_twice = [&] {
        const auto start = group.read();
        const auto counts = group.read() - start;
        pmc::keep(counts.get<pmc::instructions>().value());
        pmc::keep(counts.get<pmc::cycles>().value());
    };
    print("group<instructions, cycles>, both values", read_twice, raw);
}

} // namespace

int main() {
    const double raw = print_raw_pair();
    print_group_pair(raw);
    print_scope("scope, instructions and cycles", "instructions,cycles", "", raw);
    print_scope("scope, 4 registers and the ring",
                "instructions,cycles,r08,r11,task-clock,faults,cs", "", raw);
    print_scope("scope, instructions and cycles by read()", "instructions,cycles", "syscall", raw);
    print_scope("scope, off", "off", "", 0);
}
