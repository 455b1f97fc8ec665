// What the tests of checks share.
#pragma once

#include "support/loads.hpp"
#include "support/machine.hpp"

#include <pmc/check.hpp>

#include <doctest/doctest.h>

#include <dirent.h>
#include <sys/wait.h>

#include <fstream>
#include <sstream>
#include <string>

namespace helpers {

#if defined(__x86_64__) || defined(__aarch64__)
/// Counting in software is slow under emulation, so most boots leave its cases out.
inline const bool can_step = std::getenv("PMC_TEST_PMU_ONLY") == nullptr;
#else
inline constexpr bool can_step = false;
#endif

inline bool steps() { return can_step && !support::has_pmu(); }
inline bool counts_exactly() { return steps() || support::has_exact_pmu(); }
/// Exactly, or but for what interrupts add.
inline bool counts_truly() { return steps() || support::has_true_pmu(); }

/// Where interrupts add to a count, the least of a few short runs is exact all the same.
inline pmc::measure_options without_interrupts() {
    pmc::measure_options options;
    if (!counts_exactly()) options.repeats = 10;
    return options;
}

/// A sanitizer adds instructions and page faults to the code under test, and may delay signals.
#if defined(__has_feature)
inline constexpr bool sanitized =
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// Sets a variable until the end of the block.
class variable {
public:
    variable(const char* name, const std::string& value) : name_(name) {
        setenv(name, value.c_str(), 1);
    }
    variable(const variable&) = delete;
    variable& operator=(const variable&) = delete;
    ~variable() { unsetenv(name_); }

private:
    const char* name_;
};

inline std::string read_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return text.str();
}

/// A directory of its own, and PMC_BASELINE naming a file in it.
class scratch_baseline {
public:
    scratch_baseline() = default;
    scratch_baseline(const scratch_baseline&) = delete;
    scratch_baseline& operator=(const scratch_baseline&) = delete;
    ~scratch_baseline() {
        DIR* listing = opendir(directory.c_str());
        while (const dirent* entry = readdir(listing)) unlinkat(dirfd(listing), entry->d_name, 0);
        closedir(listing);
        rmdir(directory.c_str());
    }

    [[nodiscard]] std::string text() const { return read_file(path); }
    void write(const std::string& text) const { std::ofstream{path} << text; }

    const std::string directory = make_directory();
    const std::string path = directory + "/baseline.txt";

private:
    static std::string make_directory() {
        std::string name = "/tmp/pmc-check-XXXXXX";
        REQUIRE(mkdtemp(name.data()) != nullptr);
        return name;
    }
    variable setting_{"PMC_BASELINE", path};
};

/// Starts a process that exits with what `work` returns.
template <class Work>
pid_t start_child(const Work& work) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) _exit(work());
    return child;
}

/// The exit code, or 128 plus the signal.
inline int wait_for(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/// What `work` writes to stderr.
template <class Work>
std::string errors_of(const Work& work) {
    std::FILE* errors = std::tmpfile();
    const int original = dup(STDERR_FILENO);
    dup2(fileno(errors), STDERR_FILENO);
    work();
    dup2(original, STDERR_FILENO);
    close(original);
    std::string text(4096, '\0');
    std::rewind(errors);
    text.resize(std::fread(text.data(), 1, text.size(), errors));
    std::fclose(errors);
    return text;
}

/// Runs a check with PMC_BASELINE_UPDATE set.
template <class Check>
auto recording(const Check& check) {
    const variable update{"PMC_BASELINE_UPDATE", "1"};
    return check();
}

} // namespace helpers

#define CHECK_OMITS(text, part)                                                                    \
    [&](const std::string& whole) { CHECK_MESSAGE(whole.find(part) == whole.npos, whole); }(text)

#define CHECK_MENTIONS(text, part)                                                                 \
    [&](const std::string& whole) { CHECK_MESSAGE(whole.find(part) != whole.npos, whole); }(text)
