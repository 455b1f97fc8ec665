// Which file was mapped at an address when it was sampled. All threads share the log without a lock
// or an allocation, so a signal handler may use it.
#pragma once

#include <pmc/detail/symbols/modules.hpp>

#include <atomic>

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
/// Whether the file is still mapped at just that range, or /proc will not say.
inline bool is_still_mapped(const code_mapping& mapping, u64 end) noexcept {
    const errno_guard keep_errno;
    constexpr std::string_view folder = "/proc/self/map_files/";
    char link[64] = {};
    char* dash =
        std::to_chars(link + folder.copy(link, folder.size()), link + 40, mapping.start, 16).ptr;
    *dash = '-';
    std::to_chars(dash + 1, link + 60, end, 16);
    char target[sizeof mapping.path];
    const long size = ::syscall(SYS_readlinkat, AT_FDCWD, link, target, sizeof target - 1);
    if (size < 0) return errno != ENOENT;
    const std::string_view path{target, static_cast<size_t>(size)};
    if (without_deletion_mark(path) != without_deletion_mark(mapping.path)) return false;
    return path != without_deletion_mark(path) ||
           identity_of_file(mapping.path).changed_at <= mapping.seen_at;
}

/// The program, the vDSO and the C library are never unloaded.
inline bool is_permanent(const code_mapping& mapping) noexcept {
    return mapping.holds(::getauxval(AT_ENTRY)) || mapping.path == vdso_path ||
           mapping.holds(reinterpret_cast<std::uintptr_t>(&::getauxval));
}
#else
inline bool is_still_mapped(const code_mapping&, u64) noexcept { return true; }
inline bool is_permanent(const code_mapping&) noexcept { return true; }
#endif

/// A report may come long after a module was unloaded, so its mapping is kept. The log lives in
/// zeroed pages. Mappings are numbered from 1.
class mapping_log {
public:
    static constexpr u32 unknown = 0;
    static constexpr u32 capacity = 4096;

    /// The mapping that holds an address now, as far as the log knows.
    [[nodiscard]] u32 find(u64 address) const noexcept {
        for (u32 number = size(); number != unknown; --number)
            if (is_current(number) && (*this)[number].holds(address)) return number;
        return unknown;
    }

    /// Like find(), but asks /proc about an address that the log lacks.
    u32 find_or_scan(u64 address) noexcept {
        u32 number = find(address);
        if (number != unknown || (last_scan_missed_ && !is_scan_due())) return number;
        scan();
        number = find(address);
        last_scan_missed_ = number == unknown; // as for generated code
        return number;
    }

    /// A thread that is not sampled may have put another module in this one's place. Returns the
    /// mapping that holds the address now. /proc is asked once for each `occasion`.
    u32 confirm(u32 number, u64 address, u64 occasion) noexcept {
        if (number == unknown || is_permanent((*this)[number])) return number;
        status& known = statuses_[number - 1];
        if (known.confirmed_on.exchange(occasion) == occasion ||
            is_still_mapped((*this)[number], known.end))
            return number;
        for_each_code_mapping("/proc/self/maps", [&](const code_mapping& mapping) {
            if (!mapping.holds(address)) return;
            if (mapping.start != (*this)[number].start ||
                without_deletion_mark(mapping.path) != without_deletion_mark((*this)[number].path))
                return add(mapping);
            known.end = mapping.end;
            add_new(mapping);
        });
        return find(address);
    }

    /// For a mapping that the kernel has just reported. A file that was rebuilt may come back to
    /// the same address with the same inode.
    void add_new(const code_mapping& mapping) noexcept {
        const u32 known = find_same(mapping);
        if (known == unknown || identity_of_file(mapping.path).changed_at > (*this)[known].seen_at)
            add(mapping);
    }

    /// Only sampled threads report what they load, so /proc is read now and then too, for at most
    /// 0.2% of one thread's time.
    void scan_if_due() noexcept {
        if (is_scan_due()) scan();
    }

    [[nodiscard]] bool is_current(u32 number) const noexcept {
        return statuses_[number - 1].is_current;
    }
    [[nodiscard]] bool overflowed() const noexcept { return overflowed_; }
    const code_mapping& operator[](u32 number) const noexcept { return mappings_[number - 1]; }

private:
    struct status {
        std::atomic<u64> end; // the loader maps a whole file first, and then its parts over that
        std::atomic<u64> confirmed_on;
        std::atomic<bool> is_current;
    };

    [[nodiscard]] u32 size() const noexcept { return std::min(used_.load(), capacity); }

    [[nodiscard]] u32 find_same(const code_mapping& mapping) const noexcept {
        const u32 number = find(mapping.start);
        if (number == unknown) return unknown;
        const code_mapping& known = (*this)[number];
        const bool same = known.inode == mapping.inode && mapping.end <= known.end &&
                          known.start - known.file_offset == mapping.start - mapping.file_offset;
        return same ? number : unknown;
    }

    void add(const code_mapping& mapping) noexcept {
        for (u32 number = size(); number != unknown; --number)
            if (is_current(number) && (*this)[number].start < mapping.end &&
                mapping.start < (*this)[number].end)
                statuses_[number - 1].is_current = false;
        if (!is_module(mapping)) return;
        const u32 at = used_ < capacity ? used_++ : capacity;
        if (at >= capacity) {
            overflowed_ = true;
            return;
        }
        mappings_[at] = mapping;
        statuses_[at].end = mapping.end;
        statuses_[at].is_current = true;
    }

    /// The subtraction wraps if the clock was set back.
    [[nodiscard]] bool is_scan_due() const noexcept {
        return calendar_nanoseconds() - scanned_at_ >= pause_;
    }

    void scan() noexcept {
        constexpr u64 longest_pause = 10'000'000'000;
        const u64 start = scanned_at_ = calendar_nanoseconds();
        for_each_code_mapping("/proc/self/maps", [this](const code_mapping& mapping) {
            if (find_same(mapping) == unknown) add(mapping);
        });
        pause_ = 500 * std::min(calendar_nanoseconds() - start, longest_pause / 500);
    }

    std::atomic<u64> scanned_at_;
    std::atomic<u64> pause_;
    std::atomic<bool> last_scan_missed_;
    std::atomic<bool> overflowed_;
    std::atomic<u32> used_;
    status statuses_[capacity];
    code_mapping mappings_[capacity];
};

PMC_DETAIL_END
