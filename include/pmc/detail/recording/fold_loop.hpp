// Folds a whole log. Most entries begin or end a call on a known path, and have a hot reading. A
// tight loop takes those, with the same result as folder::apply(), which gets the rest.
#pragma once

#include <pmc/detail/recording/fold.hpp>

PMC_DETAIL_BEGIN

template <class Shape>
class fold_loop {
public:
    /// Returns the first entry that it cannot take.
    PMC_DETAIL_NOINLINE static const log_entry* run(folder& fold, const log_entry* entry,
                                                    const log_entry* end) noexcept {
        fold_loop loop{fold, end};
        while (entry != end) {
            const log_entry* after = entry->is_enter()              ? loop.enter(*entry)
                                     : entry->is(entry_type::leave) ? loop.leave(*entry)
                                                                    : loop.other(*entry);
            if (after == nullptr) break;
            entry = after;
        }
        fold.calls.top = loop.top_;
        loop.for_each_column([&](size_t at)
                                 PMC_DETAIL_LAMBDA { fold.columns[at].offset = loop.offset(at); });
        return entry;
    }

private:
    fold_loop(folder& fold, const log_entry* end) noexcept
        : fold_(fold), top_(fold.calls.top), end_(end) {}

    // Each of the next few returns the entry to go on with, or null if it has done nothing.

    PMC_DETAIL_INLINE const log_entry* enter(const log_entry& entry) noexcept {
        const scope_name& name = entry.name();
        if (PMC_DETAIL_UNLIKELY(may_be_abandoned(*top_, entry))) return nullptr;
        path* place = fold_.tree.find(*top_->place, name.hash);
        if (PMC_DETAIL_UNLIKELY(place == nullptr)) return recurse(entry);
        if (PMC_DETAIL_UNLIKELY(!name.is_permanent)) return enter_named(entry, *place);
        if (!name.is_in_coroutine)
            if (const log_entry* rest = take_leaves(entry, *place); rest != &entry) return rest;
        return push(entry, *place);
    }

    /// A call with nothing inside needs no place on the stack, and in a loop the next is the same.
    PMC_DETAIL_INLINE const log_entry* take_leaves(const log_entry& first, path& place) noexcept {
        const log_entry* begin = &first;
        const u64 guard = first.guard;
        const std::uintptr_t what = first.what;
        for (const log_entry* end = next(*begin);
             end < end_ && begin->what == what && end->is(entry_type::leave) &&
             begin->guard == guard && end->guard == guard;
             begin = next(*end), end = next(*begin)) {
            const auto counted = [&](size_t at) PMC_DETAIL_LAMBDA {
                return between(*begin, *end, at) - fold_.columns[at].inner;
            };
            if (PMC_DETAIL_UNLIKELY(is_notable(place, counted(wall_column)))) break;
            ++begun_;
            record(place, [&](size_t at) PMC_DETAIL_LAMBDA { return at_least_zero(counted(at)); });
        }
        return begin;
    }

