// How a module reaches the process's one scope runtime. Includes next to nothing.
#pragma once

#include <pmc/detail/abi/scope_calls.h>
#include <pmc/detail/base/atomics.hpp>

#if defined(__GNUC__)
/// The address of the running function's stack frame.
#define PMC_DETAIL_FRAME() __builtin_dwarf_cfa()
#else
#define PMC_DETAIL_FRAME() nullptr
#endif

PMC_DETAIL_BEGIN

using site = pmc_detail_site;

/// In place of a name's size: the name ends at its first NUL.
inline constexpr size_t unknown_size = ~size_t{0};

struct lent_group;
struct scope_observer;

using byte_receiver = bool (*)(void* context, const char* bytes, size_t size) noexcept;

/// Like all that process_table leads to, this is plain C data.
struct entry_points : pmc_detail_scope_calls {
    /// Begins a call whose cost is charged to nobody. It ends through `leave`.
    void (*enter_own_work)(void** guard) noexcept;
    /// Returns the observer that this one replaces.
    scope_observer* (*observe)(scope_observer* observer) noexcept;
    /// Describes the nth group of the calling thread's scopes. False if there is none.
    bool (*lend_group)(size_t nth, lent_group* out) noexcept;
    /// Runs as a thread with scopes ends. A check needs to know it from the program's own code.
    void (*end_thread)(void* log) noexcept;
    /// How many checks are translating other threads than their own. No call is counted meanwhile.
    mutable int distorting_checks;
    /// Drops the calls that are open on any thread. Call it after raising that number.
    void (*distort_open_calls)() noexcept;
    /// These two return false if memory ran out.
    bool (*snapshot)(byte_receiver receive, void* context) noexcept;
    bool (*apply_settings)() noexcept;
    void (*reset)() noexcept;
};

PMC_DETAIL_END
