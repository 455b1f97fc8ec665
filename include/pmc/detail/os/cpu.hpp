// The CPU's own instructions: counter registers, the cycle clock, and choices without a branch.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if PMC_DETAIL_HAS_PERF() && defined(__x86_64__)
#define PMC_DETAIL_X86() 1
#else
#define PMC_DETAIL_X86() 0
#endif
#if PMC_DETAIL_HAS_PERF() && defined(__aarch64__)
#define PMC_DETAIL_ARM64() 1
#else
#define PMC_DETAIL_ARM64() 0
#endif

PMC_DETAIL_BEGIN

inline constexpr bool has_counter_registers = PMC_DETAIL_X86() || PMC_DETAIL_ARM64();

/// The bit of config1 that asks for user access to an event's register.
inline constexpr u64 user_access_request = PMC_DETAIL_ARM64() ? 2 : 0;

/// Whether read_register() knows this register: a page's `index` less one.
constexpr bool is_register(u64 number) noexcept {
    return number < (PMC_DETAIL_ARM64() ? 32 : ~u32{0});
}

/// Whether every core type of Intel's hybrid CPUs has this register: general counters 0 to 5 and
/// fixed counters 0 to 2. Reading any other would fault just after a migration to an E-core.
constexpr bool is_on_all_intel_cores(u64 number) noexcept {
    constexpr u64 first_fixed = u64{1} << 30;
    return number < 6 || number - first_fixed < 3;
}

constexpr u64 unused_bits(u64 width) noexcept { return (0 - width) & 63; }

/// A counter is loaded with a negative value, and the bits above its width may hold anything.
PMC_DETAIL_INLINE u64 sign_extend(u64 raw, u64 unused) noexcept {
    return static_cast<u64>(static_cast<i64>(raw << unused) >> unused);
}

/// Keeps a value in one register: the compiler will not load it or work it out again.
PMC_DETAIL_INLINE u64 as_loaded(u64 value) noexcept {
#if PMC_DETAIL_X86() || PMC_DETAIL_ARM64()
    __asm__("" : "+r"(value));
#endif
    return value;
}

/// Keeps earlier instructions before this point and later ones after it.
PMC_DETAIL_INLINE void fence_instructions() noexcept {
#if PMC_DETAIL_X86()
    __asm__ volatile("lfence" ::: "memory");
#elif PMC_DETAIL_ARM64()
    __asm__ volatile("isb" ::: "memory");
#endif
}

