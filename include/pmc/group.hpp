// Counting without scopes: pmc::group, pmc::event_set and pmc::diagnose(). See docs/counters.md.
#pragma once

#include <pmc/detail/counters/group_handle.hpp>
#include <pmc/diagnose.hpp>
#include <pmc/event_set.hpp>
#include <pmc/event_tags.hpp>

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

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/counters/group.inl>
#endif
