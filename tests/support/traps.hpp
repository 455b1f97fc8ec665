// On x86-64: emulates rdpmc when it faults, and calls a test back between any two instructions.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace support {

/// Set by a step of single_step(), to let the rest of the work run at full speed.
inline bool stop_stepping = false;

#if defined(__x86_64__)
inline constexpr bool can_single_step = true;

namespace traps {

inline constexpr greg_t trap_flag = 0x100;
inline void (*after_instruction)(const void* context) = nullptr;
inline const void* step_context = nullptr;
inline std::size_t rdpmcs_to_skip = 0;

inline struct sigaction handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
    struct sigaction action {};
    struct sigaction previous {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, &previous);
    return previous;
}

inline void end_instruction(greg_t* registers) {
    after_instruction(step_context);
    if (stop_stepping) registers[REG_EFL] &= ~trap_flag;
}

} // namespace traps

/// While it lives, a faulting rdpmc gives `answer(ecx)`. Other faults go to the earlier handler.
class rdpmc_emulator {
public:
    explicit rdpmc_emulator(std::uint64_t (*answer)(std::uint32_t)) {
        answer_ = answer;
        previous_ = traps::handle(SIGSEGV, on_fault);
    }
    rdpmc_emulator(const rdpmc_emulator&) = delete;
    rdpmc_emulator& operator=(const rdpmc_emulator&) = delete;
    ~rdpmc_emulator() { sigaction(SIGSEGV, &previous_, nullptr); }

private:
    static void on_fault(int, siginfo_t* info, void* context) {
        greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
        const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
        if (info->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0x33) {
            sigaction(SIGSEGV, &previous_, nullptr); // the instruction faults again
            return;
        }
        const std::uint64_t value = answer_(static_cast<std::uint32_t>(registers[REG_RCX]));
        registers[REG_RAX] = static_cast<greg_t>(value & 0xffff'ffff);
        registers[REG_RDX] = static_cast<greg_t>(value >> 32);
        registers[REG_RIP] += 2;
        if (traps::rdpmcs_to_skip > 0 && --traps::rdpmcs_to_skip == 0)
            registers[REG_EFL] |= traps::trap_flag;
        // The CPU raises no trap for an instruction that it did not finish.
        if ((registers[REG_EFL] & traps::trap_flag) != 0) traps::end_instruction(registers);
    }

    static inline std::uint64_t (*answer_)(std::uint32_t) = nullptr;
    static inline struct sigaction previous_ {};
};

/// False on a machine with a PMU while a real event is mapped, or where sysfs has rdpmc = 2.
/// Not to be called while an emulator lives.
inline bool rdpmc_faults() {
    static constexpr std::uint64_t mark = 0xfeed'face'0bad'cafe; // wider than any counter
    const rdpmc_emulator emulator{[](std::uint32_t) { return mark; }};
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(0) : "memory");
    return (high << 32 | low) == mark;
}

/// Runs `work`, and `step` in a signal handler after each of its instructions. Steps are slow, so
/// they may begin only with the nth emulated rdpmc.
template <class Step, class Work>
void single_step(const Step& step, const Work& work, std::size_t from_rdpmc = 0) {
    stop_stepping = false;
    traps::step_context = &step;
    traps::after_instruction = [](const void* context) { (*static_cast<const Step*>(context))(); };
    const struct sigaction previous = traps::handle(SIGTRAP, [](int, siginfo_t*, void* context) {
        traps::end_instruction(static_cast<ucontext_t*>(context)->uc_mcontext.gregs);
    });
    traps::rdpmcs_to_skip = from_rdpmc;
    // The pushes stay clear of the red zone.
    if (from_rdpmc == 0)
        asm volatile("sub $128, %%rsp; pushfq; orq $0x100, (%%rsp); popfq; add $128, %%rsp" ::
                         : "memory", "cc");
    work();
    asm volatile("sub $128, %%rsp; pushfq; andq $~0x100, (%%rsp); popfq; add $128, %%rsp" ::
                     : "memory", "cc");
    traps::rdpmcs_to_skip = 0;
    sigaction(SIGTRAP, &previous, nullptr);
}
#else
inline constexpr bool can_single_step = false;

struct rdpmc_emulator {
    explicit rdpmc_emulator(std::uint64_t (*)(std::uint32_t)) {}
};

inline bool rdpmc_faults() { return false; }

template <class Step, class Work>
void single_step(const Step&, const Work& work, std::size_t = 0) {
    work();
}
#endif

} // namespace support
