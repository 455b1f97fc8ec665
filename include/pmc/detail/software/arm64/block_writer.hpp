// Translates one block: copies its instructions, adds a counter, and makes its branch lead to other
// translations. Registers, flags and the stack stay as the original code would leave them. In
// particular a call puts the original return address in x30, so exceptions, longjmp and pointer
// authentication work as usual.
#pragma once

#include <pmc/detail/software/arm64/trace_writer.hpp>
#include <pmc/detail/software/landmarks.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

/// What it has written can run once it is destroyed.
class block_writer {
public:
    PMC_DETAIL_BARE block_writer(code_cache& cache, const gates& ways_out, counters kept,
                                 bool also_by_block, context runs_in, model* listener) noexcept
        : cache_(cache), code_{cache.code_end, cache.to_writable}, variables_(*cache.variables),
          gates_(ways_out), keeps_totals_(kept == counters::running_totals),
          keeps_runs_(!keeps_totals_ || also_by_block), context_(runs_in),
          trace_(cache, runs_in == in_program ? listener : nullptr), start_(cache.code_end) {}
    block_writer(const block_writer&) = delete;
    block_writer& operator=(const block_writer&) = delete;
    PMC_DETAIL_BARE ~block_writer() {
        if (code_.at > start_) gates_.publish(start_, code_.at);
    }

    PMC_DETAIL_BARE void write(const source_block& source) noexcept {
        const u64 start =
            (source.is_exclusive ? source.paths.steps[0].original : source.instructions[0]).address;
        source_ = &source;
        block_ = &cache_.add_block(start, context_);
        block_->end = source.last().end();
        block_->last_size = instruction_size;
        // Exclusive paths differ in length, so each adds its own to the block's runs.
        block_->instructions = static_cast<u8>(source.is_counted ? source.size : 0);
        push_before(start);
        if (source.may_change) write_comparison();
        if (variables_.link != nullptr && may_loop()) write_dismissal_test();
        trace_.begin_block(source, start, gates_);
        if (source.is_exclusive) return write_exclusive_paths();

        write_count(1, source.size);
        const unsigned plain = source.ends_with == flow::onward ? source.size : source.size - 1;
        for (unsigned at = 0; at < plain; ++at) {
            const instruction& next = source.instructions[at];
            if (trace_.cannot_trace(next)) return write_exit(exit_kind::unmodelled, next.address);
            write_instruction(next);
        }
        write_end(source.last(), source.ends_with);
    }

    /// A block without instructions, through which the program enters a function that is left out.
    /// With `is_followed`, the return_handler will hear of its return.
    PMC_DETAIL_BARE void write_entry(u64 address, const known_function& function,
                                     bool is_followed) noexcept {
        left_out_call& call = variables_.call;
        cache_.add_block(address, context_);
        push_before(address);
        code_.load_address(a64::x16, address_of(&call));
        for (unsigned at = 0; is_followed && at < left_out_call::most_arguments; ++at)
            code_.store(at, a64::x16, offsetof(left_out_call, arguments) + sizeof(u64) * at);
        if (is_followed) {
            code_.load_constant(a64::x17, address_of(&function));
            code_.store(a64::x17, a64::x16, offsetof(left_out_call, function));
        }
        write_floor(landmarks::depth_of(function.kind));
        context_ = left_out;
        write_jump(address);
    }

    /// Goes before the first block of a function_kind::forwards.
    PMC_DETAIL_BARE void write_forwarder_entry() noexcept {
        code_.push();
        code_.load_address(a64::x16, address_of(variables_.call.forwarders_return_to));
        for (unsigned at = left_out_call::most_forwarders - 1; at > 0; --at) {
            code_.load(a64::x17, a64::x16, sizeof(u64) * (at - 1));
            code_.store(a64::x17, a64::x16, sizeof(u64) * at);
        }
        code_.store(a64::x30, a64::x16, 0);
        code_.pop();
    }

