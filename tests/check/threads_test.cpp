// Work that the callable leaves to other threads or processes is counted, or the check does not
// pass.
#include "check/helpers.hpp"
#include "support/threads.hpp"

#include <pmc/check.hpp>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

namespace threads_test {

using pmc::outcome;
using support::neighbour;
using support::on_threads;
using support::worker;

constexpr std::uint64_t pages = 1000;
constexpr std::uint64_t faults_of_a_start = 100; // at most: the thread's stack, and code

void touch_pages() { support::fresh_pages{pages}.touch(pages); }
void start_and_join() { std::thread{touch_pages}.join(); }
void spin() { support::known_loop(1000); }
void run_child() {
    helpers::wait_for(helpers::start_child([] { return 0; }));
}

template <class Work>
std::uint64_t count_of(const char* event, Work&& work, const pmc::measure_options& options = {}) {
    const pmc::count found = pmc::measure(event, work, options)[event];
    REQUIRE_MESSAGE(found.quality() == pmc::quality::exact, found.reason());
    return found.raw();
}

bool holds_the_pages(std::uint64_t faults, std::uint64_t times = 1) {
    return faults >= times * pages &&
           (helpers::sanitized || faults < times * (pages + faults_of_a_start));
}

bool is_unmeasured(const pmc::verdict& found, const char* cause) {
    return found.outcome() == outcome::unmeasured && !found.skipped() &&
           found.message().find(cause) != std::string::npos;
}

bool offers_both_choices(const pmc::verdict& found) {
    return is_unmeasured(found, "pmc::threads::all") &&
           is_unmeasured(found, "pmc::threads::calling");
}

/// As a container's seccomp profile does.
bool refuse_perf() {
    sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const sock_fprog program{4, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0) == 0;
}

TEST_CASE("the threads that a callable starts are counted, and those that they start") {
    CHECK(holds_the_pages(count_of("page-faults", start_and_join)));
    const auto two_generations = [] {
        std::thread{[] {
            touch_pages();
            start_and_join();
        }}.join();
    };
    CHECK(holds_the_pages(count_of("minor-faults", two_generations), 2));
    CHECK(count_of("page-faults", start_and_join, on_threads(pmc::threads::calling)) < pages);

    const helpers::variable by_syscall{"PMC_READ", "syscall"};
    CHECK(holds_the_pages(count_of("page-faults", start_and_join)));
}

TEST_CASE("so are their time and their context switches") {
    constexpr std::uint64_t burned = 20'000'000;
    const auto burn_and_nap = [] {
        std::thread{[] {
            for (timespec used{}; used.tv_nsec < long{burned} && used.tv_sec == 0;)
                clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
            for (int nap = 0; nap < 20; ++nap) usleep(1000);
        }}.join();
    };
    const pmc::counts found = pmc::measure("task-clock,cs", burn_and_nap);
    CHECK(found["task-clock"].value() >= burned * 9 / 10);
    CHECK(found["cs"].value() >= 20);
    CHECK(count_of("task-clock", burn_and_nap, on_threads(pmc::threads::calling)) < burned / 2);
}

TEST_CASE("a PMU counts a new thread's instructions, and a pool's under threads::all") {
    SKIP_UNLESS(support::has_true_pmu());
    constexpr std::uint64_t turns = 2'000'000;
    const auto loop = [] { support::known_loop(turns); };
    const auto holds_the_loop = [](std::uint64_t found) {
        return found >= 2 * turns && found < 2 * turns + turns / 20;
    };
    CHECK(holds_the_loop(count_of("instructions", [&] { std::thread{loop}.join(); })));
    worker pool;
    CHECK(holds_the_loop(count_of(
        "instructions", [&] { pool.run(loop); }, on_threads(pmc::threads::all))));
}

TEST_CASE("a pool's work is unmeasured until the threads are chosen, however small it is") {
    const helpers::variable skip{"PMC_UNMEASURED", "skip"};
    for (const auto patience : {std::chrono::hours{0}, std::chrono::hours{1}}) {
        worker pool{patience};
        for (int round = 0; round < 10; ++round) {
            CHECK(offers_both_choices(pmc::check("page-faults <= 1M", [&] { pool.run(spin); })));
            CHECK(offers_both_choices(pmc::check("task-clock <= 9s", [&] { pool.post(spin); })));
            pool.wait();
        }
        CHECK(pmc::check("wall-time < 100s", [&] { pool.run(spin); }));
    }
}

TEST_CASE("threads::all counts a pool's work, awaited or not, and threads::calling leaves it out") {
    worker pool;
    const auto awaited = [&] { pool.run(touch_pages); };
    CHECK(count_of("page-faults", awaited, on_threads(pmc::threads::calling)) < pages);
    CHECK(holds_the_pages(count_of("page-faults", awaited, on_threads(pmc::threads::all))));
    CHECK(holds_the_pages(count_of(
        "page-faults", [&] { pool.post(touch_pages); }, on_threads(pmc::threads::all))));
}

TEST_CASE("a job that outlasts the wait for it is unmeasured under threads::all, not cut short") {
    static std::atomic<bool> may_end;
    may_end = false;
    worker pool;
    const auto post_long_job = [&] {
        pool.post([] {
            while (!may_end) spin();
        });
    };
    const pmc::verdict found =
        pmc::check("page-faults <= 1M", post_long_job, on_threads(pmc::threads::all));
    may_end = true;
    pool.wait();
    CHECK(is_unmeasured(found, "have the callable wait for it"));
}

TEST_CASE("a thread that spins beside the call does work, though no one wakes it or waits") {
    const neighbour busy{spin};
    CHECK(offers_both_choices(pmc::check("page-faults <= 1M", spin)));
    CHECK(pmc::check("page-faults <= 1M", spin, on_threads(pmc::threads::calling)));
    CHECK_FALSE(pmc::measure("page-faults", spin)["page-faults"].value().has_value());
}

TEST_CASE("so does one that polls for a job which the callable waits for") {
    static std::atomic<bool> has_job;
    const neighbour poller{[] {
        usleep(1000);
        has_job = false;
    }};
    const auto hand_over = [] {
        for (has_job = true; has_job;) usleep(100);
    };
    CHECK(offers_both_choices(pmc::check("page-faults <= 1M", hand_over)));
}

TEST_CASE("a thread that is left at work makes every run unmeasured, and nothing is recorded") {
    const helpers::scratch_baseline scratch;
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    std::optional<neighbour> started;
    pmc::measure_options options;
    options.repeats = 3;
    options.set_up = [&] { started.reset(); };
    int runs = 0;
    const auto start_once = [&] {
        if (runs++ == 0) started.emplace(spin);
    };
    CHECK(offers_both_choices(pmc::check_baseline("a", "page-faults +1", start_once, options)));
    CHECK(scratch.text().empty());
}

TEST_CASE("a pool that sleeps does no work, even straight after a job or after set_up started it") {
    worker pool;
    std::optional<worker> fresh;
    pmc::measure_options options;
    options.set_up = [&] {
        fresh.emplace();
        pool.post(spin);
        std::thread{spin}.join();
    };
    for (int round = 0; round < 20; ++round) {
        const pmc::verdict found = pmc::check(
            "page-faults <= 1M", [] { usleep(100); }, options);
        CHECK_MESSAGE(found, found.message());
    }
}

TEST_CASE("nor does a thread that wakes on its timer and finds nothing to do") {
    // On an emulated CPU, waking takes as long as work. Two of them also share one clock.
    SKIP_UNLESS(!support::has_pmu() || (support::has_true_pmu() && !support::has_emulated_pmu()));
    const worker pool{std::chrono::milliseconds{5}};
    const neighbour ticker{[] { usleep(5000); }};
    pmc::measure_options options;
    options.warm_up = 1;
    const pmc::verdict found = pmc::check(
        "page-faults <= 1M", [] { support::known_loop(50'000'000); }, options);
    CHECK_MESSAGE(found, found.message());
}

TEST_CASE("work in a child process leaves only wall-time, whichever threads are chosen") {
    const helpers::variable skip{"PMC_UNMEASURED", "skip"};
    for (const auto& options : {pmc::measure_options{}, on_threads(pmc::threads::calling),
                                on_threads(pmc::threads::all)}) {
        CHECK(is_unmeasured(pmc::check("page-faults <= 1M", run_child, options), "child process"));
        CHECK(pmc::check("wall-time < 100s", run_child, options));
    }
    CHECK(is_unmeasured(pmc::check("cs <= 1M", [] { std::thread{run_child}.join(); }), "child"));
    if (helpers::counts_truly())
        CHECK(is_unmeasured(pmc::check("instructions <= 1M", run_child), "child process"));
}

TEST_CASE("that includes a child that was waiting for a job") {
    int asked[2];
    REQUIRE(pipe(asked) == 0);
    char job = 0;
    const pid_t child = helpers::start_child([&] { return int{read(asked[0], &job, 1) != 1}; });
    CHECK(pmc::check("page-faults <= 1M", spin));
    const auto ask = [&] { return write(asked[1], &job, 1) == 1 ? helpers::wait_for(child) : 0; };
    CHECK(is_unmeasured(pmc::check("page-faults <= 1M", ask), "child process"));
    for (const int end : asked) close(end);
}

TEST_CASE("a pool's work does not pass where the threads cannot be listed") {
    CHECK(helpers::wait_for(helpers::start_child([] {
              worker pool;
              const rlimit none{0, 0};
              setrlimit(RLIMIT_NOFILE, &none);
              const auto in_pool = [&] { pool.run(touch_pages); };
              return is_unmeasured(pmc::check("page-faults <= 1M", in_pool), "cannot list") ? 0 : 1;
          })) == 0);
}

TEST_CASE("all that holds without perf_event too") {
    const int code = helpers::wait_for(helpers::start_child([] {
        if (!refuse_perf()) return 77;
        const auto faults = [](const auto& work, const pmc::measure_options& options) {
            return pmc::measure("page-faults", work, options)["page-faults"].value().value_or(0);
        };
        worker pool;
        const auto in_pool = [&] { pool.run(touch_pages); };
        if (!holds_the_pages(faults(start_and_join, {}))) return 1;
        if (!holds_the_pages(faults(in_pool, on_threads(pmc::threads::all)))) return 2;
        if (!offers_both_choices(pmc::check("page-faults <= 1M", in_pool))) return 3;
        if (!pmc::check("page-faults <= 1M", spin)) return 4;
        const pmc::measure_options calling = on_threads(pmc::threads::calling);
        return is_unmeasured(pmc::check("page-faults <= 1M", run_child, calling), "child") ? 0 : 5;
    }));
    SKIP_UNLESS(code != 77);
    CHECK(code == 0);
}

} // namespace threads_test
