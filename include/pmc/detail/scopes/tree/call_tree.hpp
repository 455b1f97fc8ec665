// The paths of one thread, or of several that have been added up, with their statistics.
#pragma once

#include <pmc/detail/os/thread_context.hpp>
#include <pmc/detail/scopes/tree/path.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_name_bytes = size_t{64} << 20; // of one tree's run-time names

/// Copies whole words that another thread may be writing. An update_sequence then tells whether
/// the copy is good, which ThreadSanitizer cannot know.
__attribute__((no_sanitize("thread"), noinline)) inline void copy_racing(void* to, const void* from,
                                                                         size_t bytes) noexcept {
    using word __attribute__((may_alias)) = std::uintptr_t;
    for (size_t at = 0; at < bytes / sizeof(word); ++at)
        static_cast<word*>(to)[at] = static_cast<const volatile word*>(from)[at];
}

template <class Value>
Value load_racing(const Value& from) noexcept {
    Value copy;
    copy_racing(&copy, &from,
                sizeof(Value)); // NOLINT(bugprone-sizeof-expression): may be a pointer
    return copy;
}

/// One thread changes it. Another may walk its lists at any time; see tree_merge.hpp.
class call_tree {
public:
    column_layout layout;
    arena memory;
    unrecorded_calls unrecorded;
    bool is_full = false;              // it has refused a path or a name
    const cost_table* costs = nullptr; // the latest that were taken out of its counts

    /// Call once `layout` is set. False if there is no memory.
    bool set_up(size_t path_limit = max_paths) noexcept {
        path_limit_ = path_limit;
        for (const scope_name* name :
             {&root_name, &own_work_name, &over_path_limit_name, &over_depth_limit_name}) {
            path*& made = special_[static_cast<size_t>(name->kind)] = make_path(*name, name->hash);
            if (made == nullptr) return false;
        }
        last_ = &special(name_kind::root);
        return true;
    }

    /// The root, and the other paths that are in no report.
    [[nodiscard]] path& special(name_kind kind) const noexcept {
        return *special_[static_cast<size_t>(kind)];
    }
    [[nodiscard]] const path* first() const noexcept {
        return load_acquire(special(name_kind::root).next);
    }
    [[nodiscard]] size_t size() const noexcept { return paths_.size(); }
    void limit_paths(size_t limit) noexcept { path_limit_ = limit; }

    [[nodiscard]] hash_table<path>::view paths() const noexcept { return paths_.elements(); }

    [[nodiscard]] path* find(u64 hash) const noexcept { return paths_.find(hash); }

    /// This tree's counterpart of a path in another, or null.
    [[nodiscard]] path* find_same(const path& other) const noexcept {
        return other.is_reported() ? paths_.find(other.hash) : &special(other.name->kind);
    }

    /// A child, which is added if need be, or the path that stands for those beyond a limit. That
    /// may be the parent.
    path& child(path& parent, const scope_name& name, u64 now) noexcept {
        if (name.kind == name_kind::over_path_limit) return overflow(parent, name, now);
        if (name.kind > name_kind::task) return special(name.kind);
        if (path* found = paths_.find(parent.salt ^ name.hash)) return *found;
        if (parent.depth >= max_depth) return special(name_kind::over_depth_limit);
        const bool has_room =
            size() < path_limit_ || &name == &other_scopes_name || &name == &other_tasks_name;
        if (!has_room) store(is_full, true);
        const scope_name* kept = has_room ? keep_name(name) : nullptr;
        if (kept == nullptr) return overflow(parent, name, now);
        path* added = make_path(*kept, parent.salt ^ name.hash);
        if (added == nullptr || !paths_.insert(*added)) return special(name_kind::over_path_limit);
        added->index = static_cast<u32>(size() - 1);
        added->parent = &parent;
        ++parent.child_paths;
        added->depth = static_cast<u16>(parent.depth + 1);
        added->first_used = now;
        store_release(last_->next, added);
        return *(last_ = added);
    }

    [[nodiscard]] const scope_name* find_name(u64 hash) const noexcept { return names_.find(hash); }

