// Launches a command, samples it and all that it starts, and prints the hottest functions.
//   sample_command [COMMAND [ARGUMENT]...]        the default is a short shell loop
#include <pmc/sampler.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace {

// The first event that the machine has leads: cycles, or without a PMU cpu-clock.
constexpr const char* group = "{cycles,cpu-clock,instructions,page-faults}:S";

void print_hottest(const std::map<std::string, std::size_t>& functions) {
    std::vector<std::pair<std::string, std::size_t>> rows{functions.begin(), functions.end()};
    std::sort(rows.begin(), rows.end(),
              [](const auto& one, const auto& other) { return one.second > other.second; });
    rows.resize(std::min<std::size_t>(rows.size(), 10));
    for (const auto& [name, samples] : rows) std::printf("%14zu  %s\n", samples, name.c_str());
}

void print_totals(const pmc::counts& totals) {
    for (const char* name : {"cycles", "cpu-clock", "instructions", "page-faults"}) {
        if (const auto value = totals[name].value())
            std::printf("%14" PRIu64 "  %s\n", *value, name);
        else
            std::printf("%14s  %s: %s\n", "-", name, totals[name].reason().c_str());
    }
}

// The child waits for a byte on `go`, so that the sampler is ready before the command starts.
[[noreturn]] void run_when_told(int go, char** command) {
    char byte = 0;
    if (read(go, &byte, 1) != 1) _exit(1);
    if (command[0] != nullptr)
        execvp(command[0], command);
    else
        execlp("sh", "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done", nullptr);
    std::perror("cannot run the command");
    _exit(127);
}

} // namespace

int main(int, char** arguments) {
    int go[2];
    const int child = pipe2(go, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        std::perror("cannot start a process");
        return 1;
    }
    if (child == 0) {
        close(go[1]);
        run_when_told(go[0], arguments + 1);
    }

    pmc::sampler_options options;
    options.start_at_exec = true;
    pmc::sampler sampler{group, pmc::target::process(child), options};
    if (!sampler.error().empty()) {
        std::fprintf(stderr, "cannot sample: %s\n", sampler.error().c_str());
        return 1;
    }
    if (write(go[1], "", 1) != 1) return 1;

    std::map<std::string, std::size_t> functions;
    std::size_t samples = 0;
    while (!sampler.finished()) {
        pollfd news{sampler.descriptor(), POLLIN, 0};
        poll(&news, 1, -1);
        // A process's addresses are named at once, as its modules can be seen only while it lives.
        samples += sampler.drain([&](const pmc::sample& sample) {
            ++functions[pmc::function_at(sample.ip(), sample.process())];
        });
    }
    int status = 0;
    waitpid(child, &status, 0);

    std::printf("%zu samples, %" PRIu64 " lost; the hottest functions:\n", samples, sampler.lost());
    print_hottest(functions);
    std::printf("in all:\n");
    print_totals(sampler.totals());
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
