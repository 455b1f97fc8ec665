// What a name costs over all the paths that end in it.
#pragma once

#include <pmc/detail/report/listing.hpp>

#include <unordered_map>

PMC_DETAIL_BEGIN

/// Whether the row's counts are part of the total of an ancestor with the same name. An ancestor
/// none of whose calls has ended has no total.
inline bool is_inside_same_name(const hidden_vector<path_row>& rows, const path_row& row) noexcept {
    for (u32 at = row.parent; at != no_parent; at = rows[at].parent)
        if (rows[at].calls != 0 && rows[at].name == row.name) return true;
    return false;
}

inline void add_to_name(path_row& name, const path_row& row, bool is_nested) {
    name.calls += row.calls;
    name.recursive_calls += is_nested ? row.calls : row.recursive_calls;
    name.dropped += row.dropped;
    name.items += row.items;
    name.tallies.resize(row.tallies.size());
    for (size_t index = 0; index < row.tallies.size(); ++index) {
        tally& sum = name.tallies[index];
        const tally& part = row.tallies[index];
        merge(sum.self, part.self);
        if (is_nested) continue;
        merge(sum.total, part.total);
        sum.measured_calls += part.measured_calls;
        sum.unmeasured_calls += part.unmeasured_calls;
    }
}

/// A flat profile with a row for each name that ends more than one path. A call inside another of
/// the same name is treated as recursion, so nothing is counted twice.
inline profile_data totals_of_repeated_names(const profile_data& data) {
    std::unordered_map<std::string, size_t> paths;
    for (const path_row& row : data.rows) ++paths[row.name];

    profile_data names;
    names.list = data.list;
    names.statuses = hidden_vector<event_status>(data.statuses);
    std::unordered_map<std::string, size_t> row_of;
    for (const path_row& row : data.rows) {
        if (paths[row.name] == 1) continue;
        if (row_of.count(row.name) == 0) {
            row_of[row.name] = names.rows.size();
            names.rows.emplace_back().name = row.name;
        }
        add_to_name(names.rows[row_of[row.name]], row, is_inside_same_name(data.rows, row));
    }
    return names;
}

PMC_DETAIL_END
