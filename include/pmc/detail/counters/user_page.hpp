// Reading hardware counters through their user pages, with no system call.
#pragma once

#include <pmc/detail/base/unroll.hpp>
#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/os/perf_abi.hpp>

PMC_DETAIL_BEGIN

/// After a context switch, a reader refreshes what it knows of the pages ("catches up"), and starts
/// again if another switch comes meanwhile. This limit ends that under a debugger, where every
/// instruction is a switch.
inline constexpr unsigned max_catch_ups = 32;

/// Whether the page can ever offer a register. That is settled when the event is opened.
inline bool allows_user_reads(const abi::user_page& page) noexcept {
    return (load(page.capabilities) & abi::cap_user_rdpmc) != 0 && load(page.pmc_width) != 0;
}

/// Locks only grow, so their sum stands still exactly while all of them do. The leader's alone
/// would not do: a member's page changes by itself when it overflows or is moved.
template <size_t Size = any_size>
PMC_DETAIL_INLINE u32 sum_of_locks(const abi::user_page* const* pages, size_t size) noexcept {
    u32 sum = 0;
    for_each_index<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA { sum += load(pages[at]->lock); });
    return sum;
}

/// The kernel is rewriting a page while its lock is odd.
inline bool is_being_written(const abi::user_page* const* pages, size_t size) noexcept {
    u32 any_bits = 0;
    for (size_t at = 0; at < size; ++at) any_bits |= load(pages[at]->lock);
    return (any_bits & 1) != 0;
}

/// Hands each member's count to `keep(member, count)`, and reads the clock. False if a member has
/// no register now. The counts hold only if the locks stood still from before to after.
/// `unused` has each register's unused bits, which are settled when the event is opened.
template <size_t Size, bool (*MayRead)(u64) = is_register, class Keep>
PMC_DETAIL_INLINE bool read_members(const abi::user_page* const* pages, size_t size,
                                    const u64* unused, const wall_clock& clock, u64& ticks,
                                    const Keep& keep) noexcept {
    fence_instructions();
    const bool has_registers = for_all_indexes<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA {
        const abi::user_page& page = *pages[at];
        const u64 number = as_loaded(page.index) - 1;
        if (PMC_DETAIL_UNLIKELY(!MayRead(number))) return false;
        const u64 raw = read_register(number);
        keep(at, sign_extend(raw, unused[at]) + page.offset);
        return true;
    });
    if (!has_registers) return false;
    ticks = clock.ticks();
    fence_instructions();
    return true;
}

/// Nanoseconds since the kernel wrote the page's times. Needs cap_user_time.
inline u64 age_of_times(const abi::user_page& page, u64 cycles) noexcept {
    if ((load(page.capabilities) & abi::cap_user_time_short) != 0) {
        const u64 base = load(page.time_cycles);
        cycles = base + ((cycles - base) & load(page.time_mask));
    }
    return load(page.time_offset) +
           multiply_shift(cycles, load(page.time_mult), load(page.time_shift) & 63U);
}

PMC_DETAIL_END
