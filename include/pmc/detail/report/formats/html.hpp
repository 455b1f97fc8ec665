// The HTML report: the page from web/, with the report's data inside it.
//
// The data is packed, so that a large report stays small. web/packed.js reads it, and
// tools/pmc_diff/page.py writes it too. It is private to one release's page.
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
#include <pmc/detail/report/formats/html_page.hpp>

PMC_DETAIL_BEGIN

/// Appends numbers as base-64 digits. Each digit holds five bits, the lowest first, and has 32
/// added if another digit follows.
inline void pack(std::string& out, std::initializer_list<u64> numbers) {
    constexpr const char* digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (u64 number : numbers) {
        char packed[13];
        size_t size = 0;
        for (; number >= 32; number /= 32) packed[size++] = digits[32 + number % 32];
        packed[size++] = digits[number];
        out.append(packed, size);
    }
}

inline size_t count_nonzero(const std::vector<u64>& numbers) noexcept {
    size_t nonzero = 0;
    for (const u64 number : numbers) nonzero += number != 0 ? 1 : 0;
    return nonzero;
}

/// The first number of a packed count, which says what follows it.
struct count_form {
    static constexpr u64 unavailable = 0;
    static constexpr u64 not_counted = 1;
    static constexpr u64 sum_of_threads = 2; // the path's earlier counts add up to this one
    static constexpr u64 uniform = 3;        // the total, all of it self, and the same in each call
    static constexpr u64 exact = 4;          // the total, the self and the distribution
    static constexpr u64 estimated = 5; // the same, with coverage in millionths after the total
    static constexpr u64 estimated_self = 6; // as `exact`, but only the total is
};

/// A list of the buckets in use. Each is twice its calls, plus one if its distance from the last is
/// not 1, in which case that distance follows. After a list that is not empty come the minimum and
/// the range.
inline void pack_distribution(std::string& out, const distribution& values) {
    const std::vector<u64>& buckets = values.buckets;
    const size_t used = count_nonzero(buckets);
    pack(out, {used});
    size_t last = 0;
    for (size_t at = 0; at < buckets.size(); ++at) {
        if (buckets[at] == 0) continue;
        const size_t distance = values.first_bucket + at - last;
        if (distance == 1)
            pack(out, {2 * buckets[at]});
        else
            pack(out, {2 * buckets[at] + 1, distance});
        last += distance;
    }
    if (used != 0) pack(out, {values.min, values.max - values.min});
}

inline bool is_uniform(const tally& counted, u64 calls) noexcept {
    const distribution& values = counted.values;
    return values.buckets.size() == 1 && values.buckets[0] == calls && values.min == values.max &&
           counted.total.count == values.min * calls && counted.self.count == counted.total.count;
}

/// `calls` leaves out recursive ones.
inline std::string packed_count(const tally& counted, u64 calls, const event_status& status) {
    const estimate total = estimate_of(counted.total, counted, status);
    const estimate self = estimate_of(counted.self, counted, status);
    std::string out;
    if (!total.known) {
        const bool is_unavailable = total.quality == quality::unavailable;
        pack(out, {is_unavailable ? count_form::unavailable : count_form::not_counted});
    } else if (total.quality == quality::exact && self.quality == quality::exact &&
               is_uniform(counted, calls)) {
        pack(out, {count_form::uniform, total.value});
    } else {
        if (total.quality == quality::exact)
            pack(out,
                 {self.quality == quality::scaled ? count_form::estimated_self : count_form::exact,
                  total.value});
        else
            pack(out, {count_form::estimated, total.value,
                       std::max(u64{1}, static_cast<u64>(1e6 * total.coverage() + 1e-6))});
        pack(out, {!self.known ? 0 : self.value == total.value ? 1 : self.value + 2});
        pack_distribution(out, counted.values);
    }
    return out;
}

/// A row, and the tree that it is in: 0 for all threads, or N for the Nth thread name.
struct page_row {
    const path_row* row;
    u64 tree;
};

/// A path's rows: one for each thread name that ran it, then one for all threads.
struct path_rows {
    const page_row* first;
    size_t size;

    [[nodiscard]] const page_row* begin() const noexcept { return first; }
    [[nodiscard]] const page_row* end() const noexcept { return first + size; }
};

inline void pack_counts(std::string& out, path_rows rows, size_t event,
                        const event_status& status) {
    tally sum;
    for (const auto& [row, tree] : rows) {
        const tally& counted = row->tallies[event];
        const u64 calls = row->calls - row->recursive_calls;
        const std::string packed = packed_count(counted, calls, status);
        // The rows of a difference of snapshots need not add up, and estimates never do.
        if (tree == 0 && estimate_of(sum.total, sum, status).quality == quality::exact &&
            !sum.self.is_estimate && packed == packed_count(sum, calls, status))
            pack(out, {count_form::sum_of_threads});
        else
            append(out, {packed});
        merge(sum, counted);
    }
}

/// Every name that the page shows, once.
class page_names {
public:
    size_t index_of(const std::string& name) {
        const size_t index = numbers_.number_of(name);
        if (index == shown_.size()) shown_.add(printable(visible_name(name)));
        return index;
    }

