// Events that are chosen at run time. Programs get these from <pmc/group.hpp> or <pmc/pmc.hpp>.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/counters/point_data.hpp>
#include <pmc/target.hpp>

PMC_DETAIL_BEGIN
class open_set;
struct set_description;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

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

/// Counts from its construction on. One event that cannot be counted leaves the rest counting.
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

PMC_DETAIL_API_END
