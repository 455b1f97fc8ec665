// add_items, tag_call, the slowest calls and the names of methods.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <thread>

namespace notes_test {
using namespace support;

TEST_CASE("items go to the innermost call, once it has ended, wherever the log fills") {
    for (const char* read : {"", "syscall"}) {
        count_scopes("task-clock,page-faults", read);
        pmc::add_items(5); // outside all scopes
        PMC_SCOPE("open");
        pmc::add_items(9);
        for (int turn = 0; turn < 1000; ++turn) {
            PMC_SCOPE("outer");
            pmc::add_items(1);
            {
                PMC_SCOPE("inner");
                pmc::add_items(100);
                pmc::tag_call(1);
            }
            pmc::add_items(2);
        }
        const pmc::profile seen = pmc::snapshot();
        CHECK(row_of(seen, {"open"}).sums[pmc::detail::path_sum::items] == 0);
        CHECK(row_of(seen, {"open", "outer"}).sums[pmc::detail::path_sum::items] == 3000);
        CHECK(row_of(seen, {"open", "outer", "inner"}).sums[pmc::detail::path_sum::items] ==
              100'000);
    }
}

TEST_CASE("a note adds nothing to its scope's instructions") {
    SKIP_UNLESS(has_true_pmu());
    count_scopes("instructions,cycles");
    for (int turn = 0; turn < 1000; ++turn) {
        PMC_SCOPE("noted");
        pmc::add_items(1);
        known_loop(100);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(tally_of(seen, {"noted"}, "instructions").values.min >= 200 - 8 - interrupts_in(0));
    CHECK(tally_of(seen, {"noted"}, "instructions").values.max <= 200 + 8 + interrupts_in(200));
}

void serve(std::uint64_t id, unsigned milliseconds) {
    fresh_pages pages{id};
    PMC_SCOPE("request");
    pmc::tag_call(id);
    pages.touch(id);
    if (milliseconds != 0) usleep(1000 * milliseconds);
}

TEST_CASE("the slowest calls are merged over threads, and a difference has only its own") {
    count_scopes("page-faults");
    for (int turn = 0; turn < 300; ++turn) serve(1, 0);
    serve(17, 400);
    const pmc::profile before = pmc::snapshot();
    std::thread{[] {
        pthread_setname_np(pthread_self(), "worker");
        serve(23, 200);
    }}.join();
    const pmc::profile seen = pmc::snapshot();
    const auto& slowest = row_of(seen, {"request"}).slowest;
    REQUIRE(slowest.size() == 3);
    CHECK(slowest[0].tag == 17);
    CHECK(slowest[0].values[0] == 17);
    CHECK(slowest[1].tag == 23);
    CHECK(slowest[1].thread == "worker");
    CHECK(slowest[1].start >= slowest[0].start + slowest[0].duration);

    const pmc::profile since = seen - before;
    REQUIRE(row_of(since, {"request"}).slowest.size() == 1);
    CHECK(row_of(since, {"request"}).slowest[0].tag == 23);
}

struct physics {
    static void update() { PMC_FUNCTION(); }
    static void step() { PMC_METHOD(); }
};

template <class Part>
struct world {
    static void update() {
        PMC_FUNCTION();
        Part::update();
    }
    static void step() {
        PMC_METHOD();
        Part::step();
    }
};

void overloaded(int) { PMC_FUNCTION(); }
void overloaded(double) { PMC_FUNCTION(); }

TEST_CASE("PMC_FUNCTION qualifies the names that functions share, and PMC_METHOD all") {
    count_scopes("task-clock");
    world<physics>::update();
    world<physics>::step();
    overloaded(1);
    overloaded(1.0);
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"update"}).calls == 0);
    CHECK(seen.at({"notes_test::world::update"}).calls == 1);
    CHECK(seen.at({"notes_test::world::update", "notes_test::physics::update"}).calls == 1);
    CHECK(seen.at({"overloaded"}).calls == 2);
    CHECK(seen.at({"notes_test::world::step", "notes_test::physics::step"}).calls == 1);
}

TEST_CASE("an interval is right though a function's name became qualified in it") {
    count_scopes("task-clock");
    for (int call = 0; call < 5; ++call) physics::update();
    const pmc::profile before = pmc::snapshot();
    CHECK(before.at({"update"}).calls == 5);
    physics::update();
    std::thread{world<physics>::update}.join();
    CHECK((pmc::snapshot() - before).at({"notes_test::physics::update"}).calls == 1);
}

} // namespace notes_test
