// Writes the A64 instructions that translations are made of. None of them changes the flags.
#pragma once

#include <pmc/detail/software/arm64/machine.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

/// Every translation and every gate begins with a push. Code that has pushed already skips that.
PMC_DETAIL_BARE u64 after_push(u64 code) noexcept { return code + instruction_size; }

// Conditional branches without their distance.
PMC_DETAIL_BARE u32 if_zero(unsigned tested) noexcept { return 0xb4000000 | tested; }
PMC_DETAIL_BARE u32 unless_zero(unsigned tested) noexcept { return 0xb5000000 | tested; }
PMC_DETAIL_BARE u32 if_bit_is(bool value, unsigned bit, unsigned tested) noexcept {
    return (value ? 0x37000000U : 0x36000000U) | bit / 32 << 31 | bit % 32 << 19 | tested;
}
PMC_DETAIL_BARE u32 condition_of(const instruction& branch) noexcept {
    return branch.word & ~(((1U << branch.distance_bits()) - 1) << 5);
}
PMC_DETAIL_BARE u32 opposite_of(u32 branch) noexcept {
    return branch ^ (instruction{0, branch}.tests_flags() ? 1U : 1U << 24);
}

struct assembler {
    u64& at;
    u64 to_writable;

    PMC_DETAIL_BARE void put_at(u64 address, u32 word) const noexcept {
        *reinterpret_cast<volatile u32*>(address + to_writable) = word;
    }
    PMC_DETAIL_BARE void put(u32 word) const noexcept {
        put_at(at, word);
        at += instruction_size;
    }
    [[nodiscard]] PMC_DETAIL_BARE instruction written_at(u64 address) const noexcept {
        return {address, value_at<u32>(address + to_writable)};
    }

    // These two move a spill_record.
    PMC_DETAIL_BARE void push() const noexcept { put(0xa9b847f0); } // stp x16, x17, [sp, #-128]!
    PMC_DETAIL_BARE void pop() const noexcept { put(0xa8c847f0); }  // ldp x16, x17, [sp], #128

    PMC_DETAIL_BARE void redirect(u64 jump, u64 target) const noexcept {
        put_at(jump, 0x14000000 | distance(jump, target, 26));
    }
    PMC_DETAIL_BARE void jump(u64 target) const noexcept {
        redirect(at, target);
        at += instruction_size;
    }
    PMC_DETAIL_BARE void jump_to_register(unsigned target) const noexcept {
        put(0xd61f0000 | target << 5);
    }
    /// A jump that needs no landing pad, where branch target identification (BTI) is on.
    PMC_DETAIL_BARE void return_to_register(unsigned target) const noexcept {
        put(0xd65f0000 | target << 5);
    }

    /// Begins a short branch forward, and returns its address for land().
    [[nodiscard]] PMC_DETAIL_BARE u64 skip(u32 condition) const noexcept {
        put(condition);
        return at - instruction_size;
    }
    PMC_DETAIL_BARE void land(u64 branch) const noexcept {
        put_at(branch, written_at(branch).word | distance(branch, at, 14) << 5);
    }

    /// Two instructions, of which the second is the jump.
    PMC_DETAIL_BARE void jump_if(u32 condition, u64 target) const noexcept {
        put(opposite_of(condition) | 2 << 5);
        jump(target);
    }

    /// One instruction. False if that does not reach.
    [[nodiscard]] PMC_DETAIL_BARE bool jump_near_if(u32 condition, u64 target) const noexcept {
        const unsigned bits = instruction{0, condition}.distance_bits();
        if (target - at + (u64{2} << bits) >= u64{4} << bits) return false;
        put(condition | distance(at, target, bits) << 5);
        return true;
    }

    PMC_DETAIL_BARE void load_constant(unsigned to, u64 value) const noexcept {
        constexpr u32 movz = 0xd2800000;
        constexpr u32 movk = 0xf2800000;
        if (value == 0) put(movz | to);
        for (u32 part = 0, opcode = movz; value != 0; ++part, value >>= 16) {
            if (value % 0x10000 == 0) continue;
            put(opcode | part << 21 | static_cast<u32>(value % 0x10000) << 5 | to);
            opcode = movk;
        }
    }

