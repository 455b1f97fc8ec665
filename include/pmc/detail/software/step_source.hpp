// What users of the `step` source see of it: the results of counting in software, the reasons why
// it may end early, and the way to a thread's running totals.
#pragma once

#include <pmc/detail/abi/software_counting.hpp>
#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/process_table.hpp>

PMC_DETAIL_BEGIN

/// A callable without its type.
struct bound_call {
    void (*function)(void* callable);
    void* callable;
};

enum class step_end : u8 {
    unsupported,
    running,
    finished, // the only end with a count
    over_limit,
    started_thread,
    nested,
    foreign_trap,
    left_frame,
    left_handler,
    restartable_sequence,
    scope_in_handler,
    no_allocator,
    unknown_allocator,
    only_in_checks,
    // Only translation ends in these ways.
    unknown_code,
    no_memory,
    no_memory_for_model,
    // Only single-stepping ends in these.
    traced,
    needs_translation,
    no_signal,
    no_traps,
    took_trap_signal,
    flag_cleared,
};

inline constexpr software_event_set single_stepped_events = set_of(
    software_event::instructions, software_event::steady_instructions, software_event::allocations);
inline constexpr software_event_set translated_events =
    single_stepped_events | model_events |
    set_of(software_event::allocated_bytes, software_event::peak_heap,
           software_event::system_calls);

/// These tell the allocator from the program, and so need its symbols.
inline constexpr software_event_set allocator_events = ~set_of(software_event::instructions);

/// What the code at one address added to a call's counts.
struct code_count {
    u64 address;
    software_counts counts;
};

struct step_result {
    step_end end;
    software_counts counts;  // until the end, whichever it was
    software_event_set lost; // the events that have no count even so
    step_end why_lost[software_event_count];

    /// step_end::finished if the event has a count, and otherwise the cause.
    [[nodiscard]] step_end end_of(software_event which) const noexcept {
        const bool is_lost = end == step_end::finished && (lost & set_of(which)) != 0;
        return is_lost ? why_lost[static_cast<size_t>(which)] : end;
    }

    /// Each event keeps the first cause.
    void lose(software_event_set events, step_end why) noexcept {
        for (size_t at = 0; at < software_event_count; ++at)
            if (((events & ~lost) >> at & 1) != 0) why_lost[at] = why;
        lost |= events;
    }
};

/// Page faults that the translator took, and that are no part of the program's count.
struct own_faults {
    u64 in_user_mode; // perf's events count only these
    u64 all;
};

/// Completes "counting in software ...". Says nothing of over_limit, which needs the limit.
constexpr const char* describe_step_end(step_end end) noexcept {
    switch (end) {
    case step_end::running:
    case step_end::finished:
    case step_end::over_limit: break;
    case step_end::unsupported: return "works only on x86-64 and arm64 Linux";
    case step_end::started_thread:
        return "stopped where the code starts a thread or process; do that outside the measurement";
    case step_end::nested: return "stopped at a nested measurement; measure one thing at a time";
    case step_end::foreign_trap:
        return "stopped at a breakpoint or a SIGTRAP of the program's own; keep that outside the "
               "measurement";
    case step_end::left_frame: return "stopped where the code left the measurement; let it return";
    case step_end::left_handler:
        return "cannot follow the thread into a signal handler, or a jump out of one; keep that "
               "outside the measurement";
    case step_end::restartable_sequence:
        return "cannot get through a restartable sequence (rseq), which tcmalloc uses; keep that "
               "outside the measurement";
    case step_end::scope_in_handler:
        return "cannot leave out a scope that ran in a signal handler; block that signal";
    case step_end::no_allocator:
        return "cannot find malloc and its kin, as in a stripped program that is static or has its "
               "own allocator; keep its symbols, and a file descriptor free to read them";
    case step_end::unknown_allocator:
        return "cannot follow a function of the allocator that the code called; use malloc, "
               "operator new or their kin";
    case step_end::only_in_checks:
        return "has this event only in measure() and the checks of a call";
    case step_end::unknown_code:
#if defined(__aarch64__)
        return "stopped at code that it cannot read or translate, such as SME's streaming mode or, "
               "for the model, a gather of SVE; keep that outside the measurement";
#else
        return "stopped at code that it cannot read or translate, such as a far branch, xbegin or "
               "an APX instruction; build with -mno-apxf, or keep that outside the measurement";
#endif
    case step_end::no_memory:
        return "could not map executable memory or read /proc, or a shadow stack is on";
    case step_end::no_memory_for_model:
        return "ran out of memory for its model, which needs a fifth of what the code touches";
    case step_end::traced:
        return "has to single-step here, which cannot work under a debugger or tracer; run without "
               "it";
    case step_end::needs_translation:
        return "has to single-step here, which cannot count this event; allow executable memory "
               "and /proc, and turn the shadow stack off";
    case step_end::no_signal:
        return "could not set up its SIGTRAP handler and signal stack; measure outside signal "
               "handlers";
    case step_end::no_traps:
        return "raised no traps, as under Valgrind or an emulator; run the program directly";
    case step_end::took_trap_signal:
        return "stopped single-stepping where the code blocks or handles SIGTRAP or changes the "
               "signal stack, as starting a thread or process or a nested measurement does; do "
               "that outside the measurement";
    case step_end::flag_cleared:
        return "lost the trap flag, to popf, a nested measurement or a jump out of a signal "
               "handler; keep that outside the measurement";
    }
    return "";
}

inline std::string explain_step_end(step_end end, u64 limit) {
    if (end != step_end::over_limit)
        return concat({"counting in software ", describe_step_end(end)});
    return concat({"counting in software stopped at its limit of ", limit,
                   " instructions; measure less work, or raise measure_options::step_limit"});
}

/// For PMC_READ=step, before any counters are opened. It allocates.
inline void prepare_thread_counting() noexcept {
    if (const software_counting* process = load_acquire(this_process().stepping))
        process->prepare_threads();
}

/// Null unless PMC_READ=step is set and some module can count in software.
inline const software_counting* thread_counting() noexcept {
    const software_counting* const process = load_acquire(this_process().stepping);
    return process != nullptr && load_acquire(process->counts_threads) ? process : nullptr;
}

inline bool forces_stepping(std::string_view read_setting) noexcept {
    return PMC_DETAIL_COUNTS_IN_SOFTWARE() != 0 && same_name(read_setting, "step");
}

PMC_DETAIL_END
