// Prometheus's text format. Counters must never go down, so these are raw sums, never scaled.
#pragma once

#include <pmc/report/listing.hpp>

PMC_DETAIL_BEGIN
namespace detail {

enum class series : u8 { calls, dropped, total, self, enabled, running, unmeasured };

/// Nothing where the row has no such sample.
PMC_DETAIL_COLD std::optional<u64> sample_of(const listing& report, const path_row& row,
                                             series kind, size_t index) noexcept {
    if (kind == series::calls) return row.calls;
    if (kind == series::dropped) return row.dropped;
    const tally& counted = row.tallies[index];
    const sums& total = counted.total;
    const bool may_be_scaled =
        total.missed != 0 ||
        (total.running != 0 && report.event_at(index).kind == event_kind::hardware);
    if (kind == series::total && report.total(row, index).known) return total.count;
    if (kind == series::self && report.self(row, index).known) return counted.self.count;
    if (kind == series::enabled && may_be_scaled) return total.running + total.missed;
    if (kind == series::running && may_be_scaled) return total.running;
    if (kind == series::unmeasured && counted.measured_calls != 0 && counted.unmeasured_calls != 0)
        return counted.unmeasured_calls;
    return std::nullopt;
}

/// "L1-dcache-loads:u" becomes "l1_dcache_loads_u".
PMC_DETAIL_COLD std::string metric_name_of(std::string_view event_name) {
    std::string name;
    for (const char typed : event_name) {
        const char letter = to_lower(typed);
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9'))
            name.push_back(letter);
        else if (!name.empty() && name.back() != '_')
            name.push_back('_');
    }
    if (!name.empty() && name.back() == '_') name.pop_back();
    if (name.empty()) append(name, {"event"});
    return name;
}

class prometheus_writer {
public:
    PMC_DETAIL_COLD prometheus_writer(const listing& report, std::string& out)
        : report_(report), out_(out), paths_(path_names(report)), families_(3 + 5 * report.events) {
    }

    /// Writes one family, unless it has no samples.
    PMC_DETAIL_COLD void write(series kind, size_t index, std::string_view event_name) {
        static constexpr const char* wording[][2] = {
            {"calls", "Calls of the scope that have ended."},
            {"dropped_calls", "Calls of the scope that could not be counted."},
            {"", "Raw count in the scope, with the scopes inside it."},
            {"_self", "Raw count in the scope, without the scopes inside it."},
            {"_enabled", "Time for which the event was wanted in the scope."},
            {"_running", "Time for which the event had a counter in the scope."},
            {"_unmeasured_calls", "Calls of the scope that are missing from the event's count."}};
        const auto& [suffix, help] = wording[static_cast<size_t>(kind)];
        const bool is_count = kind == series::total || kind == series::self;
        const bool seconds = kind == series::enabled || kind == series::running ||
                             (is_count && counts_time(report_.event_at(index)));
        const std::string& family =
            families_.add(concat({"pmc_", event_name, suffix, seconds ? "_seconds" : ""}), "_");
        bool first = true;
        for (size_t at = 0; at < report_.rows.size(); ++at) {
            const listed_row& listed = report_.rows[at];
            const std::optional<u64> value = sample_of(report_, *listed.row, kind, index);
            if (!value) continue;
            if (first) append_heading(family, help);
            first = false;
            append(out_, {family, "_total{scope=", in_quotes(paths_[at]), "} ",
                          fixed_point(*value, seconds ? 9 : 0), '\n'});
        }
    }

    PMC_DETAIL_COLD void write_unrecorded() {
        const unrecorded_calls& calls = report_.data.unrecorded;
        const std::string& family = families_.add("pmc_unrecorded_calls", "_");
        append_heading(family, "Calls that belong to no scope's series.");
        append(out_, {family, "_total{cause=\"over_path_limit\"} ", calls.over_path_limit, '\n',
                      family, "_total{cause=\"over_depth_limit\"} ", calls.over_depth_limit, '\n',
                      family, "_total{cause=\"reentrant\"} ", calls.reentrant, '\n'});
    }

private:
    PMC_DETAIL_COLD void append_heading(const std::string& family, const char* help) {
        append(out_, {"# HELP ", family, "_total ", help, "\n# TYPE ", family, "_total counter\n"});
    }

    const listing& report_;
    std::string& out_;
    name_index paths_;
    name_index families_;
};

PMC_DETAIL_COLD std::string render_prometheus(const listing& report) {
    std::string out;
    prometheus_writer writer{report, out};
    writer.write(series::calls, 0, "");
    writer.write(series::dropped, 0, "");
    writer.write_unrecorded();
    for (size_t index = 0; index < report.events; ++index) {
        const std::string name = metric_name_of(report.event_names[index]);
        for (const series kind :
             {series::total, series::self, series::enabled, series::running, series::unmeasured})
            writer.write(kind, index, name);
    }
    return out;
}

} // namespace detail
PMC_DETAIL_END
