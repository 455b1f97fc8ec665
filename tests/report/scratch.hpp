// A fixture for tests that write reports.
#pragma once

#include "report/samples.hpp"

#include <pmc/detail/report/output/output.hpp>

#include <doctest/doctest.h>

#include <sys/resource.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>

namespace samples {

namespace files = std::filesystem;

inline std::string contents(const std::string& path) {
    std::ifstream file{path};
    return {std::istreambuf_iterator<char>{file}, {}};
}

/// Works in an empty directory, and gives each program under test a process of its own.
class scratch {
public:
    scratch() {
        REQUIRE(mkdtemp(directory_.data()) != nullptr);
        files::current_path(directory_);
    }
    ~scratch() {
        std::error_code ignored;
        files::current_path(origin_, ignored);
        files::remove_all(directory_, ignored);
    }

protected:
    /// Whether the program returned true. `out` and `err` then hold what it printed.
    template <class Program>
    bool run(Program program) {
        (void)std::fflush(nullptr);
        const pid_t child = fork();
        if (child == 0) {
            dup2(creat(".out", 0600), 1);
            dup2(creat(".err", 0600), 2);
            _exit(program() ? 0 : 1);
        }
        int status = 0;
        waitpid(child, &status, 0);
        REQUIRE(WIFEXITED(status));
        out = contents(".out");
        err = contents(".err");
        files::remove(".out");
        files::remove(".err");
        return WEXITSTATUS(status) == 0;
    }

    bool report_to(const char* destinations) {
        return run([&] { return pmc::write_report(sample, destinations); });
    }

    static std::set<std::string> file_names() {
        std::set<std::string> names;
        for (const auto& entry : files::directory_iterator{"."})
            names.insert(entry.path().filename().string());
        return names;
    }

    [[nodiscard]] std::string as(pmc::format kind, pmc::render_options options = {}) const {
        return pmc::render(sample, kind, options);
    }

    const pmc::profile sample = make_profile(service(false));
    std::string out;
    std::string err;

private:
    files::path origin_ = files::current_path();
    std::string directory_ = (files::temp_directory_path() / "pmc-report-XXXXXX").string();
};

} // namespace samples
