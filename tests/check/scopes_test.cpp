// Measurements inside and around scopes, and check_scopes.
#include "check/helpers.hpp"
#include "support/threads.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/check/baseline/scopes.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/pmc.hpp>

namespace scopes_test {

using pmc::outcome;

std::uint64_t instructions_of(void (*work)()) {
    // On a PMU, a context switch in the midst of a scope's code adds to that run.
    pmc::measure_options options;
    options.repeats = helpers::steps() ? 1 : 10;
    const pmc::count found = pmc::measure("instructions", work, options)["instructions"];
    REQUIRE_MESSAGE(found.quality() == pmc::quality::exact, found.reason());
    return found.raw();
}

pmc::detail::path_row row_named(const std::string& name) {
    for (const auto& row : pmc::detail::fetch_snapshot(pmc::detail::find_runtime()).rows)
        if (row.name == name) return row;
    FAIL("no scope is named ", name);
    return {};
}

std::uint64_t total_of(const std::string& scope, const char* event) {
    pmc::detail::event_list list;
    REQUIRE(pmc::detail::read_events_setting(pmc::detail::setting("PMC_EVENTS"), list));
    const auto at = static_cast<std::size_t>(pmc::detail::find_event(list, event));
    return row_named(scope).tallies[at].total.count;
}

constexpr std::uint64_t scopes_in_loop = 50;

template <class Body>
void in_loop(const Body& body) {
    for (volatile std::uint64_t turn = 0; turn < scopes_in_loop; turn = turn + 1) body();
}

TEST_CASE("scopes inside a measurement are not charged to it, even on their first call") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    const std::uint64_t plain = instructions_of([] { in_loop([] { support::known_loop(10); }); });
    void (*const scoped[])() = {[] {
                                    in_loop([] {
                                        PMC_SCOPE("literal");
                                        support::known_loop(10);
                                    });
                                },
                                [] {
                                    in_loop([] {
                                        const pmc::scope guard{"named"};
                                        support::known_loop(10);
                                    });
                                },
                                [] {
                                    PMC_SCOPE("folded");
                                    in_loop([] {
                                        PMC_SCOPE("folded");
                                        support::known_loop(10);
                                    });
                                }};
    for (const auto work : scoped) {
        const std::uint64_t first = instructions_of(work);
        // The compiler arranges each scope's few inline instructions as it likes.
        CHECK(first <= plain + 4 * scopes_in_loop + 20);
        CHECK(first >= plain - 4 * scopes_in_loop);
        const auto change = static_cast<std::int64_t>(instructions_of(work) - first);
        CHECK(std::abs(change) <= support::interrupts_in(static_cast<std::int64_t>(first)));
    }
}

TEST_CASE("a new scope's page faults are not charged to a measurement") {
    SKIP_UNLESS(!helpers::sanitized);
    support::fresh_pages pages{300};
    std::vector<std::string> names(300);
    for (std::size_t at = 0; at < names.size(); ++at) names[at] = "new " + std::to_string(at);
    const pmc::verdict found = pmc::check("page-faults == 300", [&] {
        for (const std::string& name : names) {
            const pmc::scope guard{name};
            pages.touch(1);
        }
    });
    CHECK_MESSAGE(found.outcome() == outcome::pass, found.message());
    CHECK(total_of("new 7", "page-faults") == 1);
}

TEST_CASE("scopes do not make a budget stop stepping too soon") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const pmc::verdict found = pmc::check("instructions <= 4k", [] {
        for (int turn = 0; turn < 400; ++turn) PMC_SCOPE("many");
    });
    CHECK_MESSAGE(found.outcome() == outcome::pass, found.message());
}

