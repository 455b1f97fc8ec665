// Adds to a block's translation the code that logs its accesses and its branch for the model. All
// of that code runs after a push, and works with x16 and x17.
#pragma once

#include <pmc/detail/software/arm64/block_reader.hpp>
#include <pmc/detail/software/arm64/gates.hpp>
#include <pmc/detail/software/model/model.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

/// Without a model it writes nothing.
class trace_writer {
public:
    PMC_DETAIL_BARE trace_writer(code_cache& cache, model* listener) noexcept
        : code_{cache.code_end, cache.to_writable}, cursors_(cache.variables->trace),
          model_(listener) {}

    [[nodiscard]] PMC_DETAIL_BARE bool is_on() const noexcept { return model_ != nullptr; }

    /// Takes exit_kind::drain if either cursor has crossed its boundary.
    PMC_DETAIL_BARE void begin_block(const source_block& source, u64 start,
                                     const gates& ways_out) noexcept {
        if (!source.is_counted) model_ = nullptr;
        if (model_ == nullptr) return;
        source_ = &source;
        vector_size_ = ways_out.vector_size();
        const u64 full = after_push(ways_out.add_exit(exit_kind::drain, start, in_program));
        write_check(&cursors_.accesses, model_->starts().accesses, full);
        write_check(&cursors_.branches, model_->starts().branches, full);
    }

    /// Whether the model would miss what this instruction does.
    [[nodiscard]] PMC_DETAIL_BARE bool cannot_trace(const instruction& code) const noexcept {
        return is_on() && a64::memory_operand{code, vector_size_}.is_scattered;
    }

    [[nodiscard]] PMC_DETAIL_BARE bool traces(const instruction& code) const noexcept {
        return is_on() && (is_logged(a64::memory_operand{code, vector_size_}) || is_locked(code) ||
                           is_division(code) || code.begins_bulk() || code.zeroes_block());
    }

    PMC_DETAIL_BARE void write_before(const instruction& next) noexcept {
        if (!traces(next)) return;
        const a64::memory_operand operand{next, vector_size_};
        if (is_locked(next)) write_locked();
        if (is_division(next)) write_record(access_record::division);
        if (next.begins_bulk()) {
            if (!next.is_bulk_set()) write_bulk_span(next.rm(), next.rn());
            write_bulk_span(next.rt(), next.rn());
        } else if (next.zeroes_block()) {
            write_zeroed_block(next.rt());
        } else if (is_logged(operand)) {
            write_access(operand);
        }
    }

    PMC_DETAIL_BARE void write_locked() noexcept {
        if (is_on()) write_record(access_record::locked);
    }

    /// For a conditional branch, while x16 and x17 still have the program's values.
    PMC_DETAIL_BARE void write_condition(const instruction& branch) noexcept {
        const u32 label = label_of(branch_record::not_taken);
        const u32 low_half = 0x52800011 | label % 0x10000 << 5; // movz w17
        code_.put(condition_of(branch) | 3 << 5);
        code_.put(low_half);
        code_.jump(code_.at + 2 * instruction_size);
        code_.put(low_half | branch_record::taken << 5);
        if (label >> 16 != 0) code_.put(0x72a00011 | label >> 16 << 5); // movk
        code_.load_variable(a64::x16, &cursors_.branches);
        code_.put(append_label);
        code_.store_variable(&cursors_.branches, a64::x16, a64::x17);
    }

    /// For an indirect jump or call, whose target is in x16 and stays there.
    PMC_DETAIL_BARE void write_target() noexcept {
        if (!is_on() || ends_plt_entry()) return;
        constexpr u64 target = offsetof(spill_record, scratch);
        code_.store(a64::x16, a64::sp, target);
        code_.load_variable(a64::x16, &cursors_.branches);
        code_.load_constant(a64::x17, label_of(branch_record::indirect));
        code_.put(append_label);
        code_.load(a64::x17, a64::sp, target);
        code_.put(append_address);
        code_.store_variable(&cursors_.branches, a64::x16, a64::x17);
        code_.load(a64::x16, a64::sp, target);
    }

private:
    static constexpr u32 append_address = 0xf8008611; // str x17, [x16], #8
    static constexpr u32 append_label = 0xb8004611;   // str w17, [x16], #4

