// Folds a whole log. Most entries begin or end a call on a known path, within one log. The loop
// takes those four columns at a time, in 32-bit lanes, with the same result as the general fold.
// Whatever else it meets, it hands over to that.
#pragma once

#include <pmc/detail/base/unroll.hpp>
#include <pmc/detail/scopes/fold/fold.hpp>

// Without optimisation, inlined functions share no stack, and the loop would need too much of it.
#if defined(__OPTIMIZE__)
#define PMC_DETAIL_IN_LOOP PMC_DETAIL_INLINE
#else
#define PMC_DETAIL_IN_LOOP
#endif

PMC_DETAIL_BEGIN

using signed_lanes = std::int32_t __attribute__((vector_size(16)));
using float_lanes = float __attribute__((vector_size(16)));
using lane_pairs [[gnu::may_alias]] = u64 __attribute__((vector_size(16)));
using wide_lanes [[gnu::aligned(8), gnu::may_alias]] = u64 __attribute__((vector_size(32)));

/// Differences of these are right whatever the width of a register, and across its wrapping.
PMC_DETAIL_INLINE lanes low_halves(const u64* columns) noexcept {
    return __builtin_convertvector(*reinterpret_cast<const wide_lanes*>(columns), lanes);
}

PMC_DETAIL_INLINE void add_to(u64* sums, lanes amounts) noexcept {
    const wide_lanes wide = __builtin_convertvector(amounts, wide_lanes);
    auto* pairs = reinterpret_cast<lane_pairs*>(sums);
    pairs[0] += lane_pairs{wide[0], wide[1]};
    pairs[1] += lane_pairs{wide[2], wide[3]};
}

PMC_DETAIL_INLINE lanes signed_max(lanes first, lanes second) noexcept {
    const auto left = reinterpret_cast<signed_lanes>(first);
    const auto right = reinterpret_cast<signed_lanes>(second);
    return reinterpret_cast<lanes>(left > right ? left : right);
}

/// bucket_of() for values below 2^24. From 8 up, that is the top of the value as a float: its
/// exponent and three bits more. Below, it is the value.
PMC_DETAIL_INLINE lanes buckets_of(lanes values) noexcept {
    constexpr u32 float_bucket_zero = 129 * 8;
    const auto numbers = reinterpret_cast<signed_lanes>(values);
    const auto bits = reinterpret_cast<lanes>(__builtin_convertvector(numbers, float_lanes));
    const signed_lanes eight = {8, 8, 8, 8};
    return signed_max((bits >> 20) - float_bucket_zero,
                      reinterpret_cast<lanes>(numbers > eight ? eight : numbers));
}

/// An open call as the loop keeps it. A block for each four hot columns follows it.
struct alignas(lanes) loop_call {
    struct block {
        lanes start;
        lanes children;
    };
    struct notes {
        u64 items;  // its path has them already
        u32 merged; // as in open_call
        u32 has_tag;
    };

    const log_entry* began;
    path* place;
    notes noted;
    u64 tag;

    block* blocks() noexcept { return reinterpret_cast<block*>(this + 1); }
    loop_call* step(size_t bytes) noexcept {
        return reinterpret_cast<loop_call*>(address_of(this) + bytes);
    }

    static constexpr size_t bytes_for(size_t blocks) noexcept {
        return sizeof(loop_call) + blocks * sizeof(block);
    }
};

/// A call that the loop has ended. Its counts follow it, in lanes for each block.
struct alignas(lanes) ended_call {
    path* place;

    lanes* counts() noexcept { return reinterpret_cast<lanes*>(this + 1); }
    ended_call* step(size_t bytes) noexcept {
        return reinterpret_cast<ended_call*>(address_of(this) + bytes);
    }

    static constexpr size_t bytes_for(size_t blocks) noexcept {
        return sizeof(ended_call) + blocks * sizeof(lanes);
    }
};

// In one log.
inline constexpr size_t worth_the_loop = 4;
inline constexpr size_t max_loop_entries = 512;

/// They follow the loop's stack.
inline ended_call* first_ended_call(const folder& fold, size_t blocks) noexcept {
    return reinterpret_cast<ended_call*>(address_of(fold.loop_stack) +
                                         (max_depth + 1) * loop_call::bytes_for(blocks));
}

