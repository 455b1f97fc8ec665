// What cloud guests and sandboxes do to counters, on a scripted PMU.
#include "helpers.hpp"

#include <pmc/detail/events/parse.hpp>

namespace guest_test {
using namespace helpers;

using groups = std::vector<std::vector<u64>>;

pmc::detail::event_list default_events() {
    pmc::detail::event_list list;
    pmc::detail::read_events_setting("", list);
    return list;
}

TEST_CASE("the default events are as many as fit, cycles and instructions first") {
    scripted_machine kernel;
    const groups expected[] = {{{0}}, {{0, 1}}, {{0, 1, 5}}, {{0, 1, 5, 3}}};
    for (const bool has_watchdog : {false, true}) {
        for (unsigned free = 1; free <= 4; ++free) {
            kernel.counters = free + (has_watchdog ? 1 : 0);
            kernel.hold_counters(has_watchdog ? 1 : 0);
            const pmc::detail::open_set set{default_events(), {}};
            CHECK(kernel.groups() == expected[free - 1]);
            CHECK(set.reader().bank.error_of(3) == (free < 4 ? pmc::detail::default_left_out : 0));
        }
    }
}

TEST_CASE("a default event that the CPU lacks gives its counter to the next") {
    scripted_machine kernel;
    kernel.counters = 3;
    kernel.refuse = [](const support::abi::attributes& attributes) {
        return attributes.type == PERF_TYPE_HARDWARE && attributes.config == 5 ? ENOENT : 0;
    };
    const pmc::detail::open_set set{default_events(), {}};
    CHECK(kernel.groups() == groups{{0, 1, 3}});
    CHECK(set.reader().bank.error_of(2) == ENOENT);
}

TEST_CASE("while others hold every counter, cycles and instructions wait for one") {
    scripted_machine kernel;
    kernel.hold_counters(4);
    const pmc::detail::open_set set{default_events(), {}};
    CHECK(kernel.groups() == groups{{0, 1}});
}

TEST_CASE("events that were asked for are never left out") {
    scripted_machine kernel;
    kernel.counters = 3;
    const pmc::event_set set{"cycles,instructions,branch-misses,cache-misses"};
    std::size_t members = 0;
    for (const std::vector<u64>& group : kernel.groups()) members += group.size();
    CHECK(members == 4);
}

TEST_CASE("where register reads trap, the cheaper way to read is taken") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    kernel.register_read_time = 1500;
    const auto source_with = [&](u64 system_call_time) {
        kernel.system_call_time = system_call_time;
        kernel.register_reads = 0;
        const pmc::event_set set{"cycles,instructions,branches,branch-misses"};
        const pmc::count count = counts_over(set, [&] { kernel.work(3); })["cycles"];
        CHECK(exact_value(count) == 6);
        CHECK(kernel.register_reads < 50);
        return count.source();
    };
    CHECK(source_with(2000) == source::read);
    CHECK(source_with(7000) == source::user_page);
    CHECK(counts_over(with_syscalls("cycles"), [] {})["cycles"].source() == source::read);
}

TEST_CASE("a dead event has no value, and leaves the others counting") {
    scripted_machine kernel;
    kernel.is_dead = [](const support::scripted_event& event) { return event.code() == 0; };
    const auto work = [&] { kernel.work(5); };
    for (const char* events : {"cycles,instructions", "{instructions,cycles}"}) {
        const pmc::counts counts = counts_over(pmc::event_set{events}, work);
        CHECK(is_refused(counts["cycles"], "stands still"));
        CHECK(exact_value(counts["instructions"]) == 5);
    }
    const auto counts = counts_over(pmc::group<pmc::cycles, pmc::instructions>{}, work);
    CHECK(is_refused(counts.get<pmc::cycles>(), "stands still"));
    CHECK(exact_value(counts.get<pmc::instructions>()) == 5);
}

TEST_CASE("a true 0 stays a 0") {
    const scripted_machine kernel;
    const pmc::counts counts = counts_over(pmc::event_set{"branch-misses,r1a8"}, [] {});
    CHECK(exact_value(counts["branch-misses"]) == 0);
    CHECK(exact_value(counts["r1a8"]) == 0);
}

TEST_CASE("the emulated PMU's dead event has no value") {
    SKIP_UNLESS(support::has_emulated_pmu() &&
                support::can_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND));
    const pmc::group<pmc::stalled_cycles_frontend> group;
    CHECK(
        is_refused(counts_over(group, [] {}).get<pmc::stalled_cycles_frontend>(), "stands still"));
}

TEST_CASE("gVisor's ENODEV is not taken for a CPU that is offline") {
    scripted_machine kernel;
    kernel.refuse = [](const support::abi::attributes&) { return ENODEV; };
    const pmc::counts counts = counts_over(pmc::event_set{"cycles,page-faults"}, [] {});
    CHECK(is_refused(counts["cycles"], "gVisor"));
    CHECK(counts["page-faults"].source() == source::rusage);
    CHECK(!contains(pmc::diagnose(), "offline"));
}

TEST_CASE("any=1 needs paranoid level 0") {
    SKIP_UNLESS(PMC_DETAIL_X86());
    scripted_machine kernel; // without /proc, the level is taken to be 2
    kernel.refuse = [](const support::abi::attributes& attributes) {
        return attributes.type == PERF_TYPE_RAW && (attributes.config >> 21 & 1) != 0 ? EACCES : 0;
    };
    const pmc::count count = counts_over(pmc::event_set{"r20003c"}, [] {})["r20003c"];
    CHECK(is_refused(count, "any=1"));
    CHECK(contains(count.reason(), "perf_event_paranoid=0"));
}

} // namespace guest_test
