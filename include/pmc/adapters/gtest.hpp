// PMC_CHECK, PMC_REQUIRE, PMC_CHECK_BASELINE and PMC_GATE for GoogleTest. The macros take the
// arguments of pmc::check and pmc::check_baseline, and report at the caller's line.
#pragma once

#include <pmc/check.hpp>
#include <pmc/detail/check/suite.hpp>
#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/check/suite.inl>
#endif

#include <gtest/gtest.h>

#include <set>

// GTEST_SKIP returns, and the lambda keeps that from ending the test.
// NOLINTBEGIN(bugprone-macro-parentheses): `failure` may be a return statement
#define PMC_DETAIL_ASSERT(failure, call)                                                           \
    do {                                                                                           \
        const ::pmc::verdict& pmc_verdict = call;                                                  \
        if (pmc_verdict.skipped()) {                                                               \
            [&] { GTEST_SKIP() << pmc_verdict.message(); }();                                      \
        } else if (!pmc_verdict) {                                                                 \
            failure << pmc_verdict.message();                                                      \
        }                                                                                          \
    } while (false)
// NOLINTEND(bugprone-macro-parentheses)

#define PMC_CHECK(...) PMC_DETAIL_ASSERT(ADD_FAILURE(), ::pmc::check(__VA_ARGS__))
#define PMC_REQUIRE(...) PMC_DETAIL_ASSERT(GTEST_FAIL(), ::pmc::check(__VA_ARGS__))
#define PMC_CHECK_BASELINE(...) PMC_DETAIL_ASSERT(ADD_FAILURE(), ::pmc::check_baseline(__VA_ARGS__))

PMC_DETAIL_BEGIN

PMC_DETAIL_EXPOSE(gtest_factory, ::testing::TestInfo::factory_);
PMC_DETAIL_EXPOSE(gtest_run, ::testing::Test::Run);

inline std::string gtest_name(const ::testing::TestInfo& info) {
    return std::string{info.test_suite_name()} + '.' + info.name();
}

/// Stands in for a test, and counts its SetUp(), body and TearDown(). A fixture's constructor
/// copies GoogleTest's flags, so what it costs depends on the command line.
class gated_gtest final : public ::testing::Test {
public:
    gated_gtest(const ::testing::TestInfo& info, ::testing::internal::TestFactoryBase& factory)
        : info_(info), test_(factory.CreateTest()) {}

private:
    void TestBody() override {
        const std::string name = gtest_name(info_);
        exported::gated_run gated{{name, &info_,
                                   "_ZN7testing8internal12AssertHelper _ZN7testing11ScopedTrace "
                                   "_ZN7testing4Test14RecordProperty"}};
        const auto body = [test = test_.get()] { (test->*exposed(gtest_run{}))(); };
        gated.run(subject_of(body));
        test_.reset(); // it may fail too, and it puts back the flags that the test changed
        if (HasFailure() || IsSkipped()) return;
        if (const std::optional<verdict> found = gated.judge())
            PMC_DETAIL_ASSERT(ADD_FAILURE_AT(info_.file(), info_.line()), *found);
    }

    const ::testing::TestInfo& info_;
    std::unique_ptr<::testing::Test> test_;
};

class gated_gtest_factory final : public ::testing::internal::TestFactoryBase {
public:
    gated_gtest_factory(const ::testing::TestInfo& info, TestFactoryBase* original)
        : info_(info), original_(original) {}

    ::testing::Test* CreateTest() override { return new gated_gtest{info_, *original_}; }

private:
    const ::testing::TestInfo& info_;
    std::unique_ptr<TestFactoryBase> original_;
};

class gtest_listener final : public ::testing::EmptyTestEventListener {
    void OnTestProgramStart(const ::testing::UnitTest& tests) override {
        if (tests.reportable_test_count() < tests.total_test_count())
            exported::note_partial_run(exported::partial_run::filtered);
        if (!is_gate_on_) return;
        for (int number = 0; number < tests.total_test_suite_count(); ++number) {
            const ::testing::TestSuite& suite = *tests.GetTestSuite(number);
            for (int at = 0; at < suite.total_test_count(); ++at) {
                const ::testing::TestInfo& info = *suite.GetTestInfo(at);
                const std::string name = gtest_name(info);
                exported::note_test(name);
                if (info.is_reportable() && !info.should_run()) exported::spare_test(name);
            }
        }
    }
    void OnTestPartResult(const ::testing::TestPartResult& result) override {
        if (result.failed()) exported::note_partial_run(exported::partial_run::failed);
    }
    void OnTestStart(const ::testing::TestInfo& info) override {
        if (!is_gate_on_) return;
        auto& factory =
            const_cast<::testing::internal::TestFactoryBase*&>(info.*exposed(gtest_factory{}));
        if (gated_.insert(&info).second) factory = new gated_gtest_factory{info, factory};
    }
    /// A fixture's constructor, or its suite's set-up, can skip a test before the gate sees it.
    void OnTestEnd(const ::testing::TestInfo& info) override {
        if (is_gate_on_ && info.result()->Skipped()) exported::spare_test(gtest_name(info));
    }

    bool is_gate_on_ = exported::is_gate_on();
    std::set<const void*> gated_;
};

inline const bool gates_gtest = [] {
    ::testing::UnitTest::GetInstance()->listeners().Append(new gtest_listener);
    return true;
}();

PMC_DETAIL_END
