#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/scopes/tree/path.hpp>

#include <algorithm>
#include <random>
#include <thread>

namespace tree_test {
using namespace support;

// Out of line and run once beforehand, so that its code takes no fault inside a scope.
[[gnu::noinline]] void touch(fresh_pages& pages, std::size_t number) { pages.touch(number); }

void count_faults(const char* read) {
    count_scopes("page-faults,context-switches,task-clock", read);
    fresh_pages page{1};
    touch(page, 1);
}

TEST_CASE("nested scopes have totals and selves") {
    for (const char* read : {"", "syscall"}) {
        CAPTURE(std::string{read});
        count_faults(read);
        fresh_pages pages{1000};
        for (std::size_t turn = 1; turn <= 3; ++turn) {
            PMC_SCOPE("outer");
            touch(pages, 5);
            { PMC_SCOPE("quiet"); }
            PMC_SCOPE("inner");
            touch(pages, 10 * turn);
        }
        const pmc::profile seen = pmc::snapshot();
        CHECK(seen.at({"outer"}).calls == 3);
        CHECK(value_of(seen.at({"outer"}).total["page-faults"]) == 75);
        CHECK(value_of(seen.at({"outer"}).self["page-faults"]) == 15);
        CHECK(value_of(seen.at({"outer", "quiet"}).total["page-faults"]) == 0);
        CHECK(value_of(seen.at({"outer", "inner"}).self["page-faults"]) == 60);
        CHECK(tally_of(seen, {"outer", "inner"}, "page-faults").values.min == 10);
        CHECK(tally_of(seen, {"outer", "inner"}, "page-faults").values.max == 30);
        CHECK(seen.at({"inner"}).calls == 0);
    }
}

TEST_CASE("four threads that have ended add up, first calls included") {
    for (const char* read : {"", "syscall"}) {
        count_faults(read);
        std::vector<std::thread> threads(4);
        for (std::thread& thread : threads)
            thread = std::thread{[] {
                fresh_pages pages{1000};
                PMC_SCOPE("touch");
                touch(pages, 1000);
            }};
        for (std::thread& thread : threads) thread.join();
        const pmc::profile seen = pmc::snapshot();
        const pmc::count faults = seen.at({"touch"}).total["page-faults"];
        CHECK(value_of(faults) == 4000);
        CHECK(faults.quality() == pmc::quality::exact);
        CHECK(row_of(seen, {"touch"}).threads == 4);
        const pmc::source expected = *read == 0 ? pmc::source::ring : pmc::source::read;
        CHECK(faults.source() == (has_perf() ? expected : pmc::source::rusage));
        exercised(to_string(faults.source()));
    }
}

TEST_CASE("sleeps are context switches, and wall time but not task-clock") {
    for (const char* read : {"", "syscall"}) {
        count_faults(read);
        for (int turn = 0; turn < 20; ++turn) {
            PMC_SCOPE("sleep");
            usleep(2000);
        }
        const pmc::counts total = pmc::snapshot().at({"sleep"}).total;
        CHECK(value_of(total["context-switches"]) >= 20);
        CHECK(value_of(total["wall-time"]) >= 39'000'000);
        CHECK(value_of(total["task-clock"]) > 0);
        CHECK(value_of(total["task-clock"]) < value_of(total["wall-time"]) / 2);
    }
}

TEST_CASE("task-clock agrees with the kernel's when quiet calls and detours mix") {
    count_faults("");
    const auto cpu_time = [] {
        return static_cast<double>(pmc::detail::read_system_clock(CLOCK_THREAD_CPUTIME_ID));
    };
    const auto work = [] {
        for (int turn = 0; turn < 200; ++turn) {
            PMC_SCOPE("step");
            known_loop(100'000);
            if (turn % 50 == 0) usleep(5000);
        }
    };
    { PMC_SCOPE("warm"); }
    const double start = cpu_time();
    {
        PMC_SCOPE("all");
        work();
    }
    const double truth = cpu_time() - start;
    const pmc::profile seen = pmc::snapshot();
    const auto all = static_cast<double>(value_of(seen.at({"all"}).total["task-clock"]));
    const auto steps = static_cast<double>(value_of(seen.at({"all", "step"}).total["task-clock"]));
    CHECK(all / truth > 0.8);
    CHECK(steps / all > 0.9);
    CHECK(steps <= all);
    CHECK(value_of(seen.at({"all"}).total["wall-time"]) > all + 15e6);
}

void descend(fresh_pages& pages, int levels) {
    PMC_FUNCTION();
    touch(pages, 1);
    if (levels > 1) descend(pages, levels - 1);
    PMC_SCOPE("leaf");
}

TEST_CASE("direct recursion is one row, counted once") {
    count_faults("");
    fresh_pages pages{20};
    descend(pages, 10);
    descend(pages, 10);
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 2);
    CHECK(seen.at({"descend"}).calls == 20);
    CHECK(row_of(seen, {"descend"}).recursive_calls == 18);
    CHECK(value_of(seen.at({"descend"}).total["page-faults"]) == 20);
    CHECK(seen.at({"descend", "leaf"}).calls == 20);
}

TEST_CASE("two scopes share a line, and a run-time name is the same path as a literal") {
    count_faults("");
    // clang-format off
    { PMC_SCOPE("a"); PMC_SCOPE("b"); }
    // clang-format on
    {
        const pmc::scope first{std::string{"a"}};
        const pmc::scope second{std::string_view{"bc"}.substr(0, 1)};
    }
    { const pmc::scope first{"a"}; }
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 2);
    CHECK(seen.at({"a"}).calls == 3);
    CHECK(seen.at({"a", "b"}).calls == 2);
}

