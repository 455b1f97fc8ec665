// Folds a whole log. Most entries begin or end a call on a known path, and have a hot reading. A
// tight loop takes those, with the same result as folder::apply(), which gets the rest.
#pragma once

#include <pmc/detail/recording/fold.hpp>

// Without optimisation, inlined functions share no stack, and the loop would need 11 KiB of it.
#if defined(__OPTIMIZE__)
#define PMC_DETAIL_STEP PMC_DETAIL_INLINE
#else
#define PMC_DETAIL_STEP
#endif

PMC_DETAIL_BEGIN

template <class Shape>
class fold_loop {
public:
    /// Returns the first entry that it cannot take.
    PMC_DETAIL_NOINLINE static const log_entry* run(folder& fold, const log_entry* entry,
                                                    const log_entry* end) noexcept {
        fold_loop loop{fold, end};
        if (fold.is_paused && !loop.end_pause(*entry)) return entry;
        while (entry != end) {
            const log_entry* after = entry->is_enter()              ? loop.enter(*entry)
                                     : entry->is(entry_type::leave) ? loop.leave(*entry)
                                                                    : loop.other(*entry);
            if (after == nullptr) break;
            entry = after;
        }
        fold.calls.top = loop.top_;
        loop.settle_offsets();
        if (entry == end) loop.advance_to_last();
        return entry;
    }

private:
    fold_loop(folder& fold, const log_entry* end) noexcept
        : fold_(fold), top_(fold.calls.top), end_(end) {}

    // Each of the next few returns the entry to go on with, or null if it has done nothing.

    PMC_DETAIL_STEP const log_entry* enter(const log_entry& entry) noexcept {
        const scope_name& name = entry.name();
        if (PMC_DETAIL_UNLIKELY(may_be_abandoned(*top_, entry))) return nullptr;
        if (&name == top_->name) return recurse(entry);
        if (PMC_DETAIL_UNLIKELY(name.kind == name_kind::task)) return enter_stretch(entry);
        path* place = fold_.tree.find(*top_->place, name.hash);
        if (PMC_DETAIL_UNLIKELY(place == nullptr)) return nullptr;
        const u64* inner = name.is_permanent ? literal_cost_ : fold_.inner_cost(name);
        const log_entry* rest = name.is_in_coroutine ? &entry : take_leaves(entry, *place, inner);
        return rest != &entry ? rest : push(entry, *place, inner);
    }

    PMC_DETAIL_STEP const log_entry* enter_stretch(const log_entry& entry) noexcept {
        path* place = fold_.tree.find(*fold_.calls.root->place, entry.name().hash);
        if (place == nullptr || top_ >= fold_.calls.limit ||
            (top_->flags & open_call::is_unreported) != 0)
            return nullptr;
        const log_entry* rest = push(entry, *place, (*fold_.costs)[cost::stretch_inner]);
        top_->flags = open_call::is_stretch;
        return rest;
    }

