// A short form of `bench/run steady`.
#include "check/helpers.hpp"
#include "check/steady_loads.hpp"

namespace steady_test {

TEST_CASE("unchanged code that allocates passes the default gate in any order, on any heap") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto check = [](unsigned seed) { return steady_loads::check_allocating(seed, ""); };
    REQUIRE(helpers::recording([&] { return check(0); }) == "");
    for (unsigned seed = 1; seed <= 8; ++seed) CHECK(check(seed) == "");
}

TEST_CASE("string code passes +0% wherever the stack lies") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return steady_loads::check_strings(0); }) == "");
    for (unsigned seed = 1; seed < 20; ++seed) CHECK(steady_loads::check_strings(seed) == "");
}

} // namespace steady_test
