#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/check/baseline/details.hpp>
#include <pmc/detail/check/baseline/figure.hpp>
#include <pmc/detail/events/parse.hpp>

namespace baseline_test {

using pmc::outcome;

pmc::verdict check_loop(std::uint64_t iterations,
                        const pmc::measure_options& options = helpers::without_interrupts()) {
    return pmc::check_baseline(
        "loop", "instructions +2%", [=] { support::known_loop(iterations); }, options);
}

pmc::verdict check_faults(std::size_t count, const char* allowance, const std::string& name = "a") {
    support::fresh_pages pages{count + 1};
    return pmc::check_baseline(name, allowance, [&] { pages.touch(count); });
}

void record_faults(std::size_t count, const std::string& name = "a") {
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    const pmc::verdict recorded = check_faults(count, "page-faults +0", name);
    REQUIRE_MESSAGE(recorded.outcome() == outcome::pass, recorded.message());
}

TEST_CASE("3% more work fails +2%, and unchanged work passes every time") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    {
        const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
        CHECK(check_loop(1000).outcome() == outcome::pass);
    }
    const std::string recorded = scratch.text();
    CHECK_MENTIONS(recorded, helpers::steps() ? " stepped | 20" : " counted | 20");
    for (int run = 0; run < 100; ++run) CHECK(check_loop(1000).outcome() == outcome::pass);
    CHECK(check_loop(1019).outcome() == outcome::pass);
    const pmc::verdict slower = check_loop(1030);
    CHECK(slower.outcome() == outcome::fail);
    CHECK_MENTIONS(slower.message(), "which is 60 (");
    CHECK(scratch.text() == recorded);

    // Reaching the step limit proves enough.
    pmc::measure_options options;
    options.step_limit = 3000;
    CHECK(check_loop(5000, options).outcome() == outcome::fail);

    const helpers::variable by_syscall{"PMC_READ", "syscall"};
    CHECK(check_loop(1000).outcome() == outcome::pass);
}

TEST_CASE("every way to type an event finds the same entry") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record_faults(10);
    for (const char* typed : {"Page_Faults +0", "faults +0", "page-faults:u +0", "faults:D +0"}) {
        CHECK_MESSAGE(check_faults(10, typed).outcome() == outcome::pass, typed);
        CHECK_MESSAGE(check_faults(11, typed).outcome() == outcome::fail, typed);
    }
    CHECK(check_faults(10, "page-faults:uk +0").outcome() == outcome::unmeasured);
}

TEST_CASE("allowances are relative, absolute or both") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record_faults(100);
    const std::pair<const char*, std::size_t> limits[] = {{"page-faults +0", 100},
                                                          {"page-faults +7%", 107},
                                                          {"Page-Faults+3", 103},
                                                          {"page-faults + 7 % + 3", 110},
                                                          {"page-faults +3+7%,\r\n", 110}};
    for (const auto& limit : limits) {
        CHECK(check_faults(limit.second, limit.first).outcome() == outcome::pass);
        CHECK(check_faults(limit.second + 1, limit.first).outcome() == outcome::fail);
    }
}

TEST_CASE("a collapse fails, unless it is within the absolute allowance") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record_faults(100);
    CHECK(check_faults(50, "page-faults +2%").outcome() == outcome::pass);
    const pmc::verdict collapsed = check_faults(49, "page-faults +2% +3");
    CHECK(collapsed.outcome() == outcome::fail);
    CHECK_MENTIONS(collapsed.message(), "Under half the baseline");
    record_faults(2);
    CHECK(check_faults(0, "page-faults +3").outcome() == outcome::pass);
}

TEST_CASE("without an entry the outcome is unmeasured, with the figure and how to record it") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK_MENTIONS(check_faults(5, "page-faults +0").message(), "PMC_BASELINE names no file");
    const helpers::scratch_baseline scratch;
    const pmc::verdict no_file = check_faults(5, "page-faults +0");
    CHECK(no_file.outcome() == outcome::unmeasured);
    CHECK_MENTIONS(no_file.message(), " counted | 5\n");
    CHECK_MENTIONS(no_file.message(), "PMC_BASELINE_UPDATE=1");
    CHECK(access(scratch.path.c_str(), F_OK) != 0);
    record_faults(5, "other");
    CHECK(check_faults(5, "page-faults +0").outcome() == outcome::unmeasured);
}

TEST_CASE("one file serves several runners") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record_faults(10);
    {
        const helpers::variable label{"PMC_BASELINE_KEY", "big | runner"};
        CHECK(check_faults(10, "page-faults +0").outcome() == outcome::unmeasured);
        record_faults(30);
        CHECK(check_faults(30, "page-faults +0").outcome() == outcome::pass);
    }
    CHECK(check_faults(10, "page-faults +0").outcome() == outcome::pass);
}

TEST_CASE("an entry under another key is shown") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    scratch.write("pmc-baseline 1\na | page-faults | riscv gcc-9 counted | 17\n"
                  "a | cycles | riscv gcc-9 counted | 18\nab | page-faults | riscv gcc-9 | 19\n");
    const pmc::verdict found = check_faults(5, "page-faults +0");
    CHECK(found.outcome() == outcome::unmeasured);
    CHECK_MENTIONS(found.message(), "a | page-faults | riscv gcc-9 counted | 17");
    CHECK_OMITS(found.message(), "| 18");
    CHECK_OMITS(found.message(), "| 19");
}

