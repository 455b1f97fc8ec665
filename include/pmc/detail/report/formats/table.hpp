// The report for people: an indented tree of the heaviest paths, then the hottest functions and the
// notes. The tree is one block with the columns that fit. Only what was asked for takes more.
#pragma once

#include <pmc/detail/report/footnote.hpp>
#include <pmc/detail/report/formats/table_columns.hpp>

PMC_DETAIL_BEGIN

/// Each row's total of an event, or the sum of its children's if that is more: a scope that is
/// still open has no total of its own. A task's time includes its waits, and a running call, whose
/// cost is not known yet, outweighs all.
inline std::vector<u64> row_weights(const listing& report, size_t event) {
    std::vector<u64> weights(report.rows.size());
    const bool is_wall_time = event == report.event_with_role(event_role::wall_time);
    for (size_t at = weights.size(); at-- > 0;) {
        const listed_row& listed = report.rows[at];
        weights[at] = std::max(weights[at], report.total(*listed.row, event).value);
        if (is_wall_time) weights[at] = std::max(weights[at], listed.row->latency_sum);
        if (listed.row->open.calls != 0) weights[at] = largest_u64;
        if (listed.parent == no_parent) continue;
        u64& sum = weights[listed.parent];
        sum += std::min(weights[at], largest_u64 - sum);
    }
    return weights;
}

/// The indices of the `limit` heaviest rows, heaviest first. No row outweighs its parent, and ties
/// go to the earlier row, so every row's parent is among them.
inline std::vector<u32> heaviest_rows(const listing& report, size_t event, size_t limit) {
    std::vector<u64> lightness = row_weights(report, event);
    for (u64& weight : lightness) weight = largest_u64 - weight;
    std::vector<u32> rows = sorted_indices(lightness);
    while (rows.size() > limit) rows.pop_back();
    return rows;
}

/// The same rows, in the listing's order.
inline std::vector<u32> heaviest_subtree(const listing& report, size_t event, size_t limit) {
    std::vector<u32> rows = heaviest_rows(report, event, limit);
    std::vector<u32> is_shown(report.rows.size());
    for (const u32 at : rows) is_shown[at] = 1;
    for (u32 at = 0, next = 0; at < is_shown.size(); ++at)
        if (is_shown[at] != 0) rows[next++] = at;
    return rows;
}

/// Whether the row's counts are part of the total of an ancestor with the same name. An ancestor
/// none of whose calls has ended has no total.
inline bool is_inside_same_name(const hidden_vector<path_row>& rows, const path_row& row) noexcept {
    for (u32 at = row.parent; at != no_parent; at = rows[at].parent)
        if (rows[at].calls != 0 && rows[at].name == row.name) return true;
    return false;
}

inline void add_to_name(path_row& name, const path_row& row, bool is_nested) {
    name.calls += row.calls;
    name.recursive_calls += is_nested ? row.calls : row.recursive_calls;
    name.dropped += row.dropped;
    name.sums.add(row.sums);
    name.tallies.resize(row.tallies.size());
    for (size_t index = 0; index < row.tallies.size(); ++index) {
        tally& sum = name.tallies[index];
        const tally& part = row.tallies[index];
        merge(sum.self, part.self);
        if (is_nested) continue;
        merge(sum.total, part.total);
        sum.measured_calls += part.measured_calls;
        sum.unmeasured_calls += part.unmeasured_calls;
        sum.estimated_calls += part.estimated_calls;
        merge(sum.values, part.values);
    }
}

/// A flat profile with a row for each name that ends more than one path. A call inside another of
/// the same name is treated as recursion, so nothing is counted twice.
inline profile_data totals_of_repeated_names(const profile_data& data) {
    name_numbers numbers;
    std::vector<u32> paths(data.rows.size()); // by name
    for (const path_row& row : data.rows) ++paths[numbers.number_of(row.name)];

    profile_data names;
    names.list = data.list;
    names.statuses = hidden_vector<event_status>(data.statuses);
    std::vector<u32> row_of(data.rows.size()); // by name: a position plus 1, or 0
    for (const path_row& row : data.rows) {
        const size_t name = numbers.number_of(row.name);
        if (paths[name] == 1) continue;
        if (row_of[name] == 0) {
            names.rows.emplace_back().name = row.name;
            row_of[name] = static_cast<u32>(names.rows.size());
        }
        add_to_name(names.rows[row_of[name] - 1], row, is_inside_same_name(data.rows, row));
    }
    for (path_row& name : names.rows) // the calls' values are there only to estimate from
        for (tally& sum : name.tallies)
            if (sum.total.missed == 0) sum.values.buckets.clear();
    return names;
}

