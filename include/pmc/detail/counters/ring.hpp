// task-clock, page faults, context switches and the time off the CPU, with no system call.
//
// One software event writes a record for every page fault, and two for every switch, into a ring
// that nobody drains. The page's lock moves when the thread is switched in. While it stands still,
// the ring's head counts only faults, and task-clock advances with the wall clock. When it has
// moved, the page has task-clock as of the switch, and the records say why and for how long the
// thread was away. Only when they have been overwritten does it take system calls to catch up.
#pragma once

#include <pmc/detail/counters/refusal.hpp>
#include <pmc/detail/os/usage.hpp>

PMC_DETAIL_BEGIN

struct ring_counts {
    u64 task_clock = 0;
    u64 page_faults = 0;
    u64 context_switches = 0;
    u64 blocked_time = 0;
    u64 preempted_time = 0;
    u64 estimated_time = 0; // the part of those two that an estimate has shared out between them
};

class ring {
public:
    static constexpr u64 bytes_a_record = 16;

    /// Returns 0 or an errno. A record makes a fault dearer, so faults get one only if wanted.
    int open(bool with_faults, const wall_clock& clock, descriptor_table* share) noexcept {
        abi::attributes attributes;
        attributes.type = abi::type_software;
        attributes.config = with_faults ? abi::software_page_faults : abi::software_dummy;
        attributes.sample_period = 1;
        attributes.sample_type = abi::sample_time;
        attributes.read_format = abi::format_time_running | abi::format_id;
        attributes.flags = abi::exclude_kernel | abi::exclude_hv | abi::context_switch |
                           abi::sample_id_all | abi::use_clockid | abi::watermark | abi::disabled;
        attributes.wakeup = ~u32{0}; // as seldom as can be, since each takes an interrupt
        attributes.clockid = abi::clock_monotonic;
        size_ = page_size();
        int error = descriptor_.open(attributes, 0, -1, -1, share);
        // Read-only, so that the kernel overwrites old records and never waits for room.
        if (error == 0) error = -kernel.map(descriptor_.number, 2 * size_, false, &page_);
        if (error == 0) load(record_at(0).time); // or settle() would take a page fault of its own
        if (error == 0) error = -kernel.control(descriptor_.number, abi::request::enable, 0);
        if (error == 0 && !works(with_faults, clock)) error = EPROTO;
        if (error != 0) close(true);
        return error;
    }

    void close(bool mapped_here) noexcept {
        if (page_ != nullptr && mapped_here) kernel.unmap(page_, 2 * size_);
        page_ = nullptr;
        descriptor_.close();
    }

    [[nodiscard]] const abi::user_page* page() const noexcept { return page_; }

    /// While the page has this lock, the two bases below hold.
    [[nodiscard]] u32 settled_lock() const noexcept { return base_lock_; }
    [[nodiscard]] u64 task_clock_less_clock() const noexcept {
        return base_.task_clock - base_time_;
    }
    [[nodiscard]] u64 faults_less_head() const noexcept {
        return base_.page_faults - base_head_ / bytes_a_record;
    }

    /// Sets `now`, and the counts at that time. If false, settle() must put them right.
    PMC_DETAIL_INLINE bool take_reading(const wall_clock& clock, u64& now,
                                        ring_counts& out) noexcept {
        // The head must tell the switches before `now` from those after. Under a debugger every
        // instruction is a switch, so the tries are few.
        for (int tries = 0; tries < 4; ++tries) {
            seen_lock_ = load(page_->lock);
            compiler_barrier();
            now = clock.now();
            seen_head_ = load(page_->data_head);
            compiler_barrier();
            if (!PMC_DETAIL_UNLIKELY(seen_lock_ != load(page_->lock))) break;
        }
        out = base_;
        out.task_clock += now - base_time_;
        out.page_faults += (seen_head_ - base_head_) / bytes_a_record;
        return is_settled();
    }

