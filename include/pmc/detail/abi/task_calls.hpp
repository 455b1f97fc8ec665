// The part of a task that is compiled into the user's code. A null task counts nothing.
#pragma once

#include <pmc/detail/abi/guard.hpp>

PMC_DETAIL_BEGIN

/// What other modules see of a task.
struct task_head {
    u64 references;
};

struct suspension_state;

struct stretch_handle {
    task_head* task;
    void* thread;                 // the log that it began on
    u64 id;                       // stands for a guard's address, since a stretch may be moved
    suspension_state* suspension; // from its first suspend() on
    u64 passing_over;             // what the thread's log had there before the stretch
};

/// Like all that process_table leads to, this is plain C data.
struct task_calls {
    task_head* (*begin_task)(const char* name, size_t size) noexcept;
    void (*end_task)(task_head* task) noexcept;
    void (*finish)(task_head* task) noexcept;
    void (*begin_stretch)(task_head* task, stretch_handle* stretch) noexcept;
    void (*end_stretch)(stretch_handle* stretch) noexcept;
    suspension_state* (*suspend)(stretch_handle* stretch) noexcept;
    void (*resume)(suspension_state* state) noexcept;
    /// Passes on a snapshot whose one row is the task so far. False if memory ran out.
    bool (*read)(const task_head* task, byte_receiver receive, void* context) noexcept;
};

#if PMC_DETAIL_HAS_SCOPES()
/// Null before the runtime has started, and after a fork that ran no atfork handlers.
PMC_DETAIL_GUARD const task_calls* module_tasks() noexcept {
    return static_cast<const task_calls*>(module_runtime().tasks);
}

PMC_DETAIL_GUARD task_head* begin_task(const char* name, size_t size) noexcept {
    const bool is_on = PMC_DETAIL_LOAD(module_runtime().enter) != nullptr;
    return is_on && module_tasks() != nullptr ? module_tasks()->begin_task(name, size) : nullptr;
}

inline void retain_task(task_head* task) noexcept {
    if (task != nullptr) __atomic_add_fetch(&task->references, 1, __ATOMIC_RELAXED);
}

/// Whether that was the last reference.
PMC_DETAIL_GUARD bool drop_reference(task_head& task) noexcept {
    return __atomic_sub_fetch(&task.references, 1, __ATOMIC_ACQ_REL) == 0;
}

PMC_DETAIL_GUARD void release_task(task_head* task) noexcept {
    if (task == nullptr || !drop_reference(*task)) return;
    if (const task_calls* calls = module_tasks()) calls->end_task(task);
}

PMC_DETAIL_GUARD void finish_task(task_head* task) noexcept {
    const task_calls* calls = module_tasks();
    if (task != nullptr && calls != nullptr) calls->finish(task);
}

PMC_DETAIL_GUARD void begin_stretch(task_head* task, stretch_handle& stretch) noexcept {
    const task_calls* calls = module_tasks();
    if (task != nullptr && calls != nullptr) calls->begin_stretch(task, &stretch);
}

PMC_DETAIL_GUARD void end_stretch(stretch_handle& stretch) noexcept {
    const task_calls* calls = module_tasks();
    if (stretch.task != nullptr && calls != nullptr) calls->end_stretch(&stretch);
}

PMC_DETAIL_GUARD suspension_state* suspend_stretch(stretch_handle& stretch) noexcept {
    const task_calls* calls = module_tasks();
    return stretch.task != nullptr && calls != nullptr ? calls->suspend(&stretch) : nullptr;
}

PMC_DETAIL_GUARD void resume_stretch(suspension_state* state) noexcept {
    const task_calls* calls = module_tasks();
    if (state != nullptr && calls != nullptr) calls->resume(state);
}
#endif

PMC_DETAIL_END
