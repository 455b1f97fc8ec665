// One path of a call tree: its name, and the running statistics of its calls.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/scopes/tree/columns.hpp>
#include <pmc/detail/scopes/tree/slow_calls.hpp>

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

/// As the log and the call tree refer to it.
struct alignas(8) scope_name {
    u64 hash = 0; // equal for equal text of one kind
    std::string_view text;
    name_kind kind = name_kind::scope;
    bool is_permanent = true; // if not, it goes with the call tree that holds it
    cost inner_cost = cost::inner;
    bool is_in_coroutine = false; // the guard lives in a coroutine's frame
    u32 weight = 0;               // for PMC_SCOPE_EVERY, the calls that this one stands for
    u64 function = 0;             // a hash of the signature of the function that it is in
    /// For PMC_FUNCTION, its name where another function has the same `text`. Both have one hash.
    const scope_name* qualified = nullptr;
};

/// A site's weighted names follow its plain one, in one array.
inline const scope_name& unweighted(const scope_name& name) noexcept {
    const scope_name* plain = &name;
    while (plain->weight != 0) --plain;
    return *plain;
}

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

// Beyond the limit of paths, a parent has one more child for the rest.
inline constexpr scope_name other_scopes_name{5, "(other scopes)"};
inline constexpr scope_name other_tasks_name{6, "(other tasks)", name_kind::task, true,
                                             cost::stretch_inner};

/// The part of a histogram that has been needed so far. Its counts follow it.
struct alignas(8) bucket_window {
    u32 first;
    u32 size;

    u64* counts() noexcept { return reinterpret_cast<u64*>(this + 1); }
    [[nodiscard]] bool holds(size_t bucket) const noexcept { return bucket - first < size; }
};

/// Stands for a histogram that has lost a value for lack of memory, and so is not reported.
inline bucket_window lost_window{};

/// What one column counted in each call.
struct histogram {
    u64 min = u64{1} << 63;
    u64 span = 0; // max less min; all of that range is in the window
    bucket_window* window = nullptr;

    [[nodiscard]] bool covers(u64 value) const noexcept { return value - min <= span; }

    [[nodiscard]] u64& bucket(size_t index) const noexcept {
        return window->counts()[index - window->first];
    }

    /// Takes a value into the range from min to max. False if the histogram is lost.
    bool extend(u64 value, arena& memory) noexcept {
        if (window == &lost_window) return false;
        const u64 least = window == nullptr ? value : std::min(min, value);
        const u64 most = window == nullptr ? value : std::max(min + span, value);
        if ((window == nullptr || !window->holds(bucket_of(value))) &&
            !grow_window(bucket_of(least), bucket_of(most), memory)) {
            lose();
            return false;
        }
        min = least;
        span = most - least;
        return true;
    }

    void lose() noexcept {
        min = u64{1} << 63;
        span = 0;
        store_release(window, &lost_window);
    }

private:
    /// It grows sixfold, since the windows that are left behind are not used again.
    bool grow_window(size_t lowest, size_t highest, arena& memory) noexcept {
        const size_t needed = highest + 1 - lowest;
        size_t size = window == nullptr ? 5 : 6 * size_t{window->size};
        while (size < needed) size *= 6;
        size = std::min(size, bucket_limit);
        const size_t first =
            std::min(lowest - std::min(lowest, (size - needed) / 2), bucket_limit - size);

        void* room = memory.allocate(sizeof(bucket_window) + size * sizeof(u64));
        if (room == nullptr) return false;
        auto* wider = new (room) bucket_window{static_cast<u32>(first), static_cast<u32>(size)};
        if (window != nullptr)
            std::copy(&bucket(bucket_of(min)), &bucket(bucket_of(min + span)) + 1,
                      wider->counts() + (bucket_of(min) - first));
        store_release(window, wider);
        return true;
    }
};

/// The statistics of four columns on one path, laid out for the fold's loop.
struct column_block {
    static constexpr u32 no_value = u32{1} << 31;

    // The *usual* values: those that set no record, and so only need adding. See
    // path::find_usual().
    lanes least_usual = {no_value, 0, 0, 0};
    lanes usual_span = {};
    std::uintptr_t bucket_zero[lane_count] = {}; // where it would be, were it in the window

    u64 total[lane_count] = {};
    u64 children[lane_count] = {}; // the part of `total` that was spent in scopes inside
    u64 excluded[lane_count] = {}; // pmc's irregular work, directly inside this path
    u64 before[lane_count] = {};   // `total` when the path was listed; see path::inside
    histogram values[lane_count];
};

/// One column of a row of blocks.
template <class Block>
struct column_stats {
    column_stats(Block* blocks, size_t column) noexcept
        : block(blocks[column / lane_count]), lane(column % lane_count) {}

