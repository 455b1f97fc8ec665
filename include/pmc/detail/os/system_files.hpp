// What sysfs and procfs say: their files and directories, and which machine this is.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/input_file.hpp>

#include <cstdlib>
#include <memory>
#include <vector>

#if PMC_DETAIL_HAS_PERF()
#include <dirent.h>
#endif

PMC_DETAIL_BEGIN

/// Stands before every path below. Tests point it at a tree of their own.
inline const char* system_root = "";

/// The trimmed start (64 KiB at most) of a file under /sys or /proc. Empty if it cannot be read.
inline std::string read_system_file(std::string_view path) {
    std::string text;
    read_file_start(concat({system_root, path}).c_str(), 65536, text);
    return std::string{trim(text)};
}

/// The number that a file holds, or `otherwise`.
inline long read_system_number(std::string_view path, long otherwise) {
    const errno_guard keep_errno;
    const std::string text = read_system_file(path);
    return text.empty() ? otherwise : std::strtol(text.c_str(), nullptr, 10);
}

/// The value of the first `key: value` line in text such as /proc/cpuinfo.
inline std::string_view system_field(std::string_view text, std::string_view key) {
    while (!text.empty()) {
        std::string_view line = take_until(text, '\n');
        if (trim(take_until(line, ':')) == key) return trim(line);
    }
    return {};
}

/// The names in a directory, in byte order, without those that start with a dot.
inline std::vector<std::string> list_directory([[maybe_unused]] const std::string& path) {
    std::vector<std::string> names;
#if PMC_DETAIL_HAS_PERF()
    const errno_guard keep_errno;
    const auto close = [](DIR* opened) { ::closedir(opened); };
    const std::unique_ptr<DIR, decltype(close)> directory{::opendir(path.c_str()), close};
    if (!directory) return names;
    while (const dirent* entry = ::readdir(directory.get()))
        if (entry->d_name[0] != '.') append(names.emplace_back(), {entry->d_name});
    sort_by(names, [](const std::string& left, const std::string& right) { return left < right; });
#endif
    return names;
}

inline std::vector<std::string> list_system_directory(std::string_view path) {
    return list_directory(concat({system_root, path}));
}

#if defined(__x86_64__) || defined(_M_X64)
inline constexpr const char* architecture = "x86_64";
#elif defined(__aarch64__) || defined(_M_ARM64)
inline constexpr const char* architecture = "aarch64";
#elif defined(__i386__)
inline constexpr const char* architecture = "i386";
#elif defined(__arm__)
inline constexpr const char* architecture = "arm";
#elif defined(__riscv)
inline constexpr const char* architecture = "riscv";
#elif defined(__powerpc__)
inline constexpr const char* architecture = "powerpc";
#elif defined(__s390__)
inline constexpr const char* architecture = "s390";
#else
inline constexpr const char* architecture = "other";
#endif

/// What a report or a baseline says about the machine.
struct machine_description {
    std::string cpu;
    std::string arch;
    std::string kernel;
};

inline machine_description describe_machine() {
    const std::string info = read_system_file("/proc/cpuinfo");
    machine_description machine{std::string{system_field(info, "model name")}, architecture,
                                read_system_file("/proc/sys/kernel/osrelease")};
    const std::string_view part = system_field(info, "CPU part");
    if (machine.cpu.empty() && !part.empty()) // arm64 gives numbers in place of a name
        append(machine.cpu,
               {"implementer ", system_field(info, "CPU implementer"), " part ", part});
    if (machine.cpu.empty()) machine.cpu = "unknown";
    return machine;
}

PMC_DETAIL_END