/// Lists the children that the open root has first called in this run of the loop, as if that had
/// been done before those calls. See path::inside.
inline void list_new_children(folder& fold, ended_call* end) noexcept {
    path* root = fold.calls.top->place;
    while (root->depth > 1) root = root->parent;
    if (root->depth == 0 || root->listed_children == root->child_paths) return;
    const column_layout& layout = fold.tree.layout;
    const path* const listed_earlier = root->inside;
    const ended_call* const first = first_ended_call(fold, blocks_for(layout.hot));
    while (end != first) {
        end = end->step(0 - ended_call::bytes_for(blocks_for(layout.hot)));
        path& place = *end->place;
        if (place.is_listed && !place.is_newly_listed) continue;
        if (place.depth == 1) break; // the root's call began after this one
        if (place.depth != 2) continue;
        if (!std::exchange(place.is_newly_listed, true)) place.list_in_parent(layout.size);
        --place.calls_before;
        for (size_t at = 0; at < layout.hot; ++at)
            place.stats(at).before() -= end->counts()[at / lane_count][at % lane_count];
    }
    for (path* child = root->inside; child != listed_earlier; child = child->next_inside)
        child->is_newly_listed = false;
}

/// Gives the general fold the calls that the loop has left open, and what it has added to the
/// offsets. The first of the loop's calls is the general fold's innermost.
inline void hand_back(folder& fold, const loop_call* top, const lanes* offsets) noexcept {
    const size_t hot = fold.tree.layout.hot;
    const auto widened = [](u32 difference) {
        return static_cast<u64>(static_cast<std::int32_t>(difference));
    };
    for (auto* own = static_cast<loop_call*>(fold.loop_stack);;
         own = own->step(loop_call::bytes_for(blocks_for(hot)))) {
        const log_entry& began = *own->began;
        const bool is_new = own != fold.loop_stack;
        open_call& call =
            is_new ? fold.open(began, *own->place, began.reading()[wall_column]) : *fold.calls.top;
        for (size_t at = 0; at < hot; ++at) {
            const loop_call::block& block = own->blocks()[at / lane_count];
            if (is_new) {
                const u64 count = fold.hot_count(began, at);
                const u64 correction =
                    widened(block.start[at % lane_count] - static_cast<u32>(count));
                call.columns()[at] = {count + fold.columns[at].offset + correction, 0};
            }
            call.columns()[at].children += block.children[at % lane_count];
        }
        own->place->sums[path_sum::items] -= own->noted.items;
        call.sums[path_sum::items] += own->noted.items;
        call.merged = own->noted.merged;
        if (own->noted.has_tag != 0) call.take_note({word_of(entry_type::tag), own->tag, 0, 0});
        if (own == top) break;
    }
    for (size_t at = 0; at < hot; ++at)
        fold.columns[at].offset += widened(offsets[at / lane_count][at % lane_count]);
}