    /// A function's own variables, at a fixed distance from the stack pointer, are taken for hits.
    PMC_DETAIL_BARE static bool is_logged(const a64::memory_operand& operand) noexcept {
        return operand.size != 0 &&
               (operand.base != a64::sp || operand.index != a64::memory_operand::none);
    }

    /// The target of a library call changes only when it is bound.
    [[nodiscard]] PMC_DETAIL_BARE bool ends_plt_entry() const noexcept {
        if (source_->last().rn() != a64::x17) return false;
        for (unsigned at = 0; at < source_->size; ++at)
            if (source_->instructions[at].is(0xffc003ff, 0xf9400211)) return true; // ldr x17, [x16]
        return false;
    }

    PMC_DETAIL_BARE void write_check(const u64* cursor, u64 when_empty, u64 full) noexcept {
        constexpr unsigned bit = 16;
        static_assert(trace_cursors::boundary == 1 << bit);
        code_.load_variable(a64::x17, cursor);
        code_.jump_if(if_bit_is((when_empty >> bit & 1) == 0, bit, a64::x17), full);
    }

    PMC_DETAIL_BARE u32 label_of(unsigned kind) noexcept {
        if (site_ == 0) site_ = model_->site_at(source_->last().address);
        return site_ << label_bits | kind;
    }

    /// The address is in x17.
    PMC_DETAIL_BARE void write_record(unsigned kind) noexcept {
        code_.load_variable(a64::x16, &cursors_.accesses);
        code_.put(append_address);
        code_.load_constant(a64::x17, label_of(kind));
        code_.put(append_label);
        code_.store_variable(&cursors_.accesses, a64::x16, a64::x17);
    }

    /// Into x17.
    PMC_DETAIL_BARE void write_address(const a64::memory_operand& operand, i64 plus) noexcept {
        if (operand.base == a64::memory_operand::none)
            return code_.load_address(a64::x17, static_cast<u64>(operand.offset + plus));
        code_.fetch(a64::x17, operand.base, operand.offset + plus);
        if (operand.index == a64::memory_operand::none) return;
        code_.fetch_or_zero(a64::x16, operand.index);
        code_.put(0x8b300231 | operand.extension << 13 | operand.shift << 10); // add x17, x17, x16
    }

    PMC_DETAIL_BARE void write_access(const a64::memory_operand& operand) noexcept {
        write_address(operand, 0);
        if (operand.is_prefetch) return write_record(access_record::prefetch);
        if (operand.size <= access_record::widest) return write_record(operand.size);
        write_record(access_record::span);
        write_address(operand, operand.size);
        write_record(access_record::span);
    }

    PMC_DETAIL_BARE void write_bulk_span(unsigned start, unsigned size) noexcept {
        code_.fetch(a64::x17, start);
        write_record(access_record::span);
        code_.fetch(a64::x17, start);
        code_.fetch_or_zero(a64::x16, size);
        code_.add_register(a64::x17, a64::x16);
        write_record(access_record::span);
    }

    PMC_DETAIL_BARE void write_zeroed_block(unsigned address) noexcept {
        const unsigned bits = zeroed_block_bits();
        for (i64 end = 0; end <= 1; ++end) {
            code_.fetch(a64::x17, address, end << bits);
            code_.put(0xb34003f1 | (bits - 1) << 10); // bfc x17, #0, #bits
            write_record(access_record::span);
        }
    }

    assembler code_;
    const trace_cursors& cursors_;
    model* model_;
    const source_block* source_ = nullptr;
    unsigned vector_size_ = 0;
    u32 site_ = 0;
};

PMC_DETAIL_END
#endif
