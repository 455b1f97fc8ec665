// PMC_CHECK, PMC_REQUIRE, PMC_CHECK_BASELINE and PMC_GATE for Catch2 2 and 3. The macros take the
// arguments of pmc::check and pmc::check_baseline, and report at the caller's line.
#pragma once

#include <pmc/check.hpp>
#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/suite.hpp>
#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/check/suite.inl>
#endif

// With several versions installed, include yours first.
#if !defined(TEST_CASE) && !defined(CATCH_TEST_CASE)
#if __has_include(<catch_amalgamated.hpp>)
#include <catch_amalgamated.hpp>
#elif __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif
#endif

#if defined(CATCH_TEST_MACROS_HPP_INCLUDED) && !defined(CATCH_AMALGAMATED_HPP_INCLUDED)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_version_macros.hpp>
#include <catch2/interfaces/catch_interfaces_config.hpp>
#include <catch2/interfaces/catch_interfaces_registry_hub.hpp>
#include <catch2/interfaces/catch_interfaces_testcase.hpp>
#include <catch2/internal/catch_context.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#endif

#include <cstdio>
#include <cstdlib>

#if defined(CATCH_TEST_MACROS_HPP_INCLUDED)
#define PMC_DETAIL_CATCH_VERSION() (100 * CATCH_VERSION_MAJOR + CATCH_VERSION_MINOR)
#else
#define PMC_DETAIL_CATCH_VERSION() 200
#endif

#ifdef CATCH_CONFIG_PREFIX_ALL
#define PMC_DETAIL_CATCH(name) CATCH_##name
#else
#define PMC_DETAIL_CATCH(name) name
#endif

// A skip is a warning here, and marks the test only when that has ended: SKIP would end it, and
// the JUnit reporter would show a later failure as a skip.
#define PMC_DETAIL_ASSERT(failure, call)                                                           \
    do {                                                                                           \
        ::pmc::detail::note_filters_without_listener();                                            \
        const ::pmc::verdict pmc_verdict = call;                                                   \
        if (pmc_verdict.skipped()) {                                                               \
            ::pmc::detail::catch_state::get().has_skipped_check = true;                            \
            PMC_DETAIL_CATCH(WARN)(pmc_verdict.message());                                         \
        } else if (pmc_verdict) {                                                                  \
            PMC_DETAIL_CATCH(SUCCEED)(::pmc::detail::message_if_shown(pmc_verdict));               \
        } else {                                                                                   \
            PMC_DETAIL_CATCH(failure)(pmc_verdict.message());                                      \
        }                                                                                          \
    } while (false)

#define PMC_CHECK(...) PMC_DETAIL_ASSERT(FAIL_CHECK, ::pmc::check(__VA_ARGS__))
#define PMC_REQUIRE(...) PMC_DETAIL_ASSERT(FAIL, ::pmc::check(__VA_ARGS__))
#define PMC_CHECK_BASELINE(...) PMC_DETAIL_ASSERT(FAIL_CHECK, ::pmc::check_baseline(__VA_ARGS__))

#if PMC_DETAIL_CATCH_VERSION() < 300 && !defined(CATCH_CONFIG_ENABLE_BENCHMARKING) &&              \
    PMC_DETAIL_HAS_PERF()
// Null unless Catch2 was compiled with benchmarking, which changes the layout of IResultCapture.
namespace Catch::Benchmark::Detail {
[[gnu::weak]] double normal_cdf(double);
}
#define PMC_DETAIL_CATCH_DIFFERS() (&::Catch::Benchmark::Detail::normal_cdf != nullptr)
#else
#define PMC_DETAIL_CATCH_DIFFERS() false
#endif

PMC_DETAIL_BEGIN

/// Catch2 copies the message of a pass even if it will not show it. Recording and comparing have
/// different messages, which would leave different heaps to the checks that follow. Under PMC_GATE
/// the copy would count as the test's.
inline const char* message_if_shown(const verdict& passed) {
    static const bool is_gated = exported::is_gate_on();
    const bool shown =
        !is_gated && ::Catch::getCurrentContext().getConfig()->includeSuccessfulResults();
    return shown ? passed.message().c_str() : "";
}

