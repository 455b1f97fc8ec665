// Adds to a block's translation the code that logs its accesses and its branch for the model. None
// of that code changes the flags.
//
// It borrows two of r8 to r15 that the instructions nearby do not use, so that several accesses can
// share one saving of registers and one step of the cursor.
#pragma once

#include <pmc/detail/software/model/model.hpp>
#include <pmc/detail/software/x86_64/block_reader.hpp>
#include <pmc/detail/software/x86_64/gates.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

/// Without a model it writes nothing.
class trace_writer {
public:
    PMC_DETAIL_BARE trace_writer(code_cache& cache, model* listener) noexcept
        : code_{cache.code_end, cache.to_writable}, variables_(*cache.variables), model_(listener) {
    }

    /// The registers whose values are in `spills` at this point of the code.
    [[nodiscard]] PMC_DETAIL_BARE unsigned borrowed() const noexcept {
        return cursor_ == 0 ? 0 : 1U << cursor_ | 1U << scratch_;
    }

    PMC_DETAIL_BARE void begin_block(const source_block& source, const gates& ways_out) noexcept {
        source_ = &source;
        if (!source.is_counted) model_ = nullptr;
        if (model_ != nullptr && !only_runs_on())
            write_check(
                ways_out.add_exit(exit_kind::drain, source.instructions[0].address, in_program));
    }

    /// Call these two around the copy of each instruction, and the first also for the block's
    /// branch. They return whether they wrote anything.
    PMC_DETAIL_BARE bool before(const instruction& next) noexcept {
        if (model_ == nullptr || !is_traced(next)) return false;
        if (cursor_ == 0) borrow_registers(next);
        if (is_locked(next)) write_label(access_record::locked);
        if (is_division(next)) write_label(access_record::division);
        if (string_pointers{next}.count() != 0)
            write_string_records(next, 0);
        else if (is_absolute(next))
            write_access(next);
        else if (accesses_operand(next))
            is_gather(next) ? write_gather(next) : write_access(next);
        if (&next == last_served_ && repeated_bytes(next) == 0) return_registers();
        return true;
    }

    PMC_DETAIL_BARE bool after(const instruction& done) noexcept {
        if (model_ == nullptr || repeated_bytes(done) == 0) return false;
        offset_ -= 2 * string_pointers{done}.count() * record_size;
        write_string_records(done, record_size);
        if (&done == last_served_) return_registers();
        return true;
    }

    /// Before a conditional branch.
    PMC_DETAIL_BARE void write_condition(const instruction& branch) noexcept {
        if (model_ == nullptr) return;
        code_.store(&variables_.spills[rcx], rcx);
        write_branch_label(branch_record::not_taken);
        code_.bytes(0x0f, 0x90 | (branch.opcode & 15), 0x01); // setcc [rcx]
        advance_branches(sizeof(branch_record::label));
        code_.load(rcx, &variables_.spills[rcx]);
    }

    /// For an indirect jump or call, whose target is in r11 while rcx is free. One through a fixed
    /// address is a library call, whose target changes only when it is bound.
    PMC_DETAIL_BARE void write_target(const instruction& branch) noexcept {
        if (model_ == nullptr || branch.is_rip_relative()) return;
        write_branch_label(branch_record::indirect);
        code_.bytes(0x4c, 0x89, 0x59, offsetof(branch_record, target)); // mov [rcx + target], r11
        advance_branches(sizeof(branch_record));
    }

private:
    static constexpr unsigned record_size = sizeof(access_record);

    /// mov between the accumulator and a 64-bit address.
    PMC_DETAIL_BARE static bool is_absolute(const instruction& code) noexcept {
        return code.map == 0 && (code.opcode & 0xfc) == 0xa0 && !code.short_addresses;
    }

    /// A function's own variables, at a fixed distance from the stack pointer, are taken for hits.
    PMC_DETAIL_BARE static bool accesses_operand(const instruction& code) noexcept {
        constexpr u8 gs = 0x65; // whose base cannot be read everywhere
        if (!code.has_memory_operand() || operand_size(code) == 0 || code.segment == gs)
            return false;
        if (code.is_rip_relative()) return true;
        const memory_operand operand{code};
        return operand.base != rsp || operand.index != memory_operand::none;
    }

    PMC_DETAIL_BARE static bool is_traced(const instruction& code) noexcept {
        return accesses_operand(code) || is_absolute(code) || string_pointers{code}.count() != 0 ||
               is_locked(code) || is_division(code);
    }

    /// Whether the block can only go forward within its KiB of code. A run of such blocks cannot
    /// log more than trace_cursors::slack, so they need not check the logs.
    [[nodiscard]] PMC_DETAIL_BARE bool only_runs_on() const noexcept {
        constexpr u64 window = 1024;
        const instruction& last = source_->instructions[source_->size - 1];
        const flow kind = source_->ends_with;
        if (kind != flow::onward && kind != flow::conditional) return false;
        const u64 furthest = kind == flow::onward ? last.end() : target_of(last);
        return furthest >= last.end() &&
               furthest / window == source_->instructions[0].address / window;
    }

