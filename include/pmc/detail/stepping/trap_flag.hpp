// The x86-64 trap flag, which raises SIGTRAP after each instruction, and what a handler needs to
// know about the instruction that comes next.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if PMC_DETAIL_HAS_PERF() && defined(__x86_64__) && defined(__LP64__)
#define PMC_DETAIL_HAS_TRAP_FLAG() 1
#else
#define PMC_DETAIL_HAS_TRAP_FLAG() 0
#endif

#if PMC_DETAIL_HAS_TRAP_FLAG()
#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>

// For all code that the handler runs: it interrupts the sanitizers' own code too.
#if __has_attribute(disable_sanitizer_instrumentation)
#define PMC_DETAIL_UNINSTRUMENTED                                                                  \
    __attribute__((no_sanitize("address", "thread"), no_instrument_function,                       \
                   disable_sanitizer_instrumentation)) inline
#else
#define PMC_DETAIL_UNINSTRUMENTED                                                                  \
    __attribute__((no_sanitize("address", "thread"), no_instrument_function)) inline
#endif

PMC_DETAIL_BEGIN

inline constexpr greg_t trap_flag = 0x100;
inline constexpr u64 trap_signal_bit = u64{1} << (SIGTRAP - 1);

PMC_DETAIL_INLINE void set_trap_flag() noexcept {
    // The caller may keep data in the 128 bytes below the stack pointer.
    __asm__ volatile("lea -128(%%rsp), %%rsp\n"
                     "pushfq\n"
                     "orq $0x100, (%%rsp)\n"
                     "popfq\n"
                     "lea 128(%%rsp), %%rsp" ::
                         : "cc", "memory");
}

/// A system call that goes past errno, the dynamic linker and the sanitizers.
PMC_DETAIL_UNINSTRUMENTED long bare_system_call(long number, u64 first = 0, u64 second = 0,
                                                u64 third = 0, u64 fourth = 0) noexcept {
    __asm__ volatile("mov %4, %%r10\n"
                     "syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(fourth)
                     : "rcx", "r10", "r11", "memory");
    return number;
}

/// Code that the handler sends a thread through with the flag clear. Each detour ends in a
/// breakpoint, which brings the handler back. They run on the thread's own registers and stack, so
/// a fault in one reaches the program as it would have.
struct detour_table {
    u8 repeats[4][2][4]; // movsb, movs, stosb, stos; by operand size
    u8 vdso_call[16];    // calls r11
    u8 signal_return[8];
};

[[gnu::noinline]] PMC_DETAIL_UNINSTRUMENTED const detour_table* detours() noexcept {
    const detour_table* table = nullptr;
    __asm__("lea 1f(%%rip), %0\n"
            "jmp 2f\n"
            "1:\n"
            ".irp opcode, 0xa4, 0xa5, 0xaa, 0xab\n"
            ".byte 0xf3, 0x40, \\opcode, 0xcc\n"
            ".byte 0xf3, 0x48, \\opcode, 0xcc\n"
            ".endr\n"
            "push %%r11; call *%%r11; pop %%r11; int3; ret\n"
            ".fill 7, 1, 0xcc\n"
            "movq $15, %%rax; syscall\n"
            "2:"
            : "=r"(table));
    return table;
}

enum class instruction_kind : u8 {
    plain,
    repeated,    // a string instruction, which traps after every element
    system_call, // the instruction after it may run without a trap in between
    starts_task, // the new thread or program would inherit the flag without the handler
    takes_trap_signal,
    sequence_abort, // the kernel sent the thread here from a restartable sequence
};

struct next_instruction {
    instruction_kind kind;
    u8 size;          // if there is a detour
    const u8* detour; // runs a repeated instruction at once; may be null
};

PMC_DETAIL_UNINSTRUMENTED instruction_kind kind_of_system_call(const greg_t* registers) noexcept {
    constexpr int clone3 = 435;
    const auto first = static_cast<int>(registers[REG_RDI]);
    const auto* second = reinterpret_cast<const u8*>(registers[REG_RSI]);
    bool takes = false;
    switch (static_cast<int>(registers[REG_RAX])) {
    case SYS_clone:
    case clone3:
    case SYS_fork:
    case SYS_vfork:
    case SYS_execve:
    case SYS_execveat: return instruction_kind::starts_task;
    case SYS_rt_sigaction: takes = first == SIGTRAP && second != nullptr; break;
    case SYS_rt_sigprocmask:
        takes = (first == SIG_BLOCK || first == SIG_SETMASK) && second != nullptr &&
                (*second & trap_signal_bit) != 0;
        break;
    case SYS_sigaltstack: takes = registers[REG_RDI] != 0; break;
    default: break;
    }
    return takes ? instruction_kind::takes_trap_signal : instruction_kind::system_call;
}

/// The kernel demands a signature before the abort handler of a restartable sequence.
PMC_DETAIL_UNINSTRUMENTED bool follows_abort_signature(const u8* code) noexcept {
    return reinterpret_cast<u64>(code) % 4096 >= 4 && code[-4] == 0x53 && code[-3] == 0x30 &&
           code[-2] == 0x05 && code[-1] == 0x53;
}

/// Reads no byte beyond the instruction, whose page may be the last one mapped.
PMC_DETAIL_UNINSTRUMENTED next_instruction decode_next(const greg_t* registers) noexcept {
    const auto* const code = reinterpret_cast<const u8*>(registers[REG_RIP]);
    if (follows_abort_signature(code)) return {instruction_kind::sequence_abort, 0, nullptr};
    if (code[0] == 0x0f && code[1] == 0x05) return {kind_of_system_call(registers), 0, nullptr};

    bool repeats = false;
    u8 size = 0;
    for (;; ++size) {
        const u8 prefix = code[size];
        if (prefix == 0xf2 || prefix == 0xf3)
            repeats = true;
        else if ((prefix & 0xfc) != 0x64 && (prefix & 0xe7) != 0x26) // sizes and segments
            break;
    }
    const bool only_rep = size == 1 && code[0] == 0xf3;
    const bool wide = (code[size] & 0xf8) == 0x48;
    if ((code[size] & 0xf0) == 0x40) ++size;
    const u8 opcode = code[size++];
    const bool on_strings = opcode >= 0xa4 && opcode <= 0xaf && (opcode & 0xfe) != 0xa8;
    if (!repeats || !on_strings) return {instruction_kind::plain, 0, nullptr};

    const bool copies = (opcode & 0xfe) == 0xa4;
    const bool fills = (opcode & 0xfe) == 0xaa;
    if (!only_rep || !(copies || fills)) return {instruction_kind::repeated, 0, nullptr};
    return {instruction_kind::repeated, size,
            detours()->repeats[(fills ? 2 : 0) + opcode % 2][wide ? 1 : 0]};
}

PMC_DETAIL_END
#endif
