// Giving a thread its recorder, replacing it, and taking it away. Only the last allocates.
#pragma once

#include <pmc/detail/recording/calibration.hpp>
#include <pmc/detail/recording/ended_threads.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

PMC_DETAIL_INLINE void set_busy(thread_state& thread, std::uintptr_t busy) noexcept {
    compiler_barrier();
    thread.busy = busy;
    compiler_barrier();
}

/// Threads that race here each make a plan, so that none waits. One plan is kept.
PMC_DETAIL_NOINLINE const group_plan* plan_of(const session& events) noexcept {
    if (const group_plan* known = load_acquire(events.plan)) return known;
    auto* plan = make_mapped<group_plan>();
    if (plan == nullptr) return nullptr;
    make_plan(*plan, events.list, {target{}, false, events.syscall_only});
    if (!replace_if(events.plan, nullptr, plan)) destroy_mapped(plan);
    return load_acquire(events.plan);
}

/// Null if scopes are off, or there is no memory.
PMC_DETAIL_NOINLINE recorder* make_recorder(process_state& process, const recorder* old) noexcept {
    // The program may have set a variable since it started.
    if (load_acquire(load_acquire(process.events)->plan) == nullptr) process.read_settings(process);
    const u64 generation = load_acquire(process.generation);
    const session& events = *load_acquire(process.events);
    if (!events.is_on) {
        exchange(process.entry->enter, nullptr);
        // configure() may just have turned scopes on again.
        if (load_acquire(process.events) != &events)
            process.choose_hot_path(*process.entry, hot_shape::any);
    }
    const group_plan* plan = events.is_on ? plan_of(events) : nullptr;
    recorder* r = plan == nullptr ? nullptr : make_mapped<recorder>(map_unforked_memory);
    if (r == nullptr) return nullptr;
    r->process = &process;
    r->events = &events;
    r->generation = generation;
    r->is_sequel = old != nullptr && old->generation == generation;
    r->thread_id = current_thread_id();
    r->name = current_thread_name();
    r->quiet.last_token = mix_bits(atomic_add(process.threads_seen, 1)) * token_step;
    if (!r->set_up(*plan, process.descriptors)) {
        destroy_mapped(r);
        return nullptr;
    }
    process.choose_hot_path(*process.entry, r->shape);
    do store(r->next, load_acquire(process.recorders));
    while (!replace_if(process.recorders, load(r->next), r));
    return r;
}

/// The recorder then belongs to the process, and may go at any moment.
PMC_DETAIL_NOINLINE void hand_over(recorder& r) noexcept {
    process_state& process = *r.process;
    r.final_name = current_thread_name();
    store_release(r.ended, true);
    atomic_add(process.waiting_to_merge, 1);
}

PMC_DETAIL_NOINLINE void drop_open_calls(thread_state& thread) noexcept {
    for (frame* call = thread.top; call != thread.current->frames; --call)
        claim_dropped(*call, load(call->token) & ~(token_step - 1));
}

/// Runs on a busy thread, and leaves it busy.
PMC_DETAIL_NOINLINE void calibrate(thread_state& thread) noexcept {
    const std::uintptr_t busy = thread.busy;
    scope_observer* observer = thread.observer;
    thread.observer = nullptr;
    recorder& r = *thread.current;
    r.is_calibrating = true;
    r.unmeasured_groups = 0;
    r.unmeasured_hot_path = false;
    thread.busy = 0;
    calibration::run(thread);
    thread.busy = busy;
    r.is_calibrating = false;
    if (calibration::may_try(r)) {
        r.unmeasured_groups = ~r.costs->groups_measured;
        r.unmeasured_hot_path = !r.costs->measured[1];
    }
    r.quiet.late_values_hold = false; // they would be a probe's
    thread.observer = observer;
    if (observer != nullptr && r.armed) r.disarm(thread.top);
    if (r.lost || is_outdated(r)) r.demand_attention();
    r.quiet.distrust(r.shape); // a call may have ended on another thread meanwhile
}

