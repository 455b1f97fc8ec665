// The running statistics of one column on one path. Only the owning thread writes them, and a
// snapshot may read them at any time.
#pragma once

#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/recording/arena.hpp>
#include <pmc/detail/snapshot/buckets.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

/// The part of a histogram that has been needed so far. Its counts follow it.
struct bucket_window {
    u32 first;
    u32 size;

    u64* counts() noexcept { return reinterpret_cast<u64*>(this + 1); }
};

struct running_stats {
    u64 total = 0;
    u64 children = 0; // the part of `total` that was spent in scopes inside
    u64 min = u64{1} << 63;
    u64 span = 0;               // max less min; all of that range is in the window
    std::uintptr_t buckets = 0; // where bucket 0 would be
    bucket_window* window = nullptr;

    PMC_DETAIL_INLINE void add_to_sums(u64 value, u64 in_children) noexcept {
        store_pair(total, children, total + value, children + in_children);
    }

    /// For a value from min to max.
    PMC_DETAIL_INLINE void count_in_bucket(u64 value) const noexcept {
        u64& bucket = *reinterpret_cast<u64*>(buckets + bucket_of(value) * sizeof(u64));
        store(bucket, bucket + 1);
    }

    /// For any value. It costs the same each time, unless it returns true: the window had to grow.
    PMC_DETAIL_INLINE bool add_to_distribution(u64 value, arena& memory,
                                               size_t first_size = 4) noexcept {
        const bool grows = window == nullptr || bucket_of(value) - window->first >= window->size;
        if (PMC_DETAIL_UNLIKELY(grows) && !grow_window(value, memory, first_size)) return true;
        extend_range(value);
        count_in_bucket(value);
        return grows;
    }

    PMC_DETAIL_INLINE void extend_range(u64 value) noexcept {
        const u64 max = signed_max(min + span, value);
        store(min, 0 - signed_max(0 - min, 0 - value));
        store(span, max - min);
    }

    /// At least doubles it, so that the windows left behind take less than the last one.
    PMC_DETAIL_NOINLINE bool grow_window(u64 value, arena& memory, size_t first_size) noexcept {
        const auto lower_by = [](size_t from, size_t amount) {
            return from > amount ? from - amount : 0;
        };
        const size_t bucket = bucket_of(value);
        size_t first = window == nullptr ? lower_by(bucket, first_size / 2) : window->first;
        size_t end = first + (window == nullptr ? first_size : window->size);
        const size_t margin = end - first;
        if (bucket < first) first = bucket + margin < first ? bucket : lower_by(first, margin);
        if (bucket >= end) end = bucket >= end + margin ? bucket + 1 : end + margin;
        first = first / 4 * 4;
        end = end < bucket_limit ? (end + 3) / 4 * 4 : bucket_limit;

        void* room = memory.allocate(sizeof(bucket_window) + (end - first) * sizeof(u64));
        if (room == nullptr) return false;
        auto* wider =
            new (room) bucket_window{static_cast<u32>(first), static_cast<u32>(end - first)};
        if (window == nullptr)
            store(min, value);
        else
            std::memcpy(wider->counts() + (window->first - first), window->counts(),
                        window->size * sizeof(u64));
        buckets = reinterpret_cast<std::uintptr_t>(wider->counts()) - first * sizeof(u64);
        store_release(window, wider);
        return true;
    }
};

/// Odd while statistics are being changed, so that a snapshot can tell a torn copy.
class update_sequence {
public:
    PMC_DETAIL_INLINE u64 begin() noexcept {
        const u64 before = value_;
        store(value_, before + 1);
        order_stores();
        return before;
    }
    PMC_DETAIL_INLINE void end(u64 begun) noexcept {
        order_stores();
        store(value_, begun + 2);
    }

    /// Calls `copy`, which loads with acquire, until it has run undisturbed. Returns the number
    /// of updates that it saw. A writer that never finishes cannot hold it up for ever.
    template <class Copy>
    u64 read(bool writer_may_run, const Copy& copy) const noexcept {
        for (int tries = 1;; ++tries) {
            const u64 before = load_acquire(value_);
            copy();
            const bool whole = before % 2 == 0 && load(value_) == before;
            if (whole || !writer_may_run || tries == 2'000'000) return before / 2;
            if (tries % 64 == 0) yield_thread();
        }
    }

private:
    u64 value_ = 0;
};

PMC_DETAIL_END
#endif
