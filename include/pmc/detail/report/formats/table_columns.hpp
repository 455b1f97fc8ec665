// The columns that a table could have, and the text of their cells.
#pragma once

#include <pmc/detail/report/listing.hpp>

PMC_DETAIL_BEGIN

struct table_style {
    static constexpr size_t gap = 2; // between columns
    size_t width = 100;
    size_t row_limit = 200;
    bool colour = false;
    bool all_columns = false;
};

/// Three significant digits and a unit, but small counts in full.
inline std::string readable(u64 value, bool is_time) {
    static constexpr const char* units[][7] = {{"", "k", "M", "G", "T", "P", "E"},
                                               {"ns", "us", "ms", "s"}};
    const size_t last = is_time ? 3 : 6;
    if (value < (is_time ? 1000 : 100000)) return concat({value, units[is_time][0]});
    auto size = static_cast<double>(value);
    size_t unit = 0;
    for (; size >= 999.5 && unit < last; ++unit) size /= 1000;
    return concat({decimal(size, size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2), units[is_time][unit]});
}

/// The same for a ratio, which may be small.
inline std::string readable_ratio(double value, bool is_time) {
    if (value >= 99.95) return readable(static_cast<u64>(std::min(value + 0.5, 1.8e19)), is_time);
    if (value > 0 && value < 0.001) return concat({is_time ? "<0.001ns" : "<0.001"});
    int decimals = value == 0 ? 0 : 1;
    for (double least = 9.995; value != 0 && value < least; least /= 10) ++decimals;
    return concat({decimal(value, decimals), is_time ? "ns" : ""});
}

enum class cell : u8 {
    calls,
    open,
    oldest,
    dropped,
    threads,
    sum,
    item_rate,
    slowest_tag,
    metric,
    latency,
    // These belong to an event.
    total,
    self,
    coverage,
    per_item,
    statistic,
};

/// The order in which columns get room. The lead event is the one that ranks the rows.
enum class priority : u8 {
    needed,
    worst_case,
    typical,
    named, // what the user asked to count, which may take a further block
    incident,
    qualifying, // what a total rests on, and the work that it paid for
    other_events,
    idle_events, // which are 0 in every row
    detail,
    on_request,
};

struct table_column {
    cell kind = cell::calls;
    priority rank = priority::needed;
    const char* heading = "";
    size_t event = 0; // or the index of a path's sum
    unsigned percent = 0;
    const char* metric = nullptr; // see metric_value::name
    size_t width = 0;
    size_t title_width = 0;
    bool is_shown = false;

    [[nodiscard]] bool has_event() const noexcept { return kind >= cell::total; }

    /// Whether it stands under the same title as the column to its left.
    [[nodiscard]] bool continues(const table_column& left) const noexcept {
        return has_event() ? kind != cell::total : kind == cell::latency && left.kind == kind;
    }
};

inline std::string item_rate_text(const listing& report, const path_row& row) {
    const size_t wall_time = report.event_with_role(event_role::wall_time);
    if (row.sums[path_sum::items] == 0 || wall_time == report.events) return {};
    const estimate time = report.total(row, wall_time);
    if (time.value == 0) return {};
    return concat({time.quality == quality::scaled ? "~" : "",
                   readable_ratio(1e9 / per_item(time, row), false)});
}

/// Empty if the row has no such figure.
inline std::string cell_text(const listing& report, const path_row& row,
                             const table_column& column) {
    const char* mark = is_estimated(row) ? "~" : "";
    if (column.kind == cell::calls)
        return !has_counts(row) && row.dropped + row.open.calls == 0
                   ? concat({"open"})
                   : concat({mark, readable(row.calls, false)});
    if (column.kind == cell::open && row.open.calls != 0) return readable(row.open.calls, false);
    if (column.kind == cell::oldest && row.open.calls != 0) return readable(row.open.longest, true);
    if (column.kind == cell::dropped && row.dropped != 0) return readable(row.dropped, false);
    if (column.kind == cell::threads && row.threads > 1) return readable(row.threads, false);
    if (!has_counts(row)) return {};
    if (column.kind == cell::sum && row.sums.values[column.event] != 0)
        return concat({mark, readable(row.sums.values[column.event], false)});
    if (column.kind == cell::item_rate) return item_rate_text(report, row);
    if (column.kind == cell::slowest_tag && !row.slowest.empty() && row.slowest[0].tag)
        return concat({*row.slowest[0].tag});
    if (column.kind == cell::latency && is_task(row))
        return readable(percentile(row.latency, column.percent), true);
    if (column.kind == cell::metric)
        for (const metric_value& found : report.metrics(row))
            if (found.name == column.metric)
                return found.definition->is_fraction ? concat({decimal(100 * found.value, 1), '%'})
                                                     : decimal(found.value, 2);
    if (!column.has_event()) return {};

    const bool is_time = counts_time(report.event_at(column.event));
    const distribution& values = row.tallies[column.event].values;
    const estimate found = column.kind == cell::self ? report.self(row, column.event)
                                                     : report.total(row, column.event);
    const bool scaled = found.quality == quality::scaled;
    if (!found.known) return {};
    if (column.kind == cell::statistic)
        return values.buckets.empty() ? std::string{}
                                      : readable(percentile(values, column.percent), is_time);
    if (column.kind == cell::per_item)
        return row.sums[path_sum::items] == 0
                   ? std::string{}
                   : concat({scaled ? "~" : "", readable_ratio(per_item(found, row), is_time)});
    if (column.kind != cell::coverage)
        return concat({scaled ? "~" : "", readable(found.value, is_time)});
    if (!scaled) return {};
    const auto percent = static_cast<u64>(100 * found.coverage() + 1e-9);
    return concat({percent == 0 ? piece{"<1"} : piece{percent}, '%'});
}

