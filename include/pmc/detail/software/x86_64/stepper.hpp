// Counts a call's user instructions by trapping after each one. It is some thousand times slower
// than translation, and serves where the process may not make executable memory.
#pragma once

#include <pmc/detail/software/library_calls.hpp>
#include <pmc/detail/software/x86_64/block_reader.hpp>
#include <pmc/detail/software/x86_64/trap_flag.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
PMC_DETAIL_BEGIN

/// Steps one call on the thread that made it. Whenever stepping ends early, the call goes on at
/// full speed. The count includes a fixed number of run()'s own instructions.
class stepper : signal_listener {
public:
    stepper(const software_counting& process, u64 limit, const known_functions& functions)
        : signal_listener{on_trap}, end_(obstacle_to_stepping()), limit_(limit), loan_(process) {
        places_.locate(functions, true);
        calls_.open(places_, single_stepped_events, false, counts_, no_faults_, nullptr);
        if (end_ == step_end::running && !loan_.take(this)) end_ = step_end::no_signal;
    }
    stepper(const stepper&) = delete;
    stepper& operator=(const stepper&) = delete;
    ~stepper() {
        constexpr char erase_line[] = "\r\033[K";
        if (on_terminal_ && traps_ >= progress_interval)
            write_to_errors(erase_line, sizeof erase_line - 1);
    }

    PMC_DETAIL_NOINLINE void run(bound_call call) {
        if (end_ != step_end::running) return call.function(call.callable);
        frame_ = reinterpret_cast<u64>(__builtin_dwarf_cfa());
        change_trap_flag<true>();
        call.function(call.callable);
        request_ = request::finish;
        if (end_ == step_end::running)
            end_ = traps_ == 0 ? step_end::no_traps : step_end::flag_cleared;
    }

    /// What runs until resume() is neither stepped nor counted.
    PMC_DETAIL_INLINE void pause() noexcept {
        request_ = request::pause;
        compiler_barrier();
    }

    /// While paused: raises the limit by `amount`, but not beyond `ceiling`.
    void raise_limit(u64 amount, u64 ceiling) noexcept {
        if (limit_ < ceiling) limit_ = ceiling - limit_ > amount ? limit_ + amount : ceiling;
    }

    PMC_DETAIL_INLINE void resume() noexcept {
        const bool paused = request_ == request::paused;
        request_ = request::none;
        if (end_ != step_end::running) return;
        if (paused)
            change_trap_flag<true>();
        else // no trap followed pause(), so the flag was clear
            end_ = step_end::scope_in_handler;
    }

    [[nodiscard]] step_result result() const noexcept {
        step_result found{end_, counts_, 0, {}};
        calls_.report_gaps(found);
        found.lose(~single_stepped_events, step_end::needs_translation);
        return found;
    }

private:
    enum class request : u8 { none, pause, paused, finish };
    static constexpr u64 progress_interval = 1 << 17; // about a second

    static constexpr auto flag = static_cast<greg_t>(trap_flag);

    PMC_DETAIL_BARE static void on_trap(signal_listener* listening, int signal, void* info,
                                        void* context) {
        auto& self = *static_cast<stepper*>(listening);
        const auto& details = *static_cast<siginfo_t*>(info);
        greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
        if (signal == SIGTRAP) {
            if (details.si_code == TRAP_TRACE) return self.step(registers);
            if (self.end_detour(details, registers)) return;
            self.stop(step_end::foreign_trap, registers);
        }
        self.loan_.pass_on(signal, info, context);
    }

    PMC_DETAIL_BARE void stop(step_end why, greg_t* registers) noexcept {
        if (end_ == step_end::running) end_ = why;
        registers[REG_EFL] &= ~flag;
    }

    /// Counts the instruction that is about to run, unless it must not run stepped.
    PMC_DETAIL_BARE void step(greg_t* registers) noexcept {
        const auto address = static_cast<u64>(registers[REG_RIP]);
        if (bytes_of_turn_ != 0 && address != previous_) charge_turns(registers);
        if (++traps_ % progress_interval == 0 && on_terminal_) show_progress();
        if (end_ != step_end::running || request_ == request::finish)
            return stop(step_end::finished, registers);
        if ((registers[REG_EFL] & flag) == 0) return stop(step_end::flag_cleared, registers);
        if (static_cast<u64>(registers[REG_RSP]) >= frame_)
            return stop(step_end::left_frame, registers);
        if (request_ == request::pause) {
            request_ = request::paused;
            registers[REG_EFL] &= ~flag;
            return;
        }

        // The instruction after a system call may have run without a trap, and been one itself.
        for (u64 unseen = after_system_call_; unseen != 0 && unseen != address;) {
            count(unseen);
            unseen = is_system_call(unseen) ? unseen + 2 : 0;
        }
        after_system_call_ = 0;
        if (places_.in_vdso(address)) {
            registers[REG_R11] = registers[REG_RIP];
            return begin_detour(detours()->vdso_call, 0, registers);
        }

        const next_instruction next = decode_next(registers);
        if (next.kind == instruction_kind::repeated && address == previous_) {
            ++repetitions_;
        } else {
            follow_left_out_code(address, registers);
            count(address);
            if (next.kind == instruction_kind::repeated && call_.floor == 0)
                note_turns(address, registers);
        }
        previous_ = address;
        may_have_returned_ = call_.floor != 0 && may_return(address);
        if (counts_[software_event::instructions] + repetitions_ > limit_)
            return stop(step_end::over_limit, registers);
        prepare_for(next, registers);
    }

    PMC_DETAIL_BARE void count(u64 address) noexcept {
        ++counts_[software_event::instructions];
        if (places_.in_linker(address)) ++counts_[software_event::linker_instructions];
        if (call_.floor == 0) ++counts_[software_event::steady_instructions];
    }