    const std::string& shown(const std::string& name) { return shown_[index_of(name)]; }

    void append_to(std::string& out) const {
        for (size_t at = 0; at < shown_.size(); ++at) fill_in(out, ",@", {shown_[at]});
    }

private:
    name_numbers numbers_;
    distinct_names shown_;
};

/// A list of a name, whether the value is an estimate, and its three digits and exponent plus 15.
inline void pack_metrics(std::string& out, const listing& report, const path_row& row,
                         page_names& names) {
    metric_input exact[max_events + 1] = {};
    for (size_t index = 0; index < report.events; ++index) {
        const estimate total = report.total(row, index);
        exact[index] = {total.quality == quality::exact, static_cast<double>(total.value), 0, 0};
    }
    const metric_values from_exact = compute_metrics(*report.data.list, exact);
    const metric_values metrics = report.metrics(row);
    pack(out, {metrics.size});
    for (const metric_value& metric : metrics) {
        bool is_estimate = true;
        for (const metric_value& other : from_exact)
            if (other.name == metric.name && other.value == metric.value) is_estimate = false;
        double digits = std::max(metric.value, -metric.value) * 1e15;
        u64 exponent = 0;
        for (; digits >= 1000; ++exponent) digits /= 10;
        pack(out,
             {names.index_of(concat({metric.name})), u64{is_estimate} + (metric.value < 0 ? 2 : 0),
              static_cast<u64>(2 * digits + 1) / 2, exponent});
    }
}

/// For each event its count plus one, or 0.
inline void pack_values(std::string& out, const std::vector<u64>& values) {
    for (const u64 value : values) pack(out, {value == no_trace_value ? 0 : value + 1});
}

