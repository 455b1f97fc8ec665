// Finds the translation of an address, making it on first use, and keeps the cache current.
#pragma once

#include <pmc/detail/software/block_writer.hpp>
#include <pmc/detail/software/code_regions.hpp>
#include <pmc/detail/software/restartable.hpp>
#include <pmc/detail/software/step_result.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// It starts out as zeroed memory. The functions that return a translation's address return 0 if
/// there can be none, and refusal() then says why.
class translations {
public:
    code_cache cache;
    gates ways_out;
    landmarks places;

    bool open(counters kept, u32 most_blocks, gates::handler handle, void* self) noexcept {
        kept_ = kept;
        if (!cache.map(most_blocks) || !regions_.read(0)) return false;
        cache.make_room();
        ways_out.build(cache, handle, self);
        return true;
    }

    [[nodiscard]] PMC_DETAIL_BARE step_end refusal() const noexcept { return refusal_; }

    PMC_DETAIL_BARE u64 find(u64 address, context runs_in, const saved_registers& now) noexcept {
        const u64 known = cache.find(address, runs_in);
        if (known != 0) return known;
        make_room();
        return translate(address, runs_in, now);
    }

    /// From now on the branch goes there without the translator.
    PMC_DETAIL_BARE u64 link(const block_exit& exit, const saved_registers& now) noexcept {
        const u64 target = exit.target;
        const context runs_in = exit.runs_in;
        if (!make_room()) return find(target, runs_in, now);
        const u64 branch_end = cache.gates + exit.branch_end;
        const u64 found = cache.find(target, runs_in);
        if (found == 0 && ((exit.is_jump && branch_end == cache.code.at) || swap_ways(exit))) {
            cache.code.at -= assembler::jump_size; // the new block takes the place of the jump
            return translate_or_clear(target, runs_in, now);
        }
        const u64 code = found != 0 ? found : translate(target, runs_in, now);
        if (code != 0) cache.code.redirect(branch_end, code);
        return code;
    }

    PMC_DETAIL_BARE u64 link_indirect(u64 target, context runs_in,
                                      const saved_registers& now) noexcept {
        make_room();
        block_writer{cache, ways_out, kept_, runs_in}.write_branch_target(target);
        const u64 known = cache.find(target, runs_in);
        if (known == 0) return translate_or_clear(target, runs_in, now);
        cache.code.jump(known);
        return known;
    }

    /// Translates a block anew, and leads the branches to its old translation there.
    PMC_DETAIL_BARE u64 replace(const block_exit& exit, const saved_registers& now) noexcept {
        constexpr u32 longest_chain = 512; // of jumps from one version to the next
        const u64 target = exit.target;
        const context runs_in = exit.runs_in;
        if (++replaced_ % longest_chain == 0) clear();
        if (replaced_ % longest_chain == 0 || !make_room()) return find(target, runs_in, now);
        assembler old{cache.gates + exit.branch_end - assembler::jump_size, cache.code.to_writable};
        const u64 code = translate(target, runs_in, now);
        if (code != 0) old.jump(code);
        return code;
    }

    /// For a system call that unmaps these addresses, or maps something over them.
    PMC_DETAIL_BARE void before_unmapping(u64 start, u64 size) noexcept {
        if (regions_.forget(start, size, mutability::writable)) clear();
    }

    /// A JIT compiler does this all the time, and its blocks check themselves.
    PMC_DETAIL_BARE void before_protecting(u64 start, u64 size) noexcept {
        if (regions_.forget(start, size, mutability::fixed)) clear();
    }

    /// With counters::for_each_block, adds the blocks' counts to `totals`.
    PMC_DETAIL_BARE void add_up(step_result& totals) const noexcept {
        totals.instructions += retired_.instructions;
        totals.in_linker += retired_.in_linker;
        totals.steady += retired_.steady;
        totals.allocations += retired_.allocations;
        add_blocks_to(totals);
    }

    /// False if there were too many blocks to keep the count of each.
    [[nodiscard]] bool has_all_blocks() const noexcept { return !has_retired_; }

private:
    /// False if that took clearing the cache.
    PMC_DETAIL_BARE bool make_room() noexcept {
        if (cache.make_room()) return true;
        clear();
        return false;
    }

    PMC_DETAIL_BARE void clear() noexcept {
        cache.clear_code(gates::fixed_exits);
        ways_out.clear_branch_tables();
        if (cache.blocks.size > cache.blocks.capacity / 4 * 3) {
            add_blocks_to(retired_);
            has_retired_ = true;
            cache.blocks.size = 0;
        }
        cache.make_room();
    }

