// The program's standard streams, and what a terminal behind one can show.
#pragma once

#include <pmc/detail/os/environment.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/ioctl.h>
#endif

PMC_DETAIL_BEGIN

/// Numbered as their descriptors are.
enum class stream : u8 { none = 0, output = 1, error = 2 };

/// In columns. 0 if the stream is not a terminal. It may change errno.
inline size_t terminal_width([[maybe_unused]] stream out) noexcept {
#if PMC_DETAIL_HAS_PERF()
    winsize size{};
    if (out != stream::none && ::ioctl(static_cast<int>(out), TIOCGWINSZ, &size) == 0)
        return size.ws_col == 0 ? 80 : size.ws_col;
#endif
    return 0;
}

inline bool wants_colour() noexcept {
    return environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
}

PMC_DETAIL_END
