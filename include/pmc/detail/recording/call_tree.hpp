// One thread's paths. The owner adds to them; a snapshot may walk them at any time.
#pragma once

#include <pmc/detail/base/entry_points.hpp>
#include <pmc/detail/recording/running_stats.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

inline constexpr size_t max_name_bytes = size_t{64} << 20; // all of a thread's names together

struct path;

/// The part of a path that the hot path touches: the statistics of its quiet calls, in which
/// nothing happened but that the clock and the registers advanced. One lane for each follows it.
struct alignas(16) node {
    update_sequence updates; // one for each quiet call
    u64 salt = 0;            // with a name's hash, the key of a child
    path* details = nullptr;

    PMC_DETAIL_INLINE running_stats* lanes() noexcept {
        return reinterpret_cast<running_stats*>(this + 1);
    }
};

enum class path_kind : u8 {
    root,
    reported,
    own_work,    // pmc's own, and charged to nobody
    in_own_work, // below that
    over_path_limit,
    over_depth_limit,
};

/// The rest of a path, with the statistics of all other calls.
struct path {
    path_kind kind = path_kind::reported;
    u32 index = no_parent; // among the reported paths
    u32 parent = no_parent;
    u32 depth = 0;
    site name{};
    u64 first_used = 0;
    node* hot = nullptr;
    path* next = nullptr;

    update_sequence updates; // one for each call that is in `columns`
    u64 recursive_calls = 0;
    u64 dropped = 0;
    running_stats* columns = nullptr;
    u64* hidden = nullptr; // for each event, slow paths taken directly inside this path
};

/// Finds a child by its key in exactly two looks (cuckoo hashing), so that finding it costs the
/// same whatever the number of paths and siblings.
class path_table {
public:
    struct entry {
        u64 key;
        node* found;
    };

    path_table() noexcept = default;
    path_table(const path_table&) = delete;
    path_table& operator=(const path_table&) = delete;
    ~path_table() { release(entries_, mask_); }

    /// The entry that has this key, if any has.
    [[nodiscard]] PMC_DETAIL_INLINE const entry& candidate(u64 key) const noexcept {
        const entry* first = &entry_at(entries_, mask_, key);
        const entry* second = &entry_at(entries_, mask_, key >> 32);
        return *if_equal(first->key, key, first, second);
    }

    PMC_DETAIL_NOINLINE bool insert(entry added) noexcept {
        // Half full, such a table starts to fail.
        if (++size_ * 5 > capacity(mask_) * 2 && !grow()) return false;
        while (!try_insert(entries_, mask_, added))
            if (!grow()) return false;
        return true;
    }

private:
    static constexpr size_t first_capacity = 64;

    // The mask is for byte offsets, which saves the hot path a shift.
    static size_t capacity(u64 mask) noexcept {
        return static_cast<size_t>(mask) / sizeof(entry) + 1;
    }

    PMC_DETAIL_INLINE static entry& entry_at(entry* entries, u64 mask, u64 bits) noexcept {
        return *reinterpret_cast<entry*>(reinterpret_cast<char*>(entries) + (bits & mask));
    }

    /// On failure `added` is whichever entry was left without a place.
    PMC_DETAIL_NOINLINE static bool try_insert(entry* entries, u64 mask, entry& added) noexcept {
        entry* place = &entry_at(entries, mask, added.key);
        for (int moves = 0; moves < 200; ++moves) {
            const entry evicted = *place;
            *place = added;
            if (evicted.found == nullptr) return true;
            added = evicted;
            entry* first = &entry_at(entries, mask, added.key);
            place = place == first ? &entry_at(entries, mask, added.key >> 32) : first;
        }
        return false;
    }

    PMC_DETAIL_NOINLINE bool grow() noexcept {
        for (size_t wanted = capacity(mask_) * 2; wanted <= max_paths * 64; wanted *= 2) {
            const u64 mask = (wanted - 1) * sizeof(entry);
            auto* entries = static_cast<entry*>(map_unforked_memory(wanted * sizeof(entry)));
            if (entries == nullptr) return false;
            std::memset(entries, 0, wanted * sizeof(entry)); // takes the faults now
            bool fits = true;
            for (size_t at = 0; at < capacity(mask_) && fits; ++at)
                if (entry moved = entries_[at]; moved.found != nullptr)
                    fits = try_insert(entries, mask, moved);
            if (!fits) {
                release(entries, mask);
                continue;
            }
            release(entries_, mask_);
            entries_ = entries;
            mask_ = mask;
            return true;
        }
        return false;
    }

