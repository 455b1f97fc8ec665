// What every format starts from: a snapshot's rows in order, and a distinct name for each thing.
#pragma once

#include <pmc/detail/events/metrics.hpp>
#include <pmc/detail/report/user_text.hpp>
#include <pmc/detail/snapshot/name_index.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <vector>

PMC_DETAIL_BEGIN

struct listed_row {
    const path_row* row = nullptr;
    const thread_rows* thread = nullptr; // null in a row of all threads
    u32 parent = no_parent;              // in the listing
    u32 depth = 0;
    u32 merged = 0; // the same path in profile_data::rows
};

struct listing {
    /// Lists the rows of all threads together, or those of each thread name in turn.
    listing(const profile_data& source, bool by_thread)
        : data(source), events(source.statuses.size()), event_names(events),
          rows(row_count(source, by_thread)) {
        for (size_t index = 0; index < events; ++index)
            event_names.add(printable(event_at(index).name));
        if (!by_thread) {
            place(data.rows, nullptr, 0);
            return;
        }
        u32 next = 0;
        for (size_t at = 0; at < data.by_thread.size(); ++at)
            next = place(data.by_thread[at].rows, &data.by_thread[at], next);
    }

    [[nodiscard]] PMC_DETAIL_INLINE const event& event_at(size_t index) const noexcept {
        return data.list->events[index];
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

    [[nodiscard]] std::vector<metric_value> metrics(const path_row& row) const {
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
    size_t events;
    name_index event_names;       // printable and distinct
    std::vector<listed_row> rows; // depth first

private:
    PMC_DETAIL_INLINE static size_t row_count(const profile_data& source, bool by_thread) noexcept {
        if (!by_thread) return source.rows.size();
        size_t all = 0;
        for (size_t at = 0; at < source.by_thread.size(); ++at)
            all += source.by_thread[at].rows.size();
        return all;
    }

    /// Lists a parents-first tree from `next` on, and returns where it ends.
    u32 place(const std::vector<path_row>& tree, const thread_rows* thread, u32 next) {
        std::vector<u32> below(tree.size());
        for (size_t at = tree.size(); at-- > 0;)
            if (tree[at].parent != no_parent) below[tree[at].parent] += below[at] + 1;
        std::vector<u32> places(tree.size());
        std::vector<u32> next_child(tree.size());
        for (u32 at = 0; at < tree.size(); ++at) {
            const u32 parent = tree[at].parent;
            u32& vacant = parent == no_parent ? next : next_child[parent];
            places[at] = vacant;
            next_child[at] = vacant + 1;
            vacant += below[at] + 1;
            listed_row& listed = rows[places[at]];
            listed = {&tree[at], thread, no_parent, 0, thread != nullptr ? thread->merged[at] : at};
            if (parent == no_parent) continue;
            listed.parent = places[parent];
            listed.depth = rows[listed.parent].depth + 1;
        }
        return next;
    }
};

/// An empty name would vanish from a table, a stack or a dashboard.
inline std::string_view visible_name(const std::string& name) noexcept {
    return name.empty() ? std::string_view{"(unnamed)"} : std::string_view{name};
}

/// Each row's path as one distinct string, after its thread's name if it has one. `joint` is / or,
/// for folded stacks, a semicolon, which names may then not hold.
inline name_index path_names(const listing& report, char joint = '/') {
    const keep_controls kept = joint == '/' ? keep_controls::newline : keep_controls::none;
    const char reserved = joint == '/' ? '\0' : joint;
    name_index names{report.rows.size()};
    for (const listed_row& listed : report.rows) {
        std::string path;
        if (listed.parent != no_parent)
            append(path, {names[listed.parent], joint});
        else if (listed.thread != nullptr)
            append(path, {printable(visible_name(listed.thread->name), kept, reserved), joint});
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

/// value / 10^decimals, with every digit.
inline std::string fixed_point(u64 value, size_t decimals) {
    std::string digits = concat({value});
    if (digits.size() <= decimals) digits.insert(0, decimals + 1 - digits.size(), '0');
    if (decimals != 0) digits.insert(digits.size() - decimals, 1, '.');
    return digits;
}

PMC_DETAIL_END
