// The data inside the HTML report, which is a tenth the size of the JSON report. web/packed.js
// reads it, and tools/pmc_diff/page.py writes it too. It is private to one release's page.
//
// It is a JSON object. Each of its `paths`, which are depth first, is a string of fields with a
// space between them. A field is a run of packed numbers, in which a list starts with its length
// and a name is an index into `names`. The fields are:
//   - the path's name, its depth and the list of its rows: one for each thread name that ran it,
//     then one for all threads;
//   - the details of each row;
//   - for each event, the count of each row.
#pragma once

#include <pmc/detail/report/footnote.hpp>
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
    const std::vector<metric_value> from_exact = compute_metrics(*report.data.list, exact);
    const std::vector<metric_value> metrics = report.metrics(row);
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

/// Four lists: metrics, at most one latency, functions and slowest calls. To keep the page small,
/// only the row of all threads has the last.
inline void pack_details(std::string& out, const listing& report, const path_row& row,
                         bool is_of_all_threads, page_names& names) {
    pack_metrics(out, report, row, names);
    if (row.latency.buckets.empty())
        pack(out, {0});
    else
        pack(out, {1, percentile(row.latency, 50), percentile(row.latency, 99), row.latency.max});
    pack(out, {0});
    pack(out, {is_of_all_threads ? row.slowest.size() : 0});
    if (is_of_all_threads)
        for (const slow_call& call : row.slowest) pack_slow_call(out, call, names);
}

/// A path's rows, and the tree that each is in: 0 for all threads, or N for the Nth thread name.
struct path_rows {
    std::vector<const path_row*> rows;
    std::vector<u64> trees;
};

inline void append_page_paths(std::string& out, const listing& report, page_names& names) {
    const profile_data& data = report.data;
    std::vector<path_rows> paths(data.rows.size());
    const auto add = [](path_rows& path, const path_row& row, size_t tree) {
        path.rows.push_back(&row);
        path.trees.push_back(tree);
    };
    for (size_t thread = 0; thread < data.by_thread.size(); ++thread) {
        const thread_rows& tree = data.by_thread[thread];
        for (size_t at = 0; at < tree.rows.size(); ++at)
            add(paths[tree.merged[at]], tree.rows[at], thread + 1);
    }
    for (const listed_row& listed : report.rows) {
        path_rows& path = paths[listed.merged];
        add(path, *listed.row, 0);
        fill_in(out, ",\n\"");
        pack(out, {names.index_of(listed.row->name), listed.depth, path.rows.size()});
        for (size_t at = 0; at < path.rows.size(); ++at) {
            const path_row& row = *path.rows[at];
            pack(out, {path.trees[at], row.calls, row.recursive_calls, row.dropped, row.threads,
                       row.items});
        }
        out += ' ';
        for (const path_row* row : path.rows)
            pack_details(out, report, *row, row == listed.row, names);
        for (size_t index = 0; index < report.events; ++index) {
            out += ' ';
            pack_counts(out, path.rows, index, data.statuses[index]);
        }
        out += '"';
    }
}

inline void append_page_events(std::string& out, const listing& report) {
    for (size_t index = 0; index < report.events; ++index) {
        const event_status& status = report.data.statuses[index];
        fill_in(out, R"(,{"name": @, "unit": @, "source": @, "reason": @})",
                {report.event_names[index], counts_time(report.event_at(index)) ? "ns" : "",
                 status.source == source::none ? "" : to_string(status.source), status.reason});
    }
}

/// The first event in that role, or report.events.
inline size_t event_in_role(const listing& report, event_role role) noexcept {
    size_t index = 0;
    while (index < report.events && report.event_at(index).role != role) ++index;
    return index;
}

inline std::string page_data(const profile_data& data, size_t lead) {
    const listing report{data, false};
    page_names names;
    std::string out;
    fill_in(out,
            R"({"machine": {"cpu": @, "arch": @, "kernel": @}, "lead": $, "wallTime": $, )"
            R"("events": [)",
            {data.machine.cpu, data.machine.arch, data.machine.kernel, lead,
             event_in_role(report, event_role::wall_time)});
    append_page_events(out, report);
    out += "],\n\"paths\": [";
    append_page_paths(out, report, names);
    out += "],\n\"threads\": [";
    for (const thread_rows& thread : data.by_thread)
        fill_in(out, R"(,{"name": @, "threads": $})", {names.shown(thread.name), thread.threads});
    out += "],\n\"notes\": [";
    for (const std::string& note : caveats(report)) fill_in(out, ",@", {printable(note)});
    out += "],\n\"names\": [";
    names.append_to(out);
    return out + "]}";
}

PMC_DETAIL_END
