// Recognises the start of a restartable sequence (rseq). The kernel restarts one only at its own
// addresses, so a translated copy would lose the protection that tcmalloc's lists depend on.
//
// A sequence is armed by storing the address of its descriptor in the thread's `struct rseq`.
#pragma once

#include <pmc/detail/software/gates.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <cerrno>

PMC_DETAIL_BEGIN

inline constexpr u64 rseq_alignment = 32; // of the struct, and of a descriptor
inline constexpr u64 rseq_field = 8;      // rseq_cs

PMC_DETAIL_BARE bool stores_64_bits(const instruction& code) noexcept {
    return code.map == 0 && (code.opcode == 0x89 || code.opcode == 0xc7) && code.is_wide() &&
           code.has_memory_operand() && !code.is_rip_relative();
}

/// Of a memory operand that is not relative to rip.
PMC_DETAIL_BARE u64 displacement_of(const instruction& code) noexcept {
    const bool has_sib = (code.modrm & 7) == 4;
    const u64 at = code.address + code.modrm_at + (has_sib ? 2 : 1);
    if (code.modrm >> 6 == 1) return static_cast<u64>(value_at<std::int8_t>(at));
    const bool has_no_base = has_sib && (code.byte(code.modrm_at + 1U) & 7) == 5;
    return code.modrm >> 6 == 2 || has_no_base ? static_cast<u64>(value_at<std::int32_t>(at)) : 0;
}

/// Whether a store deserves a look at its registers: it is thread-local, or has the field's offset,
/// or stores the constant address that the instruction before it has loaded.
PMC_DETAIL_BARE bool may_arm_sequence(const instruction& code, const instruction& before) noexcept {
    if (!stores_64_bits(code)) return false;
    const bool on_stack =
        (code.modrm & 7) == 4 && code.byte(code.modrm_at + 1U) == 0x24 && (code.rex & 3) == 0;
    const bool follows_address = before.map == 0 && before.opcode == 0x8d &&
                                 before.is_rip_relative() && before.full_reg() == code.full_reg();
    return code.segment != 0 ||
           (!on_stack && (follows_address || displacement_of(code) == rseq_field));
}

PMC_DETAIL_BARE u64 thread_pointer() noexcept {
    u64 pointer = 0;
    __asm__("{movq %%fs:0, %0|mov %0, fs:[0]}" : "=r"(pointer));
    return pointer;
}

PMC_DETAIL_BARE u64 address_stored_to(const instruction& code,
                                      const saved_registers& registers) noexcept {
    u64 address = displacement_of(code) + (code.segment == 0x64 ? thread_pointer() : 0);
    const unsigned high_base = (code.rex & 1U) << 3;
    if ((code.modrm & 7) != 4) return address + registers.value_of((code.modrm & 7U) | high_base);
    const unsigned sib = code.byte(code.modrm_at + 1U);
    const unsigned index = (sib >> 3 & 7) | (code.rex & 2U) << 2;
    if (index != rsp) address += registers.value_of(index) << (sib >> 6);
    const bool has_base = code.modrm >> 6 != 0 || (sib & 7) != 5;
    return has_base ? address + registers.value_of((sib & 7) | high_base) : address;
}

/// rt_sigprocmask reads its argument before it finds that the operation is nonsense.
PMC_DETAIL_BARE bool is_readable(u64 address) noexcept {
    return bare_system_call(SYS_rt_sigprocmask, largest_u64, address, 0, sizeof(u64)) == -EINVAL;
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
    if (field % rseq_alignment != rseq_field || descriptor % rseq_alignment != 0 ||
        field - thread_pointer() + thread_local_reach > 2 * thread_local_reach || descriptor == 0 ||
        !is_readable(descriptor))
        return false;
    const u64 version_and_flags = value_at<u64>(descriptor);
    const u64 start = value_at<u64>(descriptor + 8);
    const u64 size = value_at<u64>(descriptor + 16);
    return (version_and_flags & ~(u64{7} << 32)) == 0 && size != 0 && size < code_reach &&
           start - code.address + code_reach < 2 * code_reach;
}

PMC_DETAIL_END
#endif
