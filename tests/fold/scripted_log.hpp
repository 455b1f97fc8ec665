// Log entries with readings that a test chooses, and the three ways of folding them.
#pragma once

#include <pmc/detail/scopes/collect/tree_rows.hpp>
#include <pmc/detail/scopes/fold/fold_loop.hpp>

#include <doctest/doctest.h>

#include <map>
#include <memory>

namespace fold_tests {
using namespace pmc::detail;

struct shape {
    size_t registers;
    bool has_task_clock;
    bool has_page_faults;
};

/// From one hot column to the most, with every number of them in the last block.
inline constexpr shape shapes[] = {
    {0, true, true},   {2, true, true},   {4, true, true},   {2, false, false},
    {0, false, false}, {3, false, true},  {1, false, false}, {3, false, false},
    {4, true, false},  {7, false, false}, {8, true, false},  {max_registers, true, true}};

/// The hot columns, one counter that is not hot, and the times of one group.
inline column_layout layout_of(const shape& hot) {
    column_layout layout;
    layout.registers = hot.registers;
    layout.has_task_clock = hot.has_task_clock;
    layout.has_page_faults = hot.has_page_faults;
    layout.has_ring = hot.has_task_clock || hot.has_page_faults;
    layout.hot = 1 + hot.registers + (hot.has_task_clock ? 1 : 0) + (hot.has_page_faults ? 1 : 0);
    layout.events = layout.counters = layout.hot + 1;
    layout.size = layout.counters + (hot.registers == 0 ? 0 : size_t{time_columns});
    for (size_t at = 0; at < layout.events; ++at) layout.column_of[at] = static_cast<u16>(at);
    std::fill_n(layout.times_of + 1, hot.registers, static_cast<u16>(layout.counters));
    layout.identity = layout.size;
    return layout;
}

/// As a macro's site has it.
inline scope_name literal(std::string_view text, bool is_in_coroutine = false) {
    scope_name name = name_from_literal(text);
    name.is_in_coroutine = is_in_coroutine;
    return name;
}

enum class way : u8 { by_loop, entry_by_entry, whole_readings };
inline constexpr way ways[] = {way::by_loop, way::entry_by_entry, way::whole_readings};

/// Rows by their paths, such as "outer/inner".
using rows_by_path = std::map<std::string, path_row>;

inline rows_by_path rows_of(const call_tree& tree) {
    row_merger merged;
    add_tree(merged, tree, 0);
    std::vector<std::string> paths;
    rows_by_path rows;
    for (const path_row& row : merged.rows) {
        paths.push_back(row.parent == no_parent ? row.name : paths[row.parent] + '/' + row.name);
        rows[paths.back()] = row;
    }
    return rows;
}

class scripted_log {
public:
    /// The ticks that pmc takes for each of these. A cost table makes them known to the fold.
    static constexpr u64 inner = 7;
    static constexpr u64 outer = 20;
    static constexpr u64 named_inner = 9;
    static constexpr u64 named_outer = 50;
    static constexpr u64 note_cost = 3;

    explicit scripted_log(const shape& hot = shapes[1]) : layout(layout_of(hot)) {
        costs_.resize(cost_table::bytes_for(layout.size) / sizeof(u64));
        auto& table = *new (costs_.data()) cost_table{};
        for (size_t at = 0; at < layout.size; ++at)
            for (const auto& [kind, ticks] : {std::pair{cost::inner, inner},
                                              {cost::outer, outer},
                                              {cost::named_inner, named_inner},
                                              {cost::named_outer, named_outer},
                                              {cost::note, note_cost}})
                table.set(kind, at, count_in(at, ticks, 0));
    }

    /// What a column counts in that time. Each register runs at a rate of its own.
    [[nodiscard]] u64 count_in(size_t column, u64 ticks, u64 faults) const {
        if (column >= layout.hot) return 0;
        if (layout.has_page_faults && column + 1 == layout.hot) return faults;
        return column <= layout.registers ? ticks * (column + 1) : ticks;
    }

    void work(u64 ticks, u64 faults = 0) {
        ticks_ += ticks;
        faults_ += faults;
    }

