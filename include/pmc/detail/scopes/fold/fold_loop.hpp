// Folds a whole log. Most entries begin or end a call on a known path, and have a hot reading. A
// tight loop takes those, with the same result as folder::apply(), which gets the rest.
#pragma once

#include <pmc/detail/scopes/fold/fold.hpp>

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
    /// Returns the first entry that it cannot take, which may be the end of the log.
    PMC_DETAIL_NOINLINE static const log_entry* run(folder& fold, const log_entry* entry) noexcept {
        for (;;) {
            // No function is called while this lives, so its members can stay in registers.
            fold_loop loop{fold};
            entry = loop.take_entries(entry);
            if (!loop.has_slow_call_) return entry;
            fold.keep_slow_call(*fold.calls.inner(fold.calls.top), fold.scratch,
                                fold.tree.layout.hot);
        }
    }

private:
    PMC_DETAIL_STEP explicit fold_loop(folder& fold) noexcept : fold_(fold) {
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { offsets_[at] = fold.columns[at].offset; });
    }

    PMC_DETAIL_STEP const log_entry* take_entries(const log_entry* entry) noexcept {
        if (fold_.is_paused && !end_pause(*entry)) return entry;
        while (!has_slow_call_) {
            const log_entry* after = entry->is_enter()              ? enter(*entry)
                                     : entry->is(entry_type::leave) ? leave(*entry)
                                                                    : other(*entry);
            if (after == nullptr) break;
            entry = after;
        }
        fold_.calls.top = top_;
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { fold_.columns[at].offset = offsets_[at]; });
        if (entry->is(entry_type::end_of_log)) advance_to_entry_before(*entry);
        return entry;
    }

    // Each of the next few returns the entry to go on with, or null if it has done nothing.

    PMC_DETAIL_STEP const log_entry* enter(const log_entry& entry) noexcept {
        const scope_name& name = entry.name();
        // A stretch has no frame, and so says nothing of the calls around it.
        if (PMC_DETAIL_UNLIKELY(may_be_abandoned(*top_, entry)) &&
            (name.kind != name_kind::task || top_->is_dropped()))
            return nullptr;
        if (&name == top_->name && name.kind == name_kind::scope) return recurse(entry);
        path* place = fold_.tree.find(*top_->place, name.hash);
        if (PMC_DETAIL_UNLIKELY(place == nullptr)) {
            if (name.kind != name_kind::task || top_ >= fold_.calls.limit ||
                (top_->flags & open_call::is_unreported) != 0)
                return nullptr;
            place = fold_.tree.find(*fold_.calls.root->place, name.hash);
            if (place == nullptr) return nullptr;
        }
        if (PMC_DETAIL_UNLIKELY(place->name != &name)) place->note_function(name);
        const cost_row inner = costs_[name.inner_cost];
        const bool may_be_leaf =
            next(entry)->what <= word_of(entry_type::tag) && !name.is_in_coroutine;
        const log_entry* rest = may_be_leaf ? take_leaves(entry, *place, inner) : &entry;
        return rest != &entry ? rest : push(entry, *place, inner);
    }

    /// A call with no other inside needs no place on the stack, and in a loop the next is the same.
    /// This stops at a call that is unlike the earlier ones.
    PMC_DETAIL_STEP const log_entry* take_leaves(const log_entry& first, path& place,
                                                 cost_row inner) noexcept {
        const log_entry* begin = &first;
        const std::uintptr_t what = first.what;
        const u64 guard = first.guard;
        u64 sums[room] = {};
        u64 calls = 0;
        do {
            const log_entry* end = next(*begin);
            u64 notes = 0;
            if (PMC_DETAIL_UNLIKELY(!end->is(entry_type::leave))) {
                for (; end->is(entry_type::items) || end->is(entry_type::tag); end = next(*end))
                    ++notes;
                if (!end->is(entry_type::leave)) break;
            }
            u64 values[room] = {};
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
                values[at] = between(*begin, *end, at) - inner[at];
            });
            if (PMC_DETAIL_UNLIKELY(notes != 0))
                for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
                    values[at] -= notes * costs_[cost::note][at];
                });
            if (PMC_DETAIL_UNLIKELY(end->guard != guard || !are_usual(values, place))) break;
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
                sums[at] += values[at];
                if (!is_implied(at, values[at])) ++place.stats()[at].bucket(bucket_of(values[at]));
            });
            for (const log_entry* note = begin; PMC_DETAIL_UNLIKELY(notes != 0); --notes) {
                if ((note = next(*note))->is(entry_type::items)) place.items += note->guard;
                charge(costs_[cost::note], 1);
            }
            ++calls;
            begin = next(*end);
        } while (begin->what == what && begin->guard == guard);

        place.calls += calls;
        charge(inner.outer(), calls);
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            place.stats()[at].total += sums[at];
            top_->columns()[at].children += sums[at];
        });
        return begin;
    }

    /// Raises a leaf's values to 0. False if it is among the slowest calls, the clock went back
    /// during it, or it has a new minimum or maximum.
    PMC_DETAIL_STEP bool are_usual(u64* values, const path& place) const noexcept {
        return values[wall_column] + clock_slack < place.slow_from + clock_slack &&
               for_all_columns([&](size_t at) PMC_DETAIL_LAMBDA {
                   values[at] = at_least_zero(values[at]);
                   return is_implied(at, values[at]) || place.stats()[at].covers(values[at]);
               });
    }

    PMC_DETAIL_STEP const log_entry* push(const log_entry& entry, path& place,
                                          cost_row inner) noexcept {
        const log_entry begin = entry;
        const u64 began = count(entry, wall_column);
        u64 starts[room];
        for_each_column([&](size_t at)
                            PMC_DETAIL_LAMBDA { starts[at] = count(entry, at) + inner[at]; });
        open_call& call = *(top_ = fold_.calls.inner(top_));
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            call.columns()[at] = {starts[at] + (offsets_[at] -= inner.outer()[at]), 0};
        });
        call.guard = begin.guard;
        call.frame = begin.frame;
        call.caller = begin.caller;
        call.place = &place;
        call.name = &begin.name();
        call.began = began;
        call.items = call.flags = call.folded = 0;
        return next(entry);
    }

    PMC_DETAIL_STEP const log_entry* recurse(const log_entry& entry) noexcept {
        if ((top_->flags & open_call::is_unreported) != 0) return nullptr;
        charge(costs_[entry.name().inner_cost].outer(), 1);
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
        if (PMC_DETAIL_UNLIKELY((call.flags & ~u32{open_call::has_notes}) != 0 ||
                                entry.frame >= call.frame))
            return nullptr;
        path& place = *call.place;
        u64 values[room] = {};
        const bool fits = for_all_columns([&](size_t at) PMC_DETAIL_LAMBDA {
            const u64 counted = count(entry, at) + offsets_[at] - call.columns()[at].start;
            values[at] = signed_max(counted, call.columns()[at].children);
            return !(at == wall_column && is_negative(counted + clock_slack)) &&
                   (is_implied(at, values[at]) || place.stats()[at].admit(values[at]));
        });
        if (PMC_DETAIL_UNLIKELY(!fits)) return nullptr;

        top_ = fold_.calls.outer(top_);
        ++place.calls;
        if (PMC_DETAIL_UNLIKELY(call.flags != 0)) place.items += call.items;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            if (is_implied(at, values[at])) return;
            column_stats& stats = place.stats()[at];
            stats.total += values[at];
            stats.children += call.columns()[at].children;
            top_->columns()[at].children += values[at];
            ++stats.bucket(bucket_of(values[at]));
        });
        if (PMC_DETAIL_UNLIKELY(values[wall_column] >= place.slow_from)) {
            for_each_column([&](size_t at) PMC_DETAIL_LAMBDA { fold_.scratch[at] = values[at]; });
            has_slow_call_ = true;
        }
        return next(entry);
    }

    PMC_DETAIL_STEP const log_entry* other(const log_entry& entry) noexcept {
        const log_entry* rest = next(entry);
        if (entry.is(entry_type::end_of_log)) return nullptr;
        if (entry.is(entry_type::resume)) return rest;
        if (entry.is(entry_type::pause) && rest->has_reading()) {
            if (rest->is(entry_type::end_of_log))
                fold_.is_paused = true;
            else
                for_each_column([&](size_t at)
                                    PMC_DETAIL_LAMBDA { skip(at, between(entry, *rest, at)); });
            return rest;
        }
        if (entry.has_reading()) return nullptr;
        charge(costs_[cost::note], 1);
        top_->take_note(entry);
        return rest;
    }

    /// For a pause that began before this log did.
    PMC_DETAIL_STEP bool end_pause(const log_entry& first) noexcept {
        if (!first.has_reading()) return false;
        fold_.is_paused = false;
        if (top_ == fold_.calls.root) return true;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            skip(at, count(first, at) + offsets_[at] - fold_.columns[at].now);
        });
        return true;
    }

    PMC_DETAIL_STEP void skip(size_t at, u64 amount) noexcept {
        offsets_[at] -= amount;
        top_->place->stats()[at].hidden += at_least_zero(amount);
    }

    PMC_DETAIL_STEP void advance_to_entry_before(const log_entry& end) noexcept {
        const auto& last = *reinterpret_cast<const log_entry*>(
            address_of(&end) - entry_bytes(Shape::width(fold_.tree.layout)));
        if (!last.has_reading()) return;
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA {
            fold_.columns[at].now = count(last, at) + offsets_[at];
        });
    }

    PMC_DETAIL_STEP void charge(cost_row amounts, u64 times) noexcept {
        for_each_column([&](size_t at) PMC_DETAIL_LAMBDA { offsets_[at] -= times * amounts[at]; });
    }

    /// Most calls take no page fault, and a distribution need not hold its zeros.
    PMC_DETAIL_STEP static bool is_implied(size_t column, u64 value) noexcept {
        const bool may_be_faults =
            Shape::may_have_ring && (!Shape::is_fixed || column + 1 == Shape::fixed_columns);
        return may_be_faults && value == 0;
    }

    template <class Step>
    PMC_DETAIL_STEP bool for_all_columns(const Step& step) const noexcept {
        return for_all_indexes<Shape::fixed_columns>(fold_.tree.layout.hot, step);
    }
    template <class Step>
    PMC_DETAIL_STEP void for_each_column(const Step& step) const noexcept {
        for_each_index<Shape::fixed_columns>(fold_.tree.layout.hot, step);
    }
    PMC_DETAIL_STEP const log_entry* next(const log_entry& entry) const noexcept {
        return entry.next(Shape::width(fold_.tree.layout));
    }
    PMC_DETAIL_STEP u64 count(const log_entry& entry, size_t at) const noexcept {
        return units_.count<Shape>(fold_.tree.layout, entry.reading(), at);
    }
    PMC_DETAIL_STEP u64 between(const log_entry& from, const log_entry& to,
                                size_t at) const noexcept {
        return units_.between<Shape>(fold_.tree.layout, from.reading(), to.reading(), at);
    }

    static constexpr size_t room = Shape::is_fixed ? Shape::fixed_columns : max_hot_columns;

    folder& fold_;
    // Copies, which the compiler may keep in registers.
    open_call* top_ = fold_.calls.top;
    const cost_table& costs_ = *fold_.costs;
    const hot_units units_ = fold_.units;
    u64 offsets_[room];
    bool has_slow_call_ = false; // that has just ended, and whose counts are in `scratch`
};

