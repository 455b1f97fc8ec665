// Each way of misusing a task has a defined result.
#include "helpers.hpp"

#include <pmc/detail/os/kernel.hpp>

#include <atomic>

namespace task_misuse_test {
using namespace support;
using pmc::detail::drop_cause;

bool is_dropped_once(path names, drop_cause cause) {
    const pmc::profile seen = pmc::snapshot();
    const auto& row = row_of(seen, names);
    return row.calls == 0 && row.dropped == 1 &&
           row.dropped_by_cause[static_cast<std::size_t>(cause)] == 1;
}

void check_later_scopes_are_roots() {
    touch_in_scope("later", 10);
    CHECK(has_faults(pmc::snapshot(), {"later"}, 10));
}

TEST_CASE("a stretch that ends on another thread without suspend() drops its task") {
    count_scopes(usual_events);
    std::thread{[running = pmc::task{"moved"}.run()] {}}.join();
    CHECK(is_dropped_once({"moved"}, drop_cause::other_thread));
    check_later_scopes_are_roots();
}

TEST_CASE("a task that has not run has no counts") {
    count_scopes(usual_events);
    const pmc::task idle{"idle"};
    CHECK(!idle.counts()["wall-time"].value());
    CHECK(mentions(idle.counts()["wall-time"].reason(), "no stretch"));
}

TEST_CASE(
    "a stretch inside one of another task with the same name says nothing false of its scopes") {
    count_scopes(usual_events);
    {
        const auto outer = pmc::task{"request"}.run();
        { PMC_SCOPE("first"); }
        const auto inner = pmc::task{"request"}.run();
        PMC_SCOPE("second");
    }
    const pmc::profile seen = pmc::snapshot();
    REQUIRE(row_of(seen, {"request"}).slowest.size() == 2);
    for (const auto& call : row_of(seen, {"request"}).slowest) CHECK(call.inside.empty());
}

TEST_CASE("a stretch may end before its suspension, and be suspended twice") {
    count_scopes(usual_events);
    std::optional<pmc::task::stretch> running{pmc::task{"early"}.run()};
    std::optional<pmc::scope> inside{std::in_place, "inside"};
    {
        const auto away = running->suspend();
        const auto again = running->suspend();
        running.reset();
    }
    inside.reset();
    CHECK(pmc::snapshot().at({"early"}).calls == 1);
    CHECK(is_dropped_once({"early", "inside"}, drop_cause::out_of_order));
    check_later_scopes_are_roots();
}

TEST_CASE("a stretch that outlives the scope around it drops its task") {
    count_scopes(usual_events);
    std::optional<pmc::task::stretch> running;
    {
        PMC_SCOPE("around");
        running.emplace(pmc::task{"late"}.run());
    }
    running.reset();
    CHECK(is_dropped_once({"late"}, drop_cause::out_of_order));
    CHECK(pmc::snapshot().at({"around"}).calls == 1);
}

TEST_CASE("reset() or configure() in the middle drops a task, running or suspended") {
    for (const char* events : {usual_events, "page-faults", "off"})
        for (const bool is_suspended : {false, true}) {
            count_scopes(usual_events);
            {
                auto running = pmc::task{"halved"}.run();
                std::optional<pmc::task::suspension> away;
                if (is_suspended) away.emplace(running.suspend());
                count_scopes(events);
                if (events == std::string_view{"off"}) count_scopes(usual_events);
            }
            CHECK(is_dropped_once({"halved"}, drop_cause::reset));
            check_later_scopes_are_roots();
        }
}

TEST_CASE("a task from before a fork is in the parent's report alone") {
    count_scopes(usual_events);
    std::optional<pmc::task::stretch> running{pmc::task{"forked"}.run()};
    CHECK(passes_in_child([&] {
        { const auto away = running->suspend(); }
        running.reset();
        { const auto own = pmc::task{"child's"}.run(); }
        const pmc::profile seen = pmc::snapshot();
        EXPECT(data_of(seen).rows.size() == 1 && seen.at({"child's"}).calls == 1);
    }));
    running.reset();
    CHECK(pmc::snapshot().at({"forked"}).calls == 1);
}

TEST_CASE("an event that one of a task's threads lacks is unmeasured in that task") {
    SKIP_UNLESS(has_perf());
    count_scopes("alignment-faults,page-faults");
    CHECK(passes_in_child([] {
        { const auto running = pmc::task{"request"}.run(); }
        pmc::detail::kernel.open = [](const auto&, int, int, int) noexcept { return -EMFILE; };
        {
            const pmc::task task{"request"};
            { const auto running = task.run(); }
            std::thread{[&] {
                fresh_pages pages{50};
                const auto running = task.run();
                pages.touch(50);
            }}.join();
            EXPECT(!task.counts()["alignment-faults"].value());
        }
        const pmc::profile seen = pmc::snapshot();
        EXPECT(seen.at({"request"}).calls == 2);
        EXPECT(seen.at({"request"}).total["alignment-faults"].quality() == pmc::quality::scaled);
        EXPECT(seen.at({"request"}).total["page-faults"].quality() == pmc::quality::exact);
        EXPECT(value_of(seen.at({"request"}).total["page-faults"]) >= 50);
    }));
}

TEST_CASE("tasks run on several threads at once beside snapshots, and give their memory back") {
    count_scopes(usual_events);
    constexpr int rounds = is_fast ? 50 : 3;
    constexpr int batch = is_fast ? 1000 : 50;
    long memory = 0;
    for (int round = 0; round < rounds; ++round) {
        if (round == 2) memory = resident_kib();
        std::vector<pmc::task> all;
        all.reserve(batch);
        while (all.size() < batch) all.emplace_back("shared");
        const auto serve = [](std::vector<pmc::task> own) {
            for (pmc::task& task : own) {
                auto running = pmc::task{std::move(task)}.run();
                PMC_SCOPE("part");
                pmc::add_items(1);
                const auto away = running.suspend();
            }
        };
        std::thread first{serve, all};
        std::thread second{serve, std::move(all)};
        (void)pmc::snapshot();
        first.join();
        second.join();
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"shared"}).calls == rounds * batch);
    CHECK(row_of(seen, {"shared", "part"}).sums[pmc::detail::path_sum::items] ==
          2 * rounds * batch);
    CHECK((is_sanitized || resident_kib() < memory + 4096));
}

} // namespace task_misuse_test
