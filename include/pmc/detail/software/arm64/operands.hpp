// What the model wants to know of an A64 instruction: the memory that it touches, and whether it is
// one of the slow ones. Like decoder.hpp, it builds for any CPU.
#pragma once

#include <pmc/detail/software/arm64/decoder.hpp>

PMC_DETAIL_BEGIN
namespace a64 {

/// The address is base + offset + (index, extended and then shifted).
class memory_operand {
public:
    static constexpr unsigned none = 32;
    static constexpr unsigned whole_register = 3; // as an extension

    unsigned size = 0;    // 0 if there is no operand
    unsigned base = none; // then the offset is the address
    i64 offset = 0;
    unsigned index = none;
    unsigned extension = whole_register; // as instructions encode it
    unsigned shift = 0;
    bool is_prefetch = false;
    bool is_scattered = false; // a gather or scatter of SVE, of which nothing else is known

    /// `vector_size` is that of SVE's registers, in bytes.
    PMC_DETAIL_BARE memory_operand(const instruction& code, unsigned vector_size) noexcept {
        base = code.rn();
        if (code.is(0x9e000000, 0x84000000))
            take_scalable(code, vector_size);
        else if (code.is(0x3a000000, 0x38000000))
            take_single(code);
        else if (code.is(0x3a000000, 0x28000000))
            take_pair(code);
        else if (code.is(0x3f000000, 0x08000000))
            take_exclusive_or_ordered(code);
        else if (code.is(0xbe000000, 0x0c000000))
            take_structures(code);
        else if (code.loads_literal())
            take_literal(code);
        else if (code.is(0x3f200c00, 0x19000000))
            take_ordered_with_offset(code);
    }

private:
    PMC_DETAIL_BARE void take_single(const instruction& code) noexcept {
        const bool is_vector = code.field(26) != 0;
        const unsigned scale = is_vector && code.field(23) != 0 ? 4 : code.field(30, 2);
        const unsigned mode = code.field(10, 2);
        size = 1U << scale;
        is_prefetch = !is_vector && scale == 3 && code.field(22, 2) == 2;
        if (code.field(24) != 0) {
            offset = code.field(10, 12) << scale;
        } else if (code.field(21) == 0) {
            if (mode != 1) offset = code.signed_field(12, 9); // or else it is added afterwards
        } else if (mode == 2) {
            index = code.rm();
            extension = code.field(13, 3);
            shift = code.field(12) * scale;
        } else {
            is_prefetch = false;
            if (mode != 0) size = 0; // the base of ldraa and ldrab is signed, and no address yet
        }
    }

    PMC_DETAIL_BARE void take_pair(const instruction& code) noexcept {
        const bool stores_tag = code.is(0xc4400000, 0x40000000);
        const unsigned scale = 2 + (code.field(26) != 0 ? code.field(30, 2) : code.field(31));
        size = stores_tag ? 16 : 2U << scale;
        if (code.field(23, 2) != 1)
            offset = code.signed_field(15, 7) * (stores_tag ? 16 : size / 2);
    }

    PMC_DETAIL_BARE void take_exclusive_or_ordered(const instruction& code) noexcept {
        const bool is_pair = code.field(23) == 0 && code.field(21) != 0;
        size = is_pair ? 8U << code.field(30) : 1U << code.field(30, 2);
    }

    PMC_DETAIL_BARE void take_ordered_with_offset(const instruction& code) noexcept {
        size = 1U << code.field(30, 2);
        offset = code.signed_field(12, 9);
    }

    PMC_DETAIL_BARE void take_structures(const instruction& code) noexcept {
        if (code.field(24) == 0) {
            const unsigned opcode = code.field(12, 4);
            size = (opcode == 7 ? 1 : 4 - opcode / 4) * (8U << code.field(30));
            return;
        }
        unsigned scale = code.field(14, 2);
        if (scale >= 2) scale = scale == 3 ? code.field(10, 2) : 2 + code.field(10);
        size = (2 * code.field(13) + code.field(21) + 1) << scale;
    }