    /// Jumps to `full` if either cursor has crossed its boundary.
    PMC_DETAIL_BARE void write_check(u64 full) noexcept {
        static_assert(trace_cursors::boundary == 1 << 16);
        const trace_cursors& empty = model_->starts();
        code_.store(&variables_.spills[rcx], rcx);
        code_.bytes(0x0f, 0xb6, 0x0d); // movzx ecx, the third byte of one
        code_.distance(address_of(&variables_.trace.accesses) + 2);
        code_.bytes(0x8a, 0x2d); // mov ch, that of the other
        code_.distance(address_of(&variables_.trace.branches) + 2);
        code_.bytes(0x8d, 0x89); // lea ecx, [rcx - as they were]
        code_.put(
            static_cast<u32>(0 - ((empty.accesses >> 16 & 0xff) | (empty.branches >> 8 & 0xff00))));
        const u64 has_room = code_.skip_if_rcx_is_zero();
        code_.load(rcx, &variables_.spills[rcx]);
        code_.jump(full);
        code_.land(has_room);
        code_.load(rcx, &variables_.spills[rcx]);
    }

    /// Chooses the two that serve the most instructions from `first` on.
    PMC_DETAIL_BARE void borrow_registers(const instruction& first) noexcept {
        unsigned unused = 0xff00;
        unsigned chosen = 0;
        for (const instruction* next = &first; next != source_->instructions + source_->size;
             ++next) {
            unused &= ~high_registers_in(*next);
            if ((unused & (unused - 1)) == 0) break;
            if (!is_traced(*next)) continue;
            chosen = unused;
            last_served_ = next;
        }
        cursor_ = static_cast<unsigned>(__builtin_ctz(chosen));
        scratch_ = static_cast<unsigned>(__builtin_ctz(chosen & (chosen - 1)));
        offset_ = 0;
        code_.store(&variables_.spills[cursor_], cursor_);
        code_.store(&variables_.spills[scratch_], scratch_);
        code_.load(cursor_, &variables_.trace.accesses);
    }

    PMC_DETAIL_BARE void return_registers() noexcept {
        code_.bytes(0x4d, 0x8d); // lea cursor, [cursor + offset]
        in_log(cursor_, offset_);
        code_.store(&variables_.trace.accesses, cursor_);
        code_.load(cursor_, &variables_.spills[cursor_]);
        code_.load(scratch_, &variables_.spills[scratch_]);
        cursor_ = 0;
    }

    /// The ModRM byte and the rest, for `reg` and [cursor + offset]. It needs REX.B. EVEX would
    /// scale a short offset.
    PMC_DETAIL_BARE void in_log(unsigned reg, unsigned offset, bool is_evex = false) noexcept {
        const bool is_short = offset < 128 && !is_evex;
        code_.bytes((is_short ? 0x40 : 0x80) | (reg & 7) << 3 | (cursor_ & 7));
        if ((cursor_ & 7) == rsp) code_.bytes(0x24);
        is_short ? code_.bytes(offset) : code_.put(offset);
    }

    PMC_DETAIL_BARE void log_register(unsigned from, unsigned offset) noexcept {
        code_.bytes(0x49 | (from >> 3) << 2, 0x89);
        in_log(from, offset);
    }

    PMC_DETAIL_BARE void log_constant(u32 value, unsigned offset) noexcept {
        code_.bytes(0x41, 0xc7);
        in_log(0, offset);
        code_.put(value);
    }

    PMC_DETAIL_BARE u32 label_of(unsigned kind) noexcept {
        if (site_ == 0) site_ = model_->site_at(source_->instructions[source_->size - 1].address);
        return site_ << label_bits | kind;
    }

    /// Completes a record.
    PMC_DETAIL_BARE void write_label(unsigned kind) noexcept {
        log_constant(label_of(kind), offset_ + unsigned{offsetof(access_record, label)});
        offset_ += record_size;
    }

    /// Each pointer of a `rep` has a span: one record for its value before, and one for after.
    PMC_DETAIL_BARE void write_string_records(const instruction& code, unsigned half) noexcept {
        const string_pointers uses{code};
        const bool repeats = repeated_bytes(code) != 0;
        for (unsigned pointer = uses.source ? rsi : rdi; pointer <= (uses.destination ? rdi : rsi);
             ++pointer) {
            log_register(pointer, offset_ + half);
            write_label(repeats ? unsigned{access_record::span} : operand_size(code));
            if (repeats) offset_ += record_size;
        }
    }

    PMC_DETAIL_BARE void write_access(const instruction& code) noexcept {
        log_register(address_of_operand(code), offset_);
        write_label(is_prefetch(code) ? unsigned{access_record::prefetch} : operand_size(code));
    }

