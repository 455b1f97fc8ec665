// Counting a CPU, another thread or a process, and the PMUs that are not the core's.
#include "events/trees.hpp"
#include "helpers.hpp"

#include <sched.h>

#include <future>
#include <thread>

namespace targets_test {
using namespace helpers;

/// A thread that takes some faults when it is told to.
class worker {
public:
    explicit worker(std::size_t faults)
        : thread_([this, faults] {
              id_.set_value(static_cast<int>(syscall(SYS_gettid)));
              go_.get_future().wait();
              take_faults(faults);
              support::known_loop(1'000'000);
          }) {}

    int id() { return id_.get_future().get(); }

    void run() {
        go_.set_value();
        thread_.join();
    }

private:
    std::promise<int> id_;
    std::promise<void> go_;
    std::thread thread_;
};

bool may_count_kernel() { return geteuid() == 0 || pmc::detail::paranoid_level() <= 1; }
bool may_count_cpus() { return geteuid() == 0 || pmc::detail::paranoid_level() <= 0; }

TEST_CASE("a thread target counts that thread alone, also after it has ended") {
    SKIP_UNLESS(support::has_perf());
    worker other{300};
    const pmc::event_set set{"page-faults,instructions", pmc::target::thread(other.id())};
    const pmc::counts counts = counts_over(set, [&] {
        take_faults(1000);
        other.run();
    });
    CHECK(counts["page-faults"].source() == source::read);
    CHECK(exact_value(counts["page-faults"]) >= 300);
    CHECK(exact_value(counts["page-faults"]) < 1000);
    if (support::has_pmu()) CHECK(counts["instructions"].value() >= 1'990'000U);
}

TEST_CASE("a process target counts the threads that it has, and those that it starts") {
    SKIP_UNLESS(support::has_perf());
    worker early{400};
    const pmc::event_set set{"page-faults", pmc::target::process(getpid())};
    const pmc::counts counts = counts_over(set, [&] {
        take_faults(400);
        early.run();
        worker{400}.run();
    });
    CHECK(exact_value(counts["page-faults"]) >= 1200);
    CHECK(exact_value(counts["page-faults"]) < 1600);
}

TEST_CASE("a target that does not exist is named") {
    SKIP_UNLESS(support::has_perf());
    constexpr int beyond_any_id = 1 << 30;
    for (const pmc::target whom :
         {pmc::target::thread(beyond_any_id), pmc::target::process(beyond_any_id)})
        CHECK(is_refused(counts_over(pmc::event_set{"page-faults", whom}, [] {})["page-faults"],
                         "1073741824 has gone"));
}

TEST_CASE("a CPU target counts what runs there, or says which level would allow it") {
    SKIP_UNLESS(support::has_perf());
    pmc::count faults;
    std::thread{[&] {
        const int cpu = sched_getcpu();
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(static_cast<std::size_t>(cpu), &only);
        CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
        const pmc::event_set set{"page-faults", pmc::target::cpu(cpu)};
        faults = counts_over(set, [] { take_faults(200); })["page-faults"];
    }}.join();
    if (may_count_cpus())
        CHECK(faults.value() >= 200U);
    else
        CHECK(is_refused(faults, "kernel.perf_event_paranoid=0"));
}

TEST_CASE("msr/tsc/ counts the thread's time on the CPU, or says which level would allow it") {
    SKIP_UNLESS(support::has_perf() && access("/sys/bus/event_source/devices/msr", F_OK) == 0);
    const pmc::event_set set{"minor-faults,msr/tsc/"};
    const u64 earliest = pmc::detail::read_cycle_clock();
    const pmc::counts counts = counts_over(set, [] {
        spin_for(2);
        take_faults(10);
    });
    const u64 longest = pmc::detail::read_cycle_clock() - earliest;
    CHECK(counts["minor-faults"].value() >= 10U);
    if (may_count_kernel()) {
        CHECK(exact_value(counts["msr/tsc/"]) > 1'000'000); // 2 ms at 500 MHz
        CHECK(exact_value(counts["msr/tsc/"]) <= longest);
    } else {
        CHECK(is_refused(counts["msr/tsc/"], "kernel.perf_event_paranoid=1"));
    }
}

TEST_CASE("a system-wide PMU is refused for a thread, and counts for a CPU in its own unit") {
    support::scripted_kernel kernel;
    const trees::machine sysfs{trees::intel};
    const char* const events = "power/energy-pkg/,instructions";
    const auto work = [&] { kernel.work(u64{1} << 32); };
    kernel.width = 64;

    const pmc::counts own = counts_over(pmc::event_set{events}, work);
    CHECK(is_refused(own["power/energy-pkg/"], "pmc::target::cpu"));
    CHECK(exact_value(own["instructions"]) == u64{1} << 32);

    const pmc::counts whole = counts_over(pmc::event_set{events, pmc::target::cpu(0)}, work);
    CHECK(whole.in_units("power/energy-pkg/").value_or(0) == doctest::Approx(3)); // Joules
}

} // namespace targets_test
