// A snapshot of every scope as programs hold it, and as text. See docs/reports.md.
#pragma once

#include <pmc/counts.hpp>

#include <initializer_list>

PMC_DETAIL_BEGIN
struct profile_data;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// What one path of scopes cost, over all its calls and threads.
class scope_counts {
public:
    std::uint64_t calls = 0;   ///< calls that have ended
    std::uint64_t dropped = 0; ///< calls that could not be counted; not among `calls`
    counts total;              ///< with the scopes inside it
    counts self;               ///< without them
    std::uint64_t open = 0;    ///< calls that were running at the (later) snapshot
    std::uint64_t items = 0;   ///< the work that `calls` declared with add_items()

    /// What `percent` of the calls did not exceed, within 7%, in an event or in a task's "latency".
    /// 0 gives the least and 100 the most. Empty if no call has that figure.
    [[nodiscard]] PMC_DETAIL_API std::optional<std::uint64_t> percentile(std::string_view event,
                                                                         double percent) const;

private:
    friend class profile;
    std::shared_ptr<const void> row_; // a path_row, which keeps its profile alive; or null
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
    [[nodiscard]] PMC_DETAIL_API scope_counts at(const std::vector<std::string>& path) const;

    /// Every path, each before those inside it.
    [[nodiscard]] PMC_DETAIL_API std::vector<std::vector<std::string>> paths() const;

private:
    PMC_DETAIL_API scope_counts at_row(std::size_t index) const;

    friend const detail::profile_data* shared_data_of(const profile& all) noexcept {
        return all.data_.get();
    }

    std::shared_ptr<const detail::profile_data> data_; // null in an empty profile
};

/// The calls that ended between two snapshots. If reset(), configure() or fork() came between
/// them, that is all of `later`.
PMC_DETAIL_API profile operator-(const profile& later, const profile& earlier);

enum class format : std::uint8_t {
    table,
    json,
    html,
    csv,
    folded,
    prometheus,
    github,
    bencher,
    trace,
    pprof,
};

struct render_options {
    /// The event that `folded` counts, and that `table` and `html` lead with. By default `folded`
    /// takes the first event that has a value, and the others take wall-time.
    std::string_view event = {};
    /// A tree for each thread name in place of one for all. `json` and `html` always hold both.
    bool by_thread = false;
    /// The table has every column, in as many blocks as that takes, and totals by name.
    bool all_columns = false;
    /// The most series that `prometheus` spends on histograms of scopes' wall-time. Each takes 30.
    std::uint64_t histogram_series = 1500;
};

/// The same snapshot always gives the same bytes. The table is 100 columns wide, without colour.
[[nodiscard]] PMC_DETAIL_API std::string render(const profile& snapshot, format kind,
                                                const render_options& options = {});

/// Writes a snapshot wherever `destinations` says, in PMC_OUTPUT's syntax; empty means the table on
/// stderr. A file is replaced whole or not at all, unless it can only be overwritten in place, as a
/// mounted file can. On failure, says why on stderr and returns false.
PMC_DETAIL_API bool write_report(const profile& snapshot, std::string_view destinations = {});

PMC_DETAIL_API_END
