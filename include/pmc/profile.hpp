// A snapshot of every scope, as programs hold it.
#pragma once

#include <pmc/counts.hpp>

#include <initializer_list>

PMC_DETAIL_BEGIN
struct profile_data;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// What one path of scopes cost, over all its calls and threads.
struct scope_counts {
    std::uint64_t calls = 0;   ///< calls that have ended
    std::uint64_t dropped = 0; ///< calls that could not be counted; not among `calls`
    counts total;              ///< with the scopes inside it
    counts self;               ///< without them
};

/// What pmc::snapshot() returns. It never changes, and copies are cheap.
class profile {
public:
    profile() noexcept = default;
    PMC_DETAIL_HIDDEN explicit profile(std::shared_ptr<const detail::profile_data> data) noexcept
        : data_(std::move(data)) {}

    /// A path's figures, outermost name first: at({"main", "parse"}). A path that the profile
    /// lacks has no calls, and its counts have no value.
    [[nodiscard]] PMC_DETAIL_API scope_counts
    at(std::initializer_list<std::string_view> path) const;

private:
    friend const detail::profile_data* shared_data_of(const profile& all) noexcept {
        return all.data_.get();
    }

    std::shared_ptr<const detail::profile_data> data_; // null in an empty profile
};

/// The calls that ended between two snapshots. If reset(), configure() or fork() came between
/// them, that is all of `later`.
PMC_DETAIL_API profile operator-(const profile& later, const profile& earlier);

PMC_DETAIL_API_END
