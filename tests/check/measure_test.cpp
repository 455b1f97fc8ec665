#include "check/helpers.hpp"
#include "support/rival.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <stdexcept>
#include <thread>

namespace measure_test {

template <class Work>
std::uint64_t instructions_of(Work&& work,
                              const pmc::measure_options& options = helpers::without_interrupts()) {
    const pmc::count found = pmc::measure("instructions", work, options)["instructions"];
    REQUIRE_MESSAGE(found.quality() == pmc::quality::exact, found.reason());
    return found.raw();
}

std::size_t open_descriptors() {
    return pmc::detail::list_system_directory("/proc/self/fd").size();
}

TEST_CASE("measure removes exactly its own instructions") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    CHECK(instructions_of([] {}) == 0);
    CHECK(instructions_of([] { asm volatile("nop; nop; nop"); }) == 3);

    // One more instruction loads the loop's counter.
    const auto loop = [] { support::known_loop(5000); };
    const pmc::count found = pmc::measure("instructions,page-faults", loop,
                                          helpers::without_interrupts())["instructions"];
    CHECK(found.value() == 10'001);
    CHECK(found.source() == (helpers::steps()             ? pmc::source::step
                             : support::has_user_access() ? pmc::source::user_page
                                                          : pmc::source::read));
    support::exercised(to_string(found.source()));
}

TEST_CASE("a hundred runs give one count") {
    SKIP_UNLESS(helpers::counts_truly() && !helpers::sanitized);
    const auto loop = [] { support::known_loop(500); };
    const std::uint64_t first = instructions_of(loop);
    for (int run = 1; run < 100; ++run) CHECK(instructions_of(loop) == first);
}

TEST_CASE("so do runs from which another thread takes the CPU away") {
    SKIP_UNLESS(support::has_true_pmu());
    const support::rival other;
    pmc::measure_options options;
    options.repeats = 3000;
    options.threads = pmc::threads::calling;
    for (const char* events : {"instructions", "instructions,cycles,page-faults"}) {
        const pmc::measurement found = pmc::measure(
            events, [] { support::known_loop(50); }, options);
        CHECK(found["instructions"].value().value_or(0) == 101);
        CHECK(found.spread("instructions").value_or(1000) <= support::interrupts_in(101));
    }
}

TEST_CASE("the callable runs once, and may be of any kind") {
    static int calls = 0;
    struct local {
        static void function() { ++calls; }
    };
    (void)pmc::measure("instructions", local::function);
    (void)pmc::measure("page-faults", &local::function);
    (void)pmc::measure("no-such-event", [] { return ++calls; });
    (void)pmc::measure("{", [step = std::make_unique<int>(1)]() mutable { calls += *step; });
    CHECK(calls == 4);
}

TEST_CASE("a returned value is not optimised away") {
    SKIP_UNLESS(helpers::counts_truly());
    volatile std::uint64_t seed = 1;
    CHECK(instructions_of([&] {
              std::uint64_t value = seed;
              for (int turn = 0; turn < 100; ++turn) value = value * value + 1;
              return value;
          }) > 100);
}

TEST_CASE("warm-up and set-up are not measured, and repeats keep the minimum and the spread") {
    SKIP_UNLESS(!helpers::sanitized);
    support::fresh_pages pages{100};
    const std::size_t faults[] = {30, 7, 3, 12};
    std::string order;
    std::size_t run = 0;
    pmc::measure_options options;
    options.warm_up = 1;
    options.repeats = 3;
    options.set_up = [&] {
        order += 's';
        pages.touch(5);
    };
    const pmc::measurement found = pmc::measure(
        "page-faults,cpu/event=1/",
        [&] {
            order += 'w';
            pages.touch(faults[run++]);
        },
        options);
    CHECK(order == "swswswsw");
    CHECK(found["page-faults"].value() == 3);
    CHECK(found.spread("faults") == 9);
    CHECK_FALSE(found.spread("cycles").has_value());
}

TEST_CASE("page faults are exact beside instructions, from the first call of a process on") {
    SKIP_UNLESS(!helpers::sanitized);
    // A child has none of the code mapped, and shares every other page with its parent.
    for (const int count : {0, 25})
        CHECK(helpers::wait_for(helpers::start_child([&] {
                  support::fresh_pages pages{25};
                  const pmc::counts found = pmc::measure("instructions,page-faults", [&] {
                      char frame[20'000];
                      for (std::size_t at = 0; at < sizeof frame; at += 1000) frame[at] = 1;
                      pmc::keep(frame);
                      pages.touch(static_cast<std::size_t>(count));
                  });
                  return static_cast<int>(found["page-faults"].value().value_or(99));
              })) == count);
}

TEST_CASE("stepping gives up the events that it distorts") {
    SKIP_UNLESS(helpers::steps());
    const pmc::counts found = pmc::measure("instructions,task-clock,cs,cycles", [] {});
    for (const char* name : {"task-clock", "cs", "wall-time"}) {
        CHECK(found[name].quality() == pmc::quality::unavailable);
        CHECK_MENTIONS(found[name].reason(), "distorts");
    }
    CHECK(found["cycles"].reason().find("distorts") == std::string::npos);
}

TEST_CASE("and page faults too, once another thread has been translated") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const pmc::counts found =
        pmc::measure("instructions,page-faults", [] { std::thread{[] {}}.join(); });
    CHECK(found["instructions"].quality() == pmc::quality::exact);
    CHECK_MENTIONS(found["page-faults"].reason(), "distorts");
}

TEST_CASE("stepping has a limit, and can be turned off") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const auto loop = [] { support::known_loop(500); };
    pmc::measure_options options;
    options.step_limit = instructions_of(loop);
    CHECK(instructions_of(loop, options) == *options.step_limit);
    --*options.step_limit;
    const pmc::count cut_short = pmc::measure("instructions", loop, options)["instructions"];
    CHECK(cut_short.quality() == pmc::quality::unavailable);
    CHECK_MENTIONS(cut_short.reason(), "step_limit");

