// Taking a reading and appending an entry: the hot path, and the slow path that it gives up to.
//
// An append function has no branch but those that give up, so it costs a fixed number of
// instructions, which calibration finds. The slow path takes a reading, folds the log, does
// whatever else is due, and takes another reading. All between the two is charged to nobody. What
// lies outside them is the same every time.
#pragma once

#include <pmc/detail/scopes/thread/observation.hpp>
#include <pmc/detail/scopes/thread/recorder_life.hpp>
#include <pmc/detail/scopes/thread/site_copy.hpp>

PMC_DETAIL_BEGIN

inline void slow_path(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                      std::uintptr_t what, std::uintptr_t caller) noexcept;

PMC_DETAIL_INLINE void publish(thread_log& log, log_entry* next) noexcept {
    store_release(log.next, next);
}

/// Reads the hot columns alone. That needs no system call, and holds while no page changes. With
/// `any_size` it serves any number of registers, and any clock.
template <size_t Registers, bool WithRing>
void append_hot(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                std::uintptr_t what, std::uintptr_t caller) noexcept {
    const auto give_up = [&](route taken) PMC_DETAIL_LAMBDA {
        log.taken = taken;
        return slow_path(subject, guard, frame, log, what, caller);
    };
    constexpr bool is_unrolled = Registers != any_size;
    const size_t registers = is_unrolled ? Registers : log.current->layout().registers;
    const abi::user_page* const first_page = log.pages[0];
    // After a switch, reading a register that the pages no longer offer could fault.
    const u32 changed = load(first_page->lock) ^ load(log.first_lock);
    if (PMC_DETAIL_UNLIKELY(as_loaded(changed | (what & PMC_DETAIL_NEEDS_SLOW_PATH)) != 0))
        return give_up(route::early);

    log_entry* const entry = log.next;
    const log_entry* const last = log.last;
    *entry = {what, guard, frame, caller};
    u64* const values = entry->reading();
    const u64 rate = log.clock_rate;
    u64 numbers[is_unrolled ? Registers + 1 : 1];
    if constexpr (is_unrolled) // before the fence, loads can be paired
        for_each_index<Registers>(
            0, [&](size_t at) PMC_DETAIL_LAMBDA { numbers[at] = log.register_numbers[at]; });
    // With no register to read, a fence would cost more than it is worth to the clock.
    if (registers != 0) fence_instructions();
    for_each_index<Registers>(registers, [&](size_t at) PMC_DETAIL_LAMBDA {
        values[1 + at] = read_register((is_unrolled ? numbers : log.register_numbers)[at]);
    });
    const u64 ticks = is_unrolled ? read_cycle_clock() : log.current->bank.clock().ticks();
    if (registers != 0) fence_instructions();
    const u64 now = values[wall_column] = multiply_shift(ticks, rate, 32);
    if constexpr (WithRing) { // a column that is not counted spills into the next entry's room
        values[1 + registers] = now; // task-clock runs with the clock
        values[log.faults_column] = load(log.pages[registers]->data_head) / ring::bytes_a_record;
    }
    compiler_barrier();

    u32 locks = load(first_page->lock);
    constexpr size_t other_pages = !is_unrolled ? any_size : WithRing ? Registers : Registers - 1;
    for_each_index<other_pages>(
        registers, [&](size_t at) PMC_DETAIL_LAMBDA { locks += load(log.pages[1 + at]->lock); });
    if (PMC_DETAIL_UNLIKELY(locks != log.all_locks)) return give_up(route::late);
    publish(log, WithRing ? reinterpret_cast<log_entry*>(address_of(entry) + log.entry_size)
                          : entry->next(1 + registers));
    if (PMC_DETAIL_UNLIKELY(entry == last)) return give_up(route::logged);
    log.set_busy(0);
}

