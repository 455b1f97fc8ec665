// The registers of an arm64 thread, and the few things that only an instruction can do.
//
// Translated code has no register of its own. It borrows x16 and x17 by pushing a spill_record.
#pragma once

#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/software/arm64/decoder.hpp>
#include <pmc/detail/software/bare_code.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
#include <sys/auxv.h>
#include <ucontext.h>

// Returns from a signal handler. Unwinders know it by these very instructions, and by its lack of
// unwind data.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_signal_return();
__asm__(
    ".ifndef pmc_v3_signal_return\n"
    ".pushsection .text.pmc_v3_signal_return, \"axG\", @progbits, pmc_v3_signal_return, comdat\n"
    ".weak pmc_v3_signal_return\n"
    ".hidden pmc_v3_signal_return\n"
    ".balign 4\n"
    "nop\n"
    "pmc_v3_signal_return: mov x8, #139\n"
    "svc #0\n"
    ".popsection\n"
    ".endif");

PMC_DETAIL_BEGIN

using a64::flow;
using a64::instruction;
using a64::instruction_size;

inline constexpr u64 system_call_size = instruction_size;
inline constexpr int system_call_pkey_mprotect = 288;
inline constexpr u64 has_sve = u64{1} << 22; // in AT_HWCAP

/// Or a process.
PMC_DETAIL_BARE bool starts_thread(int system_call) noexcept {
    return system_call == SYS_clone || system_call == system_call_clone3;
}

/// Returns the variant of an indirect function for this CPU.
inline u64 call_resolver(u64 resolver) {
    constexpr u64 has_second_argument = u64{1} << 62;
    const u64 features[3] = {sizeof features, ::getauxval(AT_HWCAP), ::getauxval(AT_HWCAP2)};
    return reinterpret_cast<u64 (*)(u64, const u64*)>(resolver)(features[1] | has_second_argument,
                                                                features);
}

/// The translator's returns would not match a guarded control stack. Valgrind replaces functions,
/// so a count there would be of other code.
inline bool cpu_allows_translation() noexcept {
    u64 lacks_control_stack = 0;
    __asm__ volatile("mov x16, #1\n hint #40\n mov %0, x16" // chkfeat, or nop
                     : "=r"(lacks_control_stack)
                     :
                     : "x16");
    return lacks_control_stack != 0 && !runs_under_valgrind();
}

/// In bytes. Only for a CPU that has SVE.
PMC_DETAIL_BARE unsigned scalable_vector_size() noexcept {
    u64 size = 0;
    __asm__ volatile(".inst 0x04bf5030\n mov %0, x16" : "=r"(size) : : "x16"); // rdvl x16, #1
    return static_cast<unsigned>(size);
}

/// How many low bits of its address `dc zva` ignores.
PMC_DETAIL_BARE unsigned zeroed_block_bits() noexcept {
    u64 description = 0;
    __asm__("mrs %0, dczid_el0" : "=r"(description));
    return 2 + static_cast<unsigned>(description % 16);
}

/// Lets every CPU fetch the code that has been written at the distance `to_writable`.
PMC_DETAIL_BARE void synchronise_code(u64 start, u64 end, u64 to_writable) noexcept {
    u64 cache_type = 0;
    __asm__ volatile("mrs %0, ctr_el0" : "=r"(cache_type));
    const u64 data_line = u64{4} << (cache_type >> 16 & 15);
    const u64 code_line = u64{4} << (cache_type & 15);
    for (u64 at = start - start % data_line; at < end; at += data_line)
        __asm__ volatile("dc cvau, %0" : : "r"(at + to_writable) : "memory");
    __asm__ volatile("dsb ish" ::: "memory");
    for (u64 at = start - start % code_line; at < end; at += code_line)
        __asm__ volatile("ic ivau, %0" : : "r"(at) : "memory");
    __asm__ volatile("dsb ish\n isb" ::: "memory");
}

