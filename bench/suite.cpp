// A suite of empty tests, for bench/run to time under PMC_GATE.
//
// usage: suite TESTS [GoogleTest's options]
#include <pmc/adapters/gtest.hpp>

#include <cstdlib>
#include <string>

namespace {
class empty : public testing::Test {
    void TestBody() override {}
};
} // namespace

int main(int count, char** arguments) {
    testing::InitGoogleTest(&count, arguments);
    for (long test = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 0; test > 0; --test)
        testing::RegisterTest("empty", std::to_string(test).c_str(), nullptr, nullptr, __FILE__,
                              __LINE__, [] { return new empty; });
    return RUN_ALL_TESTS();
}