    /// Only way::whole_readings sees its column, the one that is not hot.
    void preempt(u64 ticks) {
        layout.preempted = static_cast<u16>(layout.hot);
        ticks_ += ticks;
        preempted_ += ticks;
    }

    /// The guard is a local of a function that is this deep in the stack.
    void enter(const scope_name& name, u64 guard, u64 depth) {
        work(name.is_permanent ? outer - inner : named_outer - named_inner);
        if (!name.is_permanent) pause(123);
        add({address_of(&name), guard, frame_at(depth), 1});
        work(name.is_permanent ? inner : named_inner);
    }

    void leave(u64 guard, u64 depth) {
        add({word_of(entry_type::leave), guard, frame_at(depth) - 64, 0});
    }

    void note(entry_type kind, u64 number) {
        work(note_cost);
        add({word_of(kind), number, 0, 0});
    }

    /// The next entry that has a reading ends it.
    void pause(u64 ticks) {
        add({word_of(entry_type::pause), 0, 0, 0});
        work(ticks, 1);
    }

    void add(const log_entry& entry) { steps_.push_back({entry, ticks_, faults_, preempted_}); }

    /// Folds it in logs of this many entries.
    [[nodiscard]] std::unique_ptr<folder> fold(way chosen, size_t log_size = 256) const {
        auto fold = std::make_unique<folder>();
        fold->tree.layout = layout;
        REQUIRE(fold->set_up());
        fold->use_costs(reinterpret_cast<const cost_table*>(costs_.data()));
        fold->is_hot = chosen != way::whole_readings;
        std::fill_n(fold->unused_bits + 1, layout.registers, 16);
        for (size_t first = 0; first < steps_.size(); first += log_size) {
            if (interval != 0 && first % interval == 0) {
                ++fold->context.interval;
                fold->tree.begin_interval();
            }
            std::vector<u64> words;
            for (size_t at = first; at < std::min(first + log_size, steps_.size()); ++at)
                write(words, steps_[at], fold->is_hot);
            const size_t used = words.size();
            words.resize(used + sizeof(log_entry) / sizeof(u64));
            const auto* entry = reinterpret_cast<const log_entry*>(words.data());
            auto* end = reinterpret_cast<log_entry*>(words.data() + used);
            if (chosen != way::entry_by_entry) fold_entries(*fold, entry, end);
            for (; chosen == way::entry_by_entry && entry != end;
                 entry = entry->next(fold->width())) {
                fold->advance(*entry);
                fold->apply(*entry);
            }
        }
        return fold;
    }

    column_layout layout;
    size_t interval = 0; // its number of entries, a multiple of the logs' size; 0 for one interval

private:
    struct step {
        log_entry entry;
        u64 ticks;
        u64 faults;
        u64 preempted;
    };

    static std::uintptr_t frame_at(u64 depth) { return 0x1000'0000 - depth * 256; }

    void write(std::vector<u64>& words, const step& each, bool is_hot) const {
        const log_entry& entry = each.entry;
        words.insert(words.end(), {entry.what, entry.guard, entry.frame, entry.caller});
        const size_t start = words.size();
        for (size_t at = 0; at < (is_hot ? layout.hot : layout.size); ++at)
            words.push_back(at == layout.preempted ? each.preempted
                                                   : count_in(at, each.ticks, each.faults));
        // The kernel starts a counter of 48 bits below zero, and it passes zero in these logs.
        for (size_t at = 1; at <= layout.registers && is_hot; ++at)
            words[start + at] =
                (words[start + at] - count_in(at, first_tick + 5000, 0)) << 16 >> 16;
        // In a real log, what an earlier entry left is there.
        if (!entry.has_reading()) std::fill(&words[start], words.data() + words.size(), 0xbad);
    }

    static constexpr u64 first_tick = 1'000'000'000;

    std::vector<u64> costs_;
    std::vector<step> steps_;
    u64 ticks_ = first_tick;
    u64 faults_ = 0;
    u64 preempted_ = 0;
};

} // namespace fold_tests
