// What every format starts from: a snapshot's rows in depth-first order, and distinct names for its
// events and paths.
#pragma once

#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/report/user_text.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <unordered_map>
#include <vector>

PMC_DETAIL_BEGIN

/// Numbers names from 0, in the order of their first use.
class name_numbers {
public:
    size_t number_of(const std::string& name) {
        size_t& from_one = numbers_[name];
        if (from_one == 0) from_one = numbers_.size();
        return from_one - 1;
    }

    [[nodiscard]] size_t size() const noexcept { return numbers_.size(); }

private:
    std::unordered_map<std::string, size_t> numbers_;
};

/// A list of names in which none occurs twice. Most formats use names as keys, and two names that
/// differ can read the same once escaped.
class distinct_names {
public:
    /// Adds the name, or if it is taken, the name with `separator` and a number after it. Returns
    /// what it added, which stays valid until the next call.
    const std::string& add(std::string_view wanted, const char* separator = " #") {
        std::string& name = names_.emplace_back().append(wanted);
        size_t& uses = uses_[name];
        for (bool is_taken = uses++ != 0; is_taken; uses += is_taken ? 1 : 0) {
            append(name.erase(wanted.size()), {separator, uses});
            is_taken = uses_[name]++ != 0;
        }
        return name;
    }

    [[nodiscard]] size_t size() const noexcept { return names_.size(); }
    const std::string& operator[](size_t index) const noexcept { return names_[index]; }

private:
    std::vector<std::string> names_;
    std::unordered_map<std::string, size_t> uses_;
};

struct listed_row {
    const path_row* row = nullptr;
    const thread_rows* thread = nullptr; // null in a row of all threads
    u32 parent = no_parent;              // an index into listing::rows
    u32 depth = 0;
    u32 merged = 0; // the same path in profile_data::rows
};

struct listing {
    /// Lists the rows of all threads together, or those of each thread name in turn.
    listing(const profile_data& source, bool by_thread)
        : data(source), events(source.statuses.size()), rows(rows_to_list(source, by_thread)) {
        for (size_t index = 0; index < events; ++index)
            event_names.add(printable(event_at(index).name));
        u32 listed = 0;
        if (!by_thread)
            list_tree(data.rows, nullptr, listed);
        else
            for (const thread_rows& thread : data.by_thread)
                list_tree(thread.rows, &thread, listed);
    }

    [[nodiscard]] const event& event_at(size_t index) const noexcept {
        return data.list->events[index];
    }

    /// For formats with no place for a note, so that distorted times never join a true series.
    [[nodiscard]] std::string marked_name(size_t index) const {
        const bool is_distorted = counts_time(event_at(index)) && ran_translated(data);
        return concat({event_names[index], is_distorted ? " (distorted)" : ""});
    }

    /// For people. perf's fault events leave out those inside system calls, and perf names them so.
    [[nodiscard]] std::string shown_name(size_t index) const {
        const event& counted = event_at(index);
        const source from = data.statuses[index].source;
        generic_code code;
        const bool is_user_only =
            counted.role >= event_role::page_faults && counted.role <= event_role::major_faults &&
            (counted.flags & (abi::exclude_user | abi::exclude_kernel)) == abi::exclude_kernel &&
            from != source::none && from != source::rusage && find_generic(counted.name, code);
        return concat({event_names[index], is_user_only ? ":u" : ""});
    }

    /// The first event with that role, or `events` if there is none.
    [[nodiscard]] size_t event_with_role(event_role role) const noexcept {
        size_t index = 0;
        while (index < events && event_at(index).role != role) ++index;
        return index;
    }

    [[nodiscard]] estimate total(const path_row& row, size_t index) const noexcept {
        return estimate_of(row.tallies[index].total, row.tallies[index], data.statuses[index]);
    }

    [[nodiscard]] estimate self(const path_row& row, size_t index) const noexcept {
        return estimate_of(row.tallies[index].self, row.tallies[index], data.statuses[index]);
    }

    /// Whether any row has a value for the event.
    [[nodiscard]] bool has_values(size_t index) const noexcept {
        for (const listed_row& listed : rows)
            if (total(*listed.row, index).known) return true;
        return false;
    }

    /// The share of a row's own time that blocked-time or preempted-time has. It is 0 unless that
    /// is much: a tenth, and a millisecond. `index` may be `events`.
    [[nodiscard]] u64 waiting_percent(const path_row& row, size_t index) const noexcept {
        const u64 waited = index == events ? 0 : self(row, index).value;
        if (waited < 1'000'000) return 0;
        const u64 time = std::max(self(row, event_with_role(event_role::wall_time)).value, waited);
        return waited < time / 10 ? 0 : (multiply_divide(waited, 200, time) + 1) / 2;
    }

    /// Whether the event is worth room before the reader: the defaults of time off the CPU are
    /// only if some row has much.
    [[nodiscard]] bool is_worth_showing(size_t index) const noexcept {
        if (event_at(index).kind != event_kind::off_cpu || !event_at(index).is_default) return true;
        for (const listed_row& listed : rows)
            if (waiting_percent(*listed.row, index) != 0) return true;
        return false;
    }

    /// Whether the event has values, all 0, from a counter that may not work.
    [[nodiscard]] bool never_moved(size_t index) const noexcept {
        return data.statuses[index].never_moved && has_values(index);
    }

