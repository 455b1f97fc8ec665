// A baseline that an earlier release recorded keeps passing on unchanged code. The code here is
// mostly assembly, so that the figures hold at -O2 and -O3 alike.
#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/pmc.hpp>

namespace stored_test {

// What the first release recorded for the calls below. Never edit its figures.
constexpr const char* recorded =
#include "check/stored_baseline.inc"
    ;

#if defined(__CET__) || defined(__SSP_STRONG__) // these add instructions that no key tells of
constexpr bool hardened = true;
#else
constexpr bool hardened = false;
#endif

[[gnu::noinline]] void loop() { support::known_loop(500); }

template <class Work>
void expect_pass(const char* name, const char* allowances, Work&& work) {
    pmc::measure_options options;
    options.warm_up = 1;
    options.repeats = helpers::steps() ? 1 : 10; // see scopes_test.cpp
    const pmc::verdict found = pmc::check_baseline(name, allowances, work, options);
    CHECK_MESSAGE(found.outcome() == pmc::outcome::pass, found.message());
}

void check_all() {
    const char* exactly = "instructions +0%, page-faults +0";
    expect_pass("empty", exactly, [] {});
    expect_pass("lambda", exactly, [] { support::known_loop(500); });
    expect_pass("function", exactly, loop);
    expect_pass("pointer", exactly, &loop);
    expect_pass("returns", exactly, [] { return 7; });
    expect_pass("scopes", "instructions +1%", [] {
        for (int turn = 0; turn < 10; ++turn) {
            PMC_SCOPE("released");
            loop();
        }
    });

    pmc::reset();
    support::fresh_pages pages{30};
    for (int call = 0; call < 3; ++call) {
        PMC_SCOPE("outer");
        support::known_loop(5000);
        pages.touch(10);
    }
    const pmc::verdict found = pmc::check_scopes(
        support::has_emulated_pmu() ? "instructions +1%, page-faults +0" : "page-faults +0");
    CHECK_MESSAGE(found.outcome() == pmc::outcome::pass, found.message());
}

TEST_CASE("the first release's baseline still passes") {
    const bool built_alike = std::string{PMC_DETAIL_BUILD()} == "gcc-12 optimised" && !hardened;
    SKIP_UNLESS(built_alike && (std::string_view{pmc::detail::architecture} == "x86_64"
                                    ? helpers::steps()
                                    : support::has_emulated_pmu()));
    const helpers::scratch_baseline scratch;
    scratch.write(recorded);
    check_all();
}

} // namespace stored_test
