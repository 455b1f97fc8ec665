// Guesses where each branch goes, from the outcomes of the branches before it.
//
// It is a small TAGE predictor in which every branch has tables of its own, and no address is
// hashed. So where the code lies, and what else the program holds, cannot change a guess.
#pragma once

#include <pmc/detail/software/model/arena.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

struct branch_guess {
    static constexpr u8 certain = 3;

    u16 tag; // of the history that it is for
    u8 outcome;
    u8 confidence;

    PMC_DETAIL_BARE_INLINE void learn(u8 seen) noexcept {
        const bool is_right = outcome == seen;
        outcome = confidence == 0 ? seen : outcome;
        confidence = static_cast<u8>(confidence + (is_right && confidence != certain) -
                                     (!is_right && confidence != 0));
    }
};

/// What is known of one branch. It starts out as zeroed memory.
struct branch_state {
    branch_guess* tables; // null while it seldom misses; the two tables' entries alternate
    branch_guess usual;   // its tag is 0 until the branch has run
    u16 misses;           // since the tables were made
    u8 index_bits;
    u8 targets; // that an indirect branch has had

    PMC_DETAIL_BARE void forget() noexcept {
        tables = nullptr;
        usual.tag = misses = 0;
        usual.outcome = usual.confidence = targets = 0;
    }
};

class branch_predictor {
public:
    enum class verdict : u8 {
        right,
        learning, // wrong, but a predictor that had seen the call before might have known
        wrong,
    };

    /// The latest outcomes, from the lowest bit up.
    using history = u64;

    PMC_DETAIL_BARE_INLINE static verdict guess(branch_state& branch, history past, u8 outcome,
                                                model_arena& arena) noexcept {
        if (branch.tables == nullptr) {
            const bool is_as_ever =
                branch.usual.outcome == outcome && branch.usual.confidence == branch_guess::certain;
            return is_as_ever ? verdict::right : guess_without_tables(branch, outcome, arena);
        }
        const lookup near = look_up(branch, past, 0);
        const lookup far = look_up(branch, past, 1);
        const branch_guess* best = near.is_trusted() ? near.entry : &branch.usual;
        best = far.is_trusted() ? far.entry : best;
        const bool is_right = best->outcome == outcome;
        if (is_right && best->confidence == branch_guess::certain) return verdict::right;

        branch.usual.learn(outcome);
        near.learn(outcome, is_right);
        far.learn(outcome, is_right);
        if (is_right) return verdict::right;
        // Larger tables part two histories that keep taking each other's entry.
        if (branch.index_bits < most_index_bits && ++branch.misses >> branch.index_bits >= 4)
            make_tables(branch, branch.index_bits + 2U, arena);
        return verdict::wrong;
    }

private:
    static constexpr unsigned history_bits[2] = {10, 40};
    static constexpr unsigned first_index_bits = 5;
    static constexpr unsigned most_index_bits = 11;
    static constexpr unsigned learning_misses = 4;

    struct lookup {
        branch_guess* entry;
        u16 tag;

        [[nodiscard]] PMC_DETAIL_BARE_INLINE bool is_trusted() const noexcept {
            return entry->tag == tag && entry->confidence != 0;
        }

        PMC_DETAIL_BARE_INLINE void learn(u8 outcome, bool was_right) const noexcept {
            if (entry->tag == tag) return entry->learn(outcome);
            if (was_right) return;
            if (entry->confidence != 0) return (void)--entry->confidence;
            entry->tag = tag;
            entry->outcome = outcome;
        }
    };

    PMC_DETAIL_BARE_INLINE static lookup look_up(const branch_state& branch, history past,
                                                 unsigned table) noexcept {
        const u64 hash = ((past & ((u64{1} << history_bits[table]) - 1)) + 1) * hash_factor;
        return {&branch.tables[2 * (hash >> (64 - branch.index_bits)) + table],
                static_cast<u16>(hash >> 37)};
    }

    PMC_DETAIL_BARE static verdict guess_without_tables(branch_state& branch, u8 outcome,
                                                        model_arena& arena) noexcept {
        const bool is_right = branch.usual.tag == 0 || branch.usual.outcome == outcome;
        branch.usual.tag = 1;
        branch.usual.learn(outcome);
        if (is_right) return verdict::right;
        if (++branch.misses == learning_misses) make_tables(branch, first_index_bits, arena);
        return verdict::learning;
    }

    PMC_DETAIL_BARE static void make_tables(branch_state& branch, unsigned index_bits,
                                            model_arena& arena) noexcept {
        branch.tables = arena.take<branch_guess>(u64{2} << index_bits);
        branch.index_bits = static_cast<u8>(index_bits);
        branch.misses = 0;
    }
};

PMC_DETAIL_END
#endif
