// Adds one call tree to another that has the same columns, without ever making the thread that is
// recording into it wait. It calls no allocator.
#pragma once

#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/detail/scopes/tree/call_tree.hpp>

#include <optional>

PMC_DETAIL_BEGIN

/// A sequence lock: odd while its one writer is at work.
class update_sequence {
public:
    PMC_DETAIL_INLINE void begin_update() noexcept {
        store(value_, value_ | 1);
        order_stores();
    }
    PMC_DETAIL_INLINE void end_update() noexcept { store_release(value_, value_ + 1); }

    class update {
    public:
        PMC_DETAIL_INLINE explicit update(update_sequence& of) noexcept : of_(of) {
            of_.begin_update();
        }
        update(const update&) = delete;
        update& operator=(const update&) = delete;
        PMC_DETAIL_INLINE ~update() { of_.end_update(); }

    private:
        update_sequence& of_;
    };

    [[nodiscard]] bool is_in_update() const noexcept { return load_acquire(value_) % 2 != 0; }

    /// Empty if the writer is stuck, as in a signal handler that never returns.
    [[nodiscard]] std::optional<u64> wait_for_pause() const noexcept {
        constexpr u64 patience = 2'000'000'000;
        u64 seen = load_acquire(value_);
        u64 deadline = 0;
        for (unsigned spins = 1; seen % 2 != 0; ++spins) {
            if (const u64 now = load_acquire(value_); now != seen) {
                seen = now;
                deadline = 0;
            } else if (spins % 256 == 0) {
                const u64 time = read_system_clock(CLOCK_MONOTONIC);
                if (deadline == 0) deadline = time + patience;
                if (time > deadline) return std::nullopt;
                yield_thread();
            }
        }
        return seen;
    }

    /// Whether all that was read since wait_for_pause() gave this value is good.
    [[nodiscard]] bool is_still(u64 seen) const noexcept {
        order_all();
        return load(value_) == seen;
    }

private:
    u64 value_ = 0;
};

inline void add(unrecorded_calls& into, const unrecorded_calls& from) noexcept {
    into.over_path_limit += from.over_path_limit;
    into.over_depth_limit += from.over_depth_limit;
    into.reentrant += from.reentrant;
    into.out_of_memory += from.out_of_memory;
    into.lost_logs += from.lost_logs;
}

class tree_merge {
public:
    /// `updates` is the sequence of a thread that may be changing the source, or null.
    tree_merge(call_tree& into, const call_tree& from, const update_sequence* updates) noexcept
        : into_(into), from_(from), updates_(updates) {}

    /// Each path is copied as it stood between two updates. Calls that find no room are counted.
    /// False if that was for lack of memory.
    bool run() noexcept {
        const u64 lost_before = into_.unrecorded.out_of_memory;
        if (const cost_table* costs = load_acquire(from_.costs)) into_.costs = costs;
        copy_ = static_cast<path*>(
            scratch_.allocate(path_bytes() + moved_bytes() + max_kept_calls * slow_call_bytes()));

        for (const path* place = from_.first(); place != nullptr;
             place = load_acquire(place->next)) {
            if (copy_ == nullptr)
                into_.unrecorded.out_of_memory +=
                    load_racing(place->calls) + load_racing(place->recursive_calls);
            else
                add_path(*place);
        }
        const bool had_memory = into_.unrecorded.out_of_memory == lost_before;
        add(into_.unrecorded, load_racing(from_.unrecorded));
        into_.is_full |= load(from_.is_full);
        return had_memory;
    }

private:
    [[nodiscard]] size_t path_bytes() const noexcept { return path::bytes_for(from_.layout.size); }

    [[nodiscard]] size_t moved_bytes() const noexcept {
        return part_sums::bytes_for(from_.layout.size);
    }
    [[nodiscard]] size_t slow_call_bytes() const noexcept {
        return from_.record_bytes() + inner_sums::bytes_for(max_inner_scopes, from_.layout.events);
    }

    // These follow the copy of the path.
    [[nodiscard]] part_sums& moved() const noexcept {
        return *reinterpret_cast<part_sums*>(reinterpret_cast<char*>(copy_) + path_bytes());
    }
    [[nodiscard]] call_record& slow_call(size_t at) const noexcept {
        return *reinterpret_cast<call_record*>(reinterpret_cast<char*>(&moved()) + moved_bytes() +
                                               at * slow_call_bytes());
    }

