// The fixed code between a program's translation, the translator and the kernel.
#pragma once

#include <pmc/detail/software/arm64/assembler.hpp>
#include <pmc/detail/software/arm64/system_calls.hpp>
#include <pmc/detail/software/exit_table.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
PMC_DETAIL_BEGIN

/// It starts out as zeroed memory.
class gates : public exit_table {
public:
    u64 enter;       // goes to the translation of the address in x16
    u64 system_call; // comes back as exit_kind::system_call_done
    u64 returned;    // calls the return_handler, and then goes to the translation of x16

    // Only after add_linked_gates().
    u64 leave;        // goes to program_next itself, and tells the link
    u64 start_thread; // another translator's thread calls clone here, and the child enters

    void build(code_cache& cache, handler handle, return_handler handle_return,
               void* self) noexcept {
        cache_ = &cache;
        handle_ = handle;
        handle_return_ = handle_return;
        self_ = self;
        features_ = ::getauxval(AT_HWCAP);
        end_ = cache.gates;
        write_call_to_translator();
        add_fixed_exits(*this, instruction_size);
        write_ways_in();
        write_ways_out();
        synchronise();
        ignores_rewriting_ = runs_stale_code();
    }

    /// For the translator of a thread that has a link.
    PMC_DETAIL_BARE void add_linked_gates() noexcept {
        const assembler code = writer();
        const cache_variables& variables = *cache_->variables;
        system_call = write_way_to(pmc_v3_linked_call);
        leave = leave_exactly_;

        start_thread = code.at;
        code.push();
        write_clone();
        code.jump_if(if_zero(a64::x0), system_call_done_);
        code.push();
        code.load_variable(a64::x17, &variables.parent_way_back);
        code.add(a64::x17, a64::x17, instruction_size); // after its push
        code.jump_to_register(a64::x17);
        synchronise();
    }

    /// Returns the program's next address.
    PMC_DETAIL_BARE u64 arrive(const block_exit& exit, const saved_registers& now) const noexcept {
        if (exit.kind == exit_kind::enter || exit.kind == exit_kind::system_call_done)
            return cache_->variables->program_next;
        return exit.kind == exit_kind::indirect_branch ? now.general[a64::x16] : exit.target;
    }

    /// What the handler returns for a thread without a link to go on untranslated.
    [[nodiscard]] PMC_DETAIL_BARE u64 way_out(u64 original, exit_kind taken) const noexcept {
        cache_->variables->program_next = original;
        const bool is_marker = taken == exit_kind::pause || taken == exit_kind::nest;
        return is_marker ? leave_through_x17_ : leave_exactly_;
    }

    /// Returns the address of a stub that takes this exit.
    PMC_DETAIL_BARE u64 add_exit(exit_kind kind, u64 target, context runs_in, u64 branch_end = 0,
                                 bool is_jump = false) const noexcept {
        const u32 number = record_exit(kind, target, runs_in, branch_end, is_jump);
        const u64 start = cache_->stub_of(number);
        u64 end = start;
        write_stub({end, cache_->to_writable}, number);
        synchronise_code(start, end, cache_->to_writable);
        return start;
    }

    /// Code for a system call that starts a thread or process, whose child goes on untranslated at
    /// `next`. 0 if there is no room.
    PMC_DETAIL_BARE u64 clone_call(u64 next) noexcept {
        u64* const known = clone_call_for(next);
        if (known == nullptr || *known != 0) return known == nullptr ? 0 : *known;
        const assembler code = writer();
        *known = code.at - instruction_size; // it is only entered after a push
        write_clone();
        code.jump_if(unless_zero(a64::x0), system_call_done_);
        code.push();
        code.load_constant(a64::x16, next);
        code.jump(leave_as_child_);
        synchronise();
        return *known;
    }

    /// Call it after writing code that may take the place of code that has run.
    PMC_DETAIL_BARE void publish(u64 start, u64 end) const noexcept {
        synchronise_code(start, end, cache_->to_writable);
        if (!ignores_rewriting_) return;
        start -= start % cache_->page_size;
        bare_system_call(SYS_mprotect, start, end - start, PROT_READ);
        bare_system_call(SYS_mprotect, start, end - start, PROT_READ | PROT_EXEC);
    }

    /// In bytes, or 0 without SVE.
    [[nodiscard]] PMC_DETAIL_BARE unsigned vector_size() const noexcept {
        return (features_ & has_sve) != 0 ? scalable_vector_size() : 0;
    }

private:
    static constexpr u32 no_exit = ~u32{0}; // the number that `returned` gives
    static constexpr u32 svc = 0xd4000001;

    PMC_DETAIL_BARE assembler writer() noexcept { return {end_, cache_->to_writable}; }
    PMC_DETAIL_BARE void synchronise() const noexcept {
        synchronise_code(cache_->gates, end_, cache_->to_writable);
    }

    /// Before version 8.1, QEMU's user mode sees new code only when its page's protection changes.
    bool runs_stale_code() noexcept {
        const u64 function = end_;
        u64 answer = 0;
        for (u64 version = 1; version <= 2; ++version) {
            end_ = function;
            writer().load_constant(a64::x0, version);
            writer().return_to_register(a64::x30);
            synchronise_code(function, end_, cache_->to_writable);
            __asm__ volatile("blr %1\n mov %0, x0" : "=r"(answer) : "r"(function) : "x0", "x30");
        }
        return answer != 2;
    }

    PMC_DETAIL_BARE void write_stub(const assembler& code, u32 number) const noexcept {
        code.push();
        code.load_constant(a64::x17, number);
        code.jump(cache_->gates);
    }

    PMC_DETAIL_BARE void write_clone() noexcept {
        writer().pop(); // the child has a stack of its own
        writer().put(svc);
    }

