// Scopes for PMC_SAMPLE to sample, for programs_test.py: scopes SCENARIO [PLUGIN]...
#include "work.hpp"

#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <dlfcn.h>
#include <sys/wait.h>

#include <cstdio>
#include <map>
#include <random>
#include <thread>

namespace {

// The loops are alike and aligned, so their times go by their lengths.
volatile int last_run = 0;
[[gnu::noinline, gnu::aligned(64)]] void three(std::uint64_t length) {
    support::known_loop(3 * length);
    last_run = 3;
}
[[gnu::noinline, gnu::aligned(64)]] void one(std::uint64_t length) {
    support::known_loop(length);
    last_run = 1;
}
[[gnu::noinline]] void early(long microseconds) {
    spin_for(microseconds);
    last_run = 4;
}
[[gnu::noinline]] void late(long microseconds) {
    spin_for(microseconds);
    last_run = 5;
}
[[gnu::noinline, gnu::aligned(64)]] void elsewhere(std::uint64_t length) {
    support::known_loop(length);
    last_run = 2;
}

long cpu_milliseconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

/// Calls that are shorter than the time between two samples, on threads that start late.
void shares() {
    for (unsigned seed = 1; seed <= 4; ++seed)
        std::thread{[seed] {
            std::minstd_rand random{seed};
            while (cpu_milliseconds() < 500) {
                const std::uint64_t length = 50'000 + random() % 50'000;
                PMC_SCOPE("outer");
                {
                    PMC_SCOPE("mixed");
                    three(length);
                    one(length);
                }
                elsewhere(length);
            }
        }}.join();
}

void long_call() {
    PMC_SCOPE("long");
    early(200'000);
    late(600'000);
}

void empty_scopes() {
    PMC_SCOPE("loop");
    while (cpu_milliseconds() < 200)
        for (int turn = 0; turn < 100'000; ++turn) PMC_SCOPE("empty");
}

void faults() {
    for (int call = 0; call < 200; ++call) {
        support::fresh_pages pages{10};
        PMC_SCOPE("ten pages");
        pages.touch(10);
        one(100'000);
    }
}

void restarts() {
    {
        PMC_SCOPE("unsampled");
        early(20'000);
    }
    pmc::options options;
    options.sample = "cpu-clock/period=200000/";
    pmc::configure(options);
    const auto work = [](void (*function)(long)) {
        PMC_SCOPE("work");
        function(20'000);
    };
    work(early);
    pmc::reset();
    work(late);
    if (fork() != 0) {
        wait(nullptr);
        return;
    }
    work(early);
    pmc::write_report(pmc::snapshot(), "json:child.json");
    _exit(0);
}

void tasks() {
    const pmc::task request{"request"};
    std::thread{[request] {
        PMC_SCOPE("pool");
        early(20'000);
        const auto running = request.run();
        late(20'000);
    }}.join();
}

/// Each plugin gets the address of the one before it, and all are gone before the scope ends.
void plugins(char** paths) {
    PMC_SCOPE("plugins");
    for (; *paths != nullptr; ++paths) {
        void* plugin = dlopen(*paths, RTLD_NOW);
        reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
        dlclose(plugin);
    }
}

} // namespace

int main(int, char** arguments) {
    const std::map<std::string, void (*)()> scenarios{{"shares", shares},      {"long", long_call},
                                                      {"empty", empty_scopes}, {"faults", faults},
                                                      {"restarts", restarts},  {"tasks", tasks}};
    if (scenarios.count(arguments[1]) != 0)
        scenarios.at(arguments[1])();
    else
        plugins(arguments + 2);
}