/// Reads every column, for threads that use read() or rusage, or have a group off the PMU.
inline void append_whole(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                         std::uintptr_t what, std::uintptr_t caller) noexcept {
    recorder& r = *log.current;
    r.flaws = r.bank.take_reading(r.bank_reading);
    const u64 trouble = r.flaws | (what & PMC_DETAIL_NEEDS_SLOW_PATH) | load(log.first_lock) |
                        (groups_on(r.bank) ^ r.groups);
    log.taken = route::whole;
    if (!PMC_DETAIL_UNLIKELY(trouble != 0)) {
        log_entry* entry = log.next;
        *entry = {what, guard, frame, caller};
        r.layout().convert(r.bank_reading, entry->reading());
        publish(log, entry->next(r.layout().size));
        if (!PMC_DETAIL_UNLIKELY(entry == log.last)) return log.set_busy(0);
        log.taken = route::logged;
    }
    return slow_path(subject, guard, frame, log, what, caller);
}

/// Reads nothing, for a thread that has no recorder or whose counts would be meaningless.
inline void append_unread(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                          std::uintptr_t what, std::uintptr_t caller) noexcept {
    log.taken = route::unread;
    return slow_path(subject, guard, frame, log, what, caller);
}

/// With PMC_SAMPLE, this comes before the thread's own append function.
inline void check_then_append(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                              std::uintptr_t what, std::uintptr_t caller) noexcept {
    scope_sampler& sampler = log.current->sampler;
    sampler.check();
    return sampler.append()(subject, guard, frame, log, what, caller);
}

/// Where a thread has no ring, an absent page can stand in for it.
inline append_function hot_append_for(const recorder& r) noexcept {
    static constexpr append_function unrolled[][2] = {
        {append_hot<0, true>, append_hot<0, true>},  {append_hot<1, false>, append_hot<1, true>},
        {append_hot<2, false>, append_hot<2, true>}, {append_hot<3, false>, append_hot<3, true>},
        {append_hot<4, false>, append_hot<4, true>}, {append_hot<5, true>, append_hot<5, true>},
        {append_hot<6, true>, append_hot<6, true>},  {append_hot<7, true>, append_hot<7, true>}};
    const column_layout& layout = r.layout();
    if (layout.registers >= std::size(unrolled) || !r.bank.clock().ticks_are_cycles())
        return append_hot<any_size, true>;
    return unrolled[layout.registers][layout.has_ring ? 1 : 0];
}

/// Gives the thread the append function that suits its counters now.
inline void arm_log(recorder& r) noexcept {
    r.log->append = r.arm() ? hot_append_for(r) : append_whole;
    r.sampler.arm(*r.log, r.log->append, r.is_calibrating());
    if (r.sampler.checks()) r.log->append = check_then_append;
}

/// Drops the calls that other threads have ended.
inline void drop_calls_ended_elsewhere(folder& fold, thread_log& log, bool forget) noexcept {
    const auto take = [forget](auto& cell) {
        const auto value = load(cell);
        return forget && value ? exchange(cell, {}) : value;
    };
    for (u64& cell : log.ended_elsewhere)
        if (const u64 guard = take(cell))
            if (open_call* call = fold.calls.find(guard, fold.calls.top))
                fold.drop(*call, drop_cause::other_thread);
    if (take(log.has_overflowed)) fold.unwind_to(fold.calls.root, drop_cause::other_thread);
}

/// For the calls that are open while a check slows their thread down.
inline void drop_distorted_calls(recorder& r) noexcept {
    const update_sequence::update changing{r.updates};
    const call_stack& calls = r.fold.calls;
    for (open_call* call = calls.top; call != calls.root; call = calls.outer(call))
        call->drop_later(drop_cause::stepped);
}

/// The session's costs for the way that this thread counts now, which are measured if need be.
inline const cost_table* find_costs(recorder& r) noexcept {
    constexpr int max_calibrations = 1000; // for each session, which bounds the memory
    constexpr int max_tries = 4;
    const session& events = *r.events;
    for (int tries = 0; !r.is_lost; ++tries) {
        for (const cost_table* known = load_acquire(events.costs); known != nullptr;
             known = known->older)
            if (known->state == r.counting_state()) return known;
        if (tries == 0 && r.bank.group_count() != 0) {
            // A reading that spans a change of turns shows a state that will not last.
            r.flaws = r.bank.take_reading(r.bank_reading);
            r.settle();
            continue;
        }
        if (tries == max_tries || atomic_add(events.calibrations, 1) > max_calibrations) break;
        const signal_blocker no_signals;
        cost_table* measured = the_runtime.calibrate(r);
        if (measured == nullptr) continue;
        do measured->older = load_acquire(events.costs);
        while (!replace_if(events.costs, measured->older, measured));
    }
    return nullptr;
}

