// Checks pmc against this machine's PMU, in a few seconds. Please paste the output into a bug
// report if it finds a wrong count. It holds no host or user name.
//
//     g++ -std=c++17 -O2 -pthread -Iinclude examples/self_test.cpp -o self_test && ./self_test
//
// The exit status is 1 if a count is wrong, and otherwise 0.
#include <pmc/pmc.hpp>

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

namespace self_test {

/// What the checks do to the machine. pmc's own tests put a scripted PMU here.
struct machine {
    std::function<void(std::uint64_t)> execute; // so many instructions, an even number
    std::function<void(std::size_t)> move_to;   // the nth of the CPUs that may be used
    std::size_t cpus;
};

inline double nanoseconds_on(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

template <class Counters, class Work>
auto counts_over(const Counters& counters, const Work& work) {
    const auto start = counters.read();
    work();
    return counters.read() - start;
}

inline void configure(const char* events, const char* read) {
    pmc::options options;
    options.events = events;
    options.read = read;
    options.output = "none";
    pmc::configure(options);
}

class checks {
public:
    checks(machine under_test, std::FILE* out) : machine_(std::move(under_test)), out_(out) {}

    int run() {
        configure("off", "");
        std::fprintf(out_, "pmc %d.%d.%d self-test\n\n%s\n", PMC_VERSION_MAJOR, PMC_VERSION_MINOR,
                     PMC_VERSION_PATCH, pmc::diagnose().c_str());
        const pmc::count probe = counts_over(pmc::event_set{"instructions"}, [] {})["instructions"];
        const bool has_pmu = probe.quality() != pmc::quality::unavailable && machine_.execute;
        for (const char* read : {"", "syscall"}) {
            std::fprintf(out_, "PMC_READ=%s\n", read);
            configure("off", read);
            check_software_events();
            if (has_pmu) check_hardware_events(read);
            time_a_scope(read);
        }
        if (has_pmu) compare_with_read();
        configure("off", "");

        if (wrong_ != 0)
            std::fprintf(out_, "\nVerdict: WRONG COUNTS in %d checks.\n", wrong_);
        else if (!has_pmu)
            std::fprintf(out_, "\nVerdict: NOTHING TO TEST, beyond software events. Cause: %s.\n",
                         machine_.execute ? probe.reason().c_str()
                                          : "the known loop is for x86-64 and arm64 only");
        else if (unsure_ != 0)
            std::fprintf(out_, "\nVerdict: no wrong count, but UNSURE of %d checks.\n", unsure_);
        else
            std::fprintf(out_, "\nVerdict: ALL RIGHT.\n");
        return wrong_ == 0 ? 0 : 1;
    }

private:
    static constexpr std::uint64_t loop = 2'000'000;

    /// A count, the truth, and how far apart they may be.
    struct trial {
        pmc::count found;
        double truth;
        double tolerance;

        [[nodiscard]] double error() const {
            return std::abs(static_cast<double>(found.value().value_or(0)) - truth) / tolerance;
        }
    };

    /// Each interrupt adds an instruction on some CPUs, and the reads add their own.
    static trial of_instructions(const pmc::count& found, std::uint64_t truth) {
        return {found, static_cast<double>(truth), static_cast<double>(truth) / 1000 + 5000};
    }

    void judge(const char* what, const trial& result, pmc::quality expected = pmc::quality::exact) {
        const bool sure =
            result.found.quality() == pmc::quality::exact || result.found.quality() == expected;
        const bool wrong = sure && result.error() > 1;
        unsure_ += sure ? 0 : 1;
        wrong_ += wrong ? 1 : 0;
        std::fprintf(out_, "  %-6s %-28s %-9s ",
                     wrong  ? "WRONG"
                     : sure ? "ok"
                            : "UNSURE",
                     what, pmc::to_string(result.found.source()));
        if (sure)
            std::fprintf(out_, "%.0f, expected %.0f +- %.0f\n",
                         static_cast<double>(result.found.value().value_or(0)), result.truth,
                         result.tolerance);
        else
            std::fprintf(out_, "%s\n", result.found.reason().c_str());
    }

    /// For what a busy machine can spoil now and then.
    static trial best_of_three(const std::function<trial()>& attempt) {
        trial best = attempt();
        for (int turn = 1; turn < 3 && best.error() > 1; ++turn) best = attempt();
        return best;
    }

    /// A wrong count if there is one, or else one that is not exact, or else the least accurate.
    static trial worst_of(const std::vector<trial>& trials) {
        const auto badness = [](const trial& next) {
            return next.found.quality() == pmc::quality::exact ? next.error() : 1;
        };
        return *std::max_element(
            trials.begin(), trials.end(),
            [&](const trial& one, const trial& other) { return badness(one) < badness(other); });
    }

    void check_software_events() {
        const pmc::event_set set{"page-faults,task-clock"};
        judge("500 fresh pages", best_of_three([&] {
                  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
                  void* memory = mmap(nullptr, 500 * page, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                  if (memory == MAP_FAILED) return trial{{}, 500, 2};
                  madvise(memory, 500 * page, MADV_NOHUGEPAGE);
                  const pmc::counts counts = counts_over(set, [&] {
                      for (std::size_t at = 0; at < 500; ++at)
                          static_cast<volatile char*>(memory)[at * page] = 1;
                  });
                  munmap(memory, 500 * page);
                  return trial{counts["page-faults"], 500, 2};
              }));
        judge("wall-time of a sleep", best_of_three([&] {
                  const auto now = [] { return nanoseconds_on(CLOCK_MONOTONIC_RAW); };
                  double least = 0;
                  const double start = now();
                  const pmc::counts counts = counts_over(set, [&] {
                      least = now();
                      usleep(20'000);
                      least = now() - least;
                  });
                  const double most = now() - start;
                  return trial{counts["wall-time"], (least + most) / 2,
                               (most - least) / 2 + most / 200};
              }));
        judge("task-clock around a sleep", best_of_three([&] {
                  const pmc::counts counts = counts_over(set, [] {
                      const double end = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) + 1e7;
                      usleep(20'000);
                      while (nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
                      }
                  });
                  return trial{counts["task-clock"], 1e7,
                               5e6}; // only task-clock includes stolen time
              }));
    }

    void check_hardware_events(const char* read) {
        check_groups();
        check_multiplexing();
        configure("instructions", read);
        judge("scopes, with migrations", best_of_three([&] {
                  pmc::reset();
                  for (std::size_t turn = 0; turn < 20; ++turn) {
                      PMC_SCOPE("outer");
                      machine_.move_to(turn * machine_.cpus / 20);
                      PMC_SCOPE("inner");
                      machine_.execute(loop);
                  }
                  return of_instructions(pmc::snapshot().at({"outer"}).total["instructions"],
                                         20 * loop);
              }));
        configure("off", read);
    }

    void check_groups() {
        const pmc::group<pmc::instructions> group;
        const auto try_loop = [&](std::uint64_t instructions,
                                  const std::function<void()>& between) {
            const auto counts = counts_over(group, [&] {
                machine_.execute(instructions / 2);
                between();
                machine_.execute(instructions / 2);
            });
            return of_instructions(counts.get<pmc::instructions>(), instructions);
        };
        judge("a known loop", best_of_three([&] { return try_loop(loop, [] {}); }));

        std::vector<trial> trials;
        trials.reserve(200);
        for (int turn = 0; turn < 200; ++turn)
            trials.push_back(try_loop(loop / 20, [] { usleep(50); }));
        judge("worst of 200 sleeps", worst_of(trials));

        if (machine_.cpus < 2)
            return (void)std::fprintf(out_, "  -      migrations need two CPUs\n");
        trials.clear();
        for (std::size_t cpu = 0; cpu < machine_.cpus; ++cpu) {
            trials.push_back(try_loop(loop, [&] { machine_.move_to(cpu); }));
            trials.push_back(try_loop(loop, [&] { machine_.move_to(0); }));
        }
        judge("worst of all migrations", worst_of(trials));
    }

    /// With more events than counters, the kernel rotates them and pmc scales the counts.
    void check_multiplexing() {
        std::string events = "instructions";
        for (std::size_t more = std::min<std::size_t>(pmc::usable_counters().value_or(0) + 2, 60);
             more > 0; --more)
            events += ",instructions";
        const pmc::event_set set{events};
        machine_.move_to(0); // scaling assumes a steady pace
        const auto attempt = [&] {
            const pmc::counts counts = counts_over(set, [&] {
                for (int turn = 0; turn < 200; ++turn) machine_.execute(loop);
            });
            return trial{counts["instructions"], 200 * loop, 0.15 * 200 * loop};
        };
        judge("multiplexed", best_of_three(attempt), pmc::quality::scaled);
    }

    /// Two counters of cycles, one read each way, over the same loop.
    void compare_with_read() {
        configure("off", "syscall");
        const pmc::group<pmc::cycles> by_read;
        configure("off", "");
        const pmc::group<pmc::cycles> usual;
        std::fprintf(out_, "Both\n");
        judge("cycles against read()", best_of_three([&] {
                  pmc::count inner;
                  const pmc::count outer = counts_over(by_read, [&] {
                                               inner = counts_over(usual, [&] {
                                                           machine_.execute(10 * loop);
                                                       }).get<pmc::cycles>();
                                           }).get<pmc::cycles>();
                  const auto truth = static_cast<double>(outer.raw());
                  return trial{outer.quality() == pmc::quality::exact ? inner : outer, truth,
                               truth / 20 + 1};
              }));
    }

    void time_a_scope(const char* read) {
        configure("", read);
        double least = HUGE_VAL;
        const double end = nanoseconds_on(CLOCK_MONOTONIC) + 3e7;
        for (int round = 0; round < 2 || nanoseconds_on(CLOCK_MONOTONIC) < end; ++round) {
            const double start = nanoseconds_on(CLOCK_MONOTONIC);
            for (int turn = 0; turn < 500; ++turn) PMC_SCOPE("empty");
            least = std::min(least, (nanoseconds_on(CLOCK_MONOTONIC) - start) / 500);
        }
        configure("off", read);
        std::fprintf(out_, "  An empty scope with the default events takes %.0f ns.\n", least);
    }

    machine machine_;
    std::FILE* out_;
    int wrong_ = 0;
    int unsure_ = 0;
};

inline machine this_machine() {
    cpu_set_t allowed;
    std::vector<std::size_t> cpus;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu)
            if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    machine real{nullptr, nullptr, cpus.size()};
    real.move_to = [cpus](std::size_t nth) {
        cpu_set_t one;
        CPU_ZERO(&one);
        if (nth < cpus.size()) CPU_SET(cpus[nth], &one);
        sched_setaffinity(0, sizeof one, &one);
    };
#if defined(__x86_64__)
    real.execute = [](std::uint64_t left) {
        asm volatile("1: sub $2, %0; jnz 1b" : "+r"(left) : : "cc");
    };
#elif defined(__aarch64__)
    real.execute = [](std::uint64_t left) {
        asm volatile("1: subs %0, %0, #2; b.ne 1b" : "+r"(left) : : "cc");
    };
#endif
    return real;
}

} // namespace self_test

#if !defined(SELF_TEST_WITHOUT_MAIN)
int main() { return self_test::checks{self_test::this_machine(), stdout}.run(); }
#endif
