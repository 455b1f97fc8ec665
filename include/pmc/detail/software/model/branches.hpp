// Guesses where each branch goes, from the outcomes of the branches before it.
//
// Every branch has two tables of its own, for a short and a long history, and no address is
// hashed. So where the code lies, and what else the program holds, cannot change a guess.
#pragma once

#include <pmc/detail/software/model/arena.hpp>
#include <pmc/detail/software/model/costs.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// One branch's predictor. It starts out as zeroed memory.
class branch_predictor {
public:
    /// The latest outcomes of all branches, from the lowest bit up.
    using history = u32;

    u8 targets; // how many an indirect branch has had

    /// True if the guess is right, and so sure that there is nothing to learn.
    [[nodiscard]] PMC_DETAIL_BARE_INLINE bool knows(history past, u8 outcome) const noexcept {
        const guess best = tables_ == nullptr ? usual_ : best_of(near(past), far(past));
        return best == (certain | outcome);
    }

    /// Counts the guess if it is wrong, and learns from it.
    PMC_DETAIL_BARE_INLINE void learn(history past, u8 outcome, model_counts& counts,
                                      model_arena& arena) noexcept {
        if (tables_ == nullptr) return learn_without_tables(outcome, counts, arena);
        guess& by_latest = near(past);
        const place by_all = far(past);
        const bool is_wrong = static_cast<u8>(best_of(by_latest, by_all)) != outcome;
        by_latest = updated(by_latest, outcome, true);
        *by_all.entry = updated(*by_all.entry, by_all.tag | outcome, is_wrong);
        counts.of[model_counts::branch_misses] += is_wrong;
        counts.of[model_counts::branch_waits] += is_wrong;
        misses_left_ = static_cast<u16>(misses_left_ - is_wrong);
        if (PMC_DETAIL_UNLIKELY(misses_left_ == 0)) grow_tables(arena);
    }

    PMC_DETAIL_BARE void forget() noexcept {
        tables_ = nullptr;
        usual_ = misses_left_ = targets = 0;
    }

private:
    /// From the lowest bit up: an outcome, how sure that is from 0 to 3, and a tag of the history.
    using guess = u32;
    static constexpr guess surer = 0x100;
    static constexpr guess certain = 3 * surer;
    static constexpr guess tag_bits = 0xffff'0000;

    static constexpr unsigned first_index_bits = 5;
    static constexpr unsigned most_index_bits = 11;
    /// A predictor that had seen the call before might have spared these, so they have no price.
    static constexpr u16 learning_misses = 4;

    struct place {
        guess* entry;
        guess tag;
    };

    /// Without a branch, which the real CPU would miss as often as the program's.
    PMC_DETAIL_BARE_INLINE static guess choose(bool condition, guess yes, guess no) noexcept {
        return no ^ ((yes ^ no) & (0 - guess{condition}));
    }

    /// `seen` has a tag and an outcome. An entry with another tag gives way only if `claims`.
    PMC_DETAIL_BARE_INLINE static guess updated(guess entry, guess seen, bool claims) noexcept {
        const guess sureness = entry & certain;
        const guess raised = entry + choose(sureness == certain, 0, surer);
        const guess lowered = choose(sureness == 0, seen, entry - surer);
        const guess otherwise = choose(((entry ^ seen) < surer << 8) | claims, lowered, entry);
        return choose(entry - sureness == seen, raised, otherwise);
    }

    /// One table goes by as many of the latest outcomes as its index has bits, and has no tags.
    [[nodiscard]] PMC_DETAIL_BARE_INLINE guess& near(history past) const noexcept {
        return tables_[2 * u64{past & index_mask_}];
    }

    /// The other goes by a hash of the whole history.
    [[nodiscard]] PMC_DETAIL_BARE_INLINE place far(history past) const noexcept {
        const u64 hash = past * hash_factor;
        return {&tables_[2 * (hash >> (64 - most_index_bits) & index_mask_) + 1],
                static_cast<guess>(hash >> 21) & tag_bits};
    }

    /// The longer history decides if it has an entry that has been right.
    PMC_DETAIL_BARE_INLINE static guess best_of(guess by_latest, place by_all) noexcept {
        const guess untagged = *by_all.entry ^ by_all.tag;
        return choose(untagged - surer < certain, untagged, by_latest);
    }

    PMC_DETAIL_BARE void learn_without_tables(u8 outcome, model_counts& counts,
                                              model_arena& arena) noexcept {
        if (misses_left_ == 0) {
            usual_ = static_cast<u16>(certain | outcome);
            misses_left_ = learning_misses;
        }
        const bool is_wrong = static_cast<u8>(usual_) != outcome;
        usual_ = static_cast<u16>(updated(usual_, outcome, true));
        counts.of[model_counts::branch_misses] += is_wrong;
        if (is_wrong && --misses_left_ == 0) grow_tables(arena);
    }

    /// Larger tables part two histories that keep taking each other's entry.
    PMC_DETAIL_BARE void grow_tables(model_arena& arena) noexcept {
        const u32 entries = tables_ == nullptr ? 1 << first_index_bits : 4 * (index_mask_ + 1U);
        misses_left_ = static_cast<u16>(2 * entries);
        guess* const larger =
            entries >> most_index_bits <= 1 ? arena.take<guess>(u64{2} * entries) : nullptr;
        if (larger == nullptr) return;
        for (u32 at = 0; at < entries; ++at)
            larger[u64{2} * at] = tables_ == nullptr ? usual_ : near(at);
        tables_ = larger;
        index_mask_ = static_cast<u16>(entries - 1);
    }

    u16 index_mask_;
    u16 misses_left_; // until the tables grow; 0 before the branch has run
    u16 usual_;       // a guess without a tag, for as long as there are no tables
    guess* tables_;   // null while it seldom misses; the two tables' entries alternate
};

PMC_DETAIL_END
#endif
