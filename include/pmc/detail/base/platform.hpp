// What the target offers, how pmc is being built, and the macros that every header needs.
#pragma once

#include <pmc/version.hpp>

#include <cstddef> // tells which C++ library this is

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

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define PMC_DETAIL_HAS_EXCEPTIONS() 1
#else
#define PMC_DETAIL_HAS_EXCEPTIONS() 0
#endif

#if defined(__ELF__) || defined(__APPLE__)
#define PMC_DETAIL_HIDDEN __attribute__((visibility("hidden")))
#define PMC_DETAIL_EXPORTED __attribute__((visibility("default")))
#else
#define PMC_DETAIL_HIDDEN
#define PMC_DETAIL_EXPORTED
#endif

// The one switch between the two builds. PMC_DETAIL_API marks a function whose body is in an .inl
// file. The public headers include those files, unless src/pmc.cpp holds them for the program.
#if defined(PMC_COMPILED)
#define PMC_DETAIL_HEADER_ONLY() 0
#define PMC_DETAIL_VISIBILITY PMC_DETAIL_EXPORTED
#define PMC_DETAIL_API PMC_DETAIL_EXPORTED
#else
#define PMC_DETAIL_HEADER_ONLY() 1
#define PMC_DETAIL_VISIBILITY PMC_DETAIL_HIDDEN
#define PMC_DETAIL_API PMC_DETAIL_HIDDEN inline
#endif

// The inline namespace changes with whatever changes the layout of pmc's classes: the release, and
// the C++ library's own layout. So no linker takes one module's code for another's that differs.
#if defined(_LIBCPP_VERSION)
#define PMC_DETAIL_NAMESPACE v3_libcxx
#elif defined(_GLIBCXX_DEBUG) && !_GLIBCXX_USE_CXX11_ABI
#define PMC_DETAIL_NAMESPACE v3_debug_cxx98
#elif defined(_GLIBCXX_DEBUG)
#define PMC_DETAIL_NAMESPACE v3_debug
#elif defined(__GLIBCXX__) && !_GLIBCXX_USE_CXX11_ABI
#define PMC_DETAIL_NAMESPACE v3_cxx98
#else
#define PMC_DETAIL_NAMESPACE v3
#endif

// g++ warns about a public class that has a member of a hidden type, which is the intent here.
#if defined(__GNUC__) && !defined(__clang__)
#define PMC_DETAIL_ALLOW_HIDDEN_MEMBERS                                                            \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wattributes\"")
#define PMC_DETAIL_RESTORE_WARNINGS _Pragma("GCC diagnostic pop")
#else
#define PMC_DETAIL_ALLOW_HIDDEN_MEMBERS
#define PMC_DETAIL_RESTORE_WARNINGS
#endif

// clang-format off
/// These two enclose namespace pmc.
#define PMC_DETAIL_API_BEGIN                                                                       \
    PMC_DETAIL_ALLOW_HIDDEN_MEMBERS namespace pmc { inline namespace PMC_DETAIL_NAMESPACE {
#define PMC_DETAIL_API_END } } PMC_DETAIL_RESTORE_WARNINGS

/// These two enclose namespace pmc::detail, which no module exports.
#define PMC_DETAIL_BEGIN                                                                           \
    namespace pmc { inline namespace PMC_DETAIL_NAMESPACE { namespace detail PMC_DETAIL_HIDDEN {
#define PMC_DETAIL_END } } }
// clang-format on

// For code whose cost is calibrated, and which must therefore be the same wherever it is called.
#if defined(__GNUC__)
#define PMC_DETAIL_INLINE __attribute__((always_inline)) inline
#define PMC_DETAIL_NOINLINE __attribute__((noinline)) inline
#define PMC_DETAIL_UNLIKELY(condition) (__builtin_expect(static_cast<long>(condition), 0) != 0)
#else
#define PMC_DETAIL_INLINE inline
#define PMC_DETAIL_NOINLINE inline
#define PMC_DETAIL_UNLIKELY(condition) (condition)
#endif

// For code that may run between any two instructions of the program: no sanitizer or profiler adds
// calls to it.
#if !defined(__GNUC__)
#define PMC_DETAIL_BARE inline
#elif __has_attribute(disable_sanitizer_instrumentation)
#define PMC_DETAIL_BARE                                                                            \
    __attribute__((no_sanitize("address", "thread", "undefined"), no_instrument_function,          \
                   disable_sanitizer_instrumentation)) inline
#else
#define PMC_DETAIL_BARE                                                                            \
    __attribute__((no_sanitize("address", "thread", "undefined"), no_instrument_function)) inline
#endif