class table_writer {
public:
    /// Shows the rows `shown`, of which there must be some. `heading` stands above their names.
    table_writer(const listing& report, const std::vector<u32>& shown, size_t lead,
                 table_style style, std::string_view heading)
        : report_(report), shown_(shown), style_(style), heading_(heading),
          columns_(report, shown, lead, style), label_width_(heading.size()) {
        for (const u32 at : shown_)
            label_width_ = std::max(label_width_, width_of(label(report.rows[at])));
        const priority last = style.all_columns ? priority::on_request : priority::detail;
        for (u8 rank = 0; rank <= static_cast<u8>(last); ++rank)
            for (size_t at = 0; at < columns_.size(); ++at)
                if (columns_[at].rank == priority{rank}) offer_room(at);
    }

    /// Names the events that had no room. Empty if nothing more than details lacked it.
    [[nodiscard]] std::string remark_on_room() const {
        bool is_cramped = false;
        std::string events;
        for (const table_column& column : columns_) {
            if (column.is_shown || column.rank >= priority::detail) continue;
            is_cramped = !style_.all_columns;
            if (column.kind == cell::total)
                append(events, {events.empty() ? ", such as " : ", ", columns_.title(column)});
        }
        return !is_cramped
                   ? std::string{}
                   : concat({"PMC_OUTPUT='table[all]' adds the columns that have no room here",
                             events, '.'});
    }

    /// `corner` stands at the top left, and is no longer than the heading.
    void append_to(std::string& out, std::string_view corner) const {
        for (const table_column* first = columns_.begin(); first != columns_.end();) {
            const table_column* last = block_end(first);
            append_headings(out, first == columns_.begin() ? corner : "", first, last);
            append_rows(out, first, last);
            append(out, {'\n'});
            first = last;
        }
    }

private:
    static constexpr size_t gap = table_style::gap;

    /// The columns under one title, such as an event's name, or one column that has none.
    struct span {
        const table_column* end;
        size_t width;   // with the gap before it
        size_t padding; // the part of the width that only the name needs
    };

    /// An event's other columns are shown only beside its total.
    void offer_room(size_t at) {
        table_column& column = columns_[at];
        const table_column* first = &column;
        while (first != columns_.begin() && first->continues(first[-1])) --first;
        if (column.has_event() && first != &column && !first->is_shown) return;
        const size_t blocks = count_blocks();
        column.is_shown = true;
        if (column.rank == priority::needed || column.rank == priority::named) return;
        const bool may_add_block = style_.all_columns && column.rank > priority::named;
        column.is_shown = label_width_ + span_from(first).width <= style_.width &&
                          (may_add_block || count_blocks() <= blocks);
    }

    [[nodiscard]] span span_from(const table_column* first) const {
        const table_column* end = first;
        size_t width = 0;
        do {
            if (end->is_shown) width += gap + end->width;
            ++end;
        } while (end != columns_.end() && end->continues(end[-1]));
        const size_t padding = width == 0 ? 0 : std::max(gap + first->title_width, width) - width;
        return {end, width + padding, padding};
    }

    /// The end of the columns that fit in a block that starts at `first`.
    [[nodiscard]] const table_column* block_end(const table_column* first) const {
        size_t used = label_width_;
        const table_column* end = first;
        while (end != columns_.end()) {
            const span next = span_from(end);
            used += next.width;
            if (used > style_.width && next.width != 0 && used != label_width_ + next.width) break;
            end = next.end;
        }
        return end;
    }

    [[nodiscard]] size_t count_blocks() const {
        size_t blocks = 0;
        for (const table_column* first = columns_.begin(); first != columns_.end();
             first = block_end(first))
            ++blocks;
        return blocks;
    }

    /// Beyond the depth that there is room to indent, the level is given as a number.
    [[nodiscard]] std::string label(const listed_row& listed) const {
        const size_t deepest = style_.width / 10;
        const size_t level = listed.depth + (listed.thread != nullptr ? 1U : 0U);
        std::string text(2 * (std::min(level, deepest)), ' ');
        const size_t room = style_.width * 2 / 5 - text.size();
        if (level > deepest) append(text, {'[', listed.depth + 1, "] "});
        append(text, {shortened(printable(visible_name(listed.row->name)), room)});
        return text;
    }

    void end_line(std::string& out, const char* attribute, size_t start) const {
        while (out.size() > start && out.back() == ' ') out.pop_back();
        if (style_.colour && attribute != nullptr && out.size() > start)
            out.insert(start, attribute).append("\033[0m");
        append(out, {'\n'});
    }

