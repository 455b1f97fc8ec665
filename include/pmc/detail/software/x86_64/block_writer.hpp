// Translates one block: copies its instructions, adds a counter, and makes its branch lead to other
// translations. Registers, flags and the stack stay as the original code would leave them. In
// particular a call pushes the original return address, so exceptions and longjmp work as usual.
#pragma once

#include <pmc/detail/software/landmarks.hpp>
#include <pmc/detail/software/x86_64/trace_writer.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

/// An indirect branch carries its target in r11, and works with rcx.
inline constexpr unsigned branch_spills = 1U << r11 | 1U << rcx;

class block_writer {
public:
    PMC_DETAIL_BARE block_writer(code_cache& cache, const gates& ways_out, counters kept,
                                 bool also_by_block, context runs_in, model* listener) noexcept
        : cache_(cache), code_{cache.code_end, cache.to_writable}, variables_(*cache.variables),
          gates_(ways_out), kept_(kept), also_by_block_(also_by_block), context_(runs_in),
          trace_(cache, runs_in == in_program ? listener : nullptr) {}

    PMC_DETAIL_BARE void write(const source_block& source) noexcept {
        const instruction& last = source.instructions[source.size - 1];
        block& written = cache_.add_block(source.instructions[0].address, context_);
        written.end = last.end();
        written.last_size = last.size;
        written.instructions = static_cast<u8>(source.is_counted ? source.size : 0);
        if (source.may_change) write_comparison(written.address, written.end);
        if (variables_.link != nullptr && may_loop(last, source.ends_with))
            write_dismissal_test(written.address);
        trace_.begin_block(source, gates_);

        const bool totals = kept_ == counters::running_totals;
        counter_ = totals ? &variables_.instructions[context_] : &written.runs;
        uncounted_ = !source.is_counted ? 0 : totals ? source.size : 1;
        if (totals && also_by_block_) {
            spill(rcx);
            code_.add_through_rcx(&written.runs, 1);
            restore(rcx);
        }
        const unsigned plain = source.ends_with == flow::onward ? source.size : source.size - 1;
        for (unsigned at = 0; at < plain; ++at) {
            // The cheapest place to count is where the flags are about to be overwritten.
            if (uncounted_ != 0 && overwrites_flags(source.instructions[at])) {
                code_.add_to(counter_, uncounted_);
                uncounted_ = 0;
                copying_ = false;
            }
            write_instruction(source.instructions[at], written);
        }
        if (plain != source.size) trace_.before(last);
        if (uncounted_ != 0 && source.flags_are_dead) {
            code_.add_to(counter_, uncounted_);
            uncounted_ = 0;
        }
        write_end(last, source.ends_with, written);
    }

    /// A block without instructions, through which the program enters a function that is left out.
    /// With `is_followed`, the return_handler will hear of its return.
    PMC_DETAIL_BARE void write_entry(u64 address, const known_function& function,
                                     bool is_followed) noexcept {
        static constexpr gpr arguments[left_out_call::most_arguments] = {rdi, rsi, rdx, rcx};
        left_out_call& call = variables_.call;
        cache_.add_block(address, context_);
        for (unsigned at = 0; is_followed && at < left_out_call::most_arguments; ++at)
            code_.store(&call.arguments[at], arguments[at]);
        spill(rcx);
        if (is_followed) {
            store_return_address(&call.return_address);
            code_.load_constant(rcx, address_of(&function));
            code_.store(&call.function, rcx);
        }
        code_.bytes(0x48, 0x8d, 0x4c, 0x24,
                    -landmarks::depth_of(function.kind)); // lea rcx, [rsp - depth]
        code_.store(&call.floor, rcx);
        restore(rcx);
        context_ = left_out;
        write_jump(address);
    }

