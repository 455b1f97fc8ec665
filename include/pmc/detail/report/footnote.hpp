// What a report says beside its figures: where the counts came from, what is missing and why, and
// which figures are true, but probably not what the reader takes them for.
#pragma once

#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/detail/report/function_shares.hpp>

PMC_DETAIL_BEGIN

/// Each is one or more whole sentences.
using paragraphs = std::vector<std::string>;

inline void say(paragraphs& said, std::initializer_list<piece> pieces) {
    append(said.emplace_back(), pieces);
}

inline std::string quoted_name(const path_row& row) {
    return concat({'`', shortened(printable(visible_name(row.name)), 60), '`'});
}

/// The row's name or, if another row has that too, its path.
inline std::string quoted_place(const profile_data& data, const path_row& row) {
    size_t uses = 0;
    for (const path_row& other : data.rows) uses += other.name == row.name ? 1U : 0U;
    if (uses < 2) return quoted_name(row);
    std::string path = printable(visible_name(row.name));
    for (u32 at = row.parent; at != no_parent; at = data.rows[at].parent)
        path = concat({printable(visible_name(data.rows[at].name)), '/', path});
    return concat({'`', shortened(path, 200), '`'});
}

/// The least that the threads which are still alive have waited for a CPU in the time that the
/// profile covers. The kernel has only each one's total, of which the rest of the time may have
/// all.
inline u64 least_run_delay([[maybe_unused]] const profile_data& data) {
    u64 delay = 0;
#if PMC_DETAIL_HAS_PERF()
    const auto number_in = [](std::string_view fields, int skipped) {
        while (skipped-- > 0) take_until(fields, ' ');
        u64 number = 0;
        read_digits(first_word(fields), 10, number);
        return number;
    };
    if (data.process_id != current_process_id() || data.started == 0) return 0;
    const std::string status = read_system_file("/proc/self/stat");
    const u64 born = multiply_divide(number_in(text_from(status, status.rfind(')') + 1), 20),
                                     1'000'000'000, static_cast<u64>(::sysconf(_SC_CLK_TCK)));
    const u64 uncovered = saturating_subtract(read_system_clock(CLOCK_BOOTTIME),
                                              born + saturating_subtract(data.ended, data.started));
    for (const std::string& thread : list_system_directory("/proc/self/task"))
        delay += saturating_subtract(
            number_in(read_system_file(concat({"/proc/self/task/", thread, "/schedstat"})), 1),
            uncovered);
#endif
    return delay;
}

/// The ring has no record of a wake-up, so only the scheduler's totals can tell that much of
/// `blocked` may have been a wait for a CPU.
inline void add_run_delay(std::string& note, const listing& report, u64 blocked) {
    const size_t preempted = report.event_with_role(event_role::preempted_time);
    const u64 delay = least_run_delay(report.data);
    u64 unexplained = delay;
    for (const path_row& row : report.data.rows)
        if (preempted != report.events)
            unexplained = saturating_subtract(unexplained, report.self(row, preempted).value);
    if (unexplained >= std::max<u64>(blocked / 4, 10'000'000))
        append(note, {" The process's threads waited at least ", fixed_point(delay / 1'000'000, 3),
                      " s for a CPU, also after waking, so the cause may be a lack of CPUs."});
}

/// Names the scopes that spent the most time off the CPU in one way, among those that spent much.
inline void explain_waits(paragraphs& said, const listing& report, event_role kind) {
    constexpr size_t most_named = 4;
    const size_t index = report.event_with_role(kind);
    const hidden_vector<path_row>& rows = report.data.rows;
    std::vector<u64> shortness(rows.size());
    for (size_t at = 0; at < rows.size(); ++at)
        shortness[at] = report.waiting_percent(rows[at], index) == 0
                            ? largest_u64
                            : ~report.self(rows[at], index).value;
    size_t named = 0;
    u64 shortest = 0;
    for (const u32 at : sorted_indices(shortness)) {
        if (shortness[at] == largest_u64) break;
        if (named++ == 0)
            say(said,
                {kind == event_role::blocked_time
                     ? "Blocked, on a lock, a sleep or I/O, or waiting for a CPU after waking: "
                     : "Preempted, as other threads took the CPU: "});
        if (named > most_named) {
            append(said.back(), {", and others"});
            break;
        }
        shortest = ~shortness[at];
        append(said.back(),
               {named == 1 ? "" : ", ", quoted_place(report.data, rows[at]), " for ",
                report.self(rows[at], index).quality == quality::scaled ? "about " : "",
                report.waiting_percent(rows[at], index), named == 1 ? "% of its own time" : "%"});
    }
    if (named == 0) return;
    append(said.back(), {'.'});
    if (kind == event_role::blocked_time) add_run_delay(said.back(), report, shortest);
}

/// Names the scope with the most page faults, among those that spend much of their time on them.
inline void explain_faults(paragraphs& said, const listing& report) {
    constexpr u64 longest_interval = 10'000; // nanoseconds, of which a fault takes about a tenth
    const size_t faults = report.event_with_role(event_role::page_faults);
    const size_t cpu_time = report.event_with_role(event_role::task_clock);
    if (faults == report.events || cpu_time == report.events) return;
    const path_row* worst = nullptr;
    u64 most = 1000; // any program takes that many while it starts
    for (const path_row& row : report.data.rows) {
        const u64 taken = report.self(row, faults).value;
        const estimate running = report.self(row, cpu_time);
        if (taken <= most || !running.known || running.value / taken > longest_interval) continue;
        worst = &row;
        most = taken;
    }
    if (worst == nullptr) return;
    say(said, {"Page faults, as when fresh memory is touched: ", quoted_place(report.data, *worst),
               report.self(*worst, faults).quality == quality::scaled ? " took about " : " took ",
               most, ", one in each ", fixed_point(report.self(*worst, cpu_time).value / most, 3),
               " us of its own CPU time."});
}

/// A row that has the name of a root on other threads. That is how a parallel loop looks: one part
/// runs inside its caller's scope, and the rest on threads where that scope is not open.
inline const path_row* part_of_parallel_loop(const profile_data& data, u64 all_threads) {
    name_numbers names;
    std::vector<u32> roots(data.rows.size()); // by name: a position plus 1, or 0
    for (u32 at = 0; at < data.rows.size(); ++at)
        if (data.rows[at].parent == no_parent && !is_task(data.rows[at]))
            roots[names.number_of(data.rows[at].name)] = at + 1;
    for (const path_row& row : data.rows) {
        const u32 found = row.parent == no_parent ? 0 : roots[names.number_of(row.name)];
        if (found == 0) continue;
        const path_row* top = &row;
        while (top->parent != no_parent) top = &data.rows[top->parent];
        const path_row& root = data.rows[found - 1];
        if (top != &root && !is_task(*top) && root.threads + row.threads <= all_threads)
            return &row;
    }
    return nullptr;
}

/// Of the scopes outside tasks that gave up the CPU for at least a millisecond and three quarters
/// of their own time, the one that did so for longest.
inline const path_row* longest_waiter(const listing& report) noexcept {
    const size_t wall_time = report.event_with_role(event_role::wall_time);
    const size_t cpu_time = report.event_with_role(event_role::task_clock);
    const size_t blocked = report.event_with_role(event_role::blocked_time);
    if (wall_time == report.events || cpu_time == report.events) return nullptr;
    const path_row* waiter = nullptr;
    u64 longest = 1'000'000;
    for (const path_row& row : report.data.rows) {
        const estimate running = report.self(row, cpu_time);
        u64 waiting = saturating_subtract(report.self(row, wall_time).value, running.value);
        if (blocked != report.events && report.self(row, blocked).known)
            waiting = report.self(row, blocked).value;
        const path_row* top = &row;
        while (top->parent != no_parent) top = &report.data.rows[top->parent];
        if (!running.known || is_task(*top) || waiting < longest || waiting / 3 < running.value)
            continue;
        waiter = &row;
        longest = waiting;
    }
    return waiter;
}

/// For a scope that seems to have had other threads work for it.
inline void advise_on_threads(paragraphs& said, const listing& report) {
    const profile_data& data = report.data;
    u64 threads = 0;
    for (const thread_rows& named : data.by_thread) threads += named.threads;
    if (threads < 2 && !data.has_started_threads) return;

    const path_row* part = part_of_parallel_loop(data, threads);
    const path_row* suspect = part != nullptr ? part : longest_waiter(report);
    if (suspect == nullptr) return;
    say(said, {"A scope counts only its own thread: ",
               part != nullptr ? quoted_name(*part) : quoted_place(data, *suspect)});
    if (part != nullptr)
        append(said.back(),
               {" also ran on other threads, and ", quoted_place(data, data.rows[part->parent]),
                " does not include those calls"});
    else
        append(said.back(), {" was mostly off the CPU, and includes no work that other threads did "
                             "for it meanwhile"});
    append(said.back(), {". A pmc::task counts work on any thread."});
}

inline bool may_have_miss_rates(const listing& report) noexcept {
    for (const metric_definition& metric : metric_table::rows)
        for (size_t index = 0; index < report.events; ++index)
            if (report.event_at(index).measures == metric.inputs[0] && is_miss_rate(metric))
                return true;
    return false;
}

/// Says once, for each miss rate above 100% in these rows, why that can be.
inline void remark_on_miss_rates(paragraphs& said, const listing& report,
                                 const hidden_vector<path_row>& rows, u64& remarked) {
    for (const path_row& row : rows)
        for (const metric_value& metric : report.metrics(row)) {
            const u64 bit = metric_bit(*metric.definition);
            const std::string remark = remark_on(*metric.definition, metric.value);
            if (remark.empty() || (remarked & bit) != 0) continue;
            say(said, {remark, '.'});
            remarked |= bit;
        }
}

/// On zeros from counters that never moved, and miss rates above 100%.
inline void add_model_caveat(paragraphs& said, const listing& report) {
    std::string modelled;
    for (size_t index = 0; index < report.events; ++index) {
        const event& counted = report.event_at(index);
        if (is_counted_in_software(counted) &&
            (set_of(software_event_of(counted)) & model_events) != 0)
            append(modelled, {modelled.empty() ? "" : ", ", report.event_names[index]});
    }
    if (!modelled.empty())
        say(said, {"From pmc's model of a CPU, not from this machine's counters: ", modelled, '.'});
}

inline void add_hardware_remarks(paragraphs& said, const listing& report) {
    std::string unmoved;
    for (size_t index = 0; index < report.events; ++index)
        if (report.never_moved(index))
            append(unmoved, {unmoved.empty() ? "" : ", ", report.event_names[index]});
    if (!unmoved.empty()) say(said, {"Always 0: ", unmoved, ": ", never_moved_remark, '.'});

    if (!may_have_miss_rates(report)) return;
    u64 remarked = 0;
    remark_on_miss_rates(said, report, report.data.rows, remarked);
    for (const thread_rows& thread : report.data.by_thread)
        remark_on_miss_rates(said, report, thread.rows, remarked);
}

/// Why an event lacks a value in some row or call. Empty if it never does.
inline std::string cause_of_gaps(const listing& report, size_t index) {
    const event_status& status = report.data.statuses[index];
    if (!status.reason.empty()) return concat({status.reason});
    for (const listed_row& listed : report.rows) {
        const estimate found = report.total(*listed.row, index);
        if (listed.row->calls != 0 && !found.known)
            return reason_for(found, listed.row->tallies[index], status);
    }
    return {};
}

/// Gives each cause once, with all the events that it affects.
inline void add_missing_events(paragraphs& said, const listing& report) {
    paragraphs causes;
    for (size_t index = 0; index < report.events; ++index)
        say(causes, {cause_of_gaps(report, index)});
    for (size_t first = 0; first < report.events; ++first) {
        if (causes[first].empty()) continue;
        say(said, {"Missing: "});
        for (size_t index = first; index < report.events; ++index) {
            if (causes[index] != causes[first]) continue;
            append(said.back(), {index == first ? "" : ", ", report.shown_name(index),
                                 report.has_values(index) ? " (in some calls)" : ""});
            if (index != first) causes[index].clear();
        }
        const char* stop = causes[first].back() == '?' ? "" : ".";
        append(said.back(), {". Cause: ", causes[first], stop});
    }
}

/// Says why a metric has no value in any row, if that is so. `inputs` are its events, or
/// `report.events` for one that the list lacks.
inline void explain_missing_metric(paragraphs& said, const listing& report, std::string_view name,
                                   const std::vector<size_t>& inputs) {
    const char* cause = nullptr;
    for (const listed_row& listed : report.rows) {
        if (!has_counts(*listed.row)) continue;
        for (const metric_value& found : report.metrics(*listed.row))
            if (same_name(found.name, name)) return;
        bool has_all = true;
        bool is_scaled = false;
        for (const size_t index : inputs) {
            const estimate input =
                index < report.events ? report.total(*listed.row, index) : estimate{};
            has_all &= input.known;
            is_scaled |= input.quality == quality::scaled;
        }
        if (has_all)
            cause = is_scaled ? "its events were counted at different times, or it divides by 0"
                              : "it divides by 0 in every scope that has its events";
        else if (cause == nullptr)
            cause = "an event that it needs is missing";
    }
    if (cause != nullptr) say(said, {"Missing: ", name, ". Cause: ", cause, '.'});
}

/// A metric that the event list names has a column only if it has a value.
inline void add_missing_metrics(paragraphs& said, const listing& report) {
    if (report.data.list == nullptr) return;
    const event_list& list = *report.data.list;
    for (const metric_definition& metric : metric_table::rows) {
        if (find_metric(metric.name) != &metric || !was_named(list, metric) ||
            find_own_metric(list, metric.name) != nullptr)
            continue;
        std::vector<size_t> inputs{report.events};
        size_t found[max_metric_inputs] = {};
        for (const metric_definition& formula : metric_table::rows)
            for (size_t first = report.events; first-- > 0 && same_name(formula.name, metric.name);)
                if (const size_t size = find_inputs(list, formula, first, nullptr, found))
                    inputs.assign(found, found + size);
        explain_missing_metric(said, report, metric.name, inputs);
    }
    for (const own_metric& metric : list.own_metrics) {
        std::vector<size_t> inputs;
        for (const formula_token& token : metric.tokens)
            if (token.operation == formula_token::input) inputs.push_back(token.position);
        explain_missing_metric(said, report, metric.name, inputs);
    }
}

inline void add_dropped_calls(paragraphs& said, const profile_data& data) {
    u64 unexplained = 0;
    u64 by_cause[drop_causes] = {};
    for (const path_row& row : data.rows) {
        unexplained += row.dropped;
        for (size_t cause = 1; cause < row.dropped_by_cause.size(); ++cause)
            by_cause[cause] += row.dropped_by_cause[cause];
    }
    for (size_t cause = 1; cause < drop_causes; ++cause) {
        if (by_cause[cause] == 0) continue;
        say(said, {"Dropped calls are in no count: ", by_cause[cause], " because ",
                   drop_cause_texts[cause].phrase, '.'});
        unexplained = saturating_subtract(unexplained, by_cause[cause]);
    }
    if (unexplained != 0) say(said, {"Dropped calls are in no count: ", unexplained, '.'});
}

inline void add_unrecorded_calls(paragraphs& said, const listing& report) {
    const unrecorded_calls& lost = report.data.unrecorded;
    if (lost.over_path_limit != 0)
        say(said, {"Calls with no row of their own, beyond the limit of ", max_paths,
                   " paths: ", lost.over_path_limit, '.'});
    if (lost.over_depth_limit != 0)
        say(said, {"Calls not recorded, beyond the limit of ", max_depth,
                   " levels: ", lost.over_depth_limit, '.'});
    if (lost.reentrant != 0)
        say(said, {"Calls not recorded, having begun while pmc itself was running: ",
                   lost.reentrant, '.'});
    if (lost.out_of_memory != 0)
        say(said, {"Calls not recorded, for lack of memory: ", lost.out_of_memory, '.'});
    if (lost.lost_logs != 0)
        say(said, {"A thread's latest calls, up to 192, may be missing or counted in part, "
                   "because a signal handler interrupted pmc and had not returned. That happened ",
                   lost.lost_logs, lost.lost_logs == 1 ? " time." : " times."});
}

/// Without sampling, it is said only if it matters.
inline void add_time_outside_scopes(paragraphs& said, const profile_data& data) {
    constexpr u64 least_worth_saying = 100'000'000;
    const std::optional<u64> outside = cpu_time_outside_scopes(data);
    if (!outside || ran_translated(data) ||
        (data.sampling.event.empty() &&
         *outside < std::max(least_worth_saying, data.cpu_time / 10)))
        return;
    bool has_uncounted = false;
    for (const path_row& row : data.rows) has_uncounted |= row.open.calls + row.dropped != 0;
    say(said, {"Outside all scopes: ", fixed_point(*outside / 1'000'000, 3), " s of the process's ",
               fixed_point(data.cpu_time / 1'000'000, 3), " s of CPU time (",
               multiply_divide(*outside, 100, data.cpu_time), "%), with pmc's own work",
               has_uncounted ? " and the calls that are open or dropped." : "."});
}

inline void add_sampling_caveats(paragraphs& said, const profile_data& data) {
    const sampling_summary& sampling = data.sampling;
    if (sampling.event.empty()) return;
    const u64 samples = all_samples(data);
    const bool is_too_few = samples < fewest_trusted_samples;
    open_summary open;
    for (const path_row& row : data.rows) open.add(row.open);
    say(said, {"Sampled: ", sampling.event, ", with ", samples,
               samples == 1 ? " sample" : " samples", " inside scopes."});
    constexpr u64 long_call = 100'000'000;
    if (open.calls != 0 && (is_too_few || open.longest >= long_call))
        append(said.back(), {" The samples of an open call arrive only when its thread next begins "
                             "or ends a scope."});
    if (is_too_few && (samples != 0 || open.longest < long_call))
        append(said.back(), {open.calls == 0 ? " That is" : " So far there are",
                             " too few to trust; run for longer, or sample more often, as with "
                             "PMC_SAMPLE=cpu-clock/period=100000/."});
    if (sampling.lost == 0) return;
    say(said, {"Lost: ", sampling.lost,
               " samples, as a buffer filled up while no scope began or ended."});
    if (sampling.estimated != 0)
        append(said.back(), {" Sampling went on at a lower rate, from which ", sampling.estimated,
                             " of the samples shown are estimated."});
    // Each stand-in counts for many samples, so an estimate may fall a little short and be whole.
    if (sampling.estimated < sampling.lost / 2)
        append(said.back(),
               {" The shares leave the end of such calls out; put a scope inside them, "
                "or use a longer period."});
}

/// What the reader of a table or a page must know before trusting it, a paragraph for each thing.
inline paragraphs caveats(const listing& report) {
    const profile_data& data = report.data;
    paragraphs said;
    if (data.is_interval)
        say(said, {"Interval: ", utc_text(data.started), " to ", utc_text(data.ended), '.'});
    if (ran_translated(data))
        say(said, {"With PMC_READ=step the threads ran translated, so the times are not the "
                   "program's own."});
    add_model_caveat(said, report);
    add_missing_events(said, report);
    add_missing_metrics(said, report);
    add_hardware_remarks(said, report);
    add_dropped_calls(said, data);
    add_unrecorded_calls(said, report);
    add_time_outside_scopes(said, data);
    add_sampling_caveats(said, data);
    if (data.list != nullptr && !data.list->error.empty())
        say(said, {"The event list was refused: ", data.list->error});
    for (const std::string& note : data.notes) say(said, {note});
    explain_waits(said, report, event_role::blocked_time);
    explain_waits(said, report, event_role::preempted_time);
    explain_faults(said, report);
    advise_on_threads(said, report);
    return said;
}

inline bool has_estimates(const listing& report) noexcept {
    for (const listed_row& listed : report.rows)
        for (size_t index = 0; index < report.events; ++index)
            if (report.total(*listed.row, index).quality == quality::scaled) return true;
    return false;
}

PMC_DETAIL_END
