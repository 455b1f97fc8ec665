// Finds the length and the parts of an x86-64 instruction, and the little that the translator must
// know about what it does. The encodings are in volume 2, chapter 2 and appendix A, of Intel's
// manual.
#pragma once

#include <pmc/detail/software/x86_64/machine.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

inline constexpr unsigned longest_instruction = 15;

/// The prefix that holds the high bits of the register numbers.
enum class extension : u8 {
    none,
    rex,
    short_vex,
    long_vex, // or EVEX or XOP, which keep those bits in the same places
};

struct instruction {
    u64 address;
    u8 size;
    u8 map; // 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A, and so on
    u8 opcode;
    u8 modrm_at; // 0 if there is no ModRM byte
    u8 modrm;
    extension extended_by;
    u8 extension_at;   // the byte with the bits R, X and B
    u8 rex;            // W, R, X and B, from whichever prefix has them
    u8 third_register; // VEX.vvvv
    u8 segment;        // the prefix for FS or GS, or 0
    u8 selector;       // the prefix that is part of the opcode: none, 66, F3 or F2, as 0 to 3
    u8 vector_size;    // in bytes, if it has a memory operand
    u8 evex_modes;     // the last byte of EVEX, or 0
    bool is_evex;
    bool has_lock;
    bool short_operands;
    bool short_addresses;

    [[nodiscard]] PMC_DETAIL_BARE u64 end() const noexcept { return address + size; }
    [[nodiscard]] PMC_DETAIL_BARE u8 byte(unsigned at) const noexcept {
        return value_at<u8>(address + at);
    }
    [[nodiscard]] PMC_DETAIL_BARE bool is_legacy() const noexcept {
        return extended_by <= extension::rex;
    }
    [[nodiscard]] PMC_DETAIL_BARE bool is_wide() const noexcept { return (rex & 8) != 0; }
    [[nodiscard]] PMC_DETAIL_BARE bool broadcasts() const noexcept {
        return (evex_modes & 0x10) != 0;
    }
    /// ModRM.reg, which is a register or a part of the opcode.
    [[nodiscard]] PMC_DETAIL_BARE unsigned reg() const noexcept { return modrm >> 3 & 7U; }
    [[nodiscard]] PMC_DETAIL_BARE unsigned full_reg() const noexcept {
        return reg() | (rex & 4U) << 1;
    }
    [[nodiscard]] PMC_DETAIL_BARE bool has_memory_operand() const noexcept {
        return modrm_at != 0 && modrm < 0xc0;
    }
    [[nodiscard]] PMC_DETAIL_BARE bool is_rip_relative() const noexcept {
        return modrm_at != 0 && (modrm & 0xc7) == 5;
    }
    [[nodiscard]] PMC_DETAIL_BARE u64 rip_relative_target() const noexcept {
        const u64 target = end() + static_cast<u64>(value_at<std::int32_t>(address + modrm_at + 1));
        return short_addresses ? target & 0xffff'ffff : target;
    }
};

