// A model of a PMU and of how Linux schedules events on it and publishes their user pages.
// Nothing here allocates, so a signal handler may drive it. One thread at a time does.
#pragma once

#include <pmc/detail/os/clock.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <random>

namespace support {

namespace abi = pmc::detail::abi;

struct scripted_event {
    abi::attributes attributes;
    std::uint64_t id = 0; // 0 for a free slot
    long opener = 0;      // the thread whose work it counts
    int cpu = -1;
    bool is_arm = false;
    scripted_event* leader = nullptr; // itself, if it leads
    abi::user_page* page = nullptr;
    bool closed = false; // but kept alive by its page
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
    /// Arm's own codes for cycles and instructions are taken for the generic ones.
    [[nodiscard]] std::uint64_t code() const {
        if (is_arm) return attributes.config == 0x11 ? 0 : 1;
        return attributes.config & 0xffff'ffff;
    }
    [[nodiscard]] bool is_instructions() const { return is_plain() && code() == 1; }
    [[nodiscard]] bool is_plain() const {
        return is_arm || (attributes.type == abi::type_hardware && code() < 2);
    }
    [[nodiscard]] bool is_slots() const { return !is_generic() && code() == 0x400; }
    [[nodiscard]] bool is_fraction() const { return !is_generic() && (code() & ~0x700U) == 0x8000; }

    /// The sysfs type of its PMU.
    [[nodiscard]] std::uint32_t pmu() const {
        const auto named = static_cast<std::uint32_t>(attributes.config >> 32);
        return !is_generic() ? attributes.type : named != 0 ? named : abi::type_raw;
    }

    /// What one unit of work adds: 1 to instructions, 2 to cycles, and otherwise config + 1.
    [[nodiscard]] std::uint64_t rate() const { return is_plain() ? 2 - code() : code() + 1; }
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
    unsigned second_type_counters = 0;  // if it has fewer; reading one that it lacks is a fault
    bool takes_type_in_config = true;   // arm64 does not, before Linux 6.6
    bool (*is_dead)(const scripted_event& event) = [](const scripted_event&) { return false; };

    /// As on silicon: each interrupt adds an instruction, one comes every 100,000 units of work,
    /// and the other events are up to 5% high.
    bool noisy = false;

    // What pmc's stopwatch sees, in nanoseconds.
    std::uint64_t register_read_time = 10;
    std::uint64_t system_call_time = 1000;

    std::size_t register_faults = 0; // each would have killed the program
    std::array<scripted_event, 256> events;

    /// The calling thread does some work. No page changes.
    void work(std::uint64_t units) {
        const std::uint64_t interrupts = noisy ? (units + random_() % 100'000) / 100'000 : 0;
        for_each_counting_event([&](scripted_event& event) {
            const std::uint64_t clean = units * event.rate();
            event.count += clean + (event.is_instructions() ? interrupts
                                    : noisy                 ? random_() % (clean / 20 + 1)
                                                            : 0);
        });
    }

    /// Adds to the time that really passes. pmc's own clock does not see it, so pmc learns of it
    /// only with the next change of a page, or from read().
    void pass_seconds(std::uint64_t seconds) {
        skipped_ += seconds * 1'000'000'000;
        for (scripted_event& event : events)
            if (event.page != nullptr) event.page->time_offset += seconds * 1'000'000'000;
    }

    /// As pass_seconds(), for pages that have no clock.
    void pass_nanoseconds(std::uint64_t time) { skipped_ += time; }

    /// Another program, or the NMI watchdog, takes this many counters, and gives back any others.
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
        if (noisy)
            for_each_counting_event(
                [](scripted_event& event) { event.count += event.is_instructions() ? 1U : 0U; });
        frozen_time_ = now(); // the kernel takes one time for all the groups
        for (const std::uint64_t pinned : {abi::pinned, std::uint64_t{0}}) {
            for (std::size_t at = 0; at < events.size(); ++at) {
                scripted_event& event = events[(at + first_in_turn_) % events.size()];
                if (event.leader == &event && event.opener == caller &&
                    (event.attributes.flags & abi::pinned) == pinned)
                    schedule(event, used);
            }
        }
        frozen_time_ = 0;
    }

    /// As at the kernel's multiplexing timer: the next group that is waiting goes first.
    void rotate() {
        for (std::size_t step = 1; step <= events.size(); ++step) {
            const std::size_t at = (first_in_turn_ + step) % events.size();
            if (events[at].leader != &events[at] || events[at].on || events[at].pmu() != core_type_)
                continue;
            first_in_turn_ = at;
            return reschedule();
        }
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

    [[nodiscard]] std::uint64_t read_register(std::uint32_t counter) {
        if (counter >= counters_of(core_type_)) ++register_faults;
        const long caller = syscall(SYS_gettid);
        for (const scripted_event& event : events)
            if (event.id != 0 && event.opener == caller && event.leader->on &&
                takes_counter(event) && event.counter == counter)
                return (event.count - event.offset) & ~std::uint64_t{0} >> (64 - width);
        return 0x5eed'1234'5678; // somebody else's count
    }

protected:
    template <class Visit>
    void for_each_counting_event(const Visit& visit) {
        const long caller = syscall(SYS_gettid);
        for (scripted_event& event : events)
            if (event.id != 0 && event.opener == caller && event.leader->on && !is_dead(event))
                visit(event);
    }

    [[nodiscard]] unsigned counters_of(std::uint32_t core_type) const {
        return core_type == second_core_type && second_type_counters != 0 ? second_type_counters
                                                                          : counters;
    }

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
        const std::uint64_t time = frozen_time_ != 0 ? frozen_time_ : now();
        if (leader.enabled && !leader.failed) leader.time_enabled += time - leader.updated_at;
        if (leader.on) leader.time_running += time - leader.updated_at;
        leader.updated_at = time;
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
    std::uint64_t now() { return real_time ? wall_.now() + skipped_ : skipped_ += 100; }

    void schedule(scripted_event& leader, unsigned& used) {
        update_times(leader);
        const bool fits_core = !is_core(leader) || leader.cpu >= 0 || leader.pmu() == core_type_;
        if (!fits_core && !leader.on) return; // its pages stay as they are
        const bool wanted = leader.enabled && !leader.failed && fits_core;
        const unsigned needed = counters_for(leader);
        leader.on = wanted && (needed == 0 || used + needed <= counters_of(leader.pmu()));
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
    std::uint64_t frozen_time_ = 0;
    std::minstd_rand random_{1};
    std::size_t first_in_turn_ = 0;
    unsigned held_ = 0;
    std::uint32_t core_type_ = abi::type_raw;
};

} // namespace support
