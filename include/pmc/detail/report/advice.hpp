// Notes on rows whose figures are true, but probably not what the reader takes them for.
#pragma once

#include <pmc/detail/report/listing.hpp>

#include <unordered_map>

PMC_DETAIL_BEGIN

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

PMC_DETAIL_END
