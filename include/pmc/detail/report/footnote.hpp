// The lines under the table: where the counts came from, and what is missing and why.
#pragma once

#include <pmc/detail/report/advice.hpp>
#include <pmc/detail/report/hardware_remarks.hpp>
#include <pmc/detail/report/table_functions.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// Appends a paragraph, broken at spaces to fit `width`, with its later lines indented.
inline void append_paragraph(std::string& out, size_t width, std::initializer_list<piece> pieces) {
    const std::string text = printable(concat(pieces));
    size_t used = 0;
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view word = take_until(rest, ' ');
        const size_t needed = width_of(word) + (used == 0 ? 0 : 1);
        const bool fits = used == 0 || used + needed <= width;
        append(out, {!fits ? "\n  " : used == 0 ? "" : " ", word});
        used = (fits ? used : 1) + needed;
    }
    out.push_back('\n');
}

inline void append_sources(std::string& out, const listing& report, size_t width) {
    std::string text;
    static constexpr source best_first[] = {source::user_page, source::ring, source::read,
                                            source::rusage,    source::step, source::clock};
    for (const source from : best_first) {
        bool first = true;
        for (size_t index = 0; index < report.events; ++index) {
            if (report.data.statuses[index].source != from || !report.has_values(index)) continue;
            append(text, {!first ? ", " : text.empty() ? "" : "; ", report.event_names[index]});
            first = false;
        }
        if (!first) append(text, {" from ", to_string(from)});
    }
    if (!text.empty()) append_paragraph(out, width, {"Read: ", text, '.'});
}

/// Why an event lacks a value in some row or call. Empty if it never does.
inline std::string cause_of_gaps(const listing& report, size_t index) {
    const event_status& status = report.data.statuses[index];
    if (!status.reason.empty()) return status.reason;
    for (const listed_row& listed : report.rows) {
        const estimate found = report.total(*listed.row, index);
        if (listed.row->calls != 0 && !found.known)
            return reason_for(found, listed.row->tallies[index], status);
    }
    return {};
}

/// Gives each cause once, with all the events that it affects.
inline void add_missing_events(std::vector<std::string>& said, const listing& report) {
    std::vector<std::string> causes;
    causes.reserve(report.events);
    for (size_t index = 0; index < report.events; ++index)
        causes.push_back(cause_of_gaps(report, index));
    for (size_t first = 0; first < report.events; ++first) {
        if (causes[first].empty()) continue;
        std::string names;
        for (size_t index = first; index < report.events; ++index) {
            if (causes[index] != causes[first]) continue;
            append(names, {index == first ? "" : ", ", report.event_names[index],
                           report.has_values(index) ? " (in some calls)" : ""});
            if (index != first) causes[index].clear();
        }
        const char* stop = causes[first].back() == '?' ? "" : ".";
        said.push_back(concat({"Missing: ", names, ". Cause: ", causes[first], stop}));
    }
}

inline void add_dropped_calls(std::vector<std::string>& said, const profile_data& data) {
    u64 unexplained = 0;
    u64 by_cause[drop_causes] = {};
    for (const path_row& row : data.rows) {
        unexplained += row.dropped;
        for (size_t cause = 1; cause < row.dropped_by_cause.size(); ++cause)
            by_cause[cause] += row.dropped_by_cause[cause];
    }
    for (size_t cause = 1; cause < drop_causes; ++cause) {
        if (by_cause[cause] == 0) continue;
        said.push_back(concat({"Dropped calls are in no count: ", by_cause[cause], " because ",
                               drop_cause_texts[cause].phrase, '.'}));
        unexplained = saturating_subtract(unexplained, by_cause[cause]);
    }
    if (unexplained != 0)
        said.push_back(concat({"Dropped calls are in no count: ", unexplained, '.'}));
}

inline void add_unrecorded_calls(std::vector<std::string>& said, const listing& report) {
    const unrecorded_calls& lost = report.data.unrecorded;
    if (lost.over_path_limit != 0)
        said.push_back(concat({"Calls not recorded, beyond the limit of ", max_paths,
                               " paths: ", lost.over_path_limit, '.'}));
    if (lost.over_depth_limit != 0)
        said.push_back(concat({"Calls not recorded, beyond the limit of ", max_depth,
                               " levels: ", lost.over_depth_limit, '.'}));
    if (lost.reentrant != 0)
        said.push_back(concat({"Calls not recorded, having begun while pmc itself was running: ",
                               lost.reentrant, '.'}));
    if (lost.out_of_memory != 0)
        said.push_back(
            concat({"Calls not recorded, for lack of memory: ", lost.out_of_memory, '.'}));
    if (lost.lost_logs != 0)
        said.push_back(
            concat({"A thread's latest calls, up to 128, may be missing or counted in part, "
                    "because a signal handler interrupted pmc and had not returned. That happened ",
                    lost.lost_logs, lost.lost_logs == 1 ? " time." : " times."}));
}

/// What the reader of a table or a page must know before trusting it, a paragraph for each thing.
inline std::vector<std::string> caveats(const listing& report) {
    const profile_data& data = report.data;
    std::vector<std::string> said;
    if (ran_translated(data))
        said.emplace_back("With PMC_READ=step the threads ran translated, so the times are not the "
                          "program's own.");
    add_missing_events(said, report);
    for (const std::string& remark : hardware_remarks(report)) said.push_back(remark);
    add_dropped_calls(said, data);
    add_unrecorded_calls(said, report);
    add_sampling_caveats(said, data);
    if (data.list != nullptr && !data.list->error.empty())
        said.push_back(concat({"The event list was refused: ", data.list->error}));
    for (const std::string& note : data.notes) said.push_back(note);
    for (const std::string& advice : {advice_on_shared_names(data), advice_on_threads(report)})
        if (!advice.empty()) said.push_back(advice);
    return said;
}

inline bool has_estimates(const listing& report) noexcept {
    for (const listed_row& listed : report.rows)
        for (size_t index = 0; index < report.events; ++index)
            if (report.total(*listed.row, index).quality == quality::scaled) return true;
    return false;
}

PMC_DETAIL_END
