// What PMC_GATE must do in every test framework. Each adapter's program has the same small suite,
// which it runs if it has arguments. This runs that program as a user would.
#pragma once

#include "shell.hpp"

#include <sstream>
#include <thread>

PMC_GATE_OFF("*forks");
PMC_GATE_THREADS("*hands_on", pmc::threads::calling);

namespace gate {

/// DEARER makes it so.
[[gnu::noinline]] inline bool library_function(std::uint64_t size) {
    static const std::uint64_t turns = std::getenv("DEARER") != nullptr ? 1100 : 1000;
    support::known_loop(size * turns);
    return true;
}

inline const bool is_broken = std::getenv("BROKEN") != nullptr;
inline const bool is_skipped = is_broken || std::getenv("SKIPPED") != nullptr;

[[gnu::noinline]] inline void fill_cache() { support::known_loop(20'000); }

/// With LAZY, the first call has a cost that no guard marks as a first use.
inline bool needs_cache = std::getenv("LAZY") != nullptr;
inline void use_cache() {
    if (std::exchange(needs_cache, false)) fill_cache();
    support::known_loop(10'000);
}

/// It must not matter which test is the first to use streams and exceptions, nor whether one has
/// started a thread, after which shared pointers take locked instructions.
inline bool use_streams() {
    use_cache();
    pmc::keep(std::vector<std::shared_ptr<int>>(100, std::make_shared<int>()));
    std::ostringstream text;
    text << 12345 << 0.5 << std::endl;
    try {
        return std::stoi("x") == 0;
    } catch (const std::invalid_argument&) {
        return text.str() == "123450.5\n";
    }
}

inline const bool has_baseline = std::getenv("PMC_BASELINE") != nullptr;

inline void check_explicitly() {
    if (!has_baseline) return;
    PMC_CHECK_BASELINE("explicit", [] { return library_function(1); });
    PMC_CHECK("allocations == 0", [] { return library_function(1); });
    support::known_loop(500'000);
}

inline bool fork_a_child() {
    if (fork() == 0) _exit(0);
    return wait(nullptr) > 0;
}

/// DEARER changes only what is not the calling thread's work.
inline bool hand_on() {
    support::known_loop(50'000);
    std::thread{library_function, std::uint64_t{100}}.join();
    return true;
}

/// With BUFFERING, stdout starts as it does on a terminal, or with none.
inline const bool has_set_buffering = [] {
    const char* wanted = std::getenv("BUFFERING");
    return wanted != nullptr &&
           std::setvbuf(stdout, nullptr, *wanted == 'l' ? _IOLBF : _IONBF, 0) == 0;
}();

inline bool print() { return std::fputs("a line\nand a half", stdout) >= 0; }

struct framework {
    const char* prefix;                  // of the tests' names in the baseline
    const char* parameter;               // the name of a part of the test `sized`
    const char* only;                    // the option that chooses tests, before a pattern
    const char* junit;                   // writes JUnit's XML to report.xml
    const char* disabled;                // the options that run only the test `disabled`
    std::vector<const char*> other_runs; // the options of further runs that must pass
    const char* shard = nullptr;         // variables that choose a part of the tests
    std::vector<const char*> section_filters = {};
};

inline int run_all(const framework& tested) {
    shell::session user;
    if (!shell::counts_in_software()) return 0;
    const std::string only = tested.only;
    const auto entry = [&](const char* name) {
        return '\n' + std::string{tested.prefix} + name + " | steady-instructions | ";
    };
    const auto recorded = [&] { return user.output_of("cat costs.txt"); };
    const std::string all = "$PROGRAM " + only + "'*' ";

    user.passes(all + "&& test ! -e costs.txt");
    user.passes("PMC_GAET=1 $PROGRAM " + only + "'*sums'", {"did you mean PMC_GATE?"});
    user.set("PMC_GATE=1 PMC_BASELINE=costs.txt");
    user.fails(all, {"UNMEASURED", "costs.txt does not exist"});
    user.passes("PMC_UNMEASURED=skip " + all);

    user.fails("BROKEN=1 PMC_BASELINE_UPDATE=1 " + all, {});
    user.expect_in(recorded(), {entry("sums"), "\nexplicit | "}, {"breaks", "skips", "forks"});
    user.passes("PMC_BASELINE_UPDATE=new " + all);
    const std::string whole = recorded();
    user.expect_in(whole, {entry("breaks"), entry("empty"), tested.parameter}, {"\n>"});

    const double checks = shell::figure_in(whole, entry("checks"));
    user.expect(checks > 1'000'000 && checks < 1'001'500, "a test counts all but its own checks");

    user.passes(all);
    user.passes(all + tested.junit);
    for (const char* options : tested.other_runs) user.passes(all + options);
    for (const char* alone : {"empty", "sums", "streams_first", "streams_second", "checks"})
        user.passes("$PROGRAM " + only + "'*" + alone + "'");

    // Printing costs the same wherever it goes, and whatever was printed before.
    const std::string prints =
        "PMC_GATE='steady-instructions +0 -0, system-calls +0 -0' $PROGRAM " + only;
    for (const char* buffering : {"", "BUFFERING=line ", "BUFFERING=none "})
        user.passes(buffering + prints + "'*prints*'", {"a line\nand a half"});
    user.passes(prints + "'*prints_too' " + tested.junit);

    user.fails("DEARER=1 " + all,
               {"sums: steady-instructions", "gate::library_function(", "FAILED: explicit"},
               {"checks: steady", "empty: steady", "hands_on: steady"});
    user.fails("DEARER=1 $PROGRAM " + only + "'*sums' " + tested.junit, {});
    user.expect_in(user.output_of("cat report.xml"), {"<failure", "gate::library_function("}, {});
    user.passes("DEARER=1 PMC_GATE_FILTER='-*sums, -*sized*' $PROGRAM " + only + "'*sums'");
    if (*tested.prefix != '\0') // GoogleTest's own form of a filter
        user.fails("DEARER=1 PMC_GATE_FILTER='*-*sized*:*checks' " + all, {"sums: steady"},
                   {"runs/1: steady"});
    const std::string sums = "' $PROGRAM " + only + "'*sums'";
    const std::string filtered = "DEARER=1 PMC_GATE_FILTER='";
    user.fails(filtered + "*empty: *sums" + sums, {"sums: steady"});
    user.passes(filtered + "*, - *sums" + sums);
    user.passes(filtered + "*SUMS" + sums, {"chooses no test"});
    user.expect_in(user.output_of(filtered + "*empty" + sums), {}, {"chooses no test"});
    if (*tested.prefix == '\0')
        user.fails(filtered + "commas, too' $PROGRAM " + only + "'commas*'", {"too: steady"});
    user.passes("DEARER=1 PMC_GATE='steady-instructions +20%' $PROGRAM " + only + "'*sums'");
    user.fails("PMC_GATE='steady-instrctions +1%' " + all, {"did you mean"});

    user.passes("PMC_BASELINE_UPDATE=1 $PROGRAM " + only + "'*sums'");
    user.expect(recorded() == whole, "recording one test changes nothing");

    const std::string prune = " PMC_BASELINE_UPDATE=prune $PROGRAM ";
    user.passes(prune + only + "'*sums'", {"nothing was pruned", "a filter"});
    user.passes("PMC_GATE=0" + prune + only + "'*checks'", {"nothing was pruned", "a filter"});
    user.passes("PMC_GATE_FILTER='-*sums'" + prune + tested.junit, {"because PMC_GATE_FILTER"});
    user.fails("BROKEN=1" + prune + tested.junit, {"because a test failed"});
    if (tested.shard != nullptr) user.passes(tested.shard + prune + tested.junit, {"sharding"});
    for (const char* filter : tested.section_filters) user.passes(prune + filter, {"a filter"});
    user.passes("PMC_GATE=0" + prune + tested.junit);
    user.expect(recorded() == whole, "a part of the suite prunes nothing");

    // The entries are the tests', whatever the program is called.
    user.fails("cp $PROGRAM renamed && DEARER=1 ./renamed " + only + "'*sums'",
               {"sums: steady", "over the baseline"});
    user.passes("PMC_BASELINE_UPDATE=1 $PROGRAM " + std::string{tested.disabled});
    user.passes("sed -i s/sums/gone/ costs.txt costs.txt.details");
    user.passes("echo 'old | allocations | other runner | 1' >> costs.txt");
    user.passes("SKIPPED=1" + prune + tested.junit, {"deleted from"});
    for (const char* skipped : {"skips", "skips_early"})
        if (whole.find(skipped + std::string{" | "}) != std::string::npos)
            user.expect_in(recorded(), {skipped + std::string{" | "}}, {});
    user.expect_in(recorded(), {entry("sums"), entry("empty"), "other runner", "disabled | "},
                   {"gone"});
    user.expect_in(user.output_of("cat costs.txt.details"), {"sums"}, {"gone"});

    // Recording each test in a process of its own makes every test pay for such a first use.
    user.set("LAZY=1");
    const std::string streams = "$PROGRAM " + only + "'*streams_";
    user.fails(streams + "second'", {"gate::fill_cache()", "in a process of its own"});
    user.passes("export PMC_BASELINE_UPDATE=1; " + streams + "first' && " + streams + "second'");
    user.passes(streams + "second' && " + streams + "*'", {"Until that gain is recorded"});
    return user.failures();
}

} // namespace gate
