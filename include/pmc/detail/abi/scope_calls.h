/* What a scope's macro needs, in C and in C++: its site, and the calls that begin and end it. */
#pragma once

#include <stddef.h> /* NOLINT(modernize-deprecated-headers): C includes this file too */
#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

#if defined(__cplusplus)
#define PMC_DETAIL_NOEXCEPT noexcept
#else
#define PMC_DETAIL_NOEXCEPT
#endif

/* Where a site's name comes from. */
#define PMC_DETAIL_NAMED_BY_TEXT 0
#define PMC_DETAIL_NAMED_BY_FUNCTION 1
#define PMC_DETAIL_NAMED_BY_METHOD 2

/* The lowest bit of what a log entry is about sends it to the slow path. */
#define PMC_DETAIL_NEEDS_SLOW_PATH 1

/* One use of a macro. At its first call, the runtime copies it and leaves the copy's address here,
 * so that nothing refers to a module which may be unloaded. */
struct pmc_detail_site {
    uintptr_t copy; /* PMC_DETAIL_NEEDS_SLOW_PATH until then */
    const char* name;
    size_t size;
    const char* signature; /* of the function that it is in */
    int naming;
    uint32_t period; /* the n of PMC_SCOPE_EVERY, and otherwise 1 */
};

/* One thread's state at one use of PMC_SCOPE_EVERY. It starts as zeros. */
struct pmc_detail_countdown {
    uintptr_t mark; /* what a passed-over call's guard gets for `target` */
    uint32_t left;  /* calls to pass over before the runtime is asked again */
    /* The rest is the runtime's. */
    uint32_t draws[2][6]; /* outside the calls of other such sites, and inside them */
    uint16_t is_nested;
    uint16_t is_recursive;
    uintptr_t measured_guard;
    uintptr_t measured_frame;
    uint64_t outer_call; /* the one that the second draw is in */
};

/* For a call that is passed over, `target` is the address of a cell plus one. The cell holds the
 * guard's address meanwhile, which tells the scopes inside to count nothing. For a call that is
 * measured, `target` is a plain guard, and the cell is in `cell`. Either cell gets `outer` back. */
struct pmc_detail_every_guard {
    void* target;
    uint64_t outer;
    uint64_t* cell;
};

/* A guard is one pointer, and its address identifies the call. Beginning a call sets the pointer,
 * unless the call is not recorded and needs no end. `frame` is the address of the stack frame of
 * the guard's function, which reveals calls that longjmp or a suspended coroutine left behind.
 * Every member is null in the child of a fork that ran no atfork handlers. */
struct pmc_detail_scope_calls {
    /* These four are null while scopes are off. */
    void (*enter)(struct pmc_detail_site* site, void** guard,
                  const void* frame) PMC_DETAIL_NOEXCEPT;
    void (*enter_every)(struct pmc_detail_site* site, struct pmc_detail_every_guard* guard,
                        const void* frame,
                        struct pmc_detail_countdown* countdown) PMC_DETAIL_NOEXCEPT;
    void (*add_items)(uint64_t items) PMC_DETAIL_NOEXCEPT;
    void (*tag_call)(uint64_t tag) PMC_DETAIL_NOEXCEPT;

    void (*leave)(void* thread, void* const* guard) PMC_DETAIL_NOEXCEPT;
    void (*enter_named)(const char* name, void** guard, const void* frame,
                        size_t size) PMC_DETAIL_NOEXCEPT;
    const void* tasks; /* a task_calls */
};

#define PMC_DETAIL_JOIN(prefix, id) prefix##id

/* The site has one name in a block of its own: a name made with __COUNTER__ could stand for
 * different sites of an inline function in different files. The name has the table's version, since
 * the linker may merge such variables across modules. */
#define PMC_DETAIL_SITE(name, naming, period)                                                      \
    __extension__({                                                                                \
        static struct pmc_detail_site pmc_v3_site = {                                              \
            PMC_DETAIL_NEEDS_SLOW_PATH, name,   sizeof(name) - 1,                                  \
            __PRETTY_FUNCTION__,        naming, period};                                           \
        &pmc_v3_site;                                                                              \
    })

#define PMC_DETAIL_COUNTDOWN()                                                                     \
    __extension__({                                                                                \
        static __thread struct pmc_detail_countdown pmc_v3_countdown;                              \
        &pmc_v3_countdown;                                                                         \
    })

#define PMC_DETAIL_IS_PERIOD(n) ((n) % 1 == 0 && (n) >= 1 && (n) <= 1000000000)
#define PMC_DETAIL_PERIOD_RULE "PMC_SCOPE_EVERY takes a constant whole number from 1 to 1000000000"

/* Only __COUNTER__ lets two scopes share a line, and it is standard from C2y on. */
#if defined(__has_warning)
#if __has_warning("-Wc2y-extensions")
#define PMC_DETAIL_WITH_COUNTER(declare, name, option)                                             \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")      \
        declare(name, option, __COUNTER__) _Pragma("clang diagnostic pop")
#endif
#endif
#if !defined(PMC_DETAIL_WITH_COUNTER)
#define PMC_DETAIL_WITH_COUNTER(declare, name, option) declare(name, option, __COUNTER__)
#endif