/// Every column that has something to show in the given rows, left to right.
class column_list {
public:
    /// The `lead` event comes first, and in most detail.
    column_list(const listing& report, const std::vector<u32>& shown, size_t lead,
                table_style style)
        : report_(report), shown_(shown), widest_title_(style.width / 2 - table_style::gap) {
        add({cell::calls, priority::needed, "calls"});
        add({cell::open, priority::needed, "open"});
        add({cell::oldest, priority::needed, "oldest"});
        add({cell::dropped, priority::needed, "dropped"});
        add({cell::threads, priority::detail, "threads"});
        for (size_t sum = 0; sum < path_sums::size; ++sum)
            if (const char* heading = path_sum_names[sum].heading)
                add({cell::sum, priority::detail, heading, sum});
        add({cell::item_rate, priority::detail, "items/s"});
        add_event(lead, true);
        add({cell::latency, priority::incident, "p50", 0, 50});
        add({cell::latency, priority::worst_case, "p99", 0, 99});
        add({cell::latency, priority::worst_case, "max", 0, 100});
        add({cell::slowest_tag, priority::incident, "slowest tag"});
        for (size_t index = 0; index < report.events; ++index)
            if (index != lead && (style.all_columns || report.is_worth_showing(index)))
                add_event(index, false);
        for (const u32 at : shown)
            for (const metric_value& found : report.metrics(*report.rows[at].row))
                if (found.definition == &own_definition)
                    add_metric(found.name, found.name, priority::named);
                else if (was_named(*report.data.list, *found.definition))
                    add_metric(found.name, found.definition->label, priority::named);
    }

    [[nodiscard]] table_column& operator[](size_t at) noexcept { return columns_[at]; }
    [[nodiscard]] size_t size() const noexcept { return columns_.size(); }
    [[nodiscard]] const table_column* begin() const noexcept { return columns_.data(); }
    [[nodiscard]] const table_column* end() const noexcept {
        return columns_.data() + columns_.size();
    }

    /// What stands above a column and those that continue it.
    [[nodiscard]] std::string title(const table_column& first) const {
        if (!first.has_event()) return concat({first.kind == cell::latency ? "latency" : ""});
        return shortened(report_.shown_name(first.event), widest_title_);
    }

private:
    void add(table_column added) {
        for (const u32 at : shown_)
            added.width =
                std::max(added.width, cell_text(report_, *report_.rows[at].row, added).size());
        if (added.width == 0) return;
        added.width = std::max(added.width, std::strlen(added.heading));
        added.title_width = width_of(title(added));
        columns_.push_back(added);
    }

    [[nodiscard]] priority rank_of_default(size_t index) const {
        if (report_.event_at(index).kind == event_kind::off_cpu) return priority::incident;
        for (const u32 at : shown_)
            if (report_.total(*report_.rows[at].row, index).value != 0)
                return priority::other_events;
        return priority::idle_events;
    }

    void add_event(size_t index, bool leads) {
        const event& counted = report_.event_at(index);
        const priority total = leads ? priority::needed
                               : !counted.is_default && counted.kind != event_kind::wall_clock
                                   ? priority::named
                                   : rank_of_default(index);
        const bool is_wanted = total <= priority::named;
        add({cell::total, total, "total", index});
        add({cell::self,
             leads       ? priority::worst_case
             : is_wanted ? priority::detail
                         : priority::on_request,
             "self", index});
        add({cell::coverage, is_wanted ? priority::qualifying : priority::detail, "cover", index});
        add({cell::per_item, is_wanted ? priority::qualifying : priority::on_request, "per item",
             index});
        for (const statistic& figure : statistics)
            add({cell::statistic,
                 !leads || figure.percent == 0 ? priority::on_request
                 : figure.percent == 50        ? priority::typical
                                               : priority::worst_case,
                 figure.name, index, figure.percent});
        if (counted.role == event_role::instructions) {
            const metric_definition& ipc = *find_metric("ipc");
            add_metric(ipc.name, ipc.label,
                       was_named(*report_.data.list, ipc) || is_wanted ? priority::named : total);
        }
    }

    void add_metric(const char* metric, const char* heading, priority rank) {
        for (const table_column& present : *this)
            if (present.metric == metric) return;
        add({cell::metric, rank, heading, 0, 0, metric});
    }

    const listing& report_;
    const std::vector<u32>& shown_;
    size_t widest_title_;
    hidden_vector<table_column> columns_;
};

PMC_DETAIL_END
