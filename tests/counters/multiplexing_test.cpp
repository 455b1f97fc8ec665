// More events than counters, on a real or emulated PMU.
#include "helpers.hpp"

namespace multiplexing_test {
using namespace helpers;

constexpr u64 long_loop_milliseconds = 100;

/// Scaling assumes a steady pace, which only the emulated machine keeps, and interrupts spoil.
double allowed_error(double when_steady) {
    if (support::has_exact_pmu()) return when_steady;
    return support::is_emulated_silicon() ? 3 * when_steady : 0.5;
}

std::string copies(const char* event, std::size_t number) {
    std::string text;
    for (std::size_t at = 0; at < number; ++at)
        text += std::string{event} + "/name=" + event + std::to_string(at) + "/,";
    return text;
}

/// Checks every event of the list against a long loop. Returns the largest error.
double largest_error(const std::string& events) {
    const pmc::event_set set{events};
    u64 instructions = 0;
    const pmc::counts counts =
        counts_over(set, [&] { instructions = spin_for(long_loop_milliseconds); });
    double largest = 0;
    for (const std::string& name : counts.names()) {
        CAPTURE(name);
        CHECK(counts[name].value().has_value());
        const u64 value = value_of(counts[name]);
        if (contains(name, "instructions"))
            largest = std::max(largest, relative_error(value, instructions));
        if (contains(name, "cycles") && support::has_exact_pmu()) // two for each instruction
            largest = std::max(largest, relative_error(value, 2 * instructions));
    }
    return largest;
}

TEST_CASE("a long loop among competing groups is scaled, and within 2%") {
    SKIP_UNLESS(has_plain_pmu() && pmc::usable_counters() >= 2U);
    const std::size_t counters = pmc::usable_counters().value_or(0);
    const pmc::group<pmc::instructions, pmc::instructions> group;
    const competitors first{counters, false};
    const competitors second{counters, false};
    u64 instructions = 0;
    const pmc::count count = counts_over(group, [&] {
                                 instructions = spin_for(long_loop_milliseconds);
                             }).get<pmc::instructions>();
    CHECK(count.quality() == quality::scaled);
    CHECK(count.coverage() < 0.8);
    CHECK(count.raw() < instructions);
    MESSAGE("multiplexed: error ", relative_error(value_of(count), instructions));
    CHECK(relative_error(value_of(count), instructions) < allowed_error(0.02));
}

TEST_CASE("an interval that never ran is not counted, and later ones are exact again") {
    SKIP_UNLESS(has_plain_pmu() && pmc::usable_counters() >= 2U);
    const std::size_t counters = pmc::usable_counters().value_or(0);
    const auto loop = [] { support::known_loop(500'000); };
    const pmc::group<pmc::instructions, pmc::instructions> group;
    {
        const competitors all{counters, true};
        CHECK(pmc::usable_counters() == 0U);
        const pmc::count count = counts_over(group, loop).get<pmc::instructions>();
        CHECK(count.quality() == quality::not_counted);
        CHECK(!count.value());
        CHECK(contains(count.reason(), "never got a counter"));
    }
    sleep_microseconds(1000); // the kernel hands out free counters at the next switch
    const u64 least = least_of_five(
        [&] { return exact_value(counts_over(group, loop).get<pmc::instructions>()); });
    CHECK(relative_error(least, 1'000'000) < 0.05);
}

TEST_CASE("14 events each come within 5%, in either order") {
    SKIP_UNLESS(has_plain_pmu());
    for (const std::string& events : {copies("instructions", 12) + copies("cycles", 2),
                                      copies("cycles", 2) + copies("instructions", 12)}) {
        const double error = largest_error(events);
        MESSAGE("14 events: largest error ", error);
        CHECK(error < allowed_error(0.05));
    }
}

TEST_CASE("a list that needs every counter still counts while one is held") {
    SKIP_UNLESS(has_plain_pmu() && pmc::usable_counters() >= 3U);
    const std::size_t counters = pmc::usable_counters().value_or(0);
    const std::string all = "cycles," + copies("instructions", counters);
    SUBCASE("by a pinned competitor") {
        const competitors one{1, true};
        CHECK(pmc::usable_counters() == counters - 1);
        CHECK(largest_error(all) < allowed_error(0.05));
    }
    SUBCASE("by a pinned event of the same list") {
        CHECK(largest_error(all + "instructions:D") < allowed_error(0.05));
    }
}

TEST_CASE("the emulated PMU has six general counters, of which a watchdog takes one") {
    SKIP_UNLESS(support::has_emulated_pmu());
    CHECK(pmc::usable_counters() == support::emulated_counters());
}

} // namespace multiplexing_test
