// A service of 150 paths on two threads: its memory over 10 million requests, and the CPU time of
// pmc's thread. bench/run sets the variables that ask for reports and a trace.
#include <pmc/pmc.hpp>

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

double resident_mib() {
    std::ifstream statm{"/proc/self/statm"};
    double pages = 0;
    statm >> pages >> pages;
    return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

/// As the scheduler has counted them, the kernel's part included.
double seconds_of_report_thread() {
    double nanoseconds = 0;
    for (const auto& thread : std::filesystem::directory_iterator{"/proc/self/task"}) {
        std::string name;
        std::ifstream{thread.path() / "comm"} >> name;
        if (name == "pmc-report") std::ifstream{thread.path() / "schedstat"} >> nanoseconds;
    }
    return nanoseconds / 1e9;
}

void work(unsigned steps) {
    for (unsigned step = 0; step < steps; ++step) pmc::keep(step);
}

/// 30 routes, each with four scopes inside.
void serve(unsigned first, unsigned requests) {
    std::vector<std::string> routes(30);
    for (std::size_t at = 0; at < routes.size(); ++at) routes[at] = "route " + std::to_string(at);
    for (unsigned request = first; request < first + requests; ++request) {
        const pmc::scope route{routes[request % routes.size()]};
        pmc::tag_call(request);
        for (const char* name : {"parse", "query", "render", "reply"}) {
            const pmc::scope part{name};
            work(request * 2654435761U >> 21);
        }
    }
}

} // namespace

int main() {
    constexpr unsigned tenth = 500'000; // of each thread's requests
    const auto began = std::chrono::steady_clock::now();
    std::thread other{[] {
        pthread_setname_np(pthread_self(), "worker");
        serve(10 * tenth, 10 * tenth);
    }};
    std::printf("MiB resident after each tenth of 10 million requests:");
    for (unsigned part = 0; part < 10; ++part) {
        serve(part * tenth, tenth);
        std::printf(" %.1f", resident_mib());
    }
    other.join();
    const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - began;
    std::printf("\nreporting for %.0f s took %.2f%% of a core; the goal is 1%%\n", passed.count(),
                100 * seconds_of_report_thread() / passed.count());
}
