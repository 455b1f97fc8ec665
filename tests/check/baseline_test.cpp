#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/check/baseline/figure.hpp>
#include <pmc/detail/check/baseline/recording.hpp>
#include <pmc/detail/events/parse.hpp>

#include <sys/resource.h>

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

TEST_CASE("a gain beyond the allowance passes and asks to be recorded, or fails a lower side") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record_faults(100);
    CHECK_OMITS(check_faults(99, "page-faults +2%").message(), "PMC_BASELINE_UPDATE");
    for (const std::size_t faults : {75U, 0U}) {
        const auto gain = [&] { CHECK(check_faults(faults, "page-faults +2%")); };
        CHECK_MENTIONS(helpers::errors_of(gain), "Until that gain is recorded");
    }
    for (const char* typed : {"page-faults +1% -5%", "page-faults -5%+1", "page-faults+1 -3-2%"}) {
        CHECK_OMITS(check_faults(95, typed).message(), "PMC_BASELINE_UPDATE");
        CHECK(check_faults(101, typed).outcome() == outcome::pass);
        CHECK(check_faults(102, typed).outcome() == outcome::fail);
        const pmc::verdict too_low = check_faults(94, typed);
        CHECK(too_low.outcome() == outcome::fail);
        CHECK_MENTIONS(too_low.message(), "the lower limit is 95");
    }
}

TEST_CASE("work that is gone fails, and work that is 98% cheaper does not") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return check_loop(1000); }));
    helpers::errors_of([] { CHECK(check_loop(20).outcome() == outcome::pass); });
    const pmc::verdict gone = pmc::check_baseline(
        "loop", "instructions +2%", [] {}, helpers::without_interrupts());
    CHECK(gone.outcome() == outcome::fail);
    CHECK_MENTIONS(gone.message(), "optimised away");
}

/// Returns what the recording printed. It runs in a child, so that it is a recording of its own.
std::string record_apart(std::size_t count, const char* update = "1", const char* name = "a") {
    const helpers::variable setting{"PMC_BASELINE_UPDATE", update};
    return helpers::errors_of([&] {
        helpers::wait_for(helpers::start_child([&] {
            const pmc::verdict found = check_faults(count, "page-faults +2%", name);
            return found ? 0 : std::fputs("did not pass", stderr);
        }));
    });
}

TEST_CASE("recording leaves a figure alone within its allowance, and prints one that it changes") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    CHECK(record_apart(100).empty());
    for (const std::size_t faults : {102U, 99U}) {
        CHECK(record_apart(faults).empty());
        CHECK_MENTIONS(scratch.text(), " | 100\n");
    }
    CHECK_MENTIONS(record_apart(103), " | 100 -> 103, which is 3 (3%) over");
    CHECK_MENTIONS(record_apart(75), " | 103 -> 75");
    CHECK_MENTIONS(scratch.text(), " | 75\n");
}

TEST_CASE("PMC_BASELINE_UPDATE=new records what has no entry, and compares the rest") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record_apart(100);
    const std::string before = scratch.text();
    CHECK(record_apart(200, "new") == "did not pass");
    CHECK(scratch.text() == before);
    CHECK(record_apart(7, " New ", "b").empty());
    CHECK_MENTIONS(scratch.text(), before + "b | page-faults | ");
}

TEST_CASE("an entry from before its event changed its meaning is kept, but not compared") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto check = [] {
        return pmc::check_baseline("a", "steady-instructions +1%", [] { support::known_loop(99); });
    };
    const std::string old =
        pmc::detail::concat({"a | steady-instructions | ", pmc::detail::architecture, ' ',
                             PMC_DETAIL_BUILD(), " stepped | 5000\n"});
    scratch.write("pmc-baseline 1\n" + old);
    CHECK(check().outcome() == outcome::unmeasured);
    CHECK_MENTIONS(check().message(), "record it again");
    REQUIRE(helpers::recording(check));
    CHECK(check().outcome() == outcome::pass);
    CHECK_MENTIONS(scratch.text(), old);
}

TEST_CASE("an old entry of allocations is not compared if it may hold those of first uses") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto check = [](int blocks) {
        return pmc::check_baseline("a", "allocations +0", [=] {
            for (int made = 0; made < blocks; ++made) pmc::keep(std::vector<char>(99).data());
        });
    };
    scratch.write(
        pmc::detail::concat({"pmc-baseline 1\na | allocations | ", pmc::detail::architecture, ' ',
                             PMC_DETAIL_BUILD(), " stepped | 3\n"}));
    CHECK(check(3).outcome() == outcome::pass);
    CHECK(check(4).outcome() == outcome::fail);
    CHECK(check(2).outcome() == outcome::unmeasured);
    CHECK_MENTIONS(check(2).message(), "record it again");
    REQUIRE(helpers::recording([&] { return check(2); }));
    CHECK(check(3).outcome() == outcome::fail);
}

