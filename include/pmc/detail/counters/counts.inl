// The bodies for <pmc/counts.hpp>.
#pragma once

#include <pmc/detail/counters/make_count.hpp>

PMC_DETAIL_API_BEGIN

count counts::operator[](std::string_view name) const {
    const int at = data_.list ? detail::find_event(*data_.list, name) : -1;
    if (at >= 0) return data_.values[static_cast<std::size_t>(at)];
    const bool refused = data_.list && !data_.list->error.empty();
    return detail::unavailable_count(detail::share_reason(
        refused ? data_.list->error
                : detail::concat({"'", name, "' is not among the events that were counted"})));
}

std::optional<double> counts::metric(std::string_view name) const {
    if (!data_.list) return std::nullopt;
    const detail::metric_definition* known = detail::find_metric(name);
    const std::string_view wanted = known != nullptr ? known->name : detail::trim(name);
    for (const detail::metric_value& found : detail::metrics_of(*data_.list, data_.values.data()))
        if (detail::same_name(found.name, wanted)) return found.value;
    return std::nullopt;
}

std::optional<double> counts::in_units(std::string_view name) const {
    const int at = data_.list ? detail::find_event(*data_.list, name) : -1;
    if (at < 0) return std::nullopt;
    const auto index = static_cast<std::size_t>(at);
    const std::optional<std::uint64_t> value = data_.values[index].value();
    if (!value) return std::nullopt;
    return static_cast<double>(*value) * data_.list->events[index].scale;
}

std::vector<std::string> counts::names() const {
    std::vector<std::string> all;
    for (std::size_t at = 0; at < data_.values.size(); ++at)
        all.push_back(detail::distinct_name(*data_.list, at));
    return all;
}

PMC_DETAIL_API_END
