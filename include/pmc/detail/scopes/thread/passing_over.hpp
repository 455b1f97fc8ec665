// PMC_SCOPE_EVERY: which calls it measures, and how the scopes inside the others learn to count
// nothing. Its guard counts down by itself, and asks the runtime only at 0.
#pragma once

#include <pmc/detail/scopes/thread/process_state.hpp>
#include <pmc/detail/scopes/thread/site_copy.hpp>

#include <numeric>

PMC_DETAIL_BEGIN

/// Cuts a thread's calls at one site into batches, and draws one call from each to stand for it.
/// Every call of a batch has the same chance, so the estimates have no bias.
///
/// Batches start at one call and double up to the period, so that a site with few calls still has a
/// fair figure. At full size, the drawn place moves on by a random stride that visits every place
/// before it repeats, so a cost that comes once in each period is met exactly once.
class call_draw {
public:
    using words = u32[6];

    explicit call_draw(const words& saved) noexcept {
        static_assert(sizeof(call_draw) == sizeof saved);
        std::memcpy(static_cast<void*>(this), saved, sizeof saved);
    }
    void save(words& saved) const noexcept { std::memcpy(saved, this, sizeof saved); }

    /// For the call that was drawn. Returns its level (see weight_at()), and draws the next.
    u32 advance(u32 period) noexcept {
        const u32 level = level_;
        const u32 rest_of_batch = weight_at(level, period) - 1 - place_;
        if (batches_left_ == 0) start_round(period);
        --batches_left_;
        const u32 size = weight_at(level_, period);
        place_ += stride_;
        if (place_ >= size) place_ -= size;
        gap = rest_of_batch + place_;
        return level;
    }

    u32 gap; // calls before the next that is drawn, which the countdown has not been given

private:
    PMC_DETAIL_NOINLINE void start_round(u32 period) noexcept {
        constexpr u32 batches_to_double = 4;
        if (seed_ == 0)
            seed_ = static_cast<u32>(mix_bits(atomic_add(the_runtime.countdowns, 1))) | 1;
        else if (weight_at(level_, period) < period)
            ++level_;
        const u32 size = weight_at(level_, period);
        const u64 bits = mix_bits(seed_ += 2);
        place_ = static_cast<u32>(bits) % size;
        stride_ = static_cast<u32>(bits >> 32) % size;
        while (std::gcd(stride_, size) != 1) ++stride_;
        batches_left_ = size < period ? batches_to_double : size;
    }

    u32 level_;
    u32 place_; // of the drawn call in its batch
    u32 stride_;
    u32 batches_left_;
    u32 seed_;
};

/// What a guard's `target` is while it passes a call over.
inline std::uintptr_t mark_of(thread_log& log) noexcept {
    return address_of(&log.passing_over) + 1;
}

/// Whether a guard that is being made is inside a call that is passed over.
///
/// longjmp or a switch of fibers can leave the mark of such a call behind, which would silence the
/// thread. Most show by their place on the stack. For the rest, a mark counts how often it has been
/// met, in bits that an address leaves free, and now and then its guard is looked at.
inline bool is_passed_over(thread_log& log, u64 guard, std::uintptr_t stack_pointer) noexcept {
    constexpr u64 one_meeting = u64{1} << 48;
    constexpr u64 meetings = 255 * one_meeting;
    if (log.passing_over == 0) return false;
    const u64 marked = log.passing_over & ~meetings;
    if (marked == guard || (marked < stack_pointer && !is_on_fake_stack(marked))) {
        log.passing_over = 0;
    } else if ((log.passing_over & meetings) != meetings) {
        log.passing_over += one_meeting;
    } else {
        const std::uintptr_t target = mark_of(log);
        u32 first_word = 0;
        std::memcpy(&first_word, &target, sizeof first_word);
        log.passing_over = word_is(marked, first_word) ? marked : 0;
        if (log.passing_over == 0) atomic_add(the_runtime.marks_left_behind, 1);
    }
    return log.passing_over != 0;
}

/// Whether a call is inside the measured call of its own site. All such calls are measured, since a
/// draw at each level of a recursion would almost never reach the deep ones.
inline bool is_inside_measured_call(thread_log& log, const pmc_detail_countdown& countdown,
                                    u64 guard, std::uintptr_t frame) noexcept {
    if (log.measuring != address_of(&countdown)) return false;
    if (frame <= countdown.measured_frame && guard != countdown.measured_guard) return true;
    log.measuring = 0; // that call was left behind
    return false;
}

/// Decides on a call that has found its countdown at 0. Returns the name to measure it under, or
/// passes it over and returns null. `names` are those of its site.
inline const scope_name* draw_call(thread_log& log, const scope_name* names, u32 period,
                                   pmc_detail_every_guard& guard, std::uintptr_t frame,
                                   pmc_detail_countdown& countdown) noexcept {
    const bool is_inside_other = is_passed_over(log, address_of(&guard), log.busy);
    guard.cell = &guard.outer;
    // A coroutine would take its mark to other code, and other threads.
    if (period == 1 || names->is_in_coroutine) return is_inside_other ? nullptr : names;
    if (log.known_to == 0) log.known_to = ask_thread_id();
    countdown.mark = mark_of(log);

    const bool is_inside_own = is_inside_measured_call(log, countdown, address_of(&guard), frame);
    if (is_inside_own) countdown.is_recursive = 1;
    // Two draws would meet once in the product of their periods. So a site that has been inside
    // another asks about every call, and draws afresh within each call that the other measures.
    const bool is_nested = is_inside_other ? countdown.is_recursive == 0 || countdown.is_nested != 0
                                           : log.measuring != 0 && !is_inside_own;
    if (is_nested) countdown.is_nested = 1;
    call_draw::words& saved = countdown.draws[is_nested ? 1 : 0];
    if (is_nested && std::exchange(countdown.outer_call, log.outer_calls) != log.outer_calls)
        std::memset(saved, 0, sizeof saved);

    // Every call takes its turn in the draw, so that what was drawn never changes what is drawn
    // next.
    call_draw draw{saved};
    const bool is_drawn = draw.gap == 0;
    const u32 level = is_drawn ? draw.advance(period) : 0;
    if (!is_drawn) --draw.gap;
    if (!is_drawn && !is_inside_own && countdown.is_nested == 0)
        countdown.left = std::exchange(draw.gap, 0);
    draw.save(saved);

    if (is_inside_other || !(is_drawn || is_inside_own)) {
        guard.target = reinterpret_cast<void*>(mark_of(log));
        guard.outer = std::exchange(log.passing_over, address_of(&guard));
        return nullptr;
    }
    if (is_inside_own) return names + 1;
    if (log.measuring == 0) ++log.outer_calls;
    guard.cell = &log.measuring;
    guard.outer = std::exchange(log.measuring, address_of(&countdown));
    countdown.measured_guard = address_of(&guard);
    countdown.measured_frame = frame;
    return names + 1 + level;
}

PMC_DETAIL_END
