// What scopes add to a thread's context switches: the CPU time of a round trip through pipes.
#include <pmc/pmc.hpp>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <thread>

namespace {

enum use { never, once, each_trip, uses };

constexpr int trips = 2000;

void pass_bytes(int from, int to, bool goes_first, use scopes) {
    const auto pass = [&] {
        char byte = 0;
        if (goes_first && write(to, &byte, 1) != 1) std::abort();
        if (read(from, &byte, 1) != 1) std::abort();
        if (!goes_first && write(to, &byte, 1) != 1) std::abort();
    };
    for (int trip = 0; trip < trips; ++trip) {
        std::optional<pmc::scope> guard;
        if (scopes == each_trip) guard.emplace("trip");
        pass();
    }
}

/// In seconds, without the threads' first scopes.
double time_trips(use scopes) {
    int there[2];
    int back[2];
    if (pipe(there) != 0 || pipe(back) != 0) std::abort();
    double took[2] = {};
    const auto run = [&](int from, int to, int side) {
        if (scopes != never) PMC_SCOPE("once");
        timespec start{};
        timespec end{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        pass_bytes(from, to, side == 0, scopes);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        took[side] = static_cast<double>(end.tv_sec - start.tv_sec) +
                     static_cast<double>(end.tv_nsec - start.tv_nsec) / 1e9;
    };
    std::thread caller{run, back[0], there[1], 0};
    std::thread{run, there[0], back[1], 1}.join();
    caller.join();
    for (const int end : {there[0], there[1], back[0], back[1]}) close(end);
    return took[0] + took[1];
}

} // namespace

int main() {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    for (const char* events : {"", "task-clock,page-faults", "wall-time"}) {
        pmc::options options;
        options.events = events;
        options.output = "none";
        pmc::configure(options);
        constexpr int rounds = 21;
        double times[uses][rounds];
        for (int round = 0; round < rounds; ++round)
            for (const use scopes : {never, once, each_trip})
                times[scopes][round] = time_trips(scopes);
        for (auto& each : times) std::sort(std::begin(each), std::end(each));
        const double base = times[never][rounds / 2];
        std::printf("%-23s no scope %5.0f ns; one scope long ago %.2f times that; each trip %.2f\n",
                    *events == '\0' ? "the default events" : events, base / trips * 1e9,
                    times[once][rounds / 2] / base, times[each_trip][rounds / 2] / base);
    }
}
