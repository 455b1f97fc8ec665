// Adds up rows that have the same path.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/base/text.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <algorithm>
#include <unordered_map>
#include <vector>

PMC_DETAIL_BEGIN

/// Leaves the name and the parent as they are.
inline void merge(path_row& into, const path_row& from) {
    into.calls += from.calls;
    into.recursive_calls += from.recursive_calls;
    into.dropped += from.dropped;
    into.threads += from.threads;
    into.sums.add(from.sums);
    if (into.qualified_name.empty()) into.qualified_name = from.qualified_name;
    into.tallies.resize(from.tallies.size());
    for (size_t index = 0; index < from.tallies.size(); ++index)
        merge(into.tallies[index], from.tallies[index]);
    merge(into.latency, from.latency);
    if (!from.dropped_by_cause.empty()) into.dropped_by_cause.resize(drop_causes);
    for (size_t cause = 0; cause < from.dropped_by_cause.size(); ++cause)
        into.dropped_by_cause[cause] += from.dropped_by_cause[cause];
    into.open.add(from.open);
    into.latency_sum += from.latency_sum;
    for (const auto* calls : {&from.slowest, &from.runners_up})
        for (const slow_call& call : *calls) add_slow_call(into, call);
}

class row_merger {
public:
    hidden_vector<path_row> rows; // parents first
    std::vector<u64> first_used;  // for each row

    /// Adds a row's figures to those of a path, and returns that path's row.
    u32 add(u32 parent, std::string_view name, u64 used_at, const path_row& figures) {
        size_t& from_one = places_[hash_text(name) ^ mix_bits(parent)];
        if (from_one == 0) {
            rows.emplace_back().parent = parent;
            rows.back().name = name;
            first_used.push_back(used_at);
            from_one = rows.size();
        }
        const auto row = static_cast<u32>(from_one - 1);
        first_used[row] = std::min(first_used[row], used_at);
        merge(rows[row], figures);
        return row;
    }

    /// Returns, for each of the other's rows, the one that it went into.
    std::vector<u32> add(const row_merger& other) {
        std::vector<u32> went_to(other.rows.size());
        for (size_t at = 0; at < went_to.size(); ++at) {
            const path_row& from = other.rows[at];
            went_to[at] = add(from.parent == no_parent ? no_parent : went_to[from.parent],
                              from.name, other.first_used[at], from);
        }
        return went_to;
    }

private:
    std::unordered_map<u64, size_t>
        places_; // rows from 1, by a hash of the parent's row and the name
};

/// Empties the merger into rows that are depth first, with siblings in order of first use.
/// `moved_to` gets each row's new index.
inline hidden_vector<path_row> take_depth_first(row_merger& merged, std::vector<u32>& moved_to) {
    const size_t size = merged.rows.size();
    std::vector<u32> subtree(size, 1);
    for (size_t at = size; at-- > 0;)
        if (merged.rows[at].parent != no_parent) subtree[merged.rows[at].parent] += subtree[at];

    // First each row's distance from its parent, then its place.
    moved_to = std::vector<u32>(size);
    std::vector<u32> placed_below(size + 1);
    for (const u32 at : sorted_indices(merged.first_used)) {
        u32& placed =
            placed_below[merged.rows[at].parent == no_parent ? size : merged.rows[at].parent];
        moved_to[at] = placed;
        placed += subtree[at];
    }
    hidden_vector<path_row> ordered(size);
    for (size_t at = 0; at < size; ++at) {
        path_row& row = merged.rows[at];
        if (row.parent != no_parent) {
            row.parent = moved_to[row.parent];
            moved_to[at] += row.parent + 1;
        }
        ordered[moved_to[at]] = std::move(row);
    }
    return ordered;
}

PMC_DETAIL_END
