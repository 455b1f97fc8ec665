// Reads a block of the program, and recognises the sequences of instructions that need care.
#pragma once

#include <pmc/detail/software/arm64/exclusive_paths.hpp>
#include <pmc/detail/software/code_cache.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

/// Recognises the first entry of the procedure linkage table (PLT), which the others go through
/// until they are bound: `stp x16, x30, [sp, #-16]!; adrp x16`. `readable` bytes can be read.
PMC_DETAIL_BARE bool binds_lazily(u64 address, u64 readable) noexcept {
    constexpr u32 landing_pad = 0xd503245f; // bti c
    if (readable < 3 * instruction_size) return false;
    if (value_at<u32>(address) == landing_pad) address += instruction_size;
    return value_at<u32>(address) == 0xa9bf7bf0 &&
           (value_at<u32>(address + instruction_size) & 0x9f00001f) == 0x90000010;
}

/// A restartable sequence is armed by making the address of its descriptor, and storing that.
PMC_DETAIL_BARE bool arms_sequence(const code_region& region, const instruction& first) noexcept {
    if (!first.makes_address()) return false;
    u64 descriptor = first.target();
    instruction next = instruction_in(region, first.end());
    if (next.is(0xffc00000, 0x91000000) && next.rn() == first.rt() && next.rt() == first.rt()) {
        descriptor += next.field(10, 12);
        next = instruction_in(region, next.end());
    }
    constexpr u64 reach = 256;
    return next.is(0xfec00000, 0xf8000000) && next.rt() == first.rt() && next.rn() != a64::sp &&
           describes_sequence(descriptor, first.address, reach);
}

/// Whether the last change of the stack pointer before this branch came from a register, as when
/// an exception lands or longjmp ends.
PMC_DETAIL_BARE bool follows_stack_switch(const code_region& region, u64 branch) noexcept {
    constexpr u64 reach = 8 * instruction_size;
    for (u64 at = branch - instruction_size; branch - at <= reach; at -= instruction_size) {
        const instruction code = instruction_in(region, at);
        if (code.is(0xffe003ff, 0x8b2003ff)) return true;                 // add sp, sp, register
        if (code.is(0xff80001f, 0x9100001f)) return code.rn() != a64::sp; // mov or add
        const bool pops = code.is(0x3bc003e0, 0x28c003e0) || code.is(0x3b200fe0, 0x380007e0);
        if (pops || flow_of(code) != flow::onward) break;
    }
    return false;
}

/// Decoded instructions, of which only the last may branch. Or else the paths of an exclusive load,
/// and then that is the only instruction. It starts out as zeroed memory.
struct source_block {
    instruction instructions[code_cache::longest_block];
    unsigned size;
    flow ends_with;
    bool may_change;
    bool is_counted;
    bool switches_stack;
    bool is_exclusive;
    exclusive_paths paths;

    [[nodiscard]] PMC_DETAIL_BARE const instruction& last() const noexcept {
        return instructions[size - 1];
    }

    /// A block ends before what cannot be translated, so that is refused only when it is reached.
    /// Returns step_end::running, or the cause of the refusal.
    PMC_DETAIL_BARE step_end read(u64 address, const code_region& region,
                                  const saved_registers&) noexcept {
        size = 0;
        ends_with = flow::onward;
        may_change = region.kind != mutability::fixed;
        if (address % instruction_size != 0) return step_end::unknown_code;
        // A thread that a signal has brought in may begin between an exclusive load and its store.
        if (!has_read_) may_store_alone_ = paths.leads_to_store(region, address);
        has_read_ = true;
        const int moves = steps_to_exclusive_load(region, address);
        is_exclusive = moves >= 0;
        if (!is_exclusive) return read_straight(address, region);
        if (!paths.read(region, address, static_cast<unsigned>(moves)))
            return step_end::unknown_code;
        add(paths.steps[moves].original);
        return step_end::running;
    }

private:
    PMC_DETAIL_BARE void add(const instruction& next) noexcept {
        instructions[size].address = next.address;
        instructions[size++].word = next.word;
    }

    [[nodiscard]] PMC_DETAIL_BARE step_end obstacle_in(const code_region& region,
                                                       const instruction& next) const noexcept {
        const flow kind = flow_of(next);
        if (kind == flow::breakpoint) return step_end::foreign_trap;
        if (arms_sequence(region, next)) return step_end::restartable_sequence;
        const bool is_torn =
            next.is_bulk() ? !next.begins_bulk() || region.end - next.address < 3 * instruction_size
                           : next.stores_exclusive() && !may_store_alone_;
        return kind == flow::untranslatable || is_torn ? step_end::unknown_code : step_end::running;
    }

    PMC_DETAIL_BARE step_end read_straight(u64 address, const code_region& region) noexcept {
        constexpr u32 isb = 0xd5033fdf; // only after it need rewritten code take effect
        step_end refusal = step_end::unknown_code;
        while (size + 3 <= code_cache::longest_block && ends_with == flow::onward &&
               address < region.end) {
            const instruction next = instruction_in(region, address);
            refusal = obstacle_in(region, next);
            if (refusal != step_end::running || next.loads_exclusive()) break;
            // The kernel may set a thread back from the second or third of these to the first.
            for (unsigned left = next.begins_bulk() ? 3 : 1; left > 0; --left) {
                add(instruction_in(region, address));
                address += instruction_size;
            }
            ends_with = flow_of(next);
            if (next.stores_exclusive()) may_store_alone_ = false;
            if (next.word == isb) break;
        }
        if (size == 0) return refusal;
        switches_stack = follows_stack_switch(region, last().address);
        return step_end::running;
    }

    bool has_read_;
    bool may_store_alone_;
};

PMC_DETAIL_END
#endif
