// Copies one path's statistics while its thread may be changing them.
#pragma once

#include <pmc/detail/recording/recorder.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <vector>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

class path_copy {
public:
    PMC_DETAIL_NOINLINE explicit path_copy(const recorder& r)
        : r_(r), lanes_(max_lanes), columns_(r.bank.columns()) {}

    PMC_DETAIL_NOINLINE void take(const path& place, bool may_change) noexcept {
        quiet_calls_ = copy(place.hot->updates, place.hot->lanes(), 1 + r_.quiet.registers,
                            lanes_.data(), may_change);
        other_calls_ =
            copy(place.updates, place.columns, columns_.size(), columns_.data(), may_change);
    }

    /// Calls that were sampled, which leaves out recursive ones.
    [[nodiscard]] u64 calls() const noexcept { return quiet_calls_ + other_calls_; }

    PMC_DETAIL_NOINLINE void add_to(tally& into, size_t index) const {
        if (r_.bank.source_of(index) == source::none) {
            into.unmeasured_calls += calls();
            return;
        }
        into.measured_calls += calls();
        add_sums(index, into.total.count, into.self.count);
        if (const group_reader* group = r_.bank.group_of(index)) {
            add_sums(group->times() + running_column, into.total.running, into.self.running);
            add_sums(group->times() + missed_column, into.total.missed, into.self.missed);
        }
        add_values(columns_[index], into.values);
        if (r_.lane_of[index] != no_lane)
            add_values(lanes_[r_.lane_of[index]], into.values);
        else if (quiet_calls_ > 0) // nothing of the kind happened in them
            merge(into.values, {0, 0, 0, {quiet_calls_}});
    }

private:
    struct copied {
        u64 total;
        u64 children;
        u64 min;
        u64 span;
        bucket_window* window;
    };

    static u64 copy(const update_sequence& updates, const running_stats* from, size_t size,
                    copied* to, bool may_change) noexcept {
        return updates.read(may_change, [&] {
            for (size_t at = 0; at < size; ++at)
                to[at] = {load_acquire(from[at].total), load_acquire(from[at].children),
                          load_acquire(from[at].min), load_acquire(from[at].span),
                          load_acquire(from[at].window)};
        });
    }

    PMC_DETAIL_NOINLINE void add_sums(size_t column, u64& total, u64& self) const noexcept {
        const size_t lane = r_.lane_of[column];
        const copied quiet = lane == no_lane ? copied{} : lanes_[lane];
        const u64 all = columns_[column].total + quiet.total;
        total += all;
        self += saturating_subtract(all, columns_[column].children + quiet.children);
    }

    /// The buckets are too many to copy between two calls, so they may hold a few later ones.
    PMC_DETAIL_NOINLINE static void add_values(const copied& from, distribution& into) {
        if (from.window == nullptr) return;
        distribution values{from.min, from.min + from.span, bucket_of(from.min), {}};
        values.buckets = std::vector<u64>(bucket_of(values.max) - values.first_bucket + 1);
        u64 calls = 0;
        for (size_t at = 0; at < values.buckets.size(); ++at)
            if (const size_t slot = values.first_bucket + at - from.window->first;
                slot < from.window->size)
                calls += values.buckets[at] = load(from.window->counts()[slot]);
        if (calls > 0) merge(into, values);
    }

    const recorder& r_;
    u64 quiet_calls_ = 0;
    u64 other_calls_ = 0;
    std::vector<copied>
        lanes_; // on the heap, since a thread with a small stack does this as it ends
    std::vector<copied> columns_;
};

PMC_DETAIL_END
#endif
