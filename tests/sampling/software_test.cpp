// Sampling without a PMU or privilege.
#include "fixtures.hpp"

// Each in a section of its own, whose bounds the linker supplies.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" const char __start_long_work[], __stop_long_work[];
extern "C" const char __start_short_work[], __stop_short_work[];
// NOLINTEND(bugprone-reserved-identifier)

namespace software_test {

using namespace support;
using pmc::quality;

[[gnu::noinline, gnu::aligned(64), gnu::section("long_work")]] void long_work() {
    known_loop(90'000);
}
[[gnu::noinline, gnu::aligned(64), gnu::section("short_work")]] void short_work() {
    known_loop(30'000);
}

bool lies_in(const pmc::sample& sample, const char* start, const char* stop) {
    return sample.ip() >= reinterpret_cast<std::uintptr_t>(start) &&
           sample.ip() < reinterpret_cast<std::uintptr_t>(stop);
}

TEST_CASE("two functions that run 3:1 get their samples 3:1") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"cpu-clock/period=101000/"};
    REQUIRE(sampler.error() == "");
    int in_long = 0;
    int in_short = 0;
    sampler.start();
    for (int round = 0; round < 100'000 && in_long + in_short < 800; ++round) {
        long_work();
        short_work();
        sampler.drain([&](const pmc::sample& sample) {
            in_long += lies_in(sample, __start_long_work, __stop_long_work) ? 1 : 0;
            in_short += lies_in(sample, __start_short_work, __stop_short_work) ? 1 : 0;
        });
    }
    REQUIRE(in_long + in_short >= 800);
    const int percent = 100 * in_long / (in_long + in_short);
    CHECK(percent >= 65);
    CHECK(percent <= 85);
}

TEST_CASE("a sample carries its thread, its time and each member's count") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"{page-faults/period=10/,minor-faults,task-clock}:S"};
    std::uint64_t earlier = nanoseconds(CLOCK_MONOTONIC);
    sample_faults(sampler, 200);
    const std::uint64_t end = nanoseconds(CLOCK_MONOTONIC);

    const auto samples = drained(sampler);
    const pmc::counts totals = sampler.totals();
    CHECK(samples.size() >= 20);
    CHECK(totals["page-faults"].value().value_or(0) / 10 == samples.size());
    for (const pmc::sample& sample : samples) {
        CHECK(sample.process() == getpid());
        CHECK(sample.thread() == syscall(SYS_gettid));
        CHECK(sample.event() == "page-faults/period=10/");
        CHECK(sample.time() > earlier);
        CHECK(sample.counts()["page-faults"].value() == 10);
        CHECK(sample.counts()["task-clock"].value() > 0);
        earlier = sample.time();
    }
    CHECK(earlier < end);
    CHECK(raw_sum(samples, "minor-faults") >= 190);
    CHECK(raw_sum(samples, "minor-faults") <= totals["minor-faults"].value());
    exercised("sampler");
}

TEST_CASE("nothing is sampled before start() or after stop()") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{each_fault};
    fault(10);
    CHECK(discard(sampler) == 0);
    CHECK(sampler.totals()["page-faults"].quality() == quality::not_counted);
    for (int round = 0; round < 2; ++round) {
        sample_faults(sampler, 10);
        CHECK(discard(sampler) >= 10);
        fault(10);
        CHECK(discard(sampler) == 0);
    }
}

TEST_CASE("a clock samples at a frequency, given or not") {
    SKIP_UNLESS(has_perf());
    for (const char* events : {"cpu-clock/freq=2000/S", "cpu-clock:S", "task-clock"}) {
        pmc::sampler sampler{events};
        sampler.start();
        burn(20);
        sampler.stop();
        CHECK(discard(sampler) >= 3);
    }
}

TEST_CASE("an event is found with or without the modifiers that only say how to sample it") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"page-faults:S"};
    sample_faults(sampler, 1);
    const pmc::sample first = drained(sampler).at(0);
    CHECK(first.counts()["page-faults"].value() == 1);
    CHECK(first.counts()["page-faults:S"].value() == 1);
    CHECK_FALSE(first.counts()["page-faults:k"].value());
}

TEST_CASE("groups of different sizes are sampled together") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"{page-faults/period=10/,minor-faults,task-clock}:S,minor-faults"};
    sample_faults(sampler, 100);
    std::size_t of_group = 0;
    std::size_t alone = 0;
    for (const pmc::sample& sample : drained(sampler)) {
        const bool in_group = sample.event() != "minor-faults";
        ++(in_group ? of_group : alone);
        CHECK(sample.counts()["minor-faults"].value() >= (in_group ? 5 : 1));
        CHECK(sample.counts()["task-clock"].quality() ==
              (in_group ? quality::exact : quality::unavailable));
    }
    CHECK(of_group >= 10);
    CHECK(alone >= 100);
    CHECK(sampler.lost() == 0);
}

