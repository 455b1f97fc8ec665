// What many threads have recorded, added up by thread name.
#pragma once

#include <pmc/detail/recording/path_copy.hpp>
#include <pmc/detail/snapshot/row_merger.hpp>

#include <vector>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

inline constexpr size_t max_thread_names = 256;
inline constexpr size_t max_ended_rows = 4 * max_paths; // over all thread names

class thread_totals {
public:
    struct named_rows {
        std::string name;
        u64 threads = 0;
        row_merger merged;
    };

    std::vector<named_rows> groups;
    unrecorded_calls unrecorded;
    source sources[max_events + 1] = {}; // the best that any thread had
    int errors[max_events + 1] = {};     // of a thread that had none
    int limit_reached = 0;

    /// A slice's `row` is in the group that `trace_groups` gives for its thread.
    trace_data trace;
    std::vector<u32> trace_groups;

    /// An ended thread's rows are kept for good, so their number is limited.
    PMC_DETAIL_NOINLINE void add(const recorder& r, std::string_view thread_name, bool has_ended) {
        add_statuses(r.bank);
        unrecorded.over_path_limit += load(r.unrecorded.over_path_limit);
        unrecorded.over_depth_limit += load(r.unrecorded.over_depth_limit);
        // Taken first: the paths of the calls up to here are then sure to be listed.
        const trace_record* last_traced = load_acquire(r.last_trace);
        if (r.tree.first_reported() == nullptr) return;
        const size_t group = group_named(thread_name);
        if (!r.is_sequel) ++groups[group].threads;
        std::vector<u32> rows;
        add_paths(r, groups[group].merged, has_ended, rows);
        if (last_traced == &r.first_trace) return;
        trace.threads.emplace_back().id = r.thread_id;
        trace.threads.back().name = thread_name;
        trace_groups.push_back(static_cast<u32>(group));
        add_trace(r, last_traced, rows);
    }

private:
    PMC_DETAIL_NOINLINE void add_statuses(const counter_bank& bank) noexcept {
        for (size_t index = 0; index < bank.event_count(); ++index) {
            const source from = bank.source_of(index);
            if (from == source::none)
                errors[index] = bank.error_of(index);
            else if (sources[index] == source::none || from < sources[index])
                sources[index] = from;
        }
        if (bank.limit_reached() != 0) limit_reached = bank.limit_reached();
    }

    PMC_DETAIL_NOINLINE size_t group_named(std::string_view name) {
        for (size_t at = 0; at < groups.size(); ++at)
            if (groups[at].name == name || at == max_thread_names) return at;
        const bool is_full = groups.size() == max_thread_names;
        groups.emplace_back().name = is_full ? "(other threads)" : name;
        return groups.size() - 1;
    }

    /// `rows` gets the row of each of the thread's paths, or no_parent.
    PMC_DETAIL_NOINLINE void add_paths(const recorder& r, row_merger& merged, bool has_ended,
                                       std::vector<u32>& rows) {
        const size_t events = r.bank.event_count();
        path_copy copy{r};
        std::vector<u32> parents;
        std::vector<u64> calls;
        std::vector<u64> cost_inside; // for each path and event
        for (const path* place = r.tree.first_reported(); place != nullptr;
             place = load_acquire(place->next)) {
            copy.take(*place, !has_ended);
            const u64 recursive = load(place->recursive_calls);
            const u32 row = row_of(*place, rows, merged, events, has_ended);
            rows.push_back(row);
            parents.push_back(place->parent);
            calls.push_back(copy.calls());
            for (size_t index = 0; index < events; ++index)
                cost_inside.push_back(load(place->hidden[index]));
            if (row == no_parent) {
                unrecorded.over_path_limit += copy.calls() + recursive;
                continue;
            }
            path_row& into = merged.rows[row];
            into.calls += copy.calls() + recursive;
            into.recursive_calls += recursive;
            into.dropped += load(place->dropped);
            if (!r.is_sequel) ++into.threads;
            for (size_t index = 0; index < events; ++index) copy.add_to(into.tallies[index], index);
        }

        // The hot path keeps no account of what it subtracts, but that follows from the calls.
        const cost_table& costs = *load_acquire(r.costs);
        const route_cost& usual = costs.of(r.can_arm && costs.measured[1], route::usual);
        for (size_t at = rows.size(); at-- > 0;) {
            for (size_t index = 0; index < events; ++index) {
                const u64 inside = cost_inside[at * events + index];
                if (rows[at] != no_parent && calls[at] > 0)
                    merged.rows[rows[at]].tallies[index].correction +=
                        inside + calls[at] * usual.inner[index];
                if (parents[at] != no_parent)
                    cost_inside[parents[at] * events + index] +=
                        inside + calls[at] * usual.outer[index];
            }
        }
    }

    PMC_DETAIL_NOINLINE u32 row_of(const path& place, const std::vector<u32>& rows,
                                   row_merger& merged, size_t events, bool has_ended) {
        const u32 parent = place.parent == no_parent ? no_parent : rows[place.parent];
        if (place.parent != no_parent && parent == no_parent) return no_parent;
        const bool has_room = rows_ < max_ended_rows && name_bytes_ < max_name_bytes;
        const size_t rows_before = merged.rows.size();
        const u32 row = merged.row_for(parent, {place.name.name, place.name.size}, events,
                                       place.first_used, has_room || !has_ended);
        if (merged.rows.size() == rows_before) return row;
        ++rows_;
        name_bytes_ += place.name.size;
        return row;
    }

    PMC_DETAIL_NOINLINE void add_trace(const recorder& r, const trace_record* last,
                                       const std::vector<u32>& rows) {
        const auto thread = static_cast<u32>(trace.threads.size() - 1);
        for (const trace_record* call = &r.first_trace; call != last;) {
            call = call->next;
            const u32 row = rows[static_cast<size_t>(call->path_index)];
            if (row == no_parent) continue;
            trace.slices.push_back({row, thread, call->start, call->duration});
            for (size_t index = 0; index < r.bank.event_count(); ++index)
                trace.values.push_back(reinterpret_cast<const u64*>(call + 1)[index]);
        }
    }

    size_t rows_ = 0;
    size_t name_bytes_ = 0;
};

PMC_DETAIL_END
#endif
