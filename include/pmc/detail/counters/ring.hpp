// task-clock, page faults and context switches with no system call.
//
// One software event writes an empty record for every page fault and two for every switch into a
// ring that nobody drains, so the ring's head counts them. The page's lock moves when the thread
// is switched in. While it stands still, the head counts only faults and task-clock advances with
// the wall clock. When it has moved, one read() tells faults from switches again.
#pragma once

#include <pmc/detail/counters/refusal.hpp>
#include <pmc/detail/os/usage.hpp>

PMC_DETAIL_BEGIN

struct ring_counts {
    u64 task_clock = 0;
    u64 page_faults = 0;
    u64 context_switches = 0;
};

class ring {
public:
    static constexpr u64 bytes_a_fault = 8;
    static constexpr u64 bytes_a_switch = 16;

    /// Returns 0 or an errno. A record makes a fault or a switch dearer, so each kind is recorded
    /// only if it is wanted.
    int open(bool with_faults, bool with_switches, const wall_clock& clock,
             descriptor_table* share) noexcept {
        abi::attributes attributes;
        attributes.type = abi::type_software;
        attributes.config = with_faults ? abi::software_page_faults : abi::software_dummy;
        attributes.sample_period = 1;
        attributes.read_format = abi::format_time_running | abi::format_id;
        attributes.flags = abi::disabled | abi::exclude_kernel | abi::exclude_hv;
        if (with_switches) attributes.flags |= abi::context_switch;
        int error = descriptor_.open(attributes, 0, -1, -1, share);
        // Read-only, so that the kernel overwrites old records and never waits for room.
        if (error == 0) error = -kernel.map(descriptor_.number, 2 * page_size(), false, &page_);
        if (error == 0) load(records()->type); // or settle() would take a page fault of its own
        if (error == 0) error = -kernel.control(descriptor_.number, abi::request::enable, 0);
        if (error == 0 && !agrees_with_read(with_faults, with_switches, clock)) error = EPROTO;
        if (error != 0) close(true);
        return error;
    }

    void close(bool mapped_here) noexcept {
        if (page_ != nullptr && mapped_here) kernel.unmap(page_, 2 * page_size());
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
        return base_.page_faults - base_head_ / bytes_a_fault;
    }

    /// Sets `now`, and the counts at that time. If false, settle() must put them right.
    PMC_DETAIL_INLINE bool take_reading(const wall_clock& clock, u64& now,
                                        ring_counts& out) noexcept {
        lock_before_clock_ = load(page_->lock);
        compiler_barrier();
        now = clock.now();
        seen_head_ = load(page_->data_head);
        compiler_barrier();
        seen_lock_ = load(page_->lock);
        out = {base_.task_clock + (now - base_time_),
               base_.page_faults + (seen_head_ - base_head_) / bytes_a_fault,
               base_.context_switches};
        return seen_lock_ == base_lock_;
    }

    [[nodiscard]] bool is_settled() const noexcept { return seen_lock_ == base_lock_; }

    /// Corrects the last reading, taken at `then`. False if the ring is of no more use.
    bool settle(u64 then, const wall_clock& clock, ring_counts& out) noexcept {
        if (!synchronise(clock)) return false;
        out = base_;
        // The time since the reading was all on the CPU, unless the thread was switched out again.
        if (lock_before_clock_ == base_lock_) {
            out.task_clock -= base_time_ - then;
            out.page_faults -= (base_head_ - seen_head_) / bytes_a_fault;
        } else {
            out.page_faults -= faults_since_reading();
        }
        return true;
    }

    /// For any thread. Returns 0, descriptor_lost, or ring_unsteady if only the switches are wrong.
    int read_by_syscall(ring_counts& out) const noexcept {
        u64 head = 0;
        u32 lock = 0;
        return read_by_syscall(out, head, lock);
    }

private:
    int read_by_syscall(ring_counts& out, u64& head, u32& lock) const noexcept {
        if (!descriptor_.is_own()) return descriptor_lost;
        for (int attempt = 0; attempt < 1000; ++attempt) {
            lock = load_acquire(page_->lock);
            head = load_acquire(page_->data_head);
            u64 record[3] = {};
            if (kernel.read(descriptor_.number, record, sizeof record) != sizeof record)
                return descriptor_lost;
            out = {record[1], record[0], 0};
            if (head != load_acquire(page_->data_head) || lock != load(page_->lock)) continue;
            const u64 switch_bytes = head - record[0] * bytes_a_fault;
            if (is_negative(switch_bytes)) continue; // counted on another CPU, not yet written
            // A thread that is switched out has written one of its two records.
            out.context_switches = (switch_bytes + bytes_a_switch / 2) / bytes_a_switch;
            return 0;
        }
        return ring_unsteady;
    }

    [[nodiscard]] const abi::record_header* records() const noexcept {
        return reinterpret_cast<const abi::record_header*>(reinterpret_cast<const char*>(page_) +
                                                           page_size());
    }

    /// Counts the faults' records one by one, for when the head has counted switches too. If the
    /// records are overwritten, it finds none, and those faults stay in the reading.
    [[nodiscard]] u64 faults_since_reading() const noexcept {
        const size_t bytes = page_size();
        if (base_head_ - seen_head_ >= bytes) return 0;
        constexpr size_t record_bytes = sizeof(abi::record_header);
        u64 faults = 0;
        for (u64 at = seen_head_; at < base_head_; at += record_bytes)
            faults +=
                load(records()[at % bytes / record_bytes].type) == abi::record_sample ? 1U : 0U;
        return faults;
    }

    bool synchronise(const wall_clock& clock) noexcept {
        for (;;) {
            if (read_by_syscall(base_, base_head_, base_lock_) != 0) return false;
            base_time_ = clock.now(); // after the read, so that task-clock never steps back
            if (base_lock_ != load(page_->lock)) continue;
            return base_head_ ==
                   base_.page_faults * bytes_a_fault + base_.context_switches * bytes_a_switch;
        }
    }

    bool agrees_with_read(bool with_faults, bool with_switches, const wall_clock& clock) noexcept {
        if (with_faults) take_one_page_fault();
        const u32 first_lock = load(page_->lock);
        const bool switched = !load(switches_checked[with_switches]) && switch_out();
        if (!synchronise(clock) || base_.task_clock == 0) return false;
        if (switched &&
            ((base_.context_switches != 0) != with_switches || base_lock_ == first_lock))
            return false;
        if (switched) store(switches_checked[with_switches], true);
        return (base_.page_faults > 0) == with_faults;
    }

    static bool switch_out() noexcept {
        const u64 before = read_thread_usage().context_switches;
        sleep_briefly();
        return read_thread_usage().context_switches != before;
    }

    static inline bool switches_checked[2] = {}; // only once, since the check sleeps

    perf_descriptor descriptor_;
    abi::user_page* page_ = nullptr;
    ring_counts base_;
    u64 base_time_ = 0;
    u64 base_head_ = 0;
    u64 seen_head_ = 0;
    u32 base_lock_ = 0;
    u32 seen_lock_ = 0;
    u32 lock_before_clock_ = 0;
};

PMC_DETAIL_END
