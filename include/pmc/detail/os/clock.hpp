// The cheapest monotonic clock that can be trusted.
#pragma once

#include <pmc/detail/base/atomics.hpp>
#include <pmc/detail/os/input_file.hpp>

#include <cstring>
#include <ctime>

#if PMC_DETAIL_HAS_PERF()
#include <sys/prctl.h>
#else
#include <chrono>
#endif

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
inline u64 nanoseconds_of(const timespec& time) noexcept {
    return static_cast<u64>(time.tv_sec) * 1'000'000'000 + static_cast<u64>(time.tv_nsec);
}

/// 0 if there is no such clock.
inline u64 read_system_clock(clockid_t which) noexcept {
    timespec now{};
    ::clock_gettime(which, &now);
    return nanoseconds_of(now);
}

inline u64 calendar_nanoseconds() noexcept { return read_system_clock(CLOCK_REALTIME); }

/// How the kernel numbers CPU clocks. pthread_getcpuclockid would need a pthread_t.
inline clockid_t cpu_clock_of(int id, bool is_process = false) noexcept {
    return static_cast<clockid_t>(~static_cast<unsigned>(id) << 3 | (is_process ? 2U : 6U));
}
#else
inline u64 calendar_nanoseconds() noexcept { return 0; }
#endif

/// Set-up neither allocates nor locks, so the first use may be in a signal handler.
class wall_clock {
public:
    wall_clock() noexcept {
#if PMC_DETAIL_ARM64()
        u64 frequency = 0;
        __asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
        rate_ = multiply_divide(1'000'000'000, one_to_one, frequency);
#elif PMC_DETAIL_X86()
        const errno_guard keep_errno;
        int permission = PR_TSC_ENABLE;
        ::prctl(PR_GET_TSC, &permission, 0UL, 0UL, 0UL);
        if (permission != PR_TSC_ENABLE) {
            way_ = way::system_call; // the vDSO would execute rdtsc too
            return;
        }
        if (load(tsc_rate) == 0) replace_if(tsc_rate, 0, measure_tsc_rate());
        if (load(tsc_rate) == untrusted) return;
        way_ = way::cycles;
        rate_ = load(tsc_rate);
#endif
    }

    [[nodiscard]] PMC_DETAIL_INLINE u64 ticks() const noexcept {
        if (PMC_DETAIL_ARM64() || !PMC_DETAIL_UNLIKELY(way_ != way::cycles))
            return read_cycle_clock();
        return ask_system();
    }

    [[nodiscard]] PMC_DETAIL_INLINE u64 nanoseconds(u64 ticks) const noexcept {
        return multiply_shift(ticks, rate_, 32);
    }

    [[nodiscard]] PMC_DETAIL_INLINE u64 now() const noexcept { return nanoseconds(ticks()); }

    /// CLOCK_MONOTONIC, on which the kernel dates records.
    [[nodiscard]] u64 monotonic() const noexcept { return ask_system(); }

    /// Whether ticks() is read_cycle_clock().
    [[nodiscard]] bool ticks_are_cycles() const noexcept {
        return PMC_DETAIL_ARM64() || way_ == way::cycles;
    }
    [[nodiscard]] bool may_read_cycles() const noexcept { return way_ != way::system_call; }

private:
    enum class way : u8 { cycles, library, system_call };
    static constexpr u64 one_to_one = u64{1} << 32;
    static constexpr u64 untrusted = 1;

    [[nodiscard]] PMC_DETAIL_NOINLINE u64 ask_system() const noexcept {
#if PMC_DETAIL_X86()
        if (way_ == way::system_call) {
            timespec time{};
            ::syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
            return nanoseconds_of(time);
        }
#endif
#if PMC_DETAIL_HAS_PERF()
        return read_system_clock(CLOCK_MONOTONIC);
#else
        const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
        return static_cast<u64>(time.count());
#endif
    }

#if PMC_DETAIL_X86()
    /// The kernel takes the TSC off this list once it has seen it drift or differ between CPUs.
    static bool kernel_trusts_tsc() noexcept {
        char names[256] = " ";
        input_file{"/sys/devices/system/clocksource/clocksource0/available_clocksource"}.read(
            names + 1, sizeof names - 2);
        return std::strstr(names, " tsc ") != nullptr;
    }

    struct moment {
        u64 cycles;
        u64 nanoseconds;
    };

    /// Both clocks at one moment: the quickest of a few tries, in case an interrupt falls into one.
    static moment read_both_clocks() noexcept {
        moment best{};
        u64 tightest = largest_u64;
        for (int attempt = 0; attempt < 8; ++attempt) {
            fence_instructions();
            const u64 before = read_cycle_clock();
            const u64 nanoseconds = read_system_clock(CLOCK_MONOTONIC_RAW);
            fence_instructions();
            const u64 width = read_cycle_clock() - before;
            if (width >= tightest) continue;
            best = {before + width / 2, nanoseconds};
            tightest = width;
        }
        return best;
    }

    static u64 measure_tsc_rate() noexcept {
        if (!kernel_trusts_tsc()) return untrusted;
        const moment start = read_both_clocks();
        moment end = start;
        // Bounded by cycles, in case the system clock is faked and stands still.
        while (end.cycles - start.cycles < 1'000'000) end = read_both_clocks();
        if (end.nanoseconds == start.nanoseconds) return untrusted;
        return multiply_divide(end.nanoseconds - start.nanoseconds, one_to_one,
                               end.cycles - start.cycles);
    }

    static inline u64 tsc_rate = 0;
#endif

    u64 rate_ = one_to_one; // nanoseconds a tick, x 2^32
    way way_ = way::library;
};

PMC_DETAIL_END