    /// Goes before the first block of a function_kind::releases_guard that is being left out. If
    /// this is the guard that began that, the program's own code runs again after the return.
    PMC_DETAIL_BARE void write_guard_release() noexcept {
        code_.push();
        code_.load_address(a64::x16, address_of(&variables_.call));
        code_.load(a64::x17, a64::x16, offsetof(left_out_call, guard));
        code_.exclusive_or(a64::x17, a64::x0);
        const u64 is_another = code_.skip(unless_zero(a64::x17));
        write_floor(0);
        code_.land(is_another);
        code_.pop();
    }

    /// Makes indirect branches to `address` arrive after the push that is written next. Targets
    /// that share an entry of the table form a chain, in which each compares x16 with its own.
    PMC_DETAIL_BARE void write_branch_target(u64 address) noexcept {
        u64& first = variables_.branch_tables[context_][address % cache_variables::table_entries];
        const u64 start = code_.at;
        code_.put(0x58000091); // ldr x17, the address below
        code_.exclusive_or(a64::x17, a64::x16);
        code_.put(if_zero(a64::x17) | 5 << 5);
        code_.jump(first);
        code_.put(static_cast<u32>(address));
        code_.put(static_cast<u32>(address >> 32));
        first = start;
    }

    /// Ends what write_branch_target() began, where the block exists already.
    PMC_DETAIL_BARE void write_jump_to_code(u64 translation) noexcept {
        code_.push();
        code_.jump(after_push(translation));
    }

    /// Makes the direct branch that took this exit lead to a translation.
    PMC_DETAIL_BARE void link(const block_exit& exit, u64 translation) const noexcept {
        const u64 end = cache_.gates + exit.branch_end;
        code_.redirect(end - instruction_size, translation);
        gates_.publish(end - instruction_size, end);
    }

    /// Makes the block that took this exit, on finding its code changed, lead to a newer one.
    PMC_DETAIL_BARE void supersede(const block_exit& exit, u64 translation) const noexcept {
        link(exit, after_push(translation));
    }

    /// Makes the direct branch that took this exit run into the next block to be written. False
    /// unless it ends the newest block.
    PMC_DETAIL_BARE bool fall_through(const block_exit& exit) noexcept {
        const u64 end = cache_.gates + exit.branch_end;
        if (end + (exit.is_jump ? 0 : instruction_size) != code_.at) return false;
        if (!exit.is_jump) swap_ways(exit);
        code_.at -= instruction_size;
        return true;
    }

private:
    /// Exchanges the two jumps of the newest block's `skip unless taken; b taken; b other`, so that
    /// the way that is taken first can follow without one.
    PMC_DETAIL_BARE void swap_ways(const block_exit& taken) noexcept {
        const u64 test = code_.at - 3 * instruction_size;
        const u64 other = code_.written_at(code_.at - instruction_size).target();
        code_.put_at(test, opposite_of(code_.written_at(test).word));
        code_.redirect(test + instruction_size, other);
        gates_.publish(test, code_.at);
        if (other != cache_.stub_of(cache_.exits.size - 1)) return;
        block_exit& moved = cache_.exits.items[cache_.exits.size - 1];
        moved.branch_end = taken.branch_end;
        moved.is_jump = false;
    }

    /// A push can fault, when the stack overflows.
    PMC_DETAIL_BARE void push_before(u64 address) noexcept {
        if (is_pushed_) return;
        cache_.add_origin(address, 0, false);
        code_.push();
        is_pushed_ = true;
        copying_ = false;
    }

    PMC_DETAIL_BARE void pop() noexcept {
        if (is_pushed_) code_.pop();
        is_pushed_ = false;
    }

    /// For the left_out_call at x16, whose function is about to begin.
    PMC_DETAIL_BARE void write_floor(int depth) noexcept {
        code_.fetch(a64::x17, a64::sp, -depth);
        code_.store(a64::x17, a64::x16, offsetof(left_out_call, floor));
        code_.store(a64::x30, a64::x16, offsetof(left_out_call, return_address));
    }

