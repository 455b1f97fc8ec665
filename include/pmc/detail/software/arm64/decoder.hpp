// Tells what an A64 instruction does to the flow of control. It is arithmetic on one word, and so
// builds for any CPU.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN
namespace a64 {

inline constexpr u64 instruction_size = 4;

/// Register 31 is the stack pointer or zero, by the instruction.
enum gpr : unsigned { x0, x1, x2, x8 = 8, x16 = 16, x17, x30 = 30, sp, zero = sp };

/// A marker is `movz xzr, #number`, which has the marker's own number in its two lowest bits.
inline constexpr u32 first_marker = 0xd280001f | 0x9c60 << 5;

enum class flow : u8 {
    onward,
    conditional,
    jump,
    call,
    indirect_jump,
    indirect_call,
    returns,
    system_call,
    marker,
    // The rest cannot be translated.
    breakpoint,
    untranslatable,
};

struct instruction {
    u64 address;
    u32 word;

    [[nodiscard]] PMC_DETAIL_BARE u64 end() const noexcept { return address + instruction_size; }
    [[nodiscard]] PMC_DETAIL_BARE bool is(u32 mask, u32 pattern) const noexcept {
        return (word & mask) == pattern;
    }
    [[nodiscard]] PMC_DETAIL_BARE u32 field(unsigned lowest, unsigned bits = 1) const noexcept {
        return word >> lowest & ((1U << bits) - 1);
    }
    [[nodiscard]] PMC_DETAIL_BARE i64 signed_field(unsigned lowest, unsigned bits) const noexcept {
        const i64 sign = i64{1} << (bits - 1);
        return (i64{field(lowest, bits)} ^ sign) - sign;
    }

    // The three usual places of a register, by the names that Arm's manual gives them.
    [[nodiscard]] PMC_DETAIL_BARE unsigned rt() const noexcept { return field(0, 5); }
    [[nodiscard]] PMC_DETAIL_BARE unsigned rn() const noexcept { return field(5, 5); }
    [[nodiscard]] PMC_DETAIL_BARE unsigned rm() const noexcept { return field(16, 5); }

    [[nodiscard]] PMC_DETAIL_BARE bool is_direct_branch() const noexcept { // b or bl
        return is(0x7c000000, 0x14000000);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool tests_flags() const noexcept {
        return is(0xff000000, 0x54000000);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool tests_zero() const noexcept {
        return is(0x7e000000, 0x34000000);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool tests_bit() const noexcept {
        return is(0x7e000000, 0x36000000);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool makes_address() const noexcept { // adr or adrp
        return is(0x1f000000, 0x10000000);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool loads_literal() const noexcept {
        return is(0x3b000000, 0x18000000);
    }

    [[nodiscard]] PMC_DETAIL_BARE bool is_exclusive() const noexcept {
        return is(0x3fa00000, 0x08000000) || is(0xbfa00000, 0x88200000);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool loads_exclusive() const noexcept {
        return is_exclusive() && field(22) != 0;
    }
    [[nodiscard]] PMC_DETAIL_BARE bool stores_exclusive() const noexcept {
        return is_exclusive() && field(22) == 0;
    }

    /// The memory-copy and memory-set instructions come in threes.
    [[nodiscard]] PMC_DETAIL_BARE bool is_bulk() const noexcept {
        return is(0xfb200c00, 0x19000400);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool is_bulk_set() const noexcept { return field(22, 2) == 3; }
    [[nodiscard]] PMC_DETAIL_BARE bool begins_bulk() const noexcept {
        return is_bulk() && field(is_bulk_set() ? 14 : 22, 2) == 0;
    }
    [[nodiscard]] PMC_DETAIL_BARE bool zeroes_block() const noexcept { // dc zva
        return is(0xffffffe0, 0xd50b7420);
    }

    /// The width of the distance in a conditional branch or a literal load.
    [[nodiscard]] PMC_DETAIL_BARE unsigned distance_bits() const noexcept {
        return tests_bit() ? 14 : 19;
    }

    /// Of any instruction that names an address by its distance.
    [[nodiscard]] PMC_DETAIL_BARE u64 target() const noexcept {
        if (is_direct_branch()) return address + static_cast<u64>(4 * signed_field(0, 26));
        const auto distance = static_cast<u64>(4 * signed_field(5, distance_bits()));
        if (!makes_address()) return address + distance;
        const u64 whole = distance + field(29, 2);
        return field(31) == 0 ? address + whole : ((address >> 12) + whole) << 12;
    }
};

PMC_DETAIL_BARE flow flow_of_indirect_branch(const instruction& code) noexcept {
    const bool is_plain = code.is(0xfc1f, 0);
    const bool has_key = code.is(0xf800, 0x0800);
    const bool has_key_alone = has_key && code.rt() == zero;
    if (code.is(0xfedf0000, 0xd61f0000) &&
        (code.field(24) != 0 ? has_key : is_plain || has_key_alone))
        return code.field(21) != 0 ? flow::indirect_call : flow::indirect_jump;
    if (code.is(0xffff0000, 0xd65f0000) && (is_plain || (has_key_alone && code.rn() == zero)))
        return flow::returns;
    return flow::untranslatable;
}

/// FEAT_PAuth_LR signs a return address with the address of the instruction that signs it.
PMC_DETAIL_BARE bool signs_with_own_address(const instruction& code) noexcept {
    constexpr u32 pacm = 0xd50324ff;
    return code.word == pacm || code.is(0xffffc000, 0xdac18000) || code.is(0xffc0001f, 0xf380001f);
}

/// In SME's streaming mode, the translator's own vector instructions would be illegal.
PMC_DETAIL_BARE bool may_start_streaming(const instruction& code) noexcept {
    return code.is(0xfffffbff, 0xd503437f) || code.is(0xffffffe0, 0xd51b4240);
}

/// A branch that the architecture has gained since is untranslatable, and never taken for plain.
PMC_DETAIL_BARE flow flow_of(const instruction& code) noexcept {
    if (code.is(~(3U << 5), first_marker)) return flow::marker;
    if (code.word >> 16 == 0 || signs_with_own_address(code) || may_start_streaming(code))
        return flow::untranslatable;
    if (!code.is(0x1c000000, 0x14000000) || code.is(0xff800000, 0xd5000000)) return flow::onward;
    if (code.is_direct_branch()) return code.field(31) != 0 ? flow::call : flow::jump;
    if (code.tests_flags() || code.tests_zero() || code.tests_bit()) return flow::conditional;
    if (code.is(0xffe0001f, 0xd4000001)) return flow::system_call;
    if (code.is(0xffe0001f, 0xd4200000)) return flow::breakpoint;
    return flow_of_indirect_branch(code);
}

} // namespace a64
PMC_DETAIL_END
