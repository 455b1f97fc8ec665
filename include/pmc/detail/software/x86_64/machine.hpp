// The registers of an x86-64 thread, and the few things that only an instruction can do.
#pragma once

#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/software/bare_code.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
#include <ucontext.h>

// Returns from a signal handler. Unwinders know it by these very bytes, and by its lack of unwind
// data: mov rax, 15; syscall.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_signal_return();
__asm__(
    ".ifndef pmc_v3_signal_return\n"
    ".pushsection .text.pmc_v3_signal_return, \"axG\", @progbits, pmc_v3_signal_return, comdat\n"
    ".weak pmc_v3_signal_return\n"
    ".hidden pmc_v3_signal_return\n"
    "nop\n"
    "pmc_v3_signal_return: .byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05\n"
    ".popsection\n"
    ".endif");

PMC_DETAIL_BEGIN

/// The general registers, by their numbers in an instruction.
enum gpr : unsigned { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, gpr_count = 16 };

/// The bytes below the stack pointer that a function may use without moving it.
inline constexpr int red_zone = 128;
inline constexpr u64 trap_flag = 0x100;
inline constexpr u64 system_call_size = 2;

/// Or a process.
PMC_DETAIL_BARE bool starts_thread(int system_call) noexcept {
    return system_call == SYS_clone || system_call == system_call_clone3 ||
           system_call == SYS_fork || system_call == SYS_vfork;
}

inline constexpr int system_call_pkey_mprotect = 329;

/// Returns the variant of an indirect function for this CPU.
inline u64 call_resolver(u64 resolver) { return reinterpret_cast<u64 (*)()>(resolver)(); }

/// The translator needs xsave, and its returns would not match a shadow stack. Valgrind replaces
/// functions, so a count there would be of other code.
inline bool cpu_allows_translation() noexcept {
    static int has_xsave = -1; // cpuid is slow in a virtual machine
    if (load(has_xsave) < 0) {
        unsigned features = 0;
        unsigned leaf = 1;
        __asm__("cpuid" : "+a"(leaf), "+c"(features) : : "rbx", "rdx");
        store(has_xsave, static_cast<int>(features >> 27 & 1));
    }
    u64 shadow_stack = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(shadow_stack)); // rdsspq, or nop
    return load(has_xsave) != 0 && shadow_stack == 0 && !runs_under_valgrind();
}

/// A marker is `nop [rax + distance]`, with these three bytes first in the distance.
inline constexpr u32 marker_signature = 0x636d70;

/// True if the thread was running translated.
template <marker Which>
PMC_DETAIL_INLINE bool tell_translator() noexcept {
    u64 heard = 0;
    __asm__ volatile(".byte 0x0f, 0x1f, 0x80\n"
                     ".long %c1"
                     : "+a"(heard)
                     : "i"(marker_signature | static_cast<u32>(Which) << 24)
                     : "memory");
    return heard != 0;
}

/// Calls gates::enter, from any place in a function.
PMC_DETAIL_INLINE void enter_translation(u64 gate) noexcept {
    __asm__ volatile(".byte 0x48, 0x8d, 0x64, 0x24, 0x80\n"          // lea rsp, [rsp - 128]
                     ".byte 0xff, 0xd0\n"                            // call rax
                     ".byte 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0\n" // lea rsp, [rsp + 128]
                     : "+a"(gate)
                     :
                     : "memory");
}

/// The program's registers while the translator runs. They lie on the thread's stack.
struct saved_registers {
    u64 general[gpr_count]; // rsp's place has no meaning
    u64 flags;

    [[nodiscard]] PMC_DETAIL_BARE u64 value_of(unsigned number) const noexcept {
        return number == rsp ? address_of(this) + sizeof *this + red_zone : general[number];
    }
    [[nodiscard]] PMC_DETAIL_BARE u64 stack_pointer() const noexcept { return value_of(rsp); }

    // At a function's entry.
    [[nodiscard]] PMC_DETAIL_BARE u64 first_argument() const noexcept { return general[rdi]; }
    [[nodiscard]] PMC_DETAIL_BARE u64 return_address() const noexcept {
        return value_at<u64>(stack_pointer());
    }

    [[nodiscard]] PMC_DETAIL_BARE int system_call() const noexcept {
        return static_cast<int>(general[rax]);
    }
    /// Counted from 0.
    [[nodiscard]] PMC_DETAIL_BARE u64 system_call_argument(unsigned number) const noexcept {
        static constexpr gpr places[] = {rdi, rsi, rdx, r10, r8, r9};
        return general[places[number]];
    }

    /// Of a call for which starts_thread() holds.
    [[nodiscard]] PMC_DETAIL_BARE bool starts_process() const noexcept {
        const int number = system_call();
        return number == SYS_fork || number == SYS_vfork || clones_process(number, general[rdi]);
    }
    [[nodiscard]] PMC_DETAIL_BARE long system_call_result() const noexcept {
        return static_cast<long>(general[rax]);
    }

    /// Makes tell_translator() return true.
    PMC_DETAIL_BARE void answer_marker() noexcept { general[rax] = 1; }
};

/// The registers that a signal handler has interrupted, and returns to.
class interrupted_registers {
public:
    PMC_DETAIL_BARE explicit interrupted_registers(void* context) noexcept
        : registers_(static_cast<ucontext_t*>(context)->uc_mcontext.gregs) {}

    [[nodiscard]] PMC_DETAIL_BARE u64 address() const noexcept {
        return static_cast<u64>(registers_[REG_RIP]);
    }
    PMC_DETAIL_BARE void go_to(u64 address) const noexcept {
        registers_[REG_RIP] = static_cast<greg_t>(address);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool single_steps() const noexcept {
        return (static_cast<u64>(registers_[REG_EFL]) & trap_flag) != 0;
    }

    /// Exchanges each register that has a bit in `spilled` with its place in `spills`.
    PMC_DETAIL_BARE void swap_spilled(unsigned spilled, u64* spills) const noexcept {
        static constexpr int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                         REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15};
        for (unsigned number = rax; number < gpr_count; ++number) {
            if ((spilled >> number & 1) == 0) continue;
            u64& spill = spills[number];
            const greg_t held = registers_[places[number]];
            registers_[places[number]] = static_cast<greg_t>(spill);
            spill = static_cast<u64>(held);
        }
    }

private:
    greg_t* registers_;
};

PMC_DETAIL_END
#endif
