// The `step` source: counts a call's user instructions by trapping after each one.
#pragma once

#include <pmc/detail/os/process_memory.hpp>
#include <pmc/detail/stepping/step_result.hpp>
#include <pmc/detail/stepping/trap_signal.hpp>

PMC_DETAIL_BEGIN

/// A callable without its type.
struct bound_call {
    void (*function)(void* callable);
    void* callable;
};

#if PMC_DETAIL_HAS_TRAP_FLAG()
/// Steps one call on the thread that made it. Whenever stepping ends early, the call goes on at
/// full speed. The count includes a fixed number of run()'s own instructions.
class stepper {
public:
    explicit stepper(u64 limit) : limit_(limit), loan_(on_trap) {
        if (!loan_.granted()) end_ = step_end::no_signal;
        if (is_traced()) end_ = step_end::traced;
    }
    stepper(const stepper&) = delete;
    stepper& operator=(const stepper&) = delete;
    ~stepper() {
        if (active == this) active = nullptr;
        constexpr char erase_line[] = "\r\033[K";
        if (on_terminal_ && traps_ >= progress_interval)
            write_to_errors(erase_line, sizeof erase_line - 1);
    }

    PMC_DETAIL_NOINLINE void run(bound_call call) {
        if (end_ != step_end::running) return call.function(call.callable);
        active = this;
        frame_ = reinterpret_cast<u64>(__builtin_dwarf_cfa());
        set_trap_flag();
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
            set_trap_flag();
        else // no trap followed pause(), so the flag was clear
            end_ = step_end::scope_in_handler;
    }

    [[nodiscard]] step_result result() const noexcept { return {end_, instructions_, in_linker_}; }

private:
    enum class request : u8 { none, pause, paused, finish };
    static constexpr u64 progress_interval = 1 << 17; // about a second

    static inline thread_local stepper* active = nullptr;

    PMC_DETAIL_UNINSTRUMENTED static void on_trap(int, siginfo_t* info, void* untyped) noexcept {
        auto* context = static_cast<ucontext_t*>(untyped);
        greg_t* registers = context->uc_mcontext.gregs;
        stepper* const self = active;
        if (self != nullptr && info->si_code == TRAP_TRACE) return self->step(registers);
        if (self != nullptr && self->end_detour(*info, registers)) return;
        if (self != nullptr) self->stop(step_end::foreign_trap, registers);
        trap_loan::pass_on(info, context);
    }

    PMC_DETAIL_UNINSTRUMENTED void stop(step_end why, greg_t* registers) noexcept {
        if (end_ == step_end::running) end_ = why;
        registers[REG_EFL] &= ~trap_flag;
    }

    /// Counts the instruction that is about to run, unless it must not run stepped.
    PMC_DETAIL_UNINSTRUMENTED void step(greg_t* registers) noexcept {
        const auto address = static_cast<u64>(registers[REG_RIP]);
        if (++traps_ % progress_interval == 0 && on_terminal_) show_progress();
        if (end_ != step_end::running || request_ == request::finish)
            return stop(step_end::finished, registers);
        if ((registers[REG_EFL] & trap_flag) == 0) return stop(step_end::flag_cleared, registers);
        if (static_cast<u64>(registers[REG_RSP]) >= frame_)
            return stop(step_end::left_frame, registers);
        if (request_ == request::pause) {
            request_ = request::paused;
            registers[REG_EFL] &= ~trap_flag;
            return;
        }

        if (after_system_call_ != 0 && address != after_system_call_) ++instructions_;
        after_system_call_ = 0;
        // A vDSO clock starts over whenever the time moves on, so its count would depend on luck.
        if (address - vdso_.start < vdso_.size) {
            registers[REG_R11] = registers[REG_RIP];
            return begin_detour(detours()->vdso_call, 0, registers);
        }

        const next_instruction next = decode_next(registers);
        if (next.kind == instruction_kind::repeated && address == previous_) {
            ++repetitions_;
        } else {
            ++instructions_;
            if (address - linker_.start < linker_.size) ++in_linker_;
        }
        previous_ = address;
        if (instructions_ + repetitions_ > limit_) return stop(step_end::over_limit, registers);
        prepare_for(next, registers);
    }

    PMC_DETAIL_UNINSTRUMENTED void prepare_for(const next_instruction& next,
                                               greg_t* registers) noexcept {
        switch (next.kind) {
        case instruction_kind::plain: break;
        case instruction_kind::repeated:
            if (next.detour != nullptr) begin_detour(next.detour, previous_ + next.size, registers);
            break;
        case instruction_kind::system_call: after_system_call_ = previous_ + 2; break;
        case instruction_kind::starts_task: stop(step_end::started_task, registers); break;
        case instruction_kind::takes_trap_signal:
            stop(step_end::took_trap_signal, registers);
            break;
        case instruction_kind::sequence_abort:
            stop(step_end::restartable_sequence, registers);
            break;
        }
    }

    /// `rejoin` is where the thread goes afterwards, or 0 if the detour returns by itself.
    PMC_DETAIL_UNINSTRUMENTED void begin_detour(const u8* detour, u64 rejoin,
                                                greg_t* registers) noexcept {
        rejoin_ = rejoin;
        registers[REG_RIP] = reinterpret_cast<greg_t>(detour);
        registers[REG_EFL] &= ~trap_flag;
    }

    /// False if the trap is not the breakpoint of a detour.
    PMC_DETAIL_UNINSTRUMENTED bool end_detour(const siginfo_t& info, greg_t* registers) noexcept {
        const u64 offset = static_cast<u64>(registers[REG_RIP]) - reinterpret_cast<u64>(detours());
        const bool sent_by_program = info.si_code <= 0;
        if (sent_by_program || offset >= sizeof(detour_table)) return false;
        registers[REG_EFL] |= trap_flag;
        if (rejoin_ == 0) return true;
        registers[REG_RIP] = static_cast<greg_t>(rejoin_);
        step(registers);
        return true;
    }

    PMC_DETAIL_UNINSTRUMENTED void show_progress() const noexcept {
        static constexpr char start[] = "\rpmc: single-stepping, instructions so far: ";
        char digits[20];
        size_t at = sizeof digits;
        for (u64 rest = instructions_; rest != 0; rest /= 10)
            digits[--at] = static_cast<char>('0' + rest % 10);
        write_to_errors(start, sizeof start - 1);
        write_to_errors(digits + at, sizeof digits - at);
    }

    // The handler reads and writes these between any two instructions of the thread.
    volatile step_end end_ = step_end::running;
    volatile request request_ = request::none;

    u64 limit_;
    u64 instructions_ = 0;
    u64 in_linker_ = 0;
    u64 repetitions_ = 0;
    u64 traps_ = 0;
    u64 frame_ = 0;
    u64 previous_ = 0;
    u64 after_system_call_ = 0;
    u64 rejoin_ = 0;
    address_range vdso_ = code_of_image(AT_SYSINFO_EHDR);
    address_range linker_ = code_of_image(AT_BASE);
    bool on_terminal_ = errors_go_to_terminal();
    trap_loan loan_;
};
#else
class stepper {
public:
    explicit stepper(u64) noexcept {}
    void run(bound_call call) { call.function(call.callable); }
    void pause() noexcept {}
    void raise_limit(u64, u64) noexcept {}
    void resume() noexcept {}
    [[nodiscard]] step_result result() const noexcept { return {}; }
};
#endif

PMC_DETAIL_END
