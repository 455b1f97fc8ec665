// PMC_SCOPE_EVERY, against work whose amount is known.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <csetjmp>
#include <sys/wait.h>
#include <thread>

namespace every_test {
using namespace support;

constexpr int million = 1'000'000;

double items_of(const pmc::profile& snapshot, path names) {
    return static_cast<double>(row_of(snapshot, names).sums[pmc::detail::path_sum::items]);
}

auto about(double truth, double error) { return doctest::Approx(truth).epsilon(error); }

[[gnu::noinline]] void look_up(std::uint64_t cost) {
    PMC_SCOPE_EVERY("look_up", 200);
    known_loop(cost);
    pmc::add_items(cost);
}

std::uint64_t uneven(std::uint64_t call) { return 1 + pmc::detail::mix_bits(call) % 32; }
std::uint64_t ramp_in_step(std::uint64_t call) { return 1 + call % 200 / 8; }
std::uint64_t spike_in_step(std::uint64_t call) { return call % 200 == 77 ? 1000 : 5; }

TEST_CASE("totals are within 3% on a million calls, also where the cost repeats with the period") {
    const bool has_instructions = has_exact_pmu();
    for (const auto cost_of : {uneven, ramp_in_step, spike_in_step}) {
        count_scopes(has_instructions ? "instructions" : "wall-time");
        double truth = 0;
        for (std::uint64_t call = 0; call < million; ++call) {
            look_up(cost_of(call));
            truth += static_cast<double>(cost_of(call));
        }
        const pmc::profile snapshot = pmc::snapshot();
        const pmc::scope_counts row = snapshot.at({"look_up"});
        CHECK(static_cast<double>(row.calls) == about(million, 0.001));
        CHECK(items_of(snapshot, {"look_up"}) == about(truth, 0.03));
        CHECK(row.total["wall-time"].quality() == pmc::quality::scaled);
        CHECK(row.total["wall-time"].coverage() * 200 == about(1, 0.02));
        CHECK(row.total["wall-time"].reason().find("PMC_SCOPE_EVERY") != std::string::npos);
        if (!has_instructions) continue;
        // The call site may add 4 instructions.
        const auto instructions = static_cast<double>(value_of(row.total["instructions"]));
        CHECK(instructions > 2 * truth * 0.97);
        CHECK(instructions < 2 * truth * 1.03 + 4.0 * million);
    }
}

TEST_CASE(
    "the scopes inside are passed over and scaled with it, and the one around has a scaled self") {
    SKIP_UNLESS(has_perf());
    count_scopes("page-faults");
    constexpr int calls = 2000;
    fresh_pages pages{3 * calls + 500};
    {
        PMC_SCOPE("around");
        pages.touch(500);
        for (int call = 0; call < calls; ++call) {
            PMC_SCOPE_EVERY("rare", 10);
            pages.touch(1);
            const pmc::scope named{"inside"};
            PMC_SCOPE("deeper");
            pages.touch(2);
        }
    }
    const pmc::profile snapshot = pmc::snapshot();
    CHECK(data_of(snapshot).rows.size() == 4);
    const pmc::scope_counts rare = snapshot.at({"around", "rare"});
    const pmc::scope_counts deeper = snapshot.at({"around", "rare", "inside", "deeper"});
    const auto counted = static_cast<std::int64_t>(rare.calls);
    CHECK(std::abs(counted - calls) < 10);
    CHECK(deeper.calls == rare.calls);
    CHECK(value_of(deeper.total["page-faults"]) == 2 * counted);
    CHECK(deeper.total["page-faults"].quality() == pmc::quality::scaled);
    CHECK(value_of(rare.self["page-faults"]) == counted);
    CHECK(tally_of(snapshot, {"around", "rare"}, "page-faults").values.max == 3);

    const pmc::scope_counts around = snapshot.at({"around"});
    CHECK(around.total["page-faults"].quality() == pmc::quality::exact);
    CHECK(std::abs(value_of(around.total["page-faults"]) - (3 * calls + 500)) <= 2);
    CHECK(around.self["page-faults"].quality() == pmc::quality::scaled);
    CHECK(value_of(around.self["page-faults"]) ==
          value_of(around.total["page-faults"]) - 3 * counted);
}

TEST_CASE("with n = 1 it is a plain scope") {
    count_scopes("wall-time");
    for (int call = 0; call < 100; ++call) PMC_SCOPE_EVERY("each", 1);
    const pmc::scope_counts row = pmc::snapshot().at({"each"});
    CHECK(row.calls == 100);
    CHECK(row.total["wall-time"].quality() == pmc::quality::exact);
}

TEST_CASE("threads that each make fewer calls than the period are counted fairly") {
    count_scopes("wall-time");
    for (int thread = 0; thread < 100; ++thread)
        std::thread{[] {
            for (int call = 0; call < 50; ++call) PMC_SCOPE_EVERY("brief", 1000);
        }}.join();
    CHECK(static_cast<double>(pmc::snapshot().at({"brief"}).calls) == about(5000, 0.03));
}

TEST_CASE("one inside another has the product of their weights") {
    count_scopes("wall-time");
    for (int call = 0; call < 100'000; ++call) {
        PMC_SCOPE_EVERY("outer", 5);
        for (int inner = 0; inner < 10; ++inner) PMC_SCOPE_EVERY("inner", 7);
    }
    const pmc::profile snapshot = pmc::snapshot();
    CHECK(data_of(snapshot).rows.size() == 2);
    CHECK(static_cast<double>(snapshot.at({"outer", "inner"}).calls) == about(million, 0.02));
}

[[gnu::noinline]] void inner_step() { PMC_SCOPE_EVERY("inner", 1000); }

TEST_CASE("one inside another is estimated as well as the outer, however many calls it has there") {
    for (const int each : {1, 100})
        std::thread{[each] {
            count_scopes("wall-time");
            for (int call = 0; call < 10'000; ++call) inner_step(); // it has a past of its own
            for (int call = 0; call < 20'000; ++call) {
                PMC_SCOPE_EVERY("outer", 1000);
                for (int turn = 0; turn < each; ++turn) inner_step();
            }
            const pmc::profile snapshot = pmc::snapshot();
            const auto outer = static_cast<double>(snapshot.at({"outer"}).calls);
            CHECK(outer == about(20'000, 0.06));
            CHECK(static_cast<double>(snapshot.at({"outer", "inner"}).calls) ==
                  about(outer * each, 0.15));
        }}.join();
}

[[gnu::noinline]] void descend(int levels) {
    PMC_SCOPE_EVERY("descend", 20);
    { PMC_SCOPE("visit"); }
    if (levels > 1) descend(levels - 1);
}

TEST_CASE("a recursion is measured at all its levels or at none") {
    count_scopes("wall-time");
    for (int call = 0; call < 50'000; ++call) descend(7);
    const pmc::profile snapshot = pmc::snapshot();
    CHECK(data_of(snapshot).rows.size() == 2);
    CHECK(static_cast<double>(snapshot.at({"descend"}).calls) == about(350'000, 0.06));
    CHECK(snapshot.at({"descend", "visit"}).calls == snapshot.at({"descend"}).calls);
}

TEST_CASE("a task that runs inside a call that is passed over is counted whole") {
    count_scopes("wall-time");
    for (int call = 0; call < 1000; ++call) {
        PMC_SCOPE_EVERY("poll", 50);
        const pmc::task request{"request"};
        {
            auto running = request.run();
            {
                const auto away = running.suspend();
                PMC_SCOPE("between");
            }
            PMC_SCOPE("step");
        }
        PMC_SCOPE("after");
    }
    const pmc::profile snapshot = pmc::snapshot();
    CHECK(snapshot.at({"request", "step"}).calls == 1000);
    CHECK(snapshot.at({"request", "step"}).total["wall-time"].quality() == pmc::quality::exact);
    CHECK(snapshot.at({"poll", "between"}).calls == snapshot.at({"poll"}).calls);
    CHECK(snapshot.at({"poll", "after"}).calls == snapshot.at({"poll"}).calls);
    CHECK(data_of(snapshot).rows.size() == 5);
}

std::jmp_buf landing;

[[gnu::noinline]] void fail_if(bool fails, bool by_throwing = false) {
    PMC_SCOPE_EVERY("fragile", 1'000'000);
    if (fails && by_throwing) throw 1;
    if (fails) std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
}

[[gnu::noinline]] void scopes_at_depth(int levels, int calls) {
    volatile char used[256] = {};
    if (levels > 0) scopes_at_depth(levels - 1, calls);
    for (int call = 0; call < calls && levels == 0; ++call) PMC_SCOPE("later");
    used[0] = used[1];
}

TEST_CASE("a call that is left by an exception or by longjmp does not silence the thread") {
    count_scopes("wall-time");
    for (int call = 0; call < 100'000; ++call) fail_if(false);
    CHECK_THROWS(fail_if(true, true));
    scopes_at_depth(4, 10);
    CHECK(pmc::snapshot().at({"later"}).calls == 10);

    if (setjmp(landing) == 0) fail_if(true);
    scopes_at_depth(4, 1000);
    const pmc::profile snapshot = pmc::snapshot();
    CHECK(snapshot.at({"later"}).calls >= 750);
    CHECK((snapshot.at({"later"}).calls == 1010 || !data_of(snapshot).notes.empty()));
}

TEST_CASE("a fork child goes on counting down") {
    count_scopes("wall-time");
    const auto work = [] {
        for (int call = 0; call < 10'000; ++call) {
            PMC_SCOPE_EVERY("shared", 100);
            PMC_SCOPE("inside");
        }
    };
    work();
    const pid_t child = fork();
    if (child == 0) {
        work();
        const pmc::profile snapshot = pmc::snapshot();
        const std::uint64_t calls = snapshot.at({"shared", "inside"}).calls;
        _exit(data_of(snapshot).rows.size() == 2 && calls >= 9800 && calls <= 10'200 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
}

TEST_CASE("every report marks what is estimated") {
    count_scopes("wall-time");
    {
        PMC_SCOPE("around");
        for (int call = 0; call < 10'000; ++call) look_up(1);
    }
    const pmc::profile snapshot = pmc::snapshot();
    const auto has = [&](pmc::format kind, const char* text) {
        return pmc::render(snapshot, kind).find(text) != std::string::npos;
    };
    CHECK(has(pmc::format::table, "look_up  ~"));
    CHECK(has(pmc::format::json, R"("self_quality": "scaled")"));
    CHECK(has(pmc::format::json, R"("estimated_calls": )"));
    CHECK(has(pmc::format::csv, R"("items",scaled,)"));
    CHECK(has(pmc::format::prometheus, "pmc_estimated_calls_total{scope="));
    CHECK_FALSE(has(pmc::format::prometheus, "_self_"));
}

} // namespace every_test
