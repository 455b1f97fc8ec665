// Events chosen at compile time. A read is straight-line code where the user pages serve them all.
#pragma once

#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/events/generic_list.hpp>
#include <pmc/event_tags.hpp>

PMC_DETAIL_BEGIN

template <size_t Size>
struct group_points {
    point points[Size];
    /// The set's address. With `all_by_page` added, the points have no status, and only the first
    /// has the times.
    std::uintptr_t origin;

    static constexpr std::uintptr_t all_by_page = 1;

    [[nodiscard]] point at(size_t index) const noexcept {
        if ((origin & all_by_page) == 0) return points[index];
        return {points[index].as_end,
                points[index].as_start,
                points[0].times,
                {0, source::user_page, false}};
    }

    [[nodiscard]] bool has_origin_of(const group_points& other) const noexcept {
        return origin != 0 && (origin | all_by_page) == (other.origin | all_by_page);
    }
};

template <size_t Size>
class fixed_set {
public:
    explicit fixed_set(const generic_code* codes)
        : set_(list_of_generic(codes, Size), {}), clock_(set_.reader().bank.clock()) {
        const group_reader* group = set_.reader().bank.group_of(0);
        if (group == nullptr || !group->is_mapped() || group->size() != Size) return;
        for (size_t at = 0; at < Size; ++at)
            if (group->column(at) != at) return;
        for (size_t at = 0; at < Size; ++at) {
            pages_[at] = group->pages()[at];
            unused_[at] = group->unused()[at];
        }
        owner_.claim();
    }

    /// Each count's `as_end` goes to `ends`, which is `out` but for the second pass of catch_up().
    PMC_DETAIL_NOINLINE void read(group_points<Size>& out, point* ends) noexcept {
        if (PMC_DETAIL_UNLIKELY(!owner_.is_caller())) return read_any_source(out);
        const abi::user_page* pages[Size]; // in registers, where the fences cannot touch them
        u64 unused[Size];
        for_each_index<Size>(Size, [&](size_t at) PMC_DETAIL_LAMBDA {
            pages[at] = pages_[at];
            unused[at] = unused_[at];
        });
        const auto keep = [&](size_t at, u64 value) PMC_DETAIL_LAMBDA {
            out.points[at].as_start = ends[at].as_end = value;
        };
        const u32 locks = sum_of_locks<Size>(pages, Size);
        u64 ticks = 0;
        if (PMC_DETAIL_UNLIKELY(!read_members<Size>(pages, Size, unused, clock_, ticks, keep)))
            return read_any_source(out);
        // Locks only grow, so if they are still the anchor's, they were throughout.
        if (PMC_DETAIL_UNLIKELY(sum_of_locks<Size>(pages, Size) != anchor_locks_))
            return catch_up(out, ends, locks);
        const group_times base = base_;
        out.points[0].times = {base.running + clock_.nanoseconds(ticks), base.gap};
        out.origin = reinterpret_cast<std::uintptr_t>(this) + out.all_by_page;
    }

private:
    PMC_DETAIL_NOINLINE void read_any_source(group_points<Size>& out) noexcept {
        point all[Size + 1]; // wall-time is always in the list
        set_.read(all);
        out.origin = reinterpret_cast<std::uintptr_t>(this);
        for (size_t at = 0; at < Size; ++at) out.points[at] = all[at];
    }

    // Ends in a tail call, so that the way back to the caller is as long as ever.
    PMC_DETAIL_NOINLINE void catch_up(group_points<Size>& out, const point* ends,
                                      u32 locks) noexcept {
        const bool held = !is_being_written(pages_, Size) && sum_of_locks(pages_, Size) == locks;
        if (!held || ends == scratch_) return read_any_source(out);
        set_.read(scratch_);
        if (scratch_[0].status.source != source::user_page) return read_any_source(out);
        const group_reader& group = *set_.reader().bank.group_of(0);
        anchor_locks_ = group.anchor_locks();
        base_ = group.times_less_clock();
        return read(out, scratch_);
    }

    open_set set_;
    thread_mark owner_; // nobody, unless all events are in one mapped group
    wall_clock clock_;
    const abi::user_page* pages_[Size] = {};
    u64 unused_[Size] = {};
    u64 anchor_locks_ = largest_u64;
    group_times base_{};
    point scratch_[Size + 1] = {};
};

inline count count_of_generic(const point& later, const point& earlier, generic_code code,
                              bool same_origin) {
    const bool is_time = code.type == abi::type_software && code.config <= abi::software_task_clock;
    if (!same_origin || is_reversed(later, earlier, is_time))
        return unavailable_count(share_reason(unrelated_readings));
    int error = 0;
    count result = count_between(later, earlier, error);
    if (error == 0) return result;
    return explained_count(later, earlier, list_of_generic(&code, 1).events.front(), {});
}

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// Counts the calling thread from its construction on. One event that cannot be counted leaves
/// the rest counting. A group that was moved from must not be read.
template <class... Events>
class group {
    static constexpr std::size_t size = sizeof...(Events);
    static_assert(size >= 1 && size <= detail::max_events, "a group has from 1 to 64 events");
    static constexpr detail::generic_code codes[size] = {Events::code...};

    static constexpr std::size_t position_of(detail::generic_code code) noexcept {
        std::size_t at = 0;
        while (at < size && (codes[at].type != code.type || codes[at].config != code.config)) ++at;
        return at;
    }

public:
    class reading;

    /// The difference of two readings.
    class counts {
    public:
        template <class Event>
        [[nodiscard]] count get() const {
            constexpr std::size_t at = position_of(Event::code);
            static_assert(at < size, "this event is not in the group");
            return detail::count_of_generic(later_.at(at), earlier_.at(at), Event::code,
                                            later_.has_origin_of(earlier_));
        }

    private:
        friend class reading;
        counts(const detail::group_points<size>& later,
               const detail::group_points<size>& earlier) noexcept
            : later_(later), earlier_(earlier) {}
        detail::group_points<size> later_;
        detail::group_points<size> earlier_;
    };

    /// The counters at one moment.
    class reading {
    public:
        reading() noexcept : taken_() {}
        [[nodiscard]] counts operator-(const reading& earlier) const noexcept {
            return {taken_, earlier.taken_};
        }

    private:
        friend class group;
        PMC_DETAIL_INLINE explicit reading(detail::fixed_set<size>& set) noexcept {
            set.read(taken_, taken_.points);
        }
        detail::group_points<size> taken_;
    };

    group() : set_(std::make_unique<detail::fixed_set<size>>(codes)) { (void)read(); }

    /// Any thread may read. The one that made the group needs no system call where the machine
    /// allows.
    [[nodiscard]] PMC_DETAIL_INLINE reading read() const noexcept { return reading{*set_}; }

private:
    std::unique_ptr<detail::fixed_set<size>> set_;
};

PMC_DETAIL_API_END
