// Adds up rows that have the same path.
#pragma once

#include <pmc/detail/base/entry_points.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <vector>

PMC_DETAIL_BEGIN

class row_merger {
public:
    std::vector<path_row> rows;  // parents first
    std::vector<u64> first_used; // for each row

    /// The row of a path, or no_parent if it is new and may not be added.
    u32 row_for(u32 parent, std::string_view name, size_t events, u64 used_at,
                bool may_add = true) {
        if (rows.size() * 2 >= slots_.size()) grow();
        u64& slot = slot_for(parent, name);
        if (slot == 0) {
            if (!may_add) return no_parent;
            path_row& added = rows.emplace_back();
            added.parent = parent;
            added.name = name;
            added.tallies = std::vector<tally>(events);
            first_used.push_back(used_at);
            slot = rows.size();
        }
        const auto row = static_cast<u32>(slot - 1);
        if (used_at < first_used[row]) first_used[row] = used_at;
        return row;
    }

    /// Returns, for each of the other's rows, the one that it went into.
    std::vector<u32> add(const row_merger& other) {
        std::vector<u32> went_to(other.rows.size());
        for (size_t at = 0; at < other.rows.size(); ++at) {
            const path_row& from = other.rows[at];
            went_to[at] = row_for(from.parent == no_parent ? no_parent : went_to[from.parent],
                                  from.name, from.tallies.size(), other.first_used[at]);
            path_row& into = rows[went_to[at]];
            into.calls += from.calls;
            into.recursive_calls += from.recursive_calls;
            into.dropped += from.dropped;
            into.threads += from.threads;
            for (size_t index = 0; index < from.tallies.size(); ++index)
                merge(into.tallies[index], from.tallies[index]);
        }
        return went_to;
    }

private:
    u64& slot_for(u32 parent, std::string_view name) noexcept {
        for (u64 at = mix_bits(hash_name(name.data(), name.size()) + parent);; ++at) {
            u64& slot = slots_[static_cast<size_t>(at % slots_.size())];
            if (slot == 0) return slot;
            const path_row& row = rows[static_cast<size_t>(slot - 1)];
            if (row.parent == parent && row.name == name) return slot;
        }
    }

    void grow() {
        slots_ = std::vector<u64>(rows.size() * 4 + 16);
        for (size_t at = 0; at < rows.size(); ++at)
            slot_for(rows[at].parent, rows[at].name) = at + 1;
    }

    std::vector<u64> slots_; // a row's index plus one, or 0
};

/// Empties the merger into rows that are depth first, with siblings in order of first use.
/// `moved_to` gets each row's new index.
inline std::vector<path_row> take_depth_first(row_merger& merged, std::vector<u32>& moved_to) {
    const size_t size = merged.rows.size();
    std::vector<u64> by_time(2 * size); // pairs of a time and a row
    std::vector<u32> subtree(size);
    for (size_t at = size; at-- > 0;) {
        by_time[2 * at] = merged.first_used[at];
        by_time[2 * at + 1] = at;
        ++subtree[at];
        if (merged.rows[at].parent != no_parent) subtree[merged.rows[at].parent] += subtree[at];
    }
    if (size > 0)
        std::qsort(by_time.data(), size, 2 * sizeof(u64),
                   [](const void* first, const void* second) {
                       const auto* left = static_cast<const u64*>(first);
                       const auto* right = static_cast<const u64*>(second);
                       const size_t part = left[0] == right[0] ? 1 : 0;
                       return left[part] < right[part] ? -1 : left[part] > right[part] ? 1 : 0;
                   });

    // First each row's distance from its parent, then its place.
    moved_to = std::vector<u32>(size);
    std::vector<u32> placed_below(size + 1);
    for (size_t turn = 0; turn < size; ++turn) {
        const auto at = static_cast<size_t>(by_time[2 * turn + 1]);
        u32& placed =
            placed_below[merged.rows[at].parent == no_parent ? size : merged.rows[at].parent];
        moved_to[at] = placed;
        placed += subtree[at];
    }
    std::vector<path_row> ordered(size);
    for (size_t at = 0; at < size; ++at) {
        path_row& row = merged.rows[at];
        if (row.parent != no_parent) row.parent = moved_to[row.parent];
        if (row.parent != no_parent) moved_to[at] += row.parent + 1;
        ordered[moved_to[at]] = std::move(row);
    }
    return ordered;
}

PMC_DETAIL_END
