// The x86-64 trap flag, which raises SIGTRAP after each instruction, and what a handler needs to
// know about the instruction that comes next.
#pragma once

#include <pmc/detail/software/signal_loans.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

// The assembly here is in bytes, which mean the same in AT&T's syntax and in Intel's.
template <bool Set>
PMC_DETAIL_INLINE void change_trap_flag() noexcept {
    __asm__ volatile(".byte 0x48, 0x8d, 0x64, 0x24, 0x80\n"          // lea rsp, [rsp - 128]
                     ".byte 0x9c\n"                                  // pushfq
                     ".byte 0x80, 0x64, 0x24, 1, 0xfe\n"             // and byte [rsp + 1], ~1
                     ".byte 0x80, 0x4c, 0x24, 1, %c0\n"              // or byte [rsp + 1], Set
                     ".byte 0x9d\n"                                  // popfq
                     ".byte 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0\n" // lea rsp, [rsp + 128]
                     :
                     : "i"(Set ? 1 : 0)
                     : "cc", "memory");
}

/// Code that the handler has a thread run at full speed, in place of what would trap too often.
/// Each detour has a breakpoint, which brings the handler back. They run on the thread's own
/// registers and stack, so a fault in one reaches the program as it would have.
struct detour_table {
    u8 repeats[4][2][4]; // movsb, movs, stosb, stos; by operand size
    u8 vdso_call[9];
};

[[gnu::noinline]] PMC_DETAIL_BARE const detour_table* detours() noexcept {
    const detour_table* table = nullptr;
    __asm__(".byte 0x48, 0x8d, 0x05, 2, 0, 0, 0\n" // lea rax, [the table]
            ".byte 0xeb, %c1\n"                    // jmp over it
            ".irp opcode, 0xa4, 0xa5, 0xaa, 0xab\n"
            ".byte 0xf3, 0x40, \\opcode, 0xcc, 0xf3, 0x48, \\opcode, 0xcc\n"
            ".endr\n"
            ".byte 0x41, 0x53, 0x41, 0xff, 0xd3\n" // push r11; call r11
            ".byte 0x41, 0x5b, 0xcc, 0xc3"         // pop r11; int3; ret
            : "=a"(table)
            : "i"(sizeof(detour_table)));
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

PMC_DETAIL_BARE instruction_kind kind_of_system_call(const greg_t* registers) noexcept {
    const auto number = static_cast<int>(registers[REG_RAX]);
    if (starts_task(number)) return instruction_kind::starts_task;
    const auto first = static_cast<int>(registers[REG_RDI]);
    const auto* second = reinterpret_cast<const u8*>(registers[REG_RSI]);
    bool takes = false;
    switch (number) {
    case SYS_execve:
    case SYS_execveat: return instruction_kind::starts_task;
    case SYS_rt_sigaction: takes = first == SIGTRAP && second != nullptr; break;
    case SYS_rt_sigprocmask:
        takes = (first == SIG_BLOCK || first == SIG_SETMASK) && second != nullptr &&
                (*second & signal_bit(SIGTRAP)) != 0;
        break;
    case SYS_sigaltstack: takes = registers[REG_RDI] != 0; break;
    default: break;
    }
    return takes ? instruction_kind::takes_trap_signal : instruction_kind::system_call;
}

PMC_DETAIL_BARE bool is_system_call(u64 address) noexcept {
    return value_at<u8>(address) == 0x0f && value_at<u8>(address + 1) == 0x05;
}

/// The kernel demands a signature before the abort handler of a restartable sequence.
PMC_DETAIL_BARE bool follows_abort_signature(const u8* code) noexcept {
    return reinterpret_cast<u64>(code) % 4096 >= 4 && code[-4] == 0x53 && code[-3] == 0x30 &&
           code[-2] == 0x05 && code[-1] == 0x53;
}

/// Reads no byte beyond the instruction, whose page may be the last one mapped.
PMC_DETAIL_BARE next_instruction decode_next(const greg_t* registers) noexcept {
    const auto* const code = reinterpret_cast<const u8*>(registers[REG_RIP]);
    if (follows_abort_signature(code)) return {instruction_kind::sequence_abort, 0, nullptr};
    if (is_system_call(address_of(code))) return {kind_of_system_call(registers), 0, nullptr};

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
