// What the machine under test offers, found out without pmc, and how a test says what it did.
#pragma once

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

namespace support {

#if defined(PMC_TEST_SCRIPTED)
inline constexpr bool is_scripted = true; // see tests/silicon
#else
inline constexpr bool is_scripted = false;
#endif
inline bool has_scripted_registers = false;

inline int open_user_event(unsigned type, unsigned long long config, unsigned config1 = 0,
                           bool is_pinned = false) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = type;
    attributes.config = config;
    attributes.config1 = config1;
    attributes.exclude_kernel = 1;
    attributes.pinned = is_pinned ? 1 : 0;
    return static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0));
}

inline bool can_open(unsigned type, unsigned long long config) {
    const int descriptor = open_user_event(type, config);
    return descriptor >= 0 && close(descriptor) == 0;
}

inline bool has_perf() { return can_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK); }
inline bool has_pmu() {
    return is_scripted || can_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

inline bool has_user_access() {
    if (is_scripted) return has_scripted_registers;
#if defined(__aarch64__)
    // Pinned, or it has no index while the scopes' events are multiplexed.
    const int descriptor = open_user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 2, true);
#else
    const int descriptor = open_user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
#endif
    if (descriptor < 0) return false;
    void* address = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, descriptor, 0);
    const auto* page = static_cast<const perf_event_mmap_page*>(address);
#if defined(__aarch64__)
    const bool readable = address != MAP_FAILED && page->cap_user_rdpmc && page->index != 0;
#else
    const bool readable = address != MAP_FAILED && page->cap_user_rdpmc; // an E-core has no index
#endif
    if (address != MAP_FAILED) munmap(address, 4096);
    close(descriptor);
    return readable;
}

/// Instruction counts are exact only in the emulated machine with one CPU, which sets this.
inline bool has_exact_pmu() {
    return !is_scripted && std::getenv("PMC_TEST_EXACT") != nullptr && has_pmu();
}

/// The emulated machine with one CPU, made to misbehave; see tests/vm/as_silicon.cpp.
inline bool is_emulated_silicon() { return std::getenv("PMC_TEST_SILICON") != nullptr; }

/// For tests that name the emulated PMU's events, or rely on its steady pace.
inline bool has_emulated_pmu() { return has_exact_pmu() || is_emulated_silicon(); }

/// Whether instruction counts are true but for interrupts. Emulated CPUs count each other's.
inline bool has_true_pmu() {
    if (has_emulated_pmu()) return true;
    std::ifstream cpus{"/proc/cpuinfo"};
    for (std::string line; std::getline(cpus, line);)
        if (line == "CPU implementer\t: 0x00") return false;
    return has_pmu() && !is_scripted;
}

/// The most that interrupts add to a count of so many instructions.
inline std::int64_t interrupts_in(std::int64_t instructions) {
    return has_pmu() && !has_exact_pmu() ? 12 + instructions / 10'000 : 0;
}

/// The emulated PMU's general counters, less the watchdog's.
inline unsigned emulated_counters() { return is_emulated_silicon() ? 5 : 6; }

/// A group that takes them all.
inline std::string all_emulated_counters() {
    return is_emulated_silicon() ? "{r08,r08,r08,r08,r08}" : "{r08,r08,r08,r08,r08,r08}";
}

/// Tells the test command that a source was checked against a known truth.
inline void exercised(const std::string& source) {
    std::printf("[exercised] %s%s\n", source.c_str(), is_scripted ? " (scripted silicon)" : "");
    std::fflush(stdout);
}

inline void skipped(const char* file, int line, const char* needed) {
    std::printf("[skipped] %s:%d needs %s\n", file, line, needed);
    std::fflush(stdout);
}

} // namespace support

/// Leaves a test that cannot run here, and says so.
#define SKIP_UNLESS(condition)                                                                     \
    do {                                                                                           \
        if (!(condition)) return support::skipped(__FILE__, __LINE__, #condition);                 \
    } while (false)
