// A snapshot of every scope, as programs hold it.
#pragma once

#include <pmc/detail/counters/count_metrics.hpp>
#include <pmc/detail/snapshot/difference.hpp>

#include <vector>

PMC_DETAIL_API_BEGIN

/// What one path of scopes cost, over all its calls and threads.
struct scope_counts {
    std::uint64_t calls = 0;   ///< calls that have ended
    std::uint64_t dropped = 0; ///< calls that could not be counted; not among `calls`
    counts total;              ///< with the scopes inside it
    counts self;               ///< without them
};

class profile {
public:
    profile() noexcept = default;
    explicit profile(detail::profile_data data) noexcept : data_(std::move(data)) {}

    /// A path's figures, outermost name first: at({"main", "parse"}). A path that the profile
    /// lacks has no calls, and its counts have no value.
    [[nodiscard]] scope_counts
    at(std::initializer_list<std::string_view> path) const {
        const detail::path_row* row = find(path);
        const detail::tally nothing;
        const std::shared_ptr<const detail::event_list> unowned{std::shared_ptr<void>{},
                                                                data_.list};
        detail::counts_data total{unowned, std::vector<count>(data_.statuses.size())};
        detail::counts_data self = total;
        for (std::size_t index = 0; index < data_.statuses.size(); ++index) {
            const detail::tally& counted = row != nullptr ? row->tallies[index] : nothing;
            total.values[index] = detail::total_of(counted, data_.statuses[index]);
            self.values[index] = detail::self_of(counted, data_.statuses[index]);
        }
        return {row != nullptr ? row->calls : 0, row != nullptr ? row->dropped : 0,
                counts{std::move(total)}, counts{std::move(self)}};
    }

    /// The calls that ended between two snapshots. If reset(), configure() or fork() came between
    /// them, that is all of `later`.
    friend profile operator-(profile later, const profile& earlier) {
        detail::deduct(later.data_, earlier.data_);
        return later;
    }

private:
    friend const detail::profile_data& data_of(const profile& all) noexcept { return all.data_; }

    [[nodiscard]] const detail::path_row*
    find(std::initializer_list<std::string_view> path) const noexcept {
        const std::string_view* name = path.begin();
        detail::u32 parent = detail::no_parent;
        for (detail::u32 index = 0; index < data_.rows.size() && name != path.end(); ++index) {
            const detail::path_row& row = data_.rows[index];
            if (row.parent != parent || row.name != *name) continue;
            if (++name == path.end()) return &row;
            parent = index;
        }
        return nullptr;
    }

    detail::profile_data data_;
};

PMC_DETAIL_API_END
