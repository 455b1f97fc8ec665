// Instruction counts against loops of known length. Interrupts add to them, and to the costs
// that calibration finds.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/rival.hpp"
#include "support/scopes.hpp"

#include <thread>

namespace exactness_test {
using namespace support;

/// Every call, and not just the average.
void check_each_call(const pmc::profile& seen, path names, std::int64_t truth, std::int64_t slack) {
    const auto& values = tally_of(seen, names, "instructions").values;
    CAPTURE(names.end()[-1]);
    REQUIRE(!values.buckets.empty());
    CHECK(static_cast<std::int64_t>(values.min) >= truth - slack - interrupts_in(0));
    CHECK(static_cast<std::int64_t>(values.max) <= truth + slack + interrupts_in(truth));
}

// Parents have a loop of their own, so that too much correction shows as well as too little.
[[gnu::noinline]] void run_scopes(fresh_pages& pages, int turn) {
    {
        PMC_SCOPE("loop");
        known_loop(1000);
    }
    { PMC_SCOPE("empty"); }
    {
        PMC_SCOPE("parent");
        known_loop(100);
        PMC_SCOPE("child");
        known_loop(1000);
    }
    {
        PMC_SCOPE("parent of named");
        known_loop(100);
        const pmc::scope named{"a name that is hashed on every call"};
        known_loop(1000);
    }
    {
        PMC_SCOPE("folded");
        known_loop(100);
        PMC_SCOPE("folded");
        known_loop(1000);
    }
    if (turn % 7 == 0) pages.touch(1);
    if (turn % 10 == 0) usleep(10);
}

void check_run_scopes(const pmc::profile& seen) {
    check_each_call(seen, {"loop"}, 2000, 4);
    check_each_call(seen, {"empty"}, 0, 4);
    check_each_call(seen, {"parent", "child"}, 2000, 4);
    check_each_call(seen, {"parent"}, 2200, 8);
    check_each_call(seen, {"parent of named"}, 2200, 8);
    check_each_call(seen, {"folded"}, 2200, 8);
}

TEST_CASE("each call is within 4 instructions of the truth, and a parent within 4 a child") {
    SKIP_UNLESS(has_emulated_pmu());
    for (const char* events : {"instructions,cycles", "instructions", "instructions,page-faults,cs",
                               "cycles,instructions,r08,r11,task-clock,page-faults", ""})
        for (const char* read : {"", "syscall"}) {
            CAPTURE(std::string{events});
            CAPTURE(std::string{read});
            count_scopes(events, read);
            const auto run = [] {
                fresh_pages pages{100};
                for (int turn = 0; turn < 100; ++turn) run_scopes(pages, turn);
            };
            run();
            std::thread{run}.join(); // uses the first thread's calibration
            const pmc::profile seen = pmc::snapshot();
            check_run_scopes(seen);
            CHECK(tally_of(seen, {"parent"}, "instructions").correction > 200 * 100);
            const pmc::source from = seen.at({"loop"}).total["instructions"].source();
            const bool by_page = *read == 0 && has_user_access();
            CHECK(from == (by_page ? pmc::source::user_page : pmc::source::read));
            exercised(to_string(from));
        }
}

TEST_CASE("calls stay exact while another thread takes the CPU away") {
    SKIP_UNLESS(has_true_pmu());
    const int calls = !has_user_access() ? 2000 : is_emulated_silicon() ? 15'000 : 60'000;
    for (const char* events : {"instructions,cycles", "instructions,page-faults,cs"}) {
        CAPTURE(std::string{events});
        count_scopes(events);
        { PMC_SCOPE("calibrates"); } // with read(), a round takes longer than the rival sleeps
        const rival other;
        for (int turn = 0; turn < calls; ++turn) {
            PMC_SCOPE("parent");
            known_loop(50);
            PMC_SCOPE("child");
            known_loop(50);
        }
        const pmc::profile seen = pmc::snapshot();
        check_each_call(seen, {"parent", "child"}, 100, 4);
        check_each_call(seen, {"parent"}, 200, 8);
    }
}

/// The lists take turns, since only a change of events calibrates afresh.
void check_calibrations(int sessions, const char* one, const char* other, const char* read) {
    const rival busy;
    for (int session = 0; session < sessions; ++session) {
        count_scopes(session % 2 == 0 ? one : other, read);
        fresh_pages pages{10};
        for (int turn = 0; turn < 10; ++turn) run_scopes(pages, turn);
        check_run_scopes(pmc::snapshot());
    }
}

TEST_CASE("so do calls whose costs were calibrated meanwhile") {
    SKIP_UNLESS(has_true_pmu() && has_user_access());
    check_calibrations(80, "instructions,cycles", "instructions,page-faults,cs", "");
}

TEST_CASE("so do calls by read(), which has no page to show a switch") {
    SKIP_UNLESS(has_true_pmu());
    check_calibrations(50, "instructions,page-faults,cs,task-clock",
                       "instructions,cs,task-clock,cpu-clock", "syscall");
}

TEST_CASE("so do the intervals of an event_set, which measure() builds on") {
    SKIP_UNLESS(has_true_pmu() && has_user_access());
    count_scopes("off");
    const pmc::event_set events{"instructions"};
    const rival other;
    std::int64_t least = 1'000'000;
    std::int64_t most = 0;
    for (int turn = 0; turn < 6000; ++turn) {
        const pmc::reading start = events.read();
        known_loop(50);
        const pmc::reading end = events.read();
        const std::int64_t counted = value_of((end - start)["instructions"]);
        least = std::min(least, counted);
        most = std::max(most, counted);
    }
    CHECK(least > 100);
    // An atomic update that is interrupted runs again.
    CHECK(most - least <= 8 + interrupts_in(least));
}

TEST_CASE("many children leave their parent within 4 each, wherever the table holds them") {
    SKIP_UNLESS(has_true_pmu());
    count_scopes("instructions,cycles");
    for (int turn = 0; turn < 3; ++turn) {
        PMC_SCOPE("parent");
        known_loop(1000);
#define CHILD(name)                                                                                \
    { PMC_SCOPE(name); }
#define FIVE(name) CHILD(name "0") CHILD(name "1") CHILD(name "2") CHILD(name "3") CHILD(name "4")
        FIVE("a") FIVE("b") FIVE("c") FIVE("d") FIVE("e") FIVE("f") FIVE("g") FIVE("h")
#undef FIVE
#undef CHILD
    }
    check_each_call(pmc::snapshot(), {"parent"}, 2000, 160);
}

/// More than pmc adds to a call that began before its cost was known.
constexpr std::int64_t uncalibrated_call = 3000;

void check_multiplexed(bool rivals_first) {
    const std::string all_counters_twice = all_emulated_counters() + "," + all_emulated_counters();
    count_scopes("wall-time");
    { PMC_SCOPE("has a recorder"); }
    const pmc::event_set early{rivals_first ? all_counters_twice : "wall-time"};
    count_scopes("instructions,cycles"); // with rivals, its costs can be measured only later
    const pmc::event_set late{rivals_first ? "wall-time" : all_counters_twice};
    {
        PMC_SCOPE("long");
        for (int turn = 0; turn < 800; ++turn) {
            PMC_SCOPE("short");
            known_loop(50'000);
        }
    }
    const pmc::profile seen = pmc::snapshot();
    for (const pmc::counts& total : {seen.at({"long"}).total, seen.at({"long", "short"}).total}) {
        CHECK(total["instructions"].quality() == pmc::quality::scaled);
        CHECK(total["instructions"].coverage() < 0.7);
        CHECK(std::abs(value_of(total["instructions"]) - 80'000'000) <
              (has_exact_pmu() ? 1'600'000 : 6'400'000));
        CHECK(total.metric("ipc").value_or(0) ==
              doctest::Approx(0.5).epsilon(has_exact_pmu() ? 0.01 : 0.1));
    }
    // Calls that were partly covered, or not at all, stay out of the distribution. The first that
    // is covered may end before its cost is known.
    check_each_call(seen, {"long", "short"}, 100'000, rivals_first ? uncalibrated_call : 100);
}

TEST_CASE("a multiplexed scope is scaled, and within 2%") {
    SKIP_UNLESS(has_emulated_pmu());
    for (const bool rivals_first : {false, true}) check_multiplexed(rivals_first);
}

TEST_CASE("short multiplexed scopes are within 3% in every group, and each call is right") {
    SKIP_UNLESS(has_emulated_pmu());
    std::string events;
    for (char digit = '0'; digit < '9'; ++digit) (events += ",instructions/name=i") += {digit, '/'};
    count_scopes(events.c_str() + 1);
    const bool by_registers = has_user_access();
    const std::int64_t calls = by_registers ? 20'000 : 4000;
    for (std::int64_t call = 0; call < calls; ++call) {
        PMC_SCOPE("short");
        known_loop(300);
    }
    const pmc::profile seen = pmc::snapshot();
    for (std::string event = "i0"; event != "i9"; ++event[1]) {
        CAPTURE(event);
        const pmc::count total = seen.at({"short"}).total[event];
        CHECK(total.quality() == pmc::quality::scaled);
        CHECK(std::abs(value_of(total) - 600 * calls) <= 18 * calls);
        const auto& values = tally_of(seen, {"short"}, event).values;
        CHECK(values.min >= 596 - interrupts_in(0));
        CHECK(values.max <= 604 + interrupts_in(600));
    }
}

TEST_CASE("the call in which a late group is calibrated does not pay for that") {
    SKIP_UNLESS(has_emulated_pmu() && has_user_access());
    std::optional<pmc::event_set> holder{std::in_place, all_emulated_counters() + ":D"};
    count_scopes("instructions");
    { PMC_SCOPE("starved"); }
    holder.reset();
    usleep(1000); // the kernel hands out free counters at the next switch
    for (const char* name : {"first", "second", "third"}) {
        const pmc::scope guard{name};
        known_loop(50'000);
    }
    const pmc::profile seen = pmc::snapshot();
    check_each_call(seen, {"first"}, 100'000, uncalibrated_call);
    check_each_call(seen, {"second"}, 100'000, 4);
    check_each_call(seen, {"third"}, 100'000, 4);
}

TEST_CASE("a scope whose group never ran is not counted") {
    SKIP_UNLESS(has_emulated_pmu());
    const pmc::event_set holder{all_emulated_counters() + ":D"};
    count_scopes("instructions,task-clock");
    for (int turn = 0; turn < 3; ++turn) {
        PMC_SCOPE("starved");
        known_loop(100'000);
    }
    const pmc::counts total = pmc::snapshot().at({"starved"}).total;
    CHECK(total["instructions"].quality() == pmc::quality::not_counted);
    CHECK(value_of(total["task-clock"]) > 0);
}

TEST_CASE("on any PMU, a long loop is within 1%") {
    SKIP_UNLESS(has_true_pmu());
    count_scopes("instructions,cycles");
    {
        PMC_SCOPE("loop");
        known_loop(5'000'000);
    }
    const pmc::count counted = pmc::snapshot().at({"loop"}).total["instructions"];
    CHECK(std::abs(value_of(counted) - 10'000'000) < 100'000);
    exercised(to_string(counted.source()));
}

} // namespace exactness_test
