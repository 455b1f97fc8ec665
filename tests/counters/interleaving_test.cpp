// The kernel may rewrite a page between any two instructions of a read. This tries them all.
#include "helpers.hpp"

#include <functional>

namespace interleaving_test {
using namespace helpers;

using pair = pmc::group<pmc::instructions, pmc::cycles>;
using raw_counts = std::array<u64, 2>;

raw_counts raw_of(const pair::counts& counts) {
    return {counts.get<pmc::instructions>().raw(), counts.get<pmc::cycles>().raw()};
}

raw_counts raw_of(const pmc::counts& counts) {
    return {counts["instructions"].raw(), counts["cycles"].raw()};
}

/// Each member may be read before or after the 7 units of work that come with the update.
bool is_true(raw_counts found, u64 units) {
    return (found[0] == units || found[0] == units + 7) &&
           (found[1] == 2 * units || found[1] == 2 * (units + 7));
}

/// Reads with `event` after one instruction. False if the read had fewer instructions.
template <class Counters, class Reading>
bool read_with(const std::function<void()>& event, int boundary, const Counters& counters,
               Reading& out) {
    int steps = 0;
    const auto step = [&] {
        support::stop_stepping = steps++ == boundary;
        if (support::stop_stepping) event();
    };
    support::single_step(step, [&] { out = counters.read(); });
    return steps > boundary;
}

template <class Counters>
void check_every_boundary(scripted_machine& kernel, const Counters& counters, bool already_behind,
                          const std::function<void()>& update) {
    const auto work_and_update = [&] {
        kernel.work(7);
        update();
    };
    int boundary = 0;
    for (;; ++boundary) {
        const auto start = counters.read();
        auto middle = start;
        kernel.work(1000);
        if (already_behind) kernel.reschedule();
        if (!read_with(work_and_update, boundary, counters, middle)) break;
        kernel.hold_counters(0);
        kernel.work(500);
        const auto end = counters.read();
        CAPTURE(boundary);
        REQUIRE(is_true(raw_of(middle - start), 1000));
        REQUIRE(is_true(raw_of(end - middle), 500));
        REQUIRE(raw_of(end - start) == raw_counts{1507, 3014});
    }
    CHECK(boundary > 40);
}

template <class Counters>
void check_every_update(scripted_machine& kernel, const Counters& counters) {
    for (const std::size_t member : {0U, 1U}) {
        CAPTURE(member);
        check_every_boundary(kernel, counters, false, [&] { // it overflows, and is moved
            kernel.mapped(member).counter += 2;
            kernel.reload(kernel.mapped(member), 123'456);
        });
    }
    // The members take each other's registers, and then the group loses them.
    check_every_boundary(kernel, counters, false, [&] { kernel.hold_counters(1); });
    check_every_boundary(kernel, counters, false, [&] { kernel.hold_counters(kernel.counters); });
}

TEST_CASE("no page update during a group's read gives a wrong value") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access && support::can_single_step);
    check_every_update(kernel, pair{});
}

TEST_CASE("no page update during an event_set's read gives a wrong value") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access && support::can_single_step);
    check_every_update(kernel, pmc::event_set{"instructions,cycles"});
}

TEST_CASE("no page update while a read catches up with an earlier one gives a wrong value") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access && support::can_single_step);
    kernel.clock = support::page_clock::full;
    check_every_boundary(kernel, pair{}, true, [&] { kernel.reload(kernel.mapped(1), 123'456); });
}

TEST_CASE("a switch at any point of a read takes nothing from the ring's task-clock") {
    SKIP_UNLESS(support::has_perf() && support::can_single_step);
    const pmc::event_set set{"task-clock"};
    pmc::reading end;
    for (int boundary = 0; boundary < 120; ++boundary) {
        const pmc::reading start = set.read();
        read_with([] { sleep_microseconds(1500); }, boundary, set, end);
        CAPTURE(boundary);
        REQUIRE((end - start)["task-clock"].raw() > 0); // stepping alone takes microseconds
    }
}

} // namespace interleaving_test