TEST_CASE("a name may be recorded twice in a run only with figures within its allowance") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    for (const std::size_t faults : {101U, 102U, 100U})
        CHECK(check_faults(faults, "page-faults +2%").outcome() == outcome::pass);
    const std::string recorded = scratch.text();
    CHECK_MENTIONS(recorded, " | 102\n");
    for (const std::size_t faults : {99U, 103U}) {
        const pmc::verdict clash = check_faults(faults, "page-faults +2%");
        CHECK(clash.outcome() == outcome::fail);
        CHECK_MENTIONS(clash.message(), "recorded twice in one run");
        CHECK(scratch.text() == recorded);
    }

    // Another run may record anything.
    CHECK(helpers::wait_for(helpers::start_child(
              [] { return check_faults(7, "page-faults +2%") ? 0 : 1; })) == 0);
    CHECK_MENTIONS(scratch.text(), " | 7\n");
}

TEST_CASE("a baseline that is far exceeded fails with the whole count") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return check_loop(1000); }).outcome() == outcome::pass);
    const pmc::verdict found = check_loop(10'000'000);
    CHECK(found.outcome() == outcome::fail);
    CHECK_MENTIONS(found.message(), "measured 2000000");
}

TEST_CASE("a failure says when the CPU's features differ from the recording's") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return check_loop(1000); }).outcome() == outcome::pass);
    CHECK_OMITS(check_loop(1100).message(), "features");

    const std::string path = scratch.path + ".details";
    std::string details = helpers::read_file(path);
    std::ofstream{path} << details.insert(details.find("# cpu ") + 6, "avx1024 ");
    CHECK(check_loop(1000).outcome() == outcome::pass);
    CHECK_MENTIONS(check_loop(1100).message(), "(only there: avx1024)");

    CHECK(pmc::detail::tunables_hide("a=-AVX:glibc.cpu.hwcaps=-ERMS,-AVX2", "avx2"));
    CHECK_FALSE(pmc::detail::tunables_hide("a=-AVX:glibc.cpu.hwcaps=-ERMS,-AVX2,AVX", "avx"));
}

TEST_CASE("damaged details decide nothing") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    std::ofstream{scratch.path + ".details"} << "<<<<<<< HEAD\n";
    const auto record = [] { CHECK(check_loop(1000).outcome() == outcome::pass); };
    CHECK_MENTIONS(helpers::errors_of([&] { helpers::recording(record); }), "conflict");
    CHECK(check_loop(1000).outcome() == outcome::pass);
    CHECK_MENTIONS(check_loop(1100).message(), "No details: ");
}

TEST_CASE("the key tells builds, sources and, where it matters, CPUs apart") {
    using namespace pmc::detail;
    const event_list list = parse_events("instructions,cycles");
    const std::string start = concat({architecture, " build "});
    CHECK(baseline_key("build", list.events[0], pmc::source::step) == start + "stepped");
    CHECK(baseline_key("build", list.events[0], pmc::source::user_page) == start + "counted");
    CHECK(baseline_key("build", list.events[0], pmc::source::read) == start + "counted");
    CHECK(baseline_key("build", list.events[1], pmc::source::read) ==
          start + "counted cpu=" + describe_machine().cpu);
}

TEST_CASE("any name has an entry of its own") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const std::string names[] = {"a",       " a",       "a ",        "A",         "a | b",
                                 "a\\x7cb", "a|b",      "a\r\nb",    "# a",       "<<<<<<< a",
                                 "=======", "scopes;a", {"a\0b", 3}, "\xc3\xa9%s"};
    std::size_t count = 0;
    for (const std::string& name : names) record_faults(++count, name);
    count = 0;
    for (const std::string& name : names)
        CHECK_MENTIONS(check_faults(++count, "page-faults +0", name).message(), "is exactly the");
}

TEST_CASE("what is not measured is not recorded") {
    const helpers::scratch_baseline scratch;
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    CHECK(check_faults(1, "no_such_pmu/event=1/ +2%").outcome() == outcome::unmeasured);
    CHECK(scratch.text().empty());
}

TEST_CASE("a mistake in the check or its settings fails") {
    const auto fails_with = [](const pmc::verdict& found, const char* cause) {
        CHECK(found.outcome() == outcome::fail);
        CHECK_MENTIONS(found.message(), cause);
    };
    {
        const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
        fails_with(check_faults(1, "page-faults +1"), "names no file");
    }
    const helpers::scratch_baseline scratch;
    fails_with(check_faults(1, "page-faults <= 5"), "allowances such as");
    fails_with(check_faults(1, "page-faults +1% +2%"), "at most one percentage");
    fails_with(check_faults(1, "ipc +2%"), "holds counts");
    fails_with(check_faults(1, "page-faults +1", ""), "needs a name");
    scratch.write("pmc-baseline 1\n>>>>>>> theirs\n");
    fails_with(check_faults(1, "page-faults +1"), "line 2");
    const helpers::variable update{"PMC_BASELINE_UPDATE", "maybe"};
    fails_with(check_faults(1, "page-faults +1"), "only 1 or 0");
}

} // namespace baseline_test
