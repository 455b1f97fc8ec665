// A small file that several processes read and rewrite, any of which may be killed. It avoids
// stdio, which would allocate: see scratch.hpp.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/check/scratch.hpp>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

#if PMC_DETAIL_HAS_PERF()
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

PMC_DETAIL_BEGIN

/// In place of an errno: the path names a directory, a pipe or a device.
inline constexpr int not_a_regular_file = -1;

#if PMC_DETAIL_HAS_PERF()
/// Reads the first `limit` bytes of a file into `buffer`. Returns how many there were, or -errno.
inline long read_file_start(const char* path, char* buffer, size_t limit) {
    const errno_guard keep_errno;
    const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return -errno;
    size_t size = 0;
    long last = 0;
    while (size < limit && (last = ::read(descriptor, buffer + size, limit - size)) > 0)
        size += static_cast<size_t>(last);
    const long result = last < 0 ? -errno : static_cast<long>(size);
    ::close(descriptor);
    return result;
}

/// Returns 0 or an errno, which is EFBIG for a file of more than `limit` bytes.
inline int read_whole_file(const std::string& path, size_t limit, scratch_string& text) {
    const errno_guard keep_errno;
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return errno;
    if (!S_ISREG(status.st_mode)) return not_a_regular_file;
    // A writer may put a longer file in its place before it is opened.
    for (auto size = static_cast<size_t>(std::min(status.st_size, static_cast<off_t>(limit + 1)));
         size <= limit; size = 2 * size + 1) {
        text.resize(size + 1);
        const long found = read_file_start(path.c_str(), text.data(), text.size());
        if (found < 0) return static_cast<int>(-found);
        text.resize(static_cast<size_t>(found));
        if (text.size() <= size) return 0;
    }
    return EFBIG;
}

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

    /// Readers see all of the old text or all of the new, unless the file can only be written in
    /// place: it is bind-mounted, or its directory is read-only. Returns 0 or an errno.
    [[nodiscard]] int replace(std::string_view text) const {
        const errno_guard keep_errno;
        const int error = replace_by_renaming(text);
        const bool in_place = error == EBUSY || error == EACCES || error == EPERM || error == EROFS;
        return in_place ? overwrite(descriptor_, text) : error;
    }

private:
    static int overwrite(int descriptor, std::string_view text) {
        for (size_t done = 0; done < text.size();) {
            const long written = ::pwrite(descriptor, text.data() + done, text.size() - done,
                                          static_cast<off_t>(done));
            if (written < 0) return errno;
            done += static_cast<size_t>(written);
        }
        if (::ftruncate(descriptor, static_cast<off_t>(text.size())) != 0) return errno;
        return ::fsync(descriptor) == 0 ? 0 : errno;
    }

    [[nodiscard]] int replace_by_renaming(std::string_view text) const {
        // One name will do under the lock, so what a killed writer left is cleared by the next.
        const scratch_string draft = scratch_concat({real_path_, ".pmc-new"});
        ::unlink(draft.c_str());
        const int written = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (written < 0) return errno;
        ::fchmod(written, status_.st_mode & 0777);
        int error = overwrite(written, text);
        ::close(written);
        if (error == 0 && std::rename(draft.c_str(), real_path_) != 0) error = errno;
        if (error != 0) ::unlink(draft.c_str());
        return error;
    }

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
inline long read_file_start(const char*, char*, size_t) { return -ENOSYS; }

inline int read_whole_file(const std::string& path, size_t limit, scratch_string& text) {
    const errno_guard keep_errno;
    std::FILE* file = std::fopen(path.c_str(), "rb");
    if (file == nullptr) return errno;
    char block[1024];
    size_t size = 0;
    while (text.size() <= limit && (size = std::fread(block, 1, sizeof block, file)) > 0)
        text.append(block, size);
    const int error = std::ferror(file) != 0 ? EIO : 0;
    (void)std::fclose(file);
    return text.size() > limit ? EFBIG : error;
}

class locked_file {
public:
    explicit locked_file(const std::string&) noexcept {}
    [[nodiscard]] int error() const noexcept { return ENOSYS; }
    [[nodiscard]] int replace(std::string_view) const noexcept { return ENOSYS; }
};
#endif

PMC_DETAIL_END
