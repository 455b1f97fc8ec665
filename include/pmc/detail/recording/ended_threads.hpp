// Keeps what ended threads recorded, and frees the rest of them.
#pragma once

#include <pmc/detail/recording/process_state.hpp>

PMC_DETAIL_BEGIN

/// Threads only ever add at the head, so only the head can change under the lock.
inline void unlist(recorder& r) noexcept {
    if (replace_if(the_runtime.recorders, &r, r.next)) return;
    recorder* before = load_acquire(the_runtime.recorders);
    while (before->next != &r) before = before->next;
    before->next = r.next;
}

/// Call with the lock held. Null if there is no memory, and the ended recorders then wait.
inline const thread_groups* merge_ended() noexcept {
    const u64 generation = load(the_runtime.generation);
    if (the_runtime.ended != nullptr && the_runtime.ended_generation != generation)
        destroy_mapped(std::exchange(the_runtime.ended, nullptr));
    if (the_runtime.ended == nullptr)
        the_runtime.ended = make_mapped<thread_groups>(map_unforked_memory);
    if (the_runtime.ended == nullptr) return nullptr;
    the_runtime.ended_generation = generation;

    for (recorder* r = load_acquire(the_runtime.recorders); r != nullptr;) {
        recorder& each = *std::exchange(r, r->next);
        if (!load_acquire(each.ended)) continue;
        if (!the_runtime.is_outdated(each)) {
            the_runtime.ended->events.add(each.bank, each.has_moved);
            the_runtime.ended->add(each.final_name, each.fold.context.threads, each.fold.tree);
            if (each.tasks != nullptr) the_runtime.ended->add(each.final_name, 0, *each.tasks);
        }
        unlist(each);
        destroy_mapped(&each);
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