    /// Every loop has a branch that leads backwards or is indirect.
    [[nodiscard]] PMC_DETAIL_BARE bool may_loop() const noexcept {
        const flow kind = source_->ends_with;
        if (kind >= flow::indirect_jump) return kind <= flow::returns;
        if (kind == flow::onward) return source_->is_exclusive;
        return source_->last().target() <= source_->last().address;
    }

    /// Lets a thread go that is busy when the check ends.
    PMC_DETAIL_BARE void write_dismissal_test() noexcept {
        code_.load_variable(a64::x17, &variables_.is_dismissed);
        code_.jump_if(unless_zero(a64::x17),
                      after_push(gates_.add_exit(exit_kind::dismissed, block_->address, context_)));
    }

    /// Leaves through exit_kind::changed_code unless the original words are still the same.
    PMC_DETAIL_BARE void write_comparison() noexcept {
        const u64 changed = after_push(gates_.add_exit(exit_kind::changed_code, block_->address,
                                                       context_, code_.at + instruction_size));
        const bool is_exclusive = source_->is_exclusive;
        u64 in_x16 = 0;
        cache_.add_origin(block_->address, spill_record_is_pushed, false);
        for (unsigned at = 0; at < (is_exclusive ? source_->paths.size : source_->size); ++at) {
            if (is_exclusive && source_->paths.steps[at].kind >= exclusive_paths::action::finish)
                continue;
            const instruction& expected =
                is_exclusive ? source_->paths.steps[at].original : source_->instructions[at];
            if (in_x16 != expected.address) code_.load_address(a64::x16, expected.address);
            in_x16 = expected.end();
            code_.put(0xb8404611); // ldr w17, [x16], #4
            code_.add(a64::x17, a64::x17, -i64{expected.field(0, 24)});
            code_.put(0x93d16231); // ror x17, x17, #24
            code_.add(a64::x17, a64::x17, -i64{expected.field(24, 8)});
            code_.jump_if(unless_zero(a64::x17), changed);
        }
    }

    PMC_DETAIL_BARE void write_count(unsigned runs, unsigned instructions) noexcept {
        if (!source_->is_counted) return;
        if (keeps_runs_) code_.add_to(&block_->runs, runs);
        if (keeps_totals_) code_.add_to(&variables_.instructions[context_], instructions);
    }

    /// Adds x17 to steady-instructions, and to nothing else.
    PMC_DETAIL_BARE void write_charge() noexcept {
        if (context_ != in_program || !source_->is_counted) return;
        constexpr u64 amount = offsetof(spill_record, scratch);
        const u64* const sums[] = {
            keeps_runs_ ? &block_->charged : nullptr,
            keeps_totals_ ? &variables_.totals[software_event::steady_instructions] : nullptr};
        code_.store(a64::x17, a64::sp, amount);
        for (const u64* const sum : sums) {
            if (sum == nullptr) continue;
            code_.load_variable(a64::x16, sum);
            code_.load(a64::x17, a64::sp, amount);
            code_.add_register(a64::x17, a64::x16);
            code_.store_variable(sum, a64::x17, a64::x16);
        }
    }

    /// The first of three bulk instructions still has the whole size in its register.
    PMC_DETAIL_BARE void write_charge_for_bytes(const instruction& next) noexcept {
        static_assert(bytes_for_instruction == 16);
        if (next.zeroes_block()) {
            code_.load_constant(a64::x17, (u64{1} << zeroed_block_bits()) / bytes_for_instruction);
        } else {
            code_.fetch_or_zero(a64::x17, next.rn());
            code_.put(0xd340fe31 | (next.is_bulk_set() ? 4U : 3U) << 16); // lsr x17, x17
        }
        write_charge();
    }

    PMC_DETAIL_BARE void write_instruction(const instruction& next) noexcept {
        const bool is_charged = next.begins_bulk() || next.zeroes_block();
        if (is_charged || trace_.traces(next)) push_before(next.address);
        if (is_charged) write_charge_for_bytes(next);
        trace_.write_before(next);
        if (next.loads_literal()) return write_literal_load(next);
        write_copy(next);
    }