    /// A row's cells, or the headings if there is no row.
    void append_cells(std::string& out, const path_row* row, const table_column* first,
                      const table_column* last) const {
        while (first != last) {
            const span next = span_from(first);
            out.append(next.padding, ' ');
            for (; first != next.end; ++first) {
                if (!first->is_shown) continue;
                std::string text =
                    row != nullptr ? cell_text(report_, *row, *first) : concat({first->heading});
                const bool lacking = first->kind == cell::total || first->kind == cell::self;
                if (text.empty() && lacking && row->calls != 0) append(text, {'-'});
                out.append(gap + first->width - text.size(), ' ').append(text);
            }
        }
    }

    void append_headings(std::string& out, std::string_view corner, const table_column* first,
                         const table_column* last) const {
        size_t start = out.size();
        out.append(corner).append(label_width_ - corner.size(), ' ');
        for (const table_column* at = first; at != last;) {
            const std::string name = columns_.title(*at);
            const span next = span_from(at);
            const size_t spare = next.width - at->title_width;
            at = next.end;
            if (next.width == 0) continue;
            if (name.empty() || spare < gap + 4) {
                out.append(spare, ' ').append(name);
                continue;
            }
            const size_t dashes = spare - gap - 2;
            append(out.append(gap, ' ').append(dashes / 2, '-'), {' ', name, ' '});
            out.append(dashes - dashes / 2, '-');
        }
        end_line(out, "\033[36m", start);
        start = out.size();
        out.append(heading_).append(label_width_ - heading_.size(), ' ');
        append_cells(out, nullptr, first, last);
        end_line(out, "\033[1m", start);
    }

    void append_rows(std::string& out, const table_column* first, const table_column* last) const {
        const thread_rows* thread = nullptr;
        for (const u32 at : shown_) {
            const listed_row& listed = report_.rows[at];
            size_t start = out.size();
            if (listed.thread != thread) {
                thread = listed.thread;
                append(out, {"thread ", printable(visible_name(thread->name))});
                if (thread->threads > 1) append(out, {" (", thread->threads, " of that name)"});
                end_line(out, "\033[36m", start);
                start = out.size();
            }
            const std::string name = label(listed);
            out.append(name).append(label_width_ - width_of(name), ' ');
            append_cells(out, listed.row, first, last);
            end_line(out, nullptr, start);
        }
    }

    const listing& report_;
    const std::vector<u32>& shown_;
    table_style style_;
    std::string_view heading_;
    column_list columns_;
    size_t label_width_;
};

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
    append(out, {'\n'});
}

inline void append_sources(std::string& out, const listing& report, size_t width) {
    std::string text;
    static constexpr source best_first[] = {source::user_page, source::ring, source::read,
                                            source::rusage,    source::step, source::clock};
    for (const source from : best_first) {
        bool first = true;
        for (size_t index = 0; index < report.events; ++index) {
            if (report.data.statuses[index].source != from || !report.has_values(index) ||
                !report.is_worth_showing(index))
                continue;
            append(text, {!first ? ", " : text.empty() ? "" : "; ", report.shown_name(index)});
            first = false;
        }
        if (!first) append(text, {" from ", to_string(from)});
    }
    if (!text.empty()) append_paragraph(out, width, {"Read: ", text, '.'});
}

inline void begin_section(std::string& out, const char* title) {
    append(out, {out[out.size() - 2] == '\n' ? "" : "\n", title, '\n'});
}

inline void append_function_line(std::string& out, std::string_view name, u64 samples, u64 of,
                                 size_t width) {
    const std::string share =
        decimal(100 * static_cast<double>(samples) / static_cast<double>(of), 1);
    append(out.append(7 - share.size(), ' '),
           {share, "%  ", shortened(printable(name), width - 10), '\n'});
}

/// The chains that lead to a function most often, each from its nearest caller outwards.
inline void append_callers_of(std::string& out, const sampling_summary& sampling,
                              const function_samples& function, u64 of, size_t width) {
    constexpr size_t most_shown = 3;
    constexpr size_t most_callers = 3;
    size_t shown = 0;
    for (const function_samples& chain : samples_by_callers(sampling, function, most_callers)) {
        if (chain.name.empty()) continue;
        if (++shown > most_shown || chain.samples < of / 100) break;
        const auto callers =
            static_cast<size_t>(std::count(chain.name.begin(), chain.name.end(), ';'));
        std::string line;
        for (u32 at = chain.frames[0], left = most_callers;
             left-- > 0 && (at = sampling.frames[at].caller) != no_caller;)
            append(line, {line.empty() ? "from " : " < ",
                          shortened(printable(sampling.names[sampling.frames[at].name]),
                                    std::max<size_t>((width - 16) / callers - 3, 8))});
        append_function_line(out.append(4, ' '), line, chain.samples, of, width - 4);
    }
}

