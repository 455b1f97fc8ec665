// One event at one moment, as a reading holds it.
#pragma once

#include <pmc/counts.hpp>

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

/// The base of detail::fixed_set, through which a pmc::group reads with one indirect call.
struct group_handle {
    /// Callers pass the same array as `out` and as `ends`.
    void (*read)(group_handle& self, point* out, point* ends) noexcept;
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

PMC_DETAIL_END
