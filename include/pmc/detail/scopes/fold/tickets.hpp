// Shows snapshots the open calls that are on no thread's stack: tasks, and the scopes of suspended
// stretches. Tickets are used again but never freed, so any thread may read one at any time.
#pragma once

#include <pmc/detail/abi/task_calls.hpp>
#include <pmc/detail/scopes/tree/arena.hpp>

PMC_DETAIL_BEGIN

class ticket_pool;

struct ticket {
    u64 path; // its hash; 0 once the call has ended
    u64 began;
    task_head* task;
    u64 tag; // the task's
    bool has_tag;
    ticket_pool* pool;
    ticket* older;
    ticket* next_free;
};

/// One thread takes its tickets, and any thread gives them back.
class ticket_pool {
public:
    [[nodiscard]] const ticket* newest() const noexcept { return load_acquire(newest_); }

    /// Null if there is no memory.
    ticket* take(u64 path, u64 began) noexcept {
        ticket* taken = load_acquire(free_);
        while (taken != nullptr && !replace_if(free_, taken, taken->next_free))
            taken = load_acquire(free_);
        if (taken == nullptr) {
            if (taken = static_cast<ticket*>(allocate_for_good(sizeof(ticket))); taken == nullptr)
                return nullptr;
            taken->pool = this;
            taken->older = newest_;
            store_release(newest_, taken);
        }
        store(taken->has_tag, false);
        store(taken->began, began);
        store_release(taken->path, path);
        return taken;
    }

    static void give_back(ticket& used) noexcept {
        store(used.path, 0);
        do used.next_free = load(used.pool->free_);
        while (!replace_if(used.pool->free_, used.next_free, &used));
    }

private:
    ticket* newest_ = nullptr;
    ticket* free_ = nullptr;
};

PMC_DETAIL_END
