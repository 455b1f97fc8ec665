// Sampling on a PMU.
#include "fixtures.hpp"

#include <thread>

namespace hardware_test {

using namespace support;
using pmc::quality;

// The emulated PMU counts two cycles for each instruction.
constexpr std::uint64_t cycles_per_iteration = 4;

void sample_cycles(pmc::sampler& sampler, std::uint64_t cycles) {
    REQUIRE(sampler.error() == "");
    sampler.start();
    known_loop(cycles / cycles_per_iteration);
    sampler.stop();
}

TEST_CASE("2,000,000 cycles at period 100,000 give 20 samples that add up") {
    SKIP_UNLESS(has_emulated_pmu());
    pmc::sampler sampler{"{cycles/period=100000/,instructions}:S"};
    sample_cycles(sampler, 2'000'000);
    const auto samples = drained(sampler);
    CHECK(samples.size() == 20);
    for (const pmc::sample& sample : samples) {
        CHECK(sample.counts()["cycles"].value() == 100'000);
        CHECK(sample.counts()["instructions"].value() == 50'000);
        CHECK(sample.counts().metric("ipc") == 0.5);
    }
    // The totals also hold what ran between the last sample and stop().
    const pmc::counts totals = sampler.totals();
    const std::uint64_t rest = totals["cycles"].raw() - raw_sum(samples, "cycles");
    CHECK(rest < 2000);
    CHECK(totals["instructions"].value() == raw_sum(samples, "instructions") + rest / 2);
    exercised("sampler on a PMU");
}

TEST_CASE("a group that refresh() stops has no count outside its samples") {
    SKIP_UNLESS(has_emulated_pmu());
    pmc::sampler sampler{"{cycles/period=100000/,instructions}:S"};
    sampler.refresh(20);
    known_loop(1'000'000);
    const auto samples = drained(sampler);
    REQUIRE(samples.size() == 20);
    CHECK(samples[0].time_running() >= 100'000);
    CHECK(sampler.totals()["cycles"].value() == raw_sum(samples, "cycles"));
    CHECK(sampler.totals()["instructions"].value() == raw_sum(samples, "instructions"));
}

TEST_CASE("under multiplexing, samples show running < enabled and are scaled") {
    SKIP_UNLESS(has_emulated_pmu());
    pmc::sampler sampler{"{cycles/period=100000/,instructions}:S"};
    std::vector<int> rivals(12);
    for (int& rival : rivals)
        rival = open_user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    sample_cycles(sampler, 120'000'000);
    for (const int rival : rivals) close(rival);

    std::size_t scaled = 0;
    std::uint64_t counted = 0;
    std::uint64_t estimate = 0;
    std::uint64_t enabled = 0;
    for (const pmc::sample& sample : drained(sampler)) {
        const pmc::count instructions = sample.counts()["instructions"];
        const bool shared = sample.time_running() < sample.time_enabled();
        REQUIRE(instructions.quality() == (shared ? quality::scaled : quality::exact));
        scaled += shared ? 1 : 0;
        counted += instructions.raw();
        estimate += instructions.value().value_or(0);
        enabled += sample.time_enabled();
    }
    CHECK(scaled > 0);
    CHECK(sampler.totals()["instructions"].quality() == quality::scaled);
    // An instruction takes 2 ns, and the kernel's sampling takes some of the time.
    CHECK(estimate <= enabled / 2);
    // One interrupt in a sample that spans a wait for counters takes much from its estimate.
    CHECK(estimate >= (has_exact_pmu() ? enabled / 3 : counted + 1));
}

TEST_CASE("cycles sample alone, and beside a group with another layout") {
    SKIP_UNLESS(has_pmu());
    pmc::sampler alone{"cycles:S"};
    sample_cycles(alone, 40'000'000);
    CHECK(drained(alone).at(0).counts()["cycles"].raw() > 0);

    pmc::sampler mixed{"{cycles,cache-misses}:S,instructions"};
    sample_cycles(mixed, 80'000'000);
    const auto samples = drained(mixed);
    CHECK(samples.at(0).event() == "cycles");
    CHECK(samples.at(0).counts()["instructions"].quality() == quality::unavailable);
    CHECK(samples.back().event() == "instructions");
    CHECK(samples.back().counts()["instructions"].raw() > 0);
    CHECK(mixed.lost() == 0);
}

TEST_CASE("hardware and software events share a group under either leader") {
    SKIP_UNLESS(has_pmu());
    for (const char* events : {"{cycles/period=200000/,instructions,page-faults}:S",
                               "{cpu-clock/period=200000/,instructions,page-faults}:S"}) {
        pmc::sampler sampler{events};
        sampler.start();
        fault(10);
        burn(10);
        sampler.stop();
        const auto samples = drained(sampler);
        CHECK(raw_sum(samples, "instructions") > 0);
        CHECK(raw_sum(samples, "page-faults") >= 10);
    }
}

TEST_CASE("the members that do not fit are left out, and the rest run") {
    SKIP_UNLESS(has_emulated_pmu());
    std::string events = "{cpu-clock/period=100000/";
    for (int at = 0; at < 8; ++at) events += pmc::detail::concat({",instructions/name=i", at, "/"});
    pmc::sampler sampler{events + "}:S"};
    sample_cycles(sampler, 2'000'000);
    const auto member = [](unsigned nth) { return pmc::detail::concat({"i", nth - 1}); };
    const unsigned counters = emulated_counters();
    CHECK(drained(sampler).at(0).counts()[member(counters)].value() > 0);
    CHECK(mentions(sampler.totals()[member(counters + 1)].reason(),
                   "more events than there are counters"));

    pmc::sampler led{"{instructions/period=100000/" + events.substr(events.find(',')) + "}:S"};
    sample_cycles(led, 2'000'000);
    CHECK(led.totals()[member(counters - 1)].value() > 0);
    CHECK(led.totals()[member(counters)].quality() == quality::unavailable);
}

TEST_CASE("later threads are sampled on the PMU, and time on other CPUs is not scaled") {
    SKIP_UNLESS(has_pmu() && samples_later_threads());
    pmc::sampler sampler{"{cycles/period=200000/,instructions}:S", pmc::target::process(0)};
    sampler.start();
    std::thread first{[] { known_loop(2'000'000); }};
    std::thread second{[] { known_loop(2'000'000); }};
    first.join();
    second.join();
    sampler.stop();
    const auto samples = drained(sampler);
    const pmc::count total = sampler.totals()["instructions"];
    CHECK(total.quality() == quality::exact);
    CHECK(total.raw() >= 8'000'000);
    CHECK(raw_sum(samples, "instructions") > 6'000'000);
    CHECK(raw_sum(samples, "instructions") <= total.raw());
    if (has_true_pmu()) CHECK(total.raw() < 8'100'000);
}

TEST_CASE("throttling is reported, and what it spoils has no value") {
    SKIP_UNLESS(has_emulated_pmu());
    pmc::sampler sampler{"{cycles/period=200/,instructions}:S"};
    sample_cycles(sampler, 12'000'000);
    const std::uint64_t pauses = sampler.throttled();
    CHECK(pauses > 0);
    CHECK(mentions(sampler.totals()["cycles"].reason(), "perf_event_max_sample_rate"));
    std::size_t spoilt = 0;
    sampler.drain([&](const pmc::sample& s) { spoilt += s.counts()["cycles"].value() ? 0U : 1U; });
    CHECK(spoilt > 0);
    CHECK(spoilt <= pauses);
    CHECK(sampler.throttled() == pauses);
}

} // namespace hardware_test
