// What PMC_SAMPLE samples on this machine, and how often.
#pragma once

#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/sampling/opening.hpp>

#include <atomic>
#include <utility>

PMC_DETAIL_BEGIN

struct sampling_choice {
    std::string chosen_by; // the settings
    std::string refusal;   // why nothing is sampled
    event sampled;
    u64 period = 0;             // 0 with a frequency
    bool varies_period = false; // see sample_rate.hpp
    bool may_slow_down = false; // the user has left the period to pmc
    bool with_callers = false;
    bool tells_losses = false; // read() does, from Linux 6.0
    u16 chain_depth = 0;       // 1 finds the user code that has entered the kernel
    int counted_event = -1;    // the one among the scopes' events that counts the same
    /// The same event at lower rates, or for cycles CPU time, which needs no counter. Empty for
    /// other hardware events.
    std::optional<event> reserve;
    u64 reserve_period = 0;
    size_t lockable_bytes = 0;
    std::vector<std::string> notes;

    std::atomic<u64> unsampled_threads{0};
    std::atomic<int> last_error{0};
};

inline constexpr u64 usual_clock_period = 1'000'000;
inline constexpr u16 most_frames = 64;

/// A period and not a frequency, at which the first samples would come in a burst.
inline u64 usual_period(const event& counted) noexcept {
    if (counts_time(counted)) return usual_clock_period;
    if (counted.kind != event_kind::hardware) return 1;
    switch (counted.measures) {
    case quantity::cycles:
    case quantity::ref_cycles:
    case quantity::instructions: return 3'000'017;
    case quantity::branches:
    case quantity::l1d_loads:
    case quantity::l1i_loads: return 500'009;
    case quantity::branch_misses:
    case quantity::cache_misses:
    case quantity::llc_misses:
    case quantity::dtlb_misses:
    case quantity::itlb_misses: return 10'007;
    default: return 100'003;
    }
}

/// Whether a counter is left for an event beside those of the scopes.
inline bool fits_beside_scopes(const event& sampled, event_list list) {
    if (sampled.kind != event_kind::hardware) return true;
    list.events.push_back(sampled);
    event_selection all;
    for (size_t at = 0; at < list.events.size() && all.size < max_events; ++at) {
        event_selection alone;
        alone.add(at);
        if (list.events[at].kind == event_kind::hardware && try_group(list, alone, {}).error == 0)
            all.add(at);
    }
    return try_group(list, all, {}).runs;
}

/// What the kernel lets this process lock for buffers, if the user has no others.
inline size_t lockable_bytes() {
    u64 bytes = largest_buffer;
#if PMC_DETAIL_HAS_PERF()
    constexpr u64 may_lock_any = 1 << 14; // CAP_IPC_LOCK
    u64 capabilities = 0;
    read_digits(system_field(read_system_file("/proc/self/status"), "CapEff"), 16, capabilities);
    // A capability counts only in the first user namespace, which maps every id.
    if (read_system_file("/proc/self/uid_map").find(" 4294967295") == std::string::npos)
        capabilities = 0;
    rlimit limit{};
    ::getrlimit(RLIMIT_MEMLOCK, &limit);
    const long for_each_cpu =
        read_system_number("/proc/sys/kernel/perf_event_mlock_kb", 516) * 1024;
    if ((capabilities & may_lock_any) == 0 && limit.rlim_cur < bytes)
        bytes = limit.rlim_cur + static_cast<u64>(for_each_cpu * ::sysconf(_SC_NPROCESSORS_ONLN));
#endif
    return std::min<u64>(bytes, largest_buffer);
}

