// Counts a thread's instructions by running a copy of its code that has counters in it.
// docs/software-counting.md has the overview.
//
// The thread's stack only ever holds the program's own addresses, so it can leave the copy and go
// on in the original at any instruction. That is what it does wherever counting has to end.
#pragma once

#include <pmc/detail/software/translations.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <new>

PMC_DETAIL_BEGIN

class translator;

/// Hands out a translator for each thread that translated code starts.
struct thread_starter {
    /// Null if there can be none.
    translator* (*prepare)(thread_starter* self) noexcept;
};

class translator : signal_listener {
public:
    struct closer {
        void operator()(translator* open) const noexcept {
            open->code_.close();
            unmap_memory(open, sizeof *open);
        }
    };

    /// Null if this process cannot translate. It calls no allocator.
    static translator* open(const software_counting& process,
                            const translation_options& options) noexcept {
        void* const memory = cpu_allows_translation() ? map_memory(sizeof(translator)) : nullptr;
        if (memory == nullptr) return nullptr;
        auto* const made = new (memory) translator{};
        made->on_signal = hear_signal;
        made->process_ = &process;
        if (made->code_.open(options, handle_exit, handle_return, made)) return made;
        closer{}(made);
        return nullptr;
    }

    /// The thread's faults must be borrowed, and go to listener(). A call gives a variable in its
    /// frame, which tells whether the thread has jumped out of it.
    void begin(volatile u64* frame = nullptr) noexcept {
        end_ = step_end::running;
        frame_ = address_of(frame);
        if (frame != nullptr) *frame = ~frame_;
        code_.cache.variables->call.function = nullptr;
        code_.calls.share = {};
        context_ = in_program;
        last_system_call_ = -1;
    }

    /// Without a starter, counting ends where the code starts a thread.
    void start_threads_with(thread_starter* starter) noexcept { starter_ = starter; }

    /// Makes this the translator of another thread than the check's own. Call it before begin().
    void use_link(thread_link& link) noexcept {
        link.listener = this;
        code_.cache.variables->link = &link;
        code_.ways_out.add_linked_gates();
    }

    /// For any thread. The linked thread leaves at its next loop or system call.
    PMC_DETAIL_BARE void dismiss() const noexcept {
        __atomic_store_n(&code_.cache.variables->is_dismissed, 1, __ATOMIC_SEQ_CST);
    }

    /// For a thread that is not in this translator's code, and will not come back to it.
    PMC_DETAIL_BARE void leave_with(step_end why) noexcept {
        end_with(why);
        if (thread_link* const link = code_.cache.variables->link)
            __atomic_store_n(&link->state, thread_link::has_left, __ATOMIC_RELEASE);
    }

    /// For any thread, while the linked one is in a system call.
    [[nodiscard]] PMC_DETAIL_BARE bool is_exiting() const noexcept {
        return __atomic_load_n(&last_system_call_, __ATOMIC_ACQUIRE) == SYS_exit;
    }

    /// Call it before handing this translator to a thread that is about to start another.
    void note_start() noexcept { store(is_starting_, true); }

    /// Whether the thread that started this one is still in this translator's code.
    [[nodiscard]] PMC_DETAIL_BARE bool is_starting() const noexcept {
        return __atomic_load_n(&is_starting_, __ATOMIC_ACQUIRE);
    }

    /// The thread goes on translated, until a marker or an end.
    PMC_DETAIL_INLINE void enter() const noexcept { enter_translation(code_.ways_out.enter); }

    [[nodiscard]] step_end end() const noexcept { return end_; }
    PMC_DETAIL_BARE void end_with(step_end why) noexcept {
        if (end_ == step_end::running) end_ = why;
    }

    [[nodiscard]] bool is_inherited() const noexcept { return code_.cache.is_inherited(); }
    [[nodiscard]] signal_listener* listener() noexcept { return this; }
    [[nodiscard]] PMC_DETAIL_BARE const translations& code() const noexcept { return code_; }
    void add_model() noexcept { code_.add_model(); }

private:
    PMC_DETAIL_BARE static u64 handle_exit(void* self, saved_registers* registers) noexcept {
        return static_cast<translator*>(self)->take_exit(*registers);
    }

