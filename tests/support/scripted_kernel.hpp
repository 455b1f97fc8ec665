// Puts a scripted PMU behind pmc's table of system calls. Software events that lead a group stay
// with the real kernel. Counters must be closed before the scripted kernel goes.
//
//     support::scripted_kernel kernel;
//     SKIP_UNLESS(kernel.user_access); // only if the test needs the user page
//     pmc::event_set events{"instructions,cycles"};
//     kernel.work(100); // 100 instructions and 200 cycles
#pragma once

#include "scripted_pmu.hpp"
#include "traps.hpp"

#include <pmc/detail/counters/trial.hpp>
#include <pmc/detail/os/cpu.hpp>

#include <functional>
#include <vector>

namespace support {

class scripted_kernel : public scripted_pmu {
public:
    static constexpr int first_descriptor = 1 << 30; // beyond any real one

    /// Sees every open, of software events too. Returns an errno, or 0 to let it go ahead.
    int (*refuse)(const abi::attributes& attributes) = [](const abi::attributes&) { return 0; };
    int map_error = 0;
    /// Added to the first word that read() gives for a real event: a ring's count of faults.
    std::uint64_t real_read_error = 0;

    std::size_t reads = 0;          // of scripted events
    std::size_t register_reads = 0; // emulated rdpmc instructions
    std::function<void()> after_register_read;
    /// The real kernel has interrupts off meanwhile, so a test that steps must not migrate here.
    volatile bool is_updating_times = false;

    scripted_kernel() {
        user_access = can_emulate_;
        self = this;
        pmc::detail::kernel = {open, read, control, map, unmap, close};
        pmc::detail::probes = {run_load, stopwatch};
    }
    scripted_kernel(const scripted_kernel&) = delete;
    scripted_kernel& operator=(const scripted_kernel&) = delete;
    ~scripted_kernel() {
        pmc::detail::kernel = real_;
        pmc::detail::probes = real_probes_;
        self = nullptr;
    }

    /// The nanoseconds that all reads so far would have taken.
    [[nodiscard]] std::uint64_t time_reading() const {
        return register_reads * register_read_time + reads * system_call_time;
    }

    /// The configs of each open group, its leader first.
    [[nodiscard]] std::vector<std::vector<std::uint64_t>> groups() const {
        std::vector<std::vector<std::uint64_t>> all;
        for (const scripted_event& leader : events) {
            if (leader.leader != &leader) continue;
            all.emplace_back();
            for (const scripted_event& event : events)
                if (event.leader == &leader) all.back().push_back(event.attributes.config);
        }
        return all;
    }

private:
    static scripted_event* find(int descriptor) {
        if (descriptor < first_descriptor) return nullptr;
        return &self->events[static_cast<std::size_t>(descriptor - first_descriptor)];
    }

    [[nodiscard]] int validate(const scripted_event& event) const {
        const scripted_event& leader = *event.leader;
        if (event.is_generic() && !is_core(event)) return ENOENT;
        if (event.is_generic() && !takes_type_in_config && event.attributes.config >> 32 != 0)
            return ENOENT;
        // On a hybrid machine, CPU 0 is of the first type and the others are of the second.
        if (second_core_type != 0 && is_core(event) && event.cpu >= 0 &&
            (event.cpu == 0) != (event.pmu() == abi::type_raw))
            return ENOENT;
        const bool leads = &leader == &event;
        if (!leads && (event.attributes.flags & (abi::pinned | abi::exclusive)) != 0) return EINVAL;
        if (is_core(event) && event.pmu() != leader.pmu()) return EINVAL;
        if (event.is_fraction() && !leader.is_slots()) return EINVAL;
        return counters_for(leader) > counters_of(leader.pmu()) ? EINVAL
                                                                : 0; // as if nobody else held any
    }

    static int open(const abi::attributes& attributes, int thread, int cpu, int leader) noexcept {
        if (const int error = self->refuse(attributes)) return -error;
        // A probe reads nothing, and succeeds even where the real kernel forbids perf.
        const bool is_probe = attributes.read_format == 0 && attributes.sample_type == 0;
        if (attributes.type == abi::type_software && find(leader) == nullptr && !is_probe)
            return self->real_.open(attributes, thread, cpu, leader);
        if (leader >= 0 && find(leader) == nullptr) return -EINVAL;

        // After all that are open, so that a group's members stand in the order of their opening.
        std::size_t slot = self->events.size();
        while (slot > 0 && self->events[slot - 1].id == 0) --slot;
        if (slot == self->events.size()) return -EMFILE;
        scripted_event& event = self->events[slot];
        event.attributes = attributes;
        event.opener = syscall(SYS_gettid);
        event.cpu = cpu;
        event.is_arm = !self->takes_type_in_config && !event.is_generic() &&
                       (attributes.config == 0x08 || attributes.config == 0x11);
        event.leader = leader < 0 ? &event : find(leader);
        if (const int error = self->validate(event)) {
            event = {};
            return -error;
        }
        event.id = ++self->last_id_;
        self->last_leader_ = event.leader;
        self->update_times(event);
        event.enabled = (attributes.flags & abi::disabled) == 0;
        if (event.leader->enabled) self->reschedule();
        return first_descriptor + static_cast<int>(slot);
    }