    /// Goes before the first block of a function_kind::forwards.
    PMC_DETAIL_BARE void write_forwarder_entry() noexcept {
        u64* const return_addresses = variables_.call.forwarders_return_to;
        spill(rcx);
        for (unsigned at = left_out_call::most_forwarders - 1; at > 0; --at) {
            code_.load(rcx, &return_addresses[at - 1]);
            code_.store(&return_addresses[at], rcx);
        }
        store_return_address(return_addresses);
        restore(rcx);
    }

    /// Goes before the first block of a function_kind::releases_guard that is being left out. If
    /// this is the guard that began that, the program's own code runs again after the return.
    PMC_DETAIL_BARE void write_guard_release() noexcept {
        code_.with_variable(0x3b, rdi, &variables_.call.guard); // cmp
        code_.bytes(0x75, 7);                                   // jne over the next
        code_.store(&variables_.call.floor, rsp);
    }

    /// Makes indirect branches to `address` arrive here. Targets that share an entry of the table
    /// form a chain, in which each compares r11 with its own address.
    PMC_DETAIL_BARE void write_branch_target(u64 address) noexcept {
        u64& first = variables_.branch_tables[context_][address % cache_variables::table_entries];
        const u64 start = code_.at;
        code_.load_constant(rcx, 0 - address);
        code_.bytes(0x4a, 0x8d, 0x0c, 0x19); // lea rcx, [rcx + r11]
        code_.jump_unless_rcx_is_zero(first);
        restore(rcx);
        restore(r11);
        first = start;
    }

    /// Ends what write_branch_target() began, where the block exists already.
    PMC_DETAIL_BARE void write_jump_to_code(u64 translation) noexcept { code_.jump(translation); }

    /// Makes the direct branch that took this exit lead to a translation.
    PMC_DETAIL_BARE void link(const block_exit& exit, u64 translation) const noexcept {
        code_.redirect(cache_.gates + exit.branch_end, translation);
    }

    /// Makes the block that took this exit, on finding its code changed, lead to a newer one.
    PMC_DETAIL_BARE void supersede(const block_exit& exit, u64 translation) const noexcept {
        u64 start = cache_.gates + exit.branch_end - assembler::jump_size;
        assembler{start, cache_.to_writable}.jump(translation);
    }

    /// Makes the direct branch that took this exit run into the next block to be written. False
    /// unless it ends the newest block.
    PMC_DETAIL_BARE bool fall_through(const block_exit& exit) noexcept {
        const bool is_last = exit.is_jump && cache_.gates + exit.branch_end == code_.at;
        if (!is_last && !swap_ways(exit)) return false;
        code_.at -= assembler::jump_size;
        return true;
    }

private:
    /// Turns the newest block's `jcc taken; jmp other` into `jncc other; jmp taken`, so that the
    /// way that is taken first can follow without a jump. False if the branch is no such thing.
    PMC_DETAIL_BARE bool swap_ways(const block_exit& taken) noexcept {
        const u64 branch_end = cache_.gates + taken.branch_end;
        if (taken.is_jump || branch_end + assembler::jump_size != code_.at ||
            cache_.blocks.items[cache_.blocks.size - 1].code >= taken.branch_end)
            return false;
        const u64 other = code_.at + static_cast<u64>(value_at<std::int32_t>(branch_end + 1));
        code_.put_at(branch_end - 5, static_cast<u8>(value_at<u8>(branch_end - 5) ^ 1));
        code_.redirect(branch_end, other);
        if (other == cache_.stub_of(cache_.exits.size - 1)) {
            block_exit& moved = cache_.exits.items[cache_.exits.size - 1];
            moved.branch_end = taken.branch_end;
            moved.is_jump = false;
        }
        return true;
    }

    PMC_DETAIL_BARE void spill(unsigned number) noexcept {
        code_.store(&variables_.spills[number], number);
    }
    PMC_DETAIL_BARE void restore(unsigned number) noexcept {
        code_.load(number, &variables_.spills[number]);
    }

