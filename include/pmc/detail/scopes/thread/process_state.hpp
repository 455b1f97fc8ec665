// What all threads of a process share, and what it keeps of those that have ended.
#pragma once

#include <pmc/detail/abi/entry_points.hpp>
#include <pmc/detail/scopes/thread/recorder.hpp>
#include <pmc/detail/scopes/tree/thread_groups.hpp>

PMC_DETAIL_BEGIN

/// Threads join its lists and record without a lock. The lock is for those who read recorders or
/// take them off their list: snapshots, and threads that end.
struct process_state {
    entry_points* entry = nullptr; // in a page that a fork wipes

    // The engine's only ways up to higher floors.
    bool (*read_settings)() noexcept = nullptr;               // false if memory ran out
    cost_table* (*calibrate)(recorder& r) noexcept = nullptr; // see calibration::run()
    void (*on_new_recorder)() noexcept = nullptr; // optional, and safe in a signal handler

    const session* events = nullptr;
    u64 generation = 1; // changes when counts are forgotten
    u64 started_at = 0;
    u64 cpu_time_at_reset = 0;
    u64 time_of_children_at_reset = 0;
    // A thread is known if it has had scopes, or is the first thread or pmc's own.
    u64 known_time_at_reset = 0; // the CPU time of those, ended or not
    u64 time_of_ended_threads = 0;
    int report_thread_id = 0;
    u64 counting_since = 0; // when the generation began, in Unix nanoseconds
    int process_id = 0;
    bool is_fork_child = false;
    bool has_recorded = false;
    int thread_awaiting_report = 0; // it is in a signal handler, so snapshots must not wait for it
    descriptor_table* descriptors = nullptr;
    u64 interval = 0; // each snapshot begins the next
    u64 tasks_traced = 0;
    u64 reentrant_calls = 0;
    u64 calls_without_memory = 0;
    u64 countdowns = 0;        // begun so far, which seeds their draws
    u64 marks_left_behind = 0; // see passing_over.hpp

    thread_log* logs = nullptr;
    recorder* recorders = nullptr;
    int waiting_to_merge = 0; // recorders that have ended

    checked_mutex lock;
    thread_groups* ended = nullptr;
    u64 ended_generation = 0;
    const session* ended_events = nullptr; // a new session begins a moment before its generation

    [[nodiscard]] bool is_outdated(const recorder& r) const noexcept {
        return r.generation != load_acquire(generation) || r.events != load_acquire(events);
    }

    /// Each thread replaces its recorder at its next entry.
    void forget_counts() noexcept {
        if (const session& now = *load_acquire(events); now.tracing)
            now.trace.forget(wall_clock{}.now());
        store(reentrant_calls, 0);
        store(calls_without_memory, 0);
        store(marks_left_behind, 0);
        store(counting_since, calendar_nanoseconds());
        // In this order, a thread that ends meanwhile is not later taken for an unknown one.
        const u64 of_ended = load_acquire(time_of_ended_threads);
        store(known_time_at_reset, of_ended + time_of_live_known_threads());
        store(cpu_time_at_reset, read_system_clock(CLOCK_PROCESS_CPUTIME_ID));
        store(time_of_children_at_reset, read_time_of_children());
        atomic_add(generation, 1);
        if (const scope_sampling* service = load_acquire(load_acquire(events)->sampling)->service)
            service->forget();
        alert_all_threads();
    }

    /// For the calling thread, as it ends.
    void note_end_of_thread(thread_log& log) noexcept {
        if (log.thread_id == 0) return;
        const u64 used = read_system_clock(CLOCK_THREAD_CPUTIME_ID);
        // The kernel's part in ending a thread is still to come, and is less than either of these.
        const u64 to_come = std::min<u64>(used, 1'000'000);
        if (log.thread_id != process_id) atomic_add(time_of_ended_threads, used + to_come);
        store_release(log.thread_id, 0);
    }

    /// The CPU time of the known threads since counts were last forgotten. It may be too great.
    [[nodiscard]] u64 time_of_known_threads() const noexcept {
        const u64 of_live = time_of_live_known_threads();
        return saturating_subtract(of_live + load_acquire(time_of_ended_threads),
                                   load(known_time_at_reset));
    }

