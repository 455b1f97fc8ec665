// Software events and wall time, from each of their sources, against known truths.
#include "child.hpp"
#include "helpers.hpp"

#include <sys/resource.h>

#include <atomic>
#include <thread>

namespace software_test {
using namespace helpers;

constexpr const char* software_events = "page-faults,context-switches,task-clock";

u64 switches_so_far() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return static_cast<u64>(usage.ru_nvcsw + usage.ru_nivcsw);
}

bool counts_faults(const pmc::event_set& set, source from) {
    return least_of_five([&] {
               const pmc::count count = counts_over(set, [] {
                   take_faults(60);
                   sleep_microseconds(50);
                   take_faults(40);
               })["page-faults"];
               return count.source() == from ? exact_value(count) : no_value;
           }) == 100;
}

bool counts_switches(const pmc::event_set& set) {
    const u64 before = switches_so_far();
    const u64 found = exact_value(counts_over(set, [] {
        for (const u64 first = switches_so_far(); switches_so_far() < first + 20;)
            sleep_microseconds(50);
    })["context-switches"]);
    return found >= 20 && found <= switches_so_far() - before;
}

/// task-clock holds the spinning and not the sleep. A hypervisor's stolen time may add to it.
bool counts_cpu_time(const pmc::event_set& set) {
    for (int turn = 0; turn < 10; ++turn) {
        const pmc::counts counts = counts_over(set, [] {
            spin_for(2);
            sleep_microseconds(4000);
        });
        const u64 on_cpu = exact_value(counts["task-clock"]);
        const u64 wall = exact_value(counts["wall-time"]);
        if (on_cpu > 1'800'000 && on_cpu < wall && wall - on_cpu > 2'000'000) return true;
    }
    return false;
}

bool counts_known_truths(const pmc::event_set& set, source from) {
    const bool faults = counts_faults(set, from);
    const bool switches = counts_switches(set);
    const bool time = counts_cpu_time(set);
    if (!faults || !switches || !time)
        std::printf("faults %d, switches %d, CPU time %d\n", faults, switches, time);
    return faults && switches && time;
}

TEST_CASE("the ring counts faults, switches and CPU time") {
    SKIP_UNLESS(support::has_perf());
    CHECK(counts_known_truths(pmc::event_set{software_events}, source::ring));
    CHECK(counts_switches(pmc::event_set{"context-switches"}));
    support::exercised("ring");
}

TEST_CASE("the ring counts on after it has wrapped, with no system call") {
    SKIP_UNLESS(support::has_perf() && has_seccomp());
    const pmc::group<pmc::page_faults> wrapping;
    CHECK(least_of_five([&] {
              return exact_value(
                  counts_over(wrapping, [] { take_faults(600); }).get<pmc::page_faults>());
          }) == 600);
    CHECK(passes_in_some_child([] {
        support::fresh_pages pages{10};
        EXPECT(filter_calls({}, 0, SECCOMP_RET_ALLOW)); // a first filter may sleep
        const pmc::group<pmc::page_faults, pmc::task_clock> group;
        EXPECT(forbid_system_calls());
        const u64 faults =
            counts_over(group, [&] { pages.touch(10); }).get<pmc::page_faults>().raw();
        syscall(SYS_exit_group, faults >= 10 ? 0 : 1);
    }));
}

TEST_CASE("a reading that is settled after a further switch has none of the faults since") {
    SKIP_UNLESS(support::has_perf());
    const pmc::detail::wall_clock clock;
    pmc::detail::ring ring;
    REQUIRE(ring.open(true, clock, nullptr) == 0);
    const auto faults_across = [&](std::size_t before_sample, std::size_t after_sample) {
        pmc::detail::ring_counts start;
        pmc::detail::ring_counts end;
        u64 then = 0;
        if (!ring.take_reading(clock, then, start)) ring.settle(then, clock, start);
        take_faults(before_sample);
        sleep_microseconds(100);
        const bool is_settled = ring.take_reading(clock, then, end);
        take_faults(after_sample);
        sleep_microseconds(100);
        if (!is_settled) ring.settle(then, clock, end);
        return end.page_faults - start.page_faults;
    };
    CHECK(least_of_five([&] { return faults_across(7, 200); }) == 7); // the ring wraps meanwhile
    ring.close(true);
}