TEST_CASE("braces without :S sample each event on its own") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"{page-faults,minor-faults}"};
    sample_faults(sampler, 10);
    const auto samples = drained(sampler);
    CHECK(samples.at(0).event() == "page-faults");
    CHECK(samples.back().event() == "minor-faults");
}

TEST_CASE("an unavailable member or leader leaves the others working") {
    SKIP_UNLESS(has_perf());
    for (const char* events : {"{page-faults,no-such-event,minor-faults}:S",
                               "{no-such-event,page-faults,minor-faults}:S"}) {
        pmc::sampler sampler{events};
        CHECK(sampler.error() == "");
        sample_faults(sampler, 10);
        const pmc::sample last = drained(sampler).at(9);
        CHECK(last.event() == "page-faults");
        CHECK(last.counts()["minor-faults"].value() == 1);
        CHECK(last.counts()["no-such-event"].quality() == quality::unavailable);
        CHECK(mentions(sampler.totals()["no-such-event"].reason(), "no-such-event"));
    }
}

TEST_CASE("without a PMU, the first software event leads") {
    SKIP_UNLESS(has_perf() && !has_pmu());
    pmc::sampler sampler{"{cycles,page-faults,instructions}:S"};
    sample_faults(sampler, 10);
    CHECK(drained(sampler).at(0).event() == "page-faults");
    CHECK(mentions(sampler.totals()["instructions"].reason(), "no PMU"));
    CHECK(mentions(pmc::sampler{"cycles:S"}.error(), "no PMU"));
}

TEST_CASE("with a tiny buffer, delivered plus lost is the total") {
    SKIP_UNLESS(has_perf());
    pmc::sampler_options options;
    options.buffer_bytes = 1;
    pmc::sampler sampler{each_fault, {}, options};
    const std::size_t overfull = pmc::detail::page_size() / 16;
    std::uint64_t delivered = 0;
    std::uint64_t told = 0;
    for (const std::size_t pages : {overfull, overfull, overfull, std::size_t{2}}) {
        sample_faults(sampler, pages);
        delivered += sampler.drain([&](const pmc::sample& s) { told += s.lost_before(); });
        // Before Linux 6.0 a loss shows only with the next sample that fits.
        if (pages == 2 || pmc::detail::probe_thread(0, pmc::detail::abi::format_lost) == 0)
            CHECK(sampler.totals()["page-faults"].value() == delivered + sampler.lost());
    }
    CHECK(sampler.lost() > overfull);
    CHECK(told == sampler.lost());
}

TEST_CASE("periods that a late timer skips are not lost samples") {
    SKIP_UNLESS(has_perf() && pmc::detail::max_sample_rate() >= 50'000);
    pmc::sampler_options options;
    options.wake_every = 0;
    pmc::sampler sampler{"cpu-clock/period=20000/", {}, options};
    std::uint64_t delivered = 0;
    std::uint64_t told = 0;
    for (int round = 0; round < 20; ++round) {
        sampler.start();
        burn(5);
        sampler.stop();
        delivered += sampler.drain([&](const pmc::sample& s) { told += s.lost_before(); });
    }
    CHECK(delivered > 100);
    CHECK(told == 0);
    CHECK(sampler.lost() == 0);
}

TEST_CASE("a kernel without PERF_FORMAT_LOST still has its losses counted") {
    SKIP_UNLESS(has_perf());
    const replaced_kernel restore;
    pmc::detail::kernel.open = [](const pmc::detail::abi::attributes& attributes, int thread,
                                  int cpu, int leader) noexcept {
        if ((attributes.read_format & pmc::detail::abi::format_lost) != 0) return -EINVAL;
        return pmc::detail::linux_calls::open(attributes, thread, cpu, leader);
    };
    pmc::sampler_options options;
    options.buffer_bytes = 1;
    pmc::sampler sampler{"{page-faults,minor-faults}:S", {}, options};
    sample_faults(sampler, pmc::detail::page_size() / 16);
    std::uint64_t delivered = discard(sampler);
    sample_faults(sampler, 2);
    delivered += discard(sampler);
    CHECK(sampler.lost() > 0);
    CHECK(sampler.totals()["page-faults"].value() == delivered + sampler.lost());
}

TEST_CASE("a sampler with nothing to sample names a slip before an event that is missing") {
    const pmc::sampler sampler{"no_such_pmu/event=1/,cpu-clok"};
    CHECK(sampler.error().find("did you mean 'cpu-clock'") != std::string::npos);
}

} // namespace software_test
