#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif
#include <pmc/adapters/catch2.hpp>

#include "scenarios.hpp"

TEST_CASE("scenario") { scenarios::current(); }
TEST_CASE("so that not every test is skipped") { SUCCEED(); }

int main() {
#if defined(SKIP)
    scenarios::skip_summary = "1 skipped";
#endif
    return scenarios::run_all([] {
        // The usual reporter breaks long lines.
        const char* arguments[] = {"catch2", "--reporter", "compact"};
        return Catch::Session{}.run(3, arguments);
    });
}
