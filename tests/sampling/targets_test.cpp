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

TEST_CASE("a process target samples the threads it has, and later ones") {
    SKIP_UNLESS(has_perf() && samples_later_threads());
    const gate go;
    worker first{go};
    worker second{go};
    pmc::sampler sampler{each_fault, pmc::target::process(getpid())};
    worker before_start{go};
    sampler.start();
    worker later{go};
    go.open();
    fault(50);
    for (worker* each : {&first, &second, &before_start, &later}) each->thread.join();
    sampler.stop();

    auto found = samples_by_thread(sampler);
    int all = 0;
    for (const int id : {getpid(), +first.id, +second.id, +before_start.id, +later.id}) {
        CHECK(found[id] >= 50);
        all += found[id];
    }
    CHECK(sampler.totals()["page-faults"].quality() == pmc::quality::exact);
    CHECK(sampler.totals()["page-faults"].value() == all);
    CHECK_FALSE(sampler.finished());
    CHECK(sampler.start());
}

TEST_CASE("each of many short threads has counts of its own in its samples") {
    SKIP_UNLESS(has_perf() && samples_later_threads());
    pmc::sampler sampler{"{page-faults,minor-faults}:S", pmc::target::process(0)};
    sampler.start();
    std::map<int, int> found;
    int wrong = 0;
    for (int job = 0; job < 600; ++job) { // more than a buffer remembers, on any two CPUs
        std::thread{[] { fault(5); }}.join();
        sampler.drain([&](const pmc::sample& sample) {
            ++found[sample.thread()];
            wrong += sample.thread() != getpid() && sample.counts()["page-faults"].value() != 1;
        });
    }
    CHECK(found.size() >= 600);
    CHECK(wrong == 0);
    CHECK(sampler.lost() == 0);
}

TEST_CASE("later threads that share a tiny buffer have their losses counted") {
    SKIP_UNLESS(has_perf() && samples_later_threads());
    pmc::sampler_options options;
    options.buffer_bytes = 1;
    pmc::sampler sampler{each_fault, pmc::target::process(0), options};
    sampler.start();
    for (int job = 0; job < 3; ++job)
        std::thread{[] { fault(pmc::detail::page_size() / 16); }}.join();
    sampler.stop();
    const std::uint64_t delivered = discard(sampler);
    CHECK(sampler.lost() > 0);
    CHECK(sampler.totals()["page-faults"].value() == delivered + sampler.lost());
}

TEST_CASE("where later threads cannot be followed, the total is partial once there is one") {
    SKIP_UNLESS(has_perf());
    const replaced_kernel restore;
    pmc::detail::kernel.open = [](const pmc::detail::abi::attributes& attributes, int thread,
                                  int cpu, int leader) noexcept {
        if ((attributes.flags & pmc::detail::abi::inherit) != 0) return -EINVAL;
        return pmc::detail::linux_calls::open(attributes, thread, cpu, leader);
    };
    pmc::sampler sampler{each_fault, pmc::target::process(0)};
    sample_faults(sampler, 10);
    CHECK(sampler.totals()["page-faults"].value() == discard(sampler));

    sampler.start();
    std::thread{[] { fault(50); }}.join();
    const pmc::count total = sampler.totals()["page-faults"];
    CHECK_FALSE(total.value());
    CHECK(total.raw() >= 10);
    CHECK(mentions(total.reason(), "partial"));
    CHECK(mentions(total.reason(), "Linux 6.12"));
}

TEST_CASE("refresh() works on a process, and says that it misses later threads") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{each_fault, pmc::target::process(0)};
    CHECK(sampler.refresh(3));
    fault(20);
    CHECK(discard(sampler) == 3);
    CHECK(sampler.totals()["page-faults"].value() == 3);
    std::thread{[] {}}.join();
    CHECK(mentions(sampler.totals()["page-faults"].reason(), "partial"));
}

TEST_CASE("a process that a target starts is sampled to its end") {
    SKIP_UNLESS(has_perf() && samples_later_threads());
    const gate go;
    const gate go_on;
    const int child = spawn([&] {
        go.wait();
        if (fork() != 0) return 0;
        go_on.wait();
        fault(100);
        return 0;
    });
    pmc::sampler sampler{each_fault, pmc::target::process(child)};
    sampler.start();
    go.open();
    CHECK(status_of(child) == 0);
    discard(sampler);
    CHECK_FALSE(sampler.finished());
    go_on.open();
    CHECK(samples_until_finished(sampler).size() >= 100);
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
