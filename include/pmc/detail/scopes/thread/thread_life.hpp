// A thread's first entry, entries that come while it is busy, and its end.
#pragma once

#include <pmc/detail/scopes/thread/append.hpp>

PMC_DETAIL_BEGIN

inline void add_to_list(thread_log& log) noexcept {
    log.next_stretch = mix_bits(address_of(&log)) | 1;
    do log.older = load_acquire(the_runtime.logs);
    while (!replace_if(the_runtime.logs, log.older, &log));
}

inline void adopt(thread_log& log) noexcept {
    log.append = append_unread;
    store(log.next, nullptr); // a snapshot may still be looking at the log of its last thread
    log.last = nullptr;
    log.observer = nullptr;
    log.is_ending = false;
    log.busy = 0;
    log.passing_over = log.measuring = 0;
    // Ends that were meant for its last thread. Later ones cannot name a guard that is in use.
    for (u64& cell : log.ended_elsewhere) store(cell, 0);
    store(log.has_overflowed, false);
    if (set_own_log(log))
        store(log.owner, read_thread_register());
    else
        store_release(log.is_in_use, false);
}

/// A thread's countdowns write into its log up to its last instruction, after pmc has seen it end.
inline bool try_to_reuse(thread_log& log) noexcept {
    if (load(log.is_in_use) || exchange(log.is_in_use, true)) return false;
    if (log.known_to == 0 || is_thread_gone(log.known_to)) {
        log.known_to = 0;
        return true;
    }
    store_release(log.is_in_use, false);
    return false;
}

/// Gives the thread a log, unless there is no memory.
inline void take_log() noexcept {
    const signal_blocker no_signals;
    if (&own_log() != &missing_log) return; // a signal handler got here first
    thread_log* log = load_acquire(the_runtime.logs);
    while (log != nullptr && !try_to_reuse(*log)) log = log->older;
    if (log == nullptr) {
        // Guards and countdowns point to it, so a fork child must find something there.
        static_assert(sizeof(thread_log) <= 4096);
        void* page = map_page_wiped_on_fork();
        if (page == nullptr) return;
        add_to_list(*(log = new (page) thread_log));
    }
    adopt(*log);
}

/// The thread's countdowns still point into the log that it had in the parent.
inline void take_log_in_child(thread_log& in_parent) noexcept {
    set_own_log(missing_log);
    if (&in_parent == &missing_log || &in_parent == &muted_log || &in_parent == &ended_log) return;
    thread_log& log = *new (&in_parent) thread_log;
    log.known_to = ask_thread_id();
    add_to_list(log);
    adopt(log);
}

/// Whether a signal handler has left by longjmp, so that pmc will never finish what it was doing.
/// A handler that is still running is well below what it interrupted.
inline bool was_left_busy(const thread_log& log, std::uintptr_t stack_pointer) noexcept {
    constexpr std::uintptr_t less_than_a_signal_frame = 768;
    return log.busy > thread_log::has_ended &&
           stack_pointer + less_than_a_signal_frame > log.busy &&
           (current_signal_stack().ss_flags & SS_ONSTACK) == 0;
}

/// Saves what can be saved of a recorder whose work was cut short, and gives the thread a new one.
inline void recover(thread_log& log) noexcept {
    const signal_blocker no_signals;
    if (recorder* r = log.current) {
        if (!r->updates.is_in_update())
            r->fold_log();
        else if (log.next != r->first_entry())
            ++r->fold.tree.unrecorded.lost_logs;
        hand_over(*replace_recorder(log, drop_cause::interrupted), drop_cause::interrupted);
        log.append = append_unread;
    }
    log.set_busy(0);
}

/// Tries to make the thread's log ready for an entry. A call that begins is counted if that fails.
PMC_DETAIL_NOINLINE bool make_ready(bool begins_call) noexcept {
    const errno_guard keep_errno;
    if (begins_call && &own_log() == &missing_log) take_log();
    thread_log& log = own_log();
    if (was_left_busy(log, address_of(PMC_DETAIL_FRAME()))) recover(log);
    if (begins_call && log.busy != 0 && &log != &muted_log)
        atomic_add(&log == &missing_log ? the_runtime.calls_without_memory
                                        : the_runtime.reentrant_calls,
                   1);
    return log.busy == 0;
}

/// The destructor of the log's key. It runs after those of thread_local objects.
inline void end_thread(void* key_value) noexcept {
    const errno_guard keep_errno;
    if (load(the_runtime.entry->reset) == nullptr) return; // forked without atfork handlers
    auto& log = *static_cast<thread_log*>(key_value);
    // Setting the key asks for another round, so that scopes in other keys' destructors count.
    if (!set_own_log(log) || &log == &ended_log || &log == &muted_log ||
        !std::exchange(log.is_ending, true))
        return;
    const signal_blocker no_signals;
    if (log.busy != 0) recover(log);
    set_own_log(ended_log);
    store(log.owner, 0);
    if (recorder* r = log.current) {
        r->fold_log();
        {
            const update_sequence::update changing{r->updates};
            drop_calls_ended_elsewhere(r->fold, log, true);
        }
        hand_over(*close_recorder(log), drop_cause::thread_ended);
    }
    the_runtime.note_end_of_thread(log);
    store_release(log.is_in_use, false);
}

/// Runs a request on the calling thread. False if the thread cannot take one now.
inline bool run_request(log_request request) noexcept {
    if (request.starts_recording && &own_log() == &missing_log) take_log();
    if (!make_ready(false)) return false;
    send_request(own_log(), request);
    return true;
}

/// Gets the thread a log and a recorder for a call that begins, which is counted if that fails.
PMC_DETAIL_NOINLINE bool start_recording() noexcept {
    if (!make_ready(true)) return false;
    if (own_log().current == nullptr)
        run_request({[](thread_log&, void*) noexcept {}, nullptr, true});
    if (own_log().current != nullptr) return true;
    if (load_acquire(the_runtime.events)->is_on) atomic_add(the_runtime.calls_without_memory, 1);
    return false;
}

PMC_DETAIL_END
