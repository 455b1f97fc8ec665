// Work that the callable leaves to other threads must not pass unseen.
#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/os/process_threads.hpp>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <future>
#include <thread>

namespace threads_test {

using pmc::outcome;

void start_and_join() {
    std::thread{[] { support::fresh_pages{1000}.touch(1000); }}.join();
}

/// A thread that does `turn` over and over while this lives.
class neighbour {
public:
    explicit neighbour(void (*turn)())
        : thread_([this, turn] {
              for (; !done_; running_ = true) turn();
          }) {
        while (!running_) std::this_thread::yield();
    }
    ~neighbour() {
        done_ = true;
        thread_.join();
    }

private:
    std::atomic<bool> running_{false};
    std::atomic<bool> done_{false};
    std::thread thread_;
};

void spin() { support::known_loop(1000); }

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

bool blames_thread(const pmc::verdict& found) {
    return found.outcome() == outcome::unmeasured &&
           found.message().find("thread") != std::string::npos;
}

TEST_CASE("a callable that starts a thread is unmeasured, whatever counts it") {
    for (const char* budget : {"page-faults <= 10", "task-clock <= 10s", "cs <= 1k",
                               "page-faults <= 1M, wall-time < 100s"})
        CHECK_MESSAGE(blames_thread(pmc::check(budget, start_and_join)), budget);
    if (helpers::counts_truly())
        CHECK(blames_thread(pmc::check("instructions <= 1M", start_and_join)));
    CHECK(pmc::check("wall-time < 100s", start_and_join).outcome() == outcome::pass);

    const helpers::variable by_syscall{"PMC_READ", "syscall"};
    CHECK(blames_thread(pmc::check("page-faults <= 1M", start_and_join)));
}

TEST_CASE("so is one whose thread outlives it, or that starts it in the first run only") {
    std::optional<neighbour> started;
    pmc::measure_options options;
    options.repeats = 3;
    const auto start_once = [&] {
        if (!started) started.emplace(spin);
    };
    CHECK(blames_thread(pmc::check("page-faults <= 1M", start_once, options)));
}

TEST_CASE("such a figure is not recorded") {
    const helpers::scratch_baseline scratch;
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    CHECK(blames_thread(pmc::check_baseline("a", "page-faults +1", start_and_join)));
    CHECK(scratch.text().empty());
}

TEST_CASE("measure counts the calling thread, and warns of the other") {
    const auto measure = [] { (void)pmc::measure("page-faults", [] { start_and_join(); }); };
    CHECK_MENTIONS(helpers::errors_of(measure), "the callable started a thread");
}

TEST_CASE("set_up may start threads") {
    pmc::measure_options options;
    options.repeats = 3;
    options.set_up = start_and_join;
    CHECK(pmc::check("page-faults <= 1M", spin, options).outcome() == outcome::pass);
}

TEST_CASE("without perf_event a new thread is still seen, and a busy one is not taken for it") {
    const int code = helpers::wait_for(helpers::start_child([] {
        if (!refuse_perf()) return 77;
        for (const bool beside_another : {false, true}) {
            std::optional<neighbour> busy;
            if (beside_another) busy.emplace(spin);
            for (int round = 0; round < 5; ++round) {
                if (!blames_thread(pmc::check("page-faults <= 1M", start_and_join))) return 1;
                if (!pmc::check("page-faults <= 1M", spin)) return 2;
            }
        }
        return 0;
    }));
    SKIP_UNLESS(code != 77);
    CHECK(code == 0);
}

TEST_CASE("waiting for a pool passes with a warning on stderr") {
    std::promise<void> asked;
    std::promise<void> answered;
    std::thread worker{[&, request = asked.get_future()] {
        request.wait();
        support::known_loop(5'000'000);
        usleep(20'000); // so that the caller has begun to wait
        answered.set_value();
    }};
    const std::string errors = helpers::errors_of([&, answer = answered.get_future()] {
        const pmc::verdict found = pmc::check("page-faults <= 1M", [&] {
            asked.set_value();
            answer.wait();
        });
        CHECK(found.outcome() == outcome::pass);
        CHECK_MENTIONS(found.message(), "warning: ");
    });
    worker.join();
    CHECK_MENTIONS(errors, "seems to wait for other threads");
}

TEST_CASE("a busy thread beside a check does not fail it") {
    const neighbour busy{spin};
    for (int round = 0; round < 20; ++round)
        CHECK(pmc::check("page-faults <= 1M", spin).outcome() == outcome::pass);
}

TEST_CASE("nor does one that keeps starting threads") {
    SKIP_UNLESS(pmc::measure("page-faults", spin)["page-faults"].source() != pmc::source::rusage);
    const neighbour busy{[] { std::thread{[] {}}.join(); }};
    for (int round = 0; round < 20; ++round)
        CHECK(pmc::check("page-faults <= 1M", spin).outcome() == outcome::pass);
}

TEST_CASE("a callable that sleeps alone gets no warning, and one that starts a process does") {
    // The threads of earlier tests run on in the kernel for a moment after they are joined.
    for (int tries = 0; pmc::detail::list_threads(getpid()).size() > 1 && tries < 1000; ++tries)
        usleep(1000);
    CHECK_OMITS(pmc::check("page-faults <= 1M", [] { usleep(1000); }).message(), "warning");
    SKIP_UNLESS(pmc::measure("page-faults", spin)["page-faults"].source() != pmc::source::rusage);
    const auto run_child = [] { helpers::wait_for(helpers::start_child([] { return 0; })); };
    const auto check = [&] { CHECK(pmc::check("page-faults <= 1M", run_child)); };
    CHECK_MENTIONS(helpers::errors_of(check), "started a process");
}

} // namespace threads_test
