// A model of a PMU and of how Linux schedules events on it and publishes their user pages.
// Nothing here allocates, so a signal handler may drive it. One thread at a time does.
#pragma once

#include <pmc/detail/os/clock.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace support {

namespace abi = pmc::detail::abi;

struct scripted_event {
    abi::attributes attributes;
    std::uint64_t id = 0; // 0 for a free slot
    long opener = 0;      // the thread whose work it counts
    int cpu = -1;
    scripted_event* leader = nullptr; // itself, if it leads
    abi::user_page* page = nullptr;
    std::uint64_t count = 0;
    std::uint64_t offset = 0; // count less the sign-extended register
    std::uint32_t counter = 0;

    // Of the whole group, in its leader.
    bool enabled = false;
    bool on = false;
    bool failed = false; // pinned, and did not fit
    std::uint64_t time_enabled = 0;
    std::uint64_t time_running = 0;
    std::uint64_t updated_at = 0;

    [[nodiscard]] bool is_generic() const {
        return attributes.type == abi::type_hardware || attributes.type == abi::type_cache;
    }
    [[nodiscard]] std::uint64_t code() const { return attributes.config & 0xffff'ffff; }
    [[nodiscard]] bool is_slots() const { return !is_generic() && code() == 0x400; }
    [[nodiscard]] bool is_fraction() const { return !is_generic() && (code() & ~0x700U) == 0x8000; }

    /// The sysfs type of its PMU.
    [[nodiscard]] std::uint32_t pmu() const {
        const auto named = static_cast<std::uint32_t>(attributes.config >> 32);
        return !is_generic() ? attributes.type : named != 0 ? named : abi::type_raw;
    }

    /// What one unit of work adds: 1 to instructions, 2 to cycles, and otherwise config + 1.
    [[nodiscard]] std::uint64_t rate() const {
        return attributes.type == abi::type_hardware && code() < 2 ? 2 - code() : code() + 1;
    }
};

enum class page_clock { none, full, narrow }; // cap_user_time, and with it cap_user_time_short

class scripted_pmu {
public:
    // Set these before opening events.
    unsigned counters = 4;
    unsigned width = 48;
    bool user_access = false;
    page_clock clock = page_clock::none;
    bool real_time = true; // if not, each look at the time takes 100 ns, whatever the load
    std::uint32_t second_core_type = 0; // the first is PERF_TYPE_RAW, as on Intel

    std::array<scripted_event, 256> events;

    /// The calling thread does some work. No page changes.
    void work(std::uint64_t units) {
        const long caller = syscall(SYS_gettid);
        for (scripted_event& event : events)
            if (event.id != 0 && event.opener == caller && event.leader->on)
                event.count += units * event.rate();
    }

    /// Adds to the time that really passes. pmc's own clock does not see it, so pmc learns of it
    /// only with the next change of a page, or from read().
    void pass_seconds(std::uint64_t seconds) {
        skipped_ += seconds * 1'000'000'000;
        for (scripted_event& event : events)
            if (event.page != nullptr) event.page->time_offset += seconds * 1'000'000'000;
    }

    /// Another program takes this many counters, and gives back any others.
    void hold_counters(unsigned held) {
        held_ = held;
        reschedule();
    }

    void migrate_to(std::uint32_t core_type) {
        core_type_ = core_type;
        reschedule();
    }

    /// As at a context switch: each of the caller's pages changes. Pinned groups go first.
    void reschedule() {
        const long caller = syscall(SYS_gettid);
        unsigned used = held_;
        for (const std::uint64_t pinned : {abi::pinned, std::uint64_t{0}})
            for (scripted_event& event : events)
                if (event.leader == &event && event.opener == caller &&
                    (event.attributes.flags & abi::pinned) == pinned)
                    schedule(event, used);
    }

