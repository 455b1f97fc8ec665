// What an x86-64 instruction does with memory, and which other work of it the model prices.
#pragma once

#include <pmc/detail/software/x86_64/decoder.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

// The size of each opcode's memory operand, in rows of 16:
//   1 2 4 8  that many bytes      x y    16 or 32 bytes     .  it is not accessed
//   g  2, 4 or 8, as a register   w      4, or 8 with W     b  1, or 2 with W
//   v  the vector                 h q e  a half, a quarter or an eighth of it
//   H  half of it unless W        m      v, or 8 for MMX    d  v, but 8 for 16
//   ?  see sizes_by_prefix
// Operands that no compiler uses in a loop, such as x87's and xsave's, may be given a wrong size.
// clang-format off
inline constexpr char operand_sizes[][257] = {
    "1g1g....1g1g...." "1g1g....1g1g...." "1g1g....1g1g...." "1g1g....1g1g...."
    "................" "................" "...4.....g.g...." "................"
    "1g.g1g1g1g1g2.28" "................" "1g1g1g1g..1g1g1g" "................"
    "1g....1g........" "1g1g....44448822" "................" "......1g......1g",

    "2.22.........1.8" "???8vv?811......" "........vv??????" "................"
    "gggggggggggggggg" ".???vvvv???v????" "???mmmmmmmmmvvwm" "mvvvmmm.????vv?m"
    "................" "1111111111111111" "...ggg.....ggg.g" "1ggggg12gggggg12"
    "1g?w2.v8........" "v???mm8.mmmmmmmm" "m??mmm?mmmmmmmmm" "v???mmm.mmmmmmmg",

    "mmmmmmmmmmmmvvvv" "???h??vv48xymmmv" "hqehqhvvvvvvv?vv" "hqehqhvvvvvvvvvv"
    "vvvwvvvv....vwvw" "vv??vv..48xy...." "..bbvvv.v......." "vvvv.vvv12...vvv"
    "vv.v....wwwwvvvv" "wwww..vvvw??vwvw" "wwww..vvvw??vwvw" "v2..vvvvvwvwvwvw"
    "....v.wwvvv?v?.v" "...........vvvvv" "wwwwwwwwwwwwwwww" "?gww.www.w..w...",

    "vvvvvvv.vv?8vvvm" "....12w4xxyy.hvv" "14wv.vv?........" "........xxyy..vv"
    "vvvvv.v.vvvvv..." "vw..vwv?....vvvv" "vvvv..v?vv48vv48" "vvvv....vv48vv48"
    "................" "................" "................" "................"
    "..?.........v.vv" "...............v" "................" "w...............",

    "",

    "................" "22...........?.." "..........w.2222" "................"
    "................" ".?......????????" "..............2." "........????vv2."
    "................" "................" "................" "................"
    "................" "................" "................" "................",

    "................" "...?............" "............v2.." "................"
    "..v2........v2v2" "......v4........" "................" "................"
    "................" "......vvv2v2v2v2" "......vvv2v2v2v2" "......vvv2v2v2v2"
    "................" "......v4........" "................" "................",
};

