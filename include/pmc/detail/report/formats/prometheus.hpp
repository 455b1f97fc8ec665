// Prometheus's text format. Counters must never go down, so these are raw sums, never scaled.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

enum class series : u8 { sum, calls, dropped, total, self, enabled, running, unmeasured };

struct series_value {
    bool present;
    u64 value;
};

/// `index` is that of a path's sum, or else of an event.
inline series_value value_in_series(const listing& report, const path_row& row, series kind,
                                    size_t index) noexcept {
    if (kind == series::sum) return {row.sums.values[index] != 0, row.sums.values[index]};
    const tally& counted = row.tallies[index];
    const count_sums& total = counted.total;
    const bool may_be_scaled =
        (total.missed != 0 && report.event_at(index).kind != event_kind::off_cpu) ||
        (total.running != 0 && report.event_at(index).kind == event_kind::hardware);
    switch (kind) {
    case series::calls: return {true, row.calls};
    case series::dropped: return {true, row.dropped};
    case series::total: return {report.total(row, index).known, total.count};
    case series::self: // an estimate of the scopes inside comes in steps, which would take it down
        return {report.self(row, index).known && !counted.self.is_estimate, counted.self.count};
    case series::enabled: return {may_be_scaled, total.running + total.missed};
    case series::running: return {may_be_scaled, total.running};
    case series::sum:
    case series::unmeasured: break;
    }
    return {counted.measured_calls != 0 && counted.unmeasured_calls != 0, counted.unmeasured_calls};
}

/// "L1-dcache-loads:u" becomes "pmc_l1_dcache_loads_u_".
inline std::string family_prefix(std::string_view event_name) {
    std::string name = concat({"pmc_"});
    for (const char typed : event_name) {
        const char letter = to_lower(typed);
        const bool allowed = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
        if (allowed || name.back() != '_') append(name, {allowed ? letter : '_'});
    }
    if (name.back() != '_') append(name, {'_'});
    return name;
}

inline constexpr const char* family_heading = "# HELP $_total $\n# TYPE $_total counter\n";

/// Appends one family under a name that `families` does not have yet, unless it has no samples.
inline void append_family(std::string& out, const listing& report, const distinct_names& paths,
                          distinct_names& families, series kind, size_t index) {
    static constexpr const char* wording[][2] = {
        {"", ""},
        {"calls_", "Calls of the scope that have ended."},
        {"dropped_calls_", "Calls of the scope that could not be counted."},
        {"", "Raw count in the scope, with the scopes inside it."},
        {"self_", "Raw count in the scope, without the scopes inside it."},
        {"enabled_", "Time for which the event was wanted in the scope."},
        {"running_", "Time for which the event had a counter in the scope."},
        {"unmeasured_calls_", "Calls of the scope that are missing from the event's count."}};
    const bool is_sum = kind == series::sum;
    const char* suffix = wording[static_cast<size_t>(kind)][0];
    const char* help =
        is_sum ? path_sum_names[index].description : wording[static_cast<size_t>(kind)][1];
    const bool is_count = kind == series::total || kind == series::self;
    const bool seconds = kind == series::enabled || kind == series::running ||
                         (is_count && counts_time(report.event_at(index)));
    std::string wanted = kind >= series::total
                             ? family_prefix(report.marked_name(index))
                             : family_prefix(is_sum ? path_sum_names[index].key : "");
    append(wanted, {suffix, seconds ? "seconds_" : ""});
    wanted.pop_back();
    const std::string& family = families.add(wanted, "_");

    const size_t start = out.size();
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const series_value found = value_in_series(report, *report.rows[at].row, kind, index);
        if (!found.present) continue;
        if (out.size() == start) fill_in(out, family_heading, {family, help, family});
        fill_in(out, "$_total{scope=@} $\n",
                {family, paths[at], fixed_point(found.value, seconds ? 9 : 0)});
    }
}