template <class Config>
auto filters_sections(const Config& config, int) -> decltype(config.getPathFilters().empty()) {
    return !config.getPathFilters().empty();
}
template <class Config>
bool filters_sections(const Config& config, long) { // in older versions
    return !config.getSectionsToRun().empty();
}

inline void note_catch_filters(const ::Catch::IConfig& config) {
    bool is_partial = config.hasTestFilters() || filters_sections(config, 0);
#if PMC_DETAIL_CATCH_VERSION() >= 300
    is_partial = is_partial || config.shardCount() > 1;
#endif
    if (is_partial) exported::note_partial_run(exported::partial_run::filtered);
}

/// Catch2 2 has a listener only under PMC_GATE.
inline void note_filters_without_listener() {
    static const bool has_listener = PMC_DETAIL_CATCH_VERSION() >= 300 || exported::is_gate_on();
    if (!has_listener) note_catch_filters(*::Catch::getCurrentContext().getConfig());
}

struct catch_state {
    test_passes passes;
    const void* last_test = nullptr;
    bool has_skipped_check = false;
    std::map<const void*, std::shared_ptr<::Catch::ITestInvoker>> invokers; // pmc's own

    static catch_state& get() {
        static catch_state state;
        return state;
    }
};

#if PMC_DETAIL_CATCH_VERSION() >= 300
using catch_test = ::Catch::TestCaseHandle;
#else
using catch_test = ::Catch::TestCase;
PMC_DETAIL_EXPOSE(catch_test_invoker, ::Catch::TestCase::test);
#endif

inline std::string catch_name(const ::Catch::TestCaseInfo& info) {
    std::string name{info.className};
    return name.append(name.empty() ? "" : "/").append(info.name);
}

/// Stands in for a test's function.
class catch_invoker final : public ::Catch::ITestInvoker {
public:
    explicit catch_invoker(catch_test test) : test_(std::move(test)) {}

#if PMC_DETAIL_CATCH_VERSION() >= 307
    void prepareTestCase() override { test_.prepareTestCase(); }
    void tearDownTestCase() override { test_.tearDownTestCase(); }
#endif

    void invoke() const override {
        constexpr const char* reporting =
            "_ZN5Catch16AssertionHandler _ZN5Catch10RunContext _ZN5Catch7Section "
            "_ZN5Catch11SectionInfo _ZN5Catch13ScopedMessage _ZN5Catch14MessageBuilder "
            "_ZN5Catch8Capturer _ZN5Catch20ReusableStringStream _ZNK5Catch20ReusableStringStream "
            "_ZN5Catch10Generators23acquireGeneratorTracker "
            "_ZN5Catch10Generators22createGeneratorTracker _ZN5Catch10Generators8generate "
            "_ZN5Catch10Generators14makeGenerators";
        catch_state& state = catch_state::get();
        if (std::exchange(state.last_test, this) != this) state.passes.begin_test();
        state.has_skipped_check = false;
        const std::string name = catch_name(test_.getTestCaseInfo());
        const std::optional<verdict> found =
            state.passes.run({name, this, reporting}, [this] { test_.invoke(); });
        if (found && !*found)
            report(found->skipped() ? ::Catch::ResultWas::Warning
                                    : ::Catch::ResultWas::ExplicitFailure,
                   found->message());
#if PMC_DETAIL_CATCH_VERSION() >= 303 && !defined(CATCH_CONFIG_DISABLE_EXCEPTIONS)
        if ((state.has_skipped_check || (found && found->skipped())) &&
            !state.passes.has_given_up())
            report(::Catch::ResultWas::ExplicitSkip, "a check was unmeasured");
#endif
    }

private:
    void report(::Catch::ResultWas::OfType result, const std::string& message) const {
        ::Catch::AssertionHandler handler{"PMC_GATE",
                                          test_.getTestCaseInfo().lineInfo,
                                          {},
                                          ::Catch::ResultDisposition::ContinueOnFailure};
        handler.handleMessage(result, std::string{message});
        handler.complete();
    }

