// Three levels of data cache, the same on every machine.
//
// A level is fully associative and first in, first out: it holds a line until as many other lines
// have missed as it has room for. With no sets, a line's address cannot cause a conflict. And a hit
// changes nothing, which makes it quick to simulate.
#pragma once

#include <pmc/detail/software/model/address_space.hpp>
#include <pmc/detail/software/model/costs.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// 32 KiB, 1 MiB and 8 MiB, and a thirty-second more. Without that margin, a buffer of just such a
/// size would fit or not by its alignment.
inline constexpr u32 cache_lines[cache_levels] = {512 + 16, 16384 + 512, 131072 + 4096};

/// It starts out as zeroed memory, and then needs open().
class caches {
public:
    PMC_DETAIL_BARE void open(model_arena& arena) noexcept {
        arena_ = &arena;
        for (u32& clock : clocks_) clock = first_tick;
    }

    /// True only if the byte is in L1, though not always then.
    [[nodiscard]] PMC_DETAIL_BARE_INLINE bool is_known_hit(u64 address) const noexcept {
        return (tag_of(address) | clocks_[0]) - recent_[slot_of(address)] < cache_lines[0];
    }

    /// A load or store of one byte. With `waits` false, the program has only asked for a prefetch.
    PMC_DETAIL_BARE void touch(u64 address, model_counts& counts, bool waits = true) noexcept {
        const address_space::page* const page = space_.page_of(address, *arena_);
        if (page == nullptr) return;
        const u64 moved = page->model_address(address);
        line_state* const line = space_.line_of(moved, *arena_);
        if (line == nullptr) return;
        if (!holds(0, *line)) miss(moved, *line, counts, waits);

        const u64 entry = tag_of(address) | line->last_miss[0];
        const u64 start = address - moved % line_size;
        const bool is_all_alike = page->moved_by != 0 || page->granules == nullptr;
        if (is_all_alike && (start ^ (start + line_size - 1)) < address_space::page_size) {
            for (u64 at = 0; at < line_size / granule_size; ++at)
                recent_[slot_of(start) + at] = entry;
        } else {
            recent_[slot_of(address)] = entry;
        }
    }

    PMC_DETAIL_BARE void touch_all(u64 address, u64 size, model_counts& counts) noexcept {
        if (size == 0) return;
        const u64 last = address + size - 1;
        for (u64 at = address; at < last && !arena_->is_exhausted; at += line_size)
            if (!is_known_hit(at)) touch(at, counts);
        if (!is_known_hit(last)) touch(last, counts);
    }

    PMC_DETAIL_BARE void add_block(u64 address, u64 size) noexcept {
        space_.add_block(address, size, *arena_);
        forget(address, size);
    }

    PMC_DETAIL_BARE void remove_block(u64 address, u64 size) noexcept {
        space_.remove_block(address, size, *arena_);
        forget(address, size);
    }

private:
    static constexpr u64 recent_slots = 8192;
    static constexpr u32 first_tick = 2 * cache_lines[cache_levels - 1];
    /// A miss beside a line that is among this many of the latest misses has been prefetched.
    static constexpr u32 prefetch_window = 32;

    PMC_DETAIL_BARE_INLINE static u64 slot_of(u64 address) noexcept {
        return address / granule_size % recent_slots;
    }
    PMC_DETAIL_BARE_INLINE static u64 tag_of(u64 address) noexcept {
        return address / (granule_size * recent_slots) << 32;
    }

    [[nodiscard]] PMC_DETAIL_BARE_INLINE u32 age_in(unsigned level,
                                                    const line_state& line) const noexcept {
        return clocks_[level] - line.last_miss[level];
    }
    [[nodiscard]] PMC_DETAIL_BARE_INLINE bool holds(unsigned level,
                                                    const line_state& line) const noexcept {
        return age_in(level, line) < cache_lines[level];
    }

    /// How many levels a line's first use is charged for. The call is taken to have run before, so
    /// its lines are in the first level that has room for all that it has used so far. Otherwise a
    /// small call would cost little but its cold misses, whose number depends on alignment.
    PMC_DETAIL_BARE unsigned levels_of_first_use() noexcept {
        ++lines_used_;
        unsigned levels = 0;
        while (levels < cache_levels && lines_used_ > cache_lines[levels]) ++levels;
        return levels;
    }

    PMC_DETAIL_BARE_INLINE void miss(u64 moved, line_state& line, model_counts& counts,
                                     bool waits) noexcept {
        const u64 place = moved / line_size % address_space::lines_of_page;
        const line_state& below = place != 0 ? (&line)[-1] : space_.peek(moved - line_size);
        const line_state& above =
            place != address_space::lines_of_page - 1 ? (&line)[1] : space_.peek(moved + line_size);
        const unsigned charged = line.last_miss[0] == 0 ? levels_of_first_use() : cache_levels;
        ++counts.of[model_counts::l1_misses];
#pragma GCC unroll 3
        for (unsigned level = 0; level < cache_levels; ++level) {
            if (level != 0 && holds(level, line)) return;
            if (PMC_DETAIL_UNLIKELY(++clocks_[level] == 0)) clocks_[level] = first_tick;
            line.last_miss[level] = clocks_[level];
            if (level >= charged) continue;
            const u32 age_below = age_in(level, below);
            const u32 age_above = age_in(level, above);
            const u32 youngest = age_below < age_above ? age_below : age_above;
            ++counts.of[model_counts::l1_fetches + level];
            counts.of[model_counts::l1_waits + level] += waits && youngest >= prefetch_window;
        }
        ++counts.of[model_counts::llc_misses];
    }

    PMC_DETAIL_BARE void forget(u64 address, u64 size) noexcept {
        const u64 granules = size / granule_size + 2;
        for (u64 at = 0; at < granules && at < recent_slots; ++at)
            recent_[(slot_of(address) + at) % recent_slots] = 0;
    }

    /// Spares most hits the way through `space_`. For a granule, by its real address: its tag, and
    /// when its line last missed L1.
    u64 recent_[recent_slots];
    u32 clocks_[cache_levels]; // each counts its level's misses
    u64 lines_used_;
    model_arena* arena_;
    address_space space_;
};

PMC_DETAIL_END
#endif
