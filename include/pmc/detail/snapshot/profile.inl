// The bodies for <pmc/profile.hpp>.
#pragma once

#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/snapshot/difference.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>
#include <pmc/profile.hpp>

PMC_DETAIL_BEGIN

// Between a pmc::profile and its data.

inline profile make_profile(profile_data data) {
    return profile{make_hidden_shared<const profile_data>(std::move(data))};
}

inline const profile_data& data_of(const profile& snapshot) noexcept {
    static const profile_data empty;
    const profile_data* data = shared_data_of(snapshot);
    return data != nullptr ? *data : empty;
}

/// The row of a path, or null.
inline const path_row* find_row(const profile_data& data,
                                std::initializer_list<std::string_view> path) noexcept {
    const std::string_view* name = path.begin();
    u32 parent = no_parent;
    for (u32 index = 0; index < data.rows.size() && name != path.end(); ++index) {
        const path_row& row = data.rows[index];
        if (row.parent != parent || row.name != *name) continue;
        if (++name == path.end()) return &row;
        parent = index;
    }
    return nullptr;
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

scope_counts profile::at(std::initializer_list<std::string_view> path) const {
    const detail::profile_data& data = detail::data_of(*this);
    const detail::path_row* row = find_row(data, path);
    const detail::tally nothing;
    detail::counts_data total{data.list, {}};
    detail::counts_data self{data.list, {}};
    for (std::size_t index = 0; index < data.statuses.size(); ++index) {
        const detail::tally& counted = row != nullptr ? row->tallies[index] : nothing;
        total.values.push_back(total_of(counted, data.statuses[index]));
        self.values.push_back(self_of(counted, data.statuses[index]));
    }
    return {row != nullptr ? row->calls : 0, row != nullptr ? row->dropped : 0,
            counts{std::move(total)}, counts{std::move(self)}};
}

PMC_DETAIL_API profile operator-(const profile& later, const profile& earlier) {
    detail::profile_data between = detail::data_of(later);
    deduct(between, detail::data_of(earlier));
    return make_profile(std::move(between));
}

PMC_DETAIL_API_END
