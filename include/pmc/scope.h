/* Scopes for C11, with gcc or clang. They nest with those of C++ in one tree. A program that is
 * written wholly in C links pmc::compiled. See docs/scopes.md.
 *
 *     PMC_SCOPE("name");           counts to the end of the block; the name is a string literal
 *     PMC_FUNCTION();              the same, named after the function
 *     PMC_SCOPE_EVERY("name", n);  measures about one call in n, and estimates the rest
 *     pmc_add_items(n);            adds to the work that the innermost open scope has done
 */
#pragma once

#include <pmc/detail/abi/scope_calls.h>
#include <pmc/version.hpp>

#if defined(__cplusplus)
#include <pmc/scope.hpp>

PMC_DETAIL_HIDDEN PMC_DETAIL_INLINE void pmc_add_items(uint64_t items) noexcept {
    pmc::add_items(items);
}

#else
#define PMC_DETAIL_PERIOD(n)                                                                       \
    (uint32_t)((n) + 0 * sizeof(struct {                                                           \
                         _Static_assert(PMC_DETAIL_IS_PERIOD(n), PMC_DETAIL_PERIOD_RULE);          \
                         char unused;                                                              \
                     }))

#if defined(__linux__) && !defined(PMC_DISABLE)
#include <pmc/detail/abi/c_guard.h>

#define PMC_SCOPE(name) PMC_DETAIL_SCOPE("" name "", PMC_DETAIL_NAMED_BY_TEXT)
#define PMC_FUNCTION() PMC_DETAIL_SCOPE(__func__, PMC_DETAIL_NAMED_BY_FUNCTION)
#define PMC_SCOPE_EVERY(name, n) PMC_DETAIL_SCOPE_EVERY("" name "", PMC_DETAIL_PERIOD(n))

static inline void pmc_add_items(uint64_t items) {
    void (*const add)(uint64_t) = PMC_DETAIL_RUNTIME_CALL(add_items);
    if (add != NULL) add(items);
}

#else
#define PMC_SCOPE(name) ((void)sizeof("" name ""))
#define PMC_FUNCTION() ((void)0)
#define PMC_SCOPE_EVERY(name, n) ((void)(sizeof("" name "") + PMC_DETAIL_PERIOD(n)))

static inline void pmc_add_items(uint64_t items) { (void)items; }
#endif
#endif
