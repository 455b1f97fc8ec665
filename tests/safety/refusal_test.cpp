// A kernel that says no, and a host that closes every descriptor.
#include "helpers.hpp"

#include <pmc/detail/counters/refusal.hpp>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <atomic>

namespace refusal_test {
using namespace support;

void forbid_perf(unsigned error) {
    sock_filter program[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const sock_fprog filter{4, program};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

std::atomic<int> opens{0};
const auto real_open = pmc::detail::kernel.open;

void expect_one_explanation(const char* cause) {
    pmc::detail::kernel.open = [](const auto& attributes, int thread, int cpu,
                                  int leader) noexcept {
        ++opens;
        return real_open(attributes, thread, cpu, leader);
    };
    count_scopes("cycles,instructions,task-clock,page-faults,context-switches");
    std::vector<std::thread> threads(64);
    for (std::thread& thread : threads)
        thread = std::thread{[] {
            for (int turn = 0; turn < 10; ++turn) {
                errno = EDOM;
                touch_in_scope("call", 1);
                EXPECT(errno == EDOM);
            }
        }};
    for (std::thread& thread : threads) thread.join();
    EXPECT(opens <= 64); // only threads that race to be the first ask at all

    const pmc::profile seen = pmc::snapshot();
    const std::string table = pmc::render(seen, pmc::format::table);
    EXPECT(errno == EDOM);
    EXPECT(mentions(table, cause) && table.find("Cause") == table.rfind("Cause"));
    EXPECT(value_of(seen.at({"call"}).total["page-faults"]) >= 640);
    EXPECT(seen.at({"call"}).total["page-faults"].source() == pmc::source::rusage);
    EXPECT(!seen.at({"call"}).total["cycles"].value());
}

TEST_CASE("a seccomp filter gets one explanation, no retries, and leaves errno alone") {
    count_scopes("off");
    for (const unsigned error : {unsigned{EPERM}, unsigned{ENOSYS}})
        CHECK(passes_in_child([=] {
            forbid_perf(error);
            errno = EDOM;
            expect_one_explanation("seccomp");
        }));
}

TEST_CASE("so does paranoid level 3") {
    SKIP_UNLESS(!has_perf() && pmc::detail::paranoid_level() > 2);
    count_scopes("off");
    CHECK(passes_in_child([] {
        errno = EDOM;
        expect_one_explanation("perf_event_paranoid");
    }));
}

void close_all_descriptors() {
    for (int descriptor = 3; descriptor < 2048; ++descriptor) close(descriptor);
}

TEST_CASE("after a daemon closes every descriptor, open calls are dropped and later ones count") {
    SKIP_UNLESS(has_perf());
    for (const char* read : {"", "syscall"}) {
        count_scopes(usual_events, read);
        CHECK(passes_in_child([] {
            {
                PMC_SCOPE("main");
                touch_in_scope("before", 10);
                close_all_descriptors();
                make_ring_read();
                touch_in_scope("noticing", 1);
                touch_in_scope("after", 20);
            }
            const pmc::profile seen = pmc::snapshot();
            EXPECT(has_faults(seen, {"main", "before"}, 10));
            EXPECT(has_faults(seen, {"main", "after"}, 20));
            EXPECT(seen.at({"main"}).calls == 0 && seen.at({"main"}).dropped == 1);
        }));
    }
}

TEST_CASE("a file of the host's that takes one of pmc's numbers is neither read nor closed") {
    SKIP_UNLESS(has_perf() && (!has_pmu() || has_user_access()));
    count_scopes(usual_events);
    CHECK(passes_in_child([] {
        set_limit(RLIMIT_NOFILE, 64);
        int ends[2];
        std::thread{[&] {
            touch_in_scope("before", 1);
            close_all_descriptors();
            EXPECT(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], "host's data", 11) == 11);
            for (int number = 40; number < 56; ++number) EXPECT(dup2(ends[0], number) == number);
            usleep(1000);
            touch_in_scope("after", 20);
        }}.join();
        char data[64];
        for (int number = 40; number < 56; ++number) EXPECT(fcntl(number, F_GETFD) == 0);
        EXPECT(read(ends[0], data, sizeof data) == 11);
        EXPECT(has_faults(pmc::snapshot(), {"after"}, 20));
    }));
}

} // namespace refusal_test
