// What the translator keeps about its translations, and the variables that they use.
#pragma once

#include <pmc/detail/software/instruction_effects.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// Code is translated once for the program, and again where the allocator or the dynamic linker
/// runs it.
enum context : u8 { in_program, left_out, context_count };

/// The translation of straight-line code that ends in a branch.
struct block {
    u64 address;
    u64 end;  // what its call pushes, if it ends in one
    u64 runs; // the translated code adds to it
    u32 code; // an offset in the cache
    u32 next_in_bucket;
    u8 instructions;
    u8 last_size; // of its last instruction
    context runs_in;
    bool allocates; // it has no instructions, and stands before a function of the allocator
};

/// Why translated code calls the translator.
enum class exit_kind : u8 {
    direct_branch,   // whose target has no translation yet
    indirect_branch, // the same
    changed_code,
    system_call,
    system_call_done,
    sets_trap_flag,
    pause,
    nest,
    enter,
};

struct block_exit {
    u64 target;     // in the program
    u32 branch_end; // of the branch that leads here, as an offset in the cache
    exit_kind kind;
    context runs_in;
    bool is_jump; // the branch is unconditional
};

/// Which of the program's instructions the code from here on stands for.
struct origin {
    u64 address;
    u32 code;
    u16 spilled;  // a bit for each register whose value is in `spills` meanwhile
    bool is_copy; // so the address advances with the code
};

struct cache_variables {
    /// For each context, where an indirect branch goes first, by the low bits of its target. Each
    /// table is aligned to its size.
    static constexpr size_t table_entries = 8192;
    u64 branch_tables[context_count][table_entries];
    alignas(64) u8 vector_registers[4096];
    u64 spills[gpr_count];
    u64 next;           // where to go on leaving the translator
    u64 program_next;   // the program's address after a system call, or on entering
    u64 left_out_floor; // the stack pointer above which the program's own code runs again
    u64 instructions[context_count]; // only for running totals
    u64 allocations;
    u32 exit; // the one that was taken
};

PMC_DETAIL_END
#endif
