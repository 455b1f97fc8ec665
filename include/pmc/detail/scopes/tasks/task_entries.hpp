// The functions that pmc::task calls.
//
// A stretch begins as a scope does, with an entry in the log. Another thread may need its counts
// as soon as it ends or is suspended, so those two pause the log and fold it there and then.
#pragma once

#include <pmc/detail/scopes/tasks/stretches.hpp>
#include <pmc/detail/scopes/thread/scope_entries.hpp>

PMC_DETAIL_BEGIN

/// The thread's log if it can record now.
PMC_DETAIL_INLINE thread_log* ready_log(bool begins_call) noexcept {
    thread_log* log = caches_logs() ? &own_log<true>() : &own_log();
    if (!PMC_DETAIL_UNLIKELY(log->busy != 0 || log->current == nullptr)) return log;
    const bool is_ready = begins_call ? start_recording() : make_ready(false) && own_log().current;
    return is_ready ? &own_log() : nullptr;
}

/// While it lives, the log is folded and the thread's work is charged to nobody.
class paused_log {
public:
    PMC_DETAIL_NOINLINE explicit paused_log(thread_log* log) noexcept : log_(log) {
        if (log_ == nullptr) return;
        log_->set_busy(address_of(PMC_DETAIL_FRAME()));
        pause_log(*log_, address_of(PMC_DETAIL_FRAME()));
        if (log_->observer != nullptr) log_->observer->pause(*log_->observer);
        if ((recording = log_->current) == nullptr) return;
        recording->updates.begin_update();
        recording->fold_log_in_update();
    }
    paused_log(const paused_log&) = delete;
    paused_log& operator=(const paused_log&) = delete;
    PMC_DETAIL_NOINLINE ~paused_log() {
        if (recording != nullptr) recording->updates.end_update();
        if (log_ == nullptr) return;
        if (log_->observer != nullptr) log_->observer->resume(*log_->observer);
        // With no call open, the pause may as well last until the next entry.
        if (recording != nullptr && log_->observer == nullptr &&
            recording->active->calls.is_empty())
            log_->set_busy(0);
        else
            log_->append(nullptr, 0, 0, *log_, word_of(entry_type::resume), 0);
    }

    recorder* recording = nullptr;

private:
    thread_log* log_;
};

struct task_entries {
    static task_head* begin_task(const char* text, size_t size) noexcept {
        if (PMC_DETAIL_UNLIKELY(!load(uses_tasks)) && !exchange(uses_tasks, true))
            the_runtime.alert_all_threads();
        const paused_log paused{ready_log(true)};
        if (paused.recording == nullptr) return nullptr;
        paused.recording->active->charge(cost::pause);
        return make_task(*paused.recording, text_of(text, size));
    }

    static void end_task(task_head* task) noexcept {
        const paused_log paused{ready_log(true)};
        if (paused.recording != nullptr) paused.recording->active->charge(cost::pause);
        end_and_free(paused.recording, *static_cast<task_state*>(task));
    }

    static void finish(task_head* head) noexcept {
        const paused_log paused{ready_log(true)};
        if (paused.recording == nullptr) return;
        paused.recording->active->charge(cost::pause);
        auto& task = *static_cast<task_state*>(head);
        if (replace_if(task.finished_at, 0, paused.recording->active->clock()) &&
            load_acquire(task.references) < one_stretch)
            record_task(*paused.recording, task, true);
    }

    static void begin_stretch(task_head* head, stretch_handle* stretch) noexcept {
        auto& task = *static_cast<task_state*>(head);
        thread_log* log = ready_log(false);
        if (PMC_DETAIL_UNLIKELY(log == nullptr) && (log = log_for_stretch(task)) == nullptr) return;
        const std::uintptr_t stack_pointer = address_of(PMC_DETAIL_FRAME());
        log->set_busy(stack_pointer);
        __atomic_add_fetch(&task.references, one_stretch, __ATOMIC_RELAXED);
        *stretch = {head, log, log->next_stretch += 2, nullptr,
                    std::exchange(log->passing_over, 0)};
        const scope_name* name = log->current->active->tree.find_name(task.name.hash);
        if (PMC_DETAIL_UNLIKELY(name == nullptr)) name = &keep_task_name(*log, task);
        return log->append(nullptr, stretch->id, no_frame, *log, address_of(name),
                           address_of(task.open));
    }

