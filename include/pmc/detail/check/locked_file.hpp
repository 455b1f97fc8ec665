// A small file that several processes read and rewrite, any of which may be killed. It avoids
// stdio, which would allocate: see scratch.hpp.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/check/scratch.hpp>
#include <pmc/detail/os/replace_file.hpp>

#include <climits>
#include <cstdlib>

#if PMC_DETAIL_HAS_PERF()
#include <sys/file.h>
#endif

PMC_DETAIL_BEGIN

/// In place of an errno: the path names a directory, a pipe or a device.
inline constexpr int not_a_regular_file = -1;

/// Returns 0 or an errno, which is EFBIG for a file of more than `limit` bytes.
inline int read_whole_file(const std::string& path, size_t limit, scratch_string& text) {
#if PMC_DETAIL_HAS_PERF()
    const errno_guard keep_errno;
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return errno;
    if (!S_ISREG(status.st_mode)) return not_a_regular_file;
    if (static_cast<u64>(status.st_size) > limit) return EFBIG;
#endif
    const int error = read_file_start(path.c_str(), limit + 1, text);
    return text.size() > limit ? EFBIG : error;
}

#if PMC_DETAIL_HAS_PERF()
/// The sole right to replace a file, which is created if need be. Readers need no lock.
class locked_file {
public:
    explicit locked_file(const std::string& path) {
        const errno_guard keep_errno;
        // The holder before us may have put a new file in place of the one we waited for.
        do error_ = lock(path);
        while (error_ == EINTR || (error_ == 0 && !is_still_at(path)));
    }
    locked_file(const locked_file&) = delete;
    locked_file& operator=(const locked_file&) = delete;
    ~locked_file() { unlock(); }

    /// 0 if the lock is held.
    [[nodiscard]] int error() const noexcept { return error_; }

    /// Returns 0 or an errno.
    [[nodiscard]] int replace(std::string_view text) const {
        const errno_guard keep_errno;
        // One name will do under the lock, so what a killed writer left is cleared by the next.
        const scratch_string draft = scratch_concat({real_path_, ".pmc-new"});
        return replace_file(real_path_, draft.c_str(), text, durability::on_disk).error;
    }

private:
    int lock(const std::string& path) {
        unlock();
        if (::stat(path.c_str(), &status_) == 0 && !S_ISREG(status_.st_mode))
            return not_a_regular_file;
        descriptor_ = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        const bool locked = descriptor_ >= 0 && ::flock(descriptor_, LOCK_EX) == 0 &&
                            ::fstat(descriptor_, &status_) == 0 &&
                            ::realpath(path.c_str(), real_path_) != nullptr;
        return locked ? 0 : errno;
    }

    [[nodiscard]] bool is_still_at(const std::string& path) const noexcept {
        struct stat now {};
        return ::stat(path.c_str(), &now) == 0 && now.st_ino == status_.st_ino &&
               now.st_dev == status_.st_dev;
    }

    void unlock() noexcept {
        if (descriptor_ < 0) return;
        const errno_guard keep_errno;
        ::flock(descriptor_, LOCK_UN); // closing is not enough if another thread has forked
        ::close(descriptor_);
        descriptor_ = -1;
    }

    int descriptor_ = -1;
    int error_ = 0;
    struct stat status_ {};
    char real_path_[PATH_MAX] = {}; // what is replaced, so that a symbolic link stays one
};
#else
class locked_file {
public:
    explicit locked_file(const std::string&) noexcept {}
    [[nodiscard]] int error() const noexcept { return ENOSYS; }
    [[nodiscard]] int replace(std::string_view) const noexcept { return ENOSYS; }
};
#endif

PMC_DETAIL_END