TEST_CASE("percentiles are within 7%") {
    count_faults("");
    std::mt19937 random{7};
    std::vector<std::size_t> sizes(200);
    for (std::size_t& size : sizes) size = random() % 4 == 0 ? 0 : random() % 100;
    for (const std::size_t size : sizes) {
        fresh_pages pages{size + 1};
        PMC_SCOPE("call");
        touch(pages, size);
    }
    std::sort(sizes.begin(), sizes.end());
    const pmc::profile seen = pmc::snapshot();
    const auto& values = tally_of(seen, {"call"}, "page-faults").values;
    CHECK(values.min == 0);
    CHECK(values.max == sizes.back());
    for (const unsigned percent : {10U, 50U, 99U}) {
        const auto truth = static_cast<double>(sizes[2 * percent - 1]);
        CHECK(std::abs(static_cast<double>(percentile(values, percent)) - truth) <= 0.07 * truth);
    }
}

TEST_CASE("a histogram keeps every value as it grows either way") {
    using namespace pmc::detail;
    std::mt19937_64 random{11};
    for (int trial = 0; trial < 50; ++trial) {
        arena memory;
        histogram stats;
        std::vector<u64> expected(bucket_limit);
        for (int turn = 0; turn < 100; ++turn) {
            const u64 value = random() >> (1 + random() % 63);
            REQUIRE(stats.extend(value, memory));
            ++stats.bucket(bucket_of(value));
            ++expected[bucket_of(value)];
            REQUIRE(bucket_lowest(bucket_of(value)) <= value);
            REQUIRE(bucket_highest(bucket_of(value)) >= value);
            REQUIRE(value - stats.min <= stats.span);
        }
        std::vector<u64> found(bucket_limit);
        std::copy_n(stats.window->counts(), stats.window->size, &found[stats.window->first]);
        CHECK(found == expected);
    }
}

TEST_CASE("new paths and their memory are charged to nobody") {
    count_faults("");
    std::vector<std::string> names(3000);
    for (std::size_t at = 0; at < names.size(); ++at) names[at] = std::to_string(at);
    {
        PMC_SCOPE("parent");
        for (int turn = 0; turn < 3; ++turn)
            for (const std::string& name : names) const pmc::scope child{name};
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 3001);
    CHECK(seen.at({"parent", "2999"}).calls == 3);
    CHECK(value_of(seen.at({"parent"}).total["page-faults"]) == 0);
    CHECK(tally_of(seen, {"parent"}, "page-faults").correction > 100);
}

TEST_CASE("time spent asleep is not reported as pmc's own cost") {
    count_faults("");
    const auto cpu_nanoseconds = [] {
        timespec now{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000LL + now.tv_nsec);
    };
    const std::uint64_t before = cpu_nanoseconds();
    {
        PMC_SCOPE("parent");
        for (int turn = 0; turn < 20; ++turn) {
            PMC_SCOPE("asleep");
            usleep(10'000);
        }
    }
    const std::uint64_t spent = cpu_nanoseconds() - before;
    // Time that a hypervisor steals is in task-clock alone, so there is room for some.
    CHECK(tally_of(pmc::snapshot(), {"parent"}, "task-clock").correction < spent + 100'000'000);
}

TEST_CASE("rows come depth first, in order of first use") {
    count_faults("");
    for (const char* name : {"z", "a"}) const pmc::scope outer{name};
    std::thread{[] {
        PMC_SCOPE("z");
        PMC_SCOPE("inside");
    }}.join();
    std::string order;
    const pmc::profile seen = pmc::snapshot();
    for (const auto& row : data_of(seen).rows) order += row.name + " ";
    CHECK(order == "z inside a ");
}

} // namespace tree_test
