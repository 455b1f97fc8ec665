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

#if defined(CATCH_TEST_MACROS_HPP_INCLUDED)
#include <catch2/interfaces/catch_interfaces_config.hpp>
#include <catch2/internal/catch_context.hpp>
#endif

PMC_DETAIL_BEGIN

/// Catch2 copies the message of a pass even if it will not show it. Recording and comparing have
/// different messages, which would leave different heaps to the checks that follow.
inline const char* message_if_shown(const verdict& passed) {
    const bool shown = ::Catch::getCurrentContext().getConfig()->includeSuccessfulResults();
    return shown ? passed.message().c_str() : "";
}

PMC_DETAIL_END

#ifdef CATCH_CONFIG_PREFIX_ALL
#define PMC_DETAIL_CATCH(name) CATCH_##name
#else
#define PMC_DETAIL_CATCH(name) name
#endif

// SKIP throws once it has marked the test, and catching that lets the rest of the test run. Before
// version 3.3 there is no SKIP, and a skip is a warning.
#if (defined(SKIP) || defined(CATCH_SKIP)) && defined(CATCH_TEST_MACROS_HPP_INCLUDED) &&           \
    !defined(CATCH_CONFIG_DISABLE_EXCEPTIONS) && PMC_DETAIL_HAS_EXCEPTIONS()
#define PMC_DETAIL_SKIP(message)                                                                   \
    try {                                                                                          \
        PMC_DETAIL_CATCH(SKIP)(message);                                                           \
    } catch (const ::Catch::TestSkipException&) {                                                  \
    }
#else
#define PMC_DETAIL_SKIP(message) PMC_DETAIL_CATCH(WARN)(message);
#endif

#define PMC_DETAIL_ASSERT(failure, call)                                                           \
    do {                                                                                           \
        const ::pmc::verdict pmc_verdict = call;                                                   \
        if (pmc_verdict.skipped()) {                                                               \
            PMC_DETAIL_SKIP(pmc_verdict.message())                                                 \
        } else if (pmc_verdict) {                                                                  \
            PMC_DETAIL_CATCH(SUCCEED)(::pmc::detail::message_if_shown(pmc_verdict));               \
        } else {                                                                                   \
            PMC_DETAIL_CATCH(failure)(pmc_verdict.message());                                      \
        }                                                                                          \
    } while (false)

#define PMC_CHECK(...) PMC_DETAIL_ASSERT(FAIL_CHECK, ::pmc::check(__VA_ARGS__))
#define PMC_REQUIRE(...) PMC_DETAIL_ASSERT(FAIL, ::pmc::check(__VA_ARGS__))
#define PMC_CHECK_BASELINE(...) PMC_DETAIL_ASSERT(FAIL_CHECK, ::pmc::check_baseline(__VA_ARGS__))