    /// It uses rcx.
    PMC_DETAIL_BARE void store_return_address(const u64* variable) noexcept {
        code_.bytes(0x48, 0x8b, 0x0c, 0x24); // mov rcx, [rsp]
        code_.store(variable, rcx);
    }

    /// Every loop has a branch that leads backwards or is indirect.
    PMC_DETAIL_BARE static bool may_loop(const instruction& last, flow kind) noexcept {
        if (kind >= flow::indirect_jump) return kind <= flow::returns;
        return kind != flow::onward && target_of(last) <= last.address;
    }

    /// Lets a thread go that is busy when the check ends. A signal could find it anywhere, also
    /// where the program's registers are not known, and the thread might block it.
    PMC_DETAIL_BARE void write_dismissal_test(u64 start) noexcept {
        spill(rcx);
        code_.load(rcx, &variables_.is_dismissed);
        code_.jump_unless_rcx_is_zero(gates_.add_exit(exit_kind::dismissed, start, context_));
        restore(rcx);
    }

    /// Leaves through exit_kind::changed_code unless the original bytes are still the same.
    PMC_DETAIL_BARE void write_comparison(u64 start, u64 end) noexcept {
        const u64 changed = gates_.add_exit(exit_kind::changed_code, start, context_,
                                            code_.at + assembler::jump_size);
        spill(rcx);
        spill(r11);
        cache_.add_origin(start, branch_spills, false);
        code_.load_constant(r11, start);
        for (u64 at = start; at < end;) {
            const bool by_word = end - start >= 4;
            if (by_word && end - at < 4) at = end - 4;
            if (by_word)
                code_.bytes(0x41, 0x8b, 0x8b); // mov ecx, [r11 + offset]
            else
                code_.bytes(0x41, 0x0f, 0xb6, 0x8b); // movzx ecx, byte [r11 + offset]
            code_.put(static_cast<u32>(at - start));
            code_.bytes(0x8d, 0x89); // lea ecx, [rcx - expected]
            code_.put(0 - (by_word ? value_at<u32>(at) : u32{value_at<u8>(at)}));
            code_.jump_unless_rcx_is_zero(changed);
            at += by_word ? 4 : 1;
        }
        restore(rcx);
        restore(r11);
    }

    PMC_DETAIL_BARE void write_instruction(const instruction& original, block& written) noexcept {
        const unsigned bytes = context_ == in_program ? repeated_bytes(original) : 0;
        if (bytes != 0) code_.store(&variables_.repeats[0], rcx);
        if (trace_.before(original) || bytes != 0) copying_ = false;
        write_copy(original);
        if (trace_.after(original) || bytes != 0) copying_ = false;
        if (bytes != 0)
            write_charge(bytes, kept_ == counters::running_totals
                                    ? &variables_.totals[software_event::steady_instructions]
                                    : &written.charged);
    }

    /// After a `rep` instruction that has taken rcx down from repeats[0], by turns of `bytes`.
    PMC_DETAIL_BARE void write_charge(unsigned bytes, const u64* charged) noexcept {
        spill(rax);
        spill(rcx);
        code_.load(rax, &variables_.repeats[0]);
        code_.bytes(0x48, 0xf7, 0xd1, 0x48, 0x8d, 0x4c, 0x08,
                    1); // not rcx; lea rcx, [rax + rcx + 1]
        // A shift would change the flags, so it works in 256ths and drops the lowest byte.
        static_assert(256 % bytes_for_instruction == 0);
        for (u64 factor = 256 / bytes_for_instruction * bytes; factor > 1; factor /= 2)
            code_.bytes(0x48, 0x8d, 0x0c, 0x09); // lea rcx, [rcx + rcx]
        code_.store(&variables_.repeats[0], rcx);
        code_.load(rcx, reinterpret_cast<const u8*>(variables_.repeats) + 1);
        code_.load(rax, charged);
        code_.bytes(0x48, 0x8d, 0x0c, 0x08); // lea rcx, [rax + rcx]
        code_.store(charged, rcx);
        restore(rcx);
        restore(rax);
    }

