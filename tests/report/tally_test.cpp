#include "report/samples.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

namespace tally_test {

using namespace samples;

const event_status counting{pmc::source::user_page, ""};

tally calls_of(count_sums total, u64 measured, u64 unmeasured = 0) {
    return {total, total, 0, measured, unmeasured, {}};
}

TEST_CASE("a tally that never waited is exact, with or without times") {
    for (const u64 running : {u64{0}, u64{500}}) {
        const pmc::count total = total_of(calls_of({42, running, 0}, 3), counting);
        CHECK(total.quality() == pmc::quality::exact);
        CHECK(total.value() == 42);
        CHECK(total.source() == pmc::source::user_page);
    }
}

TEST_CASE("a multiplexed tally is scaled once, in 128 bits") {
    const pmc::count total = total_of(calls_of({1ULL << 60, 1ULL << 40, 3ULL << 40}, 9), counting);
    CHECK(total.quality() == pmc::quality::scaled);
    CHECK(total.value() == 1ULL << 62);
    CHECK(total.raw() == 1ULL << 60);
    CHECK(total.coverage() == 0.25);
}

TEST_CASE("total and self each go by their own times") {
    const tally counted{{100, 50, 50}, {0, 0, 20}, 0, 1, 0, {}};
    CHECK(total_of(counted, counting).value() == 200);
    CHECK(self_of(counted, counting).quality() == pmc::quality::not_counted);
    CHECK_FALSE(self_of(counted, counting).value());
    CHECK_FALSE(self_of({{0, 0, 20}, {}, 0, 1, 0, {}}, counting).value());
}

TEST_CASE("unmeasured calls are extrapolated and lower the coverage") {
    const event_status status{pmc::source::read, "no descriptor was free"};
    const pmc::count untimed = total_of(calls_of({30, 0, 0}, 3, 1), status);
    CHECK(untimed.quality() == pmc::quality::scaled);
    CHECK(untimed.value() == 40);
    CHECK(untimed.coverage() == 0.75);
    CHECK(untimed.reason() == "no descriptor was free");

    const pmc::count multiplexed = total_of(calls_of({30, 600, 600}, 3, 1), status);
    CHECK(multiplexed.value() == 80);
    CHECK(multiplexed.coverage() == 0.375);

    const pmc::count never = total_of(calls_of({}, 0, 4), status);
    CHECK(never.quality() == pmc::quality::unavailable);
    CHECK(never.reason() == "no descriptor was free");
}

TEST_CASE("a scope whose first call is open has no value") {
    CHECK(total_of({}, counting).quality() == pmc::quality::not_counted);
    CHECK_FALSE(total_of({}, counting).value());
}

TEST_CASE("merged distributions give every percentile within 7%") {
    distribution all;
    std::vector<u64> values;
    for (u64 at = 0, state = 1; at < 1000; ++at) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const u64 value = state >> (at % 61);
        values.push_back(value);
        merge(all, {value, value, bucket_of(value), {1}});
        merge(all, {});
    }
    std::sort(values.begin(), values.end());
    CHECK(percentile(all, 0) == values.front());
    CHECK(percentile(all, 100) == values.back());
    for (unsigned percent = 1; percent < 100; ++percent) {
        const auto truth = static_cast<double>(values[10 * percent - 1]);
        const auto found = static_cast<double>(percentile(all, percent));
        CHECK(found >= 0.93 * truth);
        CHECK(found <= 1.07 * truth);
    }
}

TEST_CASE("equal calls have that value as every percentile") {
    const distribution same{1001, 1001, bucket_of(1001), {500}};
    CHECK(percentile(same, 50) == 1001);
    CHECK(percentile(same, 99) == 1001);
}

TEST_CASE("a profile lists its paths, and each gives its items and percentiles") {
    using path = std::vector<std::string>;
    const pmc::profile all = make_profile(requests());
    REQUIRE(all.paths() == std::vector<path>{{"request"}, {"request", "parse"}});
    CHECK(all.at(all.paths()[1]).items == 4000);
    CHECK(all.at({"request"}).percentile("Latency", 100) == 9'000'000);
    CHECK(all.at({"request"}).percentile("faults", 50) == 6);
    CHECK_FALSE(all.at({"request", "parse"}).percentile("latency", 50));
    CHECK_FALSE(all.at({"request"}).percentile("instructions", 50));
    CHECK_FALSE(all.at(path{"other"}).percentile("wall-time", 50));
    CHECK_FALSE(all.at(path{}).percentile("wall-time", 50));
    for (const double percent : {-1.0, 100.1, std::nan("")})
        CHECK_FALSE(all.at({"request"}).percentile("wall-time", percent));
    CHECK(pmc::profile{}.paths().empty());
}

TEST_CASE("a percentile may have a fraction, and outlives its profile") {
    profile_data data = empty({hardware("cycles", 0)}, false);
    const u32 row = add_row(data, no_parent, "call");
    for (u64 call = 1; call <= 1000; ++call) add_call(data, row, {0, call == 1000 ? 9000U : 10U});
    const pmc::scope_counts calls = make_profile(std::move(data)).at({"call"});
    CHECK(calls.percentile("wall-time", 1e-12) == 10);
    CHECK(calls.percentile("wall-time", 99.9) == 10);
    CHECK(calls.percentile("wall-time", 99.91) == 9000);
    CHECK_FALSE(calls.percentile("cycles", 50));
}

} // namespace tally_test