/// With a fixed number of blocks, all its state stays in registers.
template <size_t Blocks>
class fold_loop {
public:
    /// Returns the first entry that it cannot take, which may be the end of the log.
    static const log_entry* run(folder& fold, const log_entry* entry) noexcept {
        const log_entry innermost = fold.calls.top->as_entry();
        fold_loop loop{fold, innermost};
        while (entry->is(entry_type::leave)              ? loop.leave(*entry)
               : PMC_DETAIL_UNLIKELY(!entry->is_enter()) ? loop.take_other(*entry)
                                                         : loop.enter(*entry))
            entry = entry->next(loop.width_);
        lanes offsets[room];
        loop.for_each_block([&](size_t at) PMC_DETAIL_LAMBDA { offsets[at] = loop.offsets_[at]; });
        hand_back(fold, loop.top_, offsets);
        list_new_children(fold, loop.ended_);
        return entry;
    }

private:
    PMC_DETAIL_IN_LOOP fold_loop(folder& fold, const log_entry& innermost) noexcept : fold_(fold) {
        *top_ = {&innermost, fold.calls.top->place, {0, fold.calls.top->merged, 0}, 0};
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA {
            top_->blocks()[at].children = offsets_[at] = lanes{};
            inner_[at] = cost_of(cost::inner, at);
            outer_[at] = cost_of(cost::outer, at);
        });
        const auto in_last = static_cast<std::int32_t>(width_ - (blocks() - 1) * lane_count);
        hot_in_last_ = reinterpret_cast<lanes>(signed_lanes{0, 1, 2, 3} < in_last);
    }

    // Each of the next few returns false if it leaves the entry to the general fold.

    PMC_DETAIL_IN_LOOP bool enter(const log_entry& entry) noexcept {
        if (PMC_DETAIL_UNLIKELY(may_be_abandoned(*top_->began, entry))) return false;
        const scope_name& name = entry.name();
        const u64 hash = top_->place->salt ^ name.hash;
        path* place = paths_.cells[hash & paths_.mask];
        if (!PMC_DETAIL_UNLIKELY(place == nullptr ||
                                 ((place->hash != hash) | (place->first_site != &name))))
            return push(entry, *place, inner_, outer_);

        if (name.weight != 0) return false;
        if (recurses(name, *top_->place)) return recurse(name);
        if (place = paths_.find(hash); place == nullptr) return false;
        lanes inner[room];
        lanes outer[room];
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA {
            inner[at] = cost_of(name.inner_cost, at);
            outer[at] = cost_of(outer_of(name.inner_cost), at);
        });
        return push(entry, *place, inner, outer);
    }

    PMC_DETAIL_IN_LOOP bool push(const log_entry& entry, path& place, const lanes* inner,
                                 const lanes* outer) noexcept {
        loop_call& call = *(top_ = top_->step(stride()));
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA {
            offsets_[at] -= outer[at];
            call.blocks()[at] = {now(entry, at) + inner[at], lanes{}};
        });
        call.began = &entry;
        call.place = &place;
        call.noted = {};
        return true;
    }

    PMC_DETAIL_IN_LOOP bool recurse(const scope_name& name) noexcept {
        charge(outer_of(name.inner_cost));
        ++top_->noted.merged;
        ++top_->place->recursive_calls;
        return true;
    }

    PMC_DETAIL_IN_LOOP bool leave(const log_entry& entry) noexcept {
        loop_call& call = *top_;
        path& place = *call.place;
        const log_entry began = *call.began;
        const log_entry ended = entry;
        if (PMC_DETAIL_UNLIKELY((began.guard != ended.guard) | (ended.frame >= began.frame) |
                                (&call == base_)))
            return began.guard != ended.guard && leave_merged(ended.guard);

        lanes counts[room];
        lanes children[room];
        signed_lanes is_unusual = {};
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA {
            children[at] = call.blocks()[at].children;
            counts[at] =
                signed_max(hot_only(now(entry, at) - call.blocks()[at].start, at), children[at]);
            is_unusual |=
                counts[at] - place.blocks()[at].least_usual > place.blocks()[at].usual_span;
        });
        const auto halves = reinterpret_cast<lane_pairs>(is_unusual);
        if (PMC_DETAIL_UNLIKELY((halves[0] | halves[1]) != 0)) return false;

        top_ = call.step(0 - stride());
        ++place.calls;
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA {
            column_block& stats = place.blocks()[at];
            top_->blocks()[at].children += counts[at];
            add_to(stats.total, counts[at]);
            add_to(stats.children, children[at]);
            count_in_buckets(stats, buckets_of(counts[at]), at);
            ended_->counts()[at] = counts[at];
        });
        ended_->place = &place;
        ended_ = ended_->step(ended_call::bytes_for(blocks()));
        return true;
    }

    PMC_DETAIL_IN_LOOP void count_in_buckets(const column_block& stats, lanes buckets,
                                             size_t block) const noexcept {
        const auto count = [&](size_t lane) PMC_DETAIL_LAMBDA {
            ++*reinterpret_cast<u64*>(stats.bucket_zero[lane] + buckets[lane] * sizeof(u64));
        };
        for_each_index<lane_count - 1>(0, count);
        if (block + 1 < blocks() || width_ % lane_count == 0) count(lane_count - 1);
    }

    /// A merged call has no guard on the stack, so any guard that is not there ends one.
    PMC_DETAIL_IN_LOOP bool leave_merged(u64 guard) noexcept {
        if (top_->noted.merged == 0) return false;
        for (loop_call* call = top_; call != base_; call = call->step(0 - stride()))
            if (call->began->guard == guard) return false;
        if (fold_.calls.find(guard, fold_.calls.top) != nullptr) return false;
        --top_->noted.merged;
        return true;
    }

    PMC_DETAIL_IN_LOOP bool take_other(const log_entry& entry) noexcept {
        if (entry.is(entry_type::items)) {
            top_->noted.items += entry.guard;
            top_->place->sums[path_sum::items] += entry.guard;
        } else if (entry.is(entry_type::tag)) {
            top_->tag = entry.guard;
            top_->noted.has_tag = 1;
        } else {
            return entry.is(entry_type::resume) ||
                   (entry.is(entry_type::pause) && skip_pause(entry));
        }
        charge(cost::note);
        return true;
    }

    PMC_DETAIL_IN_LOOP bool skip_pause(const log_entry& pause) noexcept {
        const log_entry& end = *pause.next(width_);
        if (end.is(entry_type::end_of_log) || !end.has_reading()) return false;
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA {
            const lanes skipped = hot_only(now(end, at) - now(pause, at), at);
            offsets_[at] -= skipped;
            add_to(top_->place->blocks()[at].excluded, signed_max(skipped, lanes{}));
        });
        return true;
    }

    PMC_DETAIL_IN_LOOP void charge(cost kind) noexcept {
        for_each_block([&](size_t at) PMC_DETAIL_LAMBDA { offsets_[at] -= cost_of(kind, at); });
    }
    PMC_DETAIL_IN_LOOP lanes cost_of(cost kind, size_t block) const noexcept {
        return costs_.in_lanes[block][static_cast<size_t>(kind)];
    }

    /// The last block may reach past the reading, into the next entry.
    PMC_DETAIL_IN_LOOP lanes now(const log_entry& entry, size_t block) const noexcept {
        return low_halves(entry.reading() + block * lane_count) + offsets_[block];
    }
    PMC_DETAIL_IN_LOOP lanes hot_only(lanes counts, size_t block) const noexcept {
        return block + 1 < blocks() ? counts : counts & hot_in_last_;
    }

    PMC_DETAIL_IN_LOOP size_t blocks() const noexcept {
        return Blocks == any_size ? blocks_for(width_) : Blocks;
    }
    PMC_DETAIL_IN_LOOP size_t stride() const noexcept { return loop_call::bytes_for(blocks()); }
    template <class Work>
    PMC_DETAIL_IN_LOOP void for_each_block(const Work& work) const noexcept {
        for_each_index<Blocks>(blocks(), work);
    }

    static constexpr size_t room = Blocks == any_size ? max_hot_blocks : Blocks;

    folder& fold_;
    const cost_table& costs_ = *fold_.costs;
    const hash_table<path>::view paths_ = fold_.tree.paths();
    const size_t width_ = fold_.tree.layout.hot;
    loop_call* const base_ = static_cast<loop_call*>(fold_.loop_stack);
    loop_call* top_ = base_;
    ended_call* ended_ = first_ended_call(fold_, blocks());
    lanes offsets_[room]; // to be added to the fold's
    lanes inner_[room];   // the costs of a scope with a literal name
    lanes outer_[room];
    lanes hot_in_last_; // all ones in the lanes of the last block that hold a hot column
};