    void write_ways_in() noexcept {
        const assembler code = writer();
        enter = code.at;
        code.store_variable(&cache_->variables->program_next, a64::x16, a64::x17);
        code.jump(entered);
        returned = code.at;
        write_stub(code, no_exit);
    }

    void write_ways_out() noexcept {
        const assembler code = writer();
        system_call = write_way_to(pmc_v3_system_call);
        leave_exactly_ = write_way_to(pmc_v3_leave);

        leave_as_child_ = code.at;
        code.store(a64::zero, a64::sp, offsetof(spill_record, link));
        write_jump_with_next(pmc_v3_leave);

        leave_through_x17_ = code.at;
        code.push();
        code.pop();
        code.load_variable(a64::x17, &cache_->variables->program_next);
        code.return_to_register(a64::x17);
    }

    /// To a routine of system_calls.hpp. Returns the start.
    PMC_DETAIL_BARE u64 write_way_to(void (*routine)()) noexcept {
        const assembler code = writer();
        const u64 start = code.at;
        code.push();
        code.load_variable(a64::x16, &cache_->variables->link);
        code.store(a64::x16, a64::sp, offsetof(spill_record, link));
        code.load_address(a64::x16, after_push(system_call_done_));
        code.store(a64::x16, a64::sp, offsetof(spill_record, way_back));
        code.load_variable(a64::x16, &cache_->variables->program_next);
        write_jump_with_next(routine);
        return start;
    }

    /// The program's next address is in x16.
    PMC_DETAIL_BARE void write_jump_with_next(void (*routine)()) noexcept {
        const assembler code = writer();
        code.store(a64::x16, a64::sp, offsetof(spill_record, next));
        code.load_constant(a64::x16, features_);
        code.store(a64::x16, a64::sp, offsetof(spill_record, features));
        code.load_address(a64::x17, reinterpret_cast<u64>(routine));
        code.return_to_register(a64::x17);
    }

    /// Returns where to go on, with the spill_record still pushed.
    PMC_DETAIL_BARE static u64 take_exit(const gates* self, saved_registers* now) noexcept {
        cache_variables& variables = *self->cache_->variables;
        variables.exit = static_cast<u32>(now->general[a64::x17]);
        if (variables.exit != no_exit) return after_push(self->handle_(self->self_, now));
        // Only above this stack pointer has the caller itself been left.
        const u64 in_caller = now->stack_pointer() + sizeof(u64);
        const u64 next = now->general[a64::x16];
        const context runs_in =
            self->handle_return_(self->self_, now->general[a64::x0], next, in_caller);
        return variables.branch_tables[runs_in][next % cache_variables::table_entries];
    }

    /// The translator runs on the thread's own stack, where a signal handler that jumps out of it
    /// and a garbage collector expect to find the thread.
    void write_call_to_translator() noexcept {
        constexpr i64 size = offsetof(saved_registers, spilled);
        const assembler code = writer();
        code.add(a64::sp, a64::sp, -size);
        move_general_registers(0xa9000000); // stp
        code.put(0xd53b4200);               // mrs x0, nzcv
        code.store(a64::x0, a64::sp, offsetof(saved_registers, flags));
        code.store(a64::x30, a64::sp, sizeof(u64) * a64::x30);
        move_vector_registers(true);

        code.load_address(a64::x0, address_of(this));
        code.add(a64::x1, a64::sp, 0);
        code.load_address(a64::x2, reinterpret_cast<u64>(&take_exit));
        code.put(0xd63f0040); // blr x2
        code.store(a64::x0, a64::sp, sizeof(u64) * a64::x17);

        move_vector_registers(false);
        code.load(a64::x30, a64::sp, sizeof(u64) * a64::x30);
        code.load(a64::x0, a64::sp, offsetof(saved_registers, flags));
        code.put(0xd51b4200);               // msr nzcv, x0
        move_general_registers(0xa9400000); // ldp
        code.add(a64::sp, a64::sp, size);
        code.jump_to_register(a64::x17);
    }

    void move_general_registers(u32 opcode) noexcept {
        for (u32 first = 0; first < a64::x30; first += 2)
            writer().put(opcode | first << 15 | (first + 1) << 10 | a64::sp << 5 | first);
    }

    /// Any write to a NEON register, and any system call, would cut SVE's registers short.
    void move_vector_registers(bool saves) noexcept {
        const assembler code = writer();
        code.load_address(a64::x0, address_of(cache_->variables->vector_registers));
        if ((features_ & has_sve) == 0) {
            for (u32 first = 0; first < 32; first += 2) // stp or ldp
                code.put((saves ? 0xad000000 : 0xad400000) | first << 15 | (first + 1) << 10 |
                         first);
            return;
        }
        constexpr u32 is_vector = 0x4000;
        constexpr u32 first_fault_place = 16; // after the predicates
        const auto move = [&](u32 which, u32 place) {
            code.put((saves ? 0xe5800000 : 0x85800000) | place / 8 << 16 | place % 8 << 10 | which);
        };
        for (u32 number = 0; number < 32; ++number) move(is_vector | number, 3 + number);
        if (!saves) move(0, first_fault_place);
        if (!saves) code.put(0x25289000); // wrffr p0.b
        for (u32 number = 0; number < 16; ++number) move(number, number);
        if (saves) code.put(0x2519f000); // rdffr p0.b
        if (saves) move(0, first_fault_place);
    }

    handler handle_;
    return_handler handle_return_;
    void* self_;
    u64 features_;
    u64 leave_exactly_;
    u64 leave_as_child_; // for code that has pushed, and has the next address in x16
    u64 leave_through_x17_;
    bool ignores_rewriting_;
};

PMC_DETAIL_END
#endif
