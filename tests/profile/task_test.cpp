// Tasks, against loops of known length and fresh pages.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <ucontext.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <thread>

namespace task_test {
using namespace support;

[[gnu::noinline]] void touch(fresh_pages& pages, std::size_t number) { pages.touch(number); }

std::int64_t faults_in(const pmc::counts& counts) { return value_of(counts["page-faults"]); }

/// Runs a task of each kind first, so that no code takes a fault inside the ones that count.
void count_tasks(const char* events, const char* read = "") {
    count_scopes(events, read);
    fresh_pages page{1};
    auto running = pmc::task{"warm-up"}.run();
    PMC_SCOPE("warm-up");
    touch(page, 1);
    const auto away = running.suspend();
}

/// A request between two turns on a thread, with a scope that stays open throughout.
struct request {
    explicit request(const pmc::task& task) : running(task.run()) { open.emplace("open"); }

    pmc::task::stretch running;
    std::optional<pmc::scope> open;
    std::optional<pmc::task::suspension> away;
};

TEST_CASE("a stretch is a root, and is left out of the scopes around it") {
    for (const char* read : {"", "syscall"}) {
        count_tasks("page-faults,task-clock,cs", read);
        fresh_pages pages{111};
        {
            const pmc::task task{std::string{"request"}};
            PMC_SCOPE("loop");
            touch(pages, 1);
            {
                const auto running = task.run();
                touch(pages, 10);
                pmc::add_items(7);
                PMC_SCOPE("compress");
                touch(pages, 100);
            }
            CHECK(faults_in(task.counts()) == 110);
            CHECK(pmc::snapshot().at({"request"}).calls == 0);
        }
        const pmc::profile seen = pmc::snapshot();
        CHECK(seen.at({"request"}).calls == 1);
        CHECK(faults_in(seen.at({"request"}).total) == 110);
        CHECK(faults_in(seen.at({"request"}).self) == 10);
        CHECK(seen.at({"request"}).total["page-faults"].quality() == pmc::quality::exact);
        CHECK(faults_in(seen.at({"request", "compress"}).total) == 100);
        CHECK(row_of(seen, {"request"}).sums[pmc::detail::path_sum::items] == 7);
        CHECK(tally_of(seen, {"request"}, "page-faults").values.min == 110);
    }
}

TEST_CASE("nothing is counted twice, and nothing that ran while a stretch was away is in it") {
    count_tasks("page-faults");
    fresh_pages pages{1111};
    const auto run = [&](std::size_t scale) {
        PMC_SCOPE("loop");
        auto running = pmc::task{"request"}.run();
        touch(pages, scale);
        const pmc::scope outer{"outer"};
        PMC_SCOPE("inner");
        touch(pages, 5 * scale);
        {
            const auto away = running.suspend();
            touch(pages, 1000 * scale);
        }
        touch(pages, 5 * scale);
    };
    run(0);
    const pmc::profile before = pmc::snapshot();
    run(1);
    const pmc::profile seen = pmc::snapshot() - before;
    CHECK(faults_in(seen.at({"loop"}).total) == 1000);
    CHECK(faults_in(seen.at({"request"}).total) == 11);
    CHECK(faults_in(seen.at({"request"}).self) == 1);
    CHECK(faults_in(seen.at({"request", "outer"}).total) == 10);
    CHECK(faults_in(seen.at({"request", "outer"}).self) == 0);
    CHECK(faults_in(seen.at({"request", "outer", "inner"}).total) == 10);
    CHECK(seen.at({"request", "outer", "inner"}).calls == 1);
}

constexpr int tasks = 100;
constexpr int turns = 5;

/// Each task takes turns on whichever of four threads is free.
template <class Work>
void interleave(const Work& work) {
    std::mutex lock;
    std::deque<std::pair<std::unique_ptr<request>, int>> queue(tasks);
    const auto serve = [&] {
        fresh_pages pages{std::size_t{3} * tasks * turns};
        for (;;) {
            std::unique_lock hold{lock};
            if (queue.empty()) return;
            auto [next, done] = std::move(queue.front());
            queue.pop_front();
            hold.unlock();
            void* room = next ? nullptr : ::operator new(sizeof(request));
            if (room != nullptr) std::memset(room, 1, sizeof(request));
            request* now = next ? next.release() : new (room) request{pmc::task{"request"}};
            now->away.reset();
            work(pages);
            now->away.emplace(now->running.suspend());
            next.reset(now);
            if (done + 1 == turns) continue;
            hold.lock();
            queue.emplace_back(std::move(next), done + 1);
            hold.unlock();
            std::this_thread::yield();
        }
    };
    std::thread threads[4];
    for (std::thread& thread : threads) thread = std::thread{serve};
    for (std::thread& thread : threads) thread.join();
}

TEST_CASE("100 tasks that are interleaved over 4 threads have exact page faults") {
    count_tasks("page-faults,task-clock");
    const auto work = [](fresh_pages& pages) { touch(pages, 3); };
    interleave(work);
    pmc::reset();
    interleave(work);
    const pmc::profile seen = pmc::snapshot();
    for (const pmc::scope_counts& each : {seen.at({"request"}), seen.at({"request", "open"})}) {
        CHECK(each.calls == tasks);
        CHECK(each.dropped == 0);
        CHECK(faults_in(each.total) == 3 * turns * tasks);
    }
    CHECK(tally_of(seen, {"request"}, "page-faults").values.max == 3 * turns);
}

TEST_CASE("a task's instructions are within 10 a stretch, and 10 a suspension") {
    SKIP_UNLESS(has_true_pmu());
    for (const char* read : {"", "syscall"}) {
        count_tasks("instructions,cycles", read);
        std::vector<pmc::task> all;
        all.reserve(tasks);
        while (all.size() < tasks) all.emplace_back("request");
        const auto serve = [&] {
            for (const pmc::task& task : all) {
                auto running = task.run();
                known_loop(500);
                { const auto away = running.suspend(); }
                known_loop(500);
            }
            for (const pmc::task& task : all) {
                PMC_SCOPE("around");
                known_loop(100);
                const auto running = task.run();
                known_loop(1000);
            }
        };
        std::thread threads[4];
        for (std::thread& thread : threads) thread = std::thread{serve};
        for (std::thread& thread : threads) thread.join();
        all.clear();
        const pmc::profile seen = pmc::snapshot();
        const auto& each = tally_of(seen, {"request"}, "instructions").values;
        CHECK(each.min >= 16'000 - 120);
        CHECK(each.max <= 16'000 + 120 + interrupts_in(16'000));
        const std::int64_t around = value_of(seen.at({"around"}).total["instructions"]);
        CHECK(std::abs(around / tasks / 4 - 200) <= 14);
    }
}

TEST_CASE("latency runs from a task's beginning to its end, and its slowest are found by tag") {
    count_tasks("task-clock");
    for (std::uint64_t id = 1; id <= 6; ++id) {
        const pmc::task task{"request"};
        {
            const auto running = task.run();
            pmc::tag_call(id);
        }
        if (id == 4) usleep(300'000);
    }
    const pmc::profile seen = pmc::snapshot();
    const auto& row = row_of(seen, {"request"});
    CHECK(row.latency.max >= 299'000'000);
    CHECK(tally_of(seen, {"request"}, "wall-time").total.count < row.latency.max / 2);
    REQUIRE(row.slowest.size() == 3);
    CHECK(row.slowest[0].tag == 4);
}

ucontext_t fiber;
ucontext_t scheduler;

TEST_CASE("a fiber takes its stretch to another thread") {
    count_tasks("page-faults");
    std::vector<char> stack(1 << 17, 1);
    static fresh_pages* pages = nullptr;
    fresh_pages mapped{130};
    pages = &mapped;
    getcontext(&fiber);
    fiber.uc_stack = {stack.data(), 0, stack.size()};
    fiber.uc_link = &scheduler;
    const auto body = [] {
        auto running = pmc::task{"fiber"}.run();
        PMC_SCOPE("work");
        touch(*pages, 10);
        {
            const auto away = running.suspend();
            swapcontext(&fiber, &scheduler);
        }
        touch(*pages, 20);
    };
    makecontext(&fiber, body, 0);
    swapcontext(&scheduler, &fiber);
    touch(mapped, 100);
    std::thread{[] { swapcontext(&scheduler, &fiber); }}.join();
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"fiber"}).calls == 1);
    CHECK(faults_in(seen.at({"fiber", "work"}).total) == 30);
}

TEST_CASE("the trace gives a task's stretches one number") {
    count_tasks("task-clock");
    pmc::options tracing;
    tracing.trace = true;
    pmc::configure(tracing);
    for (int turn = 0; turn < 2; ++turn) {
        const pmc::task task{"request"};
        for (int stretch = 0; stretch < 2; ++stretch) const auto running = task.run();
    }
    const pmc::profile seen = pmc::snapshot();
    const auto& slices = data_of(seen).trace.slices;
    REQUIRE(slices.size() == 4);
    CHECK(slices[0].task != 0);
    CHECK(slices[0].task == slices[1].task);
    CHECK(slices[1].task != slices[2].task);
}

} // namespace task_test