    catch_test test_;
};

/// Call it when a run starts. The run takes its tests from the list that this changes.
inline void wrap_catch_tests(const ::Catch::IConfig& config) {
    note_catch_filters(config);
    catch_state::get().last_test = nullptr;
    for (const catch_test& listed :
         ::Catch::getRegistryHub().getTestCaseRegistry().getAllTestsSorted(config)) {
        auto& test = const_cast<catch_test&>(listed);
        const std::string name = catch_name(test.getTestCaseInfo());
        exported::note_test(name);
        if (test.getTestCaseInfo().isHidden()) exported::spare_test(name);
#if PMC_DETAIL_CATCH_VERSION() >= 300
        auto& info = const_cast<::Catch::TestCaseInfo&>(test.getTestCaseInfo());
        std::shared_ptr<::Catch::ITestInvoker>& invoker = catch_state::get().invokers[&info];
        if (!invoker) invoker = make_hidden_shared<catch_invoker>(test);
        test = {&info, invoker.get()};
#else
        std::shared_ptr<::Catch::ITestInvoker>& invoker = test.*exposed(catch_test_invoker{});
        if (catch_state::get().invokers.count(invoker.get()) != 0) continue; // by an earlier run
        invoker = make_hidden_shared<catch_invoker>(test);
        catch_state::get().invokers[invoker.get()] = invoker;
#endif
    }
}

#if PMC_DETAIL_CATCH_VERSION() >= 300
class catch_listener final : public ::Catch::EventListenerBase {
public:
    using EventListenerBase::EventListenerBase;

    static std::string getDescription() { return "Applies PMC_GATE and PMC_UNMEASURED"; }

private:
    void testRunStarting(const ::Catch::TestRunInfo&) override { wrap_catch_tests(*m_config); }
    void testRunEnded(const ::Catch::TestRunStats& run) override {
        if (run.totals.testCases.failed != 0)
            exported::note_partial_run(exported::partial_run::failed);
    }
    void sectionStarting(const ::Catch::SectionInfo& section) override {
        catch_state::get().passes.enter_section(section.name);
    }
    void assertionEnded(const ::Catch::AssertionStats& ended) override {
        if (!ended.assertionResult.isOk()) catch_state::get().passes.give_up();
    }
};

inline const ::Catch::ListenerRegistrar<catch_listener> gates_catch{"pmc"};
#else
/// Catch2 2 declares its listeners only in a file that asks for them before it includes Catch2. So
/// this stands between the tests and the run, and listens there.
class catch_listener final : public ::Catch::IResultCapture {
public:
    IResultCapture* run = nullptr;

private:
    using info = const ::Catch::AssertionInfo&;
    using reaction = ::Catch::AssertionReaction&;
    using end_info = const ::Catch::SectionEndInfo&;
    using text = const std::string&;
    using result_type = ::Catch::ResultWas::OfType;

    bool sectionStarted(const ::Catch::SectionInfo& section, ::Catch::Counts& counts) override {
        const bool is_entered = run->sectionStarted(section, counts);
        if (is_entered) catch_state::get().passes.enter_section(section.name);
        return is_entered;
    }

    void note_result() const {
        if (run->lastAssertionPassed()) return;
        catch_state::get().passes.give_up();
        exported::note_partial_run(exported::partial_run::failed);
    }

