// Makes the emulated PMU misbehave as silicon does, in a program that as_silicon has started.
// The machine suites link this for arm64. The kernel, its user pages and the counts stay real.
#include "support/machine.hpp"

#include <pmc/detail/os/kernel.hpp>

#include <algorithm>
#include <csignal>
#include <cstdint>

extern "C" char __executable_start[]; // NOLINT(bugprone-reserved-identifier)
extern "C" char etext[];

namespace {

namespace abi = pmc::detail::abi;

/// Interrupts this thread and all later ones, but only in user mode, so that no system call is cut
/// short. Returning from the signal takes three instructions, which every counter sees.
bool add_instructions_at_interrupts() {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = 250'007; // nanoseconds
    attributes.exclude_kernel = attributes.inherit = 1;
    attributes.sigtrap = attributes.remove_on_exec = 1;
    if (sigaction(SIGTRAP, &action, nullptr) != 0) return false;
    // A mapping keeps the event open, out of the way of tests that count or close descriptors.
    const auto timer = static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, 0, -1, 0));
    return mmap(nullptr, 4096, PROT_READ, MAP_SHARED, timer, 0) != MAP_FAILED && close(timer) == 0;
}

/// The fences around register reads become instructions that trap, as the reads do in a guest.
/// The kernel emulates them, so they take microseconds and still count as one instruction each.
bool slow_down_register_reads() {
    constexpr std::uint32_t fence = 0xd503'3fdf;   // isb
    constexpr std::uint32_t trapped = 0xd538'001f; // mrs xzr, midr_el1
    const auto size = static_cast<std::size_t>(etext - __executable_start);
    if (mprotect(__executable_start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
    auto* code = reinterpret_cast<std::uint32_t*>(__executable_start);
    std::replace(code, code + size / sizeof *code, fence, trapped);
    __builtin___clear_cache(__executable_start, etext);
    return mprotect(__executable_start, size, PROT_READ | PROT_EXEC) == 0;
}

/// Counted cycles take in the kernel's, so that they vary, and no longer follow the instructions.
int open_with_noise(const abi::attributes& wanted, int thread, int cpu, int leader) noexcept {
    using pmc::detail::linux_calls::open;
    if (wanted.type == abi::type_hardware && wanted.config == abi::hardware_cycles &&
        wanted.sample_period == 0) {
        abi::attributes noisy = wanted;
        noisy.flags &= ~abi::exclude_kernel;
        const int opened = open(noisy, thread, cpu, leader);
        if (opened != -EACCES) return opened; // a test may have given up root
    }
    return open(wanted, thread, cpu, leader);
}

[[gnu::constructor(101)]] void misbehave() {
    if (!support::is_emulated_silicon()) return;
    pmc::detail::kernel.open = open_with_noise;
    if (slow_down_register_reads() && add_instructions_at_interrupts()) return;
    std::perror("the emulated PMU cannot be made to misbehave");
    std::abort();
}

} // namespace
