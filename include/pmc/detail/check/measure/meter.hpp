// Adds up a thread's counts over several intervals.
#pragma once

#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/os/process_memory.hpp>
#include <pmc/detail/scopes/thread/observation.hpp>

#include <algorithm>
#include <vector>

PMC_DETAIL_BEGIN

/// While it lives, pmc's work shows neither in the scopes around it nor in errno.
struct uncounted_work {
    PMC_DETAIL_INLINE uncounted_work() noexcept {} // NOLINT(modernize-use-equals-default)
    errno_guard keep_errno;
    own_work uncharged;
};

/// Maps the code around `code` and the stack ahead, whose page faults would otherwise depend on
/// address randomisation.
inline void prepare_for_faults(const event_list& list, std::uintptr_t code) noexcept {
    for (const event& counted : list.events) {
        if (!counts_faults(counted)) continue;
        touch_code_around(code);
        return touch_stack_ahead();
    }
}

/// What an empty interval costs, for each event.
using cost_list = std::vector<u64>;

inline count without_cost(const count& gross, u64 cost) {
    if (!gross.value()) return gross;
    count_data data = data_of(gross);
    if (data.quality == quality::scaled) cost = multiply_divide(cost, data.running, data.enabled);
    data.raw = saturating_subtract(data.raw, cost);
    return count{std::move(data)};
}

/// The least exact count of each event over several trials, or 0 if it never had one.
template <class Trial>
cost_list least_cost(int trials, const Trial& trial) {
    cost_list least;
    for (; trials > 0; --trials) {
        const std::vector<count> found = trial();
        if (least.empty()) least.assign(found.size(), largest_u64);
        for (size_t at = 0; at < found.size(); ++at)
            if (found[at].quality() == quality::exact)
                least[at] = std::min(least[at], found[at].raw());
    }
    std::replace(least.begin(), least.end(), largest_u64, u64{0});
    return least;
}

/// start() and stop() allocate nothing, and add a fixed number of instructions to each interval.
class meter {
public:
    meter(event_list events, const open_options& options)
        : set_(std::move(events), with_borrowing(options)), size_(list()->events.size()),
          started_(size_), stopped_(size_), sums_(size_) {
        start(); // takes the page faults of this code
        stop();
        clear();
    }

    PMC_DETAIL_NOINLINE void start() noexcept { set_.read(started_.data()); }

    PMC_DETAIL_NOINLINE void stop() noexcept {
        set_.read(stopped_.data());
        for (size_t at = 0; at < size_; ++at) add(sums_[at], stopped_[at], started_[at]);
        ++intervals_;
    }

    /// Whether a second group of these events would run beside all that are open.
    [[nodiscard]] bool leaves_room_for(const event_selection& events) const noexcept {
        const counter_bank& bank = set_.reader().bank;
        for (size_t at = 0; at < bank.group_count(); ++at)
            if (bank.group_at(at).is_borrowed()) return false;
        if (stays_beside_others(*list(), events)) return true;
        // Enabling brings back any group that a try has pushed off the PMU.
        for (size_t at = 0; at < bank.group_count(); ++at) {
            bank.group_at(at).control(abi::request::disable);
            bank.group_at(at).control(abi::request::enable);
        }
        return false;
    }

    /// The running totals, whether or not an interval is open.
    void read_by_syscall(point* out) const noexcept { set_.reader().read_by_syscall(out); }

    void clear() noexcept {
        for (point& sum : sums_) sum = {};
        intervals_ = 0;
    }

    [[nodiscard]] bool counts_in_software() const noexcept {
        return set_.reader().bank.counts_in_software();
    }
    [[nodiscard]] u64 intervals() const noexcept { return intervals_; }
    [[nodiscard]] const std::shared_ptr<const event_list>& list() const noexcept {
        return set_.list();
    }

    [[nodiscard]] std::vector<count> totals() const {
        std::vector<count> values(size_);
        for (size_t at = 0; at < size_; ++at) {
            const point zero{0, 0, {}, sums_[at].status};
            count_data data = data_of(explained_count(sums_[at], zero, list()->events[at], {}));
            data.never_moved =
                stopped_[at].as_end == 0 && list()->events[at].kind == event_kind::hardware;
            values[at] = count{std::move(data)};
        }
        return values;
    }

private:
    static open_options with_borrowing(open_options options) noexcept {
        options.may_borrow = !options.in_software;
        return options;
    }

    static void add(point& sum, const point& later, const point& earlier) noexcept {
        const u64 running = at_least_zero(later.times.running - earlier.times.running);
        sum.as_end += at_least_zero(later.as_end - earlier.as_start);
        sum.times.running += running;
        sum.times.gap += at_least_zero(later.times.gap - earlier.times.gap);
        sum.status.on_some_cores = later.status.on_some_cores;
        if (sum.status.error == 0)
            sum.status.error = later.status.error != 0 ? later.status.error : earlier.status.error;
        if (sum.status.source != source::read) sum.status.source = later.status.source;
    }

    open_set set_;
    size_t size_;
    std::vector<point> started_;
    std::vector<point> stopped_;
    std::vector<point> sums_;
    u64 intervals_ = 0;
};

PMC_DETAIL_END