    /// These two come before and after a `rep` instruction.
    PMC_DETAIL_BARE void note_turns(u64 address, const greg_t* registers) noexcept {
        instruction code; // NOLINT: zeroing it may call memset
        if (decoder::decode(address, longest_instruction, code))
            bytes_of_turn_ = repeated_bytes(code);
        turns_left_ = static_cast<u64>(registers[REG_RCX]);
    }
    PMC_DETAIL_BARE void charge_turns(const greg_t* registers) noexcept {
        const u64 turns = turns_left_ - static_cast<u64>(registers[REG_RCX]);
        counts_[software_event::steady_instructions] +=
            turns * bytes_of_turn_ / bytes_for_instruction;
        bytes_of_turn_ = 0;
    }

    PMC_DETAIL_BARE static bool may_return(u64 address) noexcept {
        instruction code; // NOLINT: zeroing it may call memset
        return decoder::decode(address, longest_instruction, code) &&
               (flow_of(code) == flow::returns || flow_of(code) == flow::indirect_jump);
    }

    /// Does what translated code does at the entry and the return of such code.
    PMC_DETAIL_BARE void follow_left_out_code(u64 address, const greg_t* registers) noexcept {
        constexpr u64 page = 4096;
        static constexpr int arguments[] = {REG_RDI, REG_RSI, REG_RDX, REG_RCX};
        const auto stack_pointer = static_cast<u64>(registers[REG_RSP]);
        const known_function& function =
            places_.entry_at(address, binds_lazily(address, page - address % page));
        // Translated code looks at the stack pointer only after a branch that may be a return.
        if (call_.floor != 0 && (stack_pointer <= call_.floor || !may_have_returned_)) {
            if (function.kind == function_kind::releases_guard &&
                static_cast<u64>(registers[REG_RDI]) == call_.guard)
                call_.floor = stack_pointer;
            return;
        }
        const auto result = static_cast<u64>(registers[REG_RAX]);
        if (call_.function != nullptr && !calls_.on_return(call_, result, address, stack_pointer))
            return;
        call_.floor = 0;
        if (function.kind < function_kind::linker) return;
        if (function.kind == function_kind::runs_once_for_flag &&
            !places_.is_static_flag(static_cast<u64>(registers[REG_RDI])))
            return;
        call_.floor = stack_pointer - static_cast<u64>(landmarks::depth_of(function.kind));
        if (!calls_.follows(function.kind)) return;
        call_.function = &function;
        call_.return_address = value_at<u64>(stack_pointer);
        for (unsigned at = 0; at < left_out_call::most_arguments; ++at)
            call_.arguments[at] = static_cast<u64>(registers[arguments[at]]);
    }

    PMC_DETAIL_BARE void prepare_for(const next_instruction& next, greg_t* registers) noexcept {
        switch (next.kind) {
        case instruction_kind::plain: break;
        case instruction_kind::repeated:
            if (next.detour != nullptr) begin_detour(next.detour, previous_ + next.size, registers);
            break;
        case instruction_kind::system_call: after_system_call_ = previous_ + 2; break;
        case instruction_kind::starts_thread: stop(step_end::started_thread, registers); break;
        case instruction_kind::takes_trap_signal:
            stop(step_end::took_trap_signal, registers);
            break;
        case instruction_kind::sequence_abort:
            stop(step_end::restartable_sequence, registers);
            break;
        }
    }

    /// `rejoin` is where the thread goes afterwards, or 0 if the detour returns by itself.
    PMC_DETAIL_BARE void begin_detour(const u8* detour, u64 rejoin, greg_t* registers) noexcept {
        rejoin_ = rejoin;
        registers[REG_RIP] = reinterpret_cast<greg_t>(detour);
        registers[REG_EFL] &= ~flag;
    }

    /// False if the trap is not the breakpoint of a detour.
    PMC_DETAIL_BARE bool end_detour(const siginfo_t& info, greg_t* registers) noexcept {
        const u64 offset = static_cast<u64>(registers[REG_RIP]) - reinterpret_cast<u64>(detours());
        const bool sent_by_program = info.si_code <= 0;
        if (sent_by_program || offset >= sizeof(detour_table)) return false;
        registers[REG_EFL] |= flag;
        if (rejoin_ == 0) return true;
        registers[REG_RIP] = static_cast<greg_t>(rejoin_);
        step(registers);
        return true;
    }

    PMC_DETAIL_BARE void show_progress() const noexcept {
        static constexpr char start[] = "\rpmc: single-stepping, instructions so far: ";
        char digits[20];
        size_t at = sizeof digits;
        for (u64 rest = counts_[software_event::instructions]; rest != 0; rest /= 10)
            digits[--at] = static_cast<char>('0' + rest % 10);
        write_to_errors(start, sizeof start - 1);
        write_to_errors(digits + at, sizeof digits - at);
    }

    // The handler reads and writes these between any two instructions of the thread.
    volatile step_end end_;
    volatile request request_ = request::none;

    u64 limit_;
    software_counts counts_{};
    u64 repetitions_ = 0; // of string instructions, beyond the first of each
    u64 turns_left_ = 0;
    u64 bytes_of_turn_ = 0; // 0 unless a `rep` instruction is running
    u64 traps_ = 0;
    u64 frame_ = 0;
    left_out_call call_{}; // its floor is 0 while the program's own code runs
    bool may_have_returned_ = false;
    u64 previous_ = 0;
    u64 after_system_call_ = 0;
    u64 rejoin_ = 0;
    landmarks places_;
    library_calls calls_{};
    own_faults no_faults_{};
    bool on_terminal_ = errors_go_to_terminal();
    trap_loan loan_;
};

PMC_DETAIL_END
#endif
