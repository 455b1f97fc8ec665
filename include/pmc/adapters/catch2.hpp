// PMC_CHECK, PMC_REQUIRE and PMC_CHECK_BASELINE for Catch2 2 and 3. They take the arguments of
// pmc::check and pmc::check_baseline, and report at the caller's line.
#pragma once

#include <pmc/check.hpp>

// With both versions installed, include yours first.
#if !defined(TEST_CASE) && !defined(CATCH_TEST_CASE)
#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif
#endif

#ifdef CATCH_CONFIG_PREFIX_ALL
#define PMC_DETAIL_CATCH(name) CATCH_##name
#else
#define PMC_DETAIL_CATCH(name) name
#endif

// A skip is a warning: version 2 has no SKIP, and version 3's would hide the rest of the test.
#define PMC_DETAIL_ASSERT(failure, call)                                                           \
    do {                                                                                           \
        const ::pmc::verdict pmc_verdict = call;                                                   \
        if (pmc_verdict.skipped()) {                                                               \
            PMC_DETAIL_CATCH(WARN)(pmc_verdict.message());                                         \
        } else if (pmc_verdict) {                                                                  \
            PMC_DETAIL_CATCH(SUCCEED)(pmc_verdict.message());                                      \
        } else {                                                                                   \
            PMC_DETAIL_CATCH(failure)(pmc_verdict.message());                                      \
        }                                                                                          \
    } while (false)

#define PMC_CHECK(...) PMC_DETAIL_ASSERT(FAIL_CHECK, ::pmc::check(__VA_ARGS__))
#define PMC_REQUIRE(...) PMC_DETAIL_ASSERT(FAIL, ::pmc::check(__VA_ARGS__))
#define PMC_CHECK_BASELINE(...) PMC_DETAIL_ASSERT(FAIL_CHECK, ::pmc::check_baseline(__VA_ARGS__))
