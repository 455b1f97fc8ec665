// One event at one moment, as a reading holds it, and the part of pmc::group that is compiled into
// its user's code: one indirect call for a read, and a subtraction for a count that the user pages
// served throughout.
#pragma once

#include <pmc/count.hpp>
#include <pmc/detail/events/generic_code.hpp>

// These have no initialisers, which would add to every read.
PMC_DETAIL_API_BEGIN
namespace exported {

struct group_times {
    std::uint64_t running;
    std::uint64_t gap; // enabled less running
};

struct point_status {
    std::uint16_t error; // why there is no value; see explain_refusal()
    pmc::source source;
    bool on_some_cores : 1; // the running time is that on the core types which have the event
    bool is_time : 1;
    /// Set only in the first point of a pmc::group's reading: an even number other than 0 that
    /// tells one group from another, plus all_by_page if that holds.
    std::uint32_t group;
};

/// After a context switch, a read has slow work to do. It then reads the counter both before and
/// after that work, so that the work is in neither the interval that ends here nor the next.
struct point {
    std::uint64_t as_end;
    std::uint64_t as_start;
    group_times times;
    point_status status;
};

/// The difference of one event's points, with the reason for a missing value still to be found.
struct interval {
    std::uint64_t raw;
    std::uint64_t enabled;
    std::uint64_t running;
    pmc::quality quality;
    pmc::source source;
    std::uint16_t error;
};

/// The base of detail::fixed_set.
struct group_handle {
    /// Callers pass the same array as `out` and as `ends`.
    void (*read)(group_handle& self, point* out, point* ends) noexcept;
};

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

using exported::group_times;
using exported::interval;
using exported::point;
using exported::point_status;

/// The user pages served every event of a group. Its other points then have only their counts.
inline constexpr u32 all_by_page = 1;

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
