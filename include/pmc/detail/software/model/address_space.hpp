// What the model knows about each address: where its line is in the caches, and where it lies in
// the model's own heap.
//
// Where malloc puts a block depends on all that the process has done before. So the blocks that the
// call allocates are given addresses of the model's own, which depend on nothing but the call.
#pragma once

#include <pmc/detail/software/model/arena.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

inline constexpr u64 line_size = 64;
inline constexpr unsigned cache_levels = 3;

/// Allocators align their blocks to this, so a granule lies in one block and in one line.
inline constexpr u64 granule_size = 16;

struct line_state {
    u32 last_miss[cache_levels]; // by each level's clock; 0 before the first
};

/// It starts out as zeroed memory. The functions that take an arena return null if that is
/// exhausted.
class address_space {
public:
    static constexpr u64 page_size = 4096;
    static constexpr u64 lines_of_page = page_size / line_size;

    struct page {
        line_state* lines;
        u64 moved_by;  // not 0 if all of it lies in one block of the model's heap
        u32* granules; // otherwise, for each: its number in the model's heap, or 0

        [[nodiscard]] PMC_DETAIL_BARE u64 model_address(u64 address) const noexcept {
            if (moved_by != 0 || granules == nullptr) return address + moved_by;
            const u32 number = granules[address % page_size / granule_size];
            return number == 0 ? address
                               : heap_start + granule_size * number + address % granule_size;
        }
    };

    PMC_DETAIL_BARE page* page_of(u64 address, model_arena& arena) noexcept {
        region* found = find_region(address);
        if (PMC_DETAIL_UNLIKELY(found == nullptr)) found = add_region(address, arena);
        return found ? &found->pages[address % region_size / page_size] : nullptr;
    }

    PMC_DETAIL_BARE line_state* line_of(u64 model_address, model_arena& arena) noexcept {
        page* const holder = page_of(model_address, arena);
        if (holder == nullptr) return nullptr;
        if (PMC_DETAIL_UNLIKELY(holder->lines == nullptr)) {
            holder->lines = arena.take<line_state>(lines_of_page);
            if (holder->lines == nullptr) return nullptr;
        }
        return &holder->lines[model_address % page_size / line_size];
    }

    [[nodiscard]] PMC_DETAIL_BARE const line_state& peek(u64 model_address) const noexcept {
        const region* const found = find_region(model_address);
        const line_state* const lines =
            found ? found->pages[model_address % region_size / page_size].lines : nullptr;
        return lines ? lines[model_address % page_size / line_size] : untouched_;
    }

    /// Gives the block the place of the last one of its size that was freed, or else a fresh one.
    PMC_DETAIL_BARE void add_block(u64 address, u64 size, model_arena& arena) noexcept {
        if (size >= largest_block) return;
        const size_class kind = class_of(size);
        u32 place = 0;
        if (free_place* const reused = free_places_[kind.number]) {
            place = reused->first_granule;
            free_places_[kind.number] = reused->next;
            reused->next = spare_;
            spare_ = reused;
        } else {
            place = fresh_place(kind.granules);
        }
        if (place != 0) move(address, size, place, arena);
    }

    PMC_DETAIL_BARE void remove_block(u64 address, u64 size, model_arena& arena) noexcept {
        const page* const first = size < largest_block ? page_of(address, arena) : nullptr;
        const u64 moved = first ? first->model_address(address) : address;
        if (moved == address) return;
        move(address, size, 0, arena);
        if (spare_ == nullptr) {
            constexpr u64 batch = 64;
            spare_ = arena.take<free_place>(batch);
            if (spare_ == nullptr) return;
            for (u64 at = 1; at < batch; ++at) spare_[at - 1].next = &spare_[at];
        }
        free_place* const freed = spare_;
        spare_ = freed->next;
        free_place*& list = free_places_[class_of(size).number];
        freed->first_granule = static_cast<u32>((moved - heap_start) / granule_size);
        freed->next = list;
        list = freed;
    }

private:
    static constexpr u64 region_size = 2 << 20;
    static constexpr u64 bucket_count = 2048;
    static constexpr u64 heap_start = u64{1} << 62;
    static constexpr u64 largest_block = u64{1} << 34;
    /// A page that holds the end of a block needs a table, a quarter of its size. Blocks keep their
    /// real addresses once about this many bytes need one.
    static constexpr u64 most_tabled_bytes = 64 << 20;

