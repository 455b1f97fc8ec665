// The slowest calls of a path, and what the scopes directly inside them cost.
//
// Each snapshot begins an interval. A call is kept until three slower ones have ended in its own
// interval or later, so the list has the slowest calls since any snapshot.
#pragma once

#include <pmc/detail/scopes/tree/arena.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_kept_calls = 16; // for each path
inline constexpr u32 max_inner_scopes = 16;  // for each call

/// The scopes directly inside one call. Its slots follow it, and any threads may add to them.
struct alignas(8) inner_sums {
    /// A count for each event follows it. One that is negative is not exact.
    struct slot {
        u64 hash; // of its path; 0 while it is free
        u64 calls;

        u64* counts() noexcept { return reinterpret_cast<u64*>(this + 1); }
    };
    static constexpr u64 other_scopes = 1; // the hash of the last slot, which takes the rest
    static constexpr u64 inexact = u64{3} << 62;

    u32 capacity;
    u32 events;

    static constexpr size_t bytes_for(size_t capacity, size_t events) noexcept {
        return sizeof(inner_sums) + capacity * (sizeof(slot) + events * sizeof(u64));
    }
    slot& at(size_t index) noexcept {
        return *reinterpret_cast<slot*>(reinterpret_cast<char*>(this) + bytes_for(index, events));
    }

    [[nodiscard]] u32 used() noexcept {
        u32 index = 0;
        while (index < capacity && load(at(index).hash) != 0) ++index;
        return index;
    }

    slot& claim(u64 hash) noexcept {
        for (size_t index = 0; index + 1 < capacity; ++index) {
            u64& owner = at(index).hash;
            if (load(owner) == 0) replace_if(owner, 0, hash);
            if (load(owner) == hash) return at(index);
        }
        store(at(capacity - 1).hash, other_scopes);
        return at(capacity - 1);
    }
};

/// A value for each counter follows it, which is no_trace_value unless it is exact.
struct alignas(8) call_record {
    call_record* next;
    inner_sums* inside; // null until it needs some
    u64 duration;
    u64 interval;
    u64 start;
    u64 tag;
    bool has_tag;
    char thread_name[16];

    u64* values() noexcept { return reinterpret_cast<u64*>(this + 1); }
    [[nodiscard]] const u64* values() const noexcept {
        return reinterpret_cast<const u64*>(this + 1);
    }

    /// Empties `inside` and gives it room for so many scopes. Null if there is no memory.
    inner_sums* clear_inside(size_t scopes, size_t events, arena& memory) noexcept {
        const u32 capacity = scopes < 4 ? 4 : max_inner_scopes;
        if (inside != nullptr)
            std::memset(&inside->at(0), 0,
                        inner_sums::bytes_for(inside->capacity, events) - sizeof *inside);
        if (scopes == 0 || (inside != nullptr && inside->capacity >= capacity)) return inside;
        void* room = memory.allocate(inner_sums::bytes_for(capacity, events));
        store_release(inside, room == nullptr ? nullptr
                                              : new (room)
                                                    inner_sums{capacity, static_cast<u32>(events)});
        return inside;
    }
};

struct slow_list {
    call_record* first = nullptr; // the slowest
    u64 threshold = 0;            // a call that ends now and takes this long belongs in the list
    u64 changes = 0;              // moves before any record does
    u64 newest_interval = 0;

    void insert(call_record& added) noexcept {
        store(changes, changes + 1);
        order_stores();
        call_record** link = &first;
        while (*link != nullptr && (*link)->duration >= added.duration) link = &(*link)->next;
        added.next = std::exchange(*link, &added);
        newest_interval = std::max(newest_interval, added.interval);
    }

    /// Call after insert(). Puts the records that it does not need in front of `spare`.
    void prune(call_record*& spare) noexcept {
        const auto remove = [&](call_record*& from) {
            call_record* removed = std::exchange(from, from->next);
            removed->next = std::exchange(spare, removed);
        };
        u64 latest[max_slow_calls] = {}; // the ends of the latest intervals that have slower calls
        size_t kept = 0;
        size_t in_interval = 0;
        // A full list gives up an old interval's third call first, and its slowest last.
        call_record** weakest = nullptr;
        size_t weakest_rank = 0;
        for (call_record** link = &first; *link != nullptr;) {
            call_record& call = **link;
            size_t rank = 0;
            while (rank < max_slow_calls && latest[rank] > call.interval) ++rank;
            if (rank == max_slow_calls) {
                remove(*link);
                continue;
            }
            for (size_t at = max_slow_calls - 1; at > rank; --at) latest[at] = latest[at - 1];
            latest[rank] = call.interval + 1;
            if (call.interval == newest_interval && ++in_interval == max_slow_calls)
                threshold = call.duration + 1;
            if (++kept > max_slow_calls && call.interval + 1 < newest_interval &&
                (weakest == nullptr || rank > weakest_rank)) {
                weakest = link;
                weakest_rank = rank;
            }
            link = &call.next;
        }
        if (kept <= max_kept_calls || weakest == nullptr) return;
        remove(*weakest);
        prune(spare);
    }
};

PMC_DETAIL_END
