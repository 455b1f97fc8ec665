// Borrowing SIGTRAP from the host, and giving it back.
#pragma once

#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/detail/stepping/trap_flag.hpp>

#if PMC_DETAIL_HAS_TRAP_FLAG()
#include <cstring>

PMC_DETAIL_BEGIN

using trap_handler = void (*)(int, siginfo_t*, void*);

/// The kernel's sigaction. The library's call would let a sanitizer wrap the handler in its own.
struct signal_action {
    trap_handler handler;
    u64 flags;
    const void* restorer;
    u64 mask;
};

PMC_DETAIL_UNINSTRUMENTED long change_trap_action(const signal_action* wanted,
                                                  signal_action* former) noexcept {
    return bare_system_call(SYS_rt_sigaction, SIGTRAP, reinterpret_cast<u64>(wanted),
                            reinterpret_cast<u64>(former), sizeof(u64));
}

/// Returns the former mask.
PMC_DETAIL_UNINSTRUMENTED u64 change_signal_mask(int how, u64 signals) noexcept {
    u64 former = 0;
    bare_system_call(SYS_rt_sigprocmask, static_cast<u64>(how), reinterpret_cast<u64>(&signals),
                     reinterpret_cast<u64>(&former), sizeof(u64));
    return former;
}

/// While it lives, this thread's SIGTRAP goes to the handler. That has a stack of its own, so it
/// takes no page faults and spares the thread none.
class trap_loan {
public:
    explicit trap_loan(trap_handler handler) noexcept : handler_(handler) {
        // The stack comes first: changing it ends any stepping of this thread, which must not be
        // going on while the rest changes.
        if (!lend_stack()) return;
        granted_ = install();
        was_blocked_ = (change_signal_mask(SIG_UNBLOCK, trap_signal_bit) & trap_signal_bit) != 0;
    }
    trap_loan(const trap_loan&) = delete;
    trap_loan& operator=(const trap_loan&) = delete;
    ~trap_loan() {
        if (was_blocked_) change_signal_mask(SIG_BLOCK, trap_signal_bit);
        if (granted_) uninstall();
        if (stack_ != nullptr) take_stack_back();
    }

    [[nodiscard]] bool granted() const noexcept { return granted_; }

    /// Does with a SIGTRAP what the host would have done.
    PMC_DETAIL_UNINSTRUMENTED static void pass_on(siginfo_t* info, ucontext_t* context) noexcept {
        constexpr u64 by_default = 0;
        constexpr u64 ignored = 1;
        const auto handler = reinterpret_cast<u64>(hosts.handler);
        if (handler == by_default) {
            change_trap_action(&hosts, nullptr);
            bare_system_call(SYS_tkill, static_cast<u64>(bare_system_call(SYS_gettid)), SIGTRAP);
        } else if (handler != ignored) {
            const u64 blocked = *reinterpret_cast<const u64*>(&context->uc_sigmask);
            change_signal_mask(SIG_SETMASK, blocked | hosts.mask | trap_signal_bit);
            hosts.handler(SIGTRAP, info, context);
        }
    }

private:
    static constexpr size_t stack_size = size_t{256} << 10; // the host's handlers may use it too
    static constexpr size_t stack_in_use = size_t{24} << 10;

    static inline signal_action hosts{};
    static inline int loans = 0;
    static inline bool changing = false;

    struct change_lock {
        change_lock() noexcept {
            while (exchange(changing, true)) yield_thread();
        }
        ~change_lock() { store_release(changing, false); }
    };

    static long change_stack(const stack_t* wanted, stack_t* former) noexcept {
        return bare_system_call(SYS_sigaltstack, reinterpret_cast<u64>(wanted),
                                reinterpret_cast<u64>(former));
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

    bool install() noexcept {
        constexpr u64 has_restorer = 0x04000000;
        // A wild jump faults when the handler reads the instruction, and the host should hear.
        constexpr u64 faults = u64{1} << (SIGSEGV - 1) | u64{1} << (SIGBUS - 1);
        const signal_action wanted{handler_, SA_SIGINFO | SA_ONSTACK | SA_RESTART | has_restorer,
                                   detours()->signal_return, ~faults};
        const change_lock locked;
        signal_action current{};
        if (change_trap_action(nullptr, &current) != 0) return false;
        if (current.handler != handler_) hosts = current;
        if (change_trap_action(&wanted, nullptr) != 0) return false;
        ++loans;
        return true;
    }

    void uninstall() noexcept {
        const change_lock locked;
        signal_action current{};
        change_trap_action(nullptr, &current);
        if (--loans == 0 && current.handler == handler_) change_trap_action(&hosts, nullptr);
    }

    trap_handler handler_;
    void* stack_ = nullptr;
    stack_t hosts_stack_{};
    bool granted_ = false;
    bool was_blocked_ = false;
};

/// A debugger takes every SIGTRAP for its own.
inline bool is_traced() {
    const std::string status = read_system_file("/proc/thread-self/status");
    const std::string_view tracer = system_field(status, "TracerPid");
    return !tracer.empty() && tracer != "0";
}

inline bool errors_go_to_terminal() noexcept {
    const errno_guard keep_errno;
    return ::isatty(STDERR_FILENO) != 0;
}

PMC_DETAIL_UNINSTRUMENTED void write_to_errors(const char* text, size_t size) noexcept {
    bare_system_call(SYS_write, STDERR_FILENO, reinterpret_cast<u64>(text), size);
}

PMC_DETAIL_END
#endif