/// Faults unless a user page has just offered this register.
PMC_DETAIL_INLINE u64 read_register([[maybe_unused]] u64 number) noexcept {
    u64 value = 0;
#if PMC_DETAIL_X86()
    u64 high = 0;
    __asm__ volatile("rdpmc" : "=a"(value), "=d"(high) : "c"(number) : "memory");
    value |= high << 32;
#elif PMC_DETAIL_ARM64()
    // mrs takes its register as an immediate, so jump into a table. Each entry costs the same.
#if defined(__ARM_FEATURE_BTI_DEFAULT)
#define PMC_DETAIL_ENTRY(name) "hint #36\n mrs %0, " name "\n b 2f\n nop\n"
#define PMC_DETAIL_ENTRY_SHIFT "4"
#else
#define PMC_DETAIL_ENTRY(name) "mrs %0, " name "\n b 2f\n"
#define PMC_DETAIL_ENTRY_SHIFT "3"
#endif
#define PMC_DETAIL_COUNTER(digits) PMC_DETAIL_ENTRY("pmevcntr" digits "_el0")
#define PMC_DETAIL_FIVE(tens, a, b, c, d, e)                                                       \
    PMC_DETAIL_COUNTER(tens #a)                                                                    \
    PMC_DETAIL_COUNTER(tens #b)                                                                    \
    PMC_DETAIL_COUNTER(tens #c) PMC_DETAIL_COUNTER(tens #d) PMC_DETAIL_COUNTER(tens #e)
#define PMC_DETAIL_TEN(tens)                                                                       \
    PMC_DETAIL_FIVE(tens, 0, 1, 2, 3, 4) PMC_DETAIL_FIVE(tens, 5, 6, 7, 8, 9)
    // clang-format off
    __asm__ volatile("adr %0, 1f\n add %0, %0, %1, lsl #" PMC_DETAIL_ENTRY_SHIFT "\n br %0\n 1:"
                     PMC_DETAIL_TEN("") PMC_DETAIL_TEN("1") PMC_DETAIL_TEN("2")
                     PMC_DETAIL_COUNTER("30") PMC_DETAIL_ENTRY("pmccntr_el0") "2:"
                     : "=&r"(value) : "r"(number) : "memory");
    // clang-format on
#undef PMC_DETAIL_TEN
#undef PMC_DETAIL_FIVE
#undef PMC_DETAIL_COUNTER
#undef PMC_DETAIL_ENTRY_SHIFT
#undef PMC_DETAIL_ENTRY
#endif
    return value;
}

/// The TSC or the generic timer, unfenced. A user page's time fields are in these cycles.
PMC_DETAIL_INLINE u64 read_cycle_clock() noexcept {
    u64 value = 0;
#if PMC_DETAIL_X86()
    u64 high = 0;
    __asm__ volatile("rdtsc" : "=a"(value), "=d"(high) : : "memory");
    value |= high << 32;
#elif PMC_DETAIL_ARM64()
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value) : : "memory");
#endif
    return value;
}

/// The return address of the running function whose frame is at `stack`, or 0 where it has no
/// fixed place. It tells a function from an earlier one at the same depth.
PMC_DETAIL_INLINE std::uintptr_t caller_of([[maybe_unused]] std::uintptr_t stack) noexcept {
    std::uintptr_t caller = 0;
#if PMC_DETAIL_X86()
    __asm__ volatile("mov {-8(%1), %0|%0, [%1 - 8]}" : "=r"(caller) : "r"(stack));
#endif
    return caller;
}

/// The larger of two wrapped differences, either of which may stand for a negative number.
/// Left alone, compilers would branch, and a scope's cost can be subtracted only if it never
/// varies.
PMC_DETAIL_INLINE u64 signed_max(u64 first, u64 second) noexcept {
#if PMC_DETAIL_X86()
    __asm__("cmp {%1, %0|%0, %1}\n cmovl {%1, %0|%0, %1}" : "+r"(first) : "r"(second) : "cc");
    return first;
#elif PMC_DETAIL_ARM64()
    __asm__("cmp %0, %1\n csel %0, %1, %0, lt" : "+r"(first) : "r"(second) : "cc");
    return first;
#else
    return static_cast<i64>(first) < static_cast<i64>(second) ? second : first;
#endif
}

/// Valgrind passes perf's system calls through, but cannot execute a counter register read. This
/// asks by its client request: rotations that change nothing on a real CPU.
inline bool runs_under_valgrind() noexcept {
    [[maybe_unused]] const u64 request[6] = {0x1001}; // RUNNING_ON_VALGRIND
    u64 answer = 0;
#if PMC_DETAIL_X86()
    __asm__ volatile("{rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi"
                     "|rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51}\n"
                     ".byte 0x48, 0x87, 0xdb" // xchg rbx, rbx
                     : "+d"(answer)
                     : "a"(request)
                     : "cc", "memory");
#elif PMC_DETAIL_ARM64()
    __asm__ volatile("mov x3, #0\n mov x4, %1\n"
                     "ror x12, x12, #3\n ror x12, x12, #13\n ror x12, x12, #51\n"
                     "ror x12, x12, #61\n orr x10, x10, x10\n mov %0, x3"
                     : "=r"(answer)
                     : "r"(request)
                     : "x3", "x4", "memory");
#endif
    return answer != 0;
}

PMC_DETAIL_END