    /// As at an overflow: one page changes, and its register restarts `distance` before its wrap.
    void reload(scripted_event& event, std::uint64_t distance) {
        event.offset = event.count + distance;
        publish(event);
    }

    /// The nth open event that has a page.
    scripted_event& mapped(std::size_t nth) {
        for (scripted_event& event : events)
            if (event.page != nullptr && nth-- == 0) return event;
        std::abort();
    }

    [[nodiscard]] std::uint64_t read_register(std::uint32_t counter) const {
        const long caller = syscall(SYS_gettid);
        for (const scripted_event& event : events)
            if (event.id != 0 && event.opener == caller && event.leader->on &&
                takes_counter(event) && event.counter == counter)
                return (event.count - event.offset) & ~std::uint64_t{0} >> (64 - width);
        return 0x5eed'1234'5678; // somebody else's count
    }

protected:
    [[nodiscard]] bool is_core(const scripted_event& event) const {
        return event.pmu() == abi::type_raw || event.pmu() == second_core_type;
    }

    [[nodiscard]] bool takes_counter(const scripted_event& event) const {
        return is_core(event) && !event.is_slots() && !event.is_fraction();
    }

    [[nodiscard]] unsigned counters_for(const scripted_event& leader) const {
        unsigned needed = 0;
        for (const scripted_event& event : events)
            if (event.leader == &leader && takes_counter(event)) ++needed;
        return needed;
    }

    void update_times(scripted_event& leader) {
        const std::uint64_t now = real_time ? wall_.now() + skipped_ : skipped_ += 100;
        if (leader.enabled && !leader.failed) leader.time_enabled += now - leader.updated_at;
        if (leader.on) leader.time_running += now - leader.updated_at;
        leader.updated_at = now;
    }

    void publish(scripted_event& event) {
        if (event.page == nullptr) return;
        abi::user_page& page = *event.page;
        update_times(*event.leader);
        const bool readable = user_access && event.leader->on && is_core(event);
        page.lock += 2;
        page.index = readable ? event.counter + 1 : 0;
        page.offset = readable ? event.offset : event.count;
        page.time_enabled = event.leader->time_enabled;
        page.time_running = event.leader->time_running;
        page.pmc_width = static_cast<std::uint16_t>(width);
        page.capabilities = abi::cap_user_rdpmc; // even without access, as on arm64
        if (clock != page_clock::none) publish_clock(page);
    }

private:
    void schedule(scripted_event& leader, unsigned& used) {
        update_times(leader);
        const bool wanted = leader.enabled && !leader.failed &&
                            (!is_core(leader) || leader.cpu >= 0 || leader.pmu() == core_type_);
        const unsigned needed = counters_for(leader);
        leader.on = wanted && (needed == 0 || used + needed <= counters);
        if (wanted && !leader.on && (leader.attributes.flags & abi::pinned) != 0)
            leader.failed = true;
        for (scripted_event& event : events) {
            if (event.leader != &leader) continue;
            if (leader.on && takes_counter(event)) event.counter = used++;
            reload(event, (std::uint64_t{1} << (width - 1)) - 1);
        }
    }

    /// The rate is made up: next to pass_seconds(), the cycles that really pass do not matter.
    void publish_clock(abi::user_page& page) const {
        std::uint64_t cycles = pmc::detail::read_cycle_clock();
        page.capabilities |= abi::cap_user_time;
        if (clock == page_clock::narrow) {
            page.capabilities |= abi::cap_user_time_short;
            page.time_mask = (std::uint64_t{1} << 44) - 1;
            page.time_cycles = cycles += 5 * (page.time_mask + 1); // it has wrapped five times
        }
        page.time_mult = 1U << 29;
        page.time_shift = 31;
        page.time_offset = 0 - cycles / 4;
    }

    pmc::detail::wall_clock wall_;
    std::uint64_t skipped_ = 0;
    unsigned held_ = 0;
    std::uint32_t core_type_ = abi::type_raw;
};

} // namespace support