/// A list of at most one tag, in two halves; the thread, start, duration and values; and a list of
/// the name, calls and values of each scope inside.
inline void pack_slow_call(std::string& out, const slow_call& call, page_names& names) {
    if (call.tag)
        pack(out, {1, *call.tag >> 32, *call.tag & 0xffff'ffff});
    else
        pack(out, {0});
    pack(out, {names.index_of(call.thread), call.start, call.duration});
    pack_values(out, call.values);
    pack(out, {call.inside.size()});
    for (const inner_scope& inner : call.inside) {
        pack(out, {names.index_of(inner.name), inner.calls});
        pack_values(out, inner.values);
    }
}

/// A list of a cause and its calls.
inline void pack_drop_causes(std::string& out, const std::vector<u64>& calls, page_names& names) {
    pack(out, {count_nonzero(calls)});
    for (size_t cause = 0; cause < calls.size(); ++cause)
        if (calls[cause] != 0)
            pack(out, {names.index_of(concat({drop_cause_texts[cause].phrase})), calls[cause]});
}

/// A list of chains, each of which is its samples and a list of callers, the nearest first.
inline void pack_callers(std::string& out, const sampling_summary& sampling,
                         const function_samples& function, page_names& names) {
    const hidden_vector<function_samples> chains = samples_by_callers(sampling, function);
    pack(out, {chains.size()});
    for (const function_samples& chain : chains) {
        const auto callers =
            static_cast<u64>(std::count(chain.name.begin(), chain.name.end(), ';'));
        pack(out, {chain.samples, callers});
        for (u32 at = callers == 0 ? no_caller : sampling.frames[chain.frames[0]].caller;
             at != no_caller; at = sampling.frames[at].caller)
            pack(out, {names.index_of(sampling.names[sampling.frames[at].name])});
    }
}

/// A list of a name, its samples and its callers. Unless it is empty, the effective samples and
/// each event's sampled part follow.
inline void pack_functions(std::string& out, const listing& report, const path_row& row,
                           page_names& names) {
    pack(out, {row.functions.size()});
    if (row.functions.empty()) return;
    for (const function_samples& function : row.functions) {
        pack(out, {names.index_of(function.name), function.samples});
        pack_callers(out, report.data.sampling, function, names);
    }
    pack(out, {effective_samples(row)});
    for (size_t index = 0; index < report.events; ++index)
        pack(out, {sampled_part(report, row, index)});
}

/// Six lists: metrics, causes of dropped calls, at most one summary of open calls, at most one sum
/// and distribution of latency, functions and slowest calls. To keep the page small, only the row
/// of all threads has the last.
inline void pack_details(std::string& out, const listing& report, const path_row& row,
                         bool is_of_all_threads, page_names& names) {
    pack_metrics(out, report, row, names);
    pack_drop_causes(out, row.dropped_by_cause, names);
    pack(out, {u64{row.open.calls != 0}});
    if (row.open.calls != 0) pack(out, {row.open.calls, row.open.longest});
    pack(out, {u64{is_task(row)}});
    if (is_task(row)) {
        pack(out, {row.latency_sum});
        pack_distribution(out, row.latency);
    }
    pack_functions(out, report, row, names);
    pack(out, {is_of_all_threads ? row.slowest.size() : 0});
    if (is_of_all_threads)
        for (const slow_call& call : row.slowest) pack_slow_call(out, call, names);
}

inline void append_page_path(std::string& out, const listing& report, const listed_row& listed,
                             path_rows rows, page_names& names) {
    fill_in(out, ",\n\"");
    pack(out, {names.index_of(listed.row->name), listed.depth, rows.size});
    for (const auto& [row, tree] : rows) {
        pack(out, {tree, row->calls, row->recursive_calls, row->dropped, row->threads});
        for (const u64 sum : row->sums.values) pack(out, {sum});
    }
    append(out, {' '});
    for (const auto& [row, tree] : rows) pack_details(out, report, *row, tree == 0, names);
    for (size_t index = 0; index < report.events; ++index) {
        append(out, {' '});
        pack_counts(out, rows, index, report.data.statuses[index]);
    }
    append(out, {'"'});
}

inline void append_page_paths(std::string& out, const listing& report, page_names& names) {
    const profile_data& data = report.data;
    // Each path's rows lie together. `ends` starts out as where they begin, and moves on with each.
    std::vector<u32> ends(data.rows.size() + 1);
    for (const thread_rows& thread : data.by_thread)
        for (const u32 path : thread.merged) ++ends[path + 1];
    for (size_t path = 0; path < data.rows.size(); ++path) ends[path + 1] += ends[path] + 1;
    hidden_vector<page_row> rows(ends.back());
    u64 tree = 0;
    for (const thread_rows& thread : data.by_thread) {
        ++tree;
        for (size_t at = 0; at < thread.rows.size(); ++at)
            rows[ends[thread.merged[at]]++] = {&thread.rows[at], tree};
    }
    for (size_t path = 0; path < data.rows.size(); ++path)
        rows[ends[path]++] = {&data.rows[path], 0};
    for (const listed_row& listed : report.rows) {
        const u32 first = listed.merged == 0 ? 0 : ends[listed.merged - 1];
        append_page_path(out, report, listed, {&rows[first], ends[listed.merged] - first}, names);
    }
}

constexpr const char* json_bool(bool value) noexcept { return value ? "true" : "false"; }

inline void append_page_events(std::string& out, const listing& report) {
    for (size_t index = 0; index < report.events; ++index) {
        const event_status& status = report.data.statuses[index];
        fill_in(out,
                R"(,{"name": @, "unit": @, "source": @, "reason": @, "counted": $, )"
                R"("sampled": $, "minor": $})",
                {report.shown_name(index), counts_time(report.event_at(index)) ? "ns" : "",
                 status.source == source::none ? "" : to_string(status.source), status.reason,
                 json_bool(report.has_values(index)),
                 json_bool(is_located_by_samples(report, index)),
                 json_bool(!report.is_worth_showing(index))});
    }
}

inline std::string page_data(const profile_data& data, size_t lead) {
    const listing report{data, false};
    page_names names;
    std::string out;
    fill_in(out,
            R"({"machine": {"cpu": @, "arch": @, "kernel": @}, "lead": $, "wallTime": $, )"
            R"("timeParts": [$, $, $], "events": [)",
            {data.machine.cpu, data.machine.arch, data.machine.kernel, lead,
             report.event_with_role(event_role::wall_time),
             report.event_with_role(event_role::task_clock),
             report.event_with_role(event_role::blocked_time),
             report.event_with_role(event_role::preempted_time)});
    append_page_events(out, report);
    append(out, {R"(], "sums": [)"});
    for (const path_sum_name& sum : path_sum_names)
        fill_in(out, R"(,{"key": @, "noun": @})", {sum.key, sum.noun});
    fill_in(out, "], \"hasEstimates\": $,\n\"paths\": [", {json_bool(has_estimates(report))});
    append_page_paths(out, report, names);
    append(out, {"],\n\"threads\": ["});
    for (const thread_rows& thread : data.by_thread)
        fill_in(out, R"(,{"name": @, "threads": $})", {names.shown(thread.name), thread.threads});
    append(out, {"],\n\"notes\": ["});
    for (const std::string& note : caveats(report)) fill_in(out, ",@", {printable(note)});
    append(out, {"],\n\"names\": ["});
    names.append_to(out);
    append(out, {']'});
    if (!data.sampling.event.empty())
        fill_in(out, R"(, "sampling": {"event": @, "fewestTrusted": $})",
                {printable(data.sampling.event), fewest_trusted_samples});
    append(out, {'}'});
    return out;
}

/// The page opens on the `lead` event.
inline void append_html(std::string& out, const profile_data& data, size_t lead) {
    for (const char* text : page_before_data) append(out, {text});
    // With no < in the data, no name can end the script element or start a comment.
    const std::string packed = page_data(data, lead);
    for (std::string_view rest = packed; !rest.empty();) {
        const std::string_view plain = take_until(rest, '<');
        append(out, {plain, rest.empty() ? "" : "\\u003c"}); // the data ends in }
    }
    for (const char* text : page_after_data) append(out, {text});
}

PMC_DETAIL_END
