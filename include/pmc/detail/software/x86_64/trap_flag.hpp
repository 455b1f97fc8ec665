// The trap flag, which raises SIGTRAP after each instruction: how to set it, what a handler needs
// to know about the instruction that comes next, and how a thread's SIGTRAP reaches that handler.
#pragma once

#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/software/step_source.hpp>
#include <pmc/detail/software/x86_64/machine.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
#include <cstring>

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
    repeated,      // a string instruction, which traps after every element
    system_call,   // the instruction after it may run without a trap in between
    starts_thread, // the new thread or program would inherit the flag without the handler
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
    if (starts_thread(number)) return instruction_kind::starts_thread;
    const auto first = static_cast<int>(registers[REG_RDI]);
    const auto* second = reinterpret_cast<const u8*>(registers[REG_RSI]);
    bool takes = false;
    switch (number) {
    case SYS_execve:
    case SYS_execveat: return instruction_kind::starts_thread;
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

/// A stepper around a translation would count the translator.
PMC_DETAIL_INLINE void end_single_stepping() noexcept { change_trap_flag<false>(); }

/// step_end::running if there is none. A debugger takes every SIGTRAP for its own.
inline step_end obstacle_to_stepping() {
    const std::string status = read_system_file("/proc/thread-self/status");
    const std::string_view tracer = system_field(status, "TracerPid");
    return tracer.empty() || tracer == "0" ? step_end::running : step_end::traced;
}

/// From take() until it dies, this thread's SIGTRAP goes to the listener. That runs on a stack of
/// its own, so it neither adds page faults to the thread's count nor takes any away.
class trap_loan {
public:
    explicit trap_loan(const software_counting& process) noexcept : process_(process) {}
    trap_loan(const trap_loan&) = delete;
    trap_loan& operator=(const trap_loan&) = delete;
    ~trap_loan() {
        if (stack_ == nullptr) return;
        if (was_blocked_) change_signal_mask(SIG_BLOCK, trap);
        process_.return_signals(trap);
        process_.listen(former_listener_);
        take_stack_back();
    }

    [[nodiscard]] bool take(signal_listener* listener) noexcept {
        // The stack comes first: changing it ends any stepping of this thread, which must not be
        // going on while the rest changes.
        if (!lend_stack()) return false;
        former_listener_ = process_.listen(listener);
        const bool granted = process_.borrow_signals(trap);
        was_blocked_ = (change_signal_mask(SIG_UNBLOCK, trap) & trap) != 0;
        return granted;
    }

    PMC_DETAIL_BARE void pass_on(int signal, void* info, void* context) const {
        process_.pass_on(signal, info, context);
    }

private:
    static constexpr u64 trap = signal_bit(SIGTRAP);
    static constexpr size_t stack_size = size_t{256} << 10; // the host's handlers may use it too
    static constexpr size_t stack_in_use = size_t{24} << 10;

    static long change_stack(const stack_t* wanted, stack_t* former) noexcept {
        return bare_system_call(SYS_sigaltstack, address_of(wanted), address_of(former));
    }

    bool lend_stack() noexcept {
        auto* memory = static_cast<char*>(map_memory(stack_size));
        if (memory == nullptr) return false;
        std::memset(memory + stack_size - stack_in_use, 0, stack_in_use);
        const stack_t wanted{memory, 0, stack_size};
        if (change_stack(&wanted, &hosts_stack_) == 0)
            stack_ = memory;
        else
            unmap_memory(memory, stack_size);
        return stack_ != nullptr;
    }

    void take_stack_back() noexcept {
        stack_t current{};
        change_stack(nullptr, &current);
        // A host that has put its own in place may put ours back later, so that one stays mapped.
        if (current.ss_sp == stack_ && change_stack(&hosts_stack_, nullptr) == 0)
            unmap_memory(stack_, stack_size);
    }

    const software_counting& process_;
    signal_listener* former_listener_ = nullptr;
    void* stack_ = nullptr;
    stack_t hosts_stack_{};
    bool was_blocked_ = false;
};

inline bool errors_go_to_terminal() noexcept {
    const errno_guard keep_errno;
    return ::isatty(STDERR_FILENO) != 0;
}

PMC_DETAIL_BARE void write_to_errors(const char* text, size_t size) noexcept {
    bare_system_call(SYS_write, STDERR_FILENO, address_of(text), size);
}

PMC_DETAIL_END
#endif
