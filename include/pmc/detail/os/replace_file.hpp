// Writing a file so that readers see all of the old text or all of the new. Nothing here allocates.
// These functions change errno, and those that return an int return 0 or an errno.
#pragma once

#include <pmc/detail/os/clock.hpp>

#include <cstdio>
#include <string_view>

#if PMC_DETAIL_HAS_PERF()
#include <csignal>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#endif

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
/// While it lives, a failed write cannot change the host's errno or send it SIGPIPE or SIGXFSZ, and
/// the thread cannot be cancelled.
class write_guard {
public:
    write_guard() noexcept {
        sigset_t pending;
        sigemptyset(&to_discard_);
        ::sigpending(&pending);
        for (const int number : {SIGPIPE, SIGXFSZ})
            if (sigismember(&pending, number) == 0) sigaddset(&to_discard_, number);
        ::pthread_sigmask(SIG_BLOCK, &to_discard_, &old_mask_);
        ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old_cancel_state_);
    }
    write_guard(const write_guard&) = delete;
    write_guard& operator=(const write_guard&) = delete;
    ~write_guard() {
        const timespec no_wait{};
        while (::sigtimedwait(&to_discard_, nullptr, &no_wait) > 0 || errno == EINTR) {
        }
        ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
        ::pthread_setcancelstate(old_cancel_state_, nullptr);
    }

private:
    errno_guard keep_errno_;
    sigset_t to_discard_; // a signal that was pending before is the host's, and stays
    sigset_t old_mask_;
    int old_cancel_state_ = 0;
};

/// Whether a write waits for the disk.
enum class durability : u8 { cached, on_disk };

inline int write_all(int descriptor, std::string_view text) noexcept {
    while (!text.empty()) {
        const ssize_t written = ::write(descriptor, text.data(), text.size());
        pollfd waiting{descriptor, POLLOUT, 0};
        if (written >= 0)
            text.remove_prefix(static_cast<size_t>(written));
        else if (errno == EAGAIN)
            ::poll(&waiting, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

inline int write_and_close(int descriptor, std::string_view text) noexcept {
    const int error = write_all(descriptor, text);
    return ::close(descriptor) != 0 && error == 0 ? errno : error;
}

/// Makes `text` all that a newly opened file holds, and closes it.
inline int fill_and_close(int descriptor, std::string_view text, durability wanted) noexcept {
    int error = write_all(descriptor, text);
    if (error == 0 && ::ftruncate(descriptor, static_cast<off_t>(text.size())) != 0) error = errno;
    if (error == 0 && wanted == durability::on_disk && ::fsync(descriptor) != 0) error = errno;
    return ::close(descriptor) != 0 && error == 0 ? errno : error;
}

inline int replace_by_renaming(const char* path, const char* draft, std::string_view text,
                               durability wanted) noexcept {
    struct stat earlier {};
    const bool exists = ::stat(path, &earlier) == 0;
    ::unlink(draft); // a writer that was killed may have left it
    const int descriptor =
        ::open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (descriptor < 0) return errno;
    if (exists) ::fchmod(descriptor, earlier.st_mode & 0777);
    int error = fill_and_close(descriptor, text, wanted);
    if (error == 0 && std::rename(draft, path) != 0) error = errno;
    if (error != 0) ::unlink(draft);
    return error;
}

/// `path` is no symbolic link, and `draft` is a name in its directory that nobody else is using.
/// A file that is mounted into a container, or whose directory is not ours to change, cannot be
/// replaced, and is overwritten in place.
inline int replace_file(const char* path, const char* draft, std::string_view text,
                        durability wanted) noexcept {
    const int error = replace_by_renaming(path, draft, text, wanted);
    if (error != EBUSY && error != EROFS && error != EACCES && error != EPERM) return error;
    const int descriptor = ::open(path, O_WRONLY | O_CLOEXEC);
    return descriptor < 0 ? error : fill_and_close(descriptor, text, wanted);
}
#else
using write_guard = errno_guard;
#endif

PMC_DETAIL_END
