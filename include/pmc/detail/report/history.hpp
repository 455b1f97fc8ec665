// What has happened since the process started, as far as it bears on a report's file.
#pragma once

#include <pmc/detail/os/process_table.hpp>
#include <pmc/detail/report/output_file.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
inline i64 since_1970(const timespec& time) noexcept {
    return i64{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

inline i64 time_of_day() noexcept {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    return since_1970(now);
}

/// Stands for the working directory, or is 0 if that cannot be examined.
inline u64 working_directory_id() noexcept {
    struct stat directory {};
    return ::stat(".", &directory) == 0 ? directory.st_ino ^ (u64{directory.st_dev} << 32) : 0;
}

/// Until this is called, nothing is known to have changed.
inline void begin_report_history() noexcept {
    report_history& history = this_process().reports;
    store(history.first_directory, working_directory_id());
    store(history.started_at, time_of_day());
}

/// The absolute form of a relative path, if the program has changed directory. Otherwise empty.
inline std::string path_after_chdir(const std::string& path) {
    const u64 first = load(this_process().reports.first_directory);
    char directory[4096];
    if (path[0] == '/' || first == 0 || first == working_directory_id() ||
        ::getcwd(directory, sizeof directory) == nullptr)
        return {};
    return concat({directory, directory[1] == '\0' ? "" : "/", path});
}

/// Notes that this process has just replaced a file. Returns whether the earlier contents were
/// written by another, since this one started or last wrote there. Files whose names share an entry
/// can hide such a write, but cannot make one appear.
inline bool note_replacement(const std::string& path, const timespec& earlier_modified) {
    report_history& history = this_process().reports;
    const std::string target = follow_links(path);
    const size_t hash = std::hash<std::string>{}(target.substr(target.rfind('/') + 1));
    struct stat written {};
    if (::stat(path.c_str(), &written) != 0) return false;
    const i64 own = since_1970(written.st_mtim);
    const i64 previous = exchange(history.written_at[hash % std::size(history.written_at)], own);
    const i64 started = load(history.started_at);
    const i64 other = since_1970(earlier_modified);
    return started != 0 && other > std::max(started, previous) && other <= own;
}
#else
inline std::string path_after_chdir(const std::string&) { return {}; }
inline bool note_replacement(const std::string&, const timespec&) { return false; }
#endif

PMC_DETAIL_END
