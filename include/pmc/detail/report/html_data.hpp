// The data inside the HTML report, packed so that a large report stays small. web/packed.js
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
#include <pmc/detail/report/html_details.hpp>

PMC_DETAIL_BEGIN

/// A path's rows, and the tree that each is in: 0 for all threads, or N for the Nth thread name.
struct path_rows {
    hidden_vector<const path_row*> rows;
    std::vector<u64> trees;
};

inline void append_page_paths(std::string& out, const listing& report, page_names& names) {
    const profile_data& data = report.data;
    hidden_vector<path_rows> paths(data.rows.size());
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

constexpr const char* json_bool(bool value) noexcept { return value ? "true" : "false"; }

inline void append_page_events(std::string& out, const listing& report) {
    for (size_t index = 0; index < report.events; ++index) {
        const event_status& status = report.data.statuses[index];
        fill_in(
            out, R"(,{"name": @, "unit": @, "source": @, "reason": @, "counted": $, "sampled": $})",
            {report.event_names[index], counts_time(report.event_at(index)) ? "ns" : "",
             status.source == source::none ? "" : to_string(status.source), status.reason,
             json_bool(report.has_values(index)), json_bool(is_located_by_samples(report, index))});
    }
}

inline std::string page_data(const profile_data& data, size_t lead) {
    const listing report{data, false};
    page_names names;
    std::string out;
    fill_in(out,
            R"({"machine": {"cpu": @, "arch": @, "kernel": @}, "lead": $, "wallTime": $, )"
            R"("events": [)",
            {data.machine.cpu, data.machine.arch, data.machine.kernel, lead,
             report.event_with_role(event_role::wall_time)});
    append_page_events(out, report);
    fill_in(out, "], \"hasEstimates\": $,\n\"paths\": [", {json_bool(has_estimates(report))});
    append_page_paths(out, report, names);
    out += "],\n\"threads\": [";
    for (const thread_rows& thread : data.by_thread)
        fill_in(out, R"(,{"name": @, "threads": $})", {names.shown(thread.name), thread.threads});
    out += "],\n\"notes\": [";
    for (const std::string& note : caveats(report)) fill_in(out, ",@", {printable(note)});
    out += "],\n\"names\": [";
    names.append_to(out);
    out += ']';
    if (!data.sampling.event.empty())
        fill_in(out, R"(, "sampling": {"event": @, "fewestTrusted": $})",
                {printable(data.sampling.event), fewest_trusted_samples});
    return out + '}';
}

PMC_DETAIL_END
