// A hybrid CPU whose times the real kernel keeps: each hardware event becomes a task-clock that is
// bound to one CPU, the first for P-cores and the second for E-cores.
#pragma once

#include "events/trees.hpp"
#include "machine.hpp"

#include <pmc/detail/os/kernel.hpp>

#include <sched.h>

#include <vector>

namespace support {

class two_core_types {
public:
    two_core_types() {
        sched_getaffinity(0, sizeof allowed_, &allowed_);
        cpus_.clear();
        for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu)
            if (CPU_ISSET(cpu, &allowed_)) cpus_.push_back(cpu);
        real_ = pmc::detail::kernel;
        pmc::detail::kernel.open = open;
    }
    two_core_types(const two_core_types&) = delete;
    two_core_types& operator=(const two_core_types&) = delete;
    ~two_core_types() {
        pmc::detail::kernel = real_;
        sched_setaffinity(0, sizeof allowed_, &allowed_);
    }

    [[nodiscard]] static bool works() { return cpus_.size() >= 2 && has_perf(); }

    /// 0 for a P-core, and 1 for an E-core.
    static void move_to(std::size_t core_type) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpus_[core_type], &one);
        sched_setaffinity(0, sizeof one, &one);
    }

private:
    static int open(const pmc::detail::abi::attributes& asked, int thread, int cpu,
                    int leader) noexcept {
        if (asked.type == PERF_TYPE_SOFTWARE) return real_.open(asked, thread, cpu, leader);
        const auto pmu = asked.type == PERF_TYPE_HARDWARE ? asked.config >> 32 : asked.type;
        pmc::detail::abi::attributes clock = asked;
        clock.type = PERF_TYPE_SOFTWARE;
        clock.config = PERF_COUNT_SW_TASK_CLOCK;
        return real_.open(clock, thread, static_cast<int>(cpus_[pmu == PERF_TYPE_RAW ? 0 : 1]),
                          leader);
    }

    static inline std::vector<std::size_t> cpus_;
    static inline pmc::detail::kernel_calls real_{};
    cpu_set_t allowed_{};
    trees::machine sysfs_{trees::hybrid};
};

} // namespace support
