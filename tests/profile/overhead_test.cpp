// pmc's own hot path, gated with pmc's own assertions.
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/adapters/doctest.hpp>

namespace overhead_test {
using namespace support;

constexpr int calls = 100;

[[gnu::noinline]] void empty_scopes() {
    for (int turn = 0; turn < calls; ++turn) PMC_SCOPE("empty");
}

/// measure() leaves out the cost of scopes, unless they do not know that it is looking.
void unobserved(void (*scopes)()) {
    const pmc::detail::entry_points& runtime = *pmc::detail::find_runtime();
    pmc::detail::scope_observer* observer = runtime.observe(nullptr);
    for (int turn = 0; turn < 100; ++turn) scopes();
    runtime.observe(observer);
}

/// The budget is for 10,000 turns of a loop, which takes 2 instructions a turn itself.
void check_cost(const char* budget, void (*scopes)(), const char* events = "instructions,cycles") {
    count_scopes(events);
    unobserved(scopes);
    PMC_CHECK(budget, [scopes] { unobserved(scopes); });
}

TEST_CASE("an empty scope with instructions and cycles takes at most 250 instructions") {
    SKIP_UNLESS(has_emulated_pmu() && has_user_access());
    check_cost("instructions <= 2.52M, instructions > 1M", empty_scopes);
}

[[gnu::noinline]] void trees_of_five() {
    for (int turn = 0; turn < calls / 5; ++turn) {
        PMC_SCOPE("request");
        {
            PMC_SCOPE("parse");
            { PMC_SCOPE("header"); }
            PMC_SCOPE("body");
        }
        PMC_SCOPE("respond");
    }
}

TEST_CASE("a tree of scopes takes 270 instructions each, and a third event at most 50 more") {
    SKIP_UNLESS(has_emulated_pmu() && has_user_access());
    check_cost("instructions <= 2.7M, instructions > 1M", trees_of_five);
    check_cost("instructions <= 3M, instructions > 1M", trees_of_five, "instructions,cycles,r08");
}

TEST_CASE("PMC_SCOPE_EVERY with n = 200 takes at most 19 instructions a call") {
    SKIP_UNLESS(has_emulated_pmu() && has_user_access());
    check_cost("instructions <= 210k, instructions > 50k", [] {
        for (int turn = 0; turn < calls; ++turn) PMC_SCOPE_EVERY("rare", 200);
    });
}

TEST_CASE("nested scopes, notes and stretches keep to their budgets") {
    SKIP_UNLESS(has_emulated_pmu() && has_user_access());
    check_cost("instructions <= 5.2M, instructions > 2M", [] {
        for (int turn = 0; turn < calls; ++turn) {
            PMC_SCOPE("outer");
            PMC_SCOPE("inner");
        }
    });
    check_cost("instructions <= 3.3M, instructions > 1M", [] {
        for (int turn = 0; turn < calls; ++turn) {
            PMC_SCOPE("with items");
            pmc::add_items(3);
        }
    });
    check_cost("instructions <= 11.2M, instructions > 2M", [] {
        PMC_SCOPE("worker");
        const pmc::task request{"request"};
        for (int turn = 0; turn < calls; ++turn) const auto running = request.run();
    });
}

TEST_CASE("a scope that is off takes at most 10 instructions") {
    SKIP_UNLESS(has_emulated_pmu() ||
                pmc::measure("instructions", [] {})["instructions"].source() == pmc::source::step);
    count_scopes("off");
    PMC_CHECK("instructions <= 1200, instructions > 300", empty_scopes);
}

/// Counts pmc's read() calls. The hot path makes no other system call.
struct read_counter {
    static inline long reads = 0;
    static inline auto real_read = pmc::detail::kernel.read;

    read_counter() {
        reads = 0;
        pmc::detail::kernel.read = [](int descriptor, void* buffer, std::size_t size) noexcept {
            ++reads;
            return real_read(descriptor, buffer, size);
        };
    }
    ~read_counter() { pmc::detail::kernel.read = real_read; }
};

TEST_CASE("with the default events, even a switch brings no read()") {
    SKIP_UNLESS(has_perf() && (!has_pmu() || (has_emulated_pmu() && has_user_access())));
    count_scopes("");
    empty_scopes();
    const read_counter counter;
    for (int turn = 0; turn < 200; ++turn) {
        empty_scopes();
        if (turn % 20 == 0) usleep(100);
    }
    CHECK(read_counter::reads <= 2); // a hypervisor that stops the CPU in a switch can cause one
}

TEST_CASE("the fallback takes two read() calls for each group and scope") {
    SKIP_UNLESS(has_perf());
    count_scopes("task-clock,page-faults", "syscall");
    empty_scopes();
    const read_counter counter;
    for (int turn = 0; turn < 10; ++turn) empty_scopes();
    CHECK(read_counter::reads >= 2000);
    CHECK(read_counter::reads <= 2020); // one more when a histogram grows
}

} // namespace overhead_test
