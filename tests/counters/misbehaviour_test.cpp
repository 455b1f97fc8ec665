// That the emulated PMU does misbehave when it is told to. Otherwise those runs would prove
// nothing.
#include "helpers.hpp"

namespace misbehaviour_test {
using namespace helpers;

TEST_CASE("on emulated silicon, interrupts add instructions, cycles vary and the thread is moved") {
    SKIP_UNLESS(support::is_emulated_silicon());
    const pmc::event_set set{"instructions,cycles,cs"};
    const pmc::counts counts = counts_over(set, [] { support::known_loop(10'000'000); });
    const u64 instructions = exact_value(counts["instructions"]);
    CHECK(instructions > 20'000'000 + 400);
    CHECK(instructions < 20'000'000 + support::interrupts_in(20'000'000));
    CHECK(exact_value(counts["cycles"]) > 2 * instructions + instructions / 100);
    CHECK(counts["cs"].raw() > 10);
    support::exercised(std::string{to_string(hardware_source())} + " (emulated silicon)");
}

TEST_CASE("on emulated silicon, reading registers takes microseconds") {
    SKIP_UNLESS(support::is_emulated_silicon() && has_user_page());
    const pmc::group<pmc::instructions> group;
    const u64 nanoseconds = least_of_five([&] {
        const u64 start = nanoseconds_on(CLOCK_MONOTONIC);
        for (int turn = 0; turn < 10; ++turn) (void)group.read();
        return (nanoseconds_on(CLOCK_MONOTONIC) - start) / 10;
    });
    CHECK(nanoseconds > 1000);
}

} // namespace misbehaviour_test