TEST_CASE("the step limit holds in a long run of scopes") {
    SKIP_UNLESS(helpers::steps());
    pmc::measure_options options;
    options.step_limit = 5000;
    const auto many = [] {
        for (int turn = 0; turn < 10'000; ++turn) PMC_SCOPE("very many");
    };
    CHECK_MENTIONS(pmc::measure("instructions", many, options)["instructions"].reason(), "5000");
}

TEST_CASE("scopes around and inside a stepped call drop it") {
    SKIP_UNLESS(helpers::steps());
    {
        PMC_SCOPE("around stepping");
        instructions_of([] { PMC_SCOPE("inside stepping"); });
    }
    for (const char* name : {"around stepping", "inside stepping"}) {
        CHECK(row_named(name).calls == 0);
        CHECK(row_named(name).dropped == 1);
    }
}

TEST_CASE("a scope around a check pays for the call, not for setting it up") {
    SKIP_UNLESS(support::has_true_pmu());
    const std::string budget = "instructions >= 10001, instructions <= " +
                               std::to_string(10'001 + support::interrupts_in(10'001));
    pmc::outcome found{};
    {
        PMC_SCOPE("around counting");
        found = pmc::check(budget, [] { support::known_loop(5000); }).outcome();
    }
    CHECK(found == outcome::pass);
    CHECK(row_named("around counting").calls == 1);
    CHECK(total_of("around counting", "instructions") > 10'000);
    CHECK(total_of("around counting", "instructions") < 16'000); // setting up takes far more
}

/// Starts the counts afresh, and runs a program of two scopes.
void run_program(int calls, std::size_t faults, bool with_inner = true) {
    pmc::reset();
    support::fresh_pages pages{1000};
    for (int call = 0; call < calls; ++call) {
        PMC_SCOPE("outer");
        support::known_loop(faults * 1000);
        pages.touch(faults);
        if (with_inner) PMC_SCOPE("in;ner");
    }
}

void record(const char* allowances, const char* program = "") {
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    const pmc::verdict recorded = pmc::check_scopes(program, allowances);
    REQUIRE_MESSAGE(recorded.outcome() == outcome::pass, recorded.message());
}

TEST_CASE("check_scopes compares per call, and lists only the differences") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    run_program(3, 100);
    CHECK(pmc::check_scopes("page-faults +2%").outcome() == outcome::unmeasured);
    record("page-faults +2%");
    CHECK_MENTIONS(scratch.text(), "\nscopes;outer;in\\x3bner | page-faults | ");

    run_program(2, 100);
    CHECK(pmc::check_scopes("page-faults +2%").outcome() == outcome::pass);
    run_program(2, 103);
    const pmc::verdict slower = pmc::check_scopes("page-faults +2%");
    CHECK(slower.outcome() == outcome::fail);
    CHECK_MENTIONS(slower.message(), "FAILED: scopes;outer: page-faults +2%: measured 103, which "
                                     "is 3 (3%) over the baseline of 100");
    CHECK(slower.message().find("ner") == std::string::npos);
}

TEST_CASE("more calls of an outermost scope fail, unless they have an allowance") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    run_program(2, 1);
    record("page-faults +2%");
    run_program(200, 1);
    const pmc::verdict more = pmc::check_scopes("page-faults +2%");
    CHECK(more.outcome() == outcome::fail);
    CHECK_MENTIONS(more.message(), "FAILED: scopes;outer: calls +2%: measured 200");
    CHECK_OMITS(more.message(), "ner:");
    CHECK(pmc::check_scopes("page-faults +2%, calls +198").outcome() == outcome::pass);
}

TEST_CASE("a scope with dropped calls is unmeasured, and that is never skipped") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    run_program(2, 1);
    record("page-faults +2%");
    {
        PMC_SCOPE("outer");
        instructions_of([] {});
    }
    const helpers::variable skip{"PMC_UNMEASURED", "skip"};
    const pmc::verdict found = pmc::check_scopes("page-faults +2%");
    CHECK(found.outcome() == outcome::unmeasured);
    CHECK_FALSE(found.skipped());
    CHECK_MENTIONS(found.message(), "1 of 3 calls are in no count");
}

void work_for_50_ms() {
    const std::uint64_t end = pmc::detail::read_thread_cpu_time() + 50'000'000;
    while (pmc::detail::read_thread_cpu_time() < end) support::known_loop(1000);
}

TEST_CASE("work on a thread without scopes is unmeasured, unless it has an allowance") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const helpers::variable skip{"PMC_UNMEASURED", "skip"};
    support::worker pool;
    run_program(1, 10);
    record("page-faults +1");
    for (const bool is_joined : {true, false}) {
        run_program(1, 10);
        CHECK(pmc::check_scopes("page-faults +1").outcome() == outcome::pass);
        is_joined ? std::thread{work_for_50_ms}.join() : pool.run(work_for_50_ms);
        const pmc::verdict found = pmc::check_scopes("page-faults +1");
        CHECK(found.outcome() == outcome::unmeasured);
        CHECK_FALSE(found.skipped());
        CHECK_MENTIONS(found.message(), "threads that run no scope used ");
        CHECK(pmc::check_scopes("page-faults +1, started-threads +1s").outcome() == outcome::pass);
        CHECK_FALSE(pmc::check_scopes("page-faults +1, started-threads +20ms"));
    }
    CHECK_MENTIONS(pmc::check_scopes("page-faults +1, started-threads +5%").message(), "a time");
}