    void handleExpr(info where, const ::Catch::ITransientExpression& what, reaction next) override {
        run->handleExpr(where, what, next);
        note_result();
    }
    void handleMessage(info where, result_type type, const ::Catch::StringRef& message,
                       reaction next) override {
        run->handleMessage(where, type, message, next);
        note_result();
    }
    void handleUnexpectedExceptionNotThrown(info where, reaction next) override {
        run->handleUnexpectedExceptionNotThrown(where, next);
        note_result();
    }
    void handleUnexpectedInflightException(info where, text message, reaction next) override {
        run->handleUnexpectedInflightException(where, message, next);
        note_result();
    }
    void handleIncomplete(info where) override {
        run->handleIncomplete(where);
        note_result();
    }
    void handleNonExpr(info where, result_type type, reaction next) override {
        run->handleNonExpr(where, type, next);
        note_result();
    }

    // The rest is only passed on.
    void sectionEnded(end_info end) override { run->sectionEnded(end); }
    void sectionEndedEarly(end_info end) override { run->sectionEndedEarly(end); }
    ::Catch::IGeneratorTracker&
    acquireGeneratorTracker(::Catch::StringRef name, const ::Catch::SourceLineInfo& line) override {
        return run->acquireGeneratorTracker(name, line);
    }
#if defined(CATCH_CONFIG_ENABLE_BENCHMARKING)
    void benchmarkPreparing(text name) override { run->benchmarkPreparing(name); }
    void benchmarkStarting(const ::Catch::BenchmarkInfo& start) override {
        run->benchmarkStarting(start);
    }
    void benchmarkEnded(const ::Catch::BenchmarkStats<>& end) override { run->benchmarkEnded(end); }
    void benchmarkFailed(text error) override { run->benchmarkFailed(error); }
#endif
    void pushScopedMessage(const ::Catch::MessageInfo& note) override {
        run->pushScopedMessage(note);
    }
    void popScopedMessage(const ::Catch::MessageInfo& note) override {
        run->popScopedMessage(note);
    }
    void emplaceUnscopedMessage(const ::Catch::MessageBuilder& note) override {
        run->emplaceUnscopedMessage(note);
    }
    void handleFatalErrorCondition(::Catch::StringRef error) override {
        run->handleFatalErrorCondition(error);
    }
    bool lastAssertionPassed() override { return run->lastAssertionPassed(); }
    void assertionPassed() override { run->assertionPassed(); }
    [[nodiscard]] std::string getCurrentTestName() const override {
        return run->getCurrentTestName();
    }
    [[nodiscard]] const ::Catch::AssertionResult* getLastResult() const override {
        return run->getLastResult();
    }
    void exceptionEarlyReported() override { run->exceptionEarlyReported(); }
};

/// In place of Catch2's own, to which a run introduces itself when it starts.
class catch_context final : public ::Catch::IMutableContext {
    ::Catch::IResultCapture* getResultCapture() override {
        return listener_.run == nullptr ? nullptr : &listener_;
    }
    void setResultCapture(::Catch::IResultCapture* run) override {
        listener_.run = run;
        wrap_catch_tests(*config_);
    }
    ::Catch::IRunner* getRunner() override { return runner_; }
    void setRunner(::Catch::IRunner* runner) override { runner_ = runner; }
    [[nodiscard]] const ::Catch::IConfigPtr& getConfig() const override { return config_; }
    void setConfig(const ::Catch::IConfigPtr& config) override { config_ = config; }

    catch_listener listener_;
    ::Catch::IRunner* runner_ = nullptr;
    ::Catch::IConfigPtr config_;
};

PMC_DETAIL_EXPOSE(current_catch_context, ::Catch::IMutableContext::currentContext);

inline const bool gates_catch = [] {
    if (!exported::is_gate_on()) return false;
    if (PMC_DETAIL_CATCH_DIFFERS()) {
        (void)std::fputs("pmc: for PMC_GATE, define CATCH_CONFIG_ENABLE_BENCHMARKING in the files "
                         "that include <pmc/adapters/catch2.hpp> too.\n",
                         stderr);
        std::_Exit(EXIT_FAILURE);
    }
    delete std::exchange(*exposed(current_catch_context{}), new catch_context);
    return true;
}();
#endif

PMC_DETAIL_END