    void take_copy(const path& place) noexcept {
        for (;;) {
            const std::optional<u64> seen = updates_ ? updates_->wait_for_pause() : std::nullopt;
            if (!seen) updates_ = nullptr;
            copy_racing(copy_, &place, path_bytes());
            std::fill_n(dropped_, drop_causes, 0);
            if (copy_->dropped != nullptr) copy_racing(dropped_, copy_->dropped, sizeof dropped_);
            if (copy_->moved != nullptr) copy_racing(&moved(), copy_->moved, moved_bytes());
            if (seen && !updates_->is_still(*seen)) continue;
            copy_slow_calls(); // too many to copy between two updates, but they seldom change
            order_all();
            if (!seen || load(place.slow.changes) == copy_->slow.changes) return;
        }
    }

    void copy_slow_calls() noexcept {
        slow_calls_ = 0;
        for (const call_record* call = copy_->slow.first;
             call != nullptr && slow_calls_ < max_kept_calls;) {
            call_record& copy = slow_call(slow_calls_++);
            copy_racing(&copy, call, from_.record_bytes());
            call = copy.next;
            if (copy.inside == nullptr) continue;
            auto* inside = reinterpret_cast<inner_sums*>(copy.values() + from_.layout.counters);
            copy_racing(
                inside, copy.inside,
                inner_sums::bytes_for(load_racing(*copy.inside).capacity, from_.layout.events));
            copy.inside = inside;
        }
    }

    void add_path(const path& place) noexcept {
        take_copy(place);
        const path& from = *copy_;
        path* parent = into_.find_same(*from.parent);
        path* sum =
            parent == nullptr ? nullptr : &into_.child(*parent, *from.name, from.first_used);
        if (sum == nullptr || sum->hash != from.hash)
            into_.count_unrecorded(from.calls + from.recursive_calls);
        if (sum == nullptr || sum == parent || !sum->is_reported()) return;
        sum->first_used = std::min(sum->first_used, from.first_used);
        sum->calls += from.calls;
        sum->recursive_calls += from.recursive_calls;
        sum->sums.add(from.sums);
        sum->is_estimate |= from.is_estimate;
        sum->threads += from.threads;
        for (size_t at = 0; at < from_.layout.size; ++at) add_stats(sum->stats(at), from.stats(at));
        for (size_t cause = 0; cause < drop_causes; ++cause)
            if (dropped_[cause] != 0)
                into_.count_dropped(*sum, static_cast<drop_cause>(cause), dropped_[cause]);
        sum->open.add(from.open);
        if (part_sums* parts = from.moved != nullptr ? into_.moved_parts(*sum) : nullptr) {
            parts->parts += moved().parts;
            parts->add(moved(), from_.layout.size, 1);
        }
        for (size_t at = 0; at < slow_calls_; ++at) add_slow_call(*sum, slow_call(at));
        into_.prune_slow_calls(*sum);
        sum->slow.threshold = 0; // the thread may be in a later interval than any of these
        if (!from.is_listed || sum->is_listed) return;
        // A snapshot goes on to fold the thread's log into the copy.
        sum->list_in_parent(0);
        sum->calls_before = from.calls_before;
        for (size_t at = 0; at < from_.layout.size; ++at)
            sum->stats(at).before() = from.stats(at).before();
    }

    void add_slow_call(path& sum, const call_record& call) noexcept {
        call_record* kept = into_.add_slow_call(sum, call.duration, call.interval);
        if (kept == nullptr) return;
        std::memcpy(&kept->start, &call.start, from_.record_bytes() - offsetof(call_record, start));
        into_.copy_inside(*kept, call.inside);
    }

    void add_stats(column_stats<column_block> sum, column_stats<const column_block> from) noexcept {
        sum.total() += from.total();
        sum.children() += from.children();
        sum.excluded() += from.excluded();
        add_values(sum.values(), from.values());
    }

    /// The buckets are too many to copy between two updates, so they may hold a few later calls.
    void add_values(histogram& sum, const histogram& from) noexcept {
        if (from.window == &lost_window) return sum.lose();
        const u64 max = from.min + from.span;
        if (from.window == nullptr || !sum.extend(from.min, into_.memory) ||
            !sum.extend(max, into_.memory))
            return;
        const bucket_window window = load_racing(*from.window);
        for (size_t bucket = bucket_of(from.min); bucket <= bucket_of(max); ++bucket)
            if (window.holds(bucket))
                sum.bucket(bucket) += load_racing(from.window->counts()[bucket - window.first]);
    }

    call_tree& into_;
    const call_tree& from_;
    const update_sequence* updates_;
    arena scratch_;
    path* copy_ = nullptr;
    u64 dropped_[drop_causes] = {};
    size_t slow_calls_ = 0;
};

PMC_DETAIL_END
