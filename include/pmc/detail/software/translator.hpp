// Counts a thread's instructions by running a copy of its code that has counters in it.
// docs/software-counting.md has the overview.
//
// The thread's stack only ever holds the program's own addresses, so it can leave the copy and go
// on in the original at any instruction. That is what it does wherever counting has to end.
#pragma once

#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/software/signal_loans.hpp>
#include <pmc/detail/software/translations.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <new>

PMC_DETAIL_BEGIN

/// The translator needs xsave, and its returns would not match a shadow stack. Valgrind replaces
/// functions, so a count there would be of other code.
inline bool cpu_allows_translation() noexcept {
    static int has_xsave = -1; // cpuid is slow in a virtual machine
    if (load(has_xsave) < 0) {
        unsigned features = 0;
        unsigned leaf = 1;
        __asm__("cpuid" : "+a"(leaf), "+c"(features) : : "rbx", "rdx");
        store(has_xsave, static_cast<int>(features >> 27 & 1));
    }
    u64 shadow_stack = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(shadow_stack)); // rdsspq, or nop
    return load(has_xsave) != 0 && shadow_stack == 0 && !runs_under_valgrind();
}

class translator : signal_listener {
public:
    struct closer {
        void operator()(translator* open) const noexcept {
            open->code_.cache.unmap();
            unmap_memory(open, sizeof *open);
        }
    };

    /// Null if this process cannot translate. It calls no allocator.
    static translator* open(const software_counting& process, counters kept,
                            const allocator_entries& allocator,
                            u32 most_blocks = code_cache::usual_blocks) noexcept {
        void* const memory = cpu_allows_translation() ? map_memory(sizeof(translator)) : nullptr;
        if (memory == nullptr) return nullptr;
        auto* const made = new (memory) translator{};
        made->on_signal = hear_signal;
        made->process_ = &process;
        made->follows_parent_ = kept == counters::running_totals;
        made->code_.places.locate(allocator);
        if (made->code_.open(kept, most_blocks, handle_exit, made)) return made;
        closer{}(made);
        return nullptr;
    }

    /// Counting ends if the stack pointer reaches `frame`. The thread's faults must be borrowed,
    /// and go to listener().
    void begin(u64 frame) noexcept {
        end_ = step_end::running;
        frame_ = frame;
        context_ = in_program;
    }

    /// The thread goes on translated, until a marker or an end.
    PMC_DETAIL_INLINE void enter() const noexcept {
        u64 gate = code_.ways_out.enter;
        __asm__ volatile(".byte 0x48, 0x8d, 0x64, 0x24, 0x80\n"          // lea rsp, [rsp - 128]
                         ".byte 0xff, 0xd0\n"                            // call rax
                         ".byte 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0\n" // lea rsp, [rsp + 128]
                         : "+a"(gate)
                         :
                         : "memory");
    }

    [[nodiscard]] step_end end() const noexcept { return end_; }
    PMC_DETAIL_BARE void end_with(step_end why) noexcept {
        if (end_ == step_end::running) end_ = why;
    }

    [[nodiscard]] bool is_inherited() const noexcept { return code_.cache.is_inherited(); }
    [[nodiscard]] signal_listener* listener() noexcept { return this; }
    [[nodiscard]] const translations& code() const noexcept { return code_; }

private:
    PMC_DETAIL_BARE static u64 handle_exit(void* self, saved_registers* registers) noexcept {
        return static_cast<translator*>(self)->take_exit(*registers);
    }

    PMC_DETAIL_BARE u64 take_exit(saved_registers& now) noexcept {
        const cache_variables& variables = *code_.cache.variables;
        const block_exit& exit = code_.cache.exits.items[variables.exit];
        const exit_kind kind = exit.kind;
        u64 next = exit.target;
        if (kind == exit_kind::indirect_branch) next = now.general[r11];
        if (kind == exit_kind::indirect_branch || kind == exit_kind::changed_code) {
            now.general[rcx] = variables.spills[rcx];
            now.general[r11] = variables.spills[r11];
        }
        if (kind == exit_kind::enter || kind == exit_kind::system_call_done)
            next = variables.program_next;
        else
            context_ = exit.runs_in;
        if (kind == exit_kind::system_call_done) finish_system_call(now, next);

        if (code_.cache.is_inherited()) end_with(step_end::started_task);
        if (now.value_of(rsp) >= frame_) end_with(step_end::left_frame);
        const u64 code = end_ == step_end::running ? go_on(exit, next, now) : 0;
        if (code != 0) return code;
        return kind == exit_kind::system_call ? next - system_call_size : next;
    }