    /// A call with nothing inside needs no place on the stack, and in a loop the next is the same.
    PMC_DETAIL_STEP const log_entry* take_leaves(const log_entry& first, path& place,
                                                 const u64* inner) noexcept {
        const log_entry* begin = &first;
        const u64 guard = first.guard;
        const auto is_leaf = [&](const log_entry* end) PMC_DETAIL_LAMBDA {
            return end < end_ && end->is(entry_type::leave) && end->guard == guard;
        };
        if (!is_leaf(next(first))) return begin;
        const std::uintptr_t what = first.what;
        u64 sums[room] = {};
        u64 calls = 0;
        do {
            u64 values[room];
            const bool is_usual = for_all_indexes<Shape::fixed_columns>(
                fold_.tree.layout.hot, [&](size_t at) PMC_DETAIL_LAMBDA {
                    const u64 counted = between(*begin, *next(*begin), at) - inner[at];
                    values[at] = at_least_zero(counted);
                    return !(at == wall_column && is_notable(place, counted)) &&
                           (is_implied(at, values[at]) || place.stats()[at].covers(values[at]));
                });
            if (PMC_DETAIL_UNLIKELY(!is_usual)) break;
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
                sums[at] += values[at];
                if (!is_implied(at, values[at])) ++place.stats()[at].bucket(bucket_of(values[at]));
            });
            ++calls;
            begin = next(*next(*begin));
        } while (is_leaf(next(*begin)) && begin->what == what && begin->guard == guard);

        place.calls += calls;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            place.stats()[at].total += sums[at];
            top_->columns()[at].children += sums[at];
        });
        if (inner == literal_cost_)
            uncharged_ += calls;
        else
            charge(inner + fold_.costs->columns, calls);
        return begin;
    }

    PMC_DETAIL_STEP const log_entry* push(const log_entry& entry, path& place,
                                          const u64* inner) noexcept {
        const u64* outer = inner + fold_.costs->columns;
        settle_offsets();
        u64 counts[room] = {};
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA { counts[at] = count(entry, at); });
        open_call& call = *(top_ = fold_.calls.inner(top_));
        call.guard = entry.guard;
        call.frame = entry.frame;
        call.caller = entry.caller;
        call.place = &place;
        call.name = &entry.name();
        call.began = counts[wall_column];
        call.items = call.flags = call.folded = 0;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            call.columns()[at] = {counts[at] + inner[at] + (fold_.columns[at].offset -= outer[at]),
                                  0};
        });
        return next(entry);
    }

    PMC_DETAIL_STEP const log_entry* recurse(const log_entry& entry) noexcept {
        if (!top_->name->is_permanent || (top_->flags & open_call::is_unreported) != 0)
            return nullptr;
        ++uncharged_;
        ++top_->folded;
        ++top_->place->recursive_calls;
        return next(entry);
    }

    PMC_DETAIL_STEP const log_entry* leave(const log_entry& entry) noexcept {
        open_call& call = *top_;
        if (PMC_DETAIL_UNLIKELY(call.guard != entry.guard)) {
            if (call.folded == 0 ||
                fold_.calls.find(entry.guard, fold_.calls.outer(top_)) != nullptr)
                return nullptr;
            --call.folded;
            return next(entry);
        }
        settle_offsets();
        u64 values[room] = {};
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            values[at] = count(entry, at) + fold_.columns[at].offset - call.columns()[at].start;
        });
        path& place = *call.place;
        if (PMC_DETAIL_UNLIKELY((call.flags & ~u32{open_call::has_tag}) != 0 ||
                                entry.frame >= call.frame ||
                                is_negative(values[wall_column] + clock_slack)))
            return nullptr;
        top_ = fold_.calls.outer(top_);
        ++place.calls;
        place.items += call.items;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            const u64 children = call.columns()[at].children;
            const u64 value = values[at] = signed_max(values[at], children);
            if (is_implied(at, value)) return;
            column_stats& stats = place.stats()[at];
            stats.total += value;
            stats.children += children;
            top_->columns()[at].children += value;
            stats.count(value, fold_.tree.memory);
        });
        if (PMC_DETAIL_UNLIKELY(values[wall_column] >= place.slow_from)) {
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA { fold_.scratch[at] = values[at]; });
            fold_.keep_slow_call(call, fold_.scratch, fold_.tree.layout.hot);
        }
        return next(entry);
    }

    PMC_DETAIL_STEP const log_entry* other(const log_entry& entry) noexcept {
        const log_entry* rest = next(entry);
        if (entry.is(entry_type::resume)) return rest;
        if (entry.is(entry_type::pause) && rest == end_) {
            fold_.is_paused = true;
            return rest;
        }
        if (entry.is(entry_type::pause) && rest->has_reading()) {
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
                const u64 skipped = between(entry, *rest, at);
                fold_.columns[at].offset -= skipped;
                top_->place->stats()[at].hidden += at_least_zero(skipped);
            });
            return rest;
        }
        if (entry.has_reading()) return nullptr;
        charge((*fold_.costs)[cost::note], 1);
        top_->take_note(entry);
        return rest;
    }

    /// For a pause that began before this log did.
    PMC_DETAIL_STEP bool end_pause(const log_entry& first) noexcept {
        if (!first.has_reading()) return false;
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { fold_.skip_column_to(at, count(first, at)); });
        fold_.is_paused = false;
        return true;
    }

    PMC_DETAIL_STEP void advance_to_last() noexcept {
        const auto& last = *reinterpret_cast<const log_entry*>(
            address_of(end_) - entry_bytes(Shape::width(fold_.tree.layout)));
        if (!last.has_reading()) return;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            fold_.columns[at].now = count(last, at) + fold_.columns[at].offset;
        });
    }

    PMC_DETAIL_STEP void charge(const u64* amounts, u64 times) noexcept {
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { fold_.columns[at].offset -= times * amounts[at]; });
    }

    PMC_DETAIL_STEP void settle_offsets() noexcept {
        if (uncharged_ != 0) charge((*fold_.costs)[cost::outer], std::exchange(uncharged_, 0));
    }

    /// Most calls take no page fault, and a distribution need not hold its zeros.
    PMC_DETAIL_STEP static bool is_implied(size_t column, u64 value) noexcept {
        const bool may_be_faults =
            Shape::may_have_ring && (!Shape::is_fixed || column + 1 == Shape::fixed_columns);
        return may_be_faults && value == 0;
    }

    /// Whether a call is among the slowest, or the clock went back during it.
    PMC_DETAIL_STEP static bool is_notable(const path& place, u64 wall_time) noexcept {
        return wall_time + clock_slack >= place.slow_from + clock_slack;
    }

    template <class Step>
    PMC_DETAIL_STEP void for_each_column(const Step& step) const noexcept {
        for_each_index<Shape::fixed_columns>(fold_.tree.layout.hot, step);
    }
    PMC_DETAIL_STEP const log_entry* next(const log_entry& entry) const noexcept {
        return entry.next(Shape::width(fold_.tree.layout));
    }
    PMC_DETAIL_STEP u64 count(const log_entry& entry, size_t at) const noexcept {
        return fold_.units.count<Shape>(fold_.tree.layout, entry.reading(), at);
    }
    PMC_DETAIL_STEP u64 between(const log_entry& from, const log_entry& to,
                                size_t at) const noexcept {
        return fold_.units.between<Shape>(fold_.tree.layout, from.reading(), to.reading(), at);
    }

    static constexpr size_t room = Shape::is_fixed ? Shape::fixed_columns : max_hot_columns;

    folder& fold_;
    open_call* top_;
    const log_entry* end_;
    const u64* literal_cost_ = (*fold_.costs)[cost::inner];
    u64 uncharged_ = 0; // calls with literal names whose cost has not come out of the offsets yet
};

/// Leaves the fold at the last entry's reading, if it has one.
inline void fold_entries(folder& fold, const log_entry* entry, const log_entry* end) noexcept {
    const auto loop = with_shape_of(fold.tree.layout,
                                    [](auto shape) { return &fold_loop<decltype(shape)>::run; });
    const bool can_loop = fold.is_hot && fold.context.trace_calls == nullptr;
    for (const size_t width = fold.width(); entry != end; entry = entry->next(width)) {
        if (can_loop && (entry = loop(fold, entry, end)) == end) break;
        fold.advance(*entry);
        fold.apply(*entry);
    }
}

PMC_DETAIL_END

#undef PMC_DETAIL_STEP
