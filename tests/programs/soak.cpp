// Thread churn, forks and snapshots at once, for as many seconds as its argument says.
// It fails if a call or a page fault goes missing, a sum goes back, or resources pile up.
#include <pmc/detail/base/text.hpp>
#include <pmc/pmc.hpp>

#include "../support/loads.hpp"

#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

std::atomic<bool> done{false};
std::atomic<std::uint64_t> failures{0};

void expect(bool condition, const char* what) {
    if (condition) return;
    std::fprintf(stderr, "failed: %s\n", what);
    ++failures;
}

void work() {
    support::fresh_pages pages{5};
    PMC_SCOPE("work");
    for (int turn = 0; turn < 100; ++turn) const pmc::scope step{turn % 2 == 0 ? "even" : "odd"};
    pages.touch(5);
}

std::uint64_t churn_threads() {
    std::uint64_t started = 0;
    while (!done) {
        std::thread batch[8];
        for (std::thread& thread : batch) thread = std::thread{work};
        for (std::thread& thread : batch) thread.join();
        started += 8;
    }
    return started;
}

std::uint64_t fork_children() {
    std::uint64_t forks = 0;
    for (; !done; ++forks) {
        PMC_SCOPE("fork");
        const pid_t child = fork();
        if (child == 0) {
            work();
            _exit(pmc::snapshot().at({"work"}).calls == 1 ? 0 : 1);
        }
        int status = -1;
        expect(waitpid(child, &status, 0) == child && status == 0, "a child counts its own work");
    }
    return forks;
}

std::uint64_t take_snapshots() {
    std::uint64_t taken = 0;
    for (pmc::scope_counts last; !done; ++taken) {
        const pmc::scope_counts now = pmc::snapshot().at({"work"});
        expect(now.calls >= last.calls, "calls never go back");
        expect(now.total["wall-time"].raw() >= last.total["wall-time"].raw(), "sums never go back");
        expect(now.total["page-faults"].raw() >= 5 * now.calls, "no fault is missing");
        last = now;
    }
    return taken;
}

long descriptors() {
    const std::filesystem::directory_iterator listing{"/proc/self/fd"};
    return std::distance(begin(listing), end(listing));
}

long resident_pages() {
    std::ifstream statm{"/proc/self/statm"};
    long pages = 0;
    statm >> pages >> pages;
    return pages;
}

} // namespace

int main(int argc, char** argv) {
    const std::chrono::milliseconds half{500 * (argc > 1 ? std::strtol(argv[1], nullptr, 10) : 2)};
    const long descriptors_before = descriptors();
    std::uint64_t threads = 0;
    std::uint64_t forks = 0;
    std::uint64_t snapshots = 0;
    std::thread drivers[] = {std::thread{[&] { threads = churn_threads(); }},
                             std::thread{[&] { forks = fork_children(); }},
                             std::thread{[&] { snapshots = take_snapshots(); }}};
    std::this_thread::sleep_for(half);
    const long halfway = resident_pages();
    std::this_thread::sleep_for(half);
    done = true;
    for (std::thread& driver : drivers) driver.join();

    const pmc::profile seen = pmc::snapshot();
    expect(seen.at({"work"}).calls == threads, "every thread's call is kept");
    expect(seen.at({"work", "odd"}).calls == 50 * threads, "every inner call is kept");
    expect(seen.at({"fork"}).calls == forks, "the parent's calls are untouched");
    expect(descriptors() == descriptors_before, "descriptors return");
    expect(resident_pages() < halfway + 1024, "memory is level");
    std::puts(pmc::detail::concat({threads, " threads, ", forks, " forks, ", snapshots,
                                   " snapshots; resident pages ", halfway, " halfway and ",
                                   resident_pages(), " at the end; ", failures.load(), " failures"})
                  .c_str());
    return failures == 0 ? 0 : 1;
}
