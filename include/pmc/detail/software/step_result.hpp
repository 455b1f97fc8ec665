// What counting in software found, and why it may have ended early.
#pragma once

#include <pmc/detail/base/text.hpp>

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
    started_task,
    nested,
    foreign_trap,
    left_frame,
    left_handler,
    restartable_sequence,
    scope_in_handler,
    no_allocator,
    // Only translation ends in these ways.
    unknown_code,
    no_memory,
    // Only single-stepping ends in these.
    traced,
    other_release,
    no_signal,
    no_traps,
    took_trap_signal,
    flag_cleared,
};

/// What one basic block, a run of code without a branch into another function, added to a count.
struct code_count {
    u64 address;
    u64 instructions;
    u64 steady;      // those outside the allocator and the dynamic linker
    u64 allocations; // made by the call that ends the block
};

/// The counts are those until the end, whichever it was.
struct step_result {
    step_end end;
    u64 instructions;
    u64 in_linker; // those of them that ran in the dynamic linker
    u64 steady;    // those outside the allocator and the dynamic linker, and what these call
    u64 allocations;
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
    case step_end::unsupported: return "works only on x86-64 Linux";
    case step_end::started_task:
        return "stopped where the code starts a thread or process; do that outside the measurement";
    case step_end::nested: return "stopped at a nested measurement; measure one thing at a time";
    case step_end::foreign_trap:
        return "stopped at a breakpoint or a SIGTRAP of the program's own; keep that outside the "
               "measurement";
    case step_end::left_frame:
        return "stopped where the code switched stacks or jumped out of the measurement; let it "
               "return";
    case step_end::left_handler:
        return "cannot follow the thread into a signal handler, or a jump out of one; keep that "
               "outside the measurement";
    case step_end::restartable_sequence:
        return "cannot get through a restartable sequence (rseq), which tcmalloc uses; keep that "
               "outside the measurement";
    case step_end::scope_in_handler:
        return "cannot leave out a scope that ran in a signal handler; block that signal";
    case step_end::no_allocator:
        return "cannot find malloc, as in a static program that was stripped; keep its symbols";
    case step_end::unknown_code:
        return "stopped at code that it cannot read or translate, such as a far branch, xbegin or "
               "an APX instruction; keep that outside the measurement";
    case step_end::no_memory:
        return "could not map executable memory or read /proc, or a shadow stack is on";
    case step_end::traced:
        return "has to single-step here, which cannot work under a debugger or tracer; run without "
               "it";
    case step_end::other_release:
        return "has to single-step here, which is not safe beside a module with another release of "
               "pmc; rebuild that module";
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

PMC_DETAIL_END
