// Lets a snapshot read what a thread is recording, without ever making that thread wait.
#pragma once

#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/os/threads.hpp>

#include <optional>

PMC_DETAIL_BEGIN

/// Copies whole words that another thread may be writing. An update_sequence then tells whether
/// the copy is good, which ThreadSanitizer cannot know.
__attribute__((no_sanitize("thread"), noinline)) inline void copy_racing(void* to, const void* from,
                                                                         size_t bytes) noexcept {
    using word __attribute__((may_alias)) = std::uintptr_t;
    for (size_t at = 0; at < bytes / sizeof(word); ++at)
        static_cast<word*>(to)[at] = static_cast<const volatile word*>(from)[at];
}

template <class Value>
Value load_racing(const Value& from) noexcept {
    Value copy;
    copy_racing(&copy, &from,
                sizeof(Value)); // NOLINT(bugprone-sizeof-expression): may be a pointer
    return copy;
}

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

PMC_DETAIL_END
