// A scope's name as the log and the call tree refer to it.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/scopes/tree/arena.hpp>
#include <pmc/detail/scopes/tree/columns.hpp>
#include <pmc/detail/snapshot/buckets.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

enum class name_kind : u8 {
    scope,
    task,     // its path is a root
    own_work, // pmc's own, and charged to nobody
    root,
    // These two stand for all the paths beyond a limit.
    over_path_limit,
    over_depth_limit,
};

struct alignas(8) scope_name {
    u64 hash = 0; // equal for equal text of one kind
    std::string_view text;
    name_kind kind = name_kind::scope;
    bool is_permanent = true; // if not, it goes with the call tree that holds it
    cost inner_cost = cost::inner;
    bool is_in_coroutine = false; // the guard lives in a coroutine's frame
    u64 function = 0;             // a hash of the signature of the function that it is in
    u64 method = 0;               // for PMC_FUNCTION, a hash of the qualified name
};

/// A name that is given at run time.
inline scope_name name_from_text(std::string_view text, name_kind kind) noexcept {
    return {hash_text(text) + static_cast<u64>(kind), text, kind, false,
            kind == name_kind::task ? cost::stretch_inner : cost::named_inner};
}

inline scope_name name_from_literal(std::string_view text) noexcept {
    return {hash_text(text), text};
}

inline constexpr scope_name own_work_name{1, {}, name_kind::own_work};
inline constexpr scope_name root_name{2, {}, name_kind::root};
inline constexpr scope_name over_path_limit_name{3, {}, name_kind::over_path_limit};
inline constexpr scope_name unkept_name{
    3, {}, name_kind::over_path_limit, false, cost::named_inner};
inline constexpr scope_name over_depth_limit_name{4, {}, name_kind::over_depth_limit};

// The running statistics of one column on one path.

/// The part of a histogram that has been needed so far. Its counts follow it.
struct alignas(8) bucket_window {
    u32 first;
    u32 size;

    u64* counts() noexcept { return reinterpret_cast<u64*>(this + 1); }
    [[nodiscard]] bool holds(size_t bucket) const noexcept { return bucket - first < size; }
};

/// Stands for a histogram that has lost a value for lack of memory, and so is not reported.
inline bucket_window lost_window{};

struct column_stats {
    u64 total = 0;
    u64 children = 0; // the part of `total` that was spent in scopes inside
    u64 min = u64{1} << 63;
    u64 span = 0;                   // max less min; all of that range is in the window
    std::uintptr_t bucket_zero = 0; // where it would be, were it in the window
    bucket_window* window = nullptr;
    u64 hidden = 0; // pmc's irregular work, directly inside this path

    /// Whether a value lies from min to max.
    [[nodiscard]] bool covers(u64 value) const noexcept { return value - min <= span; }

    /// Takes a value into the range from min to max, unless the window has no bucket for it.
    PMC_DETAIL_INLINE bool admit(u64 value) noexcept {
        if (!PMC_DETAIL_UNLIKELY(!covers(value))) return true;
        if (window == nullptr || !window->holds(bucket_of(value))) return false;
        const u64 max = std::max(min + span, value);
        min = std::min(min, value);
        span = max - min;
        return true;
    }

    /// The same, with a wider window if need be. False if the distribution is lost.
    bool extend(u64 value, arena& memory) noexcept {
        return admit(value) || grow_window(value, memory);
    }

    /// Adds one call's value to the distribution.
    void count(u64 value, arena& memory) noexcept {
        if (extend(value, memory)) ++bucket(bucket_of(value));
    }

    [[nodiscard]] u64& bucket(size_t index) const noexcept {
        return *reinterpret_cast<u64*>(bucket_zero + index * sizeof(u64));
    }

    void lose_distribution() noexcept {
        min = u64{1} << 63;
        span = 0;
        store_release(window, &lost_window);
    }

private:
    /// It grows sixfold, since the windows that are left behind are not used again.
    PMC_DETAIL_NOINLINE bool grow_window(u64 value, arena& memory) noexcept {
        if (window == &lost_window) return false;
        const u64 least = window == nullptr ? value : min;
        const size_t lowest = bucket_of(std::min(least, value));
        const size_t needed = bucket_of(std::max(least + span, value)) + 1 - lowest;
        size_t size = window == nullptr ? 4 : 6 * size_t{window->size};
        while (size < needed) size *= 6;
        size = std::min(size, bucket_limit);
        const size_t first =
            std::min(lowest - std::min(lowest, (size - needed) / 2), bucket_limit - size);

        void* room = memory.allocate(sizeof(bucket_window) + size * sizeof(u64));
        if (room == nullptr) {
            lose_distribution();
            return false;
        }
        auto* wider = new (room) bucket_window{static_cast<u32>(first), static_cast<u32>(size)};
        if (window != nullptr)
            std::copy(&bucket(bucket_of(min)), &bucket(bucket_of(min + span)) + 1,
                      wider->counts() + (bucket_of(min) - first));
        min = least;
        bucket_zero = reinterpret_cast<std::uintptr_t>(wider->counts()) - first * sizeof(u64);
        store_release(window, wider);
        return admit(value);
    }
};

PMC_DETAIL_END
