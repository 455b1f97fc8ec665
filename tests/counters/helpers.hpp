#pragma once

#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scripted_kernel.hpp"

#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/group.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <ctime>
#include <vector>

namespace doctest {
template <>
struct StringMaker<pmc::quality> {
    static String convert(pmc::quality value) { return pmc::to_string(value); }
};
template <>
struct StringMaker<pmc::source> {
    static String convert(pmc::source value) { return pmc::to_string(value); }
};
} // namespace doctest

namespace helpers {

using pmc::quality;
using pmc::source;
using u64 = std::uint64_t;

/// Far from any true count, so that no comparison passes with it.
inline constexpr u64 no_value = ~u64{0};

inline u64 value_of(const pmc::count& count) { return count.value().value_or(no_value); }

inline u64 exact_value(const pmc::count& count) {
    return count.quality() == quality::exact ? value_of(count) : no_value;
}

inline bool contains(const std::string& text, const char* part) {
    return text.find(part) != std::string::npos;
}

inline bool is_refused(const pmc::count& count, const char* reason) {
    const bool refused = count.quality() == quality::unavailable && !count.value() &&
                         contains(count.reason(), reason);
    if (!refused) std::printf("%s: %s\n", pmc::to_string(count.quality()), count.reason().c_str());
    return refused;
}

inline double relative_error(u64 found, u64 truth) {
    const u64 distance = found > truth ? found - truth : truth - found;
    return static_cast<double>(distance) / static_cast<double>(truth);
}

template <class Counters, class Work>
auto counts_over(const Counters& counters, const Work& work) {
    const auto start = counters.read();
    work();
    return counters.read() - start;
}

/// Interrupts, preemption and first uses only ever add to a count.
template <class Measure>
u64 least_of_five(const Measure& measure) {
    u64 least = no_value;
    for (int turn = 0; turn < 5; ++turn) least = std::min<u64>(least, measure());
    return least;
}

inline u64 nanoseconds_on(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<u64>(now.tv_sec) * 1'000'000'000 + static_cast<u64>(now.tv_nsec);
}

/// Runs the known loop for so much CPU time. Returns its instructions.
inline u64 spin_for(u64 milliseconds) {
    const u64 end = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1'000'000;
    u64 instructions = 0;
    for (; nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) < end; instructions += 400'000)
        support::known_loop(200'000);
    return instructions;
}

inline void sleep_microseconds(long microseconds) {
    const timespec time{0, microseconds * 1000};
    nanosleep(&time, nullptr);
}

inline void take_faults(std::size_t faults) { support::fresh_pages{faults}.touch(faults); }

inline bool has_plain_pmu() {
    return support::has_pmu() && pmc::detail::parse_events("cycles").core_types.empty();
}

inline bool has_user_page() {
    return (has_plain_pmu() || pmc::detail::parse_events("cycles").is_intel_hybrid) &&
           support::has_user_access();
}

inline source hardware_source() { return has_user_page() ? source::user_page : source::read; }

/// An event_set made under PMC_READ=syscall.
inline pmc::event_set with_syscalls(const char* events) {
    setenv("PMC_READ", "syscall", 1);
    pmc::event_set set{events};
    unsetenv("PMC_READ");
    return set;
}

/// A scripted kernel without the real machine's sysfs, as in some containers.
struct scripted_machine : support::scripted_kernel {
    scripted_machine() { pmc::detail::system_root = "/nonexistent"; }
    scripted_machine(const scripted_machine&) = delete;
    scripted_machine& operator=(const scripted_machine&) = delete;
    ~scripted_machine() { pmc::detail::system_root = ""; }
};

/// Somebody else's events on the PMU, each of which needs a general counter.
class competitors {
public:
    competitors(std::size_t events, bool pinned) {
        support::abi::attributes attributes;
        attributes.config = support::can_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES)
                                ? PERF_COUNT_HW_BRANCH_MISSES
                                : PERF_COUNT_HW_INSTRUCTIONS;
        attributes.flags = support::abi::exclude_kernel | (pinned ? support::abi::pinned : 0);
        for (; events > 0; --events) {
            const int leader = pinned || opened_.empty() ? -1 : opened_.front();
            opened_.push_back(pmc::detail::kernel.open(attributes, 0, -1, leader));
            CHECK(opened_.back() >= 0);
        }
    }
    competitors(const competitors&) = delete;
    competitors& operator=(const competitors&) = delete;
    ~competitors() {
        for (const int descriptor : opened_) pmc::detail::kernel.close(descriptor);
    }

private:
    std::vector<int> opened_;
};

} // namespace helpers
