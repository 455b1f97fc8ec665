#pragma once

#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <fstream>
#include <thread>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#endif

/// CHECK, for a child process: doctest's would not reach the parent.
#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (condition) break;                                                                      \
        std::fprintf(stderr, "%s:%d: failed in a child: %s\n", __FILE__, __LINE__, #condition);    \
        _exit(1);                                                                                  \
    } while (false)

namespace support {

#if defined(SANITIZED)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

#if defined(__aarch64__)
inline constexpr bool is_fast = false; // probably emulated
#else
inline constexpr bool is_fast = !is_sanitized;
#endif

inline constexpr const char* usual_events = "instructions,cycles,task-clock,page-faults,cs";

inline int exit_status_of(pid_t child) {
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return status;
}

template <class Work>
bool passes_in_child(const Work& work) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child != 0) return exit_status_of(child) == 0;
    alarm(300); // a deadlock fails the test
    work();
    _exit(0);
}

/// The ring needs its descriptor only for a switch that comes after it has wrapped.
inline void make_ring_read() {
    constexpr std::size_t records = 5000;
    support::fresh_pages{records}.touch(records);
    usleep(1000);
}

inline void touch_in_scope(const char* name, std::size_t number) {
    fresh_pages pages{number};
    const pmc::scope guard{name};
    pages.touch(number);
}

/// A sanitizer's shadow memory takes faults too, and so does a fork child's first write to a page.
inline bool has_faults(const pmc::profile& seen, path names, std::int64_t truth) {
    const std::int64_t faults = value_of(seen.at(names).total["page-faults"]);
    return faults >= truth && faults <= (is_sanitized ? 4 * truth + 50 : truth + 3);
}

inline int perf_descriptors() {
    int found = 0;
    DIR* directory = opendir("/proc/self/fd");
    while (const dirent* entry = readdir(directory)) {
        char target[64] = {};
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0)
            found += std::string_view{target} == "anon_inode:[perf_event]" ? 1 : 0;
    }
    closedir(directory);
    return found;
}

inline int mappings(std::string_view naming = "") {
    std::ifstream maps{"/proc/self/maps"};
    int found = 0;
    for (std::string line; std::getline(maps, line);)
        found += line.find(naming) != line.npos ? 1 : 0;
    return found;
}

inline long resident_kib() {
    std::ifstream statm{"/proc/self/statm"};
    long pages = 0;
    statm >> pages >> pages;
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

inline void set_limit(decltype(RLIMIT_NOFILE) resource, rlim_t value) {
    const rlimit limit{value, value};
    EXPECT(setrlimit(resource, &limit) == 0);
}

inline bool mentions(const std::string& text, std::string_view part) {
    return text.find(part) != std::string::npos;
}

} // namespace support
