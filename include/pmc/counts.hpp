// The counts of a list of events over one interval.
#pragma once

#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/base/text.hpp>

#include <string_view>
#include <vector>

PMC_DETAIL_BEGIN

struct counts_data {
    std::shared_ptr<const event_list> list;
    std::vector<count> values; // one for each of list->events
};

/// The metrics that these counts support, given one count for each event of the list.
inline std::vector<metric_value> metrics_of(const event_list& list, const count* values) {
    metric_input inputs[max_events + 1];
    for (size_t at = 0; at < list.events.size(); ++at) {
        const std::optional<u64> value = values[at].value();
        const count_data& data = data_of(values[at]);
        const bool scaled = data.quality == quality::scaled;
        inputs[at] = {value.has_value(), static_cast<double>(value.value_or(0)),
                      scaled ? data.enabled : 0, scaled ? data.running : 0};
    }
    return compute_metrics(list, inputs);
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

class counts {
public:
    counts() noexcept = default;
    explicit counts(detail::counts_data data) noexcept : data_(std::move(data)) {}

    /// The count of an event, by its name or an alias. A name not in the set is unavailable.
    count operator[](std::string_view name) const {
        const int at = find(name);
        return at < 0 ? missing(name) : data_.values[static_cast<std::size_t>(at)];
    }

    /// A derived figure such as "ipc". Empty unless its inputs covered the same time.
    std::optional<double> metric(std::string_view name) const {
        if (!data_.list) return std::nullopt;
        const detail::metric_definition* wanted = detail::find_metric(name);
        for (const detail::metric_value& found :
             detail::metrics_of(*data_.list, data_.values.data()))
            if (found.definition == wanted) return found.value;
        return std::nullopt;
    }

    /// The value times the scale that sysfs gives the event: Joules for power/energy-pkg/.
    std::optional<double> in_units(std::string_view name) const {
        const int at = find(name);
        if (at < 0) return std::nullopt;
        const auto index = static_cast<std::size_t>(at);
        const std::optional<std::uint64_t> value = data_.values[index].value();
        if (!value) return std::nullopt;
        return static_cast<double>(*value) * data_.list->events[index].scale;
    }

    /// A name for each event, in the order given. One that repeats gets a number: "cycles #2".
    std::vector<std::string> names() const {
        std::vector<std::string> all;
        for (std::size_t at = 0; at < data_.values.size(); ++at)
            all.push_back(detail::distinct_name(*data_.list, at));
        return all;
    }

private:
    friend const detail::counts_data& data_of(const counts& all) noexcept { return all.data_; }
    friend detail::counts_data& data_of(counts& all) noexcept { return all.data_; }

    int find(std::string_view name) const noexcept {
        return data_.list ? detail::find_event(*data_.list, name) : -1;
    }

    count missing(std::string_view name) const {
        const bool refused = data_.list && !data_.list->error.empty();
        return detail::unavailable_count(detail::share_reason(
            refused ? data_.list->error
                    : detail::concat({"'", name, "' is not among the events that were counted"})));
    }

    detail::counts_data data_;
};

PMC_DETAIL_API_END