/// Gets the log ready for the way that the thread counts now.
inline void prepare_log(recorder& r) noexcept {
    if (!r.is_calibrating() && r.state != r.counting_state()) {
        const cost_table* costs = find_costs(r);
        const update_sequence::update changing{r.updates};
        if (costs != nullptr) r.fold.use_costs(costs);
        r.state = r.counting_state();
    }
    r.note_movement();
    arm_log(r);
    thread_log& log = *r.log;
    order_all(); // or a demand for attention could be overwritten unseen
    if (log.observer != nullptr || (load(log.wants_attention) && !r.is_calibrating()))
        store(log.first_lock, no_locks);
}

/// One entry's way between the two readings.
class slow_entry {
public:
    slow_entry(thread_log& log, void* subject, const log_entry& entry) noexcept
        : log_(log), subject_(subject), entry_(entry), taken_(log.taken), observer_(log.observer),
          is_unusual_((entry.what & PMC_DETAIL_NEEDS_SLOW_PATH) != 0) {
        entry_.what &= ~std::uintptr_t{PMC_DETAIL_NEEDS_SLOW_PATH};
    }

    /// False if the thread's counters are not to be read.
    PMC_DETAIL_NOINLINE bool run() noexcept {
        if (observer_ != nullptr) observer_->pause(*observer_);
        const bool reads = fold_and_apply();
        if (!reads) {
            log_.append = append_unread;
            log_.last = log_.next;
        }
        if (observer_ != nullptr) observer_->resume(*observer_);
        return reads;
    }

private:
    [[nodiscard]] log_request* request() const noexcept {
        return entry_.is(entry_type::request) ? static_cast<log_request*>(subject_) : nullptr;
    }

    bool fold_and_apply() noexcept {
        const errno_guard keep_errno;
        // A calibration that has begun needs its readings.
        is_distorted_elsewhere_ = load(the_runtime.entry->distorting_checks) != 0 &&
                                  (log_.current == nullptr || !log_.current->is_calibrating());
        if (recorder* r = log_.current) {
            r->fold_log();
            if (taken_ < route::logged && r->settle()) r->advance_to_reading(taken_);
            if (!r->is_calibrating() && !r->fold.is_paused && !the_runtime.is_outdated(*r))
                r->sampler.collect(*r->fold.calls.top, *load_acquire(r->events->sampling));
        }
        if (is_unusual_ && entry_.what == 0) name_site();
        if (log_.current == nullptr || !log_.current->is_calibrating())
            attend_and_apply();
        else
            apply(*log_.current);
        if (request() != nullptr) request()->run(log_, request()->context);

        recorder* r = log_.current;
        if (r == nullptr || r->is_lost || is_distorted()) return false;
        if (observer_ != nullptr) { // catches up with the kernel while the observer is not looking
            r->flaws = r->bank.take_reading(r->bank_reading);
            if (!r->settle()) return false;
        }
        if (taken_ != route::logged || load(log_.first_lock) == no_locks) prepare_log(*r);
        if (!r->is_calibrating()) r->sampler.discard_rest();
        touch_stack();
        return true;
    }

    [[nodiscard]] bool is_distorted() const noexcept {
        return is_distorted_elsewhere_ || (log_.observer != nullptr && log_.observer->distorts);
    }

    void name_site() noexcept {
        const scope_name* name = copy_site(*static_cast<site*>(subject_), entry_, log_.busy);
        entry_.what = address_of(name != nullptr ? name : &over_path_limit_name);
    }

