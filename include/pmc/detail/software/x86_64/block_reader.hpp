// Reads a block of the program, and recognises the sequences of instructions that need care.
#pragma once

#include <pmc/detail/os/thread_context.hpp>
#include <pmc/detail/software/code_cache.hpp>
#include <pmc/detail/software/code_regions.hpp>
#include <pmc/detail/software/x86_64/operands.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

// The procedure linkage table (PLT).

/// The instruction that may begin a function or a PLT entry, and does nothing.
inline constexpr u32 endbr64 = 0xfa1e0ff3;

/// Recognises the half of a PLT entry that runs only once: `push index; jmp first_entry`.
/// mold has one for all entries: `endbr64; push r11; push [rip + distance]; jmp [rip + distance]`.
/// `readable` bytes can be read at the address.
PMC_DETAIL_BARE bool binds_lazily(u64 address, u64 readable) noexcept {
    constexpr u64 plt_entry_size = 16;
    constexpr u64 mold_start = 0x35ff'5341'fa1e'0ff3;
    if (address % plt_entry_size == 0 && readable >= plt_entry_size &&
        value_at<u64>(address) == mold_start && value_at<u16>(address + 12) == 0x25ff)
        return true;
    const u64 entry_end = (address | (plt_entry_size - 1)) + 1;
    if (entry_end - address < 10 || entry_end - address > readable) return false;
    const u64 push = value_at<u32>(address) == endbr64 ? address + 4 : address;
    if (entry_end - push < 10 || value_at<u8>(push) != 0x68) return false;
    const u64 jump = value_at<u8>(push + 5) == 0xf2 ? push + 6 : push + 5;
    if (entry_end - jump < 5 || value_at<u8>(jump) != 0xe9) return false;
    const u64 target = jump + 5 + static_cast<u64>(value_at<std::int32_t>(jump + 1));
    return target < address && target % plt_entry_size == 0 &&
           value_at<u16>(target) == 0x35ff; // push [rip + distance]
}

// Restartable sequences: see code_regions.hpp.

inline constexpr u64 rseq_field = 8; // rseq_cs

PMC_DETAIL_BARE bool stores_64_bits(const instruction& code) noexcept {
    return code.map == 0 && (code.opcode == 0x89 || code.opcode == 0xc7) && code.is_wide() &&
           code.has_memory_operand() && !code.is_rip_relative();
}

/// Whether a store deserves a look at its registers: it is thread-local, or has the field's offset,
/// or stores the constant address that the instruction before it has loaded.
PMC_DETAIL_BARE bool may_arm_sequence(const instruction& code, const instruction& before) noexcept {
    if (!stores_64_bits(code)) return false;
    const memory_operand operand{code};
    const bool on_stack = operand.base == rsp && operand.index == memory_operand::none;
    const bool follows_address = before.map == 0 && before.opcode == 0x8d &&
                                 before.is_rip_relative() && before.full_reg() == code.full_reg();
    return code.segment != 0 ||
           (!on_stack && (follows_address || operand.displacement == int{rseq_field}));
}

PMC_DETAIL_BARE u64 address_stored_to(const instruction& code,
                                      const saved_registers& registers) noexcept {
    const memory_operand operand{code};
    u64 address = static_cast<u64>(operand.displacement);
    if (code.segment == 0x64) address += read_thread_register();
    if (operand.base != memory_operand::none) address += registers.value_of(operand.base);
    if (operand.index != memory_operand::none)
        address += registers.value_of(operand.index) << operand.scale_bits;
    return address;
}

/// For an instruction that is about to run with these registers.
PMC_DETAIL_BARE bool arms_sequence(const instruction& code,
                                   const saved_registers& registers) noexcept {
    constexpr u64 thread_local_reach = 16 << 20;
    constexpr u64 code_reach = 1 << 20;
    if (!stores_64_bits(code)) return false;
    const u64 field = address_stored_to(code, registers);
    const u64 descriptor = code.opcode == 0x89
                               ? registers.value_of(code.full_reg())
                               : static_cast<u64>(value_at<std::int32_t>(code.end() - 4));
    return field % rseq_alignment == rseq_field &&
           field - read_thread_register() + thread_local_reach <= 2 * thread_local_reach &&
           describes_sequence(descriptor, code.address, code_reach);
}

/// Decoded instructions, of which only the last may branch.
struct source_block {
    instruction instructions[code_cache::longest_block];
    unsigned size;
    flow ends_with;
    bool may_change;
    bool is_counted;
    bool flags_are_dead; // after its end

    /// A block ends before what cannot be translated, so that is refused only when it is reached.
    /// Returns step_end::running, or the cause of the refusal.
    PMC_DETAIL_BARE step_end read(u64 address, const code_region& region,
                                  const saved_registers& now) noexcept {
        const unsigned most = region.kind == mutability::writable ? 1 : code_cache::longest_block;
        size = 0;
        ends_with = flow::onward;
        step_end refusal = step_end::unknown_code;
        may_change = region.kind != mutability::fixed;
        while (size < most && ends_with == flow::onward && address < region.end) {
            instruction& next = instructions[size];
            const bool known = decoder::decode(address, region.readable_end - address, next);
            const flow kind = known ? flow_of(next) : flow::untranslatable;
            refusal = kind == flow::breakpoint ? step_end::foreign_trap : step_end::unknown_code;
            if (kind >= flow::breakpoint) break;
            // The registers are known only at a block's first instruction.
            refusal = step_end::restartable_sequence;
            if (size == 0 ? arms_sequence(next, now) : may_arm_sequence(next, (&next)[-1])) break;
            ++size;
            ends_with = kind;
            address = next.end();
        }
        if (address > region.end) may_change = true;
        flags_are_dead = size != 0 && !may_change && flags_die_in(region);
        return size != 0 ? step_end::running : refusal;
    }

private:
    [[nodiscard]] PMC_DETAIL_BARE bool flags_die_in(const code_region& region) const noexcept {
        const instruction& last = instructions[size - 1];
        const flow kind = ends_with;
        if (kind != flow::onward && kind != flow::jump && kind != flow::call) return false;
        const u64 next = kind == flow::onward ? last.end() : target_of(last);
        return next >= region.start && ignores_flags(next, region.end);
    }
};

PMC_DETAIL_END
#endif