    [[nodiscard]] bool is_settled() const noexcept { return seen_lock_ == base_lock_; }

    /// Corrects the last reading, taken at `then`. False if the ring is of no more use.
    bool settle(u64 then, const wall_clock& clock, ring_counts& out) noexcept {
        switches since_reading;
        if (!synchronise(clock, since_reading)) return false;
        out = base_;
        out.task_clock -= base_time_ - then - since_reading.time();
        out.page_faults -= (base_head_ - seen_head_) / bytes_a_record - 2 * since_reading.count;
        out.context_switches -= since_reading.count;
        out.blocked_time -= since_reading.blocked_time;
        out.preempted_time -= since_reading.preempted_time;
        return true;
    }

    /// For any thread, and without the time off the CPU. Returns 0, descriptor_lost, or
    /// ring_unsteady if only the switches are wrong.
    int read_by_syscall(ring_counts& out) const noexcept {
        if (!descriptor_.is_own()) return descriptor_lost;
        for (int attempt = 0; attempt < max_attempts; ++attempt) {
            const u64 head = load_acquire(page_->data_head);
            u64 values[3] = {};
            if (kernel.read(descriptor_.number, values, sizeof values) != sizeof values)
                return descriptor_lost;
            out.page_faults = values[0];
            out.task_clock = values[1];
            const u64 switch_records = head / bytes_a_record - out.page_faults;
            // A fault on another CPU is counted before it is written.
            if (head != load_acquire(page_->data_head) || is_negative(switch_records)) continue;
            // A thread that is switched out has written one of its two records.
            out.context_switches = (switch_records + 1) / 2;
            return 0;
        }
        return ring_unsteady;
    }

private:
    static constexpr int max_attempts = 1000;

    struct record {
        abi::record_header header;
        u64 time;
    };
    static_assert(sizeof(record) == bytes_a_record);

    struct switches {
        u64 count = 0;
        u64 preemptions = 0;
        u64 blocked_time = 0;
        u64 preempted_time = 0;
        u64 last_return = 0; // to the CPU, on CLOCK_MONOTONIC

        [[nodiscard]] u64 time() const noexcept { return blocked_time + preempted_time; }
    };

    [[nodiscard]] const record& record_at(u64 position) const noexcept {
        return *reinterpret_cast<const record*>(reinterpret_cast<const char*>(page_) + size_ +
                                                (position & (size_ - 1)));
    }

    /// Those that still have both their records.
    PMC_DETAIL_NOINLINE switches switches_between(u64 start, u64 head) const noexcept {
        switches found;
        for (u64 at = head - std::min(head - start, size_); at + bytes_a_record < head;
             at += bytes_a_record) {
            const record& out = record_at(at);
            if (out.header.type != abi::record_switch || (out.header.misc & abi::switch_out) == 0)
                continue;
            const bool was_preempted = (out.header.misc & abi::switch_preempted) != 0;
            found.last_return = record_at(at + bytes_a_record).time;
            (was_preempted ? found.preempted_time : found.blocked_time) +=
                at_least_zero(found.last_return - out.time);
            found.preemptions += was_preempted ? 1 : 0;
            ++found.count;
        }
        return found;
    }

