// Packs numbers and counts for the HTML report. web/packed.js reads them.
#pragma once

#include <pmc/detail/report/listing.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

/// Appends numbers as base-64 digits. Each digit holds five bits, the lowest first, and has 32
/// added if another digit follows.
inline void pack(std::string& out, std::initializer_list<u64> numbers) {
    constexpr const char* digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (u64 number : numbers) {
        for (; number >= 32; number /= 32) out += digits[32 + number % 32];
        out += digits[number];
    }
}

inline size_t count_nonzero(const std::vector<u64>& numbers) noexcept {
    return numbers.size() - static_cast<size_t>(std::count(numbers.begin(), numbers.end(), u64{0}));
}

/// The first number of a packed count, which says what follows it.
struct count_form {
    static constexpr u64 unavailable = 0;
    static constexpr u64 not_counted = 1;
    static constexpr u64 sum_of_threads = 2; // the path's earlier counts add up to this one
    static constexpr u64 uniform = 3;        // the total, all of it self, and the same in each call
    static constexpr u64 exact = 4;          // the total, the self and the distribution
    static constexpr u64 estimated = 5; // the same, with coverage in millionths after the total
};

/// A list of the buckets in use. Each is twice its calls, plus one if its distance from the last is
/// not 1, in which case that distance follows. After a list that is not empty come the minimum and
/// the range.
inline void pack_distribution(std::string& out, const distribution& values) {
    const std::vector<u64>& buckets = values.buckets;
    const size_t used = count_nonzero(buckets);
    pack(out, {used});
    size_t last = 0;
    for (size_t at = 0; at < buckets.size(); ++at) {
        if (buckets[at] == 0) continue;
        const size_t distance = values.first_bucket + at - last;
        if (distance == 1)
            pack(out, {2 * buckets[at]});
        else
            pack(out, {2 * buckets[at] + 1, distance});
        last += distance;
    }
    if (used != 0) pack(out, {values.min, values.max - values.min});
}

inline bool is_uniform(const tally& counted, u64 calls) noexcept {
    const distribution& values = counted.values;
    return values.buckets.size() == 1 && values.buckets[0] == calls && values.min == values.max &&
           counted.total.count == values.min * calls && counted.self.count == counted.total.count;
}

/// `calls` leaves out recursive ones.
inline std::string packed_count(const tally& counted, u64 calls, const event_status& status) {
    const estimate total = estimate_of(counted.total, counted, status);
    const estimate self = estimate_of(counted.self, counted, status);
    std::string out;
    if (!total.known) {
        const bool is_unavailable = total.quality == quality::unavailable;
        pack(out, {is_unavailable ? count_form::unavailable : count_form::not_counted});
    } else if (total.quality == quality::exact && self.known && is_uniform(counted, calls)) {
        pack(out, {count_form::uniform, total.value});
    } else {
        if (total.quality == quality::exact)
            pack(out, {count_form::exact, total.value});
        else
            pack(out, {count_form::estimated, total.value,
                       std::max(u64{1}, multiply_divide(1'000'000, total.running, total.enabled))});
        pack(out, {!self.known ? 0 : self.value == total.value ? 1 : self.value + 2});
        pack_distribution(out, counted.values);
    }
    return out;
}

/// One event's count for each of a path's rows, of which the last is that of all threads.
inline void pack_counts(std::string& out, const hidden_vector<const path_row*>& rows, size_t event,
                        const event_status& status) {
    tally sum;
    for (const path_row* row : rows) {
        const tally& counted = row->tallies[event];
        const u64 calls = row->calls - row->recursive_calls;
        const std::string packed = packed_count(counted, calls, status);
        // The rows of a difference of snapshots need not add up, and estimates never do.
        if (row == rows.back() && estimate_of(sum.total, sum, status).quality == quality::exact &&
            packed == packed_count(sum, calls, status))
            pack(out, {count_form::sum_of_threads});
        else
            out += packed;
        merge(sum, counted);
    }
}

PMC_DETAIL_END