    struct region {
        u64 number;
        region* next;
        page pages[region_size / page_size];
    };

    struct free_place {
        free_place* next;
        u32 first_granule;
    };

    struct size_class {
        unsigned number;
        u64 granules;
    };

    static constexpr unsigned exact_classes = 64;
    static constexpr unsigned class_count = exact_classes + 8 * 32;

    /// Small blocks are as far apart as glibc's. Larger ones have eight sizes to each doubling.
    PMC_DETAIL_BARE static size_class class_of(u64 size) noexcept {
        constexpr u64 header = 8;
        const u64 granules = (size + header + granule_size - 1) / granule_size;
        if (granules < exact_classes) return {static_cast<unsigned>(granules), granules};
        const auto shift = static_cast<unsigned>(60 - __builtin_clzll(granules));
        const u64 eighths = granules >> shift;
        return {exact_classes + 8 * shift + static_cast<unsigned>(eighths - 8), (eighths + 1)
                                                                                    << shift};
    }

    /// 0 if the heap is full.
    PMC_DETAIL_BARE u32 fresh_place(u64 granules) noexcept {
        constexpr u64 of_line = line_size / granule_size;
        u64 place = heap_end_ == 0 ? of_line : heap_end_;
        if (granules >= exact_classes) place = (place + of_line - 1) / of_line * of_line;
        if (tabled_bytes_ >= most_tabled_bytes || (place + granules) >> 32 != 0) return 0;
        tabled_bytes_ += granule_size * granules < page_size ? granule_size * granules : page_size;
        heap_end_ = place + granules;
        return static_cast<u32>(place);
    }

    /// To a place in the model's heap, or with 0 back to its real address.
    PMC_DETAIL_BARE void move(u64 address, u64 size, u32 place, model_arena& arena) noexcept {
        const u64 start = address - address % granule_size;
        const u64 end = address + size;
        for (u64 at = start; at < end;) {
            page* const holder = page_of(at, arena);
            if (holder == nullptr) return;
            const u64 page_end = at - at % page_size + page_size;
            const bool is_whole = at % page_size == 0 && page_end <= end;
            holder->moved_by =
                is_whole && place != 0 ? heap_start + granule_size * place - start : 0;
            if (is_whole) {
                at = page_end;
                continue;
            }
            if (holder->granules == nullptr)
                holder->granules = arena.take<u32>(page_size / granule_size);
            if (holder->granules == nullptr) return;
            for (; at < end && at < page_end; at += granule_size)
                holder->granules[at % page_size / granule_size] =
                    place == 0 ? 0 : place + static_cast<u32>((at - start) / granule_size);
        }
    }

    [[gnu::cold]] PMC_DETAIL_BARE region* add_region(u64 address, model_arena& arena) noexcept {
        auto* const added = arena.take<region>();
        if (added == nullptr) return nullptr;
        added->number = address / region_size;
        added->next = buckets_[added->number % bucket_count];
        return buckets_[added->number % bucket_count] = added;
    }

    [[nodiscard]] PMC_DETAIL_BARE region* find_region(u64 address) const noexcept {
        region* next = buckets_[address / region_size % bucket_count];
        while (next != nullptr && PMC_DETAIL_UNLIKELY(next->number != address / region_size))
            next = next->next;
        return next;
    }

    region* buckets_[bucket_count];
    free_place* free_places_[class_count];
    free_place* spare_;
    u64 heap_end_; // in granules
    u64 tabled_bytes_;
    line_state untouched_;
};

PMC_DETAIL_END
#endif