    /// The same name, lasting as long as this tree. Null if there is no room for it.
    const scope_name* keep_name(const scope_name& name) noexcept {
        if (name.is_permanent) return name.weight == 0 ? &name : &unweighted(name);
        if (const scope_name* known = find_name(name.hash)) return known;
        const size_t bytes = name.text.size();
        if (size() >= path_limit_ || names_.size() >= 2 * path_limit_ ||
            bytes > max_name_bytes - name_bytes_) {
            store(is_full, true);
            return nullptr;
        }
        auto* room = static_cast<char*>(memory.allocate(sizeof name + bytes));
        if (room == nullptr) return nullptr;
        auto* copy = new (room) scope_name{name};
        copy->text = {room + sizeof name, name.text.copy(room + sizeof name, bytes)};
        name_bytes_ += bytes;
        return names_.insert(*copy) ? copy : nullptr;
    }

    /// For calls that found no path. That is for lack of memory, unless a limit has been reached.
    void count_unrecorded(u64 calls) noexcept {
        (is_full ? unrecorded.over_path_limit : unrecorded.out_of_memory) += calls;
    }

    void count_dropped(path& place, drop_cause cause, u64 calls = 1) noexcept {
        if (!place.is_reported()) return;
        if (place.dropped == nullptr)
            place.dropped = static_cast<u64*>(memory.allocate(drop_causes * sizeof(u64)));
        (place.dropped != nullptr ? place.dropped[static_cast<size_t>(cause)]
                                  : unrecorded.out_of_memory) += calls;
    }

    /// Null if there is no memory.
    part_sums* moved_parts(path& place) noexcept {
        if (PMC_DETAIL_UNLIKELY(place.moved == nullptr))
            place.moved =
                static_cast<part_sums*>(memory.allocate(part_sums::bytes_for(layout.size)));
        return place.moved;
    }

    /// A record in its place among the slowest, or null if there is no memory. The caller fills in
    /// the rest, and then calls prune_slow_calls().
    call_record* add_slow_call(path& place, u64 duration, u64 interval) noexcept {
        call_record* record = spare_records_;
        if (record != nullptr)
            spare_records_ = record->next;
        else if (record = static_cast<call_record*>(memory.allocate(record_bytes()));
                 record == nullptr)
            return nullptr;
        record->duration = duration;
        record->interval = interval;
        place.slow.insert(*record);
        return record;
    }

    void prune_slow_calls(path& place) noexcept {
        place.slow.prune(spare_records_);
        place.forget_usual();
    }

    [[nodiscard]] size_t record_bytes() const noexcept {
        return sizeof(call_record) + layout.counters * sizeof(u64);
    }

    /// `from` may be null, and other threads may be adding to it.
    void copy_inside(call_record& record, inner_sums* from) noexcept {
        const size_t used = from == nullptr ? 0 : from->used();
        inner_sums* to = record.clear_inside(used, layout.events, memory);
        if (to != nullptr && used != 0)
            copy_racing(&to->at(0), &from->at(0),
                        inner_sums::bytes_for(used, layout.events) - sizeof *to);
    }

    /// An interval's first calls are its slowest so far.
    void begin_interval() noexcept {
        for (path* place = special(name_kind::root).next; place != nullptr; place = place->next)
            if (std::exchange(place->slow.threshold, 0) != 0) place->forget_usual();
    }

private:
    path& overflow(path& parent, const scope_name& name, u64 now) noexcept {
        if (!is_full) return special(name_kind::over_path_limit);
        if (parent.name == &other_scopes_name) return parent;
        return child(parent, name.kind == name_kind::task ? other_tasks_name : other_scopes_name,
                     now);
    }

    path* make_path(const scope_name& name, u64 hash) noexcept {
        void* room = memory.allocate(path::bytes_for(layout.size));
        if (room == nullptr) return nullptr;
        auto* made =
            new (room) path{hash, name.is_permanent ? &name : nullptr, &name, mix_bits(hash)};
        for (size_t at = 0; at < blocks_for(layout.size); ++at)
            new (made->blocks() + at) column_block;
        return made;
    }

    hash_table<path> paths_;
    hash_table<scope_name> names_;
    size_t path_limit_ = 0;
    size_t name_bytes_ = 0;
    path* special_[6] = {};
    path* last_ = nullptr;
    call_record* spare_records_ = nullptr;
};

/// An empty tree in a mapping of its own, or null.
inline call_tree* make_tree(const column_layout& layout) noexcept {
    auto* tree = make_mapped<call_tree>(spares.trees);
    if (tree == nullptr) return nullptr;
    tree->layout = layout;
    if (!tree->set_up()) destroy_mapped(std::exchange(tree, nullptr));
    return tree;
}

PMC_DETAIL_END
