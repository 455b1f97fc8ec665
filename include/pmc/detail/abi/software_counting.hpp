// The events that pmc counts in software, and the table through which modules share the code that
// counts them. Like all that the process's table leads to, this is plain C data.
#pragma once

#include <pmc/detail/base/integers.hpp>

#if PMC_DETAIL_HAS_PERF() && (defined(__x86_64__) || defined(__AARCH64EL__)) && defined(__LP64__)
#define PMC_DETAIL_COUNTS_IN_SOFTWARE() 1
#else
#define PMC_DETAIL_COUNTS_IN_SOFTWARE() 0
#endif

PMC_DETAIL_BEGIN

/// The named ones are in the order of stepped_names.
enum class software_event : u8 {
    steady_instructions,
    allocations,
    allocated_bytes,
    peak_heap,
    system_calls,
    estimated_cycles,
    simulated_l1_misses,
    simulated_llc_misses,
    simulated_branch_misses,
    instructions,
    // The rest have no names. They help to explain the others.
    linker_instructions,
    count,
};

inline constexpr size_t software_event_count = static_cast<size_t>(software_event::count);

/// Has a bit for each software_event.
using software_event_set = u32;

template <class... Event>
PMC_DETAIL_BARE constexpr software_event_set set_of(Event... events) noexcept {
    return ((1U << static_cast<unsigned>(events)) | ...);
}

/// Those of software/model/, which describe no real CPU.
inline constexpr software_event_set model_events =
    set_of(software_event::estimated_cycles, software_event::simulated_l1_misses,
           software_event::simulated_llc_misses, software_event::simulated_branch_misses);

struct software_counts {
    u64 values[software_event_count];

    PMC_DETAIL_BARE u64& operator[](software_event which) noexcept {
        return values[static_cast<size_t>(which)];
    }
    PMC_DETAIL_BARE const u64& operator[](software_event which) const noexcept {
        return values[static_cast<size_t>(which)];
    }
    PMC_DETAIL_BARE void operator+=(const software_counts& more) noexcept {
        for (size_t at = 0; at < software_event_count; ++at) values[at] += more.values[at];
    }
};

/// A thread's running totals, under PMC_READ=step.
struct software_reading {
    software_counts totals;
    u64 own_faults;
    u64 restarts; // two readings can be compared only if this is the same
};

/// Hears of the borrowed signals that its thread gets.
struct signal_listener {
    void (*on_signal)(signal_listener* self, int signal, void* info, void* context);
};

/// What a check shares with another thread that it has translated. Links are reused and never
/// freed, because the thread may sleep through the end of the check, and look at its link later.
struct thread_link {
    /// Any other value is the code at which the thread goes on after its system call.
    enum : u64 { in_translation, has_left, is_invited };

    u64 state;  // these two are known to assembly code
    int thread; // 0 if the link is free, and -1 until the thread is known
    signal_listener* listener;
    void* owner;
    thread_link* older;
};

struct thread_register {
    thread_link* newest_link;
    int listening_threads; // those that count themselves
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
    thread_register* threads;

    /// The rest serves PMC_READ=step. This one allocates, and sets `counts_threads`.
    void (*prepare_threads)() noexcept;
    bool counts_threads; // nothing below may be called before it is set
    /// Returns a step_end, which is `running` if the event can be read on this thread from now on.
    int (*start_thread)(software_event wanted) noexcept;
    /// False if the thread is not being counted. It costs the same each time.
    bool (*read_thread)(software_reading* now) noexcept;
    /// Lets the thread run at full speed for a measurement. True if it was being counted.
    bool (*suspend_thread)() noexcept;
    void (*resume_thread)() noexcept;
};

PMC_DETAIL_END
