// The metrics that a list of counts supports.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/metrics.hpp>

PMC_DETAIL_BEGIN

/// The metrics that these counts support, given one count for each event of the list.
inline hidden_vector<metric_value> metrics_of(const event_list& list, const count* values) {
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
