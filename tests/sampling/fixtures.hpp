// What the sampler's tests share.
#pragma once

#include "support/loads.hpp"
#include "support/machine.hpp"

#include <pmc/detail/sampling/open_sampler.hpp>
#include <pmc/sampler.hpp>

#include <doctest/doctest.h>

#include <poll.h>
#include <sys/wait.h>

#include <ctime>

namespace support {

inline constexpr const char* each_fault = "page-faults/period=1/";

inline std::vector<pmc::sample> drained(pmc::sampler& sampler) {
    std::vector<pmc::sample> samples;
    sampler.drain([&](const pmc::sample& sample) { samples.push_back(sample); });
    return samples;
}

inline std::size_t discard(pmc::sampler& sampler) {
    return sampler.drain([](const pmc::sample&) {});
}

inline std::uint64_t raw_sum(const std::vector<pmc::sample>& samples, const char* event) {
    std::uint64_t sum = 0;
    for (const pmc::sample& sample : samples) sum += sample.counts()[event].raw();
    return sum;
}

inline std::uint64_t nanoseconds(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 +
           static_cast<std::uint64_t>(now.tv_nsec);
}

/// Uses this much CPU time, nearly all of it in user mode.
inline void burn(std::uint64_t milliseconds) {
    const std::uint64_t end = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1'000'000;
    while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end) known_loop(200'000);
}

[[gnu::noinline]] inline void fault(std::size_t pages) { fresh_pages{pages}.touch(pages); }

inline void sample_faults(pmc::sampler& sampler, std::size_t pages) {
    REQUIRE(sampler.start());
    fault(pages);
    REQUIRE(sampler.stop());
}

inline bool readable(int descriptor, int milliseconds = 0) {
    pollfd wanted{descriptor, POLLIN, 0};
    return poll(&wanted, 1, milliseconds) == 1 && (wanted.revents & POLLIN) != 0;
}

inline bool mentions(const std::string& text, const char* part) {
    return text.find(part) != std::string::npos;
}

/// Whether the kernel lets a thread inherit an event that has counts in its samples (Linux 6.12).
inline bool samples_later_threads() {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.sample_period = 1'000'000;
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
    attributes.inherit = attributes.disabled = attributes.exclude_kernel = 1;
    const auto opened = static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, 0, -1, 0));
    return opened >= 0 && close(opened) == 0;
}

/// Holds threads or processes back until it is opened.
class gate {
public:
    gate() { REQUIRE(pipe(ends_) == 0); }
    gate(const gate&) = delete;
    gate& operator=(const gate&) = delete;
    ~gate() {
        close(ends_[0]);
        close(ends_[1]);
    }

    void wait() const { (void)readable(ends_[0], 60'000); }
    void open() const { REQUIRE(write(ends_[1], "", 1) == 1); }

private:
    int ends_[2] = {};
};

/// Runs `body` in a new process, whose exit status is what it returns.
template <class Body>
int spawn(Body body) {
    const int child = fork();
    if (child == 0) _exit(body());
    REQUIRE(child > 0);
    return child;
}

inline int status_of(int child) {
    int status = -1;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/// Puts the real system calls back after a test has replaced some.
struct replaced_kernel {
    pmc::detail::kernel_calls real = pmc::detail::kernel;
    ~replaced_kernel() { pmc::detail::kernel = real; }
};

} // namespace support