    PMC_DETAIL_INLINE const log_entry* push(const log_entry& entry, path& place) noexcept {
        ++begun_;
        open_call& call = *(top_ = fold_.calls.inner(top_));
        call.guard = entry.guard;
        call.frame = entry.frame;
        call.caller = entry.caller;
        call.place = &place;
        call.name = &entry.name();
        call.items = call.flags = call.folded = 0;
        u64 starts[room];
        call.began = count(entry, wall_column);
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { starts[at] = count(entry, at) + offset(at); });
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA { call.columns()[at] = {starts[at], 0}; });
        return next(entry);
    }

    PMC_DETAIL_INLINE const log_entry* enter_named(const log_entry& entry, path& place) noexcept {
        if (entry.name().kind != name_kind::scope) return nullptr;
        const u64* outer = (*fold_.costs)[cost::named_outer];
        const u64* inner = (*fold_.costs)[cost::named_inner];
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            fold_.columns[at].offset -= outer[at] - fold_.columns[at].outer;
        });
        const log_entry* rest = push(entry, place);
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { top_->columns()[at].start += inner[at]; });
        return rest;
    }

    PMC_DETAIL_INLINE const log_entry* recurse(const log_entry& entry) noexcept {
        if (&entry.name() != top_->name || !top_->name->is_permanent ||
            (top_->flags & open_call::is_unreported) != 0)
            return nullptr;
        ++begun_;
        ++top_->folded;
        ++top_->place->recursive_calls;
        return next(entry);
    }

    PMC_DETAIL_INLINE const log_entry* leave(const log_entry& entry) noexcept {
        open_call& call = *top_;
        if (PMC_DETAIL_UNLIKELY(call.guard != entry.guard)) {
            if (call.folded == 0 || fold_.calls.find(entry.guard, top_) != nullptr) return nullptr;
            --call.folded;
            return next(entry);
        }
        const auto counted = [&](size_t at) PMC_DETAIL_LAMBDA {
            return count(entry, at) + offset(at) - fold_.columns[at].inner -
                   call.columns()[at].start;
        };
        path& place = *call.place;
        if (PMC_DETAIL_UNLIKELY((call.flags & ~u32{open_call::has_tag}) != 0 ||
                                entry.frame >= call.frame ||
                                is_notable(place, counted(wall_column))))
            return nullptr;
        top_ = fold_.calls.outer(top_);
        record(place, [&](size_t at) PMC_DETAIL_LAMBDA {
            return signed_max(counted(at), call.columns()[at].children);
        });
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            place.stats()[at].children += call.columns()[at].children;
        });
        place.items += call.items;
        return next(entry);
    }

    PMC_DETAIL_INLINE const log_entry* other(const log_entry& entry) noexcept {
        const log_entry* rest = next(entry);
        if (entry.is(entry_type::pause) && rest != end_ && rest->has_reading()) {
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
                const u64 skipped = between(entry, *rest, at);
                fold_.columns[at].offset -= skipped;
                top_->place->stats()[at].hidden += at_least_zero(skipped);
            });
            return rest;
        }
        if (entry.has_reading()) return nullptr;
        const u64* spent = (*fold_.costs)[cost::note];
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { fold_.columns[at].offset -= spent[at]; });
        top_->take_note(entry);
        return rest;
    }

    /// Adds a call inside `top_`, given a function that has its count for each column.
    template <class Counted>
    PMC_DETAIL_INLINE void record(path& place, const Counted& counted) noexcept {
        u64 values[room];
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA { values[at] = counted(at); });
        ++place.calls;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            const bool is_faults =
                Shape::is_fixed && Shape::may_have_ring && at + 1 == Shape::fixed_columns;
            if (is_faults && values[at] == 0) return;
            column_stats& stats = place.stats()[at];
            top_->columns()[at].children += values[at];
            stats.total += values[at];
            stats.count(values[at], fold_.tree.memory);
        });
    }

    /// Whether a call is among the slowest, or the clock went back during it.
    PMC_DETAIL_INLINE static bool is_notable(const path& place, u64 wall_time) noexcept {
        return wall_time + clock_slack >= place.slow_from + clock_slack;
    }

    template <class Step>
    PMC_DETAIL_INLINE void for_each_column(const Step& step) const noexcept {
        for_each_index<Shape::fixed_columns>(fold_.tree.layout.hot, step);
    }
    PMC_DETAIL_INLINE const log_entry* next(const log_entry& entry) const noexcept {
        return entry.next(Shape::width(fold_.tree.layout));
    }
    PMC_DETAIL_INLINE u64 count(const log_entry& entry, size_t at) const noexcept {
        return fold_.units.count<Shape>(fold_.tree.layout, entry.reading(), at);
    }
    PMC_DETAIL_INLINE u64 between(const log_entry& from, const log_entry& to,
                                  size_t at) const noexcept {
        return fold_.units.between<Shape>(fold_.tree.layout, from.reading(), to.reading(), at);
    }
    PMC_DETAIL_INLINE u64 offset(size_t at) const noexcept {
        return fold_.columns[at].offset - begun_ * fold_.columns[at].outer;
    }

    static constexpr size_t room = Shape::is_fixed ? Shape::fixed_columns : max_hot_columns;

    folder& fold_;
    open_call* top_;
    const log_entry* end_;
    u64 begun_ = 0; // calls whose cost has not come out of the offsets yet
};

inline void fold_entries(folder& fold, const log_entry* entry, const log_entry* end) noexcept {
    const auto loop = with_shape_of(fold.tree.layout,
                                    [](auto shape) { return &fold_loop<decltype(shape)>::run; });
    const bool can_loop = fold.is_hot && fold.context.trace_calls == nullptr;
    for (const size_t width = fold.width(); entry != end; entry = entry->next(width)) {
        if (can_loop && !fold.is_paused && (entry = loop(fold, entry, end)) == end) break;
        fold.advance(*entry);
        fold.apply(*entry);
    }
}

PMC_DETAIL_END
