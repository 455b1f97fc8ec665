// Builds a verdict line by line.
#pragma once

#include <pmc/detail/check/scratch.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/spelling.hpp>
#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/os/replace_file.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/verdict.hpp>

#include <cstdio>

PMC_DETAIL_BEGIN

inline void print_remark(const scratch_string& text) {
    const write_guard keep_host_safe;
    (void)std::fprintf(stderr, "pmc: %s.\n", text.c_str());
}

inline void print_warning(const scratch_string& text) {
    print_remark(scratch_concat({"warning: ", text}));
}

/// Once, and only if the scopes' runtime has not done so.
inline void warn_of_misspelt_variables() {
    static bool has_looked = false;
    if (exchange(has_looked, true) || load_acquire(this_process().scopes) != nullptr) return;
    const write_guard keep_host_safe;
    (void)std::fputs(explain_misspelt_variables().c_str(), stderr);
}

/// The lines of a verdict, and the worst outcome among them.
class findings {
public:
    [[nodiscard]] pmc::outcome outcome() const noexcept { return outcome_; }

    /// Adds a line that leaves the outcome as it is.
    void note(std::initializer_list<piece> text) {
        if (!message_.empty()) message_.push_back('\n');
        append(message_, text);
    }

    /// As note(), for advice that several limits may call for.
    void note_once(std::initializer_list<piece> text) {
        if (message_.find(scratch_concat(text)) == scratch_string::npos) note(text);
    }

    /// A note that also goes to stderr, since nobody prints the message of a check that passed.
    void warn(std::initializer_list<piece> text) {
        const scratch_string warning = scratch_concat(text);
        note({"warning: ", warning, '.'});
        print_warning(warning);
    }

    /// Says why an exact count of this event may still mislead, if it may.
    void remark_on_count(const event& counted, bool never_moved) {
        if (never_moved &&
            message_.find(scratch_concat({counted.name, " is 0, but"})) == scratch_string::npos)
            warn({counted.name, " is 0, but ", never_moved_remark});
        if (counted.kind == event_kind::hardware && runs_under_valgrind())
            note_once({"Note: ", valgrind_remark, '.'});
    }

    void add(pmc::outcome found, std::initializer_list<piece> text) {
        constexpr const char* labels[] = {"ok: ", "FAILED: ", "UNMEASURED: "};
        note({labels[static_cast<size_t>(found)]});
        append(message_, text);
        if (outcome_ != pmc::outcome::fail && found != pmc::outcome::pass) outcome_ = found;
    }

    /// PMC_UNMEASURED=skip excuses what the machine lacks, and not what the program did.
    void forbid_skipping() noexcept { is_excusable_ = false; }
    [[nodiscard]] bool may_be_skipped() const noexcept { return is_excusable_; }

    /// For every count that is judged.
    void note_missing(const count& judged) noexcept {
        if (data_of(judged).cause != missing_cause::machine) forbid_skipping();
    }

    [[nodiscard]] verdict finish() {
        warn_of_misspelt_variables();
        const bool skipped = outcome_ == pmc::outcome::unmeasured && is_asked_to_skip();
        // The same allocation whatever the text, within reason: see scratch.hpp.
        std::string message;
        message.reserve(4000);
        message.append(message_.data(), message_.size());
        return {outcome_, skipped, std::move(message)};
    }

private:
    /// Reads PMC_UNMEASURED, and notes what it decided.
    bool is_asked_to_skip() {
        const std::string_view wanted = unquote(setting_view("PMC_UNMEASURED"));
        const bool skip = same_name(wanted, "skip");
        if (!is_excusable_) {
            if (skip) note({"PMC_UNMEASURED=skip does not excuse what the callable did."});
            return false;
        }
        if (skip)
            note({"Skipped, as PMC_UNMEASURED=skip asks."});
        else if (wanted.empty() || same_name(wanted, "fail"))
            note({"What is unmeasured does not pass. PMC_UNMEASURED=skip makes it a skip."});
        else
            note({"PMC_UNMEASURED is '", wanted, "', but it takes only skip or fail."});
        return skip;
    }

    pmc::outcome outcome_ = pmc::outcome::pass;
    bool is_excusable_ = true;
    scratch_string message_;
};

PMC_DETAIL_END