/// True if the thread was running translated. It gives up x17, which the way out then uses.
template <marker Which>
PMC_DETAIL_INLINE bool tell_translator() noexcept {
    u64 heard = 0;
    __asm__ volatile("mov x16, #0\n movz xzr, %1\n mov %0, x16"
                     : "=r"(heard)
                     : "i"((a64::first_marker >> 5 & 0xffff) + static_cast<u32>(Which))
                     : "x16", "x17", "memory");
    return heard != 0;
}

/// Goes through gates::enter, from any place in a function.
PMC_DETAIL_INLINE void enter_translation(u64 gate) noexcept {
    __asm__ volatile("adr x16, 1f\n br %0\n 1:" : : "r"(gate) : "x16", "x17", "memory");
}

/// Assembly code knows its layout. Only the first two fields are always filled in.
struct spill_record {
    u64 x16;
    u64 x17;
    u64 next;     // in the program
    u64 features; // AT_HWCAP
    u64 link;     // a thread_link, or 0
    u64 way_back; // into the code cache, after a system call
    u64 first_argument;
    u64 scratch;
    u64 untouched[8]; // the ABI has no red zone, but Go keeps its frame pointer there
};
static_assert(sizeof(spill_record) == 128);

/// The program's registers while the translator runs. They lie on the thread's stack.
struct saved_registers {
    u64 general[31]; // x16 has the target of an indirect branch, and x17 the number of the exit
    u64 flags;
    spill_record spilled;

    [[nodiscard]] PMC_DETAIL_BARE u64 stack_pointer() const noexcept {
        return address_of(this) + sizeof *this;
    }

    // At a function's entry.
    [[nodiscard]] PMC_DETAIL_BARE u64 first_argument() const noexcept { return general[a64::x0]; }
    [[nodiscard]] PMC_DETAIL_BARE u64 return_address() const noexcept { return general[a64::x30]; }

    [[nodiscard]] PMC_DETAIL_BARE int system_call() const noexcept {
        return static_cast<int>(general[a64::x8]);
    }
    /// Counted from 0.
    [[nodiscard]] PMC_DETAIL_BARE u64 system_call_argument(unsigned number) const noexcept {
        return general[number];
    }
    /// Of a call for which starts_thread() holds.
    [[nodiscard]] PMC_DETAIL_BARE bool starts_process() const noexcept {
        return clones_process(system_call(), general[a64::x0]);
    }
    [[nodiscard]] PMC_DETAIL_BARE long system_call_result() const noexcept {
        return static_cast<long>(general[a64::x0]);
    }

    /// Makes tell_translator() return true.
    PMC_DETAIL_BARE void answer_marker() noexcept { spilled.x16 = 1; }
};

/// The registers that a signal handler has interrupted, and returns to.
class interrupted_registers {
public:
    PMC_DETAIL_BARE explicit interrupted_registers(void* context) noexcept
        : registers_(static_cast<ucontext_t*>(context)->uc_mcontext) {}

    [[nodiscard]] PMC_DETAIL_BARE u64 address() const noexcept { return registers_.pc; }
    PMC_DETAIL_BARE void go_to(u64 address) const noexcept { registers_.pc = address; }
    [[nodiscard]] PMC_DETAIL_BARE static bool single_steps() noexcept { return false; }

    /// Unless `spilled` is 0, the first call pops the spill_record and the second pushes it again.
    PMC_DETAIL_BARE void swap_spilled(unsigned spilled, u64* spills) const noexcept {
        if (spilled == 0) return;
        if (is_popped_) registers_.sp -= sizeof(spill_record);
        auto* const record = reinterpret_cast<u64*>(registers_.sp);
        for (unsigned at = 0; at < 2; ++at) {
            (is_popped_ ? record : spills)[at] = registers_.regs[a64::x16 + at];
            registers_.regs[a64::x16 + at] = (is_popped_ ? spills : record)[at];
        }
        if (!is_popped_) registers_.sp += sizeof(spill_record);
        is_popped_ = !is_popped_;
    }

private:
    mcontext_t& registers_;
    mutable bool is_popped_ = false;
};

PMC_DETAIL_END
#endif