TEST_CASE("work in a child process leaves check_scopes unmeasured") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto run = [](bool with_child) {
        pmc::reset();
        PMC_SCOPE("parent");
        if (with_child) helpers::wait_for(helpers::start_child([] { return work_for_50_ms(), 0; }));
    };
    run(false);
    record("page-faults +1000");
    run(true);
    const pmc::verdict found = pmc::check_scopes("page-faults +1000");
    CHECK(found.outcome() == outcome::unmeasured);
    CHECK_MENTIONS(found.message(), "child processes used ");
    CHECK_FALSE(pmc::check_scopes("page-faults +1000, child-processes +20ms"));
    CHECK(pmc::check_scopes("page-faults +1000, child-processes +10s"));
    run(false);
    CHECK(pmc::check_scopes("page-faults +1000"));
}

TEST_CASE("threads that work in their own scopes, or are idle, leave check_scopes measured") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    pmc::reset();
    const support::worker idle;
    support::worker pool;
    const auto long_job = [] {
        PMC_SCOPE("long job");
        work_for_50_ms();
    };
    pool.run(long_job);
    std::thread{long_job}.join();
    for (int job = 0; job < 200; ++job) std::thread{[] { PMC_SCOPE("short job"); }}.join();
    work_for_50_ms(); // the first thread may work outside its scopes
    record("page-faults +100");
}

TEST_CASE("a scope that has vanished from another fails, and a new one is unmeasured") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    run_program(1, 10);
    record("page-faults +0", "other program");
    run_program(1, 10, false);
    record("page-faults +0");
    CHECK(pmc::check_scopes("page-faults +0").outcome() == outcome::pass);
    const pmc::verdict vanished = pmc::check_scopes("other program", "page-faults +0");
    CHECK(vanished.outcome() == outcome::fail);
    CHECK_MENTIONS(vanished.message(), "vanished");

    run_program(1, 10);
    CHECK(pmc::check_scopes("page-faults +0").outcome() == outcome::unmeasured);
    CHECK(pmc::check_scopes("other program", "page-faults +0").outcome() == outcome::pass);
}

TEST_CASE("a run of only some outermost scopes passes, and recording it keeps the others") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    run_program(1, 10);
    { PMC_SCOPE("filtered out"); }
    record("page-faults +0");
    const std::string whole = scratch.text();
    run_program(1, 10);
    CHECK(pmc::check_scopes("page-faults +0").outcome() == outcome::pass);
    record("page-faults +0");
    CHECK(scratch.text() == whole);
}

TEST_CASE("a run that cannot count one of its events prunes nothing") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto prune = [](const char* allowances) {
        helpers::wait_for(helpers::start_child([=]() -> int {
            // As if the child were a program of its own.
            pmc::detail::program_start.process = getpid();
            pmc::detail::partial_run_cause = nullptr;
            const helpers::variable update{"PMC_BASELINE_UPDATE", "prune"};
            run_program(1, 10);
            (void)pmc::check_scopes(allowances);
            pmc::reset();
            std::exit(0);
        }));
    };
    prune("page-faults +9, context-switches +9");
    prune("page-faults +9, major-faults +9");
    CHECK_MENTIONS(scratch.text(), "context-switches");
    prune("page-faults +9");
    CHECK_OMITS(scratch.text(), "context-switches");
}

TEST_CASE("check_scopes gates instructions only with a PMU") {
    const helpers::scratch_baseline scratch;
    run_program(3, 100, false);
    if (!support::has_pmu()) {
        const pmc::verdict found = pmc::check_scopes("instructions +2%");
        CHECK(found.outcome() == outcome::unmeasured);
        CHECK_MENTIONS(found.message(), helpers::can_step ? "PMC_READ=step" : "instructions +");
    }
    SKIP_UNLESS(support::has_true_pmu());
    record("instructions +2%");
    run_program(3, 100, false);
    CHECK(pmc::check_scopes("instructions +2%").outcome() == outcome::pass);
    run_program(3, 103, false);
    CHECK(pmc::check_scopes("instructions +2%").outcome() == outcome::fail);
}

TEST_CASE("check_scopes does not pass with nothing to compare") {
    const helpers::scratch_baseline scratch;
    run_program(1, 1);
    CHECK_MENTIONS(pmc::check_scopes("major-faults +0").message(), "add it to PMC_EVENTS");
    CHECK(pmc::check_scopes("page-fault +0").outcome() == outcome::fail);
    pmc::reset();
    CHECK(pmc::check_scopes("page-faults +0").outcome() == outcome::unmeasured);
}

TEST_CASE("an allowance may use a name that the scopes gave their event") {
    using namespace pmc::detail;
    const event_list counted = parse_events("faults/name=touched/");
    CHECK(resolve_limits("touched +1", limit_kind::allowance, &counted).error == "");
    CHECK_MENTIONS(resolve_limits("tuched +1", limit_kind::allowance, &counted).error, "unknown");
}

} // namespace scopes_test