    static void end_stretch(stretch_handle* stretch) noexcept {
        suspension_state* state = stretch->suspension;
        if (PMC_DETAIL_UNLIKELY(state != nullptr && load(state->is_away))) put_back(*state);
        const paused_log paused{ready_log(false)};
        auto& task = *static_cast<task_state*>(stretch->task);
        if (open_call* call = find_stretch(paused.recording, *stretch)) {
            paused.recording->active->unwind_to(call, drop_cause::out_of_order);
            close_stretch(*paused.recording, task);
            paused.recording->log->passing_over =
                state != nullptr ? state->passing_over : stretch->passing_over;
        }
        if (state != nullptr && drop_reference(*state)) std::free(state);
        u64 held = one_stretch;
        if (PMC_DETAIL_UNLIKELY(load(task.finished_at) != 0) && paused.recording != nullptr) {
            held = 1; // the last stretch of a finished task records it
            if (atomic_add(task.references, held - one_stretch) < one_stretch)
                record_task(*paused.recording, task, true);
        }
        if (atomic_add(task.references, 0 - held) != 0) return;
        if (paused.recording != nullptr) return end_and_free(paused.recording, task);
        end_task(&task);
    }

    static suspension_state* suspend(stretch_handle* stretch) noexcept {
        suspension_state*& state = stretch->suspension;
        if (state != nullptr && load(state->is_away)) return nullptr;
        const paused_log paused{ready_log(false)};
        const errno_guard keep_errno;
        auto& task = *static_cast<task_state*>(stretch->task);
        open_call* call = find_stretch(paused.recording, *stretch);
        if (call == nullptr) return nullptr;
        if (state == nullptr)
            if (void* room = std::malloc(sizeof(suspension_state)))
                state = new (room) suspension_state{{1},   &task, 0,       nullptr,
                                                    false, 0,     nullptr, stretch->passing_over};
        folder& fold = *paused.recording->active;
        if (state == nullptr) {
            fold.unwind_to(fold.calls.outer(call), drop_cause::suspended);
            task.drop_later(drop_cause::suspended);
            return nullptr;
        }
        state->id = stretch->id;
        state->calls = detach_calls(fold, *call, paused.recording->log->tickets);
        state->layout = fold.tree.layout.identity;
        close_stretch(*paused.recording, task);
        std::swap(paused.recording->log->passing_over, state->passing_over);
        fold.charge(cost::pause);
        retain_task(state);
        store_release(state->is_away, true);
        return state;
    }

    static void resume(suspension_state* state) noexcept { put_back(*state, true); }

private:
    PMC_DETAIL_NOINLINE static task_head* make_task(recorder& r, std::string_view text) noexcept {
        const errno_guard keep_errno;
        const size_t events = r.layout().events;
        const size_t own = task_state::bytes_for(*r.events);
        const size_t fixed = own + inner_sums::bytes_for(max_inner_scopes, events);
        auto* room = static_cast<char*>(std::calloc(1, fixed + text.size()));
        scope_name name = name_from_text(text, name_kind::task);
        call_tree& tree =
            r.fold.tree; // gets the path now, so that the task has a row while it waits
        const u64 now = r.fold.clock();
        ticket* open = room == nullptr
                           ? nullptr
                           : r.log->tickets.take(
                                 tree.child(tree.special(name_kind::root), name, now).hash, now);
        if (open == nullptr) {
            std::free(room);
            atomic_add(the_runtime.calls_without_memory, 1);
            return nullptr;
        }
        auto* task = new (room) task_state{};
        task->references = 1;
        name.text = {room + fixed, text.copy(room + fixed, text.size())};
        task->name = name;
        task->open = open;
        open->task = task;
        task->inside = new (room + own) inner_sums{max_inner_scopes, static_cast<u32>(events)};
        task->events = r.events;
        task->generation = r.generation;
        task->process_id = the_runtime.process_id;
        task->number = r.events->tracing ? atomic_add(the_runtime.tasks_traced, 1) : 0;
        return task;
    }