    PMC_DETAIL_BARE static context handle_return(void* self, u64 result, u64 next,
                                                 u64 stack_pointer) noexcept {
        translations& code = static_cast<translator*>(self)->code_;
        return code.calls.on_return(code.cache.variables->call, result, next, stack_pointer)
                   ? in_program
                   : left_out;
    }

    /// A stack pointer above the frame may be a fiber's. Only once the frame has been overwritten
    /// or unmapped is it certain that the call will not return.
    [[nodiscard]] PMC_DETAIL_BARE bool has_left_frame(const saved_registers& now) const noexcept {
        return frame_ != 0 && now.stack_pointer() > frame_ &&
               (!is_readable(frame_) || value_at<u64>(frame_) != ~frame_);
    }

    PMC_DETAIL_BARE u64 take_exit(saved_registers& now) noexcept {
        const block_exit& exit = code_.cache.exits.items[code_.cache.variables->exit];
        const exit_kind kind = exit.kind;
        const u64 next = code_.ways_out.arrive(exit, now);
        if (code_.simulation != nullptr) code_.simulation->drain();
        if (kind == exit_kind::system_call_done)
            finish_system_call(now);
        else if (kind != exit_kind::enter)
            context_ = exit.runs_in;

        if (code_.cache.is_inherited()) end_with(step_end::started_thread);
        if (has_left_frame(now)) end_with(step_end::left_frame);
        if (is_dismissed()) end_with(step_end::finished);
        const u64 code = end_ == step_end::running ? go_on(exit, next, now) : 0;
        if (code != 0) return code;
        const u64 original = kind == exit_kind::system_call ? next - system_call_size : next;
        if (code_.cache.variables->link == nullptr) return code_.ways_out.way_out(original, kind);
        end_with(step_end::nested); // only a measurement pauses a translator
        code_.cache.variables->program_next = original;
        return code_.ways_out.leave;
    }

    [[nodiscard]] PMC_DETAIL_BARE bool is_dismissed() const noexcept {
        return __atomic_load_n(&code_.cache.variables->is_dismissed, __ATOMIC_SEQ_CST) != 0;
    }

    /// Returns where in the cache, or 0 for the original code.
    PMC_DETAIL_BARE u64 go_on(const block_exit& exit, u64 next, saved_registers& now) noexcept {
        u64 code = 0;
        switch (exit.kind) {
        case exit_kind::direct_branch: code = code_.link(exit, now); break;
        case exit_kind::indirect_branch: code = code_.link_indirect(next, context_, now); break;
        case exit_kind::changed_code: code = code_.replace(exit, now); break;
        case exit_kind::once: code = code_.enter_once(exit, now); break;
        case exit_kind::read_model: code_.read_model(); [[fallthrough]];
        case exit_kind::drain:
        case exit_kind::enter:
        case exit_kind::system_call_done: code = code_.find(next, context_, now); break;
        case exit_kind::system_call: return begin_system_call(now, next);
        case exit_kind::sets_trap_flag: end_with(step_end::foreign_trap); break;
        case exit_kind::unmodelled: end_with(step_end::unknown_code); break;
        case exit_kind::nest: end_with(step_end::nested); break;
        case exit_kind::dismissed: return 0;
        case exit_kind::pause: now.answer_marker(); return 0;
        }
        if (code == 0) end_with(code_.refusal());
        return code;
    }

    PMC_DETAIL_BARE u64 begin_system_call(const saved_registers& now, u64 next) noexcept {
        const int number = now.system_call();
        const u64 first = now.system_call_argument(0);
        const u64 second = now.system_call_argument(1);
        code_.cache.variables->program_next = next;
        if (context_ == in_program || starts_thread(number))
            code_.calls.on_system_call(next - system_call_size, number);
        __atomic_store_n(&last_system_call_, number, __ATOMIC_RELEASE);
        if (starts_thread(number)) {
            const u64 code = begin_clone(now, next);
            if (code == 0) end_with(is_dismissed() ? step_end::finished : step_end::started_thread);
            return code;
        }
        switch (number) {
        case SYS_rt_sigreturn: end_with(step_end::left_handler); return 0;
        case SYS_rt_sigaction:
            if (first - 1 < 64)
                shown_handlers_ = signal_bit(static_cast<int>(first)) & fault_signals;
            if (shown_handlers_ != 0) process_->show_handlers(shown_handlers_, true);
            break;
        case SYS_mmap:
            if ((now.system_call_argument(3) & MAP_FIXED) == 0) break;
            [[fallthrough]];
        case SYS_munmap:
        case SYS_mremap: code_.before_unmapping(first, second); break;
        case SYS_mprotect:
        case system_call_pkey_mprotect: code_.before_protecting(first, second); break;
        default: break;
        }
        return code_.ways_out.system_call;
    }

