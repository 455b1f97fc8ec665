// Takes a thread that a signal has interrupted into translated code, so that it notices nothing.
#pragma once

#include <pmc/detail/software/linked_wait.hpp>
#include <pmc/detail/software/x86_64/gates.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

class interrupted_thread {
public:
    /// A handler ends some system calls with EINTR, whatever SA_RESTART says. This sets them up to
    /// begin again. `seen` is where the thread slept a moment ago.
    PMC_DETAIL_BARE interrupted_thread(void* context, const thread_wait& seen) noexcept
        : registers_(static_cast<ucontext_t*>(context)->uc_mcontext.gregs) {
        const bool is_as_seen = seen.number >= 0 && seen.number != SYS_restart_syscall &&
                                seen.return_address == at(REG_RIP) &&
                                seen.stack_pointer == at(REG_RSP);
        leave_earlier_check();
        const u64 call = at(REG_RIP) - system_call_size;
        if (registers_[REG_RAX] != -EINTR || !has_run_system_call(call)) return;
        const long number = is_as_seen ? seen.number : number_loaded_before(call);
        if (number < 0 || number == SYS_close) return;
        registers_[REG_RAX] = number;
        at(REG_RIP) = call;
    }

    /// A system call that begins again is not counted, so a thread that sleeps on adds nothing.
    PMC_DETAIL_BARE bool enter(const gates& ways_in, cache_variables& variables) noexcept {
        const auto number = static_cast<int>(registers_[REG_RAX]);
        const bool restarts = has_run_system_call(at(REG_RIP)) && !starts_thread(number) &&
                              number != SYS_rt_sigreturn && number != SYS_exit;
        variables.program_next = at(REG_RIP) + (restarts ? system_call_size : 0);
        at(REG_RIP) = restarts ? ways_in.system_call : ways_in.entered;
        return true;
    }

private:
    PMC_DETAIL_BARE u64& at(int place) const noexcept {
        return reinterpret_cast<u64&>(registers_[place]);
    }

    /// The instruction leaves its end in rcx.
    [[nodiscard]] PMC_DETAIL_BARE bool has_run_system_call(u64 address) const noexcept {
        return at(REG_RCX) == address + system_call_size && value_at<u16>(address) == 0x050f;
    }

    /// The kernel does not tell a handler the number, but most code has `mov eax, number` there.
    PMC_DETAIL_BARE static long number_loaded_before(u64 call) noexcept {
        constexpr u32 numbers = 1024;
        if (!is_readable(call - 8) || value_at<u8>(call - 5) != 0xb8) return -1;
        return value_at<u32>(call - 4) < numbers ? long{value_at<u32>(call - 4)} : -1;
    }

    /// A thread that sleeps through many checks would otherwise gain a frame with each.
    PMC_DETAIL_BARE void leave_earlier_check() noexcept {
        const bool is_before = is_linked_call(at(REG_RIP));
        if (!is_before && !is_linked_call(at(REG_RIP) - system_call_size)) return;
        auto* const link = reinterpret_cast<thread_link*>(value_at<u64>(at(REG_RSP)));
        if (!free_abandoned_link(*link, at(REG_RIP) - (is_before ? 0 : system_call_size))) return;
        at(REG_RCX) = value_at<u64>(at(REG_RSP) + 8);
        at(REG_RIP) = at(REG_RCX) - (is_before ? system_call_size : 0);
        at(REG_RSP) += red_zone + 16;
    }

    greg_t* registers_;
};

PMC_DETAIL_END
#endif
