// Keeping pmc's own troubles from the program: errno, and allocations that fail.
#pragma once

#include <pmc/detail/base/platform.hpp>

#include <cerrno>
#include <new>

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

/// Runs `work`, and returns false if it ran out of memory. For work that pmc does unasked or for
/// another module, where no caller could catch the exception.
template <class Work>
bool runs_within_memory(const Work& work) noexcept {
#if PMC_DETAIL_HAS_EXCEPTIONS()
    try {
        work();
    } catch (const std::bad_alloc&) {
        return false;
    }
#else
    work();
#endif
    return true;
}

/// Tells the caller of a public function. Without exceptions it returns.
inline void fail_for_lack_of_memory() {
#if PMC_DETAIL_HAS_EXCEPTIONS()
    throw std::bad_alloc{};
#endif
}

PMC_DETAIL_END