    PMC_DETAIL_BARE void write_copy(const instruction& original) noexcept {
        const u64 distance = original.is_rip_relative()
                                 ? original.rip_relative_target() - (code_.at + original.size)
                                 : 0;
        const bool in_reach = distance + (u64{1} << 31) < u64{1} << 32;
        if (!in_reach) return write_distant_copy(original);
        if (!copying_) cache_.add_origin(original.address, trace_.borrowed(), true);
        copying_ = true;
        const u64 start = code_.at;
        code_.copy(original.address, original.end());
        if (original.is_rip_relative())
            code_.put_at(start + original.modrm_at + 1, static_cast<u32>(distance));
    }

    /// [rip + distance] becomes [register + distance], which is as long.
    PMC_DETAIL_BARE void write_distant_copy(const instruction& original) noexcept {
        copying_ = false;
        if (original.map == 0 && original.opcode == 0x8d && original.is_wide()) // lea
            return code_.load_constant(original.full_reg(), original.rip_relative_target());
        // No instruction with a memory operand uses these three without naming them.
        unsigned base = rdi;
        while (base == original.reg() || base == (original.third_register & 7U)) --base;
        spill(base);
        code_.load_constant(base, original.end());
        cache_.add_origin(original.address, 1U << base | trace_.borrowed(), false);
        const u64 start = code_.at;
        code_.copy(original.address, original.end());
        code_.put_at(start + original.modrm_at, static_cast<u8>(0x80 | original.reg() << 3 | base));
        // Clears the base's high bit, which VEX stores inverted.
        const unsigned high_bits = original.byte(original.extension_at);
        if (original.extended_by == extension::rex)
            code_.put_at(start + original.extension_at, static_cast<u8>(high_bits & ~1U));
        if (original.extended_by == extension::long_vex)
            code_.put_at(start + original.extension_at, static_cast<u8>(high_bits | 0x20));
        restore(base);
    }

    PMC_DETAIL_BARE void write_end(const instruction& last, flow kind, block& written) noexcept {
        if (kind >= flow::indirect_jump && kind <= flow::returns)
            return write_indirect_branch(last, kind, written);
        if (uncounted_ != 0) {
            spill(rcx);
            code_.add_through_rcx(counter_, uncounted_);
            restore(rcx);
        }
        if (kind == flow::conditional) trace_.write_condition(last);
        cache_.add_origin(last.address, 0, false);
        switch (kind) {
        case flow::conditional:
            code_.bytes(0x0f, 0x80 | (last.opcode & 15));
            write_target(target_of(last), false);
            break;
        case flow::loop:
            code_.copy(last.address, last.end() - 1);
            code_.bytes(2, 0xeb, assembler::jump_size); // if not taken, skips the jump
            write_jump(target_of(last));
            break;
        case flow::call: code_.push_from(&written.end); [[fallthrough]];
        case flow::jump: return write_jump(target_of(last));
        case flow::system_call: return write_exit(exit_kind::system_call, last.end());
        case flow::restores_flags:
            code_.bytes(0xf6, 0x44, 0x24, 1, trap_flag >> 8, 0x0f, 0x85); // test [rsp + 1]; jnz
            code_.distance(gates_.add_exit(exit_kind::sets_trap_flag, last.address, context_));
            code_.copy(last.address, last.end());
            break;
        case flow::marker:
            if (marker_of(last) != marker::probe)
                return write_exit(exit_for(marker_of(last)), last.end());
            code_.load_constant(rax, kept_ == counters::running_totals ? 1 : 0);
            break;
        default: break;
        }
        write_jump(last.end());
    }