    PMC_DETAIL_BARE void take_literal(const instruction& code) noexcept {
        const unsigned width = code.field(30, 2);
        base = none;
        offset = static_cast<i64>(code.target());
        is_prefetch = width == 3;
        size = 4U << (code.field(26) != 0 ? width : width % 2);
    }

    /// A predicated access is taken for one of the whole vector.
    PMC_DETAIL_BARE void take_scalable(const instruction& code, unsigned vector_size) noexcept {
        const unsigned form = code.field(13, 3);
        const bool loads = code.is(0xfe000000, 0xa4000000);
        const bool stores = code.is(0xfe000000, 0xe4000000);
        if (code.is(0x9fc0a000, 0x85800000) && (stores || code.field(29, 2) == 0)) { // ldr or str
            size = form == 2 ? vector_size : vector_size / 8;
            offset = (8 * code.signed_field(16, 6) + code.field(10, 3)) * size;
        } else if (code.is(0xfe408000, 0x84408000)) { // one element for every lane
            size = 1U << loaded_scale(code.field(23, 2), code.field(13, 2));
            offset = i64{code.field(16, 6)} * size;
        } else if (loads && form < 2) { // 16 or 32 bytes, repeated
            size = 16U << code.field(21);
            take_index_or_steps(code, form == 0, code.field(23, 2));
        } else if ((loads && form != 4) || (stores && (form == 2 || form == 3 || form == 7))) {
            take_contiguous(code, loads, vector_size);
        } else {
            is_scattered = !code.is(0xffc08010, 0x85c00000) && !code.is(0xfe60e010, 0x8400c000);
        }
    }

    /// A load that extends the sign has its two sizes inverted.
    PMC_DETAIL_BARE static unsigned loaded_scale(unsigned in_memory, unsigned of_lane) noexcept {
        return in_memory <= of_lane ? in_memory : 3 - in_memory;
    }

    PMC_DETAIL_BARE void take_contiguous(const instruction& code, bool loads,
                                         unsigned vector_size) noexcept {
        const unsigned form = code.field(13, 3);
        const unsigned high = code.field(23, 2);
        const unsigned low = code.field(21, 2);
        const bool has_structures =
            loads ? form >= 6 : form == 3 || (form == 7 && code.field(20) != 0);
        size = has_structures ? vector_size * (low + 1)
                              : vector_size >> (high <= low ? low - high : high - low);
        take_index_or_steps(code, form != 5 && form != 7,
                            has_structures ? high : loaded_scale(high, low));
    }

    PMC_DETAIL_BARE void take_index_or_steps(const instruction& code, bool has_index,
                                             unsigned scale) noexcept {
        if (has_index) {
            index = code.rm();
            shift = scale;
        } else {
            offset = code.signed_field(16, 4) * size;
        }
    }
};

/// An atomic change of memory in one instruction, or a full barrier.
PMC_DETAIL_BARE bool is_locked(const instruction& code) noexcept {
    const bool compares_and_swaps = code.is(0x3f200000, 0x08200000) && !code.is_exclusive();
    const bool combines = code.is(0x3f208c00, 0x38200000) || code.is(0x3f20fc00, 0x38208000);
    return compares_and_swaps || combines || code.is(0xfffff3ff, 0xd50333bf);
}

/// Or a square root.
PMC_DETAIL_BARE bool is_division(const instruction& code) noexcept {
    return code.is(0x7fe0f800, 0x1ac00800) ||                                    // of integers
           code.is(0xff20fc00, 0x1e201800) || code.is(0xff3ffc00, 0x1e21c000) || // of one float
           code.is(0xbfa0fc00, 0x2e20fc00) || code.is(0xbfbffc00, 0x2ea1f800) || // of vectors
           code.is(0xff3ce000, 0x04140000) || code.is(0xff3ee000, 0x650c8000) || // of SVE
           code.is(0xff3fe000, 0x650da000);
}

} // namespace a64
PMC_DETAIL_END
