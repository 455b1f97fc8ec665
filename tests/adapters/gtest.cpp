#include <pmc/adapters/gtest.hpp>

#include "scenarios.hpp"

TEST(adapter, scenario) { scenarios::current(); }

int main() {
    return scenarios::run_all([] {
        testing::InitGoogleTest();
        return RUN_ALL_TESTS();
    });
}
