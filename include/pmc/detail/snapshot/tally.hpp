// From a tally's raw sums to counts and percentiles. This is the one place where scopes scale.
#pragma once

#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// A count without its source and reason, for code that goes through thousands.
struct estimate {
    pmc::quality quality = pmc::quality::unavailable;
    bool known = false; // exact or scaled
    u64 value = 0;
    u64 enabled = 1; // if scaled, value is the raw sum x enabled / running
    u64 running = 1;
    double share_of_calls = 1; // that PMC_SCOPE_EVERY did not pass over

    [[nodiscard]] double coverage() const noexcept {
        return share_of_calls * static_cast<double>(running) / static_cast<double>(enabled);
    }
};

constexpr bool never_ran(const count_sums& part) noexcept {
    return part.running == 0 && part.missed != 0;
}

inline bool avoided_core_type(const tally& counted, const event_status& status) noexcept {
    return status.on_some_cores && counted.total.running == 0 && counted.total.missed == 0;
}

/// In nanoseconds. A group that waits for counters is read with read(), whose time varies by too
/// much for a shorter call's own times to be trusted.
inline constexpr u64 short_call = 50'000;

/// The calls that were counted whole, if the scope is short and they hold all but a trifle of its
/// count. Otherwise 0: one long call among many short ones is better scaled by its times.
inline u64 whole_short_calls(const tally& counted) noexcept {
    if ((counted.total.running + counted.total.missed) / counted.measured_calls >= short_call / 2)
        return 0;
    const distribution& values = counted.values;
    u64 calls = 0;
    u64 most = 0;
    for (size_t at = 0; at < values.buckets.size(); ++at) {
        calls += values.buckets[at];
        most += values.buckets[at] * std::min(bucket_highest(values.first_bucket + at), values.max);
    }
    return calls < counted.measured_calls && counted.total.count <= most + most / 64 ? calls : 0;
}

/// `part` is the total or the self of `counted`.
inline estimate estimate_of(const count_sums& part, const tally& counted,
                            const event_status& status) noexcept {
    const u64 calls = counted.measured_calls + counted.unmeasured_calls;
    if (counted.measured_calls == 0)
        return {calls == 0 && status.source != source::none ? quality::not_counted
                                                            : quality::unavailable};
    const bool holds_estimate = status.source == source::ring; // see counter_bank::off_cpu_times()
    const u64 whole = counted.total.missed == 0 || holds_estimate ? 0 : whole_short_calls(counted);
    if ((whole == 0 && !holds_estimate && (never_ran(part) || never_ran(counted.total))) ||
        avoided_core_type(counted, status))
        return {quality::not_counted};
    if (part.missed == 0 && counted.unmeasured_calls == 0 && !part.is_estimate)
        return {quality::exact, true, part.count};

    // Some sources have no times, so without multiplexing the calls alone give the ratio.
    const bool by_calls = part.missed == 0 || holds_estimate || whole != 0;
    const u64 running = whole != 0 ? whole : by_calls ? counted.measured_calls : part.running;
    const u64 enabled =
        by_calls ? calls : multiply_divide(running + part.missed, calls, counted.measured_calls);
    double share = 1 - static_cast<double>(counted.estimated_calls) /
                           static_cast<double>(counted.measured_calls);
    if (holds_estimate && part.missed != 0)
        share *=
            static_cast<double>(part.running) / static_cast<double>(part.running + part.missed);
    return {quality::scaled, true,    multiply_divide(part.count, enabled, running),
            enabled,         running, share};
}

/// Why an estimate is not exact.
inline const char* reason_for(const estimate& found, const tally& counted,
                              const event_status& status) noexcept {
    const bool is_unavailable = found.quality == quality::unavailable;
    if (!is_unavailable && counted.measured_calls == 0)
        return "no call of this scope has ended and been counted";
    if (!is_unavailable && avoided_core_type(counted, status)) return unvisited_core_type_reason;
    if (status.source == source::ring && counted.total.missed != 0) return lost_switches_reason;
    if (found.known && found.enabled == found.running)
        return "PMC_SCOPE_EVERY measured only some calls of this scope, or of one around it or "
               "inside it; PMC_SCOPE measures them all";
    const bool lacked_source = is_unavailable || (found.known && counted.unmeasured_calls != 0);
    return lacked_source && !status.reason.empty() ? status.reason.c_str()
                                                   : usual_reason(found.quality);
}

