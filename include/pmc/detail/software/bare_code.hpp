// The ground rules for code that runs between any two instructions of the program, as the trap
// handler and the translator do. It may interrupt the allocator, the dynamic linker or a sanitizer,
// so it calls none of them, nor any function that a sanitizer may have instrumented. That rules out
// the standard library, and lambdas. Such code is marked PMC_DETAIL_BARE.
#pragma once

#include <pmc/detail/abi/software_counting.hpp>
#include <pmc/detail/os/kernel.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>

#define PMC_DETAIL_BARE_INLINE __attribute__((always_inline)) PMC_DETAIL_BARE

PMC_DETAIL_BEGIN

PMC_DETAIL_BARE u64 address_of(const volatile void* pointer) noexcept {
    return reinterpret_cast<u64>(pointer);
}

/// Reads a value at any alignment.
template <class Value>
PMC_DETAIL_BARE Value value_at(u64 address) noexcept {
    struct __attribute__((packed, may_alias)) unaligned {
        Value value;
    };
    return reinterpret_cast<const unaligned*>(address)->value;
}

/// rt_sigprocmask reads its argument before it finds that the operation is nonsense.
PMC_DETAIL_BARE bool is_readable(u64 address) noexcept {
    return bare_system_call(SYS_rt_sigprocmask, largest_u64, address, 0, sizeof(u64)) == -EINVAL;
}

inline constexpr int system_call_clone3 = 435;

/// Whether clone or clone3 with this first argument starts a process, and not a thread.
PMC_DETAIL_BARE bool clones_process(int system_call, u64 first) noexcept {
    constexpr u64 clone_thread = 0x10000;
    if (system_call != SYS_clone && !is_readable(first)) return true;
    return ((system_call == SYS_clone ? first : value_at<u64>(first)) & clone_thread) == 0;
}

PMC_DETAIL_BARE constexpr u64 signal_bit(int signal) noexcept { return u64{1} << (signal - 1); }

/// What an instruction may raise, and a handler may want the address of.
inline constexpr u64 fault_signals =
    signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGFPE) | signal_bit(SIGILL);

/// Returns the former mask.
PMC_DETAIL_BARE u64 change_signal_mask(int how, u64 set) noexcept {
    u64 former = 0;
    bare_system_call(SYS_rt_sigprocmask, static_cast<u64>(how), address_of(&set),
                     address_of(&former), sizeof set);
    return former;
}

/// How pmc's code speaks to a translator that may be running it. A marker is an instruction that
/// does nothing on the CPU, so it works between modules and costs nothing when no one listens.
enum class marker : u8 {
    probe,      // changes nothing
    pause,      // the thread goes on untranslated, until it enters the translator again
    nest,       // another measurement begins, which ends this one
    read_model, // brings the model's events in the running totals up to date
};

PMC_DETAIL_END
#endif