/// The last entry that has a reading, if the loop may take this log. Otherwise null.
inline const log_entry* last_reading_for_loop(folder& fold, const log_entry* first,
                                              const log_entry* end) noexcept {
    constexpr u64 fits_a_lane = u64{1} << 30; // with room for a sign and for the corrections
    const size_t width = fold.tree.layout.hot;
    const size_t bytes = address_of(end) - address_of(first);
    if (bytes > max_loop_entries * entry_bytes(width) || !fold.is_hot ||
        fold.context.trace != nullptr)
        return nullptr;
    const log_entry* last = end->previous(width);
    while (last != first && !last->has_reading()) last = last->previous(width);
    while (first != last && !first->has_reading()) first = first->next(width);
    if (first == last) return nullptr;
    for (size_t at = 0; at < width; ++at)
        if (fold.hot_count(*last, at) - fold.hot_count(*first, at) >= fits_a_lane) return nullptr;
    if (fold.loop_stack == nullptr)
        fold.loop_stack = fold.tree.memory.allocate(
            (max_depth + 1) * loop_call::bytes_for(blocks_for(width)) +
            max_loop_entries / 2 * ended_call::bytes_for(blocks_for(width)));
    return fold.loop_stack != nullptr ? last : nullptr;
}

/// Leaves the fold at the last entry's reading, if it has one. There must be room at `end`.
inline void fold_entries(folder& fold, const log_entry* entry, log_entry* end) noexcept {
    if (entry == end) return;
    end->what = word_of(entry_type::end_of_log);
    const size_t width = fold.width();
    const bool is_short = address_of(end) - address_of(entry) < worth_the_loop * entry_bytes(width);
    const log_entry* const last_reading =
        is_short ? nullptr : last_reading_for_loop(fold, entry, end);
    for (; entry != end; entry = entry->next(width)) {
        if (last_reading != nullptr && !fold.is_paused && !fold.is_about_estimate(*entry)) {
            const size_t blocks = blocks_for(width);
            entry = (blocks == 1   ? fold_loop<1>::run
                     : blocks == 2 ? fold_loop<2>::run
                                   : fold_loop<any_size>::run)(fold, entry);
            if (entry == end) return fold.advance(*last_reading);
        }
        fold.advance(*entry);
        fold.apply(*entry);
    }
}

PMC_DETAIL_END

#undef PMC_DETAIL_IN_LOOP
