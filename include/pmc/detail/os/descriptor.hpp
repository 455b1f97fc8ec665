// perf descriptors that keep out of the host's way, and that survive the host closing them.
#pragma once

#include <pmc/detail/base/atomics.hpp>
#include <pmc/detail/os/kernel.hpp>

#include <algorithm>

#if PMC_DETAIL_HAS_PERF()
#include <fcntl.h>
#include <sys/resource.h>
#endif

PMC_DETAIL_BEGIN

/// The soft RLIMIT_NOFILE.
inline int descriptor_limit() noexcept {
#if PMC_DETAIL_HAS_PERF()
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1 << 30));
#else
    return 0;
#endif
}

/// Scopes open descriptors unasked, so together they keep to a quarter of the limit.
inline int descriptor_share() noexcept { return descriptor_limit() / 4; }

/// In place of an errno: the share is used up.
inline constexpr int over_descriptor_share = 4096;

/// A host that closes every descriptor reuses the low numbers first. A high one then fails to
/// read, where a low one would read the host's file.
inline int move_to_high_number(int number) noexcept {
#if PMC_DETAIL_HAS_PERF()
    const errno_guard keep_errno;
    const int last_quarter = descriptor_limit() - descriptor_share();
    const int lowest = std::min(last_quarter, 768);
    const int moved = number >= lowest ? -1 : ::fcntl(number, F_DUPFD_CLOEXEC, lowest);
    if (moved < 0) return number;
    kernel.close(number);
    return moved;
#else
    return number;
#endif
}

/// Grows the descriptor table to hold the high numbers. With a second thread in the process, the
/// kernel would make the first perf descriptor wait tens of milliseconds for that.
inline void make_room_for_descriptors() noexcept {
#if PMC_DETAIL_HAS_PERF()
    const errno_guard keep_errno;
    const long opened = ::syscall(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC);
    if (opened >= 0) ::syscall(SYS_close, move_to_high_number(static_cast<int>(opened)));
#endif
}

inline u64 event_id_of(int number) noexcept {
    u64 found = 0;
    kernel.control(number, abi::request::get_id, reinterpret_cast<std::uintptr_t>(&found));
    return found;
}

/// The descriptors that are counted against descriptor_share(). It lives in zeroed pages, most of
/// which are never touched.
struct descriptor_table {
    static constexpr int size = 1 << 16; // any beyond stay open in a fork child, until it execs
    int used;
    int end;
    u64 ids[size]; // by number

    void note(int number, u64 id) noexcept {
        if (number >= size) return;
        store(ids[number], id);
        for (int seen = load(end); seen <= number; seen = load(end))
            replace_if(end, seen, number + 1);
    }

    void close_all_in_child() noexcept {
        for (int number = 0; number < end; ++number)
            if (ids[number] != 0 && event_id_of(number) == ids[number]) kernel.close(number);
        used = 0;
    }
};

/// Plain data, so that it can live in mapped memory: its owner calls close().
struct perf_descriptor {
    int number = -1;
    u64 id = 0;                        // the kernel's, unique among all events
    descriptor_table* table = nullptr; // if it is counted in one

    /// Returns 0 or an errno.
    int open(const abi::attributes& attributes, int thread, int cpu, int leader,
             descriptor_table* share = nullptr) noexcept {
        const bool allowed = share == nullptr || atomic_add(share->used, 1) <= descriptor_share();
        const int opened =
            allowed ? kernel.open(attributes, thread, cpu, leader) : -over_descriptor_share;
        if (opened < 0) {
            if (share != nullptr) atomic_add(share->used, -1);
            return -opened;
        }
        number = move_to_high_number(opened);
        id = event_id_of(number);
        table = share;
        if (table != nullptr) table->note(number, id);
        return 0;
    }

    [[nodiscard]] bool is_open() const noexcept { return number >= 0; }

    /// False once the host has closed the number, whether or not it has reused it.
    [[nodiscard]] bool is_own() const noexcept { return is_open() && event_id_of(number) == id; }

    void close() noexcept {
        if (is_own()) kernel.close(number);
        if (table != nullptr) atomic_add(table->used, -1);
        *this = {};
    }
};

PMC_DETAIL_END
