// Writing text to a stream or a file without harm to the host. Call these under a write_guard.
// Those that return an int return 0 or an errno.
#pragma once

#include <pmc/detail/os/replace_file.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/report/user_text.hpp>

#include <cstdio>

#if PMC_DETAIL_HAS_PERF()
#include <sys/ioctl.h>
#endif

PMC_DETAIL_BEGIN

/// The program's standard streams, numbered as their descriptors are.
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

#if PMC_DETAIL_HAS_PERF()
/// What the program has printed comes first, also where both streams go to one place. A stream that
/// stays locked is not flushed: its holder may be in a signal handler, waiting for this report.
inline int write_stream(stream out, std::string_view text) noexcept {
    for (std::FILE* file : {stdout, stderr}) {
        int tries_left = 100;
        while (::ftrylockfile(file) != 0 && --tries_left > 0) ::poll(nullptr, 0, 1);
        if (tries_left == 0) continue;
        (void)std::fflush(file);
        ::funlockfile(file);
    }
    return write_all(static_cast<int>(out), text);
}

/// Stands for a file, whatever its name.
inline u64 identity_of(const struct stat& file) noexcept {
    return mix_bits(file.st_dev + 1) ^ file.st_ino;
}

/// 0 if the stream's descriptor is closed.
inline u64 file_behind(stream out) noexcept {
    struct stat opened {};
    return ::fstat(static_cast<int>(out), &opened) == 0 ? identity_of(opened) : 0;
}

/// The standard stream that a path such as /dev/stdout leads to, if any.
inline stream stream_behind(const std::string& path) noexcept {
    struct stat named {};
    if (::stat(path.c_str(), &named) != 0) return stream::none;
    if (file_behind(stream::output) == identity_of(named)) return stream::output;
    return file_behind(stream::error) == identity_of(named) ? stream::error : stream::none;
}

/// A plugin's host may have opened a file as descriptor 2 already. One that closes on exec was not
/// inherited.
inline bool is_stderr_programs_own() noexcept {
    return (::fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) != 0;
}

/// A program that has closed descriptor 2 gets that number for a file or socket of its own. So
/// what pmc says unasked goes only to the stderr that it started with, or one that was clearly
/// meant for messages: a terminal, the same file as stdout, or one that freopen() has opened.
inline bool is_stderr_for_messages() noexcept {
    const report_history& history = this_process().reports;
    const u64 file = file_behind(stream::error);
    if (file == 0) return false; // another thread may open a file at any moment
#if defined(__GLIBC__)
    constexpr int unbuffered = 2; // as stderr is until freopen()
    if (::fileno_unlocked(stderr) == 2 && (load(stderr->_flags) & unbuffered) == 0) return true;
#endif
    return load(history.started_at) == 0 || file == load(history.first_stderr) ||
           file == file_behind(stream::output) || terminal_width(stream::error) != 0;
}

/// Devices, pipes and descriptors that the program holds cannot be replaced by another file.
inline bool is_written_in_place(const std::string& path) noexcept {
    struct stat named {};
    return (::stat(path.c_str(), &named) == 0 && !S_ISREG(named.st_mode)) ||
           path.rfind("/dev/fd/", 0) == 0 || path.rfind("/proc/", 0) == 0 ||
           stream_behind(path) != stream::none;
}

/// A FIFO has a second to get a reader, as the host must not wait for ever at exit.
inline int write_in_place(const std::string& path, std::string_view text) noexcept {
    for (int tries = 0; tries < 100; ++tries) {
        const int descriptor =
            ::open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (descriptor >= 0) return write_and_close(descriptor, text);
        if (errno != ENXIO) return errno;
        ::poll(nullptr, 0, 10);
    }
    return EPIPE;
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
inline std::string follow_links(std::string_view start) {
    std::string path{start};
    char target[4096];
    for (int links = 0; links < 40; ++links) {
        const ssize_t size = ::readlink(path.c_str(), target, sizeof target);
        if (size <= 0) break;
        path.erase(target[0] == '/' ? 0 : path.rfind('/') + 1);
        path.append(target, static_cast<size_t>(size));
    }
    return path;
}

/// When a file was written, in nanoseconds on CLOCK_REALTIME. 0 if it has no contents.
inline u64 contents_modified(const std::string& path) noexcept {
    struct stat file {};
    if (::stat(path.c_str(), &file) != 0 || file.st_size == 0) return 0;
    return std::max<u64>(nanoseconds_of(file.st_mtim), 1);
}

inline int write_file(const std::string& path, std::string_view text) {
    if (is_written_in_place(path)) return write_in_place(path, text);
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno != ENOENT) return errno;
    const std::string target = follow_links(path);
    const std::string draft =
        concat({std::string_view{target.data(), target.rfind('/') + 1}, ".pmc-", ::getpid(), '-',
                read_system_clock(CLOCK_MONOTONIC), ".tmp"});
    return replace_file(target.c_str(), draft.c_str(), text, durability::cached);
}
#else
inline int write_all(std::FILE* file, std::string_view text) noexcept {
    const bool whole = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    return whole && std::fflush(file) == 0 ? 0 : errno;
}

inline int write_stream(stream out, std::string_view text) noexcept {
    return write_all(out == stream::output ? stdout : stderr, text);
}

inline stream stream_behind(const std::string&) noexcept { return stream::none; }
inline bool is_written_in_place(const std::string&) noexcept { return true; }
inline bool is_stderr_for_messages() noexcept { return true; }
inline u64 contents_modified(const std::string&) noexcept { return 0; }

inline int write_file(const std::string& path, std::string_view text) noexcept {
    std::FILE* file = std::fopen(path.c_str(), "wb");
    if (file == nullptr) return errno;
    const int error = write_all(file, text);
    return std::fclose(file) != 0 && error == 0 ? errno : error;
}
#endif

/// Prints one line on stderr for each call, unless the program may keep data there.
struct complaints {
    bool says_once = false; // for what would else be said at every interval

    void operator()(std::initializer_list<piece> pieces) const {
        if (!is_stderr_for_messages()) return;
        static u64 said[64];
        const std::string line = concat({"pmc: ", printable(concat(pieces)), '\n'});
        const u64 hash = hash_text(line);
        if (says_once && exchange(said[hash % std::size(said)], hash) == hash) return;
        write_stream(stream::error, line);
    }
};

inline constexpr complaints complain{};

PMC_DETAIL_END
