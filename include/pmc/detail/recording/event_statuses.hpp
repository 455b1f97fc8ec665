// What a snapshot says about how each event was counted, and about the limits that threads met.
#pragma once

#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/recording/thread_groups.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>

PMC_DETAIL_BEGIN

/// A descriptor limit under which so many more threads could open all their events.
inline u64 descriptor_limit_for(u64 more_threads, const event_list& list) noexcept {
    const u64 each = list.events.size() * std::max<u64>(list.core_types.size(), 1);
    const u64 needed = static_cast<u64>(descriptor_limit()) + 4 * more_threads * each;
    return std::min<u64>((needed + 1023) / 1024 * 1024, 1 << 19);
}

inline std::string explain_limit(const event_sources& found, const event_list& list) {
    const u64 threads = found.threads_at_limit;
    std::string text =
        concat({threads, threads == 1 ? " thread" : " threads", " used a slower source or none: "});
    if (found.limit_reached == EPERM || found.limit_reached == ENOMEM)
        return text + "locked memory ran out (RLIMIT_MEMLOCK); raise it with `ulimit -l`.";
    append(text, {found.limit_reached == over_descriptor_share
                      ? "scopes keep to a quarter of the descriptor limit"
                      : "no descriptor was free",
                  " (RLIMIT_NOFILE is ", descriptor_limit(), "). Run `ulimit -n ",
                  descriptor_limit_for(threads, list), "` before the program."});
    return text;
}

/// Call once `data` has its rows.
inline void add_statuses(const event_sources& found, profile_data& data) {
    const event_list& list = *data.list;
    bool counts_hardware = false;
    for (size_t index = 0; index < list.events.size(); ++index) {
        const event& counted = list.events[index];
        event_status& status = data.statuses.emplace_back();
        status.source = found.sources[index];
        if (found.errors[index] != 0) status.reason = explain_refusal(counted, found.errors[index]);
        if (counted.kind != event_kind::hardware || status.source == source::none ||
            status.source == source::step)
            continue;
        counts_hardware = true;
        status.on_some_cores = !covers_all_cores(list, counted);
        status.never_moved =
            !found.has_moved[index] &&
            std::none_of(data.rows.begin(), data.rows.end(),
                         [&](const path_row& row) { return row.tallies[index].total.count != 0; });
    }
    if (found.limit_reached != 0) data.notes.push_back(explain_limit(found, list));
    if (counts_hardware && runs_under_valgrind())
        data.notes.push_back(concat({"Note: ", valgrind_remark, '.'}));
}

PMC_DETAIL_END
