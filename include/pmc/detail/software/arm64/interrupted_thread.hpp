// Takes a thread that a signal has interrupted into translated code, so that it notices nothing.
#pragma once

#include <pmc/detail/software/arm64/gates.hpp>
#include <pmc/detail/software/linked_wait.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

class interrupted_thread {
public:
    /// A handler ends some system calls with EINTR, whatever SA_RESTART says. This sets them up to
    /// begin again, if their first argument is known: the result has taken its register. `seen` is
    /// where the thread slept a moment ago.
    PMC_DETAIL_BARE interrupted_thread(void* context, const thread_wait& seen) noexcept
        : registers_(static_cast<ucontext_t*>(context)->uc_mcontext) {
        const u64* first_argument = is_as_seen(seen) ? &seen.arguments[0] : nullptr;
        if (const spill_record* const earlier = leave_earlier_check())
            first_argument = &earlier->first_argument;
        if (first_argument == nullptr || static_cast<long>(registers_.regs[a64::x0]) != -EINTR ||
            !is_system_call(registers_.pc - system_call_size) || number() == SYS_close)
            return;
        registers_.regs[a64::x0] = *first_argument;
        registers_.pc -= system_call_size;
    }

    /// False if the thread cannot be translated from here. A system call that begins again is not
    /// counted, so a thread that sleeps on adds nothing.
    PMC_DETAIL_BARE bool enter(const gates& ways_in, cache_variables& variables) noexcept {
        if (is_streaming()) return false;
        const bool restarts = is_system_call(registers_.pc) && can_restart_unseen(number());
        variables.program_next = registers_.pc + (restarts ? system_call_size : 0);
        registers_.pc = restarts ? ways_in.system_call : ways_in.entered;
        return true;
    }

private:
    [[nodiscard]] PMC_DETAIL_BARE int number() const noexcept {
        return static_cast<int>(registers_.regs[a64::x8]);
    }

    PMC_DETAIL_BARE static bool can_restart_unseen(int number) noexcept {
        return !starts_thread(number) && number != SYS_rt_sigreturn && number != SYS_exit;
    }

    PMC_DETAIL_BARE static bool is_system_call(u64 address) noexcept {
        return is_readable(address & ~u64{7}) &&
               flow_of(instruction{address, value_at<u32>(address)}) == flow::system_call;
    }

    [[nodiscard]] PMC_DETAIL_BARE bool is_as_seen(const thread_wait& seen) const noexcept {
        for (unsigned at = 1; at < 6; ++at)
            if (seen.arguments[at] != registers_.regs[at]) return false;
        return seen.number == number() && seen.number != SYS_restart_syscall &&
               seen.return_address == registers_.pc && seen.stack_pointer == registers_.sp;
    }

    /// Whether SME's streaming mode is on, by the frame's records. See asm/sigcontext.h.
    [[nodiscard]] PMC_DETAIL_BARE bool is_streaming() const noexcept {
        constexpr u32 extra_context = 0x45585401;
        constexpr u32 sve_context = 0x53564501;
        u64 record = address_of(registers_.__reserved);
        for (u32 kind = 0; (kind = value_at<u32>(record)) != 0;) {
            if (kind == sve_context) return value_at<u16>(record + 10) % 2 != 0;
            record = kind == extra_context ? value_at<u64>(record + 8)
                                           : record + value_at<u32>(record + 4);
        }
        return false;
    }

    /// A thread that sleeps through many checks would otherwise gain a frame with each. Returns the
    /// record that it has popped, if any.
    PMC_DETAIL_BARE const spill_record* leave_earlier_check() noexcept {
        const bool is_before = is_linked_call(registers_.pc);
        const u64 wait = registers_.pc - (is_before ? 0 : system_call_size);
        if (!is_linked_call(wait)) return nullptr;
        const auto* const record = reinterpret_cast<const spill_record*>(registers_.sp);
        if (!free_abandoned_link(*reinterpret_cast<thread_link*>(record->link), wait))
            return nullptr;
        registers_.regs[a64::x16] = record->x16;
        registers_.regs[a64::x17] = record->x17;
        registers_.pc = record->next - (is_before ? system_call_size : 0);
        registers_.sp += sizeof *record;
        return is_before ? nullptr : record;
    }

    mcontext_t& registers_;
};

PMC_DETAIL_END
#endif
