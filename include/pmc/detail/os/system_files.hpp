// Reading sysfs and procfs.
#pragma once

#include <pmc/detail/base/errno_guard.hpp>
#include <pmc/detail/base/text.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#if PMC_DETAIL_HAS_PERF()
#include <dirent.h>
#endif

PMC_DETAIL_BEGIN

/// Stands before every path below. Tests point it at a tree of their own.
inline const char* system_root = "";

/// The trimmed start (64 KiB at most) of a file under /sys or /proc. Empty if it cannot be read.
inline std::string read_system_file(std::string_view path) {
    const errno_guard keep_errno;
    std::string text;
    // Closed on exec, and no cancellation point: a snapshot reads these under its lock.
    std::FILE* file = std::fopen(concat({system_root, path}).c_str(), "rec");
    if (file == nullptr) return text;
    char block[512];
    size_t size = 0;
    while (text.size() < 65536 && (size = std::fread(block, 1, sizeof block, file)) > 0)
        text.append(block, size);
    (void)std::fclose(file);
    return concat({trim(text)});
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

/// The names in a directory, in byte order, without hidden ones.
inline std::vector<std::string> list_system_directory(std::string_view path) {
    std::vector<std::string> names;
#if PMC_DETAIL_HAS_PERF()
    const errno_guard keep_errno;
    dirent** entries = nullptr;
    const int found = ::scandir(
        concat({system_root, path}).c_str(), &entries,
        [](const dirent* entry) { return entry->d_name[0] == '.' ? 0 : 1; },
        [](const dirent** left, const dirent** right) {
            return std::strcmp((*left)->d_name, (*right)->d_name);
        });
    for (int at = 0; at < found; ++at) {
        names.push_back(concat({entries[at]->d_name}));
        std::free(entries[at]);
    }
    std::free(entries);
#else
    (void)path;
#endif
    return names;
}

PMC_DETAIL_END
