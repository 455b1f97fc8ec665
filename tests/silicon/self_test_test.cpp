// examples/self_test.cpp passes a noisy scripted PMU, and catches each fault that is planted there.
#define SELF_TEST_WITHOUT_MAIN
#include "../../examples/self_test.cpp"

#include "silicon.hpp"

namespace self_test_test {
using namespace silicon;

struct fault {
    std::function<void(hybrid&, u64)> in_loop = [](hybrid&, u64) {};
    std::function<void(hybrid&)> at_migration = [](hybrid&) {};
};

struct outcome {
    int status;
    std::string text;
};

outcome run_on(hybrid& kernel, const fault& planted = {}) {
    kernel.real_time = false;
    const auto execute = [&](u64 instructions) {
        kernel.work(instructions);
        kernel.pass_seconds(1);
        planted.in_loop(kernel, instructions);
        kernel.rotate();
    };
    const auto move_to = [&](std::size_t cpu) {
        kernel.migrate_to(cpu == 0 ? p_core : e_core);
        planted.at_migration(kernel);
    };
    char* text = nullptr;
    std::size_t size = 0;
    std::FILE* out = open_memstream(&text, &size);
    const int status = self_test::checks{{execute, move_to, 2}, out}.run();
    std::fclose(out);
    outcome found{status, text};
    std::free(text);
    return found;
}

void check_catches(const char* line, const fault& planted) {
    hybrid kernel;
    const outcome found = run_on(kernel, planted);
    CAPTURE(found.text);
    CHECK(found.status == 1);
    CHECK(contains(found.text, line));
    CHECK(contains(found.text, "Verdict: WRONG COUNTS"));
}

TEST_CASE("the self-test passes a PMU that is noisy but right, and names no host") {
    hybrid kernel;
    const outcome found = run_on(kernel);
    CAPTURE(found.text);
    CHECK(found.status == 0);
    CHECK(contains(found.text, "Verdict: ALL RIGHT"));
    CHECK(contains(found.text, "user-page") == kernel.user_access);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (std::strlen(host) > 8) CHECK(!contains(found.text, host)); // a short one may be a word
}

TEST_CASE("the self-test catches a counter that is 1% high") {
    check_catches("WRONG  a known loop",
                  {[](hybrid& kernel, u64 instructions) { kernel.work(instructions / 100); }});
}

TEST_CASE("the self-test catches counts that appear at a migration") {
    check_catches("WRONG  worst of all migrations",
                  {[](hybrid&, u64) {}, [](hybrid& kernel) { kernel.work(50'000); }});
}

TEST_CASE("the self-test catches a wrong running time") {
    check_catches("WRONG  multiplexed", {[](hybrid& kernel, u64) {
                      for (support::scripted_event& event : kernel.events)
                          if (event.time_running + 1'000'000'000 < event.time_enabled && event.on)
                              event.time_running -= event.time_running / 50;
                  }});
}

TEST_CASE("the self-test catches registers that disagree with read()") {
    SKIP_UNLESS(support::rdpmc_faults());
    check_catches("WRONG  cycles against read()", {[](hybrid& kernel, u64 instructions) {
                      for (support::scripted_event& event : kernel.events)
                          if (event.page != nullptr && event.code() == 0)
                              event.count += instructions / 2;
                  }});
}

TEST_CASE("the self-test says when there is nothing to test") {
    hybrid kernel;
    kernel.is_dead = [](const support::scripted_event&) { return true; };
    const outcome found = run_on(kernel);
    CAPTURE(found.text);
    CHECK(found.status == 0);
    CHECK(contains(found.text, "Verdict: NOTHING TO TEST"));
    CHECK(contains(found.text, "stands still"));
}

} // namespace self_test_test