/// A histogram with a bucket for each power of two, from about a microsecond to about a minute.
inline void append_latencies(std::string& out, const listing& report, const distinct_names& paths,
                             const std::string& family) {
    const size_t start = out.size();
    for (size_t at = 0; at < report.rows.size(); ++at) {
        if (!is_task(*report.rows[at].row)) continue;
        if (out.size() == start)
            fill_in(out, "# HELP $ Time from a task's beginning to its end.\n# TYPE $ histogram\n",
                    {family, family});
        const distribution& latency = report.rows[at].row->latency;
        u64 calls = 0;
        size_t bucket = 0;
        const auto append_bucket = [&](size_t end, std::string_view bound) {
            for (; bucket < end; ++bucket) calls += calls_in_bucket(latency, bucket);
            fill_in(out, "$_bucket{scope=@,le=@} $\n", {family, paths[at], bound, calls});
        };
        for (u64 bound = u64{1} << 10; bound <= u64{1} << 36; bound *= 2)
            append_bucket(bucket_of(bound), fixed_point(bound - 1, 9));
        append_bucket(bucket_limit, "+Inf");
        fill_in(out, "$_count{scope=@} $\n", {family, paths[at], calls});
    }
}

/// Every scope has both series, so that neither comes and goes with its calls.
inline void append_open_calls(std::string& out, const listing& report,
                              const distinct_names& paths) {
    for (const bool is_age : {false, true}) {
        const char* family = is_age ? "pmc_oldest_open_call_seconds" : "pmc_open_calls";
        const char* help = is_age ? "Age of the oldest call" : "Number of calls";
        for (size_t at = 0; at < report.rows.size(); ++at) {
            const open_summary& open = report.rows[at].row->open;
            if (at == 0)
                fill_in(out, "# HELP $ $ of the scope still running.\n# TYPE $ gauge\n",
                        {family, help, family});
            fill_in(out, "${scope=@} $\n",
                    {family, paths[at],
                     fixed_point(is_age ? open.longest : open.calls, is_age ? 9 : 0)});
        }
    }
}

/// A family of its own, since a new label would begin a new series when the counter first moves.
inline void append_never_moved(std::string& out, const listing& report) {
    const size_t start = out.size();
    for (size_t index = 0; index < report.events; ++index) {
        if (!report.never_moved(index)) continue;
        if (out.size() == start)
            fill_in(out, "# HELP pmc_never_moved 1 if $.\n# TYPE pmc_never_moved gauge\n",
                    {never_moved_remark});
        fill_in(out, "pmc_never_moved{event=@} 1\n", {report.event_names[index]});
    }
}

inline void append_prometheus(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names families;
    constexpr const char* unrecorded = "pmc_unrecorded_calls";
    families.add(unrecorded);
    for (size_t index = 0; index < report.events; ++index) {
        const series first = index == 0 ? series::calls : series::total; // calls need no event
        for (auto kind = static_cast<u8>(first); kind <= static_cast<u8>(series::unmeasured);
             ++kind)
            append_family(out, report, paths, families, series{kind}, index);
    }
    // These come last, so that an event with the same name keeps its family.
    for (size_t sum = 0; sum < path_sums::size; ++sum)
        append_family(out, report, paths, families, series::sum, sum);
    append_latencies(out, report, paths, families.add("pmc_latency_seconds", "_"));
    append_open_calls(out, report, paths);
    append_never_moved(out, report);
    const unrecorded_calls& lost = report.data.unrecorded;
    fill_in(out, family_heading, {unrecorded, "Calls that belong to no scope.", unrecorded});
    fill_in(out,
            "pmc_unrecorded_calls_total{cause=\"over_path_limit\"} $\n"
            "pmc_unrecorded_calls_total{cause=\"over_depth_limit\"} $\n"
            "pmc_unrecorded_calls_total{cause=\"reentrant\"} $\n",
            {lost.over_path_limit, lost.over_depth_limit, lost.reentrant});
    if (lost.out_of_memory != 0)
        fill_in(out, "pmc_unrecorded_calls_total{cause=\"out_of_memory\"} $\n",
                {lost.out_of_memory});
}

PMC_DETAIL_END
