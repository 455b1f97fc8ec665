// A process's executable mappings, read without allocating, so that a scope can do it.
#pragma once

#include <pmc/detail/base/errno_guard.hpp>
#include <pmc/detail/base/text.hpp>

#include <charconv>
#include <cstring>
#include <ctime>

#if PMC_DETAIL_HAS_PERF()
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

PMC_DETAIL_BEGIN

inline constexpr std::string_view vdso_path = "[vdso]";

struct code_mapping {
    u64 start;
    u64 end;
    u64 file_offset; // of `start`
    u64 inode;
    u64 seen_at;    // nanoseconds on CLOCK_REALTIME
    char path[984]; // as the kernel spells it, ended by a NUL; a longer one is cut

    [[nodiscard]] bool holds(u64 address) const noexcept { return address - start < end - start; }

    /// False for generated code, which the kernel calls //anon or leaves unnamed.
    [[nodiscard]] bool is_module() const noexcept {
        return (path[0] == '/' && path[1] != '/') || path == vdso_path;
    }
};

#if PMC_DETAIL_HAS_PERF()
inline u64 calendar_nanoseconds() noexcept {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    return static_cast<u64>(now.tv_sec) * 1'000'000'000 + static_cast<u64>(now.tv_nsec);
}

/// Reads a line of /proc/PID/maps. False unless it describes code.
inline bool parse_code_mapping(std::string_view line, code_mapping& mapping) noexcept {
    const auto number = [&line](char end, int base) {
        const std::string_view digits = take_until(line, end);
        u64 value = 0;
        std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
        return value;
    };
    mapping.start = number('-', 16);
    mapping.end = number(' ', 16);
    if (take_until(line, ' ').find('x') == std::string_view::npos) return false;
    mapping.file_offset = number(' ', 16);
    take_until(line, ' '); // the device
    mapping.inode = number(' ', 10);
    mapping.seen_at = calendar_nanoseconds();
    mapping.path[trim(line).copy(mapping.path, sizeof mapping.path - 1)] = '\0';
    return true;
}

/// Calls `visit(const code_mapping&)` for the code in a /proc/PID/maps file. It makes the system
/// calls directly, since the C library's are cancellation points.
template <class Visit>
void for_each_code_mapping(const char* maps, const Visit& visit) {
    const errno_guard keep_errno;
    const struct open_file {
        long number;
        ~open_file() { ::syscall(SYS_close, number); }
    } file{::syscall(SYS_openat, AT_FDCWD, maps, O_RDONLY | O_CLOEXEC)};
    char block[512];
    char line[sizeof(code_mapping) + 64];
    size_t length = 0;
    code_mapping mapping{};
    for (long got = 0; (got = ::syscall(SYS_read, file.number, block, sizeof block)) > 0;)
        for (const char letter : std::string_view{block, static_cast<size_t>(got)}) {
            if (letter != '\n' && length < sizeof line) line[length++] = letter;
            if (letter != '\n') continue;
            if (parse_code_mapping({line, length}, mapping)) visit(mapping);
            length = 0;
        }
}
#else
inline u64 calendar_nanoseconds() noexcept { return 0; }
template <class Visit>
void for_each_code_mapping(const char*, const Visit&) {}
#endif

PMC_DETAIL_END