    /// Returns the register that has it. A gather's leaves out the index.
    PMC_DETAIL_BARE unsigned address_of_operand(const instruction& code) noexcept {
        if (is_absolute(code)) {
            code_.load_constant(scratch_, value_at<u64>(code.end() - 8));
        } else if (code.is_rip_relative()) {
            code_.load_constant(scratch_, code.rip_relative_target());
        } else {
            memory_operand operand{code};
            if (is_gather(code)) operand.index = memory_operand::none;
            if (operand.base != memory_operand::none && operand.index == memory_operand::none &&
                operand.displacement == 0 && code.segment == 0 && !code.short_addresses)
                return operand.base;
            if (code.short_addresses) code_.bytes(0x67);
            write_lea(operand.base, operand.index, operand.scale_bits, operand.displacement);
        }
        if (code.segment != 0) {
            code_.bytes(0x64, 0x4c, 0x8b, 4 | (cursor_ & 7) << 3, 0x25, 0, 0, 0, 0); // fs:[0]
            write_lea(scratch_, cursor_, 0, 0);
            code_.load(cursor_, &variables_.trace.accesses);
        }
        return scratch_;
    }

    /// Into the scratch register.
    PMC_DETAIL_BARE void write_lea(unsigned base, unsigned index, unsigned scale_bits,
                                   std::int32_t displacement) noexcept {
        const bool has_base = base != memory_operand::none;
        const bool is_short = has_base && displacement >= -128 && displacement < 128;
        if (!has_base) base = rbp;
        if (index == memory_operand::none) index = rsp;
        code_.bytes(0x4c | (index >> 3) << 1 | base >> 3, 0x8d,
                    (is_short   ? 0x44
                     : has_base ? 0x84
                                : 4) |
                        (scratch_ & 7) << 3,
                    scale_bits << 6 | (index & 7) << 3 | (base & 7));
        is_short ? code_.bytes(displacement) : code_.put(displacement);
    }

    PMC_DETAIL_BARE void write_gather(const instruction& code) noexcept {
        const memory_operand operand{code};
        const unsigned element_size = operand_size(code);
        const unsigned index_size = code.opcode % 2 == 0 ? 4 : 8;
        const unsigned lanes =
            code.vector_size / (element_size > index_size ? element_size : index_size);
        const unsigned start = offset_;
        const unsigned indices = start + unsigned{offsetof(gather_record, indices)};
        const unsigned index = operand.index;
        const unsigned high_bits = index >= 8 ? 0x40 : 0xc0; // inverted: R if needed, and B
        log_register(address_of_operand(code), start);
        write_label(access_record::gather);
        offset_ = start + unsigned{sizeof(gather_record)};
        log_constant(lanes | index_size << 8 | 0x10000U << operand.scale_bits | element_size << 24,
                     start + unsigned{offsetof(gather_record, lane_count)});
        if (code.is_evex) {
            const unsigned below_16 = (code.evex_modes & 8U) << 1;
            code_.bytes(0x62, high_bits | below_16 | 1, 0x7e, (code.evex_modes & 0x60) | 8, 0x7f);
            in_log(index, indices, true); // vmovdqu32
            code_.bytes(0xc5, 0x78, 0x93,
                        0xc0 | (scratch_ & 7) << 3 | (code.evex_modes & 7)); // kmovw
        } else {
            const unsigned length = code.vector_size == 32 ? 4 : 0;
            const unsigned mask = code.third_register;
            code_.bytes(0xc4, high_bits | 1, 0x7a | length, 0x7f);
            in_log(index, indices); // vmovdqu
            code_.bytes(0xc4, mask >= 8 ? 0x41 : 0x61, 0x78 | length | element_size / 8, 0x50,
                        0xc0 | (scratch_ & 7) << 3 | (mask & 7)); // vmovmskps or vmovmskpd
        }
        code_.bytes(0x45, 0x89); // the low half
        in_log(scratch_, start + unsigned{offsetof(gather_record, lanes)});
    }

    PMC_DETAIL_BARE void write_branch_label(branch_record::kind kind) noexcept {
        code_.load(rcx, &variables_.trace.branches);
        code_.bytes(0xc7, 0x01); // mov dword [rcx], label
        code_.put(label_of(kind));
    }

    PMC_DETAIL_BARE void advance_branches(unsigned size) noexcept {
        code_.bytes(0x48, 0x8d, 0x49, size); // lea rcx, [rcx + size]
        code_.store(&variables_.trace.branches, rcx);
    }

    assembler code_;
    cache_variables& variables_;
    model* model_;
    const source_block* source_ = nullptr;
    const instruction* last_served_ = nullptr; // by the borrowed registers
    unsigned cursor_ = 0;                      // 0 while none are borrowed
    unsigned scratch_ = 0;
    unsigned offset_ = 0; // of the next record, from the cursor
    u32 site_ = 0;
};

PMC_DETAIL_END
#endif
