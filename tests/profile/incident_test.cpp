// What is stuck, what was slow just now, and why: against fresh pages and sleeps of known length.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/detail/scopes/collect/take_snapshot.hpp>

#include <atomic>
#include <map>
#include <thread>

namespace incident_test {
using namespace support;
using pmc::detail::path_row;

constexpr std::uint64_t millisecond = 1'000'000;

[[gnu::noinline]] void touch(fresh_pages& pages, std::size_t number) { pages.touch(number); }

bool has_text(const std::string& text, std::string_view part) {
    return text.find(part) != std::string::npos;
}

void start_tracing() {
    count_scopes("page-faults");
    pmc::options tracing;
    tracing.trace = true;
    pmc::configure(tracing);
}

/// The calls and page faults of each scope inside a slow call.
using inside_counts = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;
inside_counts inside_of(const pmc::detail::slow_call& call) {
    inside_counts found;
    for (const auto& inner : call.inside) found[inner.name] = {inner.calls, inner.values.at(0)};
    return found;
}

TEST_CASE("a snapshot has the calls that are running, whether their thread is busy or stuck") {
    for (const bool is_busy : {false, true}) {
        count_scopes("page-faults");
        std::atomic<int> stage{0};
        std::thread worker{[&] {
            const auto running = pmc::task{"request"}.run();
            PMC_SCOPE("query");
            for (stage = 1; stage == 1;) {
                if (!is_busy) continue;
                PMC_SCOPE("retry");
            }
        }};
        while (stage == 0) usleep(100);
        const pmc::profile earlier = pmc::snapshot();
        usleep(30'000);
        for (int turn = 0; turn < 20; ++turn) {
            const pmc::profile since = pmc::snapshot() - earlier;
            for (const path_row* row :
                 {&row_of(since, {"request"}), &row_of(since, {"request", "query"})}) {
                CHECK(row->calls == 0);
                CHECK(row->open.calls == 1);
                CHECK(row->open.longest >= 29 * millisecond);
            }
        }
        stage = 2;
        worker.join();
        CHECK(pmc::snapshot().at({"request"}).open == 0);
        CHECK(pmc::snapshot().at({"request", "query"}).open == 0);
    }
}

TEST_CASE("tasks that wait or are suspended are open, and so are their scopes") {
    count_scopes("page-faults");
    const auto start = std::chrono::steady_clock::now();
    std::vector<pmc::task> queue{pmc::task{"request"}, pmc::task{"request"}};
    auto running = pmc::task{"request"}.run();
    PMC_SCOPE("query");
    usleep(20'000);
    { const auto away = running.suspend(); }
    CHECK(row_of(pmc::snapshot(), {"request", "query"}).open.longest >= 19 * millisecond);
    const auto away = running.suspend();
    const pmc::profile seen = pmc::snapshot();
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
    CHECK(seen.at({"request"}).open == 3);
    CHECK(seen.at({"request", "query"}).open == 1);
    CHECK(row_of(seen, {"request", "query"}).open.longest >= 19 * millisecond);
    CHECK(row_of(seen, {"request"}).open.longest <=
          static_cast<std::uint64_t>(elapsed.count()) + millisecond);
    CHECK(has_text(pmc::render(seen, pmc::format::table), "open  oldest"));
    CHECK(has_text(pmc::render(seen, pmc::format::json), R"("open": {"calls": 3, "longest": )"));
    CHECK(has_text(pmc::render(seen, pmc::format::prometheus),
                   "pmc_open_calls{scope=\"request\"} 3\n"));
}

TEST_CASE("an interval has its own slowest call, with other snapshots in between") {
    for (const bool is_task : {false, true}) {
        count_scopes("page-faults");
        const auto serve = [&](std::uint64_t id, unsigned microseconds) {
            std::optional<pmc::task::stretch> running;
            std::optional<pmc::scope> scope;
            if (is_task)
                running.emplace(pmc::task{"request"}.run());
            else
                scope.emplace("request");
            pmc::tag_call(id);
            if (microseconds != 0) usleep(microseconds);
        };
        for (std::uint64_t id = 1; id <= 3; ++id) serve(id, 150'000);
        const pmc::profile earlier = pmc::snapshot();
        for (std::uint64_t id = 1000; id < 1200; ++id) {
            serve(id, id == 1050 ? 100'000 : 0);
            if (id % 40 == 0) (void)pmc::snapshot();
        }
        const pmc::profile since = pmc::snapshot() - earlier;
        const auto& slowest = row_of(since, {"request"}).slowest;
        REQUIRE(slowest.size() == 3);
        CHECK(slowest[0].tag == 1050);
        CHECK(slowest[2].tag >= 1000);
    }
}

void answer(fresh_pages& pages, std::size_t scale) {
    for (int turn = 0; turn < 3; ++turn) {
        PMC_SCOPE("parse");
        touch(pages, scale);
    }
    PMC_SCOPE("query");
    PMC_SCOPE("read");
    touch(pages, 10 * scale);
    if (scale != 0) usleep(100'000);
}

TEST_CASE("a slow root scope keeps what the scopes directly inside it cost, and tags them") {
    count_scopes("page-faults");
    fresh_pages pages{26};
    pmc::profile earlier;
    for (std::uint64_t id = 0; id < 1000; ++id) {
        if (id == 500) earlier = pmc::snapshot();
        PMC_SCOPE("request");
        pmc::tag_call(id);
        answer(pages, id == 0 || id == 700 ? 1 : 0);
    }
    const pmc::profile seen = pmc::snapshot() - earlier;
    const auto& slowest = row_of(seen, {"request"}).slowest.at(0);
    CHECK(slowest.tag == 700);
    CHECK(inside_of(slowest) == inside_counts{{"parse", {3, 3}}, {"query", {1, 10}}});
    CHECK(row_of(seen, {"request", "query", "read"}).slowest.at(0).tag == 700);
    CHECK(has_text(pmc::render(seen, pmc::format::json),
                   R"({"path": ["query"], "calls": 1, "counts": {"page-faults": 10)"));
}

TEST_CASE("a slow task keeps the scopes of all its stretches, on any threads") {
    count_scopes("page-faults");
    fresh_pages pages{39};
    const auto serve = [&] {
        const pmc::task task{"request"};
        {
            const auto running = task.run();
            pmc::tag_call(17);
            PMC_SCOPE("parse");
        }
        std::thread{[&] {
            const auto running = task.run();
            answer(pages, 1);
        }}.join();
    };
    serve();
    const pmc::profile earlier = pmc::snapshot();
    serve();
    const pmc::profile seen = pmc::snapshot() - earlier;
    CHECK(inside_of(row_of(seen, {"request"}).slowest.at(0)) ==
          inside_counts{{"parse", {4, 3}}, {"query", {1, 10}}});
    CHECK(row_of(seen, {"request", "query"}).slowest.at(0).tag == 17);
}

TEST_CASE("of many scopes inside a slow call, the heavy one keeps its name") {
    count_scopes("page-faults");
    {
        PMC_SCOPE("request");
        for (int step = 0; step < 60; ++step) {
            const pmc::scope named{std::to_string(step)};
            if (step == 30) usleep(50'000);
        }
    }
    const inside_counts inside = inside_of(row_of(pmc::snapshot(), {"request"}).slowest.at(0));
    CHECK(inside.size() == 16);
    CHECK(inside.at("30").first == 1);
    CHECK(inside.at("(other scopes)").first == 45);
}

TEST_CASE("a task that never runs is a call, with its latency") {
    count_scopes("page-faults,no-such-event");
    {
        const pmc::task shed{"request"};
        usleep(20'000);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"request"}).calls == 1);
    CHECK(seen.at({"request"}).total["page-faults"].value() == 0);
    CHECK(!seen.at({"request"}).total["no-such-event"].value());
    CHECK(row_of(seen, {"request"}).latency.max >= 19 * millisecond);
}

TEST_CASE("finish() ends a task's latency, and no stretch's cost is lost") {
    count_scopes("page-faults");
    fresh_pages pages{222};
    const auto serve = [&] {
        pmc::reset();
        const auto start = std::chrono::steady_clock::now();
        const pmc::task held_by_timer{"request"};
        std::chrono::nanoseconds at_most{};
        {
            const auto running = held_by_timer.run();
            touch(pages, 1);
            held_by_timer.finish();
            at_most = std::chrono::steady_clock::now() - start;
            touch(pages, 10);
            usleep(20'000);
        }
        held_by_timer.finish();
        pmc::profile at_reply = pmc::snapshot();
        CHECK(row_of(at_reply, {"request"}).latency.max <=
              static_cast<std::uint64_t>(at_most.count()) + millisecond);
        const auto running = held_by_timer.run();
        touch(pages, 100);
        return at_reply;
    };
    serve();
    const pmc::scope_counts at_reply = serve().at({"request"});
    CHECK((at_reply.calls == 1 && at_reply.open == 0));
    const pmc::scope_counts at_end = pmc::snapshot().at({"request"});
    CHECK(at_end.calls == 1);
    CHECK(value_of(at_reply.total["page-faults"]) == 11);
    CHECK(value_of(at_end.total["page-faults"]) == 111);

    const pmc::task refused{"refused"};
    refused.finish();
    CHECK(pmc::snapshot().at({"refused"}).calls == 1);
}

TEST_CASE("each thread's rows have the parts of a task and of its scopes that it ran") {
    count_scopes("page-faults");
    fresh_pages pages{2222};
    const auto serve = [&] {
        std::optional<pmc::task::stretch> running;
        std::optional<pmc::scope> outer;
        std::optional<pmc::scope> inner;
        std::optional<pmc::task::suspension> away;
        const pmc::task task{"request"};
        std::thread{[&] {
            pthread_setname_np(pthread_self(), "first");
            running.emplace(task.run());
            outer.emplace("outer");
            touch(pages, 1);
            inner.emplace("inner");
            touch(pages, 10);
            away.emplace(running->suspend());
        }}.join();
        std::thread{[&] {
            pthread_setname_np(pthread_self(), "second");
            away.reset();
            touch(pages, 100);
            inner.reset();
            outer.reset();
            touch(pages, 1000);
            running.reset();
        }}.join();
    };
    serve();
    pmc::reset();
    serve();
    const pmc::profile seen = pmc::snapshot();
    std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> faults; // total and self
    for (const auto& thread : data_of(seen).by_thread)
        for (const path_row& row : thread.rows)
            if (const auto& counted = row.tallies[0]; counted.measured_calls != 0)
                faults[thread.name + '/' + row.name] = {counted.total.count, counted.self.count};
    CHECK(faults == decltype(faults){{"first/request", {11, 0}},
                                     {"first/outer", {11, 1}},
                                     {"first/inner", {10, 10}},
                                     {"second/request", {1100, 1000}},
                                     {"second/outer", {100, 0}},
                                     {"second/inner", {100, 100}}});
    CHECK(value_of(seen.at({"request"}).total["page-faults"]) == 1111);
    CHECK(value_of(seen.at({"request", "outer"}).total["page-faults"]) == 111);
}

TEST_CASE("each slice of a resumed scope has its own counts, and its task's tag") {
    start_tracing();
    fresh_pages pages{60};
    for (int round = 0; round < 2; ++round) {
        pmc::reset();
        auto running = pmc::task{"request"}.run();
        pmc::tag_call(17);
        PMC_SCOPE("handle");
        for (int part = 0; part < 3; ++part) {
            if (part != 0) const auto away = running.suspend();
            touch(pages, 10);
        }
    }
    const pmc::profile seen = pmc::snapshot();
    const auto& trace = data_of(seen).trace;
    REQUIRE(trace.slices.size() == 6);
    for (std::size_t at = 0; at < 6; ++at) {
        CHECK(trace.values[2 * at] == 10);
        CHECK(trace.slices[at].tag == 17);
    }
    CHECK(trace.left_out == 0);
    CHECK(has_text(pmc::render(seen, pmc::format::trace), R"("tag": 17})"));
}

TEST_CASE("a trace keeps the latest calls, each once") {
    SKIP_UNLESS(!has_emulated_pmu());
    start_tracing();
    constexpr std::uint64_t kept = pmc::detail::max_trace_calls;
    for (std::uint64_t id = 0; id < kept + 12; ++id) {
        PMC_SCOPE("request");
        pmc::tag_call(id);
    }
    const pmc::profile seen = pmc::snapshot();
    const auto& trace = data_of(seen).trace;
    REQUIRE(trace.slices.size() == kept);
    CHECK(trace.left_out == 12);
    std::uint64_t next = 12;
    for (const auto& slice : trace.slices) next += slice.tag == next ? 1U : 0U;
    CHECK(next == kept + 12);

    { PMC_SCOPE("later"); }
    const pmc::profile since = pmc::snapshot() - seen;
    CHECK(data_of(since).trace.slices.size() == 1);
    CHECK(data_of(since).trace.left_out == 0);
    CHECK(pmc::detail::take_snapshot(data_of(seen).taken_at)->trace.slices.size() == 1);
    count_scopes("page-faults");
}

} // namespace incident_test
