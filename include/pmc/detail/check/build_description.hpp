// The compiler and flags of the file that holds a check, as they appear in a baseline's key.
#pragma once

#include <pmc/detail/base/platform.hpp>

#define PMC_DETAIL_QUOTE_TOKENS(tokens) #tokens
#define PMC_DETAIL_QUOTE_VALUE(macro) PMC_DETAIL_QUOTE_TOKENS(macro)

// Only the major version: a runner's routine updates should not orphan its entries.
#if defined(__clang__)
#define PMC_DETAIL_COMPILER() "clang-" PMC_DETAIL_QUOTE_VALUE(__clang_major__)
#elif defined(__GNUC__)
#define PMC_DETAIL_COMPILER() "gcc-" PMC_DETAIL_QUOTE_VALUE(__GNUC__)
#elif defined(_MSC_VER)
#define PMC_DETAIL_COMPILER() "msvc-" PMC_DETAIL_QUOTE_VALUE(_MSC_VER)
#else
#define PMC_DETAIL_COMPILER() "unknown-compiler"
#endif

#if defined(_LIBCPP_VERSION)
#define PMC_DETAIL_LIBRARY() " libc++"
#else
#define PMC_DETAIL_LIBRARY() ""
#endif

#if defined(__OPTIMIZE_SIZE__)
#define PMC_DETAIL_OPTIMISATION() " small"
#elif defined(__OPTIMIZE__)
#define PMC_DETAIL_OPTIMISATION() " optimised"
#else
#define PMC_DETAIL_OPTIMISATION() " unoptimised"
#endif

#if defined(NDEBUG)
#define PMC_DETAIL_ASSERTIONS() " ndebug"
#else
#define PMC_DETAIL_ASSERTIONS() ""
#endif

#if defined(__has_feature)
#define PMC_DETAIL_BUILT_WITH(feature) __has_feature(feature)
#else
#define PMC_DETAIL_BUILT_WITH(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || PMC_DETAIL_BUILT_WITH(address_sanitizer)
#define PMC_DETAIL_SANITIZER() " asan"
#elif defined(__SANITIZE_HWADDRESS__) || PMC_DETAIL_BUILT_WITH(hwaddress_sanitizer)
#define PMC_DETAIL_SANITIZER() " hwasan"
#elif defined(__SANITIZE_THREAD__) || PMC_DETAIL_BUILT_WITH(thread_sanitizer)
#define PMC_DETAIL_SANITIZER() " tsan"
#elif PMC_DETAIL_BUILT_WITH(memory_sanitizer)
#define PMC_DETAIL_SANITIZER() " msan"
#else
#define PMC_DETAIL_SANITIZER() ""
#endif

#if PMC_DETAIL_BUILT_WITH(undefined_behavior_sanitizer) // g++ does not tell
#define PMC_DETAIL_UBSAN() " ubsan"
#else
#define PMC_DETAIL_UBSAN() ""
#endif

/// Use it only in code that is always inlined: the linker keeps one copy of any other, and files
/// built with different flags would share a description.
#define PMC_DETAIL_BUILD()                                                                         \
    (PMC_DETAIL_COMPILER() PMC_DETAIL_LIBRARY() PMC_DETAIL_OPTIMISATION() PMC_DETAIL_ASSERTIONS()  \
         PMC_DETAIL_SANITIZER() PMC_DETAIL_UBSAN())
