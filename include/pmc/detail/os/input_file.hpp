// Reading a file, and the lines of /proc/PID/maps. On Linux nothing here allocates, changes errno
// or calls the C library, so a scope, a signal handler and the translator can all use it.
#pragma once

#include <pmc/detail/os/kernel.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <fcntl.h>
#else
#include <cstdio>
#endif

PMC_DETAIL_BEGIN

class input_file {
public:
    input_file(const input_file&) = delete;
    input_file& operator=(const input_file&) = delete;

#if PMC_DETAIL_HAS_PERF()
    PMC_DETAIL_BARE explicit input_file(const char* path) noexcept
        : number_(static_cast<int>(bare_system_call(SYS_openat, static_cast<u64>(AT_FDCWD),
                                                    reinterpret_cast<std::uintptr_t>(path),
                                                    O_RDONLY | O_CLOEXEC))) {}

    PMC_DETAIL_BARE ~input_file() {
        if (number_ >= 0) bare_system_call(SYS_close, static_cast<u64>(number_));
    }

    /// Fills the buffer, unless the file ends first. Returns the bytes read, or -errno.
    PMC_DETAIL_BARE long read(char* buffer, size_t size) const noexcept {
        if (number_ < 0) return number_;
        size_t filled = 0;
        for (long got = 1; got != 0 && filled < size; filled += static_cast<size_t>(got)) {
            got = bare_read(number_, buffer + filled, size - filled);
            if (got < 0) return got;
        }
        return static_cast<long>(filled);
    }

private:
    int number_; // or -errno
#else
    explicit input_file(const char* path) noexcept : file_(std::fopen(path, "rb")), error_(errno) {}

    ~input_file() {
        if (file_ != nullptr) (void)std::fclose(file_);
    }

    long read(char* buffer, size_t size) const noexcept {
        if (file_ == nullptr) return -error_;
        const size_t filled = std::fread(buffer, 1, size, file_);
        return std::ferror(file_) != 0 ? -EIO : static_cast<long>(filled);
    }

private:
    errno_guard keep_errno_;
    std::FILE* file_;
    int error_;
#endif
};

/// Makes `text` the first `limit` bytes of a file, in its own allocator's memory. Returns 0 or an
/// errno.
template <class String>
int read_file_start(const char* path, size_t limit, String& text) {
    const input_file file{path};
    long got = 0;
    size_t size = 0;
    do {
        text.resize(2 * size + 512 < limit ? 2 * size + 512 : limit);
        got = file.read(&text[size], text.size() - size);
        if (got > 0) size += static_cast<size_t>(got);
    } while (size == text.size() && size < limit);
    text.resize(size);
    return got < 0 ? static_cast<int>(-got) : 0;
}

/// A range of a process's addresses that may be executed.
struct code_mapping {
    u64 start;
    u64 end;
    u64 file_offset; // of `start`
    u64 inode;
    u64 seen_at; // nanoseconds on CLOCK_REALTIME, for those who keep the mapping to set
    bool is_readable;
    bool can_change; // it is writable, or shared
    char path[982];  // as the kernel spells it, ended by a NUL; a longer one is cut

    [[nodiscard]] bool holds(u64 address) const noexcept { return address - start < end - start; }
};

/// Finds the code among lines like "55d0a000-55d0c000 r-xp 00002000 fe:00 77     /bin/cat".
class code_mapping_reader {
public:
    PMC_DETAIL_BARE explicit code_mapping_reader(const char* maps) noexcept : file_(maps) {}
    PMC_DETAIL_BARE ~code_mapping_reader() = default;

    /// False at the end of the file, or if it cannot be read.
    PMC_DETAIL_BARE bool next(code_mapping& found) noexcept {
        for (bool is_code = false; !is_code;) {
            found.start = take_number(16);
            if (size_ <= 0) return false;
            found.end = take_number(16);
            found.is_readable = take() == 'r';
            found.can_change = take() == 'w';
            is_code = take() == 'x';
            found.can_change = take() == 's' || found.can_change;
            take();
            found.file_offset = take_number(16);
            take_number(16); // the device's two numbers
            take_number(16);
            found.inode = take_number(10);
            while (last_ == ' ') take();
            size_t length = 0;
            for (; last_ != '\n'; take())
                if (length + 1 < sizeof found.path) found.path[length++] = last_;
            found.path[length] = '\0';
        }
        return true;
    }

private:
    /// The next character. After the end of the file, each is the end of a line.
    PMC_DETAIL_BARE char take() noexcept {
        if (at_ >= size_) {
            size_ = file_.read(block_, sizeof block_);
            at_ = 0;
        }
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the system call has written it
        return last_ = at_ < size_ ? block_[at_++] : '\n';
    }

    /// Takes the character after the digits too.
    PMC_DETAIL_BARE u64 take_number(u64 base) noexcept {
        u64 value = 0;
        while ((take() >= '0' && last_ <= '9') || (last_ >= 'a' && last_ <= 'f'))
            value = value * base + static_cast<u64>(last_ <= '9' ? last_ - '0' : last_ - 'a' + 10);
        return value;
    }

    input_file file_;
    long size_ = 0;
    long at_ = 0;
    char last_ = '\n';
    char block_[512];
};

PMC_DETAIL_END
