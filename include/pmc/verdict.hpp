// What a check found. Programs include <pmc/check.hpp> for it.
#pragma once

#include <pmc/detail/base/platform.hpp>

#include <cstdint>
#include <string>
#include <utility>

PMC_DETAIL_BEGIN
class findings;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

enum class outcome : std::uint8_t {
    pass,       ///< every limit holds, on exact counts
    fail,       ///< a limit was exceeded, or the check itself is written wrongly
    unmeasured, ///< nothing failed, but something could not be judged here
};

/// "pass", "fail" or "unmeasured".
constexpr const char* to_string(outcome value) noexcept {
    constexpr const char* names[] = {"pass", "fail", "unmeasured"};
    return names[static_cast<std::size_t>(value)];
}

/// What check(), check_baseline() and check_scopes() return.
class verdict {
public:
    pmc::outcome outcome() const noexcept { return outcome_; }

    /// True only for a pass.
    explicit operator bool() const noexcept { return outcome_ == pmc::outcome::pass; }

    /// Whether the outcome is unmeasured and PMC_UNMEASURED=skip excuses that.
    bool skipped() const noexcept { return skipped_; }

    /// A line for each limit, and then what helps to understand them. No newline ends it.
    const std::string& message() const noexcept { return message_; }

private:
    friend class detail::findings;
    verdict(pmc::outcome found, bool skipped, std::string message) noexcept
        : outcome_(found), skipped_(skipped), message_(std::move(message)) {}

    pmc::outcome outcome_;
    bool skipped_;
    std::string message_;
};

PMC_DETAIL_API_END
