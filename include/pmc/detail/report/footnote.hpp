// The lines under the table: where the counts came from, and what is missing and why.
#pragma once

#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/report/function_shares.hpp>
#include <pmc/detail/report/listing.hpp>

#include <unordered_map>
#include <vector>

PMC_DETAIL_BEGIN

// Notes on rows whose figures are true, but probably not what the reader takes them for.

inline std::string quoted_name(const path_row& row) {
    return concat({'`', shortened(printable(visible_name(row.name)), 60), '`'});
}

/// Empty unless PMC_FUNCTION has given one name to different functions.
inline std::string advice_on_shared_names(const profile_data& data) {
    std::string names;
    size_t listed = 0;
    for (const path_row& row : data.rows) {
        if (!row.mixes_functions || names.find(quoted_name(row)) != std::string::npos) continue;
        if (++listed > 3) {
            names += " and others";
            break;
        }
        append(names, {listed == 1 ? "" : ", ", quoted_name(row)});
    }
    if (names.empty()) return {};
    return concat({"Different functions share a row, because PMC_FUNCTION names them alike: ",
                   names, ". PMC_METHOD adds the class and namespace, which tells them apart."});
}

/// A row that has the name of a root on other threads. That is how a parallel loop looks: one part
/// runs inside its caller's scope, and the rest on threads where that scope is not open.
inline const path_row* part_of_parallel_loop(const profile_data& data, u64 all_threads) {
    std::unordered_map<std::string, size_t> roots;
    for (size_t at = 0; at < data.rows.size(); ++at)
        if (data.rows[at].parent == no_parent && !is_task(data.rows[at]))
            roots[data.rows[at].name] = at;
    for (const path_row& row : data.rows) {
        if (row.parent == no_parent || roots.count(row.name) == 0) continue;
        const path_row* top = &row;
        while (top->parent != no_parent) top = &data.rows[top->parent];
        const path_row& root = data.rows[roots[row.name]];
        if (top != &root && !is_task(*top) && root.threads + row.threads <= all_threads)
            return &row;
    }
    return nullptr;
}

/// Of the scopes that spent at least a millisecond and three quarters of their own time off the
/// CPU, the one that spent most.
inline const path_row* longest_waiter(const listing& report) noexcept {
    const size_t wall_time = report.event_with_role(event_role::wall_time);
    const size_t cpu_time = report.event_with_role(event_role::task_clock);
    if (wall_time == report.events || cpu_time == report.events) return nullptr;
    const path_row* waiter = nullptr;
    u64 longest = 1'000'000;
    for (const path_row& row : report.data.rows) {
        const estimate running = report.self(row, cpu_time);
        const u64 waiting = saturating_subtract(report.self(row, wall_time).value, running.value);
        if (!running.known || is_task(row) || waiting < longest || waiting / 3 < running.value)
            continue;
        waiter = &row;
        longest = waiting;
    }
    return waiter;
}

/// Empty unless some scope seems to have had other threads work for it.
inline std::string advice_on_threads(const listing& report) {
    const profile_data& data = report.data;
    u64 threads = 0;
    for (const thread_rows& named : data.by_thread) threads += named.threads;
    if (threads < 2 && !data.has_started_threads) return {};

    std::string sign;
    if (const path_row* part = part_of_parallel_loop(data, threads))
        sign = concat({quoted_name(*part), " also ran on other threads, and ",
                       quoted_name(data.rows[part->parent]), " does not include those calls"});
    else if (const path_row* waiter = longest_waiter(report))
        sign = concat({quoted_name(*waiter), " was mostly off the CPU, and includes no work that "
                                             "other threads did for it meanwhile"});
    else
        return {};
    return concat(
        {"A scope counts only its own thread: ", sign, ". A pmc::task counts work on any thread."});
}

// Remarks on a report's hardware counts: zeros from counters that never moved, rough estimates, and
// miss rates above 100%.

inline bool may_have_miss_rates(const listing& report) noexcept {
    for (const metric_definition& metric : metric_table::rows)
        for (size_t index = 0; index < report.events; ++index)
            if (report.event_at(index).measures == metric.inputs[0] && is_miss_rate(metric))
                return true;
    return false;
}

/// A group that waits for counters is read with read(), whose time varies by more than such scopes
/// take. Those times scale the counts.
inline bool has_rough_estimates(const listing& report) noexcept {
    constexpr u64 short_call = 20'000; // nanoseconds
    const size_t wall_time = report.event_with_role(event_role::wall_time);
    if (wall_time == report.events) return false;
    for (const path_row& row : report.data.rows) {
        if (report.total(row, wall_time).value >= row.calls * short_call) continue;
        for (size_t index = 0; index < report.events; ++index)
            if (row.tallies[index].total.missed != 0 &&
                report.total(row, index).quality == quality::scaled)
                return true;
    }
    return false;
}

/// Whole sentences.
inline std::vector<std::string> hardware_remarks(const listing& report) {
    std::vector<std::string> said;
    std::string unmoved;
    for (size_t index = 0; index < report.events; ++index)
        if (report.never_moved(index))
            append(unmoved, {unmoved.empty() ? "" : ", ", report.event_names[index]});
    if (!unmoved.empty())
        said.push_back(concat({"Always 0: ", unmoved, ": ", never_moved_remark, '.'}));

    if (has_rough_estimates(report))
        said.emplace_back("Estimates for scopes under 20 us can be several times off, since their "
                          "events were multiplexed. Count fewer events at once.");

    if (!may_have_miss_rates(report)) return said;
    const auto remark_on_rows = [&](const hidden_vector<path_row>& rows) {
        for (const path_row& row : rows) {
            for (const metric_value& metric : report.metrics(row)) {
                const std::string remark = remark_on(*metric.definition, metric.value) + '.';
                if (remark != "." && std::find(said.begin(), said.end(), remark) == said.end())
                    said.push_back(remark);
            }
        }
    };
    remark_on_rows(report.data.rows);
    for (const thread_rows& thread : report.data.by_thread) remark_on_rows(thread.rows);
    return said;
}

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
