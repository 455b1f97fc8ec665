// Prometheus's text format. Counters must never go down, so these are raw sums, never scaled.
#pragma once

#include <pmc/detail/report/formats/prometheus_labels.hpp>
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

class prometheus_writer {
public:
    /// node_exporter serves all the files of a directory as one, and keeps only the first of equal
    /// series. So the name of the file, if there is one, is a label too.
    prometheus_writer(std::string& out, const listing& report, std::string_view file)
        : out_(out), report_(report), paths_(path_names(report)),
          labels_(read_labels(report.data.labels)) {
        if (!file.empty()) labels_.add("file", file);
    }

    void write(u64 histogram_series) {
        families_.add(unrecorded_family);
        for (size_t index = 0; index < report_.events; ++index) {
            const series first = index == 0 ? series::calls : series::total; // calls need no event
            for (auto kind = static_cast<u8>(first); kind <= static_cast<u8>(series::unmeasured);
                 ++kind)
                write_counters(series{kind}, index);
        }
        // These come last, so that an event with the same name keeps its family.
        for (size_t sum = 0; sum < path_sums::size; ++sum) write_counters(series::sum, sum);
        write_latencies();
        write_durations(histogram_series / series_in_histogram);
        write_open_calls();
        write_never_moved();
        write_unrecorded_calls();
    }

private:
    static constexpr const char* unrecorded_family = "pmc_unrecorded_calls";
    // A bucket for each power of two from about a microsecond to about a minute, and then +Inf,
    // _sum and _count.
    static constexpr u64 first_power = 10;
    static constexpr u64 last_power = 36;
    static constexpr u64 series_in_histogram = last_power - first_power + 1 + 3;

    /// The heading is written with the family's first sample, if it has one.
    void begin_family(std::string_view name, const char* type, std::string_view help) {
        family_ = name;
        heading_.clear();
        fill_in(heading_, "# HELP $ $\n# TYPE $ $\n", {name, help, name, type});
    }

    /// `bound` makes it a histogram's bucket.
    void add_sample(const char* suffix, const char* label, std::string_view label_value, u64 value,
                    bool is_time = false, std::string_view bound = {}) {
        fill_in(out_, "$$${$=@$", {heading_, family_, suffix, label, label_value, labels_.text});
        heading_.clear();
        if (!bound.empty()) fill_in(out_, R"($le="$")", {',', bound});
        fill_in(out_, "} $\n", {fixed_point(value, is_time ? 9 : 0)});
    }

    void write_counters(series kind, size_t index) {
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
        const bool is_time = kind == series::enabled || kind == series::running ||
                             (is_count && counts_time(report_.event_at(index)));
        std::string wanted = kind >= series::total
                                 ? family_prefix(report_.marked_name(index))
                                 : family_prefix(is_sum ? path_sum_names[index].key : "");
        append(wanted, {suffix, is_time ? "seconds_" : ""});
        wanted.pop_back();
        begin_family(concat({families_.add(wanted, "_"), "_total"}), "counter", help);
        for (size_t at = 0; at < report_.rows.size(); ++at) {
            const series_value found = value_in_series(report_, *report_.rows[at].row, kind, index);
            if (found.present) add_sample("", "scope", paths_[at], found.value, is_time);
        }
    }

    void add_histogram(size_t at, const distribution& times, u64 sum) {
        u64 calls = 0;
        size_t bucket = 0;
        for (u64 power = first_power; power <= last_power + 1; ++power) {
            const u64 bound = u64{1} << power;
            const size_t end = power > last_power ? bucket_limit : bucket_of(bound);
            for (; bucket < end; ++bucket) calls += calls_in_bucket(times, bucket);
            add_sample("_bucket", "scope", paths_[at], calls, false,
                       power > last_power ? "+Inf" : fixed_point(bound - 1, 9).c_str());
        }
        add_sample("_sum", "scope", paths_[at], sum, true);
        add_sample("_count", "scope", paths_[at], calls);
    }

    void write_latencies() {
        begin_family(families_.add("pmc_latency_seconds", "_"), "histogram",
                     "Time from a task's beginning to its end.");
        for (size_t at = 0; at < report_.rows.size(); ++at)
            if (const path_row& row = *report_.rows[at].row; is_task(row))
                add_histogram(at, row.latency, row.latency_sum);
    }

    /// The outermost scopes come first. Unlike the heaviest, they stay the same from one snapshot
    /// to the next, so that series do not come and go.
    void write_durations(u64 most_scopes) {
        const size_t wall = report_.event_with_role(event_role::wall_time);
        if (wall == report_.events || ran_translated(report_.data)) return;
        begin_family(families_.add("pmc_call_duration_seconds", "_"), "histogram",
                     "Wall-time of a call of the scope.");
        std::vector<u64> depths(report_.rows.size());
        for (size_t at = 0; at < depths.size(); ++at) depths[at] = report_.rows[at].depth;
        u64 scopes = 0;
        for (const u32 at : sorted_indices(depths)) {
            const path_row& row = *report_.rows[at].row;
            const tally& time = row.tallies[wall];
            if (!is_task(row) && !time.values.buckets.empty() && ++scopes <= most_scopes)
                add_histogram(at, time.values, time.total.count);
        }
        if (scopes > most_scopes)
            fill_in(out_, "# Scopes without a histogram: $. prometheus[series=$] would hold all.\n",
                    {scopes - most_scopes, scopes * series_in_histogram});
    }

    /// Every scope has both series, so that neither comes and goes with its calls.
    void write_open_calls() {
        begin_family("pmc_open_calls", "gauge", "Number of calls of the scope still running.");
        for (size_t at = 0; at < report_.rows.size(); ++at)
            add_sample("", "scope", paths_[at], report_.rows[at].row->open.calls);
        begin_family("pmc_oldest_open_call_seconds", "gauge",
                     "Age of the oldest call of the scope still running.");
        for (size_t at = 0; at < report_.rows.size(); ++at)
            add_sample("", "scope", paths_[at], report_.rows[at].row->open.longest, true);
    }

    /// A family of its own, since a new label would begin a new series when the counter first
    /// moves.
    void write_never_moved() {
        begin_family("pmc_never_moved", "gauge", concat({"1 if ", never_moved_remark, '.'}));
        for (size_t index = 0; index < report_.events; ++index)
            if (report_.never_moved(index)) add_sample("", "event", report_.event_names[index], 1);
    }

    void write_unrecorded_calls() {
        const unrecorded_calls& lost = report_.data.unrecorded;
        begin_family(concat({unrecorded_family, "_total"}), "counter",
                     "Calls that belong to no scope.");
        add_sample("", "cause", "over_path_limit", lost.over_path_limit);
        add_sample("", "cause", "over_depth_limit", lost.over_depth_limit);
        add_sample("", "cause", "reentrant", lost.reentrant);
        if (lost.out_of_memory != 0) add_sample("", "cause", "out_of_memory", lost.out_of_memory);
    }

    std::string& out_;
    const listing& report_;
    const distinct_names paths_;
    label_list labels_;
    distinct_names families_;
    std::string family_;
    std::string heading_; // empty once it is written
};

PMC_DETAIL_END
