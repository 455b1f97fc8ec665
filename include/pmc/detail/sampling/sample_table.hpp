// How many samples each path of scopes has at each address, and which file was mapped there then.
// All threads share these tables without a lock or an allocation, so a signal handler may use them,
// and a thread that ends leaves nothing to merge.
#pragma once

#include <pmc/detail/symbols/modules.hpp>

#include <atomic>

PMC_DETAIL_BEGIN

struct sampled_place {
    u64 path;
    u64 address;
    u32 mapping; // in the mapping_log, since another module may get the address later

    bool operator==(const sampled_place& other) const noexcept {
        return path == other.path && address == other.address && mapping == other.mapping;
    }
};

/// It lives in zeroed pages, which it touches as it fills. Past `most_places`, a path's samples at
/// new addresses are counted under `other_addresses`.
template <u32 MostPlaces>
class basic_sample_table {
public:
    static constexpr u32 most_places = MostPlaces;
    static constexpr u64 other_addresses = 0;

    /// False if not even the path has room.
    bool add(const sampled_place& place, u64 samples) noexcept {
        return add_within(most_places, place, samples) ||
               add_within(capacity, {place.path, other_addresses, 0}, samples);
    }

    /// Calls `visit(const sampled_place&, u64 samples)`. A place may come more than once.
    template <class Visit>
    void for_each(const Visit& visit) const {
        for (u32 at = 0; at < used_; ++at)
            if (const u64 samples = entries_[at].samples; samples != 0)
                visit(entries_[at].place, samples);
    }

    /// The places stay, as other threads may be adding to them.
    void forget_samples() noexcept {
        for (u32 at = 0; at < used_; ++at) entries_[at].samples = 0;
    }

private:
    static constexpr u32 capacity = most_places + most_places / 2;
    static constexpr u32 buckets = 2 * most_places;

    struct entry {
        sampled_place place;
        std::atomic<u64> samples; // 0 until `place` is written
    };

    bool add_within(u32 limit, const sampled_place& place, u64 samples) noexcept {
        u64 bucket = mix_bits(place.path ^ mix_bits(place.address));
        for (u32 found = 0; (found = index_[bucket % buckets]) != 0; ++bucket) {
            if (!(entries_[found - 1].place == place)) continue;
            entries_[found - 1].samples += samples;
            return true;
        }
        u32 at = used_;
        do
            if (at >= limit) return false;
        while (!used_.compare_exchange_weak(at, at + 1));
        entries_[at].place = place;
        entries_[at].samples = samples;
        for (u32 none = 0; !index_[bucket % buckets].compare_exchange_strong(none, at + 1);
             none = 0)
            ++bucket;
        return true;
    }

    std::atomic<u32> used_;
    std::atomic<u32> index_[buckets]; // open addressing; an entry's position plus 1
    entry entries_[capacity];
};

using sample_table = basic_sample_table<1 << 17>;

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

    [[nodiscard]] bool is_current(u32 number) const noexcept { return is_current_[number - 1]; }
    [[nodiscard]] bool overflowed() const noexcept { return overflowed_; }
    const code_mapping& operator[](u32 number) const noexcept { return mappings_[number - 1]; }

private:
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
                is_current_[number - 1] = false;
        if (!is_module(mapping)) return;
        const u32 at = used_ < capacity ? used_++ : capacity;
        if (at >= capacity) {
            overflowed_ = true;
            return;
        }
        mappings_[at] = mapping;
        is_current_[at] = true;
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
    std::atomic<bool> is_current_[capacity];
    code_mapping mappings_[capacity];
};

PMC_DETAIL_END
