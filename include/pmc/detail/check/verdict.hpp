// What a check found.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/settings.hpp>

PMC_DETAIL_API_BEGIN

enum class outcome : std::uint8_t {
    pass,
    fail,       ///< a limit was exceeded, or the check itself is written wrongly
    unmeasured, ///< nothing failed, but something could not be judged here
};

constexpr const char* to_string(outcome value) noexcept {
    constexpr const char* names[] = {"pass", "fail", "unmeasured"};
    return names[static_cast<std::size_t>(value)];
}

PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

/// The lines of a verdict, and the worst outcome among them.
struct findings {
    pmc::outcome outcome = pmc::outcome::pass;
    std::string message;

    void note(std::initializer_list<piece> text) {
        if (!message.empty()) message.push_back('\n');
        append(message, text);
    }

    void add(pmc::outcome found, std::initializer_list<piece> text) {
        constexpr const char* labels[] = {"ok: ", "FAILED: ", "UNMEASURED: "};
        note({labels[static_cast<size_t>(found)]});
        append(message, text);
        if (outcome != pmc::outcome::fail && found != pmc::outcome::pass) outcome = found;
    }
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

class verdict {
public:
    explicit verdict(detail::findings found) : found_(std::move(found)) {
        if (found_.outcome != pmc::outcome::unmeasured) return;
        const std::string wanted = detail::setting("PMC_UNMEASURED");
        skipped_ = detail::same_name(wanted, "skip");
        if (skipped_)
            found_.note({"Skipped, as PMC_UNMEASURED=skip asks."});
        else if (wanted.empty() || detail::same_name(wanted, "fail"))
            found_.note({"What is unmeasured does not pass. PMC_UNMEASURED=skip makes it a skip."});
        else
            found_.note({"PMC_UNMEASURED is '", wanted, "', but it takes only skip or fail."});
    }

    pmc::outcome outcome() const noexcept { return found_.outcome; }

    /// True only for a pass.
    explicit operator bool() const noexcept { return found_.outcome == pmc::outcome::pass; }

    /// Whether the outcome is unmeasured and PMC_UNMEASURED=skip excuses that.
    bool skipped() const noexcept { return skipped_; }

    /// A line for each limit, with no newline at the end.
    const std::string& message() const noexcept { return found_.message; }

private:
    detail::findings found_;
    bool skipped_ = false;
};

PMC_DETAIL_API_END
