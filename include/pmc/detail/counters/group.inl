// The bodies for <pmc/group.hpp>.
#pragma once

#include <pmc/detail/counters/diagnosis.hpp>
#include <pmc/detail/counters/fixed_set.hpp>
#include <pmc/group.hpp>

PMC_DETAIL_BEGIN

/// One event's point in a group's reading, which may hold its times and status only once.
inline point point_of(const point* reading, size_t at) noexcept {
    if ((reading->status.group & all_by_page) == 0) return reading[at];
    return {reading[at].as_end, reading[at].as_start, reading->times, reading->status};
}

/// What a reading needs of its set, and may keep after the set has gone.
struct set_description {
    std::shared_ptr<const event_list> list;
    pmc::target target;
    /// Finding a reason takes system calls, so those known at the start are worked out once.
    std::vector<int> errors;
    std::vector<shared_reason> reasons;

    set_description(const open_set& set, pmc::target whom) : list(set.list()), target(whom) {
        for (const event& counted : list->events) {
            const int error = set.reader().bank.error_of(errors.size());
            errors.push_back(error);
            reasons.push_back(error == 0 ? nullptr
                                         : share_reason(explain_refusal(counted, error, whom)));
        }
    }

    [[nodiscard]] bool are_in_order(const point* later, const point* earlier) const noexcept {
        for (size_t at = 0; at < errors.size(); ++at)
            if (list->events[at].kind == event_kind::wall_clock)
                return !is_reversed(later[at], earlier[at]);
        return true;
    }

    [[nodiscard]] count count_of(size_t at, const interval& found) const {
        if (found.error != 0 && found.error == errors[at]) return unavailable_count(reasons[at]);
        return explained_count(found, list->events[at], target);
    }
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN
namespace exported {

group_handle* open_fixed_set(const generic_code* codes, std::size_t size) {
    return new detail::fixed_set{codes, size};
}

void close_fixed_set(group_handle* handle) noexcept {
    delete static_cast<detail::fixed_set*>(handle);
}

void subtract_readings(const point* later, const point* earlier, std::size_t size,
                       interval* out) noexcept {
    using namespace detail;
    const bool related =
        later->status.group != 0 && (later->status.group ^ earlier->status.group) <= all_by_page;
    for (size_t at = 0; at < size; ++at) {
        const point end = point_of(later, at);
        const point start = point_of(earlier, at);
        out[at] = related && !is_reversed(end, start) ? interval_between(end, start)
                                                      : failed_interval(unrelated_readings);
    }
}

count count_of_interval(const interval& found, const generic_code& code) {
    using namespace detail;
    if (found.error == 0) return count_of(found, nullptr);
    return explained_count(found, list_of_generic(&code, 1).events.front(), {});
}

} // namespace exported

counts reading::operator-(const reading& earlier) const {
    if (!set_) return {};
    const bool related = set_ == earlier.set_ && set_->are_in_order(points(), earlier.points());
    detail::counts_data result{set_->list, std::vector<count>(set_->errors.size())};
    for (std::size_t at = 0; at < result.values.size(); ++at)
        result.values[at] = set_->count_of(
            at, related ? detail::interval_between(points()[at], earlier.points()[at])
                        : detail::failed_interval(detail::unrelated_readings));
    return counts{std::move(result)};
}

event_set::event_set(std::string_view events, target whom)
    : open_(detail::make_hidden_shared<detail::open_set>(detail::parse_events(events),
                                                         detail::open_options{whom})),
      set_(detail::make_hidden_shared<detail::set_description>(*open_, whom)) {
    (void)read();
}

reading event_set::read() const {
    reading now;
    if (!open_) return now; // moved from
    now.set_ = set_;
    if (set_->errors.size() > reading::inline_points) now.many_.resize(set_->errors.size());
    open_->read(const_cast<detail::point*>(now.points()));
    return now;
}

std::string diagnose() {
    const detail::errno_guard keep_errno;
    return detail::diagnosis{}.write();
}

std::vector<std::string> event_names() { return detail::list_event_names(); }

std::optional<std::size_t> usable_counters() { return detail::find_usable_counters(); }

PMC_DETAIL_API_END
