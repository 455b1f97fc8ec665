// Which file a path in PMC_OUTPUT stands for in this process, and whether another process has it.
#pragma once

#include <pmc/detail/report/listing.hpp>
#include <pmc/detail/report/output/destination.hpp>
#include <pmc/detail/report/output/output_file.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/file.h>
#endif

PMC_DETAIL_BEGIN

inline void append_host_name(std::string& path) {
    char name[256] = "unknown";
#if PMC_DETAIL_HAS_PERF()
    ::gethostname(name, sizeof name - 1);
#endif
    append(path, {name});
}

/// For %q{variable}. If it has no value, the process id keeps processes' files apart.
inline void append_variable(std::string& path, std::string_view variable, int process,
                            const complaints& complain) {
    const std::string_view value = environment_variable(concat({variable}).c_str());
    if (value.empty())
        complain({"the report's path has %q{", variable, "}, but ", variable,
                  " is not set; the process id, ", process, ", stands in for it"});
    append(path, {value.empty() ? piece{process} : piece{value}});
}

/// Fills in %t, and %p, %h and %q{VARIABLE} as Valgrind does. Any other % stands for itself.
inline std::string expand_path(std::string_view pattern, int process, u64 now,
                               const complaints& complain) {
    std::string path;
    while (!pattern.empty()) {
        if (take_prefix(pattern, "%p")) {
            append(path, {process});
        } else if (take_prefix(pattern, "%h")) {
            append_host_name(path);
        } else if (take_prefix(pattern, "%t")) {
            for (const char letter : utc_text(now))
                if (letter != '-' && letter != ':') append(path, {letter});
        } else if (has_any(pattern, "}") && take_prefix(pattern, "%q{")) {
            append_variable(path, trim(take_until(pattern, '}')), process, complain);
        } else {
            if (pattern.size() > 1 && pattern[0] == '%' && pattern[1] == 'q')
                complain({"the report's path has %q without {VARIABLE}, so it is kept as it is"});
            append(path, {pattern[0]});
            pattern.remove_prefix(1);
        }
    }
    return path;
}

/// NAME.EXT becomes NAME.PID.EXT.
inline void add_process_id(std::string& path, int process) {
    const size_t extension = extension_of(path).size();
    path.insert(path.size() - (extension == 0 ? 0 : extension + 1), concat({'.', process}));
}

inline std::string_view file_name_of(std::string_view path) noexcept {
    return text_from(path, path.rfind('/') + 1);
}

#if PMC_DETAIL_HAS_PERF()
/// With a slash at its end. Empty if the directory has no name.
inline std::string working_directory() {
    char name[4096];
    if (::getcwd(name, sizeof name) == nullptr) return {};
    return concat({name, name[1] == '\0' ? "" : "/"});
}

// Kept among the settings, since any module may set PMC_OUTPUT.
inline constexpr const char* anchored_output = "pmc's anchored output";
inline constexpr const char* output_directory = "pmc's output directory";

/// Relative paths in PMC_OUTPUT start from the working directory of this moment.
inline void anchor_output() {
    change_setting(output_directory, working_directory());
    change_setting(anchored_output, setting_view("PMC_OUTPUT"));
}

/// For a value from the environment, which the program may change without telling pmc.
inline void anchor_output_if_new() {
    if (setting_view(anchored_output) != setting_view("PMC_OUTPUT")) anchor_output();
}

/// What goes before a relative path in PMC_OUTPUT. That is nothing while the program is still in
/// the same directory, since it may have lost the right to the ones above.
inline std::string_view way_to_output() {
    anchor_output_if_new();
    const std::string_view directory = setting_view(output_directory);
    return directory == working_directory() ? std::string_view{} : directory;
}

/// Until this is called, no file is taken for another process's.
inline void begin_report_history() noexcept {
    report_history& history = this_process().reports;
    store(history.started_at, calendar_nanoseconds());
    store(history.first_stderr, is_stderr_programs_own() ? 0 : file_behind(stream::error));
}

/// Files whose names share an entry can mask another process's write, but cannot make one appear.
inline u64& time_of_own_write(const std::string& path) {
    auto& times = this_process().reports.written_at;
    return times[hash_text(file_name_of(follow_links(path))) % std::size(times)];
}

/// Whether another process has written the file since this one started, or last wrote there.
inline bool was_written_by_another(const std::string& path) {
    const u64 started = load(this_process().reports.started_at);
    const u64 modified = contents_modified(path);
    return started != 0 && modified > std::max(started, load(time_of_own_write(path))) &&
           modified <= calendar_nanoseconds();
}

/// The kernel dates a file by its last tick, and a file server by a clock of its own. Either could
/// make a report seem older than a process that was already running.
inline void date_exactly(const std::string& path) noexcept {
    timespec times[2] = {{0, UTIME_OMIT}, {}};
    ::clock_gettime(CLOCK_REALTIME, &times[1]);
    ::utimensat(AT_FDCWD, path.c_str(), times, 0);
}

inline void note_own_write(const std::string& path) {
    store(time_of_own_write(path), contents_modified(path));
}

/// Makes processes that end together look at a file and write it one at a time. After two seconds,
/// or where directories cannot be locked, it goes on without.
class directory_lock {
public:
    explicit directory_lock(const std::string& path)
        : descriptor_(::open(concat({text_before(path, path.rfind('/') + 1), '.'}).c_str(),
                             O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
        for (int tries = 0;
             tries < 1000 && ::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
             ++tries)
            ::poll(nullptr, 0, 2);
    }
    directory_lock(const directory_lock&) = delete;
    directory_lock& operator=(const directory_lock&) = delete;
    ~directory_lock() {
        if (descriptor_ < 0) return;
        ::flock(descriptor_, LOCK_UN); // a child that was forked meanwhile has the descriptor too
        ::close(descriptor_);
    }

private:
    int descriptor_;
};
#else
inline void anchor_output() {}
inline bool was_written_by_another(const std::string&) { return false; }
inline void date_exactly(const std::string&) noexcept {}
inline void note_own_write(const std::string&) {}

struct directory_lock {
    explicit directory_lock(const std::string&) noexcept {}
};
#endif

PMC_DETAIL_END
