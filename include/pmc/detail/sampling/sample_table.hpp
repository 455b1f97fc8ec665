// How many samples each path of scopes has at each address. All threads add to one table, without a
// lock or an allocation, so a thread that ends leaves nothing to merge.
#pragma once

#include <pmc/detail/base/hash.hpp>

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

PMC_DETAIL_END