/// For no prefix, 66, F3 and F2. The first row that holds the opcode counts.
inline constexpr struct {
    u8 map, first, last;
    char sizes[5];
} sizes_by_prefix[] = {
    {1, 0x12, 0x16, "88vd"}, {1, 0x2a, 0x2a, "88ww"}, {1, 0x2c, 0x2d, "8x48"},
    {1, 0x2e, 0x2f, "4848"}, {1, 0x5a, 0x5a, "hv48"}, {1, 0x60, 0x62, "4vvv"},
    {1, 0x78, 0x79, "vH48"}, {1, 0x7a, 0x7a, "vHHv"}, {1, 0x7b, 0x7b, "vHww"},
    {1, 0x7e, 0x7e, "ww88"}, {1, 0xe6, 0xe6, "vvHv"}, {1, 0xd1, 0xf3, "8xxx"},
    {1, 0x00, 0xff, "vv48"}, {2, 0x11, 0x11, "vvqv"}, {2, 0x12, 0x12, "vvev"},
    {2, 0x14, 0x14, "vvqv"}, {2, 0x10, 0x15, "vvhv"}, {2, 0x9b, 0x9b, "wwwx"},
    {2, 0xab, 0xab, "wwwx"}, {2, 0x52, 0xaa, "vvvx"}, {2, 0xf0, 0xf0, "ggg1"},
    {2, 0x00, 0xff, "xwww"}, {3, 0x0a, 0x0a, "2444"}, {3, 0xc2, 0xc2, "vv22"},
    {3, 0x00, 0xff, "2www"}, {5, 0x1d, 0x1d, "4vvv"}, {5, 0x5a, 0x5a, "qv28"},
    {5, 0x5b, 0x5b, "vhhh"}, {5, 0x78, 0x79, "hq22"}, {5, 0x7a, 0x7b, "qqwv"},
    {5, 0x00, 0xff, "vv22"}, {6, 0x00, 0xff, "2hhh"},
};
// clang-format on

PMC_DETAIL_BARE char size_letter_of(const instruction& code) noexcept {
    if (code.map > 6) return 'v'; // XOP
    if (code.map == 0 && code.opcode == 0xff && code.reg() >= 2) return '8';
    if (code.map == 2 && code.opcode == 0x2d && !code.is_evex) return 'v'; // vmaskmovpd
    const char letter = operand_sizes[code.map][code.opcode];
    if (letter != '?') return letter;
    for (const auto& row : sizes_by_prefix)
        if (row.map == code.map && code.opcode >= row.first && code.opcode <= row.last)
            return row.sizes[code.selector];
    return 'v';
}

/// Of the one element that EVEX can broadcast from memory.
PMC_DETAIL_BARE unsigned broadcast_size(const instruction& code) noexcept {
    if (code.is_wide()) return 8;
    const unsigned opcode = code.opcode;
    const bool converts_to_halves = opcode == 0x1d || (opcode == 0x5b && code.selector == 0) ||
                                    (opcode == 0x7a && code.selector == 3);
    const bool reads_halves = (code.map == 3 && code.selector == 0) ||
                              (code.map == 5 && !converts_to_halves) ||
                              (code.map == 6 && (opcode & 0x7e) != 0x56);
    return reads_halves ? 2 : 4;
}

/// 0 if the operand is not accessed. For a gather, it is the size of one element.
PMC_DETAIL_BARE unsigned operand_size(const instruction& code) noexcept {
    if (code.broadcasts()) return broadcast_size(code);
    const unsigned vector = code.vector_size;
    switch (const char letter = size_letter_of(code)) {
    case '.': return 0;
    case 'x': return 16;
    case 'y': return 32;
    case 'g': return code.is_wide() ? 8 : code.short_operands ? 2 : 4;
    case 'w': return code.is_wide() ? 8 : 4;
    case 'b': return code.is_wide() ? 2 : 1;
    case 'v': return vector;
    case 'h': return vector / 2;
    case 'q': return vector / 4;
    case 'e': return vector / 8;
    case 'H': return code.is_evex && code.is_wide() ? vector : vector / 2;
    case 'm': return code.is_legacy() && code.selector == 0 ? 8 : vector;
    case 'd': return vector == 16 ? 8 : vector;
    default: return static_cast<unsigned>(letter - '0');
    }
}

/// Or a scatter. Its index is a vector register.
PMC_DETAIL_BARE bool is_gather(const instruction& code) noexcept {
    const unsigned group = code.opcode & 0xfcU;
    return code.map == 2 && !code.is_legacy() && (group == 0x90 || (group == 0xa0 && code.is_evex));
}

PMC_DETAIL_BARE bool is_prefetch(const instruction& code) noexcept {
    return code.map == 1 && (code.opcode == 0x0d || (code.opcode == 0x18 && code.reg() < 4));
}