inline void append_functions_of(std::string& out, std::string_view path, const path_row& row,
                                const sampling_summary& sampling, size_t width) {
    constexpr size_t most_shown = 5;
    const hidden_vector<function_samples>& functions = row.functions;
    const u64 samples = samples_in(functions);
    const std::string figures =
        concat({": ", samples, samples == 1 ? " sample" : " samples",
                effective_samples(row) < fewest_trusted_samples ? ", too few to trust" : ""});
    append(out, {shortened(printable(path), std::max<size_t>(width - figures.size(), 8)), figures,
                 '\n'});
    u64 rest = samples;
    // One more name takes no more room than a line for the rest.
    const size_t shown = functions.size() <= most_shown + 1 ? functions.size() : most_shown;
    for (size_t at = 0; at < shown; ++at) {
        append_function_line(out, functions[at].name, functions[at].samples, samples, width);
        append_callers_of(out, sampling, functions[at], samples, width);
        rest -= functions[at].samples;
    }
    if (shown < functions.size())
        append_function_line(out, concat({'(', functions.size() - shown, " other functions)"}),
                             rest, samples, width);
}

/// For the scopes with the most samples, over all threads.
inline void append_hottest_functions(std::string& out, const profile_data& data, size_t width) {
    constexpr size_t most_shown = 8;
    const listing report{data, false};
    std::vector<u64> lightness(report.rows.size());
    for (size_t at = 0; at < lightness.size(); ++at)
        lightness[at] = largest_u64 - samples_in(report.rows[at].row->functions);
    const distinct_names paths = path_names(report);
    begin_section(out, "Hottest functions, without inner scopes");
    size_t sampled = 0;
    for (const u32 at : sorted_indices(lightness))
        if (lightness[at] != largest_u64 && ++sampled <= most_shown)
            append_functions_of(out, paths[at], *report.rows[at].row, data.sampling, width);
    if (sampled > most_shown)
        append(out, {"Scopes with fewer samples: ", sampled - most_shown, ".\n"});
    append(out, {'\n'});
}

inline void append_paths(std::string& out, const listing& report, size_t lead, table_style style) {
    const std::vector<u32> shown = heaviest_subtree(report, lead, style.row_limit);
    const table_writer writer{report, shown, lead, style, "scope"};
    writer.append_to(out, "pmc");
    if (const std::string remark = writer.remark_on_room(); !remark.empty())
        append_paragraph(out, style.width, {remark});
    if (shown.size() < report.rows.size())
        append_paragraph(out, style.width,
                         {"Left out: ", report.rows.size() - shown.size(), " of ",
                          report.rows.size(), " paths, the lightest by ", report.shown_name(lead),
                          ". Every other format has them all."});
}

inline void append_name_totals(std::string& out, const listing& names, size_t lead,
                               table_style style) {
    const std::vector<u32> shown = heaviest_rows(names, lead, style.row_limit / 4);
    begin_section(out, "Totals by name, over all paths");
    table_writer{names, shown, lead, style, "name"}.append_to(out, "");
    if (shown.size() < names.rows.size())
        append_paragraph(out, style.width,
                         {"Left out: ", names.rows.size() - shown.size(), " of ", names.rows.size(),
                          " names. The HTML report has them all."});
}

/// The `lead` event ranks the rows. The style's width must be at least 40.
inline void append_table(std::string& out, const listing& report, size_t lead, table_style style) {
    // A name that is heavy in all can be spread over paths that are too light to be shown.
    const bool shows_names = style.all_columns || report.rows.size() > style.row_limit;
    const profile_data totals =
        shows_names ? totals_of_repeated_names(report.data) : profile_data{};
    const listing names{totals, false};
    const size_t start = out.size();
    if (report.rows.empty())
        out.append("pmc: no scope was recorded.\n");
    else
        append_paths(out, report, lead, style);
    if (!names.rows.empty()) append_name_totals(out, names, lead, style);
    const bool has_mark = out.find('~', start) != std::string::npos; // its column may have no room
    if (all_samples(report.data) != 0) append_hottest_functions(out, report.data, style.width);

    append_sources(out, report, style.width);
    if (has_mark && (has_estimates(report) || has_estimates(names)))
        append_paragraph(
            out, style.width,
            {"~ marks an estimate, scaled up from the share that was counted (`cover`)."});
    for (const std::string& caveat : caveats(report)) append_paragraph(out, style.width, {caveat});
}

PMC_DETAIL_END