inline count count_of(const count_sums& part, const tally& counted, const event_status& status) {
    const estimate found = estimate_of(part, counted, status);
    if (found.quality == quality::exact) return exact_count(part.count, status.source);
    const shared_reason reason = share_reason(reason_for(found, counted, status));
    if (found.quality == quality::unavailable) return unavailable_count(reason);
    return count{{part.count, found.known ? found.enabled : part.missed,
                  found.known ? found.running : 0, found.quality, status.source, reason, false,
                  static_cast<float>(found.share_of_calls)}};
}

inline count total_of(const tally& counted, const event_status& status) {
    return count_of(counted.total, counted, status);
}

inline count self_of(const tally& counted, const event_status& status) {
    return count_of(counted.self, counted, status);
}

/// How many calls fell in a bucket.
inline u64 calls_in_bucket(const distribution& values, size_t bucket) noexcept {
    const size_t at = bucket - values.first_bucket; // wraps below the first
    return at < values.buckets.size() ? values.buckets[at] : 0;
}

inline void merge(distribution& into, const distribution& from) {
    if (from.buckets.empty()) return;
    if (into.buckets.empty()) {
        into.min = from.min;
        into.max = from.max;
        into.first_bucket = from.first_bucket;
    }
    const size_t first =
        from.first_bucket < into.first_bucket ? from.first_bucket : into.first_bucket;
    const size_t into_end = into.first_bucket + into.buckets.size();
    const size_t from_end = from.first_bucket + from.buckets.size();
    std::vector<u64> buckets((from_end > into_end ? from_end : into_end) - first);
    for (size_t at = 0; at < buckets.size(); ++at)
        buckets[at] = calls_in_bucket(into, first + at) + calls_in_bucket(from, first + at);
    into.buckets.swap(buckets);
    into.first_bucket = first;
    if (from.min < into.min) into.min = from.min;
    if (from.max > into.max) into.max = from.max;
}

inline void merge(count_sums& into, const count_sums& from) noexcept {
    into.count += from.count;
    into.running += from.running;
    into.missed += from.missed;
    into.is_estimate |= from.is_estimate;
}

inline void merge(tally& into, const tally& from) {
    merge(into.total, from.total);
    merge(into.self, from.self);
    into.correction += from.correction;
    into.measured_calls += from.measured_calls;
    into.unmeasured_calls += from.unmeasured_calls;
    into.estimated_calls += from.estimated_calls;
    merge(into.values, from.values);
}

/// The value that `percent` of the calls do not exceed, within 7%. 0 gives the minimum and 100 the
/// maximum. The distribution is not empty.
inline u64 percentile(const distribution& values, double percent) noexcept {
    if (percent == 0) return values.min;
    u64 calls = 0;
    for (const u64 in_bucket : values.buckets) calls += in_bucket;
    // In whole numbers, so that 99.9% of 1,000 calls leaves exactly one above.
    const u64 billionths_above = (static_cast<u64>((100 - percent) * 2e7) + 1) / 2;
    u64 above = std::min(multiply_divide(calls, billionths_above, 1'000'000'000), calls - 1);
    if (above == 0) return values.max;
    size_t at = values.buckets.size() - 1;
    for (; values.buckets[at] <= above; --at) above -= values.buckets[at];

    const u64 lowest = bucket_lowest(values.first_bucket + at);
    const u64 middle = lowest + (bucket_highest(values.first_bucket + at) - lowest) / 2;
    if (middle < values.min) return values.min;
    return middle > values.max ? values.max : middle;
}

PMC_DETAIL_END
