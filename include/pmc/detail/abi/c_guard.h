/* The part of a scope that is compiled into a C function. scope.hpp has the same for C++. */
#pragma once

#include <pmc/detail/abi/scope_calls.h>

/* Defined by pmc::compiled, or by a C++ file of this module that includes <pmc/pmc.hpp>. */
__attribute__((
    visibility("default"))) extern const struct pmc_detail_scope_calls* pmc_v3_module_runtime;

#define PMC_DETAIL_RUNTIME_CALL(member)                                                            \
    __atomic_load_n(&__atomic_load_n(&pmc_v3_module_runtime, __ATOMIC_RELAXED)->member,            \
                    __ATOMIC_RELAXED)

static inline char pmc_detail_enter(struct pmc_detail_site* site, void** guard, const void* frame) {
    void (*const enter)(struct pmc_detail_site*, void**, const void*) =
        PMC_DETAIL_RUNTIME_CALL(enter);
    if (enter != NULL) enter(site, guard, frame);
    return 0;
}

static inline void pmc_detail_leave(void** guard) {
    if (*guard == NULL) return;
    void (*const leave)(void*, void* const*) = PMC_DETAIL_RUNTIME_CALL(leave);
    if (leave != NULL) leave(*guard, guard);
}

static inline char pmc_detail_enter_every(struct pmc_detail_site* site,
                                          struct pmc_detail_every_guard* guard, const void* frame,
                                          struct pmc_detail_countdown* countdown) {
    if (__builtin_expect(countdown->left != 0, 1)) {
        uint64_t* const cell = (uint64_t*)(countdown->mark - 1);
        --countdown->left;
        guard->target = (void*)countdown->mark;
        guard->outer = *cell;
        *cell = (uintptr_t)guard;
        return 0;
    }
    guard->target = (char*)&guard->outer + 1;
    guard->outer = 0;
    void (*const enter)(struct pmc_detail_site*, struct pmc_detail_every_guard*, const void*,
                        struct pmc_detail_countdown*) = PMC_DETAIL_RUNTIME_CALL(enter_every);
    if (enter != NULL) enter(site, guard, frame, countdown);
    return 0;
}

static inline void pmc_detail_leave_every(struct pmc_detail_every_guard* guard) {
    if (__builtin_expect((uintptr_t)guard->target % 2 != 0, 1)) {
        *(uint64_t*)((uintptr_t)guard->target - 1) = guard->outer;
        return;
    }
    void (*const leave)(void*, void* const*) = PMC_DETAIL_RUNTIME_CALL(leave);
    if (leave != NULL) leave(guard->target, &guard->target);
    *guard->cell = guard->outer;
}

/* Two declarations, so that more of them may follow. */
#define PMC_DETAIL_DECLARE_GUARD(name, naming, id)                                                 \
    __attribute__((cleanup(pmc_detail_leave))) void* PMC_DETAIL_JOIN(pmc_scope_, id) = NULL;       \
    __attribute__((unused)) const char PMC_DETAIL_JOIN(pmc_entered_, id) = pmc_detail_enter(       \
        PMC_DETAIL_SITE(name, naming, 1), &PMC_DETAIL_JOIN(pmc_scope_, id), __builtin_dwarf_cfa())
#define PMC_DETAIL_SCOPE(name, naming)                                                             \
    PMC_DETAIL_WITH_COUNTER(PMC_DETAIL_DECLARE_GUARD, name, naming)

#define PMC_DETAIL_DECLARE_EVERY_GUARD(name, period, id)                                           \
    __attribute__((cleanup(                                                                        \
        pmc_detail_leave_every))) struct pmc_detail_every_guard PMC_DETAIL_JOIN(pmc_scope_, id);   \
    __attribute__((unused)) const char PMC_DETAIL_JOIN(pmc_entered_, id) = pmc_detail_enter_every( \
        PMC_DETAIL_SITE(name, PMC_DETAIL_NAMED_BY_TEXT, period), &PMC_DETAIL_JOIN(pmc_scope_, id), \
        __builtin_dwarf_cfa(), PMC_DETAIL_COUNTDOWN())
#define PMC_DETAIL_SCOPE_EVERY(name, period)                                                       \
    PMC_DETAIL_WITH_COUNTER(PMC_DETAIL_DECLARE_EVERY_GUARD, name, period)