    [[nodiscard]] auto& total() const noexcept { return block.total[lane]; }
    [[nodiscard]] auto& children() const noexcept { return block.children[lane]; }
    [[nodiscard]] auto& excluded() const noexcept { return block.excluded[lane]; }
    [[nodiscard]] auto& before() const noexcept { return block.before[lane]; }
    [[nodiscard]] auto& values() const noexcept { return block.values[lane]; }

    Block& block;
    size_t lane;
};

/// What some parts of calls have counted. Two numbers for each column follow it.
struct alignas(8) part_sums {
    struct column {
        u64 total;
        u64 children;
    };

    u64 parts;
    path_sums sums;

    static constexpr size_t bytes_for(size_t columns) noexcept {
        return sizeof(part_sums) + columns * sizeof(column);
    }
    column* columns() noexcept { return reinterpret_cast<column*>(this + 1); }

    /// `times` may stand for a negative number, which takes away counts but no parts.
    void add(part_sums& more, size_t size, u64 times) noexcept {
        sums.add(more.sums, times);
        for (size_t at = 0; at < size; ++at) {
            columns()[at].total += more.columns()[at].total * times;
            columns()[at].children += more.columns()[at].children * times;
        }
    }
};

/// A column_block for each four columns follows it.
struct alignas(column_block) path {
    u64 hash = 0;                           // of all its names
    const scope_name* first_site = nullptr; // its name, if that is a literal
    const scope_name* name = nullptr;
    u64 salt = 0;  // with a name's hash, gives that of a child
    u64 calls = 0; // those that have a total, which leaves out recursive ones
    path_sums sums{};
    u64 recursive_calls = 0;
    slow_list slow{};
    path* parent = nullptr;
    path* next = nullptr; // parents come before their children
    u64 first_used = 0;
    u64* dropped = nullptr; // indexed by drop_cause
    /// What this thread ran of calls that end elsewhere, less what others ran of those that end
    /// here.
    part_sums* moved = nullptr;
    open_summary open{}; // only in a snapshot's copy
    /// A root lists the children that its open call has called. What each has cost in that call is
    /// its total less what it had before, so the fold's loop need not keep it.
    path* inside = nullptr;
    path* next_inside = nullptr;
    u64 calls_before = 0;
    u32 child_paths = 0;
    u32 listed_children = 0;
    u64 spare_bucket = 0;  // for the lanes that hold no hot column
    u32 index = no_parent; // its place in the tree's list
    u32 threads = 0;
    u16 depth = 0;
    bool is_listed = false;
    bool is_newly_listed = false;
    bool is_estimate = false; // some call stood for others

    static constexpr size_t bytes_for(size_t columns) noexcept {
        return sizeof(path) + blocks_for(columns) * sizeof(column_block);
    }
    column_block* blocks() noexcept { return reinterpret_cast<column_block*>(this + 1); }
    [[nodiscard]] const column_block* blocks() const noexcept {
        return reinterpret_cast<const column_block*>(this + 1);
    }
    column_stats<column_block> stats(size_t column) noexcept { return {blocks(), column}; }
    [[nodiscard]] column_stats<const column_block> stats(size_t column) const noexcept {
        return {blocks(), column};
    }
    [[nodiscard]] bool is_reported() const noexcept { return name->kind <= name_kind::task; }

    /// For a root's child.
    void list_in_parent(size_t columns) noexcept {
        is_listed = true;
        next_inside = std::exchange(parent->inside, this);
        ++parent->listed_children;
        calls_before = calls;
        for (size_t at = 0; at < columns; ++at) stats(at).before() = stats(at).total();
    }

    void unlist_children() noexcept {
        for (listed_children = 0; inside != nullptr; inside = inside->next_inside)
            inside->is_listed = false;
    }

    [[nodiscard]] bool knows_usual() const noexcept {
        return blocks()->least_usual[0] != column_block::no_value;
    }

    /// Call when a histogram's range or the threshold of slow calls changes.
    void forget_usual() noexcept {
        blocks()->least_usual[0] = column_block::no_value;
        blocks()->usual_span[0] = 0;
    }

    /// Works out the usual values of the first `hot` columns.
    void find_usual(size_t hot) noexcept {
        constexpr u64 exact_as_float = u64{1} << 24; // the loop finds buckets through floats
        for (size_t at = 0; at < blocks_for(hot) * lane_count; ++at) {
            const auto [block, lane] = stats(at);
            block.bucket_zero[lane] = reinterpret_cast<std::uintptr_t>(&spare_bucket);
            if (at >= hot) continue;
            const histogram& values = block.values[lane];
            const u64 end = std::min({values.min + values.span + 1, exact_as_float,
                                      at == wall_column ? slow.threshold : largest_u64});
            if (end <= values.min) return forget_usual();
            block.least_usual[lane] = static_cast<u32>(values.min);
            block.usual_span[lane] = static_cast<u32>(end - 1 - values.min);
            block.bucket_zero[lane] = reinterpret_cast<std::uintptr_t>(values.window->counts()) -
                                      values.window->first * sizeof(u64);
        }
    }
};

PMC_DETAIL_END
