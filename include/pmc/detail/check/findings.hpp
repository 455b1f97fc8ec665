// Builds a verdict line by line.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/verdict.hpp>

PMC_DETAIL_BEGIN

/// The lines of a verdict, and the worst outcome among them.
class findings {
public:
    [[nodiscard]] pmc::outcome outcome() const noexcept { return outcome_; }

    /// Adds a line that leaves the outcome as it is.
    void note(std::initializer_list<piece> text) {
        if (!message_.empty()) message_.push_back('\n');
        append(message_, text);
    }

    void add(pmc::outcome found, std::initializer_list<piece> text) {
        constexpr const char* labels[] = {"ok: ", "FAILED: ", "UNMEASURED: "};
        note({labels[static_cast<size_t>(found)]});
        append(message_, text);
        if (outcome_ != pmc::outcome::fail && found != pmc::outcome::pass) outcome_ = found;
    }

    [[nodiscard]] verdict finish() {
        const bool skipped = outcome_ == pmc::outcome::unmeasured && may_skip();
        return {outcome_, skipped, std::move(message_)};
    }

private:
    /// Reads PMC_UNMEASURED, and notes what it decided.
    bool may_skip() {
        const std::string_view wanted = setting_view("PMC_UNMEASURED");
        const bool skip = same_name(wanted, "skip");
        if (skip)
            note({"Skipped, as PMC_UNMEASURED=skip asks."});
        else if (wanted.empty() || same_name(wanted, "fail"))
            note({"What is unmeasured does not pass. PMC_UNMEASURED=skip makes it a skip."});
        else
            note({"PMC_UNMEASURED is '", wanted, "', but it takes only skip or fail."});
        return skip;
    }

    pmc::outcome outcome_ = pmc::outcome::pass;
    std::string message_;
};

PMC_DETAIL_END
