// The paths from an exclusive load to the exclusive stores that it may end in.
//
// A real core may fail the store for ever if other memory is accessed on the way. So all the paths
// are translated as one piece, and each is counted only where it ends.
#pragma once

#include <pmc/detail/software/arm64/assembler.hpp>
#include <pmc/detail/software/arm64/operands.hpp>
#include <pmc/detail/software/code_regions.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

/// Outside the region there is `udf`, which cannot be translated.
PMC_DETAIL_BARE instruction instruction_in(const code_region& region, u64 address) noexcept {
    const bool is_inside = address >= region.start && address < region.readable_end;
    return {address, is_inside ? value_at<u32>(address) : 0};
}

/// How many instructions lie between `address` and the exclusive load that they lead up to, or -1.
/// That is 0 but in the compilers' outline atomics, which have `cbz w16, 1f; OPERATION; ret; 1:`
/// and then move their operands. Those moves count with the load, so that both halves cost alike.
PMC_DETAIL_BARE int steps_to_exclusive_load(const code_region& region, u64 address) noexcept {
    constexpr u32 skips_operation = 0x34000070;
    if (instruction_in(region, address).loads_exclusive()) return 0;
    if (instruction_in(region, address - 3 * instruction_size).word != skips_operation) return -1;
    for (int steps = 1; steps <= 2; ++steps, address += instruction_size) {
        if (flow_of(instruction_in(region, address)) != flow::onward) break;
        if (instruction_in(region, address + instruction_size).loads_exclusive()) return steps;
    }
    return -1;
}

class exclusive_paths {
public:
    static constexpr unsigned most_steps = 48;
    static constexpr unsigned most_ends = 10;

    enum class action : u8 {
        copy,
        omit,   // a branch whose work the layout does
        fork,   // if `condition` holds, the path goes on at the step `taken`
        finish, // go to the address, which is all that the step has of an instruction
        fail,   // the same, after a store that has failed
    };

    struct step {
        instruction original;
        u32 condition;
        action kind;
        u8 taken;
        u8 length; // of the path up to here, in the program's instructions
    };

    step steps[most_steps];
    unsigned size;

    /// False if there are too many. The load comes after `moves` other instructions.
    PMC_DETAIL_BARE bool read(const code_region& region, u64 address, unsigned moves) noexcept {
        region_ = &region;
        size = ends_ = 0;
        for (unsigned length = 0; length <= moves; ++length, address += instruction_size)
            add(action::copy, address, length);
        return follow(address, moves + 1);
    }

    [[nodiscard]] PMC_DETAIL_BARE bool leads_to_store(const code_region& region,
                                                      u64 address) noexcept {
        region_ = &region;
        return reaches_store(address, longest_path);
    }

private:
    static constexpr unsigned longest_path = 16;

    /// Whether a path may run through it, as far as the next instruction or its own target.
    PMC_DETAIL_BARE static bool is_passable(const instruction& code) noexcept {
        constexpr u32 clrex = 0xd503305f;
        return flow_of(code) <= flow::jump && !code.loads_exclusive() && !code.loads_literal() &&
               !code.is_bulk() && !code.is(0xfffff0ff, clrex);
    }

    // NOLINTNEXTLINE(misc-no-recursion): `left` bounds it
    [[nodiscard]] PMC_DETAIL_BARE bool reaches_store(u64 address, unsigned left) const noexcept {
        const instruction next = instruction_in(*region_, address);
        if (next.stores_exclusive()) return true;
        if (left == 0 || !is_passable(next)) return false;
        const flow kind = flow_of(next);
        return (kind != flow::jump && reaches_store(next.end(), left - 1)) ||
               (kind != flow::onward && reaches_store(next.target(), left - 1));
    }

    PMC_DETAIL_BARE step& add(action kind, u64 address, unsigned length) noexcept {
        step& added = steps[size++];
        added.original.address = address;
        added.original.word = instruction_in(*region_, address).word;
        added.kind = kind;
        added.length = static_cast<u8>(length);
        if (kind >= action::finish) ++ends_;
        return added;
    }

    // NOLINTNEXTLINE(misc-no-recursion): each call adds a step
    PMC_DETAIL_BARE bool follow(u64 address, unsigned length) noexcept {
        for (; size + 4 <= most_steps && ends_ + 2 <= most_ends; ++length) {
            const instruction next = instruction_in(*region_, address);
            if (!reaches_store(address, longest_path)) {
                add(action::finish, address, length);
                return true;
            }
            if (next.stores_exclusive()) return add_store(next, length), true;
            const flow kind = flow_of(next);
            if (kind == flow::conditional) {
                step& fork = add(action::fork, address, length);
                fork.condition = condition_of(next);
                if (!follow(next.end(), length + 1)) return false;
                fork.taken = static_cast<u8>(size);
            } else {
                add(kind == flow::jump ? action::omit : action::copy, address, length);
            }
            address = kind == flow::onward ? next.end() : next.target();
        }
        return false;
    }

    /// The branch that tests the store's status belongs to it, if it follows at once.
    PMC_DETAIL_BARE void add_store(const instruction& store, unsigned length) noexcept {
        const instruction test = instruction_in(*region_, store.end());
        const bool is_tested = test.tests_zero() && test.rt() == store.rm();
        const bool jumps_on_failure = test.field(24) != 0;
        const u64 onward = is_tested ? test.end() : test.address;
        const u64 away = is_tested ? test.target() : test.address;
        add(action::copy, store.address, length);
        length += is_tested ? 2 : 1;
        step& fork = add(action::fork, is_tested ? test.address : store.address, length);
        fork.condition = if_zero(store.rm());
        add(action::fail, jumps_on_failure ? away : onward, length);
        fork.taken = static_cast<u8>(size);
        add(action::finish, jumps_on_failure ? onward : away, length);
    }

    const code_region* region_;
    unsigned ends_;
};

PMC_DETAIL_END
#endif
