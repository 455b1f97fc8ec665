// How many samples each path of scopes has at each address, under each chain of callers. All
// threads share the table without a lock or an allocation, so a signal handler may use it, and a
// thread that ends leaves nothing to merge.
#pragma once

#include <pmc/detail/snapshot/samples.hpp>

#include <atomic>

PMC_DETAIL_BEGIN

/// How a caller was found. One that sets up no frame leaves its own caller out of the kernel's
/// chain, so that one is guessed, and the guess is checked when it is named.
enum class found_by : u16 { sample, chain, guess_from_top, guess_from_below };

struct sampled_place {
    u64 path;
    u64 address;
    u32 caller = no_caller; // its place in the table
    u16 mapping = 0;        // in the mapping_log, since another module may get the address later
    found_by way = found_by::sample;

    bool operator==(const sampled_place& other) const noexcept {
        return path == other.path && address == other.address && caller == other.caller &&
               mapping == other.mapping && way == other.way;
    }
};

/// It lives in zeroed pages, which it touches as it fills. Callers may take half of it. Past
/// `most_places`, a path's samples at new addresses are counted under `other_addresses`.
template <u32 MostPlaces>
class basic_sample_table {
public:
    static constexpr u32 most_places = MostPlaces;
    static constexpr u64 other_addresses = 0;

    /// Returns its place, or no_caller if there is no room.
    u32 add_caller(const sampled_place& place) noexcept { return enter(most_places / 2, place); }

    /// `periods` is what the sample stands for. False if not even the path has room.
    bool add(const sampled_place& place, double periods) noexcept {
        return add(place, periods, periods * periods);
    }

    bool add(sampled_place place, double periods, double variance) noexcept {
        u32 at = place.caller != no_caller ? enter(most_places / 2, place) : none;
        place.caller = no_caller;
        if (at == none) at = enter(most_places, place);
        if (at == none) at = enter(capacity, {place.path, other_addresses});
        if (at == none) return false;
        entries_[at].samples += static_cast<u64>(periods * parts);
        entries_[at].squares += static_cast<u64>(variance * parts);
        return true;
    }

    /// A caller comes before what it called. A place may come more than once.
    [[nodiscard]] u32 size() const noexcept { return used_; }

    /// In whole periods. Each place rounds up from a fraction of its own, so that none is favoured.
    [[nodiscard]] u64 samples_at(u32 at) const noexcept { return whole(entries_[at].samples, at); }
    [[nodiscard]] u64 squares_at(u32 at) const noexcept { return whole(entries_[at].squares, at); }

    /// Only for a place that has samples, or called one that has.
    const sampled_place& operator[](u32 at) const noexcept { return entries_[at].place; }

    /// The places stay, as other threads may be adding to them.
    void forget_samples() noexcept {
        for (u32 at = 0; at < used_; ++at) entries_[at].samples = entries_[at].squares = 0;
    }

private:
    static constexpr u32 none = no_caller;
    static constexpr u32 capacity = most_places + most_places / 2;
    static constexpr u32 buckets = 2 * most_places;
    static constexpr u32 parts = 1024; // of a period

    struct entry {
        sampled_place place;
        std::atomic<u64> samples;
        std::atomic<u64> squares;
    };

    static u64 whole(u64 amount, u32 at) noexcept {
        return (amount + mix_bits(at + 1) % parts) / parts;
    }

    u32 enter(u32 limit, const sampled_place& place) noexcept {
        u64 bucket = mix_bits(place.path ^ mix_bits(place.address + mix_bits(place.caller)));
        for (u32 found = 0; (found = index_[bucket % buckets]) != 0; ++bucket)
            if (entries_[found - 1].place == place) return found - 1;
        u32 at = used_;
        do
            if (at >= limit) return none;
        while (!used_.compare_exchange_weak(at, at + 1));
        entries_[at].place = place;
        for (u32 empty = 0; !index_[bucket % buckets].compare_exchange_strong(empty, at + 1);
             empty = 0)
            ++bucket;
        return at;
    }

    std::atomic<u32> used_;
    std::atomic<u32> index_[buckets]; // open addressing; an entry's position plus 1
    entry entries_[capacity];
};

using sample_table = basic_sample_table<1 << 18>;

PMC_DETAIL_END
