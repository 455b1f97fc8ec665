// When a thread is sampled, and what each sample stands for.
//
// The kernel samples at p, 2p, 3p and so on, and cannot be told to start at another phase. With one
// p for all, short threads would all be seen at the same points, and a loop could fall in step. So
// p is drawn at random from [a, 2a), and a second event takes one opening sample at random in
// [0, a). Early on, some moments can then be hit by more multiples than others, which the weights
// undo: each moment of a thread's life gets the same weight on average.
#pragma once

#include <pmc/detail/base/text.hpp>

PMC_DETAIL_BEGIN

class sample_rate {
public:
    /// Weights are in units of `period`.
    sample_rate(u64 period, u64 seed) noexcept : unit_(period), period_(period), state_(seed) {}

    /// Draws the next period, which is on average `slowdown` times the unit.
    void draw(u64 slowdown) noexcept {
        constexpr double log_of_2 = 0.6931; // the mean of a / p
        shortest_ = static_cast<u64>(static_cast<double>(unit_ * slowdown) * log_of_2);
        period_ = shortest_ + random_below(shortest_);
        opening_period_ = 1 + random_below(shortest_);
    }

    [[nodiscard]] u64 period() const noexcept { return period_; }
    [[nodiscard]] u64 opening_period() const noexcept { return opening_period_; }

    /// For the sample that came when `count` had been counted since the period was set.
    [[nodiscard]] double weight_at(u64 count) const noexcept {
        constexpr u64 even_from = 128; // times `a`; from there on, weights would change by 2%
        const u64 multiple = std::max<u64>((count + period_ / 2) / period_, 1);
        const double moment = ratio(multiple * period_, shortest_);
        if (moment >= even_from) return ratio(period_, unit_);
        // The k-th sample lies in [ka, 2ka) with a density of 1 / ka, and has a period of moment /
        // k.
        double density = 0;
        for (auto k = static_cast<u64>(moment / 2) + 1; k <= static_cast<u64>(moment); ++k)
            density += moment / static_cast<double>(k * k);
        return ratio(period_, unit_) / density;
    }

    /// A timer that finds the thread in the kernel, and may not sample there, tries again a period
    /// later. That sample is of no random moment.
    [[nodiscard]] double opening_weight_at(u64 count) const noexcept {
        return count < 2 * opening_period_ ? ratio(shortest_, unit_) : 0;
    }

    u64 random_below(u64 limit) noexcept {
        return mix_bits(state_ += 0x9e37'79b9'7f4a'7c15) % limit;
    }

    static double ratio(u64 one, u64 other) noexcept {
        return static_cast<double>(one) / static_cast<double>(other);
    }

private:
    u64 unit_;
    u64 period_;
    u64 shortest_ = 0;
    u64 opening_period_ = 0;
    u64 state_;
};

PMC_DETAIL_END