    PMC_DETAIL_BARE u64 begin_clone(const saved_registers& now, u64 next) noexcept {
        // That is no bare code, but the C library has just called as much to make the thread.
        const bool can_follow = starter_ != nullptr && !now.starts_process();
        child_ = can_follow ? starter_->prepare(starter_) : nullptr;
        if (child_ == nullptr) {
            // A scope counts its own thread, but a call would lose what the child does.
            if (code_.options().kept == counters::running_totals)
                return code_.ways_out.clone_call(next);
            if (can_follow && !is_dismissed()) end_with(step_end::no_memory);
            return 0;
        }
        child_->code_.cache.variables->program_next = next;
        child_->code_.cache.variables->parent_way_back = code_.ways_out.after_system_call();
        return child_->code_.ways_out.start_thread;
    }

    PMC_DETAIL_BARE void finish_clone(long result) noexcept {
        if (result < 0) child_->leave_with(step_end::finished);
        __atomic_store_n(&child_->is_starting_, false, __ATOMIC_RELEASE);
        child_ = nullptr;
    }

    PMC_DETAIL_BARE void finish_system_call(const saved_registers& now) noexcept {
        thread_link* const link = code_.cache.variables->link;
        if (link != nullptr && link->thread < 0)
            __atomic_store_n(&link->thread, static_cast<int>(bare_system_call(SYS_gettid)),
                             __ATOMIC_RELEASE);
        const u64 site = code_.cache.variables->program_next - system_call_size;
        const long result = now.system_call_result();
        // A wait that lasts its full time is a sleep. Idle threads of a pool may take any number.
        if (link == nullptr && last_system_call_ == SYS_futex && result == -ETIMEDOUT)
            code_.calls.count_system_call(site);
        if (code_.simulation != nullptr && context_ == in_program && result > 0)
            code_.calls.touch_transfer(site, last_system_call_, now.system_call_argument(1),
                                       now.system_call_argument(2), static_cast<u64>(result));
        if (child_ != nullptr) finish_clone(result);
        if (shown_handlers_ != 0) process_->show_handlers(shown_handlers_, false);
        shown_handlers_ = 0;
    }

    /// Shows a fault's handler the program's own address and registers, so that it can look the
    /// address up, or throw. If it returns to the same instruction, counting goes on.
    PMC_DETAIL_BARE static void hear_signal(signal_listener* listening, int signal, void* info,
                                            void* untyped) {
        auto& self = *static_cast<translator*>(listening);
        auto& details = *static_cast<siginfo_t*>(info);
        const interrupted_registers registers{untyped};
        const u64 in_cache = registers.address();
        const bool is_fault = (signal_bit(signal) & fault_signals) != 0 && details.si_code > 0;
        const origin* const source = is_fault ? self.code_.cache.origin_of(in_cache) : nullptr;
        if (source == nullptr) return self.process_->pass_on(signal, info, untyped);

        const u64 original =
            source->address +
            (source->is_copy ? self.code_.cache.offset_of(in_cache) - source->code : 0);
        if (address_of(details.si_addr) == in_cache)
            details.si_addr = reinterpret_cast<void*>(original);
        u64* const spills = self.code_.cache.variables->spills;
        registers.go_to(original);
        registers.swap_spilled(source->spilled, spills);
        self.process_->pass_on(signal, info, untyped);
        if (registers.address() != original || registers.single_steps())
            return self.leave_with(step_end::left_handler);
        registers.swap_spilled(source->spilled, spills);
        registers.go_to(in_cache);
    }

    translations code_;
    const software_counting* process_;
    thread_starter* starter_;
    translator* child_; // during clone
    int last_system_call_;
    bool is_starting_;
    u64 frame_;
    u64 shown_handlers_;
    volatile step_end end_;
    context context_; // of the last exit
};

PMC_DETAIL_END
#endif
