// Scopes on the real rdpmc instruction, against scripted pages.
#include "support/machine.hpp"
#include "support/scopes.hpp"
#include "support/scripted_kernel.hpp"

namespace scripted_test {
using namespace support;

/// Scopes must let go of the scripted events before their kernel goes.
struct scripted_scopes : scripted_kernel {
    ~scripted_scopes() { count_scopes("off"); }
};

TEST_CASE("each shape of the hot path counts exactly, across reloads and wraps") {
    for (const char* events : {"instructions", "instructions,cycles", ""})
        for (const unsigned width : {32U, 48U, 64U}) {
            count_scopes("off");
            scripted_scopes kernel;
            SKIP_UNLESS(kernel.user_access && has_perf());
            kernel.width = width;
            count_scopes(events);
            for (std::uint64_t turn = 0; turn < 30; ++turn) {
                PMC_SCOPE("outer");
                kernel.work(1000);
                if (turn % 7 == 3) kernel.reschedule();
                if (turn % 7 == 5) kernel.reload(kernel.mapped(0), 50);
                PMC_SCOPE("inner");
                kernel.work(100 + turn % 3);
            }
            const pmc::profile seen = pmc::snapshot();
            CHECK(value_of(seen.at({"outer"}).self["instructions"]) == 30'000);
            CHECK(value_of(seen.at({"outer", "inner"}).total["instructions"]) == 3030);
            CHECK(tally_of(seen, {"outer", "inner"}, "instructions").values.max == 102);
            CHECK(seen.at({"outer"}).total["instructions"].quality() == pmc::quality::exact);
            CHECK(seen.at({"outer"}).total["instructions"].source() == pmc::source::user_page);
            exercised("user-page (scripted rdpmc)");
        }
}

TEST_CASE("a page that changes at any instruction of a scope leaves its count right") {
    count_scopes("off");
    scripted_scopes kernel;
    SKIP_UNLESS(kernel.user_access && has_perf());
    count_scopes("instructions,cycles");
    const auto add_work = [&] { // what kernel.work(100) does, without a system call to step through
        kernel.mapped(0).count += 100;
        kernel.mapped(1).count += 200;
    };
    const auto call = [&] {
        PMC_SCOPE("stepped");
        add_work();
    };
    for (int turn = 0; turn < 4; ++turn) call(); // the first takes the slow path
    std::size_t steps = 0;
    single_step([&] { ++steps; }, call);
    REQUIRE(steps < 400); // so it was the hot path

    std::int64_t made = 5;
    for (std::size_t change_at = 0; change_at < steps; ++change_at, made += 2) {
        std::size_t step = 0;
        const auto change = [&] {
            if (step++ == change_at) kernel.reload(kernel.mapped(change_at % 2), 1000 + change_at);
        };
        single_step(change, call);
        call();
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(value_of(seen.at({"stepped"}).total["instructions"]) == 100 * made);
    CHECK(tally_of(seen, {"stepped"}, "instructions").values.max == 100);
    CHECK(tally_of(seen, {"stepped"}, "cycles").values.min == 200);
    CHECK(tally_of(seen, {"stepped"}, "cycles").values.max == 200);
}

TEST_CASE("a call that straddles the first rotation is scaled, whatever clock the page has") {
    for (const page_clock clock : {page_clock::none, page_clock::full, page_clock::narrow}) {
        count_scopes("off");
        scripted_scopes kernel;
        SKIP_UNLESS(has_perf());
        kernel.clock = clock;
        count_scopes("instructions,cycles");
        {
            PMC_SCOPE("straddles");
            kernel.work(1'000'000);
            kernel.pass_seconds(100);
            kernel.hold_counters(kernel.counters);
            kernel.pass_seconds(300);
            {
                PMC_SCOPE("never ran");
                kernel.work(5);
            }
            kernel.hold_counters(0);
        }
        const pmc::profile seen = pmc::snapshot();
        const pmc::count scaled = seen.at({"straddles"}).total["instructions"];
        CHECK(scaled.quality() == pmc::quality::scaled);
        CHECK(scaled.raw() == 1'000'000);
        CHECK(std::abs(value_of(scaled) - 4'000'000) < 40'000);
        CHECK(seen.at({"straddles", "never ran"}).total["instructions"].quality() ==
              pmc::quality::not_counted);
    }
}

} // namespace scripted_test
