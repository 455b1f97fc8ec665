// The fixed code between a program's translation, the translator and the kernel.
#pragma once

#include <pmc/detail/software/exit_table.hpp>
#include <pmc/detail/software/x86_64/assembler.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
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

// The same for a thread that has a thread_link, which is in r11 and pushed last. While the thread
// waits here, it needs nothing of its translator. It keeps its way back in the link, where the
// check may put `resume` instead. `leave` is for a thread that has pushed its next address and r11.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_linked_call();
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_linked_leave();
__asm__(
    ".ifndef pmc_v3_linked_call\n"
    ".pushsection .text.pmc_v3_linked_call, \"axG\", @progbits, pmc_v3_linked_call, comdat\n"
    ".weak pmc_v3_linked_call, pmc_v3_linked_wait, pmc_v3_linked_resume, pmc_v3_linked_leave\n"
    ".hidden pmc_v3_linked_call, pmc_v3_linked_wait, pmc_v3_linked_resume, pmc_v3_linked_leave\n"
    ".type pmc_v3_linked_call, @function\n"
    "pmc_v3_linked_call: .cfi_startproc\n"
    ".cfi_def_cfa_offset 144\n"
    ".cfi_offset 16, -136\n"
    ".byte 0x49, 0x89, 0x0b\n" // mov [r11], rcx
    "pmc_v3_linked_wait: syscall\n"
    ".byte 0x4c, 0x8b, 0x1c, 0x24, 0xb9, 0, 0, 0, 0\n" // mov r11, [rsp]; mov ecx, in_translation
    ".byte 0x49, 0x87, 0x0b, 0xff, 0xe1\n"             // xchg [r11], rcx; jmp rcx
    "pmc_v3_linked_resume: .byte 0x41, 0xc7, 0x43, 8, 0, 0, 0, 0\n" // frees the link
    ".byte 0x48, 0x8b, 0x4c, 0x24, 8, 0xeb, 7\n" // mov rcx, [rsp + 8]; jmp to the pop
    "pmc_v3_linked_leave: .byte 0x49, 0xc7, 0x03, 1, 0, 0, 0\n" // mov [r11], has_left
    ".byte 0x41, 0x5b\n"                                        // pop r11
    ".cfi_def_cfa_offset 136\n"
    ".byte 0xc2, 128, 0\n" // ret 128
    ".cfi_endproc\n"
    ".size pmc_v3_linked_call, . - pmc_v3_linked_call\n"
    ".popsection\n"
    ".endif");

PMC_DETAIL_BEGIN

/// It starts out as zeroed memory.
class gates : public exit_table {
public:
    u64 enter;       // a function that returns to its caller's translation
    u64 system_call; // comes back as exit_kind::system_call_done
    /// A function that calls the return_handler, with the next address in r11 and the red zone
    /// skipped. It leaves the address of a branch table in rcx.
    u64 returned;

    // Only after add_linked_gates().
    u64 leave;        // goes to program_next itself, and tells the link
    u64 start_thread; // another translator's thread calls clone here, and the child enters

    PMC_DETAIL_BARE void build(code_cache& cache, handler handle, return_handler handle_return,
                               void* self) noexcept {
        cache_ = &cache;
        end_ = cache.gates;
        assembler code = writer();
        write_call_to(handle, self);
        write_light_call_to(handle_return, self);
        add_fixed_exits(*this, 0);

        enter = code.at;
        code.pop_into(&cache.variables->program_next);
        code.jump(entered);

        const auto* const way_back = reinterpret_cast<const void*>(code.at);
        code.put(system_call_done_);
        system_call = code.at;
        code.move_stack_pointer(-red_zone);
        code.push_from(&cache.variables->program_next);
        code.push_from(way_back);
        code.jump_far(reinterpret_cast<u64>(&pmc_v3_system_call));
    }

    /// For the translator of a thread that has a link.
    PMC_DETAIL_BARE void add_linked_gates() noexcept {
        cache_variables& variables = *cache_->variables;
        assembler code = writer();
        const u64 way_back = code.at;
        code.move_stack_pointer(red_zone + 16);
        code.jump(system_call_done_);

        system_call = code.at;
        code.move_stack_pointer(-red_zone);
        code.push_from(&variables.program_next);
        code.load(r11, &variables.link);
        code.push(r11);
        code.load_constant(rcx, way_back);
        code.jump_far(reinterpret_cast<u64>(&pmc_v3_linked_call));

        leave = code.at;
        code.move_stack_pointer(-red_zone);
        code.push_from(&variables.program_next);
        code.push(r11);
        code.load(r11, &variables.link);
        code.jump_far(reinterpret_cast<u64>(&pmc_v3_linked_leave));

        start_thread = code.at;
        code.bytes(0x0f, 0x05, 0x48, 0x89, 0xc1); // syscall; mov rcx, rax
        const u64 in_child = code.skip_if_rcx_is_zero();
        code.jump_through(&variables.parent_way_back);
        code.land(in_child);
        code.jump(system_call_done_);
    }

    /// What the handler returns for a thread without a link to go on untranslated.
    PMC_DETAIL_BARE static u64 way_out(u64 original, exit_kind) noexcept { return original; }

    /// Gives the program back the registers that an exit was using, and returns its next address.
    PMC_DETAIL_BARE u64 arrive(const block_exit& exit, saved_registers& now) const noexcept {
        const cache_variables& variables = *cache_->variables;
        if (exit.kind == exit_kind::enter) return variables.program_next;
        // The system call instruction leaves that address in rcx.
        if (exit.kind == exit_kind::system_call_done)
            return now.general[rcx] = variables.program_next;
        const u64 next = exit.kind == exit_kind::indirect_branch ? now.general[r11] : exit.target;
        if (exit.kind == exit_kind::dismissed) now.general[rcx] = variables.spills[rcx];
        if (exit.kind == exit_kind::indirect_branch || exit.kind == exit_kind::changed_code) {
            now.general[rcx] = variables.spills[rcx];
            now.general[r11] = variables.spills[r11];
        }
        return next;
    }

