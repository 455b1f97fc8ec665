// usage: as_silicon PROGRAM [ARG]...
// Runs a program on the emulated PMU while that misbehaves as silicon does. This file has what the
// rest of a machine does to the program; silicon_overlay.cpp has what happens inside it.
#include "support/rival.hpp"

#include <linux/perf_event.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace {

/// Pins an event to the CPU, as the NMI watchdog does. It takes a general counter.
bool start_watchdog() {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_HARDWARE;
    attributes.config = PERF_COUNT_HW_INSTRUCTIONS;
    attributes.pinned = 1;
    return syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC) >= 0;
}

} // namespace

int main(int count, char** arguments) {
    if (count < 2 || !start_watchdog()) {
        std::fputs("as_silicon needs a program to run, a PMU, and root\n", stderr);
        return 2;
    }
    // As at a migration, the program's events leave the PMU and come back, at any instruction.
    const support::rival other{std::chrono::milliseconds{4}};
    setenv("PMC_TEST_SILICON", "1", 1);
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, arguments[1], nullptr, nullptr, arguments + 1, environ) != 0 ||
        waitpid(child, &status, 0) != child) {
        std::fprintf(stderr, "as_silicon cannot run %s\n", arguments[1]);
        return 2;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
