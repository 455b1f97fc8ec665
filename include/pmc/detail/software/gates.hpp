// The fixed code between a program's translation, the translator and the kernel.
#pragma once

#include <pmc/detail/software/code_cache.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
// Makes a system call for translated code, which has skipped the red zone and pushed the program's
// next address and then its own. The unwind data presents this as a frame that the program's code
// has called, so a thread that is cancelled while it waits here unwinds as usual.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_system_call();
__asm__(".ifndef pmc_v3_system_call\n"
        ".pushsection .text.pmc_v3_system_call, \"axG\", @progbits, pmc_v3_system_call, comdat\n"
        ".weak pmc_v3_system_call\n"
        ".hidden pmc_v3_system_call\n"
        ".type pmc_v3_system_call, @function\n"
        "pmc_v3_system_call: .cfi_startproc\n"
        ".cfi_def_cfa_offset 144\n"
        ".cfi_offset 16, -136\n"
        "syscall\n"
        ".byte 0xc2, 136, 0\n" // ret 136
        ".cfi_endproc\n"
        ".size pmc_v3_system_call, . - pmc_v3_system_call\n"
        ".popsection\n"
        ".endif");

PMC_DETAIL_BEGIN

/// The program's registers while the translator runs. They lie on the thread's stack.
struct saved_registers {
    u64 general[gpr_count]; // rsp's place has no meaning
    u64 flags;

    [[nodiscard]] PMC_DETAIL_BARE u64 value_of(unsigned number) const noexcept {
        return number == rsp ? address_of(this) + sizeof *this + red_zone : general[number];
    }
};

/// It starts out as zeroed memory.
class gates {
public:
    /// The translator proper. It returns the address to go on at.
    using handler = u64 (*)(void* self, saved_registers* registers);

    /// The exits that belong to no block.
    static constexpr u32 fixed_exits = 4;

    u64 enter;       // a function that returns to its caller's translation
    u64 system_call; // comes back as exit_kind::system_call_done

    PMC_DETAIL_BARE void build(code_cache& cache, handler handle, void* self) noexcept {
        cache_ = &cache;
        code_.at = cache.gates;
        code_.to_writable = cache.code.to_writable;
        write_call_to(handle, self);
        for (u8 each = 0; each < context_count; ++each)
            missed_[each] = add_exit(exit_kind::indirect_branch, 0, static_cast<context>(each));
        const u64 entered = add_exit(exit_kind::enter, 0, in_program);
        system_call_done_ = add_exit(exit_kind::system_call_done, 0, in_program);

        enter = code_.at;
        code_.pop_into(&cache.variables->program_next);
        code_.jump(entered);

        const auto* const way_back = reinterpret_cast<const void*>(code_.at);
        code_.put(system_call_done_);
        system_call = code_.at;
        code_.move_stack_pointer(-red_zone);
        code_.push_from(&cache.variables->program_next);
        code_.push_from(way_back);
        code_.jump_far(reinterpret_cast<u64>(&pmc_v3_system_call));
        clear_branch_tables();
    }

    PMC_DETAIL_BARE void clear_branch_tables() const noexcept {
        for (size_t each = 0; each < context_count; ++each)
            for (u64& entry : cache_->variables->branch_tables[each]) entry = missed_[each];
    }

    /// Returns the address of a stub that takes this exit.
    PMC_DETAIL_BARE u64 add_exit(exit_kind kind, u64 target, context runs_in, u64 branch_end = 0,
                                 bool is_jump = false) const noexcept {
        const u32 number = cache_->exits.size++;
        block_exit& added = cache_->exits.items[number];
        added.target = target;
        added.branch_end = cache_->offset_of(branch_end);
        added.kind = kind;
        added.runs_in = runs_in;
        added.is_jump = is_jump;
        assembler stub{cache_->stub_of(number), code_.to_writable};
        stub.store_constant(&cache_->variables->exit, number);
        stub.jump(cache_->gates);
        return cache_->stub_of(number);
    }

    /// Code for a system call that starts a thread or process, whose child goes on untranslated at
    /// `next`. The child may do so at any time, so this is never overwritten. 0 if there is no
    /// room.
    PMC_DETAIL_BARE u64 task_start(u64 next) noexcept {
        size_t at = 0;
        while (at < task_start_count_ && task_starts_[at].next != next) ++at;
        if (at < task_start_count_) return task_starts_[at].code;
        if (at == most_task_starts) return 0;
        ++task_start_count_;
        task_starts_[at].next = next;
        task_starts_[at].code = code_.at;
        code_.bytes(0x0f, 0x05, 0x48, 0x89, 0xc1); // syscall; mov rcx, rax
        code_.jump_unless_rcx_is_zero(system_call_done_);
        code_.jump_far(next);
        return task_starts_[at].code;
    }

private:
    static constexpr size_t most_task_starts = 64;

    /// The translator runs on the thread's own stack, where a signal handler that jumps out of it
    /// and a garbage collector expect to find the thread.
    PMC_DETAIL_BARE void write_call_to(handler handle, void* self) noexcept {
        code_.move_stack_pointer(-red_zone);
        code_.bytes(0x9c, 0xfc); // pushfq; cld
        for (unsigned number = gpr_count; number-- > 0;) code_.push(number);
        code_.bytes(0x48, 0x89, 0xe3, 0x48, 0x83, 0xe4, 0xf0); // mov rbx, rsp; and rsp, -16
        move_vector_registers(4);                              // xsave
        code_.load_constant(rdi, address_of(self));
        code_.bytes(0x48, 0x89, 0xde); // mov rsi, rbx
        code_.load_constant(rax, reinterpret_cast<u64>(handle));
        code_.bytes(0xff, 0xd0); // call rax
        code_.store(&cache_->variables->next, rax);
        move_vector_registers(5);      // xrstor
        code_.bytes(0x48, 0x89, 0xdc); // mov rsp, rbx
        for (unsigned number = 0; number < gpr_count; ++number)
            code_.pop(number == rsp ? unsigned{rbp} : number); // rbp's own value comes next
        code_.bytes(0x9d);                                     // popfq
        code_.move_stack_pointer(red_zone);
        code_.jump_through(&cache_->variables->next);
    }

    /// All that compiled code may change: the state of x87, SSE, AVX, AVX-512 and APX.
    PMC_DETAIL_BARE void move_vector_registers(unsigned operation) noexcept {
        code_.load_constant(rax, 0x800e7);
        code_.bytes(0x31, 0xd2, 0x48, 0x0f, 0xae, 5 | operation << 3); // xor edx, edx
        code_.distance(address_of(cache_->variables->vector_registers));
    }

    code_cache* cache_;
    assembler code_;
    u64 missed_[context_count];
    u64 system_call_done_;
    struct {
        u64 next;
        u64 code;
    } task_starts_[most_task_starts];
    size_t task_start_count_;
};

PMC_DETAIL_END
#endif
