// Packs what the HTML report says of a row besides its counts. web/packed.js reads it.
#pragma once

#include <pmc/detail/report/function_shares.hpp>
#include <pmc/detail/report/html_counts.hpp>
#include <pmc/detail/report/pattern.hpp>

#include <cmath>

PMC_DETAIL_BEGIN

/// Every name that the page shows, once.
class page_names {
public:
    size_t index_of(const std::string& name) {
        const auto [found, is_new] = indices_.try_emplace(name, indices_.size());
        if (is_new) shown_.add(printable(visible_name(name)));
        return found->second;
    }

    const std::string& shown(const std::string& name) { return shown_[index_of(name)]; }

    void append_to(std::string& out) const {
        for (size_t at = 0; at < indices_.size(); ++at) fill_in(out, ",@", {shown_[at]});
    }

private:
    std::unordered_map<std::string, size_t> indices_;
    distinct_names shown_;
};

/// A list of a name, whether the value is an estimate, and its three digits and exponent plus 15.
inline void pack_metrics(std::string& out, const listing& report, const path_row& row,
                         page_names& names) {
    metric_input exact[max_events + 1];
    for (size_t index = 0; index < report.events; ++index) {
        const estimate total = report.total(row, index);
        exact[index] = {total.quality == quality::exact, static_cast<double>(total.value), 0, 0};
    }
    const hidden_vector<metric_value> from_exact = compute_metrics(*report.data.list, exact);
    const hidden_vector<metric_value> metrics = report.metrics(row);
    pack(out, {metrics.size()});
    for (const metric_value& metric : metrics) {
        bool is_estimate = true;
        for (const metric_value& other : from_exact)
            if (other.definition == metric.definition && other.value == metric.value)
                is_estimate = false;
        double digits = metric.value * 1e15;
        u64 exponent = 0;
        for (; digits >= 1000; ++exponent) digits /= 10;
        pack(out, {names.index_of(metric.definition->name), u64{is_estimate},
                   static_cast<u64>(std::lround(digits)), exponent});
    }
}

/// A list of at most one tag, in two halves; the thread, start and duration; and for each event its
/// count plus one, or 0.
inline void pack_slow_call(std::string& out, const slow_call& call, page_names& names) {
    if (call.tag)
        pack(out, {1, *call.tag >> 32, *call.tag & 0xffff'ffff});
    else
        pack(out, {0});
    pack(out, {names.index_of(call.thread), call.start, call.duration});
    for (const u64 value : call.values) pack(out, {value == no_trace_value ? 0 : value + 1});
}

/// A list of a cause and its calls.
inline void pack_drop_causes(std::string& out, const std::vector<u64>& calls, page_names& names) {
    pack(out, {count_nonzero(calls)});
    for (size_t cause = 0; cause < calls.size(); ++cause)
        if (calls[cause] != 0)
            pack(out, {names.index_of(drop_cause_texts[cause].phrase), calls[cause]});
}

/// A list of a name and its samples. Unless it is empty, each event's sampled part follows.
inline void pack_functions(std::string& out, const listing& report, const path_row& row,
                           page_names& names) {
    pack(out, {row.functions.size()});
    if (row.functions.empty()) return;
    for (const function_samples& function : row.functions)
        pack(out, {names.index_of(function.name), function.samples});
    for (size_t index = 0; index < report.events; ++index)
        pack(out, {sampled_part(report, row, index)});
}

/// Five lists: metrics, causes of dropped calls, at most one latency, functions and slowest calls.
/// To keep the page small, only the row of all threads has the last.
inline void pack_details(std::string& out, const listing& report, const path_row& row,
                         bool is_of_all_threads, page_names& names) {
    pack_metrics(out, report, row, names);
    pack_drop_causes(out, row.dropped_by_cause, names);
    if (row.latency.buckets.empty())
        pack(out, {0});
    else
        pack(out, {1, percentile(row.latency, 50), percentile(row.latency, 99), row.latency.max});
    pack_functions(out, report, row, names);
    pack(out, {is_of_all_threads ? row.slowest.size() : 0});
    if (is_of_all_threads)
        for (const slow_call& call : row.slowest) pack_slow_call(out, call, names);
}

PMC_DETAIL_END