// What follows each opcode, in rows of 16:
//   .  nothing      m  ModRM          B  ModRM and a byte       Z  ModRM and 2 or 4 bytes
//   b  a byte       w  2 bytes        z  2 or 4 bytes           v  2, 4 or 8 bytes
//   e  3 bytes      a  an address     d  a 4-byte distance      D  ModRM and 4 bytes
//   t  ModRM, and an immediate if that says `test`              W  ModRM and 2 bytes
//   x  not known
// clang-format off
inline constexpr char one_byte_operands[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx" "................" "xxxmxxxxzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "x.xx..tt......mm";
inline constexpr char two_byte_operands[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.Wmxxmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

class decoder {
public:
    /// Reads at most `available` bytes, and none beyond the instruction. False if the instruction
    /// is not known, or does not fit.
    PMC_DETAIL_BARE static bool decode(u64 address, u64 available, instruction& out) noexcept {
        out.address = address;
        out.size = out.map = out.modrm_at = out.modrm = out.extension_at = out.rex = 0;
        out.third_register = out.segment = out.selector = out.evex_modes = 0;
        out.vector_size = 16;
        out.extended_by = extension::none;
        out.is_evex = out.has_lock = out.short_operands = out.short_addresses = false;
        decoder reading{out, available < longest_instruction ? available : longest_instruction};
        const char operands = reading.read_opcode(reading.read_prefixes());
        return reading.read_operands(operands) && out.size <= reading.limit_;
    }

private:
    PMC_DETAIL_BARE decoder(instruction& out, u64 limit) noexcept : out_(out), limit_(limit) {}

    [[nodiscard]] PMC_DETAIL_BARE u8 peek() const noexcept {
        return out_.size < limit_ ? out_.byte(out_.size) : u8{0};
    }
    PMC_DETAIL_BARE void skip(unsigned bytes) noexcept {
        out_.size = static_cast<u8>(out_.size + bytes);
    }
    PMC_DETAIL_BARE u8 take() noexcept {
        const u8 next = peek();
        skip(1);
        return next;
    }

    /// Returns the byte after them.
    PMC_DETAIL_BARE u8 read_prefixes() noexcept {
        for (;;) {
            const u8 next = take();
            const bool is_rex = (next & 0xf0) == 0x40;
            const bool is_unused_segment = (next & 0xe7) == 0x26;
            if (next == 0x66 && out_.selector == 0) out_.selector = 1;
            if (next == 0x66)
                out_.short_operands = true;
            else if (next == 0xf3 || next == 0xf2)
                out_.selector = next == 0xf3 ? 2 : 3;
            else if (next == 0xf0)
                out_.has_lock = true;
            else if (next == 0x67)
                out_.short_addresses = true;
            else if (next == 0x64 || next == 0x65)
                out_.segment = next;
            else if (!is_rex && !is_unused_segment)
                return next;
            // A REX prefix counts only if it is the last.
            out_.rex = is_rex ? next : u8{0};
            out_.extended_by = is_rex ? extension::rex : extension::none;
            out_.extension_at = static_cast<u8>(out_.size - 1);
        }
    }

    /// Returns the letter for its operands.
    PMC_DETAIL_BARE char read_opcode(u8 first) noexcept {
        const bool is_xop = first == 0x8f && (peek() & 31) >= 8;
        if (first == 0xc4 || first == 0xc5 || first == 0x62 || is_xop)
            return out_.rex == 0 ? read_vector_opcode(first) : 'x';
        if (first != 0x0f) return one_byte_operands[out_.opcode = first];
        out_.map = 1;
        out_.opcode = take();
        // These are AMD's extrq and insertq after 66 or F2, and otherwise only a hypervisor's.
        if ((out_.opcode & 0xfe) == 0x78 && out_.selector % 2 == 0) return 'x';
        if (out_.opcode != 0x38 && out_.opcode != 0x3a) return two_byte_operands[out_.opcode];
        out_.map = out_.opcode == 0x38 ? 2 : 3;
        out_.opcode = take();
        return out_.map == 2 ? 'm' : 'B';
    }

    PMC_DETAIL_BARE char read_vector_opcode(u8 prefix) noexcept {
        const bool is_short = prefix == 0xc5;
        const bool is_evex = prefix == 0x62;
        out_.extended_by = is_short ? extension::short_vex : extension::long_vex;
        out_.extension_at = out_.size;
        // The fourth bit of an EVEX map is APX's, so that such an instruction is not known.
        const unsigned first = is_short ? peek() | 0x60U : take();
        const unsigned second = is_short ? take() & 0x7fU : take();
        out_.map = static_cast<u8>(is_short ? 1 : first & (is_evex ? 15 : 31));
        out_.rex = static_cast<u8>((second >> 4 & 8) | (~first >> 5 & 7));
        out_.third_register = static_cast<u8>(~second >> 3 & 15);
        out_.selector = static_cast<u8>(second & 3);
        out_.is_evex = is_evex;
        if (is_evex) out_.evex_modes = take();
        const unsigned length = is_evex ? out_.evex_modes >> 5U & 3 : second >> 2 & 1;
        out_.vector_size = static_cast<u8>(16 << (length < 2 ? length : 2));
        const u8 opcode = out_.opcode = take();
        if (prefix == 0x8f) return out_.map <= 10 ? "BmD"[out_.map - 8] : 'x';
        if (out_.map == 2 || (is_evex && (out_.map == 5 || out_.map == 6))) return 'm';
        if (out_.map != 1) return out_.map == 3 ? 'B' : 'x';
        if (opcode == 0x77 && !is_evex) return '.';
        const bool has_immediate =
            (opcode & 0xfc) == 0x70 || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
        return has_immediate ? 'B' : 'm';
    }

    PMC_DETAIL_BARE void read_modrm() noexcept {
        out_.modrm_at = out_.size;
        out_.modrm = take();
        const unsigned mode = out_.modrm >> 6U;
        if (mode == 3) return;
        const unsigned base = (out_.modrm & 7) == 4 ? take() & 7U : out_.modrm & 7U;
        skip(mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
    }

    PMC_DETAIL_BARE bool read_operands(char operands) noexcept {
        const unsigned word = out_.short_operands && !out_.is_wide() ? 2 : 4;
        if (operands == 'm' || operands == 't' || (operands >= 'A' && operands <= 'Z'))
            read_modrm();
        switch (operands) {
        case 'b':
        case 'B': skip(1); break;
        case 'w':
        case 'W': skip(2); break;
        case 'e': skip(3); break;
        case 'D': skip(4); break;
        case 'z':
        case 'Z': skip(word); break;
        case 'v': skip(out_.is_wide() ? 8 : word); break;
        case 'a': skip(out_.short_addresses ? 4 : 8); break;
        case 't': skip(out_.reg() > 1 ? 0 : out_.opcode == 0xf6 ? 1 : word); break;
        case 'd': skip(4); return word == 4; // AMD and Intel disagree about the short form
        default: break;
        }
        return operands != 'x';
    }

    instruction& out_;
    u64 limit_;
};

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
    marker,         // see tell_translator()
    breakpoint,
    untranslatable, // far branches, interrupts, transactions, and what always faults
};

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

PMC_DETAIL_BARE marker marker_of(const instruction& code) noexcept {
    return static_cast<marker>(code.byte(6));
}

PMC_DETAIL_END
#endif