    [[nodiscard]] u64 time_of_live_known_threads() const noexcept {
        const errno_guard keep_errno;
        const auto time_of = [](int id) {
            return id == 0 ? 0 : read_system_clock(cpu_clock_of(id));
        };
        u64 sum = time_of(process_id) + time_of(load(report_thread_id));
        for (const thread_log* log = load_acquire(logs); log != nullptr; log = log->older)
            if (const int id = load_acquire(log->thread_id); id != process_id) sum += time_of(id);
        return sum;
    }

    /// Each thread folds its log at its next entry, and then picks slow calls afresh.
    u64 begin_interval() noexcept {
        const u64 begun = atomic_add(interval, 1);
        order_all();
        for (thread_log* log = load_acquire(logs); log != nullptr; log = log->older)
            if (!load(log->wants_attention)) log->demand_attention();
        return begun;
    }

    void alert_all_threads() const noexcept {
        for (thread_log* log = load_acquire(logs); log != nullptr; log = log->older)
            log->demand_attention();
    }

    /// Tells the thread that a call began on of its end elsewhere. After a fork, a guard may name
    /// a log that this process does not have.
    void tell_of_end(const void* began_on, u64 guard) const noexcept {
        for (thread_log* log = load_acquire(logs); log != nullptr; log = log->older)
            if (log == began_on) log->tell_of_end(guard);
    }
};

/// Only the module that starts the runtime uses its own. It is never destroyed, since scopes may
/// run until the process ends.
inline process_state the_runtime;

/// Threads only ever add at the head, so only the head can change under the lock.
inline void unlist(recorder& r) noexcept {
    if (replace_if(the_runtime.recorders, &r, r.next)) return;
    recorder* before = load_acquire(the_runtime.recorders);
    while (before->next != &r) before = before->next;
    before->next = r.next;
}

/// Call with the lock held. Null if there is no memory, and the ended recorders then wait.
inline const thread_groups* merge_ended() noexcept {
    const session* events = load_acquire(the_runtime.events);
    const u64 generation = load(the_runtime.generation);
    if (the_runtime.ended != nullptr &&
        (the_runtime.ended_generation != generation || the_runtime.ended_events != events))
        destroy_mapped(std::exchange(the_runtime.ended, nullptr));
    if (the_runtime.ended == nullptr)
        the_runtime.ended = make_mapped<thread_groups>(map_unforked_memory);
    if (the_runtime.ended == nullptr) return nullptr;
    the_runtime.ended_generation = generation;
    the_runtime.ended_events = events;

    for (recorder* r = load_acquire(the_runtime.recorders); r != nullptr;) {
        recorder& each = *std::exchange(r, r->next);
        if (!load_acquire(each.ended)) continue;
        if (!the_runtime.is_outdated(each)) {
            if (each.generation != generation || each.events != events) continue; // newer still
            the_runtime.ended->events.add(each.bank, each.has_moved);
            the_runtime.ended->add(each.final_name, each.fold.context.threads, each.fold.tree);
            if (each.tasks != nullptr) the_runtime.ended->add(each.final_name, 0, *each.tasks);
        }
        unlist(each);
        destroy_mapped(&each, spares.recorders);
        atomic_add(the_runtime.waiting_to_merge, -1);
    }
    return the_runtime.ended;
}

/// Never waits: whoever has the lock calls this after releasing it.
inline void merge_ended_if_free() noexcept {
    bool has_memory = true;
    while (has_memory && atomic_add(the_runtime.waiting_to_merge, 0) > 0 &&
           the_runtime.lock.try_lock()) {
        has_memory = merge_ended() != nullptr;
        the_runtime.lock.unlock();
    }
}

/// Holds the process's lock, unless the thread already does, as after exit() in a signal handler.
class process_lock {
public:
    process_lock() noexcept : is_held_(the_runtime.lock.lock()) {}
    process_lock(const process_lock&) = delete;
    process_lock& operator=(const process_lock&) = delete;
    ~process_lock() {
        if (!is_held_) return;
        the_runtime.lock.unlock();
        merge_ended_if_free();
    }
    explicit operator bool() const noexcept { return is_held_; }

private:
    bool is_held_;
};

PMC_DETAIL_END
