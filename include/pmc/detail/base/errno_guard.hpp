#pragma once

#include <pmc/detail/base/platform.hpp>

#include <cerrno>

PMC_DETAIL_BEGIN

/// Gives the host its errno back. Every entry point that may make a system call holds one.
class errno_guard {
public:
    errno_guard() noexcept = default;
    errno_guard(const errno_guard&) = delete;
    errno_guard& operator=(const errno_guard&) = delete;
    ~errno_guard() { errno = saved_; }

private:
    int saved_ = errno;
};

PMC_DETAIL_END