TEST_CASE("a new ring takes no page fault to settle a reading after a further switch") {
    SKIP_UNLESS(support::has_perf());
    const auto faults_of_settling = [] {
        const pmc::detail::wall_clock clock;
        pmc::detail::ring ring;
        REQUIRE(ring.open(true, clock, nullptr) == 0);
        pmc::detail::ring_counts before;
        pmc::detail::ring_counts after;
        u64 then = 0;
        ring.take_reading(clock, then, before);
        sleep_microseconds(100);
        REQUIRE(ring.settle(then, clock, before));
        if (!ring.take_reading(clock, then, after)) ring.settle(then, clock, after);
        ring.close(true);
        return after.page_faults - before.page_faults;
    };
    CHECK(least_of_five(faults_of_settling) == 0);
}

TEST_CASE("read() counts the same") {
    SKIP_UNLESS(support::has_perf());
    CHECK(counts_known_truths(with_syscalls(software_events), source::read));
    CHECK(counts_known_truths(pmc::event_set{"{task-clock,page-faults},cs"}, source::read));
    support::exercised("read");
}

TEST_CASE("read() takes over from a ring that cannot be had or trusted") {
    SKIP_UNLESS(support::has_perf());
    support::scripted_kernel kernel;
    SUBCASE("mmap is refused") { kernel.map_error = EPERM; }
    SUBCASE("the ring disagrees with read()") { kernel.real_read_error = 1; }
    SUBCASE("the kernel is too old to record switches") {
        kernel.refuse = [](const support::abi::attributes& attributes) {
            return (attributes.flags & support::abi::context_switch) != 0 ? EINVAL : 0;
        };
    }
    CHECK(counts_known_truths(pmc::event_set{software_events}, source::read));
}

TEST_CASE("read() takes over from a ring that disagrees later") {
    SKIP_UNLESS(support::has_perf());
    support::scripted_kernel kernel;
    const pmc::event_set set{software_events};
    kernel.real_read_error = 1;
    take_faults(5000); // it is compared with read() once it has wrapped
    sleep_microseconds(50);
    CHECK(counts_known_truths(set, source::read));
}

TEST_CASE("rusage counts where a seccomp filter refuses perf") {
    SKIP_UNLESS(has_seccomp());
    for (const int error : {EPERM, ENOSYS}) {
        REQUIRE(passes_in_child([&] {
            EXPECT(refuse_perf(error));
            errno = EDOM;
            const pmc::event_set set{"cycles,page-faults,cs,task-clock,cpu-migrations"};
            const pmc::reading start = set.read();
            const pmc::counts counts = set.read() - start;
            EXPECT(errno == EDOM);
            EXPECT(is_refused(counts["cycles"], "a seccomp filter refuses"));
            EXPECT(is_refused(counts["cpu-migrations"], error == EPERM ? "EPERM" : "ENOSYS"));
            EXPECT(counts_known_truths(set, source::rusage));
            std::thread{[&] {
                EXPECT(is_refused((set.read() - start)["page-faults"], "only by that thread"));
            }}.join();
        }));
    }
    support::exercised("rusage");
}

TEST_CASE("rusage counts where the paranoid level forbids perf") {
    SKIP_UNLESS(!support::has_perf() && errno == EACCES && pmc::detail::paranoid_level() > 2);
    const pmc::event_set set{"cycles,page-faults,cs,task-clock"};
    CHECK(is_refused(counts_over(set, [] {})["cycles"], "sysctl kernel.perf_event_paranoid=2"));
    CHECK(counts_known_truths(set, source::rusage));
    support::exercised("rusage");
}

TEST_CASE("another thread reads the owner's faults while it goes on faulting") {
    SKIP_UNLESS(support::has_perf());
    const pmc::event_set set{software_events};
    const pmc::reading start = set.read();
    take_faults(50);
    std::atomic<bool> done{false};
    std::thread reader{[&] {
        u64 last = 50;
        for (int turn = 0; turn < 200; ++turn) {
            const pmc::count faults = (set.read() - start)["page-faults"];
            CHECK(faults.quality() == quality::exact);
            CHECK(faults.source() == source::read);
            CHECK(faults.raw() >= last);
            last = faults.raw();
        }
        done = true;
    }};
    while (!done) take_faults(200);
    reader.join();
}

TEST_CASE("wall-time lies between two readings of the system's clock") {
    const pmc::group<pmc::wall_time> group;
    const u64 earliest = nanoseconds_on(CLOCK_MONOTONIC);
    const pmc::count count =
        counts_over(group, [] { sleep_microseconds(5000); }).get<pmc::wall_time>();
    const u64 longest = nanoseconds_on(CLOCK_MONOTONIC) - earliest;
    CHECK(count.source() == source::clock);
    CHECK(exact_value(count) > 4'900'000);
    CHECK(exact_value(count) < longest + longest / 50);
    support::exercised("clock");
}

} // namespace software_test
