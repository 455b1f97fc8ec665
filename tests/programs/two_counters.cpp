// A program and, with -DPLUGIN, its library, each with a copy of pmc. They count in software on two
// threads at once. With the argument `step`, the translator is refused its memory.
#include "counters/child.hpp"

#include <pmc/check.hpp>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

static int count_here(void (*work)()) {
    pmc::measure_options options;
    options.threads = pmc::threads::calling;
    return pmc::measure("instructions", work, options)["instructions"].value() ? 1 : 0;
}

extern "C" __attribute__((visibility("default"))) int count_in_plugin(void (*work)());

#if defined(PLUGIN)
int count_in_plugin(void (*work)()) { return count_here(work); }
#else
static std::atomic<int> stage{0};
static std::atomic<int> counted{0};
static volatile std::sig_atomic_t handled = 0;

template <int Reached, int Awaited>
static void meet() {
    stage = Reached;
    while (stage < Awaited) usleep(1000);
}

static void handle(int) { handled = handled + 1; }

int main(int, char** argv) {
    setenv("PMC_READ", "step", 1);
    if (std::strcmp(argv[1], "step") == 0)
        helpers::filter_calls({SYS_mremap}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    for (const int signal : {SIGTRAP, SIGBUS}) (void)std::signal(signal, handle);

    // The program begins, the plugin begins, the program ends and begins again, and the plugin ends
    // first. Then they race.
    std::thread other{[] {
        while (stage < 1) usleep(1000);
        counted += count_in_plugin(meet<2, 3>);
        stage = 4;
        for (int turn = 0; turn < 200; ++turn) counted += count_in_plugin([] {});
    }};
    counted += count_here(meet<1, 2>);
    counted += count_here(meet<3, 4>);
    for (int turn = 0; turn < 200; ++turn) counted += count_here([] {});
    other.join();

    for (const int signal : {SIGTRAP, SIGBUS})
        if (std::signal(signal, handle) == handle) (void)std::raise(signal);
    std::printf("counted %d of 403, handled %d\n", counted.load(), handled);
}
#endif
