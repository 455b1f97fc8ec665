// What a thread's scopes take of resident memory.
#include <pmc/detail/os/usage.hpp>
#include <pmc/pmc.hpp>

#include <sys/resource.h>
#include <sys/wait.h>

#include <cstdio>
#include <fstream>
#include <thread>

namespace {

double resident_mib() {
    std::ifstream statm{"/proc/self/statm"};
    double pages = 0;
    statm >> pages >> pages;
    return pages * static_cast<double>(pmc::detail::page_size()) / (1 << 20);
}

void make_calls(long number) {
    for (long call = 0; call < number; ++call) PMC_SCOPE("one path");
}

/// Each path gets calls from nothing to tens of microseconds, and a page fault.
void fill_paths(int paths) {
    for (int path = 0; path < paths; ++path) {
        const std::string name = "path number " + std::to_string(path);
        for (int work = 1; work <= 1 << 16; work *= 4) {
            const pmc::scope guard{name};
            for (int turn = 1; turn < work; ++turn) pmc::keep(turn);
        }
        const pmc::scope guard{name};
        pmc::detail::take_one_page_fault();
    }
}

/// Each is suspended with a scope open, as a request that waits for its socket is.
void hold_tasks(std::size_t number) {
    struct request {
        pmc::task::stretch running = pmc::task{"request"}.run();
        pmc::scope open{"read"};
        pmc::task::suspension away = running.suspend();
    };
    const double before = resident_mib();
    std::vector<std::optional<request>> waiting(number);
    for (std::optional<request>& each : waiting) each.emplace();
    const double live = resident_mib();
    for (int round = 0; round < 10; ++round)
        for (std::optional<request>& each : waiting) each.emplace();
    std::printf("%zu suspended tasks             %6.0f bytes each\n", number,
                (live - before) * (1 << 20) / static_cast<double>(number));
    std::printf("ten times as many that have ended %6.2f MiB more\n", resident_mib() - live);
}

/// 400 threads, each with a name of its own and 1,100 paths, and then a snapshot. It runs in a
/// child, which has a peak of its own.
void run_named_threads(bool all_at_once) {
    if (const pid_t child = fork(); child != 0) {
        waitpid(child, nullptr, 0);
        return;
    }
    std::vector<std::thread> threads(400);
    pthread_barrier_t all_done;
    pthread_barrier_init(&all_done, nullptr, all_at_once ? 400 : 1);
    for (std::size_t at = 0; at < threads.size(); ++at) {
        threads[at] = std::thread{[at, &all_done] {
            pthread_setname_np(pthread_self(), ("worker " + std::to_string(at)).c_str());
            for (int path = 0; path < 1100; ++path) const pmc::scope guard{std::to_string(path)};
            pthread_barrier_wait(&all_done);
        }};
        if (!all_at_once) threads[at].join();
    }
    for (std::thread& thread : threads)
        if (thread.joinable()) thread.join();
    const pmc::profile seen = pmc::snapshot();
    double calls = 0;
    for (int path = 0; path < 1100; ++path)
        calls += static_cast<double>(seen.at({std::to_string(path)}).calls);
    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    std::printf("400 named threads, %-14s %6.0f MiB at the peak; %.0f of 440000 calls kept\n",
                all_at_once ? "all at once" : "in turn", static_cast<double>(used.ru_maxrss) / 1024,
                calls);
    std::fflush(stdout);
    _exit(0);
}

} // namespace

int main() {
    pmc::options options;
    options.output = "none";
    pmc::configure(options);
    for (const bool all_at_once : {false, true}) run_named_threads(all_at_once);
    (void)resident_mib();
    const double at_start = resident_mib();
    make_calls(1'000'000);
    const double after_few = resident_mib();
    make_calls(99'000'000);
    const double after_many = resident_mib();
    fill_paths(10'000);
    std::printf("the first thread, and 10^6 calls  %6.2f MiB\n", after_few - at_start);
    std::printf("10^8 calls                        %6.2f MiB more\n", after_many - after_few);
    std::printf("10,000 paths                      %6.2f MiB more\n", resident_mib() - after_many);
    hold_tasks(100'000);
}
