// Sampling other threads and processes.
#include "fixtures.hpp"

#include <pmc/group.hpp>

#include <atomic>
#include <map>
#include <thread>

namespace targets_test {

using namespace support;

/// Waits for its gate, and then takes 50 page faults.
struct worker {
    std::atomic<int> id{0};
    std::thread thread;

    explicit worker(const gate& go)
        : thread([this, &go] {
              id = static_cast<int>(syscall(SYS_gettid));
              go.wait();
              fault(50);
          }) {
        while (id == 0) std::this_thread::yield();
    }
};

std::map<int, int> samples_by_thread(pmc::sampler& sampler) {
    std::map<int, int> found;
    sampler.drain([&](const pmc::sample& sample) { ++found[sample.thread()]; });
    return found;
}

std::vector<pmc::sample> samples_until_finished(pmc::sampler& sampler) {
    std::vector<pmc::sample> samples;
    for (int round = 0; round < 5000 && !sampler.finished(); ++round) {
        (void)readable(sampler.descriptor(), 1000);
        sampler.drain([&](const pmc::sample& sample) { samples.push_back(sample); });
    }
    CHECK(sampler.finished());
    return samples;
}

TEST_CASE("a thread target samples that thread alone") {
    SKIP_UNLESS(has_perf());
    const gate go;
    worker other{go};
    pmc::sampler sampler{each_fault, pmc::target::thread(other.id)};
    sampler.start();
    go.open();
    fault(10);
    other.thread.join();
    auto found = samples_by_thread(sampler);
    CHECK(found.size() == 1);
    CHECK(found[other.id] >= 50);
}

TEST_CASE("a process target samples the threads it has, and not later ones") {
    SKIP_UNLESS(has_perf());
    const gate go;
    worker first{go};
    worker second{go};
    pmc::sampler sampler{each_fault, pmc::target::process(getpid())};
    sampler.start();
    worker later{go};
    go.open();
    fault(50);
    for (worker* each : {&first, &second, &later}) each->thread.join();
    sampler.stop();

    auto found = samples_by_thread(sampler);
    CHECK(found[getpid()] >= 50);
    CHECK(found[first.id] >= 50);
    CHECK(found[second.id] >= 50);
    CHECK(found[later.id] == 0);
    CHECK(sampler.totals()["page-faults"].value() ==
          found[getpid()] + found[first.id] + found[second.id]);
    CHECK_FALSE(sampler.finished());
    CHECK(sampler.start());
}

TEST_CASE("an id of 0 is the caller's own") {
    SKIP_UNLESS(has_perf());
    for (const pmc::target own : {pmc::target::thread(0), pmc::target::process(0)}) {
        const gate go;
        worker other{go};
        pmc::sampler sampler{each_fault, own};
        const pmc::event_set set{"page-faults", own};
        sampler.start();
        const pmc::reading start = set.read();
        go.open();
        fault(20);
        other.thread.join();
        const std::uint64_t counted = (set.read() - start)["page-faults"].value().value_or(0);
        auto sampled = samples_by_thread(sampler);
        const bool whole = own.type() == pmc::target::kind::process;
        CHECK(sampled[getpid()] >= 20);
        CHECK((sampled[other.id] >= 50) == whole);
        CHECK(counted >= (whole ? 70 : 20));
    }
}

TEST_CASE("a sampled child's times are not zero, and its end is noticed") {
    SKIP_UNLESS(has_perf());
    const gate go;
    const int child = spawn([&] {
        go.wait();
        burn(20);
        return 0;
    });
    pmc::sampler sampler{"{cpu-clock/period=500000/,page-faults}:S", pmc::target::process(child)};
    CHECK(sampler.start());
    go.open();
    const auto samples = samples_until_finished(sampler);
    CHECK(status_of(child) == 0);

    CHECK(samples.size() >= 3);
    for (const pmc::sample& sample : samples) {
        CHECK(sample.process() == child);
        CHECK(sample.time_running() > 0);
        CHECK(sample.counts()["cpu-clock"].quality() == pmc::quality::exact);
    }
    CHECK(sampler.totals()["cpu-clock"].value() >= raw_sum(samples, "cpu-clock"));
    CHECK(mentions(sampler.error(), "has gone"));
}

TEST_CASE("start_at_exec leaves out what comes before the exec") {
    SKIP_UNLESS(has_perf());
    const gate go;
    const int child = spawn([&] {
        go.wait();
        fault(1000);
        return execl("/bin/sh", "sh", "-c", ":", nullptr);
    });
    pmc::sampler_options options;
    options.start_at_exec = true;
    pmc::sampler sampler{each_fault, pmc::target::process(child), options};
    go.open();
    const auto samples = samples_until_finished(sampler);
    CHECK(status_of(child) == 0);
    CHECK(samples.size() < 1000);
    CHECK(samples.at(0).time_running() > 0);
}

TEST_CASE("a target that has gone says so, before or after the sampler is made") {
    SKIP_UNLESS(has_perf());
    const gate go;
    const int child = spawn([&] {
        go.wait();
        return 0;
    });
    pmc::sampler early{each_fault, pmc::target::process(child)};
    CHECK(early.error() == "");
    go.open();
    CHECK(status_of(child) == 0);
    CHECK_FALSE(early.start());
    CHECK(mentions(early.error(), "has gone"));

    for (const pmc::target gone : {pmc::target::process(child), pmc::target::thread(child),
                                   pmc::target::process(-1), pmc::target::thread(-1)})
        CHECK(mentions(pmc::sampler{each_fault, gone}.error(), "has gone"));
}

TEST_CASE("a process of another user is refused with the reason") {
    SKIP_UNLESS(has_perf() && pmc::detail::probe_thread(1) == EACCES);
    CHECK(mentions(pmc::sampler{each_fault, pmc::target::process(1)}.error(), "may not trace 1"));
}

TEST_CASE("a CPU is refused as a target") {
    CHECK(mentions(pmc::sampler{each_fault, pmc::target::cpu(0)}.error(), "not a CPU"));
}

} // namespace targets_test
