// An event as the kernel needs it, and a list of them as the user wrote it.
#pragma once

#include <pmc/detail/abi/software_counting.hpp>
#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/events/generic_code.hpp>

#include <string>
#include <vector>

PMC_DETAIL_BEGIN

inline constexpr size_t max_core_types = 4;

enum class event_kind : u8 {
    invalid,     // `error` says why
    hardware,    // takes a counter on a core PMU
    software,    // the kernel's own software events
    other,       // per thread, without a register: tracepoints, msr, breakpoints
    system_wide, // power, uncore: counts only for a CPU
    // These are not the kernel's events, and so join no group.
    wall_clock,
    off_cpu, // pmc works it out from the kernel's records of context switches
    stepped, // only pmc can count it, by following the thread's instructions
};

/// What an event means, however it was spelt. It decides which sources can serve the event.
enum class event_role : u8 {
    none,
    wall_time,
    task_clock,
    cpu_clock,
    page_faults,
    minor_faults,
    major_faults,
    context_switches,
    blocked_time,
    preempted_time,
    cycles,
    instructions,
};

/// What a metric takes an event for. In the order of quantity_names.
enum class quantity : u8 {
    none,
    // These are the same at every privilege level.
    wall_time,
    task_clock,
    tsc,
    aperf,
    mperf,
    // These take a counter on a core PMU.
    cycles,
    instructions,
    ref_cycles,
    branches,
    branch_misses,
    cache_references,
    cache_misses,
    l1d_loads,
    l1d_misses,
    l1i_loads,
    l1i_misses,
    llc_loads,
    llc_misses,
    dtlb_loads,
    dtlb_misses,
    itlb_loads,
    itlb_misses,
    transaction_cycles,
    committed_cycles,
    transactions,
    elisions,
    total_slots,
    slots_issued,
    slots_retired,
    fetch_bubbles,
    recovery_bubbles,
    topdown_slots,
    // These are fractions of `slots`, packed into one register, on the CPUs that have `slots`.
    retiring,
    bad_speculation,
    frontend_bound,
    backend_bound,
    topdown_level_2,
};

struct encoding {
    u32 type = 0;
    u32 breakpoint_type = 0;
    u64 config = 0;
    u64 config1 = 0;
    u64 config2 = 0;
    u64 config3 = 0;
};

struct event {
    std::string name;  // as typed, trimmed, or from name=
    std::string error; // for event_kind::invalid
    event_kind kind = event_kind::invalid;
    event_role role = event_role::none;
    bool absent = false;     // invalid here, but the same text may be right on another machine
    bool is_default = false; // the user did not name it

    /// One encoding, or for a hardware event on a hybrid CPU one for each of
    /// event_list::core_types. Bit i of `encoded` says that encodings[i] is in use.
    encoding encodings[max_core_types];
    u8 encoded = 1;
    /// For a generic event on big.LITTLE, each core type's own code for it, where sysfs has one.
    generic_code native_codes[max_core_types];

    /// abi flags: the exclude bits with the user-only default applied, pinned, exclusive,
    /// precise_ip.
    u64 flags = 0;
    bool highest_precision = false; // :P
    bool sample_read = false;       // :S
    bool weak = false;              // :W, so its braces may be split
    bool needs_syscall = false;     // its register is not a plain counter (top-down)

    int braces = -1;   // events with one number form one group, led by the first
    int affinity = -1; // unbraced hardware events with one number feed the same metrics

    u64 period = 0;
    u64 frequency = 0;
    double scale = 1; // a count times this is in `unit`
    std::string unit;

    quantity measures = quantity::none;
    u32 own_modifiers = 0; // as typed on the event; see names.hpp
    u32 all_modifiers = 0; // with those of its braces
};

/// A part of a formula, which has them in postfix order.
struct formula_token {
    static constexpr char constant = '0';
    static constexpr char input = 'x';

    char operation = 0; // one of those two, or + - * /
    u32 position = 0;   // of an input among the events; see place_inputs()
    u32 name_size = 0;
    double value = 0; // of a constant
};

/// A metric that the user has defined.
struct own_metric {
    std::string name;
    hidden_vector<formula_token> tokens;
};

inline constexpr size_t max_own_metrics = 16;
inline constexpr size_t max_formula_tokens = 128;

struct event_list {
    /// In the order given. wall-time is always among them: last, unless it was named.
    hidden_vector<event> events;
    /// The sysfs types of the core PMUs on a hybrid CPU. Empty on any other.
    std::vector<u32> core_types;
    /// Whether those are Intel's, which have some counter registers in common.
    bool is_intel_hybrid = false;
    /// On a hybrid CPU, `instructions`. It leads a group on a core type that has none of the
    /// group's events, so that time spent there is not taken for time spent waiting for a counter.
    event timekeeper;
    /// It has the default events, which may be left out if they do not fit.
    bool is_default = false;
    /// Why the text was refused as a whole. Only wall-time is listed then.
    std::string error;
    /// Bit i says that the text named metric_table::rows[i].
    u64 named_metrics = 0;
    hidden_vector<own_metric> own_metrics;
};

/// Whether an event is invalid on every machine, unlike one that only this CPU or kernel lacks.
inline bool is_misspelt(const event& counted) noexcept {
    return counted.kind == event_kind::invalid && !counted.absent;
}

/// Whether the event counts on every core type, as one that names no PMU does.
inline bool covers_all_cores(const event_list& list, const event& counted) noexcept {
    return counted.kind != event_kind::hardware || list.core_types.empty() ||
           counted.encoded + 1U == 1U << list.core_types.size();
}

inline bool is_user_instructions(const event& counted) noexcept {
    constexpr u64 levels = abi::exclude_user | abi::exclude_kernel | abi::exclude_host;
    return counted.kind != event_kind::invalid && counted.role == event_role::instructions &&
           (counted.flags & levels) == abi::exclude_kernel;
}

/// Whether the `step` source can count the event.
inline bool is_counted_in_software(const event& counted) noexcept {
    return is_user_instructions(counted) || counted.kind == event_kind::stepped;
}

/// For an event that is_counted_in_software().
inline software_event software_event_of(const event& counted) noexcept {
    return counted.kind == event_kind::stepped
               ? static_cast<software_event>(counted.encodings[0].config)
               : software_event::instructions;
}

/// Whether an event's counts are nanoseconds.
inline bool counts_time(const event& counted) noexcept {
    return counted.role == event_role::wall_time || counted.role == event_role::task_clock ||
           counted.role == event_role::cpu_clock || counted.kind == event_kind::off_cpu;
}

PMC_DETAIL_END
