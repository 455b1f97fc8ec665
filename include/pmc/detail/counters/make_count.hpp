// Makes counts from a counter's figures, and metrics from counts.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/events/metrics.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* lost_switches_reason =
    "more than 256 records of faults and switches came between two readings, so some of the time "
    "off the CPU was shared out between blocked and preempted by an estimate; put scopes inside";

inline count exact_count(u64 value, source from) noexcept {
    return count{{value, 0, 0, quality::exact, from, nullptr}};
}

inline count unavailable_count(shared_reason reason) noexcept {
    return count{{0, 0, 0, quality::unavailable, source::none, std::move(reason)}};
}

constexpr quality quality_of(u64 raw, u64 enabled, u64 running) noexcept {
    if (running == 0) return raw == 0 ? quality::not_counted : quality::unknown_coverage;
    return running < enabled ? quality::scaled : quality::exact;
}

/// A count from the differences of a counter and of its two times over one interval.
inline count timed_count(u64 raw, u64 enabled, u64 running, source from) noexcept {
    return count{{raw, enabled, running, quality_of(raw, enabled, running), from, nullptr}};
}

/// The metrics that these counts support, given one count for each event of the list.
inline metric_values metrics_of(const event_list& list, const count* values) noexcept {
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
