// Launches a command, samples its first thread, and prints the hottest addresses.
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

namespace {

// The first event that the machine has leads: cycles, or without a PMU cpu-clock.
constexpr const char* group = "{cycles,cpu-clock,instructions,page-faults}:S";

// Names an address as file+offset, which works only while the process lives.
std::string locate(int process, std::uint64_t ip) {
    char place[4200] = "[unknown]";
    std::FILE* maps = std::fopen(("/proc/" + std::to_string(process) + "/maps").c_str(), "re");
    if (maps == nullptr) return place;
    for (char line[4200]; std::fgets(line, sizeof line, maps) != nullptr;) {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        std::uint64_t offset = 0;
        char file[4096] = "[anonymous]";
        std::sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %4095[^\n]", &start,
                    &end, &offset, file);
        if (ip >= start && ip < end)
            std::snprintf(place, sizeof place, "%s+0x%" PRIx64, file, ip - start + offset);
    }
    std::fclose(maps);
    return place;
}

struct hot_spot {
    std::string place;
    std::size_t samples = 0;
};

void print_hottest(const std::map<std::uint64_t, hot_spot>& spots) {
    std::vector<hot_spot> rows;
    rows.reserve(spots.size());
    for (const auto& spot : spots) rows.push_back(spot.second);
    std::sort(rows.begin(), rows.end(), [](const hot_spot& one, const hot_spot& other) {
        return one.samples > other.samples;
    });
    rows.resize(std::min<std::size_t>(rows.size(), 10));
    for (const hot_spot& row : rows) std::printf("%14zu  %s\n", row.samples, row.place.c_str());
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

    std::map<std::uint64_t, hot_spot> spots;
    std::size_t samples = 0;
    while (!sampler.finished()) {
        pollfd news{sampler.descriptor(), POLLIN, 0};
        poll(&news, 1, -1);
        samples += sampler.drain([&](const pmc::sample& sample) {
            hot_spot& spot = spots[sample.ip()];
            if (spot.samples++ == 0) spot.place = locate(sample.process(), sample.ip());
        });
    }
    int status = 0;
    waitpid(child, &status, 0);

    std::printf("%zu samples, %" PRIu64 " lost; the hottest addresses:\n", samples, sampler.lost());
    print_hottest(spots);
    std::printf("in all:\n");
    print_totals(sampler.totals());
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
