// A real or emulated PMU, against a loop of known length.
#include "child.hpp"
#include "helpers.hpp"
#include "support/rival.hpp"

#include <thread>

namespace hardware_test {
using namespace helpers;

using pair = pmc::group<pmc::instructions, pmc::cycles>;

pmc::count instructions_in(const pair::counts& counts) { return counts.get<pmc::instructions>(); }
pmc::count instructions_in(const pmc::counts& counts) { return counts["instructions"]; }

/// The same user instructions, whether or not the thread sleeps.
[[gnu::noinline]] void call_kernel(long call) {
    const timespec time{0, 50'000};
    syscall(call, &time, nullptr);
}

template <class Counters>
[[gnu::noinline]] pmc::count count_loop(const Counters& counters, u64 iterations, long call) {
    call_kernel(call);
    const auto start = counters.read();
    support::known_loop(iterations);
    call_kernel(call);
    const auto end = counters.read();
    return instructions_in(end - start);
}

template <class Counters>
u64 least_for_loop(const Counters& counters, u64 iterations, long call, source from) {
    return least_of_five([&] {
        const pmc::count count = count_loop(counters, iterations, call);
        return count.source() == from ? exact_value(count) : no_value;
    });
}

template <class Counters>
void check_known_loop(const Counters& counters, source from) {
    CHECK(relative_error(least_for_loop(counters, 1'000'000, SYS_nanosleep, from), 2'000'000) <
          0.05);
    if (!support::has_true_pmu()) return;
    const u64 constant = least_for_loop(counters, 1, SYS_getppid, from) - 2;
    CHECK(constant < 1000);
    for (const u64 iterations : {1U, 1000U, 300'000U})
        for (const long call : {SYS_getppid, SYS_nanosleep}) {
            const auto truth = static_cast<std::int64_t>(2 * iterations + constant);
            const auto found =
                static_cast<std::int64_t>(least_for_loop(counters, iterations, call, from));
            CHECK(found >= truth);
            CHECK(found <= truth + support::interrupts_in(truth));
        }
}

TEST_CASE("a known loop reads 2N and a constant through the user page, also across sleeps") {
    SKIP_UNLESS(has_user_page());
    check_known_loop(pair{}, source::user_page);
    check_known_loop(pmc::event_set{"instructions,cycles"}, source::user_page);
    check_known_loop(pmc::event_set{"task-clock,instructions,page-faults"}, source::user_page);
    support::exercised("user-page");
}

TEST_CASE("PMC_READ=syscall reads the same 2N") {
    SKIP_UNLESS(support::has_pmu());
    check_known_loop(with_syscalls("instructions,cycles"), source::read);
    support::exercised("read");
}

TEST_CASE("without user access, the loop is counted with read()") {
    SKIP_UNLESS(support::has_pmu() && !has_user_page());
    check_known_loop(pair{}, source::read);
    check_known_loop(pmc::event_set{"instructions,cycles"}, source::read);
}

TEST_CASE("that there is no user access is noticed even among context switches") {
    SKIP_UNLESS(support::has_emulated_pmu() && !has_user_page());
    const support::rival other;
    int mapped = 0;
    for (int turn = 0; turn < 100; ++turn) {
        const pmc::detail::open_set set{pmc::detail::parse_events("instructions"), {}};
        mapped += set.reader().bank.source_of(0) == source::user_page ? 1 : 0;
    }
    CHECK(mapped == 0);
}

TEST_CASE("reading the user page makes no system call") {
    SKIP_UNLESS(has_user_page() && has_seccomp() && !support::is_scripted);
    CHECK(passes_in_some_child([] {
        const pair group;
        const pmc::event_set set{"instructions,cycles"};
        const bool may_sleep = support::has_emulated_pmu(); // there, the page has a clock
        EXPECT(forbid_system_calls());
        const auto start = group.read();
        (void)set.read();
        support::known_loop(1000);
        if (may_sleep) call_kernel(SYS_nanosleep);
        (void)set.read();
        const pmc::count count = instructions_in(group.read() - start);
        syscall(SYS_exit_group, count.source() == source::user_page && count.raw() >= 2000 ? 0 : 1);
    }));
}

TEST_CASE("another thread reads the owner's hardware counts with read()") {
    SKIP_UNLESS(support::has_pmu());
    const pair group;
    const auto start = group.read();
    support::known_loop(1'000'000);
    pmc::count seen;
    std::thread{[&] {
        support::known_loop(5'000'000);
        seen = instructions_in(group.read() - start);
    }}.join();
    CHECK(seen.source() == source::read);
    CHECK(value_of(seen) >= 2'000'000);
    CHECK(value_of(seen) < 9'000'000);
}

TEST_CASE("a fork child leaves its parent's hardware counters alone, and can open its own") {
    SKIP_UNLESS(support::has_pmu());
    std::optional<pair> group{std::in_place};
    const auto start = group->read();
    CHECK(passes_in_child([&] {
        EXPECT(is_refused(instructions_in(group->read() - start), "before fork()"));
        group.emplace();
        EXPECT(relative_error(least_for_loop(*group, 500'000, SYS_getppid, hardware_source()),
                              1'000'000) < 0.05);
    }));
    check_known_loop(*group, hardware_source());
}

TEST_CASE("a 64-bit counter is counted where it cannot have user access too") {
    SKIP_UNLESS(support::has_emulated_pmu());
    const pmc::event_set set{"armv8_pmuv3/inst_retired,long,name=instructions/"};
    CHECK(relative_error(exact_value(count_loop(set, 500'000, SYS_getppid)), 1'000'000) < 0.01);
}

} // namespace hardware_test