    PMC_DETAIL_BARE void write_copy(const instruction& original) noexcept {
        pop();
        if (original.makes_address()) {
            if (original.rt() != a64::zero) code_.load_address(original.rt(), original.target());
            copying_ = false;
            return;
        }
        if (!copying_) cache_.add_origin(original.address, 0, true);
        copying_ = true;
        code_.put(original.word);
    }

    /// The same load through x16. One into x16 or x17 goes to the spill_record.
    PMC_DETAIL_BARE void write_literal_load(const instruction& load) noexcept {
        static constexpr u32 opcodes[2][4] = {{0xb9400000, 0xf9400000, 0xb9800000, 0xf9800000},
                                              {0xbd400000, 0xfd400000, 0x3dc00000, 0}};
        push_before(load.address);
        cache_.add_origin(load.address, spill_record_is_pushed, false);
        code_.load_address(a64::x16, load.target());
        code_.put(opcodes[load.field(26)][load.field(30, 2)] | a64::x16 << 5 | load.rt());
        if (load.field(26) == 0 && load.field(30, 2) != 3 && load.rt() / 2 == a64::x16 / 2)
            code_.store(load.rt(), a64::sp, sizeof(u64) * (load.rt() - a64::x16));
    }

    /// A path that ends well is one steady instruction, as the atomic instructions of newer CPUs
    /// are. One whose store fails is none, since that is a matter of chance.
    PMC_DETAIL_BARE void write_exclusive_paths() noexcept {
        using action = exclusive_paths::action;
        const exclusive_paths& paths = source_->paths;
        u64 forks[exclusive_paths::most_steps]; // NOLINT: zeroing it may call memset
        trace_.write_before(source_->last());   // the moves before the load leave its base alone
        for (unsigned at = 0; at < paths.size; ++at) {
            for (unsigned earlier = 0; earlier < at; ++earlier)
                if (paths.steps[earlier].kind == action::fork && paths.steps[earlier].taken == at)
                    code_.land(forks[earlier]);
            const exclusive_paths::step& next = paths.steps[at];
            copying_ = false;
            if (next.kind == action::copy) write_copy(next.original);
            if (next.kind == action::fork) forks[at] = code_.skip(next.condition);
            if (next.kind < action::finish) continue;
            push_before(next.original.address);
            write_count(next.length, next.length);
            code_.load_constant(a64::x17, next.kind == action::finish ? 1 : 0);
            code_.add(a64::x17, a64::x17, -i64{next.length});
            write_charge();
            if (next.kind == action::finish) trace_.write_locked();
            write_jump(next.original.address);
        }
    }

    PMC_DETAIL_BARE void write_end(const instruction& last, flow kind) noexcept {
        switch (kind) {
        case flow::conditional: return write_conditional_branch(last);
        case flow::call: code_.load_variable(a64::x30, &block_->end); [[fallthrough]];
        case flow::jump: return write_jump(last.target());
        case flow::indirect_jump:
        case flow::indirect_call:
        case flow::returns: return write_indirect_branch(last, kind);
        case flow::system_call: return write_exit(exit_kind::system_call, last.end());
        case flow::marker: {
            const auto which = static_cast<marker>(last.field(5, 2));
            if (which != marker::probe) return write_exit(exit_for(which), last.end());
            pop();
            code_.load_constant(a64::x16, keeps_totals_ ? 1 : 0);
            break;
        }
        default: break;
        }
        write_jump(last.end());
    }

    PMC_DETAIL_BARE void write_conditional_branch(const instruction& branch) noexcept {
        if (branch.tests_flags() && branch.field(1, 3) == 7) // it has no opposite
            return write_jump(branch.target());
        if (trace_.is_on()) {
            if (!branch.tests_flags() && branch.rt() / 2 == a64::x16 / 2) pop();
            push_before(branch.address);
            trace_.write_condition(branch);
        }
        pop();
        const u64 known = cache_.find(branch.target(), context_);
        if (known == 0 || !code_.jump_near_if(condition_of(branch), known))
            code_.jump_if(condition_of(branch),
                          way_to(branch.target(), code_.at + 2 * instruction_size, false));
        write_jump(branch.end());
    }

