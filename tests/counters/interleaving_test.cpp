// The kernel may rewrite a page between any two instructions of a read. This tries them all.
#include "events/trees.hpp"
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

/// A place in a read: so many instructions after so many rdpmc.
struct boundary {
    std::size_t rdpmcs;
    int instructions;
};

/// Reads with `event` at a boundary. False if the next rdpmc or the end came first.
template <class Counters, class Reading>
bool read_with(const std::function<void()>& event, boundary place, const std::size_t& rdpmcs_so_far,
               const Counters& counters, Reading& out) {
    const std::size_t last_rdpmc = rdpmcs_so_far + place.rdpmcs;
    bool happened = false;
    const auto step = [&] {
        if (rdpmcs_so_far > last_rdpmc) support::stop_stepping = true;
        if (support::stop_stepping || place.instructions-- > 0) return;
        event();
        happened = support::stop_stepping = true;
    };
    const auto read = [&] {
        const Reading taken = counters.read();
        support::stop_stepping = true;
        asm volatile("" : : "r"(&taken) : "memory");
        out = taken;
    };
    support::single_step(step, read, place.rdpmcs);
    return happened;
}

template <class Counters>
void check_every_boundary(scripted_machine& kernel, const Counters& counters, bool already_behind,
                          const std::function<void()>& update) {
    const auto work_and_update = [&] {
        kernel.work(7);
        update();
    };
    const auto check_at = [&](boundary place) {
        const auto start = counters.read();
        auto middle = start;
        kernel.work(1000);
        if (already_behind) kernel.reschedule();
        if (!read_with(work_and_update, place, kernel.register_reads, counters, middle))
            return false;
        kernel.hold_counters(0);
        kernel.work(500);
        const auto end = counters.read();
        CAPTURE(place.rdpmcs);
        CAPTURE(place.instructions);
        REQUIRE(is_true(raw_of(middle - start), 1000));
        REQUIRE(is_true(raw_of(end - middle), 500));
        REQUIRE(raw_of(end - start) == raw_counts{1507, 3014});
        return true;
    };
    int boundaries = 0;
    std::size_t rdpmcs = 0;
    for (; check_at({rdpmcs, 0}); ++rdpmcs)
        for (int instructions = 1; check_at({rdpmcs, instructions}); ++instructions) ++boundaries;
    CHECK(rdpmcs > (already_behind ? 4 : 2));
    CHECK(boundaries > 40);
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

/// Each register read counts as an instruction, and one in eight is followed by a change of a page.
template <class Counters>
void check_own_reads_stay_out(scripted_machine& kernel, const Counters& counters) {
    const auto instructions = [&] {
        return raw_of(counts_over(counters, [&] { kernel.work(1000); }))[0];
    };
    kernel.after_register_read = [&] { kernel.work(1); };
    const u64 undisturbed = instructions();
    REQUIRE(undisturbed == 1002);
    std::minstd_rand random{7};
    kernel.after_register_read = [&] {
        kernel.work(1);
        if (random() % 8 == 0) kernel.reschedule();
    };
    int wrong = 0;
    for (int turn = 0; turn < 500; ++turn) wrong += instructions() != undisturbed ? 1 : 0;
    kernel.after_register_read = nullptr;
    CHECK(wrong == 0);
}

TEST_CASE("however often pages change, a read's slow work stays out of the intervals") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    check_own_reads_stay_out(kernel, pair{});
    check_own_reads_stay_out(kernel, pmc::event_set{"instructions,cycles"});
}

TEST_CASE("no migration between core types during a read faults, or gives a wrong value") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access && support::can_single_step);
    const trees::machine sysfs{trees::hybrid};
    kernel.second_core_type = 10;
    kernel.counters = 8;
    kernel.second_type_counters = 6;
    const pmc::event_set set{"instructions,cycles"};
    bool on_e_core = false;
    check_every_boundary(kernel, set, false, [&] {
        on_e_core = !on_e_core;
        kernel.migrate_to(on_e_core ? 10 : 4);
    });
    CHECK(kernel.register_faults == 0);
}

TEST_CASE("a switch at any point of a read takes nothing from the ring's task-clock") {
    SKIP_UNLESS(support::has_perf() && support::can_single_step);
    const pmc::event_set set{"task-clock"};
    pmc::reading end;
    for (int instructions = 0; instructions < 120; ++instructions) {
        const pmc::reading start = set.read();
        read_with([] { sleep_microseconds(1500); }, {0, instructions}, 0, set, end);
        CAPTURE(instructions);
        REQUIRE((end - start)["task-clock"].raw() > 0); // stepping alone takes microseconds
    }
}

} // namespace interleaving_test