/// Returns why the text does not name one event that the calling thread can sample.
inline std::string choose_event(sampling_choice& choice, std::string_view text) {
    if (position_of(text, "0123456789") == 0 && !has_any(text, ":/"))
        return concat({"it is '", text,
                       "', but takes 1, 0 or one event; a rate is written as in "
                       "cpu-clock/freq=100/"});
    sampling_plan plan{parse_events(text)};
    if (plan.size() > 2) return "it takes one event, such as cycles or cpu-clock/period=100000/";
    sample_streams trial;
    std::string refusal = stream_opener{plan, {}, {}, trial}.open();
    if (!refusal.empty()) return refusal;

    event& sampled = choice.sampled = plan[trial[0]->members[0]];
    if (counts_time(sampled) && sampled.frequency != 0)
        sampled.period = nanoseconds_per_second / std::exchange(sampled.frequency, 0);
    choice.period = sampled.frequency != 0 ? 0
                    : sampled.period != 0  ? sampled.period
                                           : usual_period(sampled);
    constexpr u64 shortest_to_vary = 1000;
    choice.varies_period = counts_time(sampled) ? choice.period >= 2 * shortest_timer_period
                                                : sampled.kind == event_kind::hardware &&
                                                      choice.period >= shortest_to_vary;
    choice.may_slow_down = counts_time(sampled) && sampled.period == 0;
    return {};
}

/// A clock runs in the kernel too, so it is sampled there if that is allowed.
inline void include_kernel(event& clock) noexcept {
    abi::attributes attributes = attributes_of(clock);
    attributes.flags = (attributes.flags & ~abi::exclude_kernel) | abi::disabled;
    perf_descriptor trial;
    if (open_event(trial, clock, attributes, {}) == 0) clock.flags &= ~abi::exclude_kernel;
    trial.close();
}

inline bool misses_kernel(const event& sampled) noexcept {
    return counts_time(sampled) && (sampled.flags & abi::exclude_kernel) != 0;
}

inline int event_counting(const event& sampled, const event_list& list) {
    if (!counts_time(sampled)) return find_event(list, sampled.name);
    for (size_t at = 0; at < list.events.size(); ++at)
        if (const event_role role = list.events[at].role;
            role == event_role::task_clock || role == event_role::cpu_clock)
            return static_cast<int>(at);
    return -1;
}

inline void choose_sampling(sampling_choice& choice, std::string_view setting,
                            std::string_view scope_events, bool with_callers = false) {
    const errno_guard keep_errno;
    choice.refusal = choose_event(choice, yes_or_no(setting) == true ? "cpu-clock" : setting);
    if (!choice.refusal.empty()) return;
    if (counts_time(choice.sampled) && choice.sampled.all_modifiers == 0)
        include_kernel(choice.sampled);

    event_list list;
    read_events_setting(scope_events, list);
    choice.counted_event = event_counting(choice.sampled, list);
    if (misses_kernel(choice.sampled) && choice.counted_event < 0)
        choice.notes.emplace_back("The functions' shares leave out time in the kernel; to see how "
                                  "much that is, add task-clock to PMC_EVENTS.");
    if (!fits_beside_scopes(choice.sampled, std::move(list)))
        choice.notes.emplace_back("PMC_SAMPLE's event takes turns with the scopes' events on "
                                  "the counters; name fewer in PMC_EVENTS.");

    choice.with_callers = with_callers;
    const long deepest = read_system_number("/proc/sys/kernel/perf_event_max_stack", most_frames);
    if (with_callers || (choice.sampled.flags & abi::exclude_kernel) == 0)
        choice.chain_depth =
            static_cast<u16>(std::min<long>(deepest, with_callers ? most_frames : 1));
    choice.tells_losses = probe_thread(0, abi::format_lost) != EINVAL;
    choice.lockable_bytes = lockable_bytes();
    if (choice.sampled.kind != event_kind::hardware && choice.period != 0) {
        choice.reserve = choice.sampled;
        choice.reserve_period = choice.period;
    } else if (choice.sampled.role == event_role::cycles) {
        choice.reserve = parse_events("cpu-clock").events[0];
        constexpr u64 cycles_per_nanosecond = 3; // roughly; the real ratio is measured
        choice.reserve_period =
            choice.period == 0
                ? nanoseconds_per_second / choice.sampled.frequency
                : std::max(choice.period / cycles_per_nanosecond, shortest_timer_period);
    }
}

PMC_DETAIL_END
