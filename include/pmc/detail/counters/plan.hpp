// Which events share a group: as few groups as really run. Nothing here allocates.
#pragma once

#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/events/names.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

PMC_DETAIL_BEGIN

/// A group of the scopes that a plan may read in place of its own; see lending.hpp. Plain data,
/// since it passes between modules. The lender closes the descriptors.
struct lent_group {
    bool is_steady; // it does not take turns on the PMU with other groups
    size_t parts;
    size_t size; // of each part
    struct {
        int number;
        u64 id;
    } leaders[max_core_types];
    struct {
        encoding code;
        u64 flags;
    } members[max_events];

    /// The member that counts what this event would, or `size`.
    [[nodiscard]] size_t member_for(const event& wanted) const noexcept {
        const encoding& code = wanted.encodings[0];
        size_t at = 0;
        while (at < size && (std::memcmp(&members[at].code, &code, sizeof code) != 0 ||
                             ((members[at].flags ^ wanted.flags) & filter_flags) != 0))
            ++at;
        return at;
    }

    /// Whether it has a member for each of these events.
    [[nodiscard]] bool serves(const event_list& list,
                              const event_selection& selection) const noexcept {
        bool taken[max_events + 1] = {};
        taken[size] = true;
        return std::all_of(selection.begin(), selection.end(), [&](u8 index) {
            const event& wanted = list.events[index];
            return covers_all_cores(list, wanted) &&
                   !std::exchange(taken[member_for(wanted)], true);
        });
    }
};

struct group_plan {
    const event_list* list = nullptr;
    size_t group_count = 0;
    event_selection groups[max_events];
    const lent_group* borrowed[max_events] = {}; // in place of some groups
    int errors[max_events + 1] = {};             // for events in no group; see explain_refusal()
};

class planner {
public:
    planner(group_plan& plan, const open_options& options) noexcept
        : plan_(plan), events_(plan.list->events.data()), size_(plan.list->events.size()),
          options_(options) {}

    void run() noexcept {
        rule_out_hopeless_events();
        if (plan_.list->is_default) place_defaults();
        const size_t first_pinned = plan_.group_count;
        place_events_with(abi::pinned);
        // The other groups must fit beside the pinned ones, which never give way.
        trial_events pinned{*plan_.list, options_};
        for (size_t group = first_pinned; group < plan_.group_count; ++group)
            for (size_t turn = 0; turn < core_types_to_open(*plan_.list, options_); ++turn)
                for (const u8 index : plan_.groups[group])
                    pinned.add(index, core_type_at(*plan_.list, options_, turn), true);
        place_events_with(0);
        place_registerless_events();
    }

private:
    /// Modifiers choose where a clock is sampled, but not what it counts. The u of braces, as in
    /// {cycles,task-clock}:u, is meant for their other events.
    static bool is_filtered_clock(const event& counted) noexcept {
        return counts_time(counted) &&
               ((counted.flags & abi::exclude_user) != 0 || names_one_mode(counted.own_modifiers));
    }

    void rule_out_hopeless_events() noexcept {
        bool in_software = false;
        for (size_t index = 0; index < size_ && options_.in_software; ++index)
            in_software |= is_counted_in_software(events_[index]);
        int ban = -1; // asked once, and only if an event needs perf
        for (size_t index = 0; index < size_; ++index) {
            const event_kind kind = events_[index].kind;
            if (kind == event_kind::wall_clock) continue;
            if (ban < 0) ban = find_ban();
            int& error = plan_.errors[index];
            if (kind == event_kind::invalid)
                error = EINVAL;
            else if (kind == event_kind::stepped ||
                     (in_software && is_user_instructions(events_[index])))
                error = needs_stepping;
            else if (in_software && kind == event_kind::hardware)
                error = distorted_by_stepping;
            else if (is_filtered_clock(events_[index]))
                error = clock_filtered;
            else if (kind == event_kind::off_cpu)
                error = ban != 0 ? ban : needs_ring;
            else if (kind == event_kind::system_wide && !counts_cpu(options_))
                error = needs_cpu_target;
            else if (counts_cpu(options_) &&
                     !is_encoded_for(events_[index], options_.cpu_core_type))
                error = other_core_type;
            else
                error = ban;
            waiting_[index] = error == 0;
        }
    }

    /// The default hardware events make one group, of as many as run together. Two groups would
    /// take turns, which makes every count an estimate and every read a system call. Events that
    /// were added with a + come first, and are never left out.
    void place_defaults() noexcept {
        event_selection wanted;
        for (const bool defaults : {false, true})
            for (const u8 index : take([=](const event& next) {
                     return next.kind == event_kind::hardware && next.is_default == defaults &&
                            next.braces < 0 && (next.flags & (abi::pinned | abi::exclusive)) == 0;
                 }))
                wanted.add(index);
        const trial_result all = try_those_that_exist(wanted);
        if (all.error == 0 && all.runs) return add_group(wanted);
        event_selection kept;
        bool has_counter = true;
        for (const u8 index : wanted) {
            event_selection alone{1, {index}};
            has_counter = try_those_that_exist(alone).runs && has_counter;
            if (alone.size == 0) continue;
            kept.add(index);
            const trial_result trial = try_together(kept);
            // If others hold every counter for now, the first two events wait for them.
            if (trial.error == 0 && (trial.runs || (!has_counter && kept.size <= 2))) continue;
            waiting_[index] = !events_[index].is_default;
            if (events_[index].is_default) plan_.errors[index] = default_left_out;
            --kept.size;
        }
        add_group(kept);
    }

