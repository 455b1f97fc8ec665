// Counting without scopes: pmc::group, pmc::event_set and pmc::diagnose(). See docs/counters.md.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/counters/point.hpp>
#include <pmc/event_tags.hpp>
#include <pmc/target.hpp>

PMC_DETAIL_API_BEGIN
namespace exported {

PMC_DETAIL_API group_handle* open_fixed_set(const generic_code* codes, std::size_t size);
PMC_DETAIL_API void close_fixed_set(group_handle* handle) noexcept;
PMC_DETAIL_API void subtract_readings(const point* later, const point* earlier, std::size_t size,
                                      interval* out) noexcept;
PMC_DETAIL_API count count_of_interval(const interval& found, const generic_code& code);

struct fixed_set_closer {
    void operator()(group_handle* handle) const noexcept { close_fixed_set(handle); }
};

} // namespace exported
PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

class open_set;
struct set_description;

/// Compiled into its user's code: a count that the user pages served throughout is one subtraction.
template <size_t Size>
class group_difference {
public:
    PMC_DETAIL_INLINE group_difference(const point* later, const point* earlier) noexcept {
        u64 signs = 0;
        for (size_t at = 0; at < Size; ++at)
            signs |= raw_[at] = later[at].as_end - earlier[at].as_start;
        is_plain_ = (later->status.group & all_by_page) != 0 &&
                    later->status.group == earlier->status.group &&
                    later->times.gap == earlier->times.gap && !is_negative(signs);
        if (PMC_DETAIL_UNLIKELY(!is_plain_))
            exported::subtract_readings(later, earlier, Size, intervals_);
    }

    [[nodiscard]] PMC_DETAIL_INLINE count count_at(size_t at, const generic_code& code) const {
        if (PMC_DETAIL_UNLIKELY(!is_plain_)) {
            // Moved from a local: a count that a call has built in place must stay in memory.
            count found = exported::count_of_interval(intervals_[at], code);
            return count{std::move(found)};
        }
        return count{{raw_[at], 0, 0, quality::exact, source::user_page, nullptr}};
    }

private:
    u64 raw_[Size];
    bool is_plain_; // exact, and from the user pages
    exported::interval intervals_[Size];
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// Events that are chosen at compile time, such as group<instructions, cycles>. It has the
/// cheapest read that pmc offers.
///
/// It counts the calling thread from its construction on. One event that cannot be counted leaves
/// the rest counting. A group that was moved from must not be read.
template <class... Events>
class group {
    static constexpr std::size_t size = sizeof...(Events);
    static_assert(size >= 1 && size <= detail::max_events, "a group has from 1 to 64 events");

    static constexpr std::size_t position_of(detail::generic_code code) noexcept {
        const detail::generic_code codes[] = {Events::code...};
        std::size_t at = 0;
        while (at < size && (codes[at].type != code.type || codes[at].config != code.config)) ++at;
        return at;
    }

public:
    class reading;

    /// The difference of two readings.
    class counts {
    public:
        /// The count of one of the group's events: get<pmc::cycles>().
        template <class Event>
        [[nodiscard]] PMC_DETAIL_INLINE count get() const {
            constexpr std::size_t at = position_of(Event::code);
            static_assert(at < size, "this event is not in the group");
            return difference_.count_at(at, Event::code);
        }

    private:
        friend class reading;
        PMC_DETAIL_INLINE counts(const reading& later, const reading& earlier) noexcept
            : difference_(later.points_, earlier.points_) {}
        detail::group_difference<size> difference_;
    };

    /// The counters at one moment. It can be copied, and may outlive its group.
    class reading {
    public:
        reading() noexcept : points_() {}

        /// The counts since an earlier reading of the same group.
        [[nodiscard]] PMC_DETAIL_INLINE counts operator-(const reading& earlier) const noexcept {
            return {*this, earlier};
        }

    private:
        friend class group;
        friend class counts;
        PMC_DETAIL_INLINE explicit reading(exported::group_handle& handle) noexcept {
            handle.read(handle, points_, points_);
        }
        exported::point points_[size];
    };

    group() {
        const detail::generic_code codes[] = {Events::code...};
        handle_.reset(exported::open_fixed_set(codes, size));
        (void)read();
    }

    /// Any thread may read. The one that made the group needs no system call where the machine
    /// allows.
    [[nodiscard]] PMC_DETAIL_INLINE reading read() const noexcept { return reading{*handle_}; }

private:
    std::unique_ptr<exported::group_handle, exported::fixed_set_closer> handle_;
};

/// An event_set's counters at one moment. It can be copied, and may outlive its set.
class reading {
public:
    reading() noexcept {} // NOLINT(modernize-use-equals-default): must not zero the points

    /// The counts since an earlier reading of the same set.
    [[nodiscard]] PMC_DETAIL_API counts operator-(const reading& earlier) const;

private:
    friend class event_set;
    static constexpr std::size_t inline_points = 16;

    [[nodiscard]] const exported::point* points() const noexcept {
        return many_.empty() ? reinterpret_cast<const exported::point*>(few_) : many_.data();
    }

    std::shared_ptr<const detail::set_description> set_;
    std::vector<exported::point> many_;
    // Bytes, which may be copied though only the first few are ever set.
    alignas(exported::point) unsigned char few_[inline_points * sizeof(exported::point)];
};

/// Events that are chosen at run time. It counts from its construction on. One event that cannot be
/// counted leaves the rest counting.
class event_set {
public:
    /// `events` is what `perf stat -e` takes, and may name metrics.
    PMC_DETAIL_API explicit event_set(std::string_view events, target whom = {});
    event_set(event_set&&) noexcept = default;
    event_set& operator=(event_set&&) noexcept = default;
    ~event_set() = default;

    /// Any thread may read. The one that made the set needs no system call where the machine
    /// allows.
    [[nodiscard]] PMC_DETAIL_API reading read() const;

private:
    std::shared_ptr<detail::open_set> open_; // never shared, but may point to an incomplete type
    std::shared_ptr<const detail::set_description> set_;
};

/// Text for people: the PMU, permissions, the source of each default event, and a remedy for each
/// gap. It opens events and runs a short load, so call it outside what you measure.
[[nodiscard]] PMC_DETAIL_API std::string diagnose();

/// perf's generic names, then each event in sysfs as pmu/name/. Whether this machine can count one
/// shows on opening it.
[[nodiscard]] PMC_DETAIL_API std::vector<std::string> event_names();

/// How many hardware events of any kind this thread can count together now, without the counters
/// that are fixed to one event or pinned by others. Empty if no hardware event can be opened.
[[nodiscard]] PMC_DETAIL_API std::optional<std::size_t> usable_counters();

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/counters/group.inl>
#endif