    /// A task that misses a stretch has no true count.
    PMC_DETAIL_NOINLINE static thread_log* log_for_stretch(task_state& task) noexcept {
        const bool is_on = load_acquire(the_runtime.events)->is_on;
        thread_log* log = is_on ? ready_log(true) : nullptr;
        if (log == nullptr)
            task.drop_later(is_on ? drop_cause::unrecorded_stretch : drop_cause::reset);
        return log;
    }

    PMC_DETAIL_NOINLINE static const scope_name& keep_task_name(thread_log& log,
                                                                const task_state& task) noexcept {
        const std::uintptr_t busy = log.busy;
        if (const paused_log paused{&log}; paused.recording != nullptr) {
            paused.recording->active->charge(cost::pause);
            paused.recording->active->tree.keep_name(task.name);
        }
        log.set_busy(busy);
        const scope_name* kept =
            log.current == nullptr ? nullptr : log.current->active->tree.find_name(task.name.hash);
        return kept != nullptr ? *kept : other_tasks_name;
    }

    /// The stretch's call on this thread. Without one, the task will be dropped.
    PMC_DETAIL_INLINE static open_call* find_stretch(recorder* r,
                                                     const stretch_handle& stretch) noexcept {
        call_stack* calls = r == nullptr ? nullptr : &r->active->calls;
        open_call* call = calls == nullptr ? nullptr : calls->find(stretch.id, calls->top);
        if (PMC_DETAIL_UNLIKELY(call == nullptr)) lose_stretch(r, stretch);
        return call;
    }

    PMC_DETAIL_NOINLINE static void lose_stretch(recorder* r,
                                                 const stretch_handle& stretch) noexcept {
        call_stack* calls = r == nullptr ? nullptr : &r->active->calls;
        const void* thread = stretch.suspension && stretch.suspension->thread
                                 ? stretch.suspension->thread
                                 : stretch.thread;
        auto& task = *static_cast<task_state*>(stretch.task);
        if (task.generation != load(the_runtime.generation)) task.drop_later(drop_cause::reset);
        if (calls == nullptr || thread != r->log) {
            task.drop_later(drop_cause::other_thread);
            the_runtime.tell_of_end(thread, stretch.id);
        } else if ((calls->top->flags & open_call::is_unreported) != 0 && calls->top->merged > 0) {
            --calls->top->merged;
            task.drop_later(drop_cause::unrecorded_stretch);
        } else {
            task.drop_later(drop_cause::out_of_order);
        }
    }

    /// Resumes a stretch, unless it has ended meanwhile.
    PMC_DETAIL_NOINLINE static void put_back(suspension_state& state,
                                             bool lets_go = false) noexcept {
        thread_log* log = ready_log(false);
        const bool is_away = exchange(state.is_away, false);
        if (PMC_DETAIL_UNLIKELY(log == nullptr) && is_away) log = log_for_stretch(*state.task);
        const paused_log paused{log};
        const errno_guard keep_errno;
        if (recorder* r = paused.recording) {
            r->active->charge(cost::pause);
            if (is_away) {
                attach_stretch(*r, state);
                std::swap(r->log->passing_over, state.passing_over);
            }
        }
        if (is_away) {
            state.thread = log;
            free_calls(std::exchange(state.calls, nullptr),
                       state.task->process_id == the_runtime.process_id);
        }
        if (lets_go && drop_reference(state)) std::free(&state);
    }
};

PMC_DETAIL_END