    /// Brings the bases up to now. False if the ring is of no more use.
    bool synchronise(const wall_clock& clock, switches& since_reading) noexcept {
        for (int attempt = 0; attempt < max_attempts; ++attempt) {
            const u32 lock = load_acquire(page_->lock);
            const u64 head = load_acquire(page_->data_head);
            const switches seen = switches_between(base_head_, head);
            if (lock != seen_lock_) since_reading = switches_between(seen_head_, head);
            ring_counts next = base_;
            next.context_switches += seen.count;
            next.page_faults = head / bytes_a_record - 2 * next.context_switches;
            next.task_clock = load(page_->time_running) + (clock.monotonic() - seen.last_return);
            u64 now = clock.now();
            u64 preemptions = preemptions_ + seen.preemptions;
            const auto unexplained_time = [&] {
                return now - base_time_ - (next.task_clock - base_.task_clock) - seen.time();
            };
            // Opening another event also rewrites the page, and a time namespace shifts the clock.
            const u64 slack = 20'000 * seen.count + (now - base_time_) / 1024;
            if (head - base_head_ > size_ || seen.count == 0 ||
                lock - base_lock_ != 2 * seen.count || unexplained_time() + slack > 2 * slack) {
                preemptions = read_thread_usage().preemptions;
                if (read_by_syscall(next) != 0) return false;
                now = clock.now(); // after the read, so that task-clock never steps back
            }
            compiler_barrier();
            if (lock != load(page_->lock) || head != load(page_->data_head)) continue;

            add_time_off_cpu(next, seen, preemptions, unexplained_time());
            base_ = next;
            base_time_ = now;
            base_head_ = head;
            base_lock_ = lock;
            preemptions_ = preemptions;
            return head / bytes_a_record == next.page_faults + 2 * next.context_switches;
        }
        return false;
    }

    /// `rest` is the time off the CPU that the records which were `seen` do not cover.
    void add_time_off_cpu(ring_counts& next, switches seen, u64 preemptions, u64 rest) noexcept {
        const u64 lost = next.context_switches - base_.context_switches - seen.count;
        const u64 lost_preemptions = preemptions - preemptions_ - seen.preemptions;
        constexpr u64 weight_of_past = 4;
        usual_preemption_ = (weight_of_past * usual_preemption_ + seen.preempted_time) /
                            (weight_of_past + seen.preemptions);
        if (lost != 0 && lost_preemptions != 0 && lost_preemptions != lost) {
            // Both kinds were lost. Preemptions vary far less in length than sleeps do.
            rest = at_least_zero(rest);
            const u64 preempted = std::min(rest, lost_preemptions * usual_preemption_);
            seen.preempted_time += preempted;
            seen.blocked_time += rest - preempted;
            next.estimated_time += rest;
        } else if (lost + seen.count != 0) {
            // With none lost, it is only how far the records lie from where task-clock stops.
            const bool is_preempted =
                lost != 0 ? lost_preemptions != 0 : seen.preempted_time > seen.blocked_time;
            (is_preempted ? seen.preempted_time : seen.blocked_time) += rest;
        }
        next.blocked_time += at_least_zero(seen.blocked_time);
        next.preempted_time += at_least_zero(seen.preempted_time);
    }

    /// The first ring of each kind is tried on a fault and a sleep.
    bool works(bool with_faults, const wall_clock& clock) noexcept {
        switches unused;
        if (!synchronise(clock, unused) || base_.task_clock == 0) return false;
        if (load(was_tried[with_faults])) return true;
        const u32 first_lock = base_lock_;
        const u64 switches_before = read_thread_usage().context_switches;
        take_one_page_fault();
        sleep_briefly();
        const bool switched = read_thread_usage().context_switches != switches_before;
        if (!synchronise(clock, unused) || (base_.page_faults > 0) != with_faults) return false;
        if (switched && (base_.context_switches == 0 || base_lock_ == first_lock)) return false;
        if (switched) store(was_tried[with_faults], true);
        return true;
    }

    static inline bool was_tried[2] = {};

    perf_descriptor descriptor_;
    abi::user_page* page_ = nullptr;
    u64 size_ = 0; // of the records, which is a page
    ring_counts base_;
    u64 base_time_ = 0;
    u64 base_head_ = 0;
    u64 seen_head_ = 0;
    u32 base_lock_ = 0;
    u32 seen_lock_ = 0;
    u64 preemptions_ = 0;              // as getrusage counts them
    u64 usual_preemption_ = 3'000'000; // nanoseconds; a time slice, until some have been seen
};

PMC_DETAIL_END