    /// Of any address. `to` is not register 31.
    PMC_DETAIL_BARE void load_address(unsigned to, u64 address) const noexcept {
        constexpr u64 reach = (u64{1} << 32) - (u64{1} << 16);
        if (address - at + reach >= 2 * reach) return load_constant(to, address);
        load_page(to, address);
        if (address % page != 0) add(to, to, static_cast<i64>(address % page));
    }

    /// Either may be the stack pointer. The amount has at most 24 bits.
    PMC_DETAIL_BARE void add(unsigned to, unsigned from, i64 amount) const noexcept {
        const u32 opcode = amount < 0 ? 0xd1000000 : 0x91000000;
        const auto size = static_cast<u32>(amount < 0 ? -amount : amount);
        put(opcode | size % page << 10 | from << 5 | to);
        if (size >= page) put(opcode | 1 << 22 | size / page << 10 | to << 5 | to);
    }
    PMC_DETAIL_BARE void add_register(unsigned to, unsigned other) const noexcept {
        put(0x8b000000 | other << 16 | to << 5 | to);
    }
    PMC_DETAIL_BARE void exclusive_or(unsigned to, unsigned other) const noexcept {
        put(0xca000000 | other << 16 | to << 5 | to);
    }

    /// After a push: gets the program's value of a register, where 31 is the stack pointer.
    PMC_DETAIL_BARE void fetch(unsigned to, unsigned from, i64 plus = 0) const noexcept {
        if (from == a64::sp) return add(to, from, plus + i64{sizeof(spill_record)});
        if (from != a64::x16 && from != a64::x17) return add(to, from, plus);
        load(to, a64::sp, sizeof(u64) * (from - a64::x16));
        if (plus != 0) add(to, to, plus);
    }
    /// The same, where 31 is zero.
    PMC_DETAIL_BARE void fetch_or_zero(unsigned to, unsigned from) const noexcept {
        from == a64::zero ? load_constant(to, 0) : fetch(to, from);
    }

    // The offset is a multiple of 8.
    PMC_DETAIL_BARE void load(unsigned to, unsigned base, u64 offset) const noexcept {
        put(0xf9400000 | static_cast<u32>(offset / 8) << 10 | base << 5 | to);
    }
    PMC_DETAIL_BARE void store(unsigned from, unsigned base, u64 offset) const noexcept {
        put(0xf9000000 | static_cast<u32>(offset / 8) << 10 | base << 5 | from);
    }

    // A variable has 8 bytes, and lies in the code cache.
    PMC_DETAIL_BARE void load_variable(unsigned to, const void* variable) const noexcept {
        load_page(to, address_of(variable));
        load(to, to, address_of(variable) % page);
    }
    PMC_DETAIL_BARE void store_variable(const void* variable, unsigned from,
                                        unsigned scratch) const noexcept {
        load_page(scratch, address_of(variable));
        store(from, scratch, address_of(variable) % page);
    }
    /// It uses x16 and x17.
    PMC_DETAIL_BARE void add_to(const u64* variable, i64 amount) const noexcept {
        load_page(a64::x16, address_of(variable));
        load(a64::x17, a64::x16, address_of(variable) % page);
        add(a64::x17, a64::x17, amount);
        store(a64::x17, a64::x16, address_of(variable) % page);
    }

private:
    static constexpr u32 page = 4096; // as adrp has it

    PMC_DETAIL_BARE static u32 distance(u64 from, u64 to, unsigned bits) noexcept {
        return static_cast<u32>((to - from) / instruction_size) & ((1U << bits) - 1);
    }

    /// A Cortex-A53 may get an adrp wrong that is one of a page's last two words (erratum 843419).
    PMC_DETAIL_BARE void load_page(unsigned to, u64 address) const noexcept {
        constexpr u32 nop = 0xd503201f;
        while (at % page >= page - 2 * instruction_size) put(nop);
        const auto pages = static_cast<u32>(address / page - at / page);
        put(0x90000000 | pages % 4 << 29 | (pages >> 2 & 0x7ffff) << 5 | to);
    }
};

PMC_DETAIL_END
#endif
