// Keeps what ended threads recorded, and frees the rest of them.
#pragma once

#include <pmc/detail/recording/process_state.hpp>
#include <pmc/detail/recording/thread_totals.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

struct ended_threads {
    u64 generation = 0;
    thread_totals totals;
    // Finding a reason takes system calls, so each is kept with the error that it explains.
    int explained[max_events + 1] = {};
    std::string reasons[max_events + 1];
};

[[nodiscard]] PMC_DETAIL_NOINLINE bool is_outdated(const recorder& r) noexcept {
    return r.generation != load_acquire(r.process->generation) ||
           r.events != load_acquire(r.process->events);
}

/// Threads only ever add at the head, so only the head can change under the lock.
PMC_DETAIL_NOINLINE void unlist(process_state& process, recorder& r) noexcept {
    if (replace_if(process.recorders, &r, r.next)) return;
    recorder* before = load_acquire(process.recorders);
    while (before->next != &r) before = before->next;
    store_release(before->next, r.next);
}

/// Call with the lock held.
PMC_DETAIL_NOINLINE ended_threads& merge_ended(process_state& process) {
    if (process.ended == nullptr || process.ended->generation != load(process.generation)) {
        delete process.ended;
        process.ended = new ended_threads;
        process.ended->generation = load(process.generation);
    }
    for (recorder* r = load_acquire(process.recorders); r != nullptr; r = r->next) {
        if (!load_acquire(r->ended)) continue;
        if (!is_outdated(*r)) process.ended->totals.add(*r, r->final_name.text, true);
        unlist(process, *r);
        r->next_to_free = process.unlisted;
        process.unlisted = r;
        atomic_add(process.waiting_to_merge, -1);
    }
    if (atomic_add(process.visitors, 0) == 0) {
        while (recorder* done = process.unlisted) {
            process.unlisted = done->next_to_free;
            destroy_mapped(done);
        }
    }
    return *process.ended;
}

/// Never waits: whoever has the lock calls this after releasing it.
PMC_DETAIL_NOINLINE void merge_ended_if_free(process_state& process) {
    while (atomic_add(process.waiting_to_merge, 0) > 0 && process.lock.try_lock()) {
        merge_ended(process);
        process.lock.unlock();
    }
}

PMC_DETAIL_END
#endif
