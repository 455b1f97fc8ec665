// The descriptor to poll, refresh() and the signal.
#include "fixtures.hpp"

#include <csignal>

namespace notification_test {

using namespace support;

TEST_CASE("refresh(3) gives exactly 3, and the first has times like the rest") {
    SKIP_UNLESS(has_perf());
    for (const char* events : {"{cpu-clock/period=500000/,page-faults}:S", each_fault}) {
        pmc::sampler sampler{events};
        for (int round = 0; round < 2; ++round) {
            CHECK(sampler.refresh(3));
            fault(20);
            burn(30);
            const auto samples = drained(sampler);
            CHECK(samples.size() == 3);
            for (const pmc::sample& sample : samples) {
                CHECK(sample.time_running() > 0);
                CHECK(sample.time_enabled() == sample.time_running());
                CHECK(sample.counts()["page-faults"].quality() == pmc::quality::exact);
            }
        }
        CHECK_FALSE(sampler.refresh(0));
        CHECK_FALSE(sampler.refresh(-1));
    }
}

TEST_CASE("the descriptor is readable after a sample, until it is drained") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"major-faults,page-faults"};
    CHECK_FALSE(readable(sampler.descriptor()));
    sample_faults(sampler, 1);
    sampler.start(); // must not use up the wakeup
    sampler.stop();
    CHECK(readable(sampler.descriptor(), 10'000));
    sample_faults(sampler, 1);
    CHECK(discard(sampler) >= 2);
    CHECK_FALSE(readable(sampler.descriptor()));
    CHECK_FALSE(sampler.finished());
}

TEST_CASE("wake_every holds the wakeup back") {
    SKIP_UNLESS(has_perf());
    pmc::sampler_options options;
    options.wake_every = 100;
    pmc::sampler sampler{each_fault, {}, options};
    sample_faults(sampler, 10);
    CHECK_FALSE(readable(sampler.descriptor()));
    sample_faults(sampler, 100);
    CHECK(readable(sampler.descriptor(), 10'000));
}

pmc::sampler* signalling = nullptr;
volatile std::size_t signals = 0;
volatile std::size_t timed_samples = 0;

void drain_and_rearm(int) {
    signals = signals + 1;
    signalling->drain([](const pmc::sample& sample) {
        if (sample.counts()["cpu-clock"].value()) timed_samples = timed_samples + 1;
    });
    if (signals < 5) signalling->refresh(1);
}

TEST_CASE("the user's signal handler can drain and refresh") {
    SKIP_UNLESS(has_perf());
    const auto before = std::signal(SIGUSR1, drain_and_rearm);
    {
        pmc::sampler_options options;
        options.signal = SIGUSR1;
        pmc::sampler sampler{"cpu-clock/period=500000/", {}, options};
        signalling = &sampler;
        sampler.refresh(1);
        for (int round = 0; round < 1000 && signals < 5; ++round) burn(1);
        burn(5);
    }
    signalling = nullptr;
    (void)std::signal(SIGUSR1, before);
    CHECK(std::size_t{signals} == 5);
    CHECK(std::size_t{timed_samples} == 5);
}

TEST_CASE("a signal that does not exist is refused") {
    SKIP_UNLESS(has_perf());
    pmc::sampler_options options;
    options.signal = 1000;
    CHECK(mentions(pmc::sampler{each_fault, {}, options}.error(), "1000 is not a signal"));
}

} // namespace notification_test
