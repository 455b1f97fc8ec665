// What a thread needs before it can be single-stepped.
#pragma once

#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/software/other_releases.hpp>
#include <pmc/detail/software/shared_counting.hpp>
#include <pmc/detail/software/trap_flag.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <cstring>

PMC_DETAIL_BEGIN

/// step_end::running if there is none. A debugger takes every SIGTRAP for its own.
inline step_end obstacle_to_stepping() {
    const std::string status = read_system_file("/proc/thread-self/status");
    const std::string_view tracer = system_field(status, "TracerPid");
    if (!tracer.empty() && tracer != "0") return step_end::traced;
    return other_release_may_step() ? step_end::other_release : step_end::running;
}

/// From take() until it dies, this thread's SIGTRAP goes to the listener. That runs on a stack of
/// its own, so it neither adds page faults to the thread's count nor takes any away.
class trap_loan {
public:
    trap_loan() noexcept = default;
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

    const software_counting& process_ = shared_counting();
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
