// The ground rules for code that runs between any two instructions of the program, as the trap
// handler and the translator do. It may interrupt the allocator, the dynamic linker or a sanitizer,
// so it calls none of them, nor any function that a sanitizer may have instrumented. That rules out
// the standard library, and lambdas.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if PMC_DETAIL_HAS_PERF() && defined(__x86_64__) && defined(__LP64__)
#define PMC_DETAIL_COUNTS_IN_SOFTWARE() 1
#else
#define PMC_DETAIL_COUNTS_IN_SOFTWARE() 0
#endif

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <sys/syscall.h>

PMC_DETAIL_BEGIN

/// The bytes below the stack pointer that a function may use without moving it.
inline constexpr int red_zone = 128;
inline constexpr u64 trap_flag = 0x100;
inline constexpr int system_call_clone3 = 435;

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

/// A system call that leaves errno alone. It returns minus the error number on failure.
PMC_DETAIL_BARE long bare_system_call(long number, u64 first = 0, u64 second = 0, u64 third = 0,
                                      u64 fourth = 0, u64 fifth = 0, u64 sixth = 0) noexcept {
    register u64 in_r10 __asm__("r10") = fourth;
    register u64 in_r8 __asm__("r8") = fifth;
    register u64 in_r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(in_r10), "r"(in_r8), "r"(in_r9)
                     : "rcx", "r11", "memory");
    return number;
}

PMC_DETAIL_BARE bool starts_task(int system_call) noexcept {
    return system_call == SYS_clone || system_call == system_call_clone3 ||
           system_call == SYS_fork || system_call == SYS_vfork;
}

PMC_DETAIL_END
#endif
