// The two ways to learn that there are samples to drain: polling, and a signal.
#pragma once

#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/os/threads.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/epoll.h>
#endif

PMC_DETAIL_BEGIN

// A wakeup set is one descriptor that becomes readable when any perf descriptor in it does.

#if PMC_DETAIL_HAS_PERF()
/// Returns the set's descriptor, or -errno.
inline int open_wakeup_set() noexcept {
    const errno_guard keep_errno;
    const int set = ::epoll_create1(EPOLL_CLOEXEC);
    return set < 0 ? -errno : move_to_high_number(set);
}

/// Returns 0 or an errno. Map the descriptor first: until then it looks as if its thread had ended.
inline int add_to_wakeup_set(int set, int descriptor, size_t key) noexcept {
    const errno_guard keep_errno;
    epoll_event wanted{};
    wanted.events = EPOLLIN | EPOLLET; // by level, one ended thread would keep the set readable
    wanted.data.u32 = static_cast<u32>(key);
    return ::epoll_ctl(set, EPOLL_CTL_ADD, descriptor, &wanted) < 0 ? errno : 0;
}

/// Empties the set without waiting, and passes on the key of each descriptor whose thread ended.
template <class Ended>
void clear_wakeups(int set, Ended ended) noexcept {
    constexpr long batch = 32;
    const errno_guard keep_errno;
    epoll_event ready[batch] = {};
    for (long found = batch; found == batch;) {
        // Not ::epoll_wait, which is a cancellation point.
        found = ::syscall(SYS_epoll_pwait, set, ready, batch, 0, nullptr, 0);
        for (long at = 0; at < found; ++at)
            if ((ready[at].events & EPOLLHUP) != 0) ended(ready[at].data.u32);
    }
}

/// Has the calling thread signalled at each of the descriptor's samples. Returns 0 or an errno.
inline int signal_each_sample(int descriptor, int signal) noexcept {
    const errno_guard keep_errno;
    const f_owner_ex owner{F_OWNER_TID, current_thread_id()};
    const bool failed = ::fcntl(descriptor, F_SETSIG, signal) < 0 ||
                        ::fcntl(descriptor, F_SETOWN_EX, &owner) < 0 ||
                        ::fcntl(descriptor, F_SETFL, O_ASYNC) < 0;
    return failed ? errno : 0;
}
#else
inline int open_wakeup_set() noexcept { return -ENOSYS; }
inline int add_to_wakeup_set(int, int, size_t) noexcept { return ENOSYS; }
template <class Ended>
void clear_wakeups(int, Ended) noexcept {}
inline int signal_each_sample(int, int) noexcept { return ENOSYS; }
#endif

PMC_DETAIL_END
