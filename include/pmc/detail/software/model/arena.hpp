// The model's memory, and an array in it. Both start out as zeroed memory.
#pragma once

#include <pmc/detail/software/address_map.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// Multiplying by it spreads a key over the high bits.
inline constexpr u64 hash_factor = 0x9e3779b97f4a7c15;

/// Hands out zeroed memory, and takes it all back at once.
class model_arena {
public:
    own_faults* faults; // which mapping adds to
    bool is_exhausted;

    /// Null if the system has no more.
    template <class Item>
    PMC_DETAIL_BARE Item* take(u64 count = 1) noexcept {
        const u64 size = (sizeof(Item) * count + alignment - 1) / alignment * alignment;
        if (size > end_ - next_ && !add_chunk(size)) return nullptr;
        next_ += size;
        return reinterpret_cast<Item*>(next_ - size);
    }

    /// The arena may lie in its own memory.
    PMC_DETAIL_BARE void release() noexcept {
        const chunk* next = newest_;
        newest_ = nullptr;
        next_ = end_ = mapped_bytes_ = 0;
        while (next != nullptr) {
            const chunk* const gone = next;
            next = gone->older;
            bare_system_call(SYS_munmap, address_of(gone), gone->size);
        }
    }

private:
    static constexpr u64 alignment = 64;

    struct chunk {
        const chunk* older;
        u64 size;
    };

    [[gnu::cold]] PMC_DETAIL_BARE bool add_chunk(u64 needed) noexcept {
        constexpr u64 unit = 32 << 10;
        constexpr u64 most_ahead = 4 << 20;
        if (is_exhausted) return false;
        const u64 ahead = mapped_bytes_ / 8 < most_ahead ? mapped_bytes_ / 8 : most_ahead;
        const u64 size = (alignment + needed + ahead + unit - 1) / unit * unit;
        const u64 start = map_pages(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        is_exhausted = start == 0;
        if (is_exhausted) return false;
        populate(start, size, true, *faults);
        auto* const added = reinterpret_cast<chunk*>(start);
        added->older = newest_;
        added->size = size;
        newest_ = added;
        next_ = address_of(added) + alignment;
        end_ = address_of(added) + size;
        mapped_bytes_ += size;
        return true;
    }

    const chunk* newest_;
    u64 next_;
    u64 end_;
    u64 mapped_bytes_;
};

/// The items are plain data, and move when it grows.
template <class Item>
struct model_array {
    Item* items;
    u32 size;
    u32 capacity;

    /// Adds a zeroed item.
    PMC_DETAIL_BARE bool grow(model_arena& arena) noexcept {
        static_assert(sizeof(Item) % sizeof(u64) == 0);
        using word = volatile u64 __attribute__((may_alias)); // or the loop becomes a memcpy
        if (size == capacity) {
            const u32 larger = capacity == 0 ? 128 : 2 * capacity;
            Item* const moved = arena.take<Item>(larger);
            if (moved == nullptr) return false;
            for (u64 at = 0; at < sizeof(Item) / sizeof(u64) * size; ++at)
                reinterpret_cast<word*>(moved)[at] = reinterpret_cast<word*>(items)[at];
            items = moved;
            capacity = larger;
        }
        ++size;
        return true;
    }
};

PMC_DETAIL_END
#endif