/// A memory operand that is not relative to rip.
struct memory_operand {
    static constexpr unsigned none = 32;

    unsigned base;
    unsigned index;
    unsigned scale_bits;
    std::int32_t displacement;

    PMC_DETAIL_BARE explicit memory_operand(const instruction& code) noexcept {
        const unsigned mode = code.modrm >> 6U;
        const bool has_sib = (code.modrm & 7) == 4;
        const unsigned sib = has_sib ? code.byte(code.modrm_at + 1U) : code.modrm & 7U;
        base = mode == 0 && (sib & 7) == 5 ? none : (sib & 7) | (code.rex & 1U) << 3;
        index = (sib >> 3 & 7) | (code.rex & 2U) << 2;
        if (!has_sib || (index == rsp && !is_gather(code))) index = none;
        scale_bits = sib >> 6;
        const u64 at = code.address + code.modrm_at + (has_sib ? 2 : 1);
        // EVEX counts a short displacement in operands, and not in bytes.
        const int unit = code.is_evex ? static_cast<int>(operand_size(code)) : 1;
        displacement = mode == 1                   ? unit * value_at<std::int8_t>(at)
                       : mode == 2 || base == none ? value_at<std::int32_t>(at)
                                                   : 0;
    }
};

/// The pointers that movs, cmps, stos, lods and scas use. Other instructions use neither.
struct string_pointers {
    bool source;      // rsi
    bool destination; // rdi

    PMC_DETAIL_BARE explicit string_pointers(const instruction& code) noexcept {
        const unsigned pair = code.map == 0 && !code.short_addresses ? code.opcode & 0xfeU : 0;
        const bool both = pair == 0xa4 || pair == 0xa6;
        source = both || pair == 0xac;
        destination = both || pair == 0xaa || pair == 0xae;
    }

    [[nodiscard]] PMC_DETAIL_BARE unsigned count() const noexcept {
        return unsigned{source} + unsigned{destination};
    }
};

/// How many bytes each turn of a `rep` instruction reads and writes. 0 for any other.
PMC_DETAIL_BARE unsigned repeated_bytes(const instruction& code) noexcept {
    const unsigned pointers = code.selector >= 2 ? string_pointers{code}.count() : 0;
    return pointers == 0 ? 0 : pointers * operand_size(code);
}

/// With `lock`, xchg with memory, which needs none, and mfence.
PMC_DETAIL_BARE bool is_locked(const instruction& code) noexcept {
    return code.has_lock ||
           (code.map == 0 && (code.opcode & 0xfe) == 0x86 && code.has_memory_operand()) ||
           (code.map == 1 && code.opcode == 0xae && code.modrm == 0xf0 && code.selector == 0);
}

/// Of integers or floating-point numbers. A square root takes the same unit about as long.
PMC_DETAIL_BARE bool is_division(const instruction& code) noexcept {
    if (code.map == 1 || code.map == 5) return code.opcode == 0x5e || code.opcode == 0x51;
    if (code.map != 0) return false;
    const bool is_x87_arithmetic = (code.opcode & 0xf9) == 0xd8;
    return (is_x87_arithmetic || (code.opcode & 0xfe) == 0xf6) && code.reg() >= 6;
}

/// A bit for each of r8 to r15 that the instruction may use. Only `syscall` uses one of them
/// without naming it. Vector registers of those numbers count too.
PMC_DETAIL_BARE unsigned high_registers_in(const instruction& code) noexcept {
    const bool has_sib = code.has_memory_operand() && (code.modrm & 7) == 4;
    const unsigned last = has_sib              ? code.byte(code.modrm_at + 1U)
                          : code.modrm_at != 0 ? code.modrm
                                               : code.opcode;
    unsigned named = 1U << code.third_register | 1U << code.full_reg();
    if ((code.rex & 1) != 0) named |= 0x100U << (last & 7);
    if ((code.rex & 2) != 0 && has_sib) named |= 0x100U << (last >> 3 & 7);
    return named & 0xff00;
}

PMC_DETAIL_END
#endif
