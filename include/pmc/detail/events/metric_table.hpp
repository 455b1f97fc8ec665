// The metrics that pmc knows: their names, inputs and formulas.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/events/words.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_metric_inputs = 5;

/// A metric is `factor` x (a weighted sum of its inputs) / (the sum of its first few inputs).
struct metric_definition {
    const char* name;
    const char* label; // for a table heading
    bool is_fraction;  // shown as a percentage
    quantity inputs[max_metric_inputs];
    signed char weights[max_metric_inputs] = {0, 1};
    u16 factor = 1;
    u8 divisors = 1;
    const char* family = ""; // names that stand for several metrics in an event list
};

namespace metric_table {

using q = quantity;

constexpr metric_definition rate(const char* name, const char* label, q part, q whole) noexcept {
    return {name, label, true, {whole, part}};
}

constexpr metric_definition per_thousand(const char* name, const char* label, q part) noexcept {
    return {name, label, false, {q::instructions, part}, {0, 1}, 1000};
}

inline constexpr const char* topdown = "topdown TopdownL1";
inline constexpr const char* transaction = "transaction";

constexpr metric_definition share_of_slots(const char* name, const char* label,
                                           size_t part) noexcept {
    metric_definition share{
        name, label, true, {q::retiring, q::bad_speculation, q::frontend_bound, q::backend_bound},
        {},   1,     4,    topdown};
    share.weights[part] = 1;
    return share;
}

// clang-format off
/// A name that comes twice has a second formula, for CPUs that lack the events of the first.
inline constexpr metric_definition rows[] = {
    {"ipc", "IPC", false, {q::cycles, q::instructions}},
    {"ghz", "GHz", false, {q::task_clock, q::cycles}},
    rate("cpu-utilization", "CPU", q::task_clock, q::wall_time),
    rate("unhalted", "unhalted", q::ref_cycles, q::tsc),
    {"aperf-mperf", "aperf/mperf", false, {q::mperf, q::aperf}},
    rate("branch-miss-rate", "branch miss", q::branch_misses, q::branches),
    rate("cache-miss-rate", "cache miss", q::cache_misses, q::cache_references),
    rate("l1d-miss-rate", "L1d miss", q::l1d_misses, q::l1d_loads),
    rate("l1i-miss-rate", "L1i miss", q::l1i_misses, q::l1i_loads),
    rate("llc-miss-rate", "LLC miss", q::llc_misses, q::llc_loads),
    rate("dtlb-miss-rate", "dTLB miss", q::dtlb_misses, q::dtlb_loads),
    rate("itlb-miss-rate", "iTLB miss", q::itlb_misses, q::itlb_loads),
    share_of_slots("retiring", "retiring", 0),
    share_of_slots("bad-speculation", "bad spec", 1),
    share_of_slots("frontend-bound", "frontend", 2),
    share_of_slots("backend-bound", "backend", 3),
    {"retiring", "retiring", true, {q::total_slots, q::slots_retired}, {0, 1}, 1, 1, topdown},
    {"bad-speculation", "bad spec", true,
     {q::total_slots, q::slots_issued, q::slots_retired, q::recovery_bubbles},
     {0, 1, -1, 1}, 1, 1, topdown},
    {"frontend-bound", "frontend", true, {q::total_slots, q::fetch_bubbles}, {0, 1}, 1, 1, topdown},
    {"backend-bound", "backend", true,
     {q::total_slots, q::slots_issued, q::fetch_bubbles, q::recovery_bubbles},
     {1, -1, -1, -1}, 1, 1, topdown},
    {"transactional-cycles", "in tx", true, {q::cycles, q::transaction_cycles},
     {0, 1}, 1, 1, transaction},
    {"aborted-cycles", "aborted", true, {q::cycles, q::transaction_cycles, q::committed_cycles},
     {0, 1, -1}, 1, 1, transaction},
    {"cycles-per-transaction", "cycles/tx", false, {q::transactions, q::transaction_cycles},
     {0, 1}, 1, 1, transaction},
    {"cycles-per-elision", "cycles/elision", false, {q::elisions, q::transaction_cycles},
     {0, 1}, 1, 1, transaction},
    per_thousand("branch-mpki", "branch MPKI", q::branch_misses),
    per_thousand("cache-mpki", "cache MPKI", q::cache_misses),
    per_thousand("l1d-mpki", "L1d MPKI", q::l1d_misses),
    per_thousand("l1i-mpki", "L1i MPKI", q::l1i_misses),
    per_thousand("llc-mpki", "LLC MPKI", q::llc_misses),
    per_thousand("dtlb-mpki", "dTLB MPKI", q::dtlb_misses),
    per_thousand("itlb-mpki", "iTLB MPKI", q::itlb_misses),
};
// clang-format on
static_assert(std::size(rows) <= 64, "event_list::named_metrics has a bit for each");

} // namespace metric_table

inline const metric_definition* find_metric(std::string_view name) noexcept {
    name = trim(name);
    if (is_among(name, "cpu-utilisation cpus-utilized")) name = "cpu-utilization";
    for (const metric_definition& metric : metric_table::rows)
        if (same_name(name, metric.name)) return &metric;
    return nullptr;
}

/// The metric's bit in event_list::named_metrics.
inline u64 metric_bit(const metric_definition& metric) noexcept {
    // By name, since the definition may come from another shared object's copy of the table.
    const metric_definition* own = find_metric(metric.name);
    return own == nullptr ? 0 : u64{1} << (own - metric_table::rows);
}

/// Whether the event list asked for this metric, by its name or its family's.
inline bool was_named(const event_list& list, const metric_definition& metric) noexcept {
    return (list.named_metrics & metric_bit(metric)) != 0;
}

PMC_DETAIL_END