    /// From here to the target's translation, x16 has the target.
    PMC_DETAIL_BARE void write_indirect_branch(const instruction& branch, flow kind) noexcept {
        const bool is_signed = branch.field(11) != 0;
        const bool is_signed_return = is_signed && kind == flow::returns;
        push_before(branch.address);
        code_.fetch_or_zero(a64::x16, is_signed_return ? unsigned{a64::x30} : branch.rn());
        if (is_signed) {
            if (is_signed_return || branch.field(24) != 0)
                code_.fetch(a64::x17, branch.rt());
            else
                code_.load_constant(a64::x17, 0);
            cache_.add_origin(branch.address, spill_record_is_pushed, false);
            code_.put(0xdac11230 | branch.field(10) << 10); // autia or autib x16, x17
        }
        if (kind == flow::indirect_call) code_.load_variable(a64::x30, &block_->end);
        if (kind != flow::returns) trace_.write_target();
        if (context_ == left_out && kind != flow::indirect_call) write_return_test();
        write_table_jump(context_);
    }

    /// Goes on in the program's context if the branch ends the call that is being left out. A call
    /// does not move the stack pointer, so at the floor itself the function may still be running.
    PMC_DETAIL_BARE void write_return_test() noexcept {
        const left_out_call& call = variables_.call;
        code_.load_variable(a64::x17, &call.floor);
        code_.put(0xcb3163f1); // sub x17, sp, x17
        code_.add(a64::x17, a64::x17, sizeof(spill_record));
        const u64 below = code_.skip(if_bit_is(true, 63, a64::x17));
        u64 elsewhere = 0;
        if (!source_->switches_stack) {
            const u64 above = code_.skip(unless_zero(a64::x17));
            code_.load_variable(a64::x17, &call.return_address);
            code_.exclusive_or(a64::x17, a64::x16);
            elsewhere = code_.skip(unless_zero(a64::x17));
            code_.land(above);
        }
        code_.load_variable(a64::x17, &call.function);
        code_.jump_if(unless_zero(a64::x17), after_push(gates_.returned));
        write_table_jump(in_program);
        code_.land(below);
        if (elsewhere != 0) code_.land(elsewhere);
    }

    /// The table is aligned to its size.
    PMC_DETAIL_BARE void write_table_jump(context to) noexcept {
        static_assert(cache_variables::table_entries == 1 << 13);
        code_.load_address(a64::x17, address_of(variables_.branch_tables[to]));
        code_.put(0xb37d3211); // bfi x17, x16, #3, #13
        code_.load(a64::x17, a64::x17, 0);
        code_.jump_to_register(a64::x17);
    }

    PMC_DETAIL_BARE void write_exit(exit_kind kind, u64 next) noexcept {
        pop();
        code_.jump(gates_.add_exit(kind, next, context_));
    }

    PMC_DETAIL_BARE void write_jump(u64 target) noexcept {
        pop();
        code_.jump(way_to(target, code_.at + instruction_size, true));
    }

    /// The target's translation, or else an exit for the branch that ends at `branch_end`.
    PMC_DETAIL_BARE u64 way_to(u64 target, u64 branch_end, bool is_jump) noexcept {
        const u64 translated = cache_.find(target, context_);
        return translated != 0 ? translated
                               : gates_.add_exit(exit_kind::direct_branch, target, context_,
                                                 branch_end, is_jump);
    }

    static constexpr unsigned spill_record_is_pushed = 1; // as origin::spilled

    code_cache& cache_;
    assembler code_;
    cache_variables& variables_;
    const gates& gates_;
    bool keeps_totals_;
    bool keeps_runs_;
    context context_;
    trace_writer trace_;
    u64 start_; // of the code that has been written
    const source_block* source_ = nullptr;
    block* block_ = nullptr;
    bool is_pushed_ = false;
    bool copying_ = false; // the last origin covers the next copy too
};

PMC_DETAIL_END
#endif
