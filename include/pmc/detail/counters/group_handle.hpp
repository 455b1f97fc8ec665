// The part of pmc::group that is compiled into its user's code: one indirect call for a read, and
// a subtraction for a count that the user pages served throughout.
#pragma once

#include <pmc/count.hpp>
#include <pmc/detail/counters/point_data.hpp>
#include <pmc/detail/events/generic_code.hpp>

PMC_DETAIL_API_BEGIN
namespace exported {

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