    /// Returns the address of a stub that takes this exit.
    PMC_DETAIL_BARE u64 add_exit(exit_kind kind, u64 target, context runs_in, u64 branch_end = 0,
                                 bool is_jump = false) const noexcept {
        const u32 number = record_exit(kind, target, runs_in, branch_end, is_jump);
        u64 stub_end = cache_->stub_of(number);
        assembler stub{stub_end, cache_->to_writable};
        stub.store_constant(&cache_->variables->exit, number);
        stub.jump(cache_->gates);
        return cache_->stub_of(number);
    }

    /// Code for a system call that starts a thread or process, whose child goes on untranslated at
    /// `next`. 0 if there is no room.
    PMC_DETAIL_BARE u64 clone_call(u64 next) noexcept {
        u64* const known = clone_call_for(next);
        if (known == nullptr || *known != 0) return known == nullptr ? 0 : *known;
        assembler code = writer();
        *known = code.at;
        code.bytes(0x0f, 0x05, 0x48, 0x89, 0xc1); // syscall; mov rcx, rax
        code.jump_unless_rcx_is_zero(system_call_done_);
        code.jump_far(next);
        return *known;
    }

private:
    PMC_DETAIL_BARE assembler writer() noexcept { return {end_, cache_->to_writable}; }

    /// The translator runs on the thread's own stack, where a signal handler that jumps out of it
    /// and a garbage collector expect to find the thread.
    PMC_DETAIL_BARE void write_call_to(handler handle, void* self) noexcept {
        assembler code = writer();
        code.move_stack_pointer(-red_zone);
        code.bytes(0x9c, 0xfc); // pushfq; cld
        for (unsigned number = gpr_count; number-- > 0;) code.push(number);
        code.bytes(0x48, 0x89, 0xe3, 0x48, 0x83, 0xe4, 0xf0); // mov rbx, rsp; and rsp, -16
        move_vector_registers(4);                             // xsave
        code.load_constant(rdi, address_of(self));
        code.bytes(0x48, 0x89, 0xde); // mov rsi, rbx
        code.load_constant(rax, reinterpret_cast<u64>(handle));
        code.bytes(0xff, 0xd0); // call rax
        code.store(&cache_->variables->next, rax);
        move_vector_registers(5);     // xrstor
        code.bytes(0x48, 0x89, 0xdc); // mov rsp, rbx
        for (unsigned number = 0; number < gpr_count; ++number)
            code.pop(number == rsp ? unsigned{rbp} : number); // rbp's own value comes next
        code.bytes(0x9d);                                     // popfq
        code.move_stack_pointer(red_zone);
        code.jump_through(&cache_->variables->next);
    }

    /// Where a function returns, the flags and most vector state are dead, so this is many times
    /// quicker than an exit. It keeps more than the ABI asks, as a compiler that sees the
    /// function's body may rely on what that leaves alone.
    PMC_DETAIL_BARE void write_light_call_to(return_handler handle, void* self) noexcept {
        static constexpr gpr kept[] = {rax, rdx, rbx, rsi, rdi, r8, r9, r10, r11};
        constexpr unsigned kept_count = sizeof kept / sizeof kept[0];
        assembler code = writer();
        returned = code.at;
        for (const gpr number : kept) code.push(number);
        code.bytes(0x48, 0x8d, 0x8c, 0x24); // lea rcx, [the program's rsp]
        code.put(8 * kept_count + 8 + red_zone);
        code.bytes(0x48, 0x89, 0xe3, 0x48, 0x83, 0xe4, 0xf0); // mov rbx, rsp; and rsp, -16
        move_sse_registers(0x29);
        code.load_constant(rdi, address_of(self));
        code.bytes(0x48, 0x89, 0xc6, 0x4c, 0x89, 0xda); // mov rsi, rax; mov rdx, r11
        code.load_constant(rax, reinterpret_cast<u64>(handle));
        code.bytes(0xff, 0xd0, 0x0f, 0xb6, 0xc0, 0xc1, 0xe0, 16); // call rax; eax = al << 16
        code.load_address(rcx, cache_->variables->branch_tables);
        code.bytes(0x48, 0x01, 0xc1); // add rcx, rax
        move_sse_registers(0x28);
        code.bytes(0x48, 0x89, 0xdc); // mov rsp, rbx
        for (unsigned at = kept_count; at-- > 0;) code.pop(kept[at]);
        code.bytes(0xc3);
    }

    PMC_DETAIL_BARE void move_sse_registers(unsigned movaps) noexcept {
        constexpr u64 first = 160; // where xsave puts them, which leaves its header alone
        assembler code = writer();
        for (unsigned number = 0; number < 16; ++number) {
            code.bytes(0x40 | (number >> 3) << 2, 0x0f, movaps, 5 | (number & 7) << 3);
            code.distance(address_of(cache_->variables->vector_registers) + first +
                          u64{16} * number);
        }
    }

    /// All that compiled code may change: the state of x87, SSE, AVX, AVX-512 and APX.
    PMC_DETAIL_BARE void move_vector_registers(unsigned operation) noexcept {
        assembler code = writer();
        code.load_constant(rax, 0x800e7);
        code.bytes(0x31, 0xd2, 0x48, 0x0f, 0xae, 5 | operation << 3); // xor edx, edx
        code.distance(address_of(cache_->variables->vector_registers));
    }
};

PMC_DETAIL_END
#endif
