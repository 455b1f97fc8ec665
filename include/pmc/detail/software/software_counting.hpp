// How modules share the counting of instructions in software, which detail/software implements.
// Like all that the process's table leads to, this is plain C data.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/process_table.hpp>
#include <pmc/detail/software/bare_code.hpp>

PMC_DETAIL_BEGIN

/// A thread's running totals.
struct software_counts {
    u64 instructions;
    u64 steady_instructions;
    u64 allocations;
    u64 own_faults;
    u64 restarts; // two readings can be compared only if this is the same
};

/// Hears of the borrowed signals that its thread gets.
struct signal_listener {
    void (*on_signal)(signal_listener* self, int signal, void* info, void* context);
};

/// Sets of signals are masks, in which bit 0 is signal 1.
struct software_counting {
    /// Keeps the owning module loaded for good. Call it, outside signal handlers, before the rest.
    void (*pin)() noexcept;

    /// While a signal is borrowed, it goes to the listener of its thread, if that has one.
    bool (*borrow_signals)(u64 set) noexcept;
    void (*return_signals)(u64 set) noexcept;
    /// Puts the program's own handlers in place, or takes them out again, for its sigaction().
    void (*show_handlers)(u64 set, bool shown) noexcept;
    /// Does with a borrowed signal what the program would have done.
    void (*pass_on)(int signal, void* info, void* context);
    /// Returns the thread's former listener.
    signal_listener* (*listen)(signal_listener* listener) noexcept;

    /// The rest serves PMC_READ=step. This one allocates, and sets `counts_threads`.
    void (*prepare_threads)() noexcept;
    bool counts_threads; // nothing below may be called before it is set
    /// Returns a step_end, which is `running` if this thread's counts can be read from now on.
    int (*start_thread)(bool needs_allocator) noexcept;
    /// False if the thread is not being counted. It costs the same each time.
    bool (*read_thread)(software_counts* totals) noexcept;
    /// Lets the thread run at full speed for a measurement. True if it was being counted.
    bool (*suspend_thread)() noexcept;
    void (*resume_thread)() noexcept;
};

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
