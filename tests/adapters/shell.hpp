// Runs this program again through the shell, in a directory of its own, and judges what it does.
#pragma once

#include "support/loads.hpp"

#include <pmc/check.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace shell {

inline bool counts_in_software() {
    const pmc::count found = pmc::measure("estimated-cycles", [] {})["estimated-cycles"];
    if (!found.value()) std::printf("[skipped] PMC_GATE: %s\n", found.reason().c_str());
    return found.value().has_value();
}

inline std::string squeezed(std::string text) {
    const auto is_blank = [](char letter) { return letter == ' ' || letter == '\n'; };
    text.erase(std::remove_if(text.begin(), text.end(), is_blank), text.end());
    return text;
}

/// The value on the line that `start` begins. That starts with a line end.
inline double figure_in(const std::string& baseline, const std::string& start) {
    const std::size_t end = baseline.find('\n', baseline.find(start) + 1);
    return std::strtod(baseline.c_str() + baseline.rfind('|', end) + 1, nullptr);
}

class session {
public:
    using texts = std::vector<std::string>;

    session() {
        if (mkdtemp(directory_.data()) == nullptr) std::abort();
        set("PROGRAM=/proc/" + std::to_string(getpid()) + "/exe");
    }
    session(const session&) = delete;
    session& operator=(const session&) = delete;
    ~session() { output_of("rm -r " + directory_); }

    /// For all later commands.
    void set(const std::string& variables) { variables_ += ' ' + variables; }

    /// With stderr.
    std::string output_of(const std::string& command) {
        const std::string script =
            "cd " + directory_ + " && export" + variables_ + " && exec 2>&1 && " + command;
        std::FILE* pipe = popen(script.c_str(), "r");
        std::string text;
        for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) text += static_cast<char>(letter);
        status_ = pclose(pipe);
        return text;
    }

    void passes(const std::string& command, const texts& wanted = {}) {
        const std::string text = output_of(command);
        expect(status_ == 0, command + " passes:\n" + text);
        expect_in(text, wanted, {});
    }

    void fails(const std::string& command, const texts& wanted, const texts& unwanted = {}) {
        const std::string text = output_of(command);
        expect(WIFEXITED(status_) && WEXITSTATUS(status_) != 0 && WEXITSTATUS(status_) < 126,
               command + " fails:\n" + text);
        expect_in(text, wanted, unwanted);
    }

    void expect_in(const std::string& text, const texts& wanted, const texts& unwanted) {
        // Catch2 breaks long lines.
        const auto has = [&](const std::string& part) {
            return text.find(part) != text.npos ||
                   (part[0] != '\n' && squeezed(text).find(squeezed(part)) != text.npos);
        };
        std::string wrong;
        for (const std::string& part : wanted)
            if (!has(part)) wrong.append("it has '").append(part).append("'; ");
        for (const std::string& part : unwanted)
            if (has(part)) wrong.append("it lacks '").append(part).append("'; ");
        expect(wrong.empty(), wrong + '\n' + text);
    }

    void expect(bool holds, const std::string& claim) {
        if (holds) return;
        std::printf("WRONG: %s\n", claim.c_str());
        ++failures_;
    }

    [[nodiscard]] int failures() const { return failures_; }

private:
    std::string directory_ = "/tmp/pmc-gate-XXXXXX";
    std::string variables_;
    int status_ = 0;
    int failures_ = 0;
};

} // namespace shell
