// The metrics that pmc derives from counts: their names, inputs and formulas, and the remarks that
// go beside a count or a metric that may mislead.
#pragma once

#include <pmc/detail/events/lookup.hpp>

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
        if (is_among(name, metric.name)) return &metric;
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

inline const own_metric* find_own_metric(const event_list& list, std::string_view name) noexcept {
    for (const own_metric& metric : list.own_metrics)
        if (same_name(metric.name, name)) return &metric;
    return nullptr;
}

/// Stands for every formula of the user's.
inline constexpr metric_definition own_definition{"", "", false, {}};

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
    const char* name; // lives as long as the list, and has one address for each metric
};

/// Each metric at most once.
struct metric_values {
    metric_value found[std::size(metric_table::rows) + max_own_metrics];
    size_t size = 0;

    [[nodiscard]] const metric_value* begin() const noexcept { return found; }
    [[nodiscard]] const metric_value* end() const noexcept { return found + size; }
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

/// False if an input has no value or covered another time than the rest, or a divisor is 0.
inline bool evaluate_formula(const event_list& list, const own_metric& metric,
                             const metric_input* counts, double& value) noexcept {
    double stack[max_formula_tokens] = {};
    size_t size = 0;
    const metric_input* first = nullptr;
    for (const formula_token& token : metric.tokens) {
        if (token.operation == formula_token::constant) {
            stack[size++] = token.value;
        } else if (token.operation == formula_token::input) {
            if (token.position >= list.events.size()) return false;
            const metric_input& input = counts[token.position];
            if (first == nullptr) first = &input;
            if (!input.has_value || input.enabled != first->enabled ||
                input.running != first->running)
                return false;
            stack[size++] = input.value * list.events[token.position].scale;
        } else {
            const double right = stack[--size];
            double& left = stack[size - 1];
            if (token.operation == '/' && right == 0) return false;
            left = token.operation == '+'   ? left + right
                   : token.operation == '-' ? left - right
                   : token.operation == '*' ? left * right
                                            : left / right;
        }
    }
    value = stack[0];
    return value > -1e200 && value < 1e200;
}

/// The metrics that the counts support, each once, given one input for each event of the list.
inline metric_values compute_metrics(const event_list& list, const metric_input* inputs) noexcept {
    metric_values values;
    u64 done = 0;
    for (const metric_definition& metric : metric_table::rows) {
        const double value = evaluate_metric(list, metric, inputs);
        if (value < 0 || (done & metric_bit(metric)) != 0 ||
            find_own_metric(list, metric.name) != nullptr)
            continue;
        done |= metric_bit(metric);
        const metric_definition* first = find_metric(metric.name);
        values.found[values.size++] = {first, value, first->name};
    }
    for (const own_metric& metric : list.own_metrics)
        if (double value = 0; evaluate_formula(list, metric, inputs, value))
            values.found[values.size++] = {&own_definition, value, metric.name.c_str()};
    return values;
}

/// For a 0 from a counter that cannot be tried out, and has not moved since it was opened.
inline constexpr const char* never_moved_remark =
    "the counter has never moved, so its 0 may mean that this CPU or hypervisor does not count the "
    "event; try it on code that is known to cause it";

inline constexpr const char* valgrind_remark =
    "under Valgrind, hardware counters are read with read(), and count Valgrind's own work too";

inline constexpr const char* miss_rate_remark =
    "this CPU counts the misses and the accesses at different levels, so it is no true rate. On "
    "Skylake and Zen, for example, iTLB-loads are only the hits in the second-level TLB. Use the "
    "misses per thousand instructions (the -mpki metrics) instead";

inline bool is_miss_rate(const metric_definition& metric) noexcept {
    return std::string_view{metric.name}.find("miss-rate") != std::string_view::npos;
}

/// What must be said beside a metric's value. Empty unless it is a miss rate above 100%.
inline std::string remark_on(const metric_definition& metric, double value) {
    if (value <= 1 || !is_miss_rate(metric)) return {};
    return concat({metric.name, " is above 100%: ", miss_rate_remark});
}

PMC_DETAIL_END