    options.step_limit = 0;
    const pmc::counts unstepped = pmc::measure(
        "instructions", [] { usleep(100); }, options);
    CHECK_FALSE(unstepped["instructions"].value().has_value());
    CHECK(unstepped["wall-time"].quality() == pmc::quality::exact);
}

TEST_CASE("stepping stands in only for user-mode instructions") {
    SKIP_UNLESS(helpers::steps());
    const pmc::counts found = pmc::measure("instructions:u,instructions:k,instructions:uk", [] {});
    CHECK(found["instructions:u"].source() == pmc::source::step);
    CHECK_FALSE(found["instructions:k"].value().has_value());
    CHECK_FALSE(found["instructions:uk"].value().has_value());
}

TEST_CASE("what cannot be stepped is unavailable, with the cause") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    std::optional<std::uint64_t> inner;
    const pmc::counts outer = pmc::measure("instructions", [&] {
        inner = pmc::measure("instructions", [] { asm volatile("nop"); })["instructions"].value();
    });
    CHECK(inner == 1);
    CHECK_MENTIONS(outer["instructions"].reason(), "nested measurement");
}

TEST_CASE("without a PMU or a translator, instructions are unavailable and the rest is counted") {
    SKIP_UNLESS(!helpers::can_step && !support::has_pmu());
    const pmc::counts found =
        pmc::measure("instructions,task-clock", [] { support::known_loop(1'000'000); });
    CHECK_MENTIONS(found["instructions"].reason(), "only on x86-64");
    CHECK(found["task-clock"].quality() == pmc::quality::exact);
}

TEST_CASE("a time within the clock's noise is no measurement, but is under any longer limit") {
    pmc::measure_options options;
    options.repeats = 1000;
    const auto brief = [] { asm volatile("nop"); };
    const pmc::count found = pmc::measure("wall-time", brief, options)["wall-time"];
    CHECK_FALSE(found.value().has_value());
    CHECK_MENTIONS(found.reason(), "too short to time");
    CHECK(pmc::check("wall-time <= 1ns", brief, options).outcome() == pmc::outcome::unmeasured);
    CHECK(pmc::check("wall-time <= 1s", brief, options).outcome() == pmc::outcome::pass);
    CHECK(pmc::check("wall-time >= 1s", brief, options).outcome() == pmc::outcome::fail);
    CHECK(pmc::measure("wall-time", [] { usleep(1000); })["wall-time"].value() >= 1'000'000);
}

TEST_CASE("PMC_UNMEASURED=skip does not excuse a callable that counting cannot follow") {
    SKIP_UNLESS(helpers::can_step);
    const helpers::variable skip{"PMC_UNMEASURED", "skip"};
    const auto nested = [] { (void)pmc::measure("steady-instructions", [] {}); };
    const pmc::verdict found = pmc::check("steady-instructions <= 1G", nested);
    CHECK(found.outcome() == pmc::outcome::unmeasured);
    CHECK_FALSE(found.skipped());
}

TEST_CASE("one event that only software counts has instructions counted there too") {
    SKIP_UNLESS(helpers::can_step);
    const pmc::counts found = pmc::measure("instructions,allocations", [] {});
    CHECK(found["instructions"].source() == pmc::source::step);
}

TEST_CASE("an exception passes through, and leaves nothing behind") {
    const auto fail = [] { throw std::runtime_error{"from the callable"}; };
    CHECK_THROWS(fail()); // a first throw is long
    const std::size_t before = open_descriptors();
    const auto trap_handler = [] {
        struct sigaction action {};
        sigaction(SIGTRAP, nullptr, &action);
        return action.sa_handler;
    };
    const auto handler_before = support::is_emulated_silicon() ? trap_handler() : SIG_DFL;
    CHECK_THROWS_WITH((void)pmc::measure("instructions,page-faults", fail), "from the callable");
    CHECK(open_descriptors() == before);
    CHECK((trap_handler() == handler_before));
}

TEST_CASE("errno is what the callable left") {
    errno = EDOM;
    int seen = 0;
    (void)pmc::check("instructions < 1, cycles < 1, page-faults < 1", [&] { seen = errno; });
    const int untouched = errno;
    (void)pmc::measure("instructions", [] { errno = ERANGE; });
    const int changed = errno;
    CHECK(seen == EDOM);
    CHECK(untouched == EDOM);
    CHECK(changed == ERANGE);
}

} // namespace measure_test
