#include "helpers.hpp"

#include <fcntl.h>

#include <atomic>

namespace fork_test {
using namespace support;

void expect_fresh_start() {
    EXPECT(perf_descriptors() == 0);
    touch_in_scope("child", 100);
    const pmc::profile seen = pmc::snapshot();
    EXPECT(data_of(seen).rows.size() == 1);
    EXPECT(seen.at({"child"}).calls == 1);
    EXPECT(has_faults(seen, {"child"}, 100));
    EXPECT(seen.at({"child"}).total["instructions"].value().has_value() == has_pmu());
}

TEST_CASE("a child forked inside a scope counts from zero, and the parent is untouched") {
    count_scopes(usual_events);
    touch_in_scope("before", 10);
    pid_t child = -1;
    {
        PMC_SCOPE("open");
        child = fork();
        if (child == 0) expect_fresh_start();
    }
    if (child == 0) _exit(pmc::snapshot().at({"open"}).calls == 0 ? 0 : 1);
    CHECK(exit_status_of(child) == 0);
    touch_in_scope("after", 50);
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"open"}).calls == 1);
    CHECK(seen.at({"child"}).calls == 0);
    CHECK(has_faults(seen, {"after"}, 50));
}

TEST_CASE("a fork while other threads record, end and take snapshots") {
    SKIP_UNLESS(!is_sanitized); // their allocators may be locked in the child
    count_scopes(usual_events);
    std::atomic<bool> done{false};
    std::thread churn{[&] {
        while (!done) std::thread{[] { touch_in_scope("churn", 1); }}.join();
    }};
    std::thread looker{[&] {
        while (!done) (void)pmc::snapshot();
    }};
    for (int turn = 0; turn < (is_fast ? 50 : 3); ++turn) {
        PMC_SCOPE("forking");
        CHECK(passes_in_child([] {
            touch_in_scope("child", 100);
            const pmc::profile seen = pmc::snapshot();
            EXPECT(data_of(seen).rows.size() == 1 && has_faults(seen, {"child"}, 100));
        }));
    }
    done = true;
    churn.join();
    looker.join();
}

TEST_CASE("a fork makes pmc's memory take no faults in the parent's scopes") {
    SKIP_UNLESS(!is_sanitized);
    count_scopes(usual_events);
    std::vector<std::string> names(500);
    for (std::size_t at = 0; at < names.size(); ++at) names[at] = std::to_string(at);
    const auto faults_around_fork = [&] {
        pmc::reset();
        for (int turn = 0; turn < 5; ++turn) {
            if (turn == 4) REQUIRE(passes_in_child([] {}));
            PMC_SCOPE("parent");
            for (const std::string& name : names) const pmc::scope child{name};
        }
        return value_of(pmc::snapshot().at({"parent"}).total["page-faults"]);
    };
    // Memory that is shared with the child would fault after every fork.
    const std::int64_t least = std::min(faults_around_fork(), faults_around_fork());
    CHECK(least >= 0);
    CHECK(least <= 5); // the stack's
}

TEST_CASE("a fork that runs no atfork handlers turns scopes off") {
    SKIP_UNLESS(!is_sanitized);
    count_scopes(usual_events);
    long child = -1;
    {
        PMC_SCOPE("open");
        child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        PMC_SCOPE("in both");
        const pmc::scope named{"also in both"};
    }
    if (child == 0) _exit(0);
    CHECK(exit_status_of(static_cast<pid_t>(child)) == 0);
}

TEST_CASE("exec inherits no perf descriptor") {
    SKIP_UNLESS(has_perf());
    count_scopes(usual_events);
    touch_in_scope("open", 1);
    const pmc::event_set events{"instructions,minor-faults,task-clock"};
    REQUIRE(perf_descriptors() >= 3);
    // system() runs no atfork handler that could close them.
    const int status = std::system("ls -l /proc/self/fd/ 2>&1 | grep -q perf_event"); // NOLINT
    CHECK(WEXITSTATUS(status) == 1);
}

} // namespace fork_test
