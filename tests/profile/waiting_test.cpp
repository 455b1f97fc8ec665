// blocked-time and preempted-time, against the system's own clocks.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/detail/os/thread_state.hpp>

#include <sched.h>

#include <atomic>
#include <thread>

namespace waiting_test {
using namespace support;

constexpr std::int64_t millisecond = 1'000'000;
constexpr const char* times = "task-clock,page-faults,blocked-time,preempted-time";

std::int64_t now_on(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return std::int64_t{time.tv_sec} * 1000 * millisecond + time.tv_nsec;
}

/// Gives the CPU, for at least 10 ms, to a thread that is bound to the same one.
class hog {
public:
    hog() {
        sched_getaffinity(0, sizeof before_, &before_);
        cpu_set_t one{};
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
        sched_setaffinity(0, sizeof one, &one);
        thread_ = std::thread{[this] {
            while (!is_done_) continue;
        }};
    }
    hog(const hog&) = delete;
    hog& operator=(const hog&) = delete;
    ~hog() {
        is_done_ = true;
        thread_.join();
        sched_setaffinity(0, sizeof before_, &before_);
    }

    /// Returns the time that this thread was off the CPU.
    static std::int64_t starve() {
        const auto off_cpu = [] {
            return now_on(CLOCK_MONOTONIC) - now_on(CLOCK_THREAD_CPUTIME_ID);
        };
        const std::int64_t start = off_cpu();
        while (off_cpu() - start < 10 * millisecond) known_loop(10'000);
        return off_cpu() - start;
    }

private:
    cpu_set_t before_{};
    std::atomic<bool> is_done_{false};
    std::thread thread_;
};

void check_sum(const pmc::counts& counts) {
    const std::int64_t wall = value_of(counts["wall-time"]);
    CHECK(std::abs(value_of(counts["task-clock"]) + value_of(counts["blocked-time"]) +
                   value_of(counts["preempted-time"]) - wall) < wall / 200);
}

TEST_CASE("a sleep is blocked and a starved CPU preempted, in scopes, tasks and sets") {
    SKIP_UNLESS(has_perf());
    count_scopes("");
    const pmc::event_set set{times};
    const hog other;
    for (const bool sleeps : {true, false}) {
        CAPTURE(sleeps);
        pmc::reset();
        const pmc::reading start = set.read();
        std::int64_t off_cpu = 10 * millisecond;
        {
            const pmc::task request{"task"};
            const auto running = request.run();
            PMC_SCOPE("scope");
            if (sleeps)
                usleep(10'000);
            else
                off_cpu = hog::starve();
        }
        const pmc::counts of_set = set.read() - start;
        const pmc::profile seen = pmc::snapshot();
        for (const pmc::counts& counts :
             {of_set, seen.at({"task"}).total, seen.at({"task", "scope"}).total}) {
            const pmc::count waited = counts[sleeps ? "blocked-time" : "preempted-time"];
            CHECK(waited.quality() == pmc::quality::exact);
            CHECK(value_of(waited) > off_cpu / 2); // a hypervisor's stolen time is in task-clock
            check_sum(counts);
        }
        if (!sleeps) CHECK(value_of(seen.at({"task", "scope"}).total["blocked-time"]) == 0);
        const std::string table = pmc::render(seen, pmc::format::table);
        CHECK((table.find("CPU after waking: `scope`") != std::string::npos) == sleeps);
        CHECK((table.find("blocked-time") != std::string::npos) == sleeps);
        CHECK((sleeps || table.find("took the CPU: `scope` for") != std::string::npos));
        CHECK(table.find("page-faults:u") != std::string::npos);
    }
}

TEST_CASE("waits whose records were overwritten are exact if of one kind, and else estimated") {
    SKIP_UNLESS(has_perf());
    count_scopes(times);
    const pmc::event_set set{times};
    const hog other;
    int tries = 0;
    for (int round = 0; round < 2;) {
        REQUIRE(++tries < 10);
        const bool also_sleeps = round == 1;
        CAPTURE(also_sleeps);
        fresh_pages pages{5000};
        pmc::reset();
        const std::uint64_t sleeps_before = pmc::detail::own_sleeps();
        const pmc::reading start = set.read();
        {
            PMC_SCOPE("storm");
            hog::starve();
            if (also_sleeps) usleep(20'000);
            pages.touch(5000);
        }
        const pmc::counts of_set = set.read() - start;
        // A page fault may wait for a lock in the kernel, so a thread can block without asking to.
        if (!also_sleeps && pmc::detail::own_sleeps() != sleeps_before) continue;
        ++round;
        for (const pmc::counts& counts : {of_set, pmc::snapshot().at({"storm"}).total}) {
            const pmc::count blocked = counts["blocked-time"];
            CHECK(blocked.quality() == (also_sleeps ? pmc::quality::scaled : pmc::quality::exact));
            CHECK((also_sleeps ? blocked.coverage() < 1 : value_of(blocked) == 0));
            CHECK((blocked.reason().find("estimate") != std::string::npos) == also_sleeps);
            check_sum(counts);
        }
    }
}

TEST_CASE("without the ring, or from another thread, the waits are missing and say why") {
    SKIP_UNLESS(has_perf());
    count_scopes(times, "syscall");
    { PMC_SCOPE("scope"); }
    const pmc::count in_scope = pmc::snapshot().at({"scope"}).total["blocked-time"];
    CHECK(in_scope.reason().find("PMC_READ=syscall") != std::string::npos);
    count_scopes(times);
    const pmc::event_set set{times};
    const pmc::reading start = set.read();
    std::thread{[&] { CHECK(!(set.read() - start)["preempted-time"].value()); }}.join();
}

TEST_CASE("a clock is refused for one mode alone, since it would count both") {
    count_scopes(
        "task-clock:k,task-clock:u,{cpu-clock}:k,wall-time:k,blocked-time:u,task-clock:uk");
    { PMC_SCOPE("scope"); }
    const pmc::counts total = pmc::snapshot().at({"scope"}).total;
    for (const char* name :
         {"task-clock:k", "task-clock:u", "cpu-clock", "wall-time:k", "blocked-time:u"}) {
        CAPTURE(name);
        CHECK(total[name].reason().find("modifier") != std::string::npos);
    }
    CHECK(total["task-clock:uk"].value());
}

TEST_CASE("a user's metric is in snapshots and reports") {
    count_scopes("+bytes=4096*page-faults");
    fresh_pages pages{50};
    for (const char* name : {"warm", "touch"}) {
        const pmc::scope touching{name};
        pages.touch(25);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"touch"}).total.metric("bytes") == 102'400);
    CHECK(pmc::render(seen, pmc::format::table).find("102400.00") != std::string::npos);
    CHECK(pmc::render(seen, pmc::format::json).find(R"("bytes": 102400)") != std::string::npos);
}

} // namespace waiting_test
