// Figures derived from counts.
#pragma once

#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/events/metric_table.hpp>

PMC_DETAIL_BEGIN

/// One event's count. Times of 0 mean that it was counted throughout.
struct metric_input {
    bool has_value;
    double value;
    u64 enabled;
    u64 running;
};

struct metric_value {
    const metric_definition* definition;
    double value;
};

/// Whether two events watch the same privilege levels on the same cores.
inline bool comparable(const event_list& list, const event& one, const event& other) noexcept {
    if (one.measures < quantity::cycles || other.measures < quantity::cycles)
        return covers_all_cores(list, one) && covers_all_cores(list, other);
    return one.encoded == other.encoded && ((one.flags ^ other.flags) & filter_flags) == 0;
}

/// Finds a metric's inputs, given the position of the first. With `counts`, they must also have
/// values that cover the same time. Returns how many there are, or 0 if one is missing.
inline size_t find_inputs(const event_list& list, const metric_definition& metric, size_t first,
                          const metric_input* counts, size_t* positions) noexcept {
    const event* events = list.events.data();
    if (events[first].measures != metric.inputs[0]) return 0;
    const auto fits = [&](size_t at, quantity wanted) {
        if (events[at].measures != wanted || !comparable(list, events[first], events[at]))
            return false;
        return counts == nullptr ||
               (counts[at].has_value && counts[at].enabled == counts[first].enabled &&
                counts[at].running == counts[first].running);
    };
    size_t found = 0;
    for (; found < max_metric_inputs && metric.inputs[found] != quantity::none; ++found) {
        size_t at = found == 0 ? first : 0;
        while (at < list.events.size() && !fits(at, metric.inputs[found])) ++at;
        if (at == list.events.size() || (found == 0 && at != first)) return 0;
        positions[found] = at;
    }
    return found;
}

/// A metric's value, or a negative number if these counts do not give it.
inline double evaluate_metric(const event_list& list, const metric_definition& metric,
                              const metric_input* counts) noexcept {
    const event* events = list.events.data();
    size_t positions[max_metric_inputs] = {};
    // The list alone decides which privilege levels the metric is about, so that it cannot mean
    // user mode in one scope and the kernel in the next.
    const event* models[2] = {};
    for (size_t first = 0; first < list.events.size(); ++first) {
        if (models[0] == nullptr) {
            if (find_inputs(list, metric, first, nullptr, positions) == 0) continue;
            models[0] = events + first;
            models[1] = events + positions[1];
        }
        const size_t size = find_inputs(list, metric, first, counts, positions);
        if (size == 0 || !comparable(list, *models[0], events[first]) ||
            !comparable(list, *models[1], events[positions[1]]))
            continue;
        double above = 0;
        double below = 0;
        for (size_t at = 0; at < size; ++at) {
            const double value = counts[positions[at]].value * events[positions[at]].scale;
            above += value * metric.weights[at];
            if (at < metric.divisors) below += value;
        }
        if (!(below > 0)) continue;
        const double value = std::max(above, 0.0) / below * metric.factor;
        if (value < 1e300) return value;
    }
    return -1;
}

/// The metrics that the counts support, each once, given one input for each event of the list.
inline hidden_vector<metric_value> compute_metrics(const event_list& list,
                                                   const metric_input* inputs) {
    hidden_vector<metric_value> values;
    u64 done = 0;
    for (const metric_definition& metric : metric_table::rows) {
        const double value = evaluate_metric(list, metric, inputs);
        if (value < 0 || (done & metric_bit(metric)) != 0) continue;
        done |= metric_bit(metric);
        values.push_back({find_metric(metric.name), value});
    }
    return values;
}

PMC_DETAIL_END
