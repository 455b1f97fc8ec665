// PMC_CHECK, PMC_REQUIRE and PMC_CHECK_BASELINE for GoogleTest. They take the arguments of
// pmc::check and pmc::check_baseline, and report at the caller's line.
#pragma once

#include <pmc/check.hpp>

#include <gtest/gtest.h>

// GTEST_SKIP returns, and the lambda keeps that from hiding the rest of the test.
#define PMC_DETAIL_ASSERT(failure, call)                                                           \
    do {                                                                                           \
        const ::pmc::verdict pmc_verdict = call;                                                   \
        if (pmc_verdict.skipped()) {                                                               \
            [&] { GTEST_SKIP() << pmc_verdict.message(); }();                                      \
        } else if (!pmc_verdict) {                                                                 \
            failure() << pmc_verdict.message();                                                    \
        }                                                                                          \
    } while (false)

#define PMC_CHECK(...) PMC_DETAIL_ASSERT(ADD_FAILURE, ::pmc::check(__VA_ARGS__))
#define PMC_REQUIRE(...) PMC_DETAIL_ASSERT(GTEST_FAIL, ::pmc::check(__VA_ARGS__))
#define PMC_CHECK_BASELINE(...) PMC_DETAIL_ASSERT(ADD_FAILURE, ::pmc::check_baseline(__VA_ARGS__))
