// Scopes and checks on hybrid CPUs.
#include "silicon.hpp"

#include "support/two_core_types.hpp"

namespace hybrid_scopes_test {
using namespace silicon;

constexpr const char* p_core_event = "cpu_core/event=0x10/";

TEST_CASE("on a hybrid CPU scopes are exact, and make no system call until a switch") {
    hybrid kernel;
    SKIP_UNLESS(kernel.user_access && support::has_perf());
    kernel.noisy = false;
    count_scopes("");
    for (const std::uint32_t core_type : {p_core, e_core, p_core, e_core}) {
        PMC_SCOPE("migrates");
        kernel.work(1000);
        kernel.migrate_to(core_type);
        { PMC_SCOPE("catches up"); }
        kernel.reads = 0;
        for (int turn = 0; turn < 300; ++turn) { // more than the log holds
            PMC_SCOPE("stays");
            kernel.work(10);
        }
        CHECK(kernel.reads == 0);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(exact_value(seen.at({"migrates"}).total["instructions"]) == 16'000);
    CHECK(exact_value(seen.at({"migrates"}).self["cycles"]) == 8000);
    CHECK(exact_value(seen.at({"migrates", "stays"}).total["instructions"]) == 12'000);
    CHECK(seen.at({"migrates"}).total["instructions"].source() == source::user_page);
}

TEST_CASE("a migration at any instruction of a scope neither faults nor gives a false count") {
    hybrid kernel;
    SKIP_UNLESS(kernel.user_access && support::can_single_step);
    kernel.noisy = false;
    std::uint32_t there = e_core;
    SUBCASE("to an E-core") {}
    SUBCASE("to a P-core") { there = p_core; }
    unsigned held = 1;
    SUBCASE("from a register that E-cores lack") { held = 5; }
    count_scopes("instructions,cycles");
    const auto call = [&] {
        PMC_SCOPE("stepped");
        support::stop_stepping = support::stop_stepping || held == 5; // read() is a long way
    };
    const auto go_home = [&] {
        kernel.migrate_to(there == e_core ? p_core : e_core);
        kernel.hold_counters(held);
        call();
    };
    u64 migrations = 0;
    {
        PMC_SCOPE("all");
        for (bool happened = true; happened && migrations < 600;) {
            go_home();
            u64 step = 0;
            happened = false;
            const auto migrate = [&] {
                if (kernel.is_updating_times || step++ != migrations || support::stop_stepping)
                    return;
                kernel.hold_counters(1);
                kernel.migrate_to(there);
                happened = support::stop_stepping = true;
            };
            support::single_step(migrate, call);
            kernel.work(happened ? 100 : 0);
            migrations += happened ? 1 : 0;
        }
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(migrations > 40);
    CHECK(kernel.register_faults == 0);
    CHECK(exact_value(seen.at({"all"}).total["instructions"]) == 100 * migrations);
    CHECK(exact_value(seen.at({"all"}).self["cycles"]) == 200 * migrations);
    CHECK(exact_value(seen.at({"all", "stepped"}).total["cycles"]) == 0);
}

TEST_CASE("with the real kernel's times, scopes and checks are exact on either core type") {
    count_scopes("off");
    const support::two_core_types machine;
    SKIP_UNLESS(machine.works());
    count_scopes("cycles,instructions");
    const auto scopes = [] {
        for (int turn = 0; turn < 100; ++turn) {
            PMC_SCOPE("short");
            support::known_loop(300);
        }
    };
    for (const std::size_t core_type : {1U, 0U, 1U}) {
        PMC_SCOPE("migrates");
        machine.move_to(core_type);
        scopes();
        for (int turn = 0; turn < 5; ++turn)
            CHECK(pmc::check("instructions <= 1G", scopes).outcome() == pmc::outcome::pass);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"migrates"}).total["instructions"].quality() == quality::exact);
    CHECK(seen.at({"migrates", "short"}).total["instructions"].quality() == quality::exact);
    count_scopes("off");
}

TEST_CASE("a P-core event that never ran passes no budget") {
    hybrid kernel;
    kernel.migrate_to(e_core);
    const pmc::verdict found = pmc::check("cpu_core/event=0x10/ <= 0", [&] { kernel.work(5); });
    CHECK(found.outcome() == pmc::outcome::unmeasured);
    CHECK(contains(found.message(), "did not run on that type"));
}

TEST_CASE("a P-core event has a value only in the scopes that ran on a P-core") {
    hybrid kernel;
    kernel.noisy = false;
    count_scopes(p_core_event);
    {
        PMC_SCOPE("on both");
        kernel.work(10);
        kernel.migrate_to(e_core);
        PMC_SCOPE("on E-cores");
        kernel.work(10);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(exact_value(seen.at({"on both"}).total[p_core_event]) == 0x11 * 10);
    const pmc::count never = seen.at({"on both", "on E-cores"}).total[p_core_event];
    CHECK(!never.value());
    CHECK(contains(never.reason(), "did not run on that type"));
    CHECK(contains(table_of(seen), "did not run on that type"));
}

TEST_CASE("the same holds for a task") {
    hybrid kernel;
    kernel.noisy = false;
    count_scopes(p_core_event);
    const pmc::task request{"request"};
    const auto run_on = [&](std::uint32_t core_type) {
        kernel.migrate_to(core_type);
        const auto running = request.run();
        kernel.work(10);
    };
    run_on(e_core);
    CHECK(contains(request.counts()[p_core_event].reason(), "did not run on that type"));
    run_on(p_core);
    CHECK(exact_value(request.counts()[p_core_event]) == 0x11 * 10);
}

} // namespace hybrid_scopes_test
