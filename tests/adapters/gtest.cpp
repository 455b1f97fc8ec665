#include <pmc/adapters/gtest.hpp>

#include "scenarios.hpp"

TEST(adapter, scenario) { scenarios::current(); }

int main() {
    scenarios::skip_summary = "[  SKIPPED ] 1 test";
    return scenarios::run_all([] {
        testing::InitGoogleTest();
        return RUN_ALL_TESTS();
    });
}
