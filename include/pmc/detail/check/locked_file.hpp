// A small file that several processes read and rewrite, any of which may be killed.
#pragma once

#include <pmc/detail/base/errno_guard.hpp>
#include <pmc/detail/base/text.hpp>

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

/// Returns 0 or an errno, which is EFBIG for a file of more than `limit` bytes.
inline int read_whole_file(const std::string& path, size_t limit, std::string& text) {
    const errno_guard keep_errno;
#if PMC_DETAIL_HAS_PERF()
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return errno;
    if (!S_ISREG(status.st_mode)) return not_a_regular_file;
    if (static_cast<u64>(status.st_size) > limit) return EFBIG;
#endif
    std::FILE* file = std::fopen(path.c_str(), PMC_DETAIL_HAS_PERF() != 0 ? "re" : "rb");
    if (file == nullptr) return errno;
    char block[1024];
    size_t size = 0;
    while (text.size() <= limit && (size = std::fread(block, 1, sizeof block, file)) > 0)
        text.append(block, size);
    const int error = std::ferror(file) != 0 ? EIO : 0;
    (void)std::fclose(file);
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

    /// Readers see all of the old text or all of the new. Returns 0 or an errno.
    [[nodiscard]] int replace(std::string_view text) const {
        const errno_guard keep_errno;
        // One name will do under the lock, so what a killed writer left is cleared by the next.
        const std::string draft = concat({real_path_, ".pmc-new"});
        ::unlink(draft.c_str());
        std::FILE* file = std::fopen(draft.c_str(), "wxe");
        if (file == nullptr) return errno;
        ::fchmod(::fileno(file), status_.st_mode & 0777);
        const bool done = std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
                          std::fflush(file) == 0 && ::fsync(::fileno(file)) == 0 &&
                          std::rename(draft.c_str(), real_path_.c_str()) == 0;
        const int error = done ? 0 : errno;
        (void)std::fclose(file);
        if (!done) ::unlink(draft.c_str());
        return error;
    }

private:
    int lock(const std::string& path) {
        unlock();
        if (::stat(path.c_str(), &status_) == 0 && !S_ISREG(status_.st_mode))
            return not_a_regular_file;
        descriptor_ = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (descriptor_ < 0 || ::flock(descriptor_, LOCK_EX) != 0 ||
            ::fstat(descriptor_, &status_) != 0)
            return errno;
        char* resolved = ::realpath(path.c_str(), nullptr); // a symbolic link stays one
        if (resolved == nullptr) return errno;
        real_path_ = resolved;
        std::free(resolved);
        return 0;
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
    std::string real_path_;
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
