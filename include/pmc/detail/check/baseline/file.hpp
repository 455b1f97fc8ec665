// A baseline on disk, which several processes read and write, and any of them may be killed. All
// of this may change errno or raise SIGXFSZ, so call it under a write_guard.
#pragma once

#include <pmc/detail/check/baseline/format.hpp>
#include <pmc/detail/os/input_file.hpp>
#include <pmc/detail/os/replace_file.hpp>

#include <climits>
#include <cstdlib>

#if PMC_DETAIL_HAS_PERF()
#include <sys/file.h>
#endif

PMC_DETAIL_BEGIN

/// In place of an errno: the path names a directory, a pipe or a device.
inline constexpr int not_a_regular_file = -1;

struct file_state {
    int error = 0;
    u64 size = 0;
    u64 inode = 0;
    u64 modified = 0;
};

#if PMC_DETAIL_HAS_PERF()
inline file_state state_of_file(const std::string& path) noexcept {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return {errno};
    return {S_ISREG(status.st_mode) ? 0 : not_a_regular_file, static_cast<u64>(status.st_size),
            status.st_ino, nanoseconds_of(status.st_mtim)};
}

/// The sole right to change a file, which is created if need be. Readers need no lock.
class locked_file {
public:
    explicit locked_file(const std::string& path) {
        // The holder before us may have put a new file in place of the one we waited for.
        do error_ = lock(path);
        while (error_ == EINTR || (error_ == 0 && !is_still_at(path)));
    }
    locked_file(const locked_file&) = delete;
    locked_file& operator=(const locked_file&) = delete;
    ~locked_file() { unlock(); }

    /// 0 if the lock is held.
    [[nodiscard]] int error() const noexcept { return error_; }

    // These return 0 or an errno.

    [[nodiscard]] int append(std::string_view text) const noexcept {
        return write_all(descriptor_, text);
    }

    [[nodiscard]] int replace(std::string_view text) const {
        // One name will do under the lock, so what a killed writer left is cleared by the next.
        const scratch_string draft = scratch_concat({real_path_, ".pmc-new"});
        return replace_file(real_path_, draft.c_str(), text, durability::on_disk);
    }

private:
    int lock(const std::string& path) {
        unlock();
        if (::stat(path.c_str(), &status_) == 0 && !S_ISREG(status_.st_mode))
            return not_a_regular_file;
        descriptor_ = ::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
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
inline file_state state_of_file(const std::string&) noexcept { return {}; }

class locked_file {
public:
    explicit locked_file(const std::string&) noexcept {}
    [[nodiscard]] int error() const noexcept { return ENOSYS; }
    [[nodiscard]] int append(std::string_view) const noexcept { return ENOSYS; }
    [[nodiscard]] int replace(std::string_view) const noexcept { return ENOSYS; }
};
#endif

/// Keeps what it has read, and appends what it writes, so that a check takes no longer with a large
/// file than with a small one. Functions that return text return what went wrong.
class baseline_file {
public:
    baseline_file(std::string path, baseline_kind kind) : path_(std::move(path)), kind_(kind) {}

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

    // As of the last refresh(). A file that does not exist has no entries.
    [[nodiscard]] bool exists() const noexcept { return state_.error != ENOENT; }
    [[nodiscard]] baseline& content() noexcept {
        return content_ ? *content_ : content_.emplace(kind_);
    }

    [[nodiscard]] scratch_string refresh() {
        const file_state before = std::exchange(state_, state_of_file(path_));
        // A change within one tick of the file system's clock may leave the time as it was.
        const bool is_unchanged = content_ && state_.size > small_size &&
                                  state_.size == before.size && state_.inode == before.inode &&
                                  state_.modified == before.modified;
        if (state_.error == 0 && state_.size > kind_.largest_size) state_.error = EFBIG;
        if (!is_unchanged) {
            scratch_string text;
            text.reserve(state_.error == 0 ? state_.size + 1 : 0);
            if (state_.error == 0)
                state_.error = read_file_start(path_.c_str(), kind_.largest_size, text);
            if (!content().read_rest_of(text)) content_.emplace(kind_).read(text);
        }
        if (state_.error != 0 && exists()) return give_up("read", state_.error);
        if (content().error().empty()) return {};
        return scratch_concat({"the baseline ", path_, ", ", content().error()});
    }

    /// Call it as soon as the lock is taken.
    [[nodiscard]] scratch_string refresh(const locked_file& lock) {
        return lock.error() != 0 ? give_up("write", lock.error()) : refresh();
    }

    /// Adds lines that start with appended_mark to the content, which save() must follow.
    void add(std::string_view lines) {
        can_append_ = state_.size > small_size && content().can_be_continued() &&
                      state_.size + lines.size() <= kind_.largest_size;
        if (!content().can_be_continued()) {
            const scratch_string text = content().sorted_text();
            content_.emplace(kind_).read(text);
        }
        content().read(lines);
    }

    /// Whether save() will write the whole file, without the entries that were erased.
    [[nodiscard]] bool will_rewrite() const noexcept { return !can_append_; }

    /// Writes the lines that add() was given.
    [[nodiscard]] scratch_string save(const locked_file& lock, std::string_view lines) {
        if (will_rewrite()) return rewrite(lock);
        if (const int error = lock.append(lines)) return give_up("write", error);
        state_ = state_of_file(path_);
        return {};
    }

    /// Others may have the new file at once, so it is the last use of the lock.
    [[nodiscard]] scratch_string rewrite(const locked_file& lock) {
        const scratch_string text = content().sorted_text();
        forget();
        const int error = text.size() > kind_.largest_size ? EFBIG : lock.replace(text);
        return error == 0 ? scratch_string{} : give_up("write", error);
    }

private:
    /// A file up to this size is read and written whole each time.
    static constexpr u64 small_size = u64{16} << 10;

    void forget() noexcept {
        content_.reset();
        state_ = {};
    }

    scratch_string give_up(const char* action, int error) {
        forget();
        scratch_string text = scratch_concat({"cannot ", action, " the baseline ", path_, ": "});
        if (error == EFBIG)
            append(text,
                   {"it is larger than ", kind_.largest_size >> 20, " MiB or the file size limit"});
        else
            append(text, {error == not_a_regular_file ? "it is not a regular file"
                                                      : std::strerror(error)});
        return text;
    }

    std::string path_;
    baseline_kind kind_;
    file_state state_;
    std::optional<baseline> content_;
    bool can_append_ = false;
};

PMC_DETAIL_END
