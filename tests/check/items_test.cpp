// check_scopes for scopes that count items.
#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/pmc.hpp>

namespace items_test {

using pmc::outcome;

/// Starts the counts afresh, and checks two calls that each take `faults` for `items`.
pmc::verdict check_calls(std::size_t faults, std::uint64_t items,
                         const char* allowance = "page-faults +2%") {
    pmc::reset();
    support::fresh_pages pages{2 * faults};
    for (int call = 0; call < 2; ++call) {
        PMC_SCOPE("load");
        pages.touch(faults);
        pmc::add_items(items);
    }
    return pmc::check_scopes(allowance);
}

void record(std::size_t faults, std::uint64_t items) {
    REQUIRE(helpers::recording([=] { return check_calls(faults, items); }));
}

TEST_CASE("a larger input is no regression, and a dearer item is") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record(100, 25);
    CHECK_MENTIONS(scratch.text(), "\nscopes;load | page-faults per item | ");
    CHECK(check_calls(400, 100).outcome() == outcome::pass);
    CHECK(check_calls(20, 5).outcome() == outcome::pass);
    const pmc::verdict dearer = check_calls(412, 100);
    CHECK(dearer.outcome() == outcome::fail);
    CHECK_MENTIONS(dearer.message(), "+2% per item: measured 4.12, which is 0.12 (3%) over");
}

TEST_CASE("a tiny cost per item is still gated, and an absolute allowance is for a call") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record(10, 30'000'000);
    CHECK(check_calls(10, 30'000'000, "page-faults +0").outcome() == outcome::pass);
    CHECK(check_calls(11, 30'000'000, "page-faults +0").outcome() == outcome::fail);
    CHECK(check_calls(12, 30'000'000, "page-faults +2").outcome() == outcome::pass);
    CHECK(check_calls(13, 30'000'000, "page-faults +2").outcome() == outcome::fail);
}

TEST_CASE("a scope that starts counting items must be recorded again") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    record(100, 0);
    CHECK(check_calls(100, 25).outcome() == outcome::unmeasured);
    record(100, 25);
    CHECK(check_calls(400, 100).outcome() == outcome::pass);
}

} // namespace items_test
