// Where an entry goes when the log is full or the hot path gives up on it.
//
// The slow path takes a reading, folds the log, does whatever else is due, and takes another
// reading. All between the two is charged to nobody. What lies outside them is the same every time.
#pragma once

#include <pmc/detail/scopes/calibration.hpp>
#include <pmc/detail/scopes/thread/observation.hpp>
#include <pmc/detail/scopes/thread/recorder_life.hpp>
#include <pmc/detail/scopes/thread/site_copy.hpp>

PMC_DETAIL_BEGIN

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
        if (recorder* r = log_.current) {
            r->fold_log();
            if (taken_ < route::logged && r->settle()) r->advance_to_sample(taken_);
            if (!r->is_calibrating() && !r->fold.is_paused && !the_runtime.is_outdated(*r))
                r->sampler.collect(*r->fold.calls.top);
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
            r->flaws = r->bank.take_reading(r->sample);
            if (!r->settle()) return false;
        }
        if (taken_ != route::logged || load(log_.first_lock) == no_locks) prepare_log(*r);
        if (!r->is_calibrating()) r->sampler.discard_rest();
        touch_stack();
        return true;
    }

    [[nodiscard]] bool is_distorted() const noexcept {
        return log_.observer != nullptr && log_.observer->distorts;
    }

    void name_site() noexcept {
        const scope_name* name = copy_site(*static_cast<site*>(subject_), entry_, log_.busy);
        entry_.what = address_of(name != nullptr ? name : &over_path_limit_name);
    }

    void attend_and_apply() noexcept {
        recorder* r = log_.current;
        if (exchange(log_.wants_attention, false) && r != nullptr) {
            const update_sequence::update changing{r->updates};
            drop_calls_ended_elsewhere(r->fold, log_, true);
        }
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
        if (!entry_.is_enter() || observer_ == nullptr) return;
        ++observer_->scopes[entry_.name().is_permanent ? 0 : 1];
        if (observer_->distorts) r.active->calls.top->spoil(drop_cause::stepped);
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
};

/// After a last reading that came out flawed. False if the recorder is of no more use.
PMC_DETAIL_NOINLINE bool catch_up(recorder& r) noexcept {
    const errno_guard keep_errno;
    if (r.settle()) prepare_log(r);
    if (r.is_lost) r.log->append = append_unread;
    return !r.is_lost;
}

PMC_DETAIL_NOINLINE void slow_path(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                                   std::uintptr_t what, std::uintptr_t caller) noexcept {
    if (log.taken <= route::late)
        log.current->flaws = log.current->bank.take_reading(log.current->sample);
    if (slow_entry{log, subject, {what, guard, frame, caller}}.run()) {
        recorder& r = *log.current;
        // One loop that cannot be peeled, so that the last reading has one way out.
        u64 trouble = as_loaded(0);
        for (u64 tries = as_loaded(0);; ++tries) {
            if (PMC_DETAIL_UNLIKELY(trouble != 0) && (!catch_up(r) || tries == max_catch_ups))
                break;
            r.flaws = r.bank.take_reading(r.sample);
            trouble = r.flaws | (groups_on(r.bank) ^ r.groups);
            if (trouble == 0) break;
        }
        r.resume_at_sample();
    }
    log.set_busy(0);
}

PMC_DETAIL_END
