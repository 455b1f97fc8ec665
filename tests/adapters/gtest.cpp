#include <pmc/adapters/gtest.hpp>

#include "gate.hpp"
#include "scenarios.hpp"

TEST(adapter, scenario) { scenarios::current(); }

TEST(suite, empty) {}
TEST(suite, sums) { EXPECT_TRUE(gate::library_function(10)); }
TEST(suite, streams_first) { EXPECT_TRUE(gate::use_streams()); }
TEST(suite, streams_second) { EXPECT_TRUE(gate::use_streams()); }
TEST(suite, checks) { gate::check_explicitly(); }
TEST(suite, forks) { EXPECT_TRUE(gate::fork_a_child()); }
TEST(suite, hands_on) { EXPECT_TRUE(gate::hand_on()); }
TEST(suite, breaks) { EXPECT_FALSE(gate::is_broken); }
TEST(suite, prints) { EXPECT_TRUE(gate::print()); }
TEST(suite, prints_too) { EXPECT_TRUE(gate::print()); }
TEST(suite, DISABLED_disabled) {}
TEST(suite, skips) {
    if (gate::is_skipped) GTEST_SKIP();
}

struct fixture : testing::Test {
    fixture() {
        if (gate::is_skipped) [] { GTEST_SKIP(); }();
    }
};
TEST_F(fixture, skips_early) {}

class sized : public testing::TestWithParam<std::uint64_t> {};
TEST_P(sized, runs) {
    SCOPED_TRACE("what the framework reports is not counted");
    EXPECT_TRUE(gate::library_function(GetParam()));
}
INSTANTIATE_TEST_SUITE_P(two, sized, testing::Values(1U, 5U));

int main(int count, char** arguments) {
    if (count > 1) {
        testing::InitGoogleTest(&count, arguments);
        return RUN_ALL_TESTS();
    }
    scenarios::skip_summary = "[  SKIPPED ] 1 test";
    return scenarios::run_all([] {
               testing::InitGoogleTest();
               return RUN_ALL_TESTS();
           }) +
           gate::run_all({"suite.",
                          "\ntwo/sized.runs/1 | ",
                          "--gtest_filter=",
                          "--gtest_output=xml:report.xml",
                          "--gtest_also_run_disabled_tests --gtest_filter=*disabled",
                          {"--gtest_shuffle --gtest_random_seed=1 --gtest_repeat=3",
                           "&& GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=1 $PROGRAM --gtest_brief"},
                          "GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=0"});
}
