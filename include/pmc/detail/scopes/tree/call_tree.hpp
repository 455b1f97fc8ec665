// The paths of one thread, or of several that have been added up, with their statistics.
#pragma once

#include <pmc/detail/os/thread_context.hpp>
#include <pmc/detail/scopes/tree/path.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_name_bytes = size_t{64} << 20; // of one tree's run-time names

/// One thread changes it. Another may walk its lists at any time; see tree_merge.hpp.
class call_tree {
public:
    column_layout layout;
    arena memory;
    unrecorded_calls unrecorded;
    u64 untraced = 0;                  // calls that came after the trace was full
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

    /// This tree's counterpart of a path in another, or null.
    [[nodiscard]] path* find_same(const path& other) const noexcept {
        return other.is_reported() ? paths_.find(other.hash) : &special(other.name->kind);
    }

    /// A child, which is added if need be, or the path that stands for those beyond a limit.
    path& child(path& parent, const scope_name& name, u64 now) noexcept {
        if (name.kind > name_kind::task) return special(name.kind);
        if (path* found = paths_.find(parent.salt ^ name.hash)) return *found;
        if (parent.depth >= max_depth) return special(name_kind::over_depth_limit);
        if (size() >= path_limit_) store(is_full, true);
        const scope_name* kept = size() < path_limit_ ? keep_name(name) : nullptr;
        path* added = kept == nullptr ? nullptr : make_path(*kept, parent.salt ^ name.hash);
        if (added == nullptr || !paths_.insert(*added)) return special(name_kind::over_path_limit);
        added->index = static_cast<u32>(size() - 1);
        added->parent = &parent;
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

    /// A record for a call that takes at least `place.slow_from`, in its place among the slowest.
    /// The caller fills in the rest. Null if there is no memory.
    call_record* add_slow_call(path& place, u64 duration) noexcept {
        call_record* record = place.slowest;
        size_t kept = 0;
        for (const call_record* each = record; each != nullptr; each = each->next) ++kept;
        if (kept == max_slow_calls)
            place.slowest = record->next;
        else if (record = make_record(); record == nullptr)
            return nullptr;
        call_record** link = &place.slowest;
        while (*link != nullptr && (*link)->duration < duration) link = &(*link)->next;
        record->next = *link;
        record->duration = duration;
        *link = record;
        if (kept + 1 >= max_slow_calls) place.slow_from = place.slowest->duration + 1;
        place.forget_usual();
        return record;
    }

    call_record* make_record() noexcept {
        return static_cast<call_record*>(memory.allocate(record_bytes()));
    }
    [[nodiscard]] size_t record_bytes() const noexcept {
        return sizeof(call_record) + layout.counters * sizeof(u64);
    }

    void add_to_trace(call_record& record) noexcept {
        record.next = nullptr;
        store_release(*trace_end_, &record);
        trace_end_ = &record.next;
    }
    /// In the order in which the calls ended.
    [[nodiscard]] const call_record* first_traced() const noexcept { return load_acquire(trace_); }

private:
    path* make_path(const scope_name& name, u64 hash) noexcept {
        void* room = memory.allocate(path::bytes_for(layout.size));
        if (room == nullptr) return nullptr;
        auto* made =
            new (room) path{hash, name.is_permanent ? &name : nullptr, &name, mix_bits(hash)};
        std::uninitialized_default_construct_n(made->blocks(), blocks_for(layout.size));
        return made;
    }

    hash_table<path> paths_;
    hash_table<scope_name> names_;
    size_t path_limit_ = 0;
    size_t name_bytes_ = 0;
    path* special_[6] = {};
    path* last_ = nullptr;
    call_record* trace_ = nullptr;
    call_record** trace_end_ = &trace_;
};

/// An empty tree in a mapping of its own, or null.
inline call_tree* make_tree(const column_layout& layout) noexcept {
    auto* tree = make_mapped<call_tree>(map_unforked_memory);
    if (tree == nullptr) return nullptr;
    tree->layout = layout;
    if (!tree->set_up()) destroy_mapped(std::exchange(tree, nullptr));
    return tree;
}

PMC_DETAIL_END