TEST_CASE("a baseline past the file size limit fails the check, and not the program") {
    const helpers::scratch_baseline scratch;
    const helpers::variable update{"PMC_BASELINE_UPDATE", "1"};
    CHECK(helpers::wait_for(helpers::start_child([] {
              const rlimit nothing{0, 0};
              setrlimit(RLIMIT_FSIZE, &nothing);
              const std::string message = check_faults(1, "page-faults +0").message();
              return message.find("file size limit") == std::string::npos ? 1 : 0;
          })) == 0);
}

TEST_CASE("quotes come off a setting that has an apostrophe inside") {
    const helpers::variable label{"PMC_BASELINE_KEY", "'runner's'"};
    CHECK(pmc::detail::baseline_key("build", nullptr, pmc::source::step) ==
          std::string{pmc::detail::architecture} + " build stepped label=runner's");
}

TEST_CASE("a relative path, in quotes or not, is from the directory in which the program started") {
    const helpers::scratch_baseline scratch;
    std::string from_start;
    for (const char letter : std::string{pmc::detail::program_start.directory})
        from_start += letter == '/' ? "../" : "";
    const helpers::variable relative{"PMC_BASELINE",
                                     '"' + from_start + scratch.path.substr(1) + '"'};
    const std::string deep = scratch.directory + "/d/e/e/p/e/r/t/h/a/n/t/h/e/s/t/a/r/t";
    REQUIRE(std::system(("mkdir -p " + deep).c_str()) == 0);
    helpers::wait_for(helpers::start_child([&] {
        setenv("PMC_BASELINE_UPDATE", "1", 1);
        return chdir(deep.c_str()) == 0 && check_faults(1, "page-faults +0") ? 0 : 1;
    }));
    CHECK_MENTIONS(scratch.text(), "\na | page-faults | ");
    CHECK(std::system(("rm -r " + scratch.directory + "/d").c_str()) == 0);
}

TEST_CASE("a misspelt variable is pointed out, and others' variables are not") {
    const std::pair<const char*, const char*> cases[] = {
        {"PMC_BASELINE_UPDTE", "PMC_BASELINE_UPDATE"},
        {"PMC_UPDATE_BASELINE", "PMC_BASELINE_UPDATE"},
        {"PMC_BASELINE_PATH", "PMC_BASELINE"},
        {"pmc_gate", "PMC_GATE?"},
        {"PMC_EVENT", "PMC_EVENTS"}};
    for (const auto& slip : cases) {
        const helpers::variable misspelt{slip.first, "1"};
        CHECK_MENTIONS(pmc::detail::explain_misspelt_variables(),
                       slip.first + std::string{" is ignored; did you mean "} + slip.second);
    }
    for (const char* name : {"PMC_BASELINE_KEY", "PMC_ROOT", "PMC_DIR", "PMC_TEST_NAME"}) {
        const helpers::variable other{name, "1"};
        CHECK(pmc::detail::explain_misspelt_variables().empty());
    }
}

TEST_CASE("without an entry the outcome is unmeasured, with the figure and how to record it") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK_MENTIONS(check_faults(5, "page-faults +0").message(), "PMC_BASELINE names no file");
    const helpers::scratch_baseline scratch;
    const pmc::verdict no_file = check_faults(5, "page-faults +0");
    CHECK(no_file.outcome() == outcome::unmeasured);
    CHECK_MENTIONS(no_file.message(), " counted | 5\n");
    CHECK_MENTIONS(no_file.message(), "PMC_BASELINE_UPDATE=new");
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
    CHECK_MENTIONS(record_apart(7), "102 -> 7");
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
    std::ofstream{path} << details.insert(details.find("| cpu ") + 6, "avx1024 ");
    CHECK(check_loop(1000).outcome() == outcome::pass);
    CHECK_MENTIONS(check_loop(1100).message(), "(only there: avx1024)");

    CHECK(pmc::detail::tunables_mask("a=-AVX:glibc.cpu.hwcaps=-ERMS,-AVX2", "avx2"));
    CHECK_FALSE(pmc::detail::tunables_mask("a=-AVX:glibc.cpu.hwcaps=-ERMS,-AVX2,AVX", "avx"));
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
    CHECK(baseline_key("build", &list.events[0], pmc::source::step) == start + "stepped");
    CHECK(baseline_key("build", &list.events[0], pmc::source::user_page) == start + "counted");
    CHECK(baseline_key("build", &list.events[0], pmc::source::read) == start + "counted");
    CHECK(baseline_key("build", &list.events[1], pmc::source::read) ==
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
    fails_with(check_faults(1, "page-faults -5%"), "allowances such as");
    fails_with(check_faults(1, "page-faults +1 -5ms"), "not a time");
    fails_with(check_faults(1, "ipc +2%"), "holds counts");
    fails_with(check_faults(1, "page-faults +1", ""), "needs a name");
    scratch.write("pmc-baseline 1\n>>>>>>> theirs\n");
    fails_with(check_faults(1, "page-faults +1"), "line 2");
    const helpers::variable update{"PMC_BASELINE_UPDATE", "maybe"};
    fails_with(check_faults(1, "page-faults +1"), "only 1 or 0");
}

} // namespace baseline_test