    [[nodiscard]] metric_values metrics(const path_row& row) const noexcept {
        metric_input inputs[max_events + 1];
        for (size_t index = 0; index < events; ++index) {
            const estimate found = total(row, index);
            const bool scaled = found.quality == quality::scaled;
            inputs[index] = {found.known, static_cast<double>(found.value),
                             scaled ? found.enabled : 0, scaled ? found.running : 0};
        }
        return compute_metrics(*data.list, inputs);
    }

    const profile_data& data;
    size_t events;                  // how many there are
    distinct_names event_names;     // printable
    hidden_vector<listed_row> rows; // depth first

private:
    static size_t rows_to_list(const profile_data& data, bool by_thread) noexcept {
        size_t of_threads = 0;
        for (const thread_rows& thread : data.by_thread) of_threads += thread.rows.size();
        return by_thread ? of_threads : data.rows.size();
    }

    /// Lists, depth first from `next_root` on, a tree whose parents come before their children.
    void list_tree(const hidden_vector<path_row>& tree, const thread_rows* thread, u32& next_root) {
        std::vector<u32> numbers(3 * tree.size());
        u32* descendants = numbers.data();
        u32* position = descendants + tree.size(); // of each row in the listing
        u32* next_child = position + tree.size();  // where each row's next child goes
        for (size_t at = tree.size(); at-- > 0;)
            if (tree[at].parent != no_parent) descendants[tree[at].parent] += descendants[at] + 1;
        for (u32 at = 0; at < tree.size(); ++at) {
            const u32 parent = tree[at].parent;
            u32& next = parent == no_parent ? next_root : next_child[parent];
            position[at] = next;
            next_child[at] = next + 1;
            next += descendants[at] + 1;
            listed_row& listed = rows[position[at]];
            listed = {&tree[at], thread, no_parent, 0, thread != nullptr ? thread->merged[at] : at};
            if (parent == no_parent) continue;
            listed.parent = position[parent];
            listed.depth = rows[listed.parent].depth + 1;
        }
    }
};

/// Whether the row is that of a pmc::task, some call of which has ended.
inline bool is_task(const path_row& row) noexcept { return !row.latency.buckets.empty(); }

/// The row must have items.
inline double per_item(const estimate& total, const path_row& row) noexcept {
    return static_cast<double>(total.value) / static_cast<double>(row.sums[path_sum::items]);
}

/// An empty name would vanish from a table, a stack or a dashboard.
inline std::string_view visible_name(const std::string& name) noexcept {
    return name.empty() ? std::string_view{"(unnamed)"} : std::string_view{name};
}

/// Each row's path as one distinct string, after its thread's name if it has one. `separator` is
/// a slash or, for folded stacks, a semicolon, which is then escaped in names.
inline distinct_names path_names(const listing& report, char separator = '/') {
    const keep_controls kept = separator == '/' ? keep_controls::newline : keep_controls::none;
    const char reserved = separator == '/' ? '\0' : separator;
    distinct_names names;
    for (const listed_row& listed : report.rows) {
        std::string path;
        if (listed.parent != no_parent)
            append(path, {names[listed.parent], separator});
        else if (listed.thread != nullptr)
            append(path, {printable(visible_name(listed.thread->name), kept, reserved), separator});
        append(path, {printable(visible_name(listed.row->name), kept, reserved)});
        names.add(path);
    }
    return names;
}

/// The figures of a distribution that reports give.
struct statistic {
    const char* name;
    unsigned percent;
};
inline constexpr statistic statistics[] = {{"min", 0}, {"p50", 50}, {"p99", 99}, {"max", 100}};
inline constexpr statistic latency_statistics[] = {{"p50", 50}, {"p99", 99}, {"max", 100}};

/// value / 10^decimals, with every digit.
inline std::string fixed_point(u64 value, size_t decimals) {
    u64 unit = 1;
    for (size_t digit = 0; digit < decimals; ++digit) unit *= 10;
    if (decimals == 0) return concat({value});
    std::string digits = concat({value / unit, unit + value % unit});
    digits[digits.size() - decimals - 1] = '.'; // in place of the 1 that kept the leading zeros
    return digits;
}

/// Unix nanoseconds as 2027-01-31T23:59:59.999Z. gmtime_r() takes a lock, which a fork by another
/// thread would leave held in the child.
inline std::string utc_text(u64 nanoseconds) {
    const u64 seconds = nanoseconds / 1'000'000'000;
    u64 year = 1970;
    u64 month = 1;
    u64 day = seconds / 86400;
    for (;;) {
        const bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        const u64 days = month == 2 ? 28 + u64{is_leap} : 30 + (month + month / 8) % 2;
        if (day < days) break;
        day -= days;
        year += month / 12;
        month = month % 12 + 1;
    }
    std::string text = concat({year});
    const u64 fields[] = {month, day + 1, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60};
    for (size_t at = 0; at < std::size(fields); ++at)
        append(text, {"--T::"[at], fields[at] / 10, fields[at] % 10});
    append(text, {text_from(fixed_point(nanoseconds / 1'000'000 % 1000, 3), 1), 'Z'});
    return text;
}

PMC_DETAIL_END
