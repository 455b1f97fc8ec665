// What the target offers, and the macros that every header needs. Includes nothing.
#pragma once

#if defined(__linux__)
#define PMC_DETAIL_HAS_PERF() 1
#else
#define PMC_DETAIL_HAS_PERF() 0
#endif

#if PMC_DETAIL_HAS_PERF() && !defined(PMC_DISABLE)
#define PMC_DETAIL_HAS_SCOPES() 1
#else
#define PMC_DETAIL_HAS_SCOPES() 0
#endif

#define PMC_DETAIL_BEGIN                                                                           \
    namespace pmc {                                                                                \
    inline namespace v1 {
#define PMC_DETAIL_END                                                                             \
    }                                                                                              \
    }

#if defined(__GNUC__)
#define PMC_DETAIL_INLINE [[gnu::always_inline]] inline
#define PMC_DETAIL_NOINLINE [[gnu::noinline]] inline
// For code off the hot path. Every file that includes pmc.hpp compiles it, so it is left
// unoptimised, which saves that file a third of its compile time.
#if defined(__clang__)
#define PMC_DETAIL_COLD [[gnu::cold, gnu::noinline, clang::optnone]] inline
#elif defined(__OPTIMIZE__) && defined(_FORTIFY_SOURCE) // whose wrappers do not compile unoptimised
#define PMC_DETAIL_COLD [[gnu::cold, gnu::noinline, gnu::optimize("Og")]] inline
#else
#define PMC_DETAIL_COLD [[gnu::cold, gnu::noinline, gnu::optimize("O0")]] inline
#endif
#define PMC_DETAIL_UNLIKELY(condition) (__builtin_expect(static_cast<long>(condition), 0) != 0)
#else
#define PMC_DETAIL_INLINE inline
#define PMC_DETAIL_NOINLINE inline
#define PMC_DETAIL_COLD inline
#define PMC_DETAIL_UNLIKELY(condition) (condition)
#endif

// For a type with strings or sequences. The members that the compiler declares itself cannot be
// made cold, and optimising one costs as much as a page of cold code.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define PMC_DETAIL_COLD_MEMBERS(type)                                                              \
    PMC_DETAIL_COLD type() = default;                                                              \
    PMC_DETAIL_COLD type(const type&) = default;                                                   \
    PMC_DETAIL_COLD type(type&&) = default;                                                        \
    PMC_DETAIL_COLD type& operator=(const type&) = default;                                        \
    PMC_DETAIL_COLD type& operator=(type&&) = default;                                             \
    PMC_DETAIL_COLD ~type() = default
// NOLINTEND(bugprone-macro-parentheses)