    static long read(int descriptor, void* buffer, std::size_t size) noexcept {
        auto* words = static_cast<std::uint64_t*>(buffer);
        scripted_event* leader = find(descriptor);
        if (leader == nullptr) {
            const long got = self->real_.read(descriptor, buffer, size);
            if (got > 0) words[0] += self->real_read_error;
            return got;
        }
        ++self->reads;
        if (leader->id == 0 || leader->closed) return -EBADF;
        if (leader->failed) return 0;
        self->is_updating_times = true;
        pmc::detail::compiler_barrier();
        self->update_times(*leader);
        pmc::detail::compiler_barrier();
        self->is_updating_times = false;
        std::size_t used = 3;
        for (const scripted_event& event : self->events) {
            if (event.leader != leader) continue;
            if ((used + 2) * 8 > size) return -ENOSPC;
            words[used++] = event.count;
            words[used++] = event.id;
        }
        words[0] = (used - 3) / 2;
        words[1] = leader->time_enabled;
        words[2] = leader->time_running;
        return static_cast<long>(used * 8);
    }

    static int control(int descriptor, abi::request request, std::uintptr_t argument) noexcept {
        scripted_event* event = find(descriptor);
        if (event == nullptr) return self->real_.control(descriptor, request, argument);
        if (event->id == 0 || event->closed) return -EBADF;
        if (request == abi::request::get_id) {
            *reinterpret_cast<std::uint64_t*>(argument) = event->id;
            return 0;
        }
        self->update_times(*event);
        event->enabled = request == abi::request::enable;
        event->failed = false;
        self->reschedule();
        return 0;
    }

    static int map(int descriptor, std::size_t size, bool writable,
                   abi::user_page** page) noexcept {
        if (self->map_error != 0) return -self->map_error;
        scripted_event* event = find(descriptor);
        if (event == nullptr) return self->real_.map(descriptor, size, writable, page);
        void* memory =
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) return -ENOMEM;
        madvise(memory, size, MADV_DONTFORK); // a fork child has no perf pages
        *page = event->page = static_cast<abi::user_page*>(memory);
        self->publish(*event);
        return 0;
    }

    static void unmap(abi::user_page* page, std::size_t size) noexcept {
        for (scripted_event& event : self->events) {
            if (event.page != page) continue;
            event.page = nullptr;
            if (event.closed) release(event);
        }
        self->real_.unmap(page, size);
    }

    static void close(int descriptor) noexcept {
        scripted_event* closed = find(descriptor);
        if (closed == nullptr) return self->real_.close(descriptor);
        closed->closed = true;
        if (closed->page == nullptr) release(*closed);
    }

    static void release(scripted_event& released) {
        for (scripted_event& event : self->events)
            if (event.leader == &released) event.leader = &event;
        released = {};
    }

    /// Moves only the group that is being tried, which is the last one opened.
    static void run_load() noexcept {
        self->for_each_counting_event([](scripted_event& event) {
            if (event.leader == self->last_leader_) event.count += 100;
        });
    }

    static std::uint64_t stopwatch(const pmc::detail::wall_clock&) noexcept {
        return self->time_reading();
    }

    static std::uint64_t emulate(std::uint32_t counter) {
        ++self->register_reads;
        const std::uint64_t value = self->read_register(counter);
        if (self->after_register_read) self->after_register_read();
        return value;
    }

    static inline scripted_kernel* self = nullptr;
    pmc::detail::kernel_calls real_ = pmc::detail::kernel;
    pmc::detail::pmu_probes real_probes_ = pmc::detail::probes;
    const scripted_event* last_leader_ = nullptr;
    std::uint64_t last_id_ = 0;
    bool can_emulate_ = !pmc::detail::runs_under_valgrind() && rdpmc_faults();
    rdpmc_emulator emulator_{emulate};
};

} // namespace support
