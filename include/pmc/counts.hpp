// The counts of a list of events over one interval.
#pragma once

#include <pmc/detail/counters/counts_data.hpp>

#include <string_view>

PMC_DETAIL_API_BEGIN

/// A count for each event of a set, a scope or a measurement.
class counts {
public:
    counts() noexcept = default;
    PMC_DETAIL_HIDDEN explicit counts(detail::counts_data data) noexcept : data_(std::move(data)) {}

    /// The count of an event, by its name or an alias. A name not in the set is unavailable.
    PMC_DETAIL_API count operator[](std::string_view name) const;

    /// A derived figure such as "ipc". Empty unless its inputs covered the same time.
    PMC_DETAIL_API std::optional<double> metric(std::string_view name) const;

    /// The value times the scale that sysfs gives the event: Joules for power/energy-pkg/.
    PMC_DETAIL_API std::optional<double> in_units(std::string_view name) const;

    /// A name for each event, in the order given. One that repeats gets a number: "cycles #2".
    PMC_DETAIL_API std::vector<std::string> names() const;

private:
    friend const detail::counts_data& data_of(const counts& all) noexcept { return all.data_; }
    friend detail::counts_data& data_of(counts& all) noexcept { return all.data_; }

    detail::counts_data data_;
};

PMC_DETAIL_API_END
