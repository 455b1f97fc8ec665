// What the adapters need of pmc in order to gate every test, as PMC_GATE asks. It does not depend
// on any test framework.
#pragma once

#include <pmc/detail/check/build_description.hpp>
#include <pmc/detail/check/measure/loop_meter.hpp>
#include <pmc/measure.hpp>
#include <pmc/verdict.hpp>

#include <atomic>
#include <map>

PMC_DETAIL_BEGIN
struct gated_check;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

namespace exported {

PMC_DETAIL_API bool is_gate_on() noexcept;

/// For the tests whose names match. Without a choice of threads, they are not gated. Returns true.
PMC_DETAIL_API bool set_gate_rule(const char* pattern, std::optional<threads> chosen);

enum class partial_run : unsigned char { filtered, gate_filtered, failed };

/// Keeps PMC_BASELINE_UPDATE=prune from deleting the entries of checks that were not reached.
PMC_DETAIL_API void note_partial_run(partial_run cause) noexcept;

/// For each of the program's tests, whether or not it runs. If PMC_GATE_FILTER chooses none of
/// them, there is a warning at exit.
PMC_DETAIL_API void note_test(const std::string& name);

/// Keeps pruning from the entries of a test that is disabled or was skipped.
PMC_DETAIL_API void spare_test(const std::string& name) noexcept;

/// Whether the command line has `-NAME=` or `--NAME=` for one of these names, between spaces.
PMC_DETAIL_API bool has_option(const char* names);

struct gated_test {
    std::string_view name;
    const void* identity; // the same when a test is repeated
    /// How the symbols start, between spaces, of the framework's functions that report.
    const char* reporting;
    const char* build = PMC_DETAIL_BUILD();
    std::optional<pmc::threads> threads = std::nullopt; // unless a rule chooses them
};

/// One run of a test. It only runs the test if the gate is off or leaves that test out.
class gated_run {
public:
    PMC_DETAIL_API explicit gated_run(const gated_test& test);
    PMC_DETAIL_API ~gated_run();

    PMC_DETAIL_API void run(const subject& body);

    /// As run(), but it counts only the loops of pmc::counted, and per iteration.
    PMC_DETAIL_API void run_benchmark(const subject& body);

    /// Call it unless the test failed or was skipped. `part` is added to the test's name.
    [[nodiscard]] PMC_DETAIL_API std::optional<verdict> judge(std::string_view part = {});

    /// What a benchmark's loops counted.
    [[nodiscard]] PMC_DETAIL_API std::vector<loop_counter> counters() const;

private:
    std::unique_ptr<detail::gated_check> check_; // null if the test is not gated
};

} // namespace exported

PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

/// doctest and Catch2 run a test once for each innermost section, and Catch2 for each generated
/// value. Each such pass has entries of its own, so that a filter on sections changes no figure.
class test_passes {
public:
    void begin_test() { earlier_passes_.clear(); }
    void enter_section(std::string_view name) { sections_.append(1, '/').append(name); }

    /// For a failure or a skip, from any thread.
    void give_up() noexcept { has_given_up_ = true; }
    [[nodiscard]] bool has_given_up() const noexcept { return has_given_up_; }

    template <class Body>
    std::optional<verdict> run(const exported::gated_test& test, Body body) {
        has_given_up_ = false;
        sections_.clear();
        sections_.reserve(1000); // or what a test allocates would depend on the tests before it
        exported::gated_run gated{test};
        gated.run(subject_of(body));
        const unsigned number = ++earlier_passes_[sections_];
        if (has_given_up_) return std::nullopt;
        return gated.judge(number == 1 ? sections_ : sections_ + " #" + std::to_string(number));
    }

private:
    std::string sections_;
    std::map<std::string, unsigned> earlier_passes_;
    std::atomic<bool> has_given_up_{false};
};

/// No framework lets others wrap a test, so the adapters reach a few private members. An explicit
/// instantiation may name those, and this hands one on as `exposed(Tag{})`.
template <class Tag, auto Member>
struct exposure {
    friend auto exposed(Tag) noexcept { return Member; }
};

PMC_DETAIL_END

// NOLINTBEGIN(bugprone-macro-parentheses): brackets would make it no pointer to a member
#define PMC_DETAIL_EXPOSE(tag, member)                                                             \
    struct tag {                                                                                   \
        friend auto exposed(tag) noexcept;                                                         \
    };                                                                                             \
    template struct exposure<tag, &member>
// NOLINTEND(bugprone-macro-parentheses)

#define PMC_DETAIL_GATE_RULE_AT(line, pattern, chosen)                                             \
    [[maybe_unused]] static const bool pmc_gate_rule_##line =                                      \
        ::pmc::exported::set_gate_rule(pattern, chosen)
#define PMC_DETAIL_GATE_RULE(line, pattern, chosen) PMC_DETAIL_GATE_RULE_AT(line, pattern, chosen)

/// Outside any function: PMC_GATE leaves out the tests whose names match, as in "Server.*".
#define PMC_GATE_OFF(pattern) PMC_DETAIL_GATE_RULE(__LINE__, pattern, ::std::nullopt)

/// Outside any function: PMC_GATE counts these threads, such as pmc::threads::all, in those tests.
#define PMC_GATE_THREADS(pattern, chosen) PMC_DETAIL_GATE_RULE(__LINE__, pattern, chosen)
