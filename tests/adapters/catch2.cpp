#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/generators/catch_generators.hpp>
#elif !__has_include(<catch_amalgamated.hpp>)
#define CATCH_CONFIG_RUNNER
#endif
#include <pmc/adapters/catch2.hpp>

#include "gate.hpp"
#include "scenarios.hpp"

TEST_CASE("scenario") { scenarios::current(); }

TEST_CASE("empty") {}
TEST_CASE("sums") { CHECK(gate::library_function(10)); }
TEST_CASE("streams_first") { CHECK(gate::use_streams()); }
TEST_CASE("streams_second") { CHECK(gate::use_streams()); }
TEST_CASE("checks") { gate::check_explicitly(); }
TEST_CASE("forks") { CHECK(gate::fork_a_child()); }
TEST_CASE("hands_on") { CHECK(gate::hand_on()); }
TEST_CASE("prints") { CHECK(gate::print()); }
TEST_CASE("prints_too") { CHECK(gate::print()); }
TEST_CASE("commas, too") { CHECK(gate::library_function(10)); }
TEST_CASE("disabled", "[.]") {}
TEST_CASE("breaks") { CHECK_FALSE(gate::is_broken); }
#if defined(SKIP)
TEST_CASE("skips") {
    if (gate::is_skipped) SKIP();
}
#endif

TEST_CASE("sized") {
    INFO("what the framework reports is not counted");
    SECTION("small") { CHECK(gate::library_function(1)); }
    SECTION("large") {
        const unsigned size = GENERATE(5U, 7U);
        CHECK(gate::library_function(size));
    }
}

#if !defined(__OPTIMIZE__) // or making the generator is inlined into the test
TEST_CASE("generates") {
    pmc::keep(GENERATE(1, 2));
    SECTION("small") { support::known_loop(100); }
    SECTION("large") { support::known_loop(200); }
}
#endif

/// A skip must not hide a later failure from the JUnit report.
int fail_after_a_skip() {
    scenarios::current = scenarios::fails_after_a_skip;
    int status = 0;
    const std::string report = scenarios::run_in_child(
        [] {
            const char* arguments[] = {"catch2", "--reporter", "junit", "scenario"};
            return Catch::Session{}.run(4, arguments);
        },
        status);
    return report.find("<failure") != std::string::npos ? 0 : std::puts(report.c_str()) > 0;
}

int main(int count, char** given) {
    if (count > 1) return Catch::Session{}.run(count, given);
#if defined(SKIP)
    scenarios::skip_summary = "1 skipped";
#endif
    return scenarios::run_all([] {
               // The usual reporter breaks long lines.
               const char* arguments[] = {"catch2", "--reporter", "compact", "scenario,empty"};
               return Catch::Session{}.run(4, arguments);
           }) +
           fail_after_a_skip() +
           gate::run_all({"",
                          "\nsized/large #2 | ",
                          "",
                          "--reporter junit --out report.xml",
                          "disabled",
                          {"--order rand --rng-seed 1", "--section large", "--success"},
                          nullptr,
                          {"--section large"}});
}