    void place_events_with(u64 flags) noexcept {
        const auto is_due = [&](size_t index) {
            return waiting_[index] && (events_[index].flags & flags) == flags;
        };
        for (size_t index = 0; index < size_; ++index)
            if (is_due(index) && events_[index].braces >= 0) place_braces(index);
        first_open_group_ = plan_.group_count;
        for (size_t index = 0; index < size_; ++index)
            if (is_due(index) && events_[index].kind == event_kind::hardware) place_related(index);
    }

    /// A trial that lacks descriptors tells nothing, so it passes. The real opening will report it.
    [[nodiscard]] trial_result try_together(const event_selection& selection) const noexcept {
        const trial_result trial = try_group(*plan_.list, selection, options_);
        return is_passing_error(trial.error) ? trial_result{} : trial;
    }

    template <class Condition>
    event_selection take(Condition wanted) noexcept {
        event_selection taken;
        for (size_t index = 0; index < size_; ++index) {
            if (!waiting_[index] || !wanted(events_[index])) continue;
            taken.add(index);
            waiting_[index] = false;
        }
        return taken;
    }

    /// Drops the events that are dead or cannot be opened at all, and tries the rest together.
    trial_result try_those_that_exist(event_selection& selection) noexcept {
        for (;;) {
            const trial_result together = try_together(selection);
            if (together.error == 0) return together;
            const u8 index = selection.events[together.failed_at];
            const event_selection alone{1, {index}};
            const int error = together.failed_at == 0 ? together.error : try_together(alone).error;
            if (error == 0) return together;
            plan_.errors[index] = error;
            selection.remove(together.failed_at);
        }
    }

    void add_group(const event_selection& selection) noexcept {
        if (selection.size > 0) plan_.groups[plan_.group_count++] = selection;
    }

    void place_braces(size_t first) noexcept {
        const int braces = events_[first].braces;
        event_selection selection = take([=](const event& next) { return next.braces == braces; });
        bool weak = false;
        bool has_hardware = false;
        for (const u8 index : selection) {
            weak = weak || events_[index].weak;
            has_hardware = has_hardware || events_[index].kind == event_kind::hardware;
        }
        const trial_result trial = has_hardware ? try_those_that_exist(selection) : trial_result{};
        // Braces that open are kept even if they cannot run now, and read as not_counted till then.
        if (trial.error == 0 && (trial.runs || !weak)) return add_group(selection);
        first_open_group_ = plan_.group_count;
        for (const u8 index : selection) {
            if (weak)
                pack(index);
            else
                plan_.errors[index] = group_too_large;
        }
    }

    /// The inputs of a metric go into one group if any group can hold them.
    void place_related(size_t first) noexcept {
        const event& leader = events_[first];
        event_selection related = take([&](const event& next) {
            return &next == &leader || (leader.affinity >= 0 && next.affinity == leader.affinity &&
                                        may_share(next, leader));
        });
        const trial_result trial = try_those_that_exist(related);
        if (related.size == 0) return;
        if (trial.error == 0 && trial.runs) return pack(related);
        for (const u8 index : related) pack(index);
    }

    static bool may_share(const event& left, const event& right) noexcept {
        return ((left.flags ^ right.flags) & (abi::pinned | abi::exclusive)) == 0;
    }

    void pack(size_t index) noexcept {
        event_selection alone{1, {static_cast<u8>(index)}};
        if (events_[index].kind == event_kind::hardware) try_those_that_exist(alone);
        if (alone.size != 0) pack(alone);
    }

    void pack(const event_selection& added) noexcept {
        for (size_t group = first_open_group_; group < plan_.group_count; ++group) {
            event_selection joined = plan_.groups[group];
            if (!may_share(events_[joined.events[0]], events_[added.events[0]])) continue;
            for (const u8 index : added) joined.add(index);
            const trial_result trial = try_together(joined);
            if (trial.error != 0 || !trial.runs) continue;
            plan_.groups[group] = joined;
            return;
        }
        add_group(added);
    }

    /// Events without a register get groups of their own, as they would force a read() on the rest.
    void place_registerless_events() noexcept {
        add_group(take([](const event& next) { return next.kind != event_kind::system_wide; }));
        for (size_t index = 0; index < size_; ++index)
            add_group(take([&](const event& next) { return &next == &events_[index]; }));
    }

    group_plan& plan_;
    const event* events_;
    size_t size_;
    open_options options_;
    bool waiting_[max_events + 1] = {};
    size_t first_open_group_ = 0; // those before it are the user's braces
};

/// Fills an empty plan. The list must outlive it.
inline void make_plan(group_plan& plan, const event_list& list,
                      const open_options& options) noexcept {
    plan.list = &list;
    planner{plan, options}.run();
}

PMC_DETAIL_END
