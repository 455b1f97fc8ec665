// Scopes, checks and benchmarks where counters are few, slow or dead.
#include "silicon.hpp"

#include <pmc/detail/check/measure/loop_meter.hpp>
#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/check/measure/loop_meter.inl>
#endif

namespace guest_scopes_test {
using namespace silicon;

void run_scopes(guest& kernel, int calls) {
    for (int turn = 0; turn < calls; ++turn) {
        PMC_SCOPE("work");
        kernel.work(1000);
        kernel.rotate();
    }
}

/// Noise adds an instruction for each interrupt.
bool is_near(const pmc::count& found, u64 truth) {
    return exact_value(found) >= truth && exact_value(found) <= truth + truth / 100;
}

TEST_CASE("with three counters, scopes count three events exactly and name the fourth") {
    guest kernel{3};
    count_scopes("");
    run_scopes(kernel, 1);
    kernel.reads = 0;
    run_scopes(kernel, 99);
    if (kernel.user_access && support::has_perf()) CHECK(kernel.reads == 0);
    const pmc::profile seen = pmc::snapshot();
    const pmc::counts total = seen.at({"work"}).total;
    CHECK(is_near(total["instructions"], 100'000));
    CHECK(total["branch-misses"].quality() == quality::exact);
    CHECK(is_refused(total["cache-misses"], "too few counters"));
    CHECK(contains(table_of(seen), "Missing: cache-misses. Cause: left out"));
}

TEST_CASE("a benchmark's loop and the scopes in and around it are all exact on few counters") {
    for (const unsigned counters : {3U, 6U, 8U}) {
        CAPTURE(counters);
        guest kernel{counters};
        count_scopes("");
        std::vector<pmc::exported::loop_counter> found;
        {
            PMC_SCOPE("around");
            pmc::exported::loop_meter meter{0, 1, [] {}};
            meter.begin_loop();
            meter.start();
            run_scopes(kernel, 100);
            meter.stop();
            meter.publish();
            found = meter.counters();
        }
        REQUIRE(found.size() > 2);
        CHECK(found[1].name == "instructions");
        CHECK(found[1].value >= 100'000);
        CHECK(found[1].value <= 101'000);
        CHECK(is_near(pmc::snapshot().at({"around", "work"}).total["instructions"], 100'000));
        CHECK(is_near(pmc::snapshot().at({"around"}).total["instructions"], 100'000));
    }
}

template <class Machine>
void check_beside_scopes(Machine& kernel) {
    count_scopes("");
    {
        PMC_SCOPE("around");
        const pmc::verdict found = pmc::check("instructions >= 10k, instructions <= 10.1k",
                                              [&] { run_scopes(kernel, 10); });
        CHECK_MESSAGE(found.outcome() == pmc::outcome::pass, found.message());
    }
    const pmc::scope_counts inside = pmc::snapshot().at({"around", "work"});
    CHECK(is_near(inside.total["instructions"], inside.calls * 1000));
    CHECK(is_near(pmc::snapshot().at({"around"}).total["instructions"], inside.calls * 1000));
}

TEST_CASE("so are a check and the scopes in and around it") {
    guest kernel{3};
    check_beside_scopes(kernel);
}

TEST_CASE("the same holds on an E-core") {
    hybrid kernel;
    kernel.migrate_to(e_core);
    kernel.hold_counters(2);
    check_beside_scopes(kernel);
}

TEST_CASE("a check stays exact where the scopes' counters take turns with others") {
    guest kernel{3};
    count_scopes("");
    run_scopes(kernel, 1);
    const pmc::event_set rival{"{r11,r12,r13}"};
    const pmc::verdict found = pmc::check("instructions <= 10.1k", [&] { run_scopes(kernel, 10); });
    CHECK_MESSAGE(found.outcome() == pmc::outcome::pass, found.message());
}

TEST_CASE("where register reads trap, scopes take the cheaper way and start up in bounded time") {
    for (const u64 system_call_time : {2000U, 8000U}) {
        guest kernel{4};
        SKIP_UNLESS(kernel.user_access && support::has_perf());
        kernel.register_read_time = 1500;
        kernel.system_call_time = system_call_time;
        count_scopes("");
        run_scopes(kernel, 1);
        const u64 start_up = kernel.time_reading();
        CHECK(start_up < 4'000'000);
        u64 least = ~u64{0}; // since a real context switch makes a scope read again
        for (int round = 0; round < 5; ++round) {
            const u64 before = kernel.time_reading();
            run_scopes(kernel, 200);
            least = std::min(least, (kernel.time_reading() - before) / 200);
        }
        const u64 cheaper = 2 * std::min<u64>(4 * kernel.register_read_time, system_call_time);
        CHECK(least <= cheaper + cheaper / 10);
        CHECK(is_near(pmc::snapshot().at({"work"}).total["instructions"], 1'001'000));
    }
}

TEST_CASE("a dead event is unmeasured in scopes and in every check") {
    guest kernel{4};
    kernel.is_dead = [](const support::scripted_event& event) { return event.code() == 7; };
    count_scopes("stalled-cycles-frontend,instructions");
    run_scopes(kernel, 3);
    CHECK(
        is_refused(pmc::snapshot().at({"work"}).total["stalled-cycles-frontend"], "stands still"));
    for (const pmc::verdict& found : {pmc::check("stalled-cycles-frontend <= 10", [] {}),
                                      pmc::check_scopes("stalled-cycles-frontend +2%")}) {
        CHECK(found.outcome() == pmc::outcome::unmeasured);
        CHECK(contains(found.message(), "stands still"));
    }
}

TEST_CASE("a 0 from a counter that has never moved has a remark, and a true 0 has none") {
    guest kernel{4};
    kernel.is_dead = [](const support::scripted_event& event) { return event.code() == 0x21; };
    count_scopes("r21,r22");
    run_scopes(kernel, 1);
    pmc::reset();
    { PMC_SCOPE("idle"); }
    kernel.work(1);
    { PMC_SCOPE("idle"); }
    const pmc::profile seen = pmc::snapshot();
    CHECK(exact_value(seen.at({"idle"}).total["r21"]) == 0);
    CHECK(exact_value(seen.at({"idle"}).total["r22"]) == 0);
    CHECK(contains(table_of(seen), "Always 0: r21: the counter has never moved"));
    CHECK(contains(pmc::render(seen, pmc::format::json), "Always 0: r21:"));
    CHECK(contains(pmc::check_scopes("r21 +2%").message(), "r21 is 0, but"));

    pmc::measure_options options;
    options.set_up = [&] { kernel.work(1); };
    const pmc::verdict found = pmc::check(
        "r21 == 0, r22 == 0", [] {}, options);
    CHECK(found.outcome() == pmc::outcome::pass);
    CHECK(contains(found.message(), "r21 is 0, but the counter has never moved"));
    CHECK(!contains(found.message(), "r22 is 0, but"));
}

TEST_CASE("a miss rate above 100% comes with a remark") {
    guest kernel{4}; // which counts more of an event the higher its code is
    count_scopes("itlb-miss-rate");
    run_scopes(kernel, 1);
    const char* const remark = "itlb-miss-rate is above 100%";
    for (const pmc::format format : {pmc::format::table, pmc::format::json, pmc::format::html})
        CHECK(contains(pmc::render(pmc::snapshot(), format), remark));
    CHECK(contains(pmc::check("itlb-miss-rate < 1%", [&] { kernel.work(1); }).message(), remark));
}

} // namespace guest_scopes_test