/// Says whether the log has hot readings from now on.
inline void expect_readings(folder& fold, bool are_hot) noexcept {
    const auto loop = [](auto shape) { return &fold_loop<decltype(shape)>::run; };
    fold.is_hot = are_hot;
    fold.loop = are_hot && fold.context.trace_calls == nullptr
                    ? with_shape_of(fold.tree.layout, loop)
                    : nullptr;
}

PMC_DETAIL_NOINLINE void fold_unusual_entries(folder& fold, const log_entry* entry) noexcept {
    const size_t width = fold.width();
    while (!entry->is(entry_type::end_of_log)) {
        fold.advance(*entry);
        fold.apply(*entry);
        entry = entry->next(width);
        if (fold.loop != nullptr && !entry->is(entry_type::end_of_log))
            entry = fold.loop(fold, entry);
    }
}

/// Leaves the fold at the last entry's reading, if it has one. There must be room at `end`.
PMC_DETAIL_INLINE void fold_entries(folder& fold, const log_entry* entry, log_entry* end) noexcept {
    if (entry == end) return;
    end->what = word_of(entry_type::end_of_log);
    if (fold.loop != nullptr) entry = fold.loop(fold, entry);
    if (entry != end) fold_unusual_entries(fold, entry);
}

PMC_DETAIL_END

#undef PMC_DETAIL_STEP
