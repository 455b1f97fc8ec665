// The bodies for <pmc/profile.hpp>.
#pragma once

#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/snapshot/difference.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>
#include <pmc/profile.hpp>

PMC_DETAIL_API_BEGIN

std::optional<std::uint64_t> scope_counts::percentile(std::string_view event,
                                                      double percent) const {
    const auto* row = static_cast<const detail::path_row*>(row_.get());
    const detail::event_list* list = data_of(total).list.get();
    if (row == nullptr || list == nullptr || !(percent >= 0 && percent <= 100)) return std::nullopt;
    const int index = detail::find_event(*list, event);
    if (index < 0 && !detail::same_name(detail::trim(event), "latency")) return std::nullopt;
    const detail::distribution& values =
        index < 0 ? row->latency : row->tallies[static_cast<std::size_t>(index)].values;
    if (values.buckets.empty()) return std::nullopt;
    return detail::percentile(values, percent);
}

scope_counts profile::at_row(std::size_t index) const {
    const detail::profile_data& data = detail::data_of(*this);
    const detail::path_row* row = index < data.rows.size() ? &data.rows[index] : nullptr;
    const detail::tally nothing;
    detail::counts_data total{data.list, {}};
    detail::counts_data self{data.list, {}};
    for (std::size_t event = 0; event < data.statuses.size(); ++event) {
        const detail::tally& counted = row != nullptr ? row->tallies[event] : nothing;
        total.values.push_back(total_of(counted, data.statuses[event]));
        self.values.push_back(self_of(counted, data.statuses[event]));
    }
    scope_counts found;
    found.total = counts{std::move(total)};
    found.self = counts{std::move(self)};
    if (row == nullptr) return found;
    found.calls = row->calls;
    found.dropped = row->dropped;
    found.open = row->open.calls;
    found.items = row->sums[detail::path_sum::items];
    // Made from data_ itself, this would export a constructor that names a private type.
    found.row_ = {std::make_shared<profile>(*this), static_cast<const void*>(row)};
    return found;
}

scope_counts profile::at(std::initializer_list<std::string_view> path) const {
    return at_row(find_row(detail::data_of(*this), path));
}

scope_counts profile::at(const std::vector<std::string>& path) const {
    return at_row(find_row(detail::data_of(*this), path));
}

std::vector<std::vector<std::string>> profile::paths() const {
    const auto& rows = detail::data_of(*this).rows;
    std::vector<std::vector<std::string>> all(rows.size());
    for (std::size_t at = 0; at < rows.size(); ++at) {
        if (rows[at].parent != detail::no_parent) all[at] = all[rows[at].parent];
        all[at].push_back(rows[at].name);
    }
    return all;
}

PMC_DETAIL_API profile operator-(const profile& later, const profile& earlier) {
    detail::profile_data between = detail::data_of(later);
    deduct(between, detail::data_of(earlier));
    return make_profile(std::move(between));
}

PMC_DETAIL_API_END
