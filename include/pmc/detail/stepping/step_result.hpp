// How a stepped run ended.
#pragma once

#include <pmc/detail/base/text.hpp>

PMC_DETAIL_BEGIN

enum class step_end : u8 {
    running,
    finished, // the only end with a count
    over_limit,
    unsupported,
    traced,
    no_signal,
    no_traps,
    started_task,
    took_trap_signal,
    foreign_trap,
    flag_cleared,
    left_frame,
    restartable_sequence,
    scope_in_handler,
};

/// What one basic block, a run of code without a branch into another function, added to a count.
struct code_count {
    u64 address;
    u64 instructions;
    u64 steady;      // those outside the allocator and the dynamic linker
    u64 allocations; // made by the call that ends the block
};

struct step_result {
    step_end end = step_end::unsupported;
    u64 instructions = 0; // until the end, whichever it was
    u64 in_linker = 0;    // those of them that ran in the dynamic linker
};

/// Completes "single-stepping ...".
inline std::string explain_step_end(step_end end, u64 limit) {
    const char* text = "";
    switch (end) {
    case step_end::running:
    case step_end::finished: break;
    case step_end::over_limit:
        return concat({"stopped at its limit of ", limit,
                       " instructions; measure less work, or raise measure_options::step_limit"});
    case step_end::unsupported: text = "works only on x86-64 Linux"; break;
    case step_end::traced: text = "cannot work under a debugger or tracer; run without it"; break;
    case step_end::no_signal:
        text = "could not set up its SIGTRAP handler and signal stack; measure outside signal "
               "handlers";
        break;
    case step_end::no_traps:
        text = "raised no traps, as under Valgrind or an emulator; run the program directly";
        break;
    case step_end::started_task:
        text = "stopped where the code starts a thread or process; do that outside the measurement";
        break;
    case step_end::took_trap_signal:
        text = "stopped where the code blocks or handles SIGTRAP or changes the signal stack, as "
               "starting a thread or process or a nested measurement does; do that outside the "
               "measurement";
        break;
    case step_end::foreign_trap:
        text = "stopped at a breakpoint or a SIGTRAP of the program's own; keep that outside the "
               "measurement";
        break;
    case step_end::flag_cleared:
        text = "lost the trap flag, to popf or to a jump out of a signal handler; keep that "
               "outside the measurement";
        break;
    case step_end::left_frame:
        text = "stopped where the code switched stacks or jumped out of the measurement; let it "
               "return";
        break;
    case step_end::restartable_sequence:
        text = "cannot get through a restartable sequence (rseq), which tcmalloc uses; keep that "
               "outside the measurement";
        break;
    case step_end::scope_in_handler:
        text = "cannot leave out a scope that ran in a signal handler; block that signal";
        break;
    }
    return concat({text});
}

PMC_DETAIL_END