    void attend_and_apply() noexcept {
        recorder* r = log_.current;
        if (exchange(log_.wants_attention, false) && r != nullptr) {
            const sampling_session& sampling = *load_acquire(r->events->sampling);
            if (!r->sampler.follows(sampling) && !the_runtime.is_outdated(*r)) {
                const signal_blocker no_signals;
                r->sampler.follow(sampling, the_runtime.descriptors);
            }
            const update_sequence::update changing{r->updates};
            drop_calls_ended_elsewhere(r->fold, log_, true);
            r->enter_interval(load_acquire(the_runtime.interval));
        }
        if (exchange(log_.was_distorted, false) && r != nullptr) drop_distorted_calls(*r);
        const bool begins = entry_.is_enter() || (request() && request()->starts_recording);
        if (r != nullptr && !r->is_lost && !the_runtime.is_outdated(*r)) return apply(*r);
        if (r == nullptr && !begins) return end_elsewhere();

        const signal_blocker no_signals;
        const drop_cause cause = r != nullptr && r->is_lost                 ? r->cause_of_loss()
                                 : request() && request()->keeps_open_calls ? drop_cause::none
                                                                            : drop_cause::reset;
        recorder* old = replace_recorder(log_, cause);
        store(log_.first_lock, no_locks);
        if (log_.current != nullptr)
            apply(*log_.current);
        else if (entry_.is_enter() && load_acquire(the_runtime.events)->is_on)
            atomic_add(the_runtime.calls_without_memory, 1);
        // Only now, since a run-time name belongs to the recorder that looked it up.
        if (old != nullptr) hand_over(*old, drop_cause::reset);
    }

    void apply(recorder& r) noexcept {
        if (taken_ == route::logged) return;
        // A call must begin with the costs of the state that it runs in.
        if (r.state != r.counting_state() && !is_distorted()) {
            prepare_log(r);
            const u64 now = r.bank.clock().now();
            const update_sequence::update changing{r.updates};
            if (entry_.is_enter()) r.active->skip_to(&now, 1);
        }
        const update_sequence::update changing{r.updates};
        if (!r.active->apply(entry_)) end_elsewhere();
        if (!entry_.is_enter()) return;
        if (observer_ != nullptr) ++observer_->scopes[entry_.name().is_permanent ? 0 : 1];
        if (is_distorted()) r.active->calls.top->drop_later(drop_cause::stepped);
    }

    /// Two threads' counters are never subtracted, so such a call is dropped where it began.
    void end_elsewhere() const noexcept {
        if (is_unusual_ && entry_.is(entry_type::leave))
            the_runtime.tell_of_end(subject_, entry_.guard);
    }

    thread_log& log_;
    void* subject_;
    log_entry entry_;
    route taken_;
    scope_observer* observer_;
    bool is_unusual_;
    bool is_distorted_elsewhere_ = false;
};

/// After a last reading that came out flawed. False if the recorder is of no more use.
PMC_DETAIL_NOINLINE bool catch_up(recorder& r) noexcept {
    const errno_guard keep_errno;
    if (r.settle()) prepare_log(r);
    if (r.is_lost) r.log->append = append_unread;
    return !r.is_lost;
}

inline void slow_path(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                      std::uintptr_t what, std::uintptr_t caller) noexcept {
    if (log.taken <= route::late)
        log.current->flaws = log.current->bank.take_reading(log.current->bank_reading);
    if (slow_entry{log, subject, {what, guard, frame, caller}}.run()) {
        recorder& r = *log.current;
        // One loop that cannot be peeled, so that the last reading has one way out.
        u64 trouble = as_loaded(0);
        for (u64 tries = as_loaded(0);; ++tries) {
            if (PMC_DETAIL_UNLIKELY(trouble != 0) && (!catch_up(r) || tries == max_catch_ups))
                break;
            r.flaws = r.bank.take_reading(r.bank_reading);
            trouble = r.flaws | (groups_on(r.bank) ^ r.groups);
            if (trouble == 0) break;
        }
        r.resume_at_reading();
    }
    log.set_busy(0);
}

PMC_DETAIL_END
