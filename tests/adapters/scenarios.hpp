// What every test-framework adapter must do. Include the adapter first. The framework runs once
// for each scenario, in a child, and is judged by its exit code and its own report.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace scenarios {

inline void next_line_reports(int line) { std::printf("[expected at %d]\n", line + 1); }
inline void went_on() { std::puts("[went on]"); }

inline void passes() {
    int first = 0;
    int second = 0;
    pmc::measure_options twice;
    twice.repeats = 2;
    PMC_CHECK("page-faults < 1M", [&first, &second] { ++first, ++second; });
    PMC_REQUIRE(
        "page-faults < 1M", [&] { ++second; }, twice);
    if (first == 1 && second == 3) went_on();
}

inline void check_fails() {
    next_line_reports(__LINE__);
    PMC_CHECK("page-faults > 1M", [] {});
    went_on();
}

inline void require_fails() {
    next_line_reports(__LINE__);
    PMC_REQUIRE("page-faults > 1M", [] {});
    went_on();
}

inline void has_no_baseline() {
    unsetenv("PMC_BASELINE");
    unsetenv("PMC_BASELINE_UPDATE");
    next_line_reports(__LINE__);
    PMC_CHECK_BASELINE("name", "page-faults +1", [] {});
    went_on();
}

inline void skips() {
    setenv("PMC_UNMEASURED", "skip", 1);
    next_line_reports(__LINE__);
    PMC_REQUIRE("no_such_pmu/event=1/ < 1", [] {});
    went_on();
}

inline void fails_after_a_skip() {
    setenv("PMC_UNMEASURED", "skip", 1);
    PMC_CHECK("no_such_pmu/event=1/ < 1", [] {});
    check_fails();
}

struct scenario {
    void (*body)();
    bool succeeds;
    bool goes_on;
    const char* report; // null if there is none
};

inline constexpr scenario all[] = {{passes, true, true, nullptr},
                                   {check_fails, false, true, "FAILED: page-faults > 1M"},
                                   {require_fails, false, false, "FAILED: page-faults > 1M"},
                                   {has_no_baseline, false, true, "UNMEASURED: name"},
                                   {skips, true, true, "PMC_UNMEASURED=skip asks"},
                                   {fails_after_a_skip, false, true, "FAILED: page-faults > 1M"}};

/// The body of the program's test `scenario`.
inline void (*current)() = [] {};

/// What the framework says of a test that it has skipped, if it can skip one that has begun.
inline const char* skip_summary = "";

/// Returns what the child printed.
inline std::string run_in_child(int (*run_framework)(), int& status) {
    std::FILE* output = std::tmpfile();
    std::fflush(nullptr);
    if (fork() == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        unsetenv("PMC_UNMEASURED");
        std::exit(run_framework());
    }
    wait(&status);
    std::rewind(output);
    std::string text;
    for (int letter = 0; (letter = std::fgetc(output)) != EOF;) text += static_cast<char>(letter);
    std::fclose(output);
    return text;
}

inline int run_all(int (*run_framework)()) {
    int wrong = 0;
    for (const scenario& expected : all) {
        current = expected.body;
        int status = 0;
        const std::string text = run_in_child(run_framework, status);
        const auto has = [&](const std::string& part) { return text.find(part) != text.npos; };
        bool right = WIFEXITED(status) && (WEXITSTATUS(status) == 0) == expected.succeeds &&
                     has("[went on]") == expected.goes_on;
        if (expected.report != nullptr) {
            const int line = std::atoi(text.c_str() + text.find("[expected at ") + 13);
            right = right && has(expected.report) && has("scenarios.hpp:" + std::to_string(line));
        }
        if (expected.body == skips) right = right && has(skip_summary);
        if (right) continue;
        std::printf("scenario %td went wrong, with status %d:\n%s\n", &expected - all, status,
                    text.c_str());
        ++wrong;
    }
    return wrong;
}

} // namespace scenarios