    PMC_DETAIL_BARE void add_blocks_to(step_result& totals) const noexcept {
        for (u32 at = 0; at < cache.blocks.size; ++at) {
            const block& each = cache.blocks.items[at];
            const u64 instructions = each.runs * each.instructions;
            totals.instructions += instructions;
            if (places.in_linker(each.address)) totals.in_linker += instructions;
            if (each.runs_in == in_program) totals.steady += instructions;
            if (each.allocates) totals.allocations += each.runs;
        }
    }

    /// For when the code before it already counts on running into the new block.
    PMC_DETAIL_BARE u64 translate_or_clear(u64 address, context runs_in,
                                           const saved_registers& now) noexcept {
        const u64 code = translate(address, runs_in, now);
        if (code == 0) clear();
        return code;
    }

    PMC_DETAIL_BARE u64 translate(u64 address, context runs_in,
                                  const saved_registers& now) noexcept {
        const code_region* const region = regions_.find(address);
        refusal_ = step_end::unknown_code;
        if (region == nullptr) return 0;
        const u64 code = cache.code.at;
        block_writer writer{cache, ways_out, kept_, runs_in};
        const entry_kind entry = runs_in == in_program
                                     ? places.entry_at(address, region->readable_end - address)
                                     : entry_kind::none;
        if (entry != entry_kind::none)
            writer.write_entry(address, entry);
        else if (read_block(address, *region, now))
            writer.write(source_);
        else
            return 0;
        return code;
    }

    /// A block ends before what cannot be translated, so that is refused only when it is reached.
    PMC_DETAIL_BARE bool read_block(u64 address, const code_region& region,
                                    const saved_registers& now) noexcept {
        const unsigned most = region.kind == mutability::writable ? 1 : code_cache::longest_block;
        source_.size = 0;
        source_.ends_with = flow::onward;
        source_.is_counted = !places.in_vdso(address);
        source_.may_change = region.kind != mutability::fixed;
        while (source_.size < most && source_.ends_with == flow::onward && address < region.end) {
            instruction& next = source_.instructions[source_.size];
            const bool known = decoder::decode(address, region.readable_end - address, next);
            const flow kind = known ? flow_of(next) : flow::untranslatable;
            refusal_ = kind == flow::breakpoint ? step_end::foreign_trap : step_end::unknown_code;
            if (kind >= flow::breakpoint) break;
            // The registers are known only at a block's first instruction.
            refusal_ = step_end::restartable_sequence;
            if (source_.size == 0 ? arms_sequence(next, now) : may_arm_sequence(next, (&next)[-1]))
                break;
            ++source_.size;
            source_.ends_with = kind;
            address = next.end();
        }
        if (address > region.end) source_.may_change = true;
        source_.flags_are_dead = source_.size != 0 && !source_.may_change && flags_die_in(region);
        return source_.size != 0;
    }

    [[nodiscard]] PMC_DETAIL_BARE bool flags_die_in(const code_region& region) const noexcept {
        const instruction& last = source_.instructions[source_.size - 1];
        const flow kind = source_.ends_with;
        if (kind != flow::onward && kind != flow::jump && kind != flow::call) return false;
        const u64 next = kind == flow::onward ? last.end() : target_of(last);
        return next >= region.start && ignores_flags(next, region.end);
    }

    /// Turns the newest block's `jcc taken; jmp other` into `jncc other; jmp taken`, so that the
    /// way that is taken first can follow without a jump. False if the branch is no such thing.
    PMC_DETAIL_BARE bool swap_ways(const block_exit& taken) noexcept {
        const u64 branch_end = cache.gates + taken.branch_end;
        if (taken.is_jump || branch_end + assembler::jump_size != cache.code.at ||
            cache.blocks.items[cache.blocks.size - 1].code >= taken.branch_end)
            return false;
        const u64 other = cache.code.at + static_cast<u64>(value_at<std::int32_t>(branch_end + 1));
        cache.code.put_at(branch_end - 5, static_cast<u8>(value_at<u8>(branch_end - 5) ^ 1));
        cache.code.redirect(branch_end, other);
        if (other == cache.stub_of(cache.exits.size - 1)) {
            block_exit& moved = cache.exits.items[cache.exits.size - 1];
            moved.branch_end = taken.branch_end;
            moved.is_jump = false;
        }
        return true;
    }

    code_regions regions_;
    source_block source_;
    step_result retired_;
    bool has_retired_;
    u32 replaced_;
    counters kept_;
    step_end refusal_;
};

PMC_DETAIL_END
#endif
