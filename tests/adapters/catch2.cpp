#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif
#include <pmc/adapters/catch2.hpp>

#include "scenarios.hpp"

TEST_CASE("scenario") { scenarios::current(); }

int main() {
    return scenarios::run_all([] {
        // The usual reporter breaks long lines.
        const char* arguments[] = {"catch2", "--reporter", "compact"};
        return Catch::Session{}.run(3, arguments);
    });
}