/// Opens the old recorder's open calls again in the new one, so that later calls keep their paths.
/// They count from now, or else are dropped.
PMC_DETAIL_NOINLINE void carry_over(thread_state& thread, recorder& old, const frame* old_top,
                                    bool keep_counting) noexcept {
    recorder& r = *thread.current;
    for (frame* call = old.frames + 1; call <= old_top; ++call) {
        const u64 token = load(call->token);
        const path& place = *call->place->details;
        const site& name = place.kind == path_kind::own_work ? own_work_site : place.name;
        if ((token & token_dropped) != 0 || !replace_if(call->token, token, token | token_dropped))
            continue;
        if (place.kind >= path_kind::over_path_limit) break;
        detour again{thread};
        const call_origin origin{call->guard, 0, call->caller, false};
        if (!again.begin() || again.enter(name, origin, route::enter_early) == 0) continue;
        thread.top->stack = call->stack;
        store_release(thread.top->token, token | token_has_columns);
        thread.top->spoiled = call->spoiled || !keep_counting;
    }
    if (r.lost) r.demand_attention();
}

/// Gives the thread a new recorder, and sets `busy`. If that fails, it keeps any old one, closed.
PMC_DETAIL_NOINLINE bool replace_recorder(thread_state& thread, process_state& process,
                                          std::uintptr_t busy,
                                          bool keep_counting = false) noexcept {
    const errno_guard keep_errno;
    const signal_blocker no_signals;
    thread.busy = thread_state::inside_pmc;
    recorder* old = thread.current;
    const frame* old_top = thread.top;
    if (old != nullptr) old->close();
    recorder* fresh = make_recorder(process, old);
    if (fresh == nullptr) {
        if (old != nullptr) drop_open_calls(thread);
        thread.busy = old == nullptr ? thread_state::no_recorder : busy;
        return false;
    }
    thread.current = fresh;
    thread.top = fresh->frames;
    ::pthread_setspecific(process.thread_end, &process);
    for (int turn = 0; turn < 2; ++turn) fresh->bank.sample(fresh->first_sample); // who is on
    calibrate(thread);
    if (old != nullptr) {
        carry_over(thread, *old, old_top, keep_counting);
        hand_over(*old);
    }
    thread.busy = busy;
    return true;
}

/// Does what `attention` was set for. False if the thread cannot record now.
PMC_DETAIL_NOINLINE bool look_round(thread_state& thread) noexcept {
    recorder& r = *thread.current;
    exchange(r.attention, 0);
    if (r.is_calibrating) return true; // calibrate() looks again at its end
    if (r.lost || is_outdated(r)) return replace_recorder(thread, *r.process, thread.busy);
    if (thread.observer == nullptr && calibration::lacks_something(r, *r.costs)) {
        const errno_guard keep_errno;
        const signal_blocker no_signals;
        calibrate(thread);
    }
    return true;
}

/// For reset() and configure(): the caller's open calls start again.
PMC_DETAIL_NOINLINE void restart_this_thread(process_state& process) noexcept {
    thread_state& thread = this_thread;
    if (thread.busy == 0 && is_outdated(*thread.current))
        replace_recorder(thread, process, 0, true);
}

/// The destructor of the thread's key. It runs after those of thread_local objects.
PMC_DETAIL_NOINLINE void end_thread(void* key_value) noexcept {
    const errno_guard keep_errno;
    thread_state& thread = this_thread;
    auto& process = *static_cast<process_state*>(key_value);
    if (process.entry->reset == nullptr) return; // forked without atfork handlers
    if (!thread.is_ending) { // asks for another round, so that scopes in other keys' destructors
                             // count
        thread.is_ending = true;
        if (::pthread_setspecific(process.thread_end, &process) == 0) return;
    }
    set_busy(thread, thread_state::inside_pmc);
    drop_open_calls(thread);
    thread.current->close();
    hand_over(*thread.current);
    thread.current = nullptr;
    merge_ended_if_free(process);
    set_busy(thread, thread_state::ended);
}

PMC_DETAIL_END
#endif
