// Adds what the kernel counted on other threads to the calling thread's counts.
#pragma once

#include <pmc/detail/check/measure/meter.hpp>
#include <pmc/detail/check/measure/other_threads.hpp>

PMC_DETAIL_BEGIN

/// Counters that new threads inherit cannot be mapped, and so would make every reading a system
/// call. The calling thread keeps its meter, and these count beside it: their count less the
/// meter's is that of the other threads. Times and context switches come from the kernel's own
/// accounts, which need no privilege.
class other_thread_counts {
public:
    /// `own` has counted an interval. Without `with_older`, only new threads are counted.
    other_thread_counts(const meter& own, bool with_older) : own_(own) {
        const std::vector<count> trial = own.totals();
        event_list wanted = *own.list();
        event_selection hardware;
        for (size_t at = 0; at < trial.size(); ++at)
            if (wanted.events[at].kind == event_kind::hardware && trial[at].value())
                hardware.add(static_cast<u8>(at));
        has_room_ = hardware.size == 0 || own.leaves_room_for(hardware);
        bool is_needed = false;
        for (size_t at = 0; at < trial.size(); ++at) {
            event& counted = wanted.events[at];
            counted.braces = -1;
            if (!is_per_thread(counted)) continue;
            const bool fits = has_room_ || counted.kind != event_kind::hardware;
            if (trial[at].value() && fits && !is_in_usage(counted, trial[at]))
                is_needed = true;
            else
                counted.kind = event_kind::invalid;
        }
        if (!is_needed) return;
        open_options options;
        options.target = with_older ? target::process(0) : target::thread(0);
        options.inherits = true;
        whole_.emplace(std::move(wanted), options);
        for (reading* each : {&first_, &last_}) {
            each->whole.resize(trial.size());
            each->own.resize(trial.size());
        }
    }

    void begin() noexcept { read(first_); }
    void end() noexcept { read(last_); }

    /// `own` is the calling thread's count of that event, from the kernel.
    [[nodiscard]] count added_to(const count& own, size_t at, const work_elsewhere& seen) const {
        const event& counted = own_.list()->events[at];
        count_data sum = data_of(own);
        if (is_in_usage(counted, own)) {
            sum.raw += usage_of(counted, seen);
            return count{std::move(sum)};
        }
        if (counted.kind == event_kind::hardware && !has_room_)
            return unavailable_count(
                share_reason("counting other threads takes a second counter for each hardware "
                             "event, and the CPU has too few; ask for fewer events at once"));
        if (!whole_) return unavailable_count(nullptr);
        const count whole = explained_count(last_.whole[at], first_.whole[at], counted, {});
        const interval part = interval_between(last_.own[at], first_.own[at]);
        if (whole.quality() != quality::exact || part.quality != quality::exact)
            return unavailable_count(share_reason(
                concat({"other threads ran, and were not counted throughout: ",
                        whole.quality() != quality::exact ? whole.reason()
                                                          : usual_reason(part.quality)})));
        sum.raw += saturating_subtract(whole.raw(), part.raw);
        sum.never_moved = sum.never_moved && sum.raw == 0;
        return count{std::move(sum)};
    }

private:
    struct reading {
        std::vector<point> whole;
        std::vector<point> own;
    };

    static bool is_in_usage(const event& counted, const count& own) noexcept {
        return counts_time(counted) || counted.role == event_role::context_switches ||
               own.source() == source::rusage;
    }

    static u64 usage_of(const event& counted, const work_elsewhere& seen) noexcept {
        switch (counted.role) {
        case event_role::context_switches: return seen.usage.context_switches;
        case event_role::minor_faults: return seen.usage.minor_faults;
        case event_role::major_faults: return seen.usage.major_faults;
        case event_role::page_faults: return seen.usage.minor_faults + seen.usage.major_faults;
        default: return seen.cpu_time;
        }
    }

    /// What runs between the two is the same each time, and so drops out of the difference.
    PMC_DETAIL_NOINLINE void read(reading& into) noexcept {
        if (!whole_) return;
        whole_->read(into.whole.data());
        own_.read_by_syscall(into.own.data());
    }

    const meter& own_;
    bool has_room_ = true;
    std::optional<open_set> whole_;
    reading first_;
    reading last_;
};

PMC_DETAIL_END
