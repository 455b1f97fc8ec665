// Events chosen at run time.
#pragma once

#include <pmc/detail/counters/count_metrics.hpp>
#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/events/parse.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// What a reading needs of its set, and may keep after the set has gone.
struct set_description {
    std::shared_ptr<const event_list> list;
    pmc::target target;
    /// Finding a reason takes system calls, so those known at the start are worked out once.
    std::vector<int> errors;
    std::vector<shared_reason> reasons;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// An event_set's counters at one moment. Subtract an earlier one to get counts.
class reading {
public:
    reading() noexcept {} // NOLINT(modernize-use-equals-default): must not zero the points

    [[nodiscard]] counts operator-(const reading& earlier) const {
        using namespace detail;
        if (!set_) return {};
        const std::vector<event>& events = set_->list->events;
        bool related = set_ == earlier.set_;
        for (size_t at = 0; at < events.size() && related; ++at)
            if (events[at].kind == event_kind::wall_clock)
                related = !is_reversed(points()[at], earlier.points()[at], false);

        counts_data result{set_->list, std::vector<count>(events.size())};
        for (size_t at = 0; at < events.size(); ++at)
            result.values[at] = related ? count_of(at, earlier)
                                        : unavailable_count(share_reason(unrelated_readings));
        return counts{std::move(result)};
    }

private:
    friend class event_set;
    static constexpr std::size_t inline_points = 16;

    /// Plain bytes, since only the first few are ever set.
    struct point_storage {
        alignas(detail::point) unsigned char bytes[inline_points * sizeof(detail::point)];
    };

    [[nodiscard]] const detail::point* points() const noexcept {
        return many_.empty() ? reinterpret_cast<const detail::point*>(few_.bytes) : many_.data();
    }

    [[nodiscard]] count count_of(std::size_t at, const reading& earlier) const {
        const int error = points()[at].status.error;
        if (error != 0 && error == set_->errors[at])
            return detail::unavailable_count(set_->reasons[at]);
        return detail::explained_count(points()[at], earlier.points()[at], set_->list->events[at],
                                       set_->target);
    }

    std::shared_ptr<const detail::set_description> set_;
    std::vector<detail::point> many_;
    point_storage few_;
};

/// Counts from its construction on. One event that cannot be counted leaves the rest counting.
class event_set {
public:
    /// `events` is what `perf stat -e` takes, and may name metrics.
    explicit event_set(std::string_view events, target whom = {})
        : event_set(detail::parse_events(events), detail::open_options{whom}) {}

    event_set(detail::event_list events, const detail::open_options& options)
        : open_(std::make_unique<detail::open_set>(std::move(events), options)) {
        auto set = std::make_shared<detail::set_description>();
        set->list = open_->list();
        set->target = options.target;
        for (const detail::event& counted : set->list->events) {
            const int error = open_->reader().bank.error_of(set->errors.size());
            set->errors.push_back(error);
            set->reasons.push_back(error == 0 ? nullptr
                                              : detail::share_reason(detail::explain_refusal(
                                                    counted, error, options.target)));
        }
        set_ = std::move(set);
        (void)read();
    }

    /// Any thread may read. The one that made the set needs no system call where the machine
    /// allows.
    [[nodiscard]] PMC_DETAIL_NOINLINE reading read() const {
        reading now;
        if (!open_) return now; // moved from
        now.set_ = set_;
        if (set_->errors.size() > reading::inline_points) now.many_.resize(set_->errors.size());
        open_->read(const_cast<detail::point*>(now.points()));
        return now;
    }

private:
    std::unique_ptr<detail::open_set> open_;
    std::shared_ptr<const detail::set_description> set_;
};

PMC_DETAIL_API_END