    PMC_DETAIL_NOINLINE void release(entry* entries, u64 mask) noexcept {
        if (entries != few_) unmap_memory(entries, capacity(mask) * sizeof(entry));
    }

    entry* entries_ = few_;
    u64 mask_ = (first_capacity - 1) * sizeof(entry);
    size_t size_ = 0;
    entry few_[first_capacity] = {};
};

class call_tree {
public:
    path_table table;
    arena hot_memory; // apart from the rest, to keep many paths in few cache lines
    arena memory;

    PMC_DETAIL_NOINLINE bool set_up(size_t lanes, size_t columns, size_t events) noexcept {
        lanes_ = lanes;
        columns_ = columns;
        events_ = events;
        constexpr path_kind kinds[] = {path_kind::root, path_kind::own_work,
                                       path_kind::over_path_limit, path_kind::over_depth_limit};
        for (const path_kind kind : kinds) {
            path* made = make_path(kind, {0, "", 0}, static_cast<u64>(kind) + 1);
            if (made == nullptr) return false;
            special_[static_cast<size_t>(kind)] = made;
        }
        last_ = &special(path_kind::root);
        return true;
    }

    [[nodiscard]] path& special(path_kind kind) const noexcept {
        return *special_[static_cast<size_t>(kind)];
    }

    /// Parents come before their children.
    [[nodiscard]] const path* first_reported() const noexcept {
        return load_acquire(special(path_kind::root).next);
    }

    [[nodiscard]] PMC_DETAIL_INLINE path* find(const path& parent, u64 name_hash) const noexcept {
        const u64 key = parent.hot->salt ^ name_hash;
        const path_table::entry& entry = table.candidate(key);
        return entry.key == key ? entry.found->details : nullptr;
    }

    /// A new child, or the path that stands for those beyond a limit.
    PMC_DETAIL_NOINLINE path& add(const path& parent, const site& name, u64 now) noexcept {
        const bool reported = parent.kind == path_kind::root || parent.kind == path_kind::reported;
        if (parent.depth >= (reported ? max_depth : max_depth_in_own_work))
            return special(path_kind::over_depth_limit);
        size_t& paths = reported ? reported_ : in_own_work_;
        const u64 key = parent.hot->salt ^ name.hash;
        path* made = nullptr;
        if (paths < (reported ? max_paths : 64) && name.size <= max_name_bytes - name_bytes_)
            made = make_path(reported ? path_kind::reported : path_kind::in_own_work, name, key);
        if (made == nullptr || !table.insert({key, made->hot}))
            return special(path_kind::over_path_limit);
        name_bytes_ += name.size;
        made->index = static_cast<u32>(paths++);
        made->parent = parent.index;
        made->depth = parent.depth + 1;
        made->first_used = now;
        if (reported) store_release(last_->next, made);
        if (reported) last_ = made;
        return *made;
    }

    static constexpr size_t max_depth_in_own_work = 4;

private:
    PMC_DETAIL_NOINLINE path* make_path(path_kind kind, const site& name, u64 key) noexcept {
        void* hot = hot_memory.allocate(sizeof(node) + lanes_ * sizeof(running_stats));
        void* cold = memory.allocate(sizeof(path) + columns_ * sizeof(running_stats) +
                                     events_ * sizeof(u64) + name.size);
        if (hot == nullptr || cold == nullptr) return nullptr;
        auto* made = new (cold) path;
        made->kind = kind;
        made->hot = new (hot) node{{}, mix_bits(key), made};
        made->columns = reinterpret_cast<running_stats*>(made + 1);
        made->hidden = reinterpret_cast<u64*>(made->columns + columns_);
        for (size_t lane = 0; lane < lanes_; ++lane) new (made->hot->lanes() + lane) running_stats;
        for (size_t column = 0; column < columns_; ++column)
            new (made->columns + column) running_stats;
        auto* text = reinterpret_cast<char*>(made->hidden + events_);
        std::memcpy(text, name.name, name.size); // its module may be unloaded
        made->name = {name.hash, text, name.size};
        return made;
    }

    size_t lanes_ = 0;
    size_t columns_ = 0;
    size_t events_ = 0;
    size_t reported_ = 0;
    size_t in_own_work_ = 0;
    size_t name_bytes_ = 0;
    path* special_[6] = {};
    path* last_ = nullptr;
};

PMC_DETAIL_END
#endif