    PMC_DETAIL_BARE void write_indirect_branch(const instruction& last, flow kind,
                                               const block& written) noexcept {
        spill(rcx);
        spill(r11);
        cache_.add_origin(last.address, branch_spills, false);
        if (kind == flow::returns)
            code_.pop(r11);
        else
            write_operand_to_r11(last);
        if (kind == flow::indirect_call) code_.push_from(&written.end);
        if (last.opcode == 0xc2) code_.move_stack_pointer(value_at<u16>(last.end() - 2));
        if (uncounted_ != 0) code_.add_through_rcx(counter_, uncounted_);
        if (kind != flow::returns) trace_.write_target(last);
        if (context_ == left_out && kind != flow::indirect_call) {
            // The top byte of rsp - floor - 1 is 0 if the stack pointer is above the floor.
            code_.load(rcx, &variables_.call.floor);
            code_.bytes(0x48, 0xf7, 0xd1, 0x48, 0x8d, 0x0c, 0x0c); // not rcx; lea rcx, [rsp + rcx]
            code_.bytes(0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9);       // bswap rcx; movzx ecx, cl
            const u64 above = code_.skip_if_rcx_is_zero();
            write_table_jump(left_out);
            code_.land(above);
            code_.load(rcx, &variables_.call.function);
            const u64 not_followed = code_.skip_if_rcx_is_zero();
            code_.move_stack_pointer(-red_zone);
            code_.bytes(0xe8); // call
            code_.distance(gates_.returned);
            code_.move_stack_pointer(red_zone);
            write_jump_through_table();
            code_.land(not_followed);
            return write_table_jump(in_program);
        }
        write_table_jump(context_);
    }

    PMC_DETAIL_BARE void write_operand_to_r11(const instruction& branch) noexcept {
        if (branch.is_rip_relative()) code_.load_constant(r11, branch.rip_relative_target());
        if (branch.segment != 0) code_.bytes(branch.segment);
        if (branch.is_rip_relative()) return code_.bytes(0x4d, 0x8b, 0x1b); // mov r11, [r11]
        if (branch.short_addresses) code_.bytes(0x67);
        code_.bytes(0x4c | (branch.rex & 3), 0x8b, (branch.modrm & 0xc7) | (r11 & 7) << 3);
        code_.copy(branch.address + branch.modrm_at + 1, branch.end());
    }

    PMC_DETAIL_BARE void write_table_jump(context to) noexcept {
        code_.load_address(rcx, variables_.branch_tables[to]);
        write_jump_through_table();
    }

    /// The table is at rcx. It takes 64 KiB, so the low 16 bits of an address in it are the offset.
    PMC_DETAIL_BARE void write_jump_through_table() noexcept {
        code_.bytes(0x66, 0x42, 0x8d, 0x0c, 0xdd, 0, 0, 0, 0); // lea cx, [8 * r11]
        code_.bytes(0xff, 0x21);                               // jmp [rcx]
    }

    PMC_DETAIL_BARE void write_exit(exit_kind kind, u64 next) noexcept {
        code_.jump(gates_.add_exit(kind, next, context_));
    }

    PMC_DETAIL_BARE void write_jump(u64 target) noexcept {
        code_.bytes(0xe9);
        write_target(target, true);
    }

    /// Completes a direct branch.
    PMC_DETAIL_BARE void write_target(u64 target, bool is_jump) noexcept {
        const u64 translated = cache_.find(target, context_);
        code_.distance(translated != 0 ? translated
                                       : gates_.add_exit(exit_kind::direct_branch, target, context_,
                                                         code_.at + 4, is_jump));
    }

    code_cache& cache_;
    assembler code_;
    cache_variables& variables_;
    const gates& gates_;
    counters kept_;
    bool also_by_block_;
    context context_;
    trace_writer trace_;
    const u64* counter_ = nullptr;
    unsigned uncounted_ = 0; // what is still to be added to it
    bool copying_ = false;   // the last origin covers the next copy too
};

PMC_DETAIL_END
#endif
