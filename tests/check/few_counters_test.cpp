// A check beside scopes that hold every counter, on the emulated PMU.
#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/pmc.hpp>

namespace few_counters_test {

void count_scopes(const char* events) {
    pmc::options options;
    options.events = events;
    options.output = "none";
    pmc::configure(options);
}

[[gnu::noinline]] void work() {
    PMC_SCOPE("inside");
    support::known_loop(5000);
}

TEST_CASE("a check and scopes that hold every counter are both exact") {
    SKIP_UNLESS(support::has_emulated_pmu());
    const std::string before = pmc::detail::setting("PMC_EVENTS");
    count_scopes(support::is_emulated_silicon() ? "instructions,r08,r08,r08,r08"
                                                : "instructions,r08,r08,r08,r08,r08");
    pmc::measure_options options;
    options.repeats = 3; // a context switch in the midst of a scope's code adds to that run
    const auto noise = static_cast<std::uint64_t>(support::interrupts_in(10'000));
    const std::string budget = pmc::detail::concat(
        {"instructions >= ", 10'000 - noise, ", instructions < ", 10'020 + noise});
    {
        PMC_SCOPE("around");
        for (int turn = 0; turn < 50; ++turn) {
            const pmc::verdict found = pmc::check(budget, work, options);
            CAPTURE(turn);
            CHECK_MESSAGE(found.outcome() == pmc::outcome::pass, found.message());
        }
    }
    const pmc::profile seen = pmc::snapshot();
    const pmc::scope_counts inside = seen.at({"around", "inside"});
    CHECK(seen.at({"around"}).total["instructions"].quality() == pmc::quality::exact);
    CHECK(inside.total["instructions"].quality() == pmc::quality::exact);
    CHECK(inside.total["instructions"].raw() >= (10'000 - noise) * inside.calls);
    count_scopes(before.c_str());
}

} // namespace few_counters_test
