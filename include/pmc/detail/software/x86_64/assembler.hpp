// Writes the few x86-64 instructions that the translator adds to a program's own. Except for
// add_to(), none of them changes the flags.
#pragma once

#include <pmc/detail/software/x86_64/machine.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

/// Addresses are those at which the code runs. Variables must lie within 2 GiB of it.
struct assembler {
    u64& at;
    u64 to_writable; // see code_cache

    template <class Value>
    PMC_DETAIL_BARE void put_at(u64 address, Value value) const noexcept {
        struct __attribute__((packed, may_alias)) unaligned {
            Value value;
        };
        reinterpret_cast<unaligned*>(address + to_writable)->value = value;
    }

    template <class Value>
    PMC_DETAIL_BARE void put(Value value) noexcept {
        put_at(at, value);
        at += sizeof value;
    }

    template <class... Byte>
    PMC_DETAIL_BARE void bytes(Byte... each) noexcept {
        (put(static_cast<u8>(each)), ...);
    }

    PMC_DETAIL_BARE void copy(u64 from, u64 to) noexcept {
        for (; from != to; ++from) put(value_at<u8>(from));
    }

    /// The distance to `target` from the end of an instruction that has `more` bytes to come.
    PMC_DETAIL_BARE void distance(u64 target, unsigned more = 0) noexcept {
        put(static_cast<u32>(target - (at + 4 + more)));
    }

    /// Points the branch that ends at `branch_end` to `target`.
    PMC_DETAIL_BARE void redirect(u64 branch_end, u64 target) const noexcept {
        put_at(branch_end - 4, static_cast<u32>(target - branch_end));
    }

    PMC_DETAIL_BARE void store(const void* variable, unsigned from) noexcept {
        with_variable(0x89, from, variable);
    }
    PMC_DETAIL_BARE void load(unsigned into, const void* variable) noexcept {
        with_variable(0x8b, into, variable);
    }
    PMC_DETAIL_BARE void load_address(unsigned into, const void* variable) noexcept {
        with_variable(0x8d, into, variable);
    }

    PMC_DETAIL_BARE void store_constant(const u32* variable, u32 value) noexcept {
        bytes(0xc7, 0x05);
        distance(address_of(variable), 4);
        put(value);
    }

    PMC_DETAIL_BARE void load_constant(unsigned into, u64 value) noexcept {
        bytes(0x48 | into >> 3, 0xb8 | (into & 7));
        put(value);
    }

    /// `amount` is less than 128.
    PMC_DETAIL_BARE void add_to(const u64* variable, unsigned amount) noexcept {
        bytes(0x48, 0x83, 0x05);
        distance(address_of(variable), 1);
        bytes(amount);
    }

    /// The same, leaving the flags alone at the price of rcx.
    PMC_DETAIL_BARE void add_through_rcx(const u64* variable, unsigned amount) noexcept {
        load(rcx, variable);
        bytes(0x48, 0x8d, 0x49, amount); // lea rcx, [rcx + amount]
        store(variable, rcx);
    }

    PMC_DETAIL_BARE void move_stack_pointer(int by) noexcept {
        bytes(0x48, 0x8d, 0xa4, 0x24); // lea rsp, [rsp + by]
        put(by);
    }

    PMC_DETAIL_BARE void push(unsigned from) noexcept {
        bytes(0x40 | from >> 3, 0x50 | (from & 7));
    }
    PMC_DETAIL_BARE void pop(unsigned into) noexcept { bytes(0x40 | into >> 3, 0x58 | (into & 7)); }
    PMC_DETAIL_BARE void push_from(const void* variable) noexcept {
        bytes(0xff, 0x35);
        distance(address_of(variable));
    }
    PMC_DETAIL_BARE void pop_into(const void* variable) noexcept {
        bytes(0x8f, 0x05);
        distance(address_of(variable));
    }

    static constexpr unsigned jump_size = 5;

    PMC_DETAIL_BARE void jump(u64 target) noexcept {
        bytes(0xe9);
        distance(target);
    }
    PMC_DETAIL_BARE void jump_unless_rcx_is_zero(u64 target) noexcept {
        bytes(0xe3, jump_size); // jrcxz
        jump(target);
    }
    PMC_DETAIL_BARE void jump_through(const void* variable) noexcept {
        bytes(0xff, 0x25);
        distance(address_of(variable));
    }
    /// Reaches any address.
    PMC_DETAIL_BARE void jump_far(u64 target) noexcept {
        jump_through(reinterpret_cast<const void*>(at + 6));
        put(target);
    }

    /// A jrcxz to wherever land() is called with the result, which is within 127 bytes.
    PMC_DETAIL_BARE u64 skip_if_rcx_is_zero() noexcept {
        bytes(0xe3, 0);
        return at;
    }
    PMC_DETAIL_BARE void land(u64 skip) const noexcept {
        put_at(skip - 1, static_cast<u8>(at - skip));
    }

    /// A 64-bit operation on a register and a variable.
    PMC_DETAIL_BARE void with_variable(unsigned opcode, unsigned reg,
                                       const void* variable) noexcept {
        bytes(0x48 | (reg >> 3) << 2, opcode, 5 | (reg & 7) << 3);
        distance(address_of(variable));
    }
};

PMC_DETAIL_END
#endif
