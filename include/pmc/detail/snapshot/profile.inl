// The bodies for <pmc/profile.hpp>.
#pragma once

#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/snapshot/difference.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>
#include <pmc/profile.hpp>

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
            counts{std::move(total)}, counts{std::move(self)},
            row != nullptr ? row->open.calls : 0};
}

PMC_DETAIL_API profile operator-(const profile& later, const profile& earlier) {
    detail::profile_data between = detail::data_of(later);
    deduct(between, detail::data_of(earlier));
    return make_profile(std::move(between));
}

PMC_DETAIL_API_END