    /// Returns where in the cache, or 0 for the original code.
    PMC_DETAIL_BARE u64 go_on(const block_exit& exit, u64 next, saved_registers& now) noexcept {
        u64 code = 0;
        switch (exit.kind) {
        case exit_kind::direct_branch: code = code_.link(exit, now); break;
        case exit_kind::indirect_branch: code = code_.link_indirect(next, context_, now); break;
        case exit_kind::changed_code: code = code_.replace(exit, now); break;
        case exit_kind::enter:
        case exit_kind::system_call_done: code = code_.find(next, context_, now); break;
        case exit_kind::system_call: return begin_system_call(now, next);
        case exit_kind::sets_trap_flag: end_with(step_end::foreign_trap); break;
        case exit_kind::nest: end_with(step_end::nested); break;
        case exit_kind::pause: now.general[rax] = 1; return 0;
        }
        if (code == 0) end_with(code_.refusal());
        return code;
    }

    PMC_DETAIL_BARE u64 begin_system_call(const saved_registers& now, u64 next) noexcept {
        const auto number = static_cast<int>(now.general[rax]);
        code_.cache.variables->program_next = next;
        if (starts_task(number)) {
            const u64 code = follows_parent_ ? code_.ways_out.task_start(next) : 0;
            if (code == 0) end_with(step_end::started_task);
            return code;
        }
        switch (number) {
        case SYS_rt_sigreturn: end_with(step_end::left_handler); return 0;
        case SYS_rt_sigaction:
            if (now.general[rdi] - 1 < 64)
                shown_handlers_ = signal_bit(static_cast<int>(now.general[rdi])) & fault_signals;
            if (shown_handlers_ != 0) process_->show_handlers(shown_handlers_, true);
            break;
        case SYS_mmap:
            if ((now.general[r10] & MAP_FIXED) == 0) break;
            [[fallthrough]];
        case SYS_munmap:
        case SYS_mremap: code_.before_unmapping(now.general[rdi], now.general[rsi]); break;
        case SYS_mprotect:
        case protect_with_key: code_.before_protecting(now.general[rdi], now.general[rsi]); break;
        default: break;
        }
        return code_.ways_out.system_call;
    }

    PMC_DETAIL_BARE void finish_system_call(saved_registers& now, u64 next) noexcept {
        now.general[rcx] = next; // as the instruction leaves it
        if (shown_handlers_ != 0) process_->show_handlers(shown_handlers_, false);
        shown_handlers_ = 0;
    }

    /// Shows a fault's handler the program's own address and registers, so that it can look the
    /// address up, or throw. If it returns to the same instruction, counting goes on.
    PMC_DETAIL_BARE static void hear_signal(signal_listener* listening, int signal, void* info,
                                            void* untyped) {
        auto& self = *static_cast<translator*>(listening);
        auto& details = *static_cast<siginfo_t*>(info);
        greg_t* const registers = static_cast<ucontext_t*>(untyped)->uc_mcontext.gregs;
        const auto in_cache = static_cast<u64>(registers[REG_RIP]);
        const bool is_fault = (signal_bit(signal) & fault_signals) != 0 && details.si_code > 0;
        const origin* const source = is_fault ? self.code_.cache.origin_of(in_cache) : nullptr;
        if (source == nullptr) return self.process_->pass_on(signal, info, untyped);

        const u64 original =
            source->address +
            (source->is_copy ? self.code_.cache.offset_of(in_cache) - source->code : 0);
        if (address_of(details.si_addr) == in_cache)
            details.si_addr = reinterpret_cast<void*>(original);
        registers[REG_RIP] = static_cast<greg_t>(original);
        self.swap_spilled(source->spilled, registers);
        self.process_->pass_on(signal, info, untyped);
        if (static_cast<u64>(registers[REG_RIP]) != original ||
            (static_cast<u64>(registers[REG_EFL]) & trap_flag) != 0)
            return self.end_with(step_end::left_handler);
        self.swap_spilled(source->spilled, registers);
        registers[REG_RIP] = static_cast<greg_t>(in_cache);
    }

    PMC_DETAIL_BARE void swap_spilled(unsigned spilled, greg_t* registers) const noexcept {
        static constexpr int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                         REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11};
        for (unsigned number = rax; number <= r11; ++number) {
            if ((spilled >> number & 1) == 0) continue;
            u64& spill = code_.cache.variables->spills[number];
            const greg_t held = registers[places[number]];
            registers[places[number]] = static_cast<greg_t>(spill);
            spill = static_cast<u64>(held);
        }
    }

    static constexpr u64 system_call_size = 2;
    static constexpr int protect_with_key = 329; // pkey_mprotect

    translations code_;
    const software_counting* process_;
    u64 frame_;
    u64 shown_handlers_;
    volatile step_end end_;
    context context_;     // of the last exit
    bool follows_parent_; // when a thread or process starts; otherwise that ends the count
};

PMC_DETAIL_END
#endif
