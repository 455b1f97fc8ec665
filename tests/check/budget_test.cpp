#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/check/budget.hpp>

namespace budget_test {

using pmc::outcome;

void ten_thousand_instructions() { support::known_loop(5000); }

pmc::verdict check_seven_faults(const std::string& budget) {
    support::fresh_pages pages{7};
    return pmc::check(budget, [&] { pages.touch(7); });
}

/// A verdict on counts that no machine is needed for: `values` follows the budget's events.
pmc::verdict judge(const char* text, std::vector<pmc::count> values) {
    using namespace pmc::detail;
    const resolved_limits budget = resolve_limits(text, limit_kind::budget);
    REQUIRE_MESSAGE(budget.error.empty(), budget.error);
    values.resize(budget.events.events.size());
    const measured result{{std::make_shared<const event_list>(budget.events), values}, {}};
    findings found;
    judge_budget(found, budget.limits, result);
    return found.finish();
}

pmc::count exact(std::uint64_t value) { return pmc::detail::exact_count(value, pmc::source::read); }

TEST_CASE("a loop of 10,000 instructions is between 9900 and 10100") {
    SKIP_UNLESS(helpers::counts_truly());
    const pmc::verdict within = pmc::check("instructions <= 10100", ten_thousand_instructions);
    CHECK_MESSAGE(within.outcome() == outcome::pass, within.message());
    CHECK(static_cast<bool>(within));
    const pmc::verdict over = pmc::check("instructions <= 9900", ten_thousand_instructions);
    CHECK(over.outcome() == outcome::fail);
    CHECK_FALSE(static_cast<bool>(over));
}

TEST_CASE("a budget may be on a formula, which is unmeasured without its inputs") {
    const char* budget = "cost = (cycles - 100) / page-faults <= 9, +cs == 0";
    CHECK(judge(budget, {exact(0), exact(1000), exact(100)}).outcome() == outcome::pass);
    CHECK(judge(budget, {exact(0), exact(1100), exact(100)}).outcome() == outcome::fail);
    CHECK_MENTIONS(judge(budget, {exact(0), {}, exact(100)}).message(), "it needs cycles");
    CHECK_MENTIONS(judge(budget, {exact(0), exact(1), exact(0)}).message(), "a divisor is 0");
    CHECK_MENTIONS(pmc::check("cs == 0, cost=cs/ <= 1", [] {}).message(), "'/' at column 17");
    SKIP_UNLESS(helpers::counts_truly());
    CHECK(pmc::check("half=instructions/2 <= 5050", ten_thousand_instructions));
    CHECK(pmc::check("half=instructions/2 <= 4950", ten_thousand_instructions).outcome() ==
          outcome::fail);
}

TEST_CASE("a budget on blocked-time catches a sleep") {
    SKIP_UNLESS(support::has_perf());
    for (const char* budget : {"blocked-time <= 1ms", "twice=2*blocked-time <= 2ms"}) {
        CHECK(pmc::check(budget, ten_thousand_instructions).outcome() == outcome::pass);
        CHECK(pmc::check(budget, [] { usleep(2000); }).outcome() == outcome::fail);
    }
}

TEST_CASE("a failure gives the limit, the figure, the distance and the source") {
    const std::string message = judge("instructions <= 9.9k", {exact(10'001)}).message();
    CHECK_MENTIONS(message, "\nA PMU does not tell which functions ran the instructions. To see");
    CHECK(message.substr(0, message.find('\n')) ==
          "FAILED: instructions <= 9.9k: measured 10001, which is 101 (1.02%) over the limit of "
          "9900 (source: read)");
    CHECK(judge("task-clock >= 2ms", {exact(1'500'000)}).message() ==
          "FAILED: task-clock >= 2ms: measured 1.5 ms, which is 500 us (25%) under the limit of "
          "2 ms (source: read)");
}

TEST_CASE("each comparison is right at its edge") {
    SKIP_UNLESS(!helpers::sanitized);
    for (const char* holds : {"< 8", "<= 7", "== 7", ">= 7", "> 6"})
        CHECK_MESSAGE(check_seven_faults(std::string{"page-faults "} + holds).outcome() ==
                          outcome::pass,
                      holds);
    for (const char* fails : {"< 7", "<= 6", "== 6", "== 8", ">= 8", "> 7"})
        CHECK_MESSAGE(check_seven_faults(std::string{"page-faults "} + fails).outcome() ==
                          outcome::fail,
                      fails);
}

TEST_CASE("a budget reads the same however it is typed") {
    SKIP_UNLESS(!helpers::sanitized);
    for (const char* typed : {"page-faults==7", "  Page_Faults\t==  7 ,", "faults == 0.007 K",
                              "page-faults > 6,\r\n\r\npage-faults < 8\r\n", "page-faults:u == 7e0",
                              "cs/name=a/ < 1k, faults/name=b/ == 7",
                              "page-faults > 6, faults < 8, PAGE-FAULTS == 7"}) {
        const pmc::verdict found = check_seven_faults(typed);
        CHECK_MESSAGE(found.outcome() == outcome::pass, found.message());
    }
}

TEST_CASE("units scale exactly") {
    for (const char* text :
         {"instructions == 1100000", "instructions == 1.1M", "instructions == 1.1m",
          "instructions == 1100k", "instructions == .0011G", "instructions == 1'100'000",
          "instructions == 1_100_000", "instructions == 1.1e6", "instructions == 1.1e+06",
          "task-clock == 1.1e-3s", "task-clock == 1100000", "task-clock == 1.1ms",
          "task-clock == 1100 us", "task-clock == 1100\xc2\xb5s", "task-clock == 0.0011 S",
          "wall-time == 1100000ns"})
        CHECK_MESSAGE(judge(text, {exact(1'100'000)}).outcome() == outcome::pass, text);
}

TEST_CASE("sizes are read as people write them") {
    const std::pair<const char*, std::uint64_t> cases[] = {
        {"64KiB", 65'536}, {"64 kib", 65'536},      {"1.5MiB", 1'572'864}, {"2MB", 2'000'000},
        {"64kB", 64'000},  {"4GiB", 4'294'967'296}, {"100 bytes", 100},    {"512B", 512}};
    for (const auto& [size, bytes] : cases)
        for (const std::string event : {"allocated-bytes == ", "peak-heap == "})
            CHECK(judge((event + size).c_str(), {exact(bytes)}).outcome() == outcome::pass);
}

TEST_CASE("metrics have budgets too") {
    CHECK(judge("ipc >= 2", {exact(100), exact(200)}).outcome() == outcome::pass);
    CHECK(judge("IPC > 2", {exact(100), exact(200)}).outcome() == outcome::fail);
    CHECK(judge("branch-miss-rate <= 5%", {exact(100), exact(5)}).outcome() == outcome::pass);
    CHECK(judge("branch-miss-rate < 0.05", {exact(100), exact(5)}).outcome() == outcome::fail);
    CHECK(judge("ipc < 9", {exact(0), exact(200)}).outcome() == outcome::unmeasured);
    CHECK(judge("ipc < 9", {{}, exact(200)}).outcome() == outcome::unmeasured);
}

TEST_CASE("a metric uses an input that another limit names in its own way") {
    for (const char* text : {"cycles:u > 1, instructions/name=i/ > 1, ipc == 2",
                             "cycles:D > 1, instructions:D > 1, ipc == 2",
                             "cpu-clock > 1, wall-time > 1, cpu-utilization == 50%"}) {
        const pmc::verdict found = judge(text, {exact(100), exact(200)});
        CHECK_MESSAGE(found.outcome() == outcome::pass, found.message());
    }
}

TEST_CASE("a metric is judged from the PMU") {
    SKIP_UNLESS(support::has_true_pmu());
    const char* budget =
        support::has_exact_pmu() ? "ipc > 0.49, ipc < 0.51" : "ipc > 0.02, ipc < 20";
    const pmc::verdict found =
        pmc::check(budget, ten_thousand_instructions, helpers::without_interrupts());
    CHECK_MESSAGE(found.outcome() == outcome::pass, found.message());
}

TEST_CASE("a counter that opens and never moves passes no budget") {
    SKIP_UNLESS(support::has_emulated_pmu()); // the emulated PMU has two such events
    const pmc::verdict found =
        pmc::check("stalled-cycles-frontend == 0", ten_thousand_instructions);
    CHECK_MESSAGE(found.outcome() == outcome::unmeasured, found.message());
}

TEST_CASE("only an exact count passes") {
    const pmc::count scaled = pmc::detail::timed_count(10, 200, 100, pmc::source::read);
    const pmc::count never_ran = pmc::detail::timed_count(0, 200, 0, pmc::source::read);
    for (const pmc::count& inexact : {scaled, never_ran, pmc::count{}}) {
        CHECK(judge("cycles <= 1G", {inexact}).outcome() == outcome::unmeasured);
        CHECK(judge("ipc <= 9", {inexact, inexact}).outcome() == outcome::unmeasured);
    }
    CHECK_MENTIONS(judge("cycles <= 1G", {scaled}).message(), "only an estimate, 20 from 50%");
    CHECK(judge("cycles < 9, page-faults < 9", {{}, exact(1)}).outcome() == outcome::unmeasured);
    CHECK(judge("page-faults < 1, cycles < 9", {exact(1), {}}).outcome() == outcome::fail);
}

TEST_CASE("an event that only this machine lacks is unmeasured, which a variable can excuse") {
    for (const char* text : {"no_such_pmu/event=1,umask=2/ <= 5", "no_such_module:probe == 0",
                             "topdown-total-slots <= 5"}) {
        if (support::has_pmu() && text[0] == 't') continue;
        const pmc::verdict plain = pmc::check(text, [] {});
        CHECK_MESSAGE(plain.outcome() == outcome::unmeasured, plain.message());
        CHECK_FALSE(plain.skipped());
        const helpers::variable skip{"PMC_UNMEASURED", " Skip "};
        const pmc::verdict excused = pmc::check(text, [] {});
        CHECK(excused.skipped());
        CHECK_FALSE(static_cast<bool>(excused));
    }
}

TEST_CASE(
    "a budget that is wrong fails with the cause, is never skipped, and still runs the code") {
    const helpers::variable skip{"PMC_UNMEASURED", "skip"};
    const std::pair<std::string, const char*> cases[] = {
        {"", "no limit"},
        {" , ", "no limit"},
        {"instructions", "a name, a sign and a number"},
        {"<= 5", "a name, a sign and a number"},
        {"instructions, page-faults <= 5", "a name, a sign and a number"},
        {"instructions <=", "a number"},
        {"instructions <= -1", "a number"},
        {"instructions <= nan", "a number"},
        {"instructions = 5", "compares with"},
        {"instructions != 5", "compares with"},
        {"instructions +2%", "compares with"},
        {"instructions <= 12,000", "a comma ends a limit"},
        {"instructions <= 12 000", "followed only by"},
        {"instructions <= 5 page-faults == 0", "followed only by"},
        {"instructions <= 5 + 5", "a single number"},
        {"instructions <= 1e30", "below 1e19"},
        {"instructions <= 5ms", "not a time"},
        {"allocations <= 5KiB", "not a size"},
        {"instructions <= 5%", "not a percentage"},
        {"task-clock <= 5m", "no unit of time"},
        {"ipc >= 50%", "not a percentage"},
        {"cache-miss-rate <= 5", "0.05 or 5%"},
        {"ipc:x > 1", "modifier 'x'"},
        {"cyclse/period=9/ < 5", "did you mean 'cycles'"},
        {"cs/name=x/ < 5, faults/name=x/ < 5", "the same name"},
        {"faults < 5, cs/name=faults/ < 5", "the same name"},
        {"topdown <= 1", "one event or one metric"},
        {"cs == 0, instrctions <= 5", "column 10; did you mean 'instructions'"},
        {std::string(5000, ' ') + "cs == 0", "longer than 4096"}};
    for (const auto& wrong : cases) {
        int calls = 0;
        const pmc::verdict found = pmc::check(wrong.first, [&] { ++calls; });
        CHECK_MESSAGE(found.outcome() == outcome::fail, wrong.first);
        CHECK_FALSE(found.skipped());
        CHECK_MENTIONS(found.message(), wrong.second);
        CHECK(calls == 1);
    }
}

TEST_CASE("a blown budget fails with its whole count") {
    SKIP_UNLESS(helpers::steps());
    const pmc::verdict found =
        pmc::check("instructions <= 1k", [] { support::known_loop(100'000'000); });
    CHECK(found.outcome() == outcome::fail);
    CHECK_MENTIONS(found.message(), "measured 20000000");
}

TEST_CASE("a step limit below the budget leaves it unmeasured") {
    SKIP_UNLESS(helpers::steps());
    pmc::measure_options options;
    options.step_limit = 100;
    CHECK(pmc::check("instructions <= 1k", ten_thousand_instructions, options).outcome() ==
          outcome::unmeasured);
}

} // namespace budget_test
