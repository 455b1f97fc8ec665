// What the gates of every CPU keep: the exits from translated code, and the ways to start a child.
#pragma once

#include <pmc/detail/software/code_cache.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

struct saved_registers;

/// It starts out as zeroed memory.
class exit_table {
public:
    /// The translator proper. It returns the address to go on at.
    using handler = u64 (*)(void* self, saved_registers* registers);

    /// Hears of the return of left_out_call::function, and tells the context to go on in.
    using return_handler = context (*)(void* self, u64 result, u64 next, u64 stack_pointer);

    /// The exits that belong to no block.
    static constexpr u32 fixed_exits = 4;

    u64 entered; // goes to the translation of program_next

    [[nodiscard]] PMC_DETAIL_BARE u64 after_system_call() const noexcept {
        return system_call_done_;
    }

    PMC_DETAIL_BARE void clear_branch_tables() const noexcept {
        for (size_t each = 0; each < context_count; ++each)
            for (u64& entry : cache_->variables->branch_tables[each]) entry = missed_[each];
    }

protected:
    /// An indirect branch enters the stub of its exit `skipped` bytes after the start.
    template <class Gates>
    PMC_DETAIL_BARE void add_fixed_exits(const Gates& stubs, u64 skipped) noexcept {
        for (u8 each = 0; each < context_count; ++each)
            missed_[each] =
                stubs.add_exit(exit_kind::indirect_branch, 0, static_cast<context>(each)) + skipped;
        entered = stubs.add_exit(exit_kind::enter, 0, in_program);
        system_call_done_ = stubs.add_exit(exit_kind::system_call_done, 0, in_program);
        clear_branch_tables();
    }

    /// Returns its number.
    [[nodiscard]] PMC_DETAIL_BARE u32 record_exit(exit_kind kind, u64 target, context runs_in,
                                                  u64 branch_end, bool is_jump) const noexcept {
        block_exit& added = cache_->exits.items[cache_->exits.size];
        added.target = target;
        added.branch_end = cache_->offset_of(branch_end);
        added.kind = kind;
        added.runs_in = runs_in;
        added.is_jump = is_jump;
        return cache_->exits.size++;
    }

    /// The place for the address of the code whose child goes on at `next`. It holds 0 at first,
    /// and is null if there is no room. A child may run that code at any time, so it stays for
    /// good.
    PMC_DETAIL_BARE u64* clone_call_for(u64 next) noexcept {
        for (auto& call : clone_calls_) {
            if (call.next == 0) call.next = next;
            if (call.next == next) return &call.code;
        }
        return nullptr;
    }

    code_cache* cache_;
    u64 end_; // of the gates' code
    u64 system_call_done_;

private:
    u64 missed_[context_count];
    struct {
        u64 next;
        u64 code;
    } clone_calls_[64];
};

PMC_DETAIL_END
#endif
