// The little that the translator must know about what an instruction does.
#pragma once

#include <pmc/detail/software/decoder.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// The general registers, by their numbers in an instruction.
enum gpr : unsigned { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, gpr_count = 16 };

/// Where execution goes after an instruction.
enum class flow : u8 {
    onward,
    conditional,
    loop, // loop, loope, loopne and jrcxz, which reach no further than a byte says
    jump,
    call,
    indirect_jump,
    indirect_call,
    returns,
    system_call,
    restores_flags, // popf, which may set the trap flag
    marker,         // see markers.hpp
    breakpoint,
    untranslatable, // far branches, interrupts, transactions, and what always faults
};

/// A marker is `nop [rax + distance]`, with these three bytes first in the distance.
inline constexpr u32 marker_signature = 0x636d70;

PMC_DETAIL_BARE flow flow_of_two_byte_opcode(const instruction& code) noexcept {
    if ((code.opcode & 0xf0) == 0x80) return flow::conditional;
    switch (code.opcode) {
    case 0x05: return flow::system_call;
    case 0x1f:
        return code.size == 7 && code.modrm == 0x80 &&
                       (value_at<u32>(code.address + 3) & 0xff'ffff) == marker_signature
                   ? flow::marker
                   : flow::onward;
    case 0x07:                              // sysret
    case 0x0b:                              // ud2
    case 0x34:                              // sysenter
    case 0x35:                              // sysexit
    case 0xb9:                              // ud1
    case 0xff: return flow::untranslatable; // ud0
    default: return flow::onward;
    }
}

PMC_DETAIL_BARE flow flow_of_one_byte_opcode(const instruction& code) noexcept {
    if ((code.opcode & 0xf0) == 0x70) return flow::conditional;
    if ((code.opcode & 0xfc) == 0xe0) return flow::loop;
    switch (code.opcode) {
    case 0xe9:
    case 0xeb: return flow::jump;
    case 0xe8: return flow::call;
    case 0xc2:
    case 0xc3: return flow::returns;
    case 0x9d: return flow::restores_flags;
    case 0xcc:
    case 0xf1: return flow::breakpoint;
    case 0xc7: return code.modrm == 0xf8 ? flow::untranslatable : flow::onward; // xbegin
    case 0xca:                                                                  // far return
    case 0xcb:
    case 0xcd:                              // int
    case 0xcf:                              // iret
    case 0xf4: return flow::untranslatable; // hlt
    case 0xff:
        if (code.reg() == 3 || code.reg() == 5) return flow::untranslatable; // far call, far jump
        if (code.reg() == 2) return flow::indirect_call;
        return code.reg() == 4 ? flow::indirect_jump : flow::onward;
    default: return flow::onward;
    }
}

PMC_DETAIL_BARE flow flow_of(const instruction& code) noexcept {
    if (!code.is_legacy() || code.map > 1) return flow::onward;
    const flow found =
        code.map == 0 ? flow_of_one_byte_opcode(code) : flow_of_two_byte_opcode(code);
    const bool is_branch = found != flow::onward && found <= flow::returns;
    // AMD and Intel disagree about branches with 16-bit operands.
    return is_branch && code.short_operands && !code.is_wide() ? flow::untranslatable : found;
}

/// Of a direct branch.
PMC_DETAIL_BARE u64 target_of(const instruction& code) noexcept {
    const bool is_long = code.map == 1 || code.opcode == 0xe8 || code.opcode == 0xe9;
    return code.end() + static_cast<u64>(is_long ? value_at<std::int32_t>(code.end() - 4)
                                                 : value_at<std::int8_t>(code.end() - 1));
}

/// True for add, or, and, sub, xor, cmp and test, which set every status flag and read none.
PMC_DETAIL_BARE bool overwrites_flags(const instruction& code) noexcept {
    if (code.map != 0) return false;
    const unsigned opcode = code.opcode;
    if (opcode < 0x40 || (opcode & 0xfc) == 0x80) {
        const unsigned operation = opcode < 0x40 ? opcode >> 3 : code.reg();
        return operation != 2 && operation != 3; // adc and sbb
    }
    const unsigned pair = opcode & 0xfe;
    return pair == 0x84 || pair == 0xa8 || (pair == 0xf6 && code.reg() == 0);
}

/// True for the commonest instructions that neither read the flags nor branch: push, pop, mov, lea,
/// movzx, movsx and endbr64.
PMC_DETAIL_BARE bool only_moves_data(const instruction& code) noexcept {
    const unsigned opcode = code.opcode;
    if (code.map == 1 && code.is_legacy()) return (opcode & 0xf6) == 0xb6 || opcode == 0x1e;
    return code.map == 0 && ((opcode & 0xf0) == 0x50 || (opcode & 0xfc) == 0x88 || opcode == 0x8d ||
                             opcode == 0x63 || (opcode & 0xf0) == 0xb0);
}

/// Whether the code from `address` overwrites the flags before anything can read them.
PMC_DETAIL_BARE bool ignores_flags(u64 address, u64 end) noexcept {
    for (instruction next; address < end && decoder::decode(address, end - address, next);
         address = next.end())
        if (!only_moves_data(next)) return overwrites_flags(next);
    return false;
}

PMC_DETAIL_END
#endif
