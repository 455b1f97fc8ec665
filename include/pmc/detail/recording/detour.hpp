// The general way to begin and end a call, for all that the hot path gives up on.
//
// A detour first takes a whole sample, a fixed number of instructions after the user's code. If
// it then has irregular work to do, it samples again afterwards and charges the difference to
// nobody. So what is left of its cost is constant, and is calibrated for each route.
#pragma once

#include <pmc/detail/recording/abandoned_calls.hpp>
#include <pmc/detail/recording/observation.hpp>
#include <pmc/detail/recording/recording.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

class detour {
public:
    PMC_DETAIL_INLINE explicit detour(thread_state& thread) noexcept
        : thread_(thread), r_(*thread.current), was_armed_(r_.armed) {}

    /// False if the host has closed a descriptor, and the recorder must be replaced.
    PMC_DETAIL_INLINE bool begin() noexcept {
        const unsigned flaws = is_distorted() ? 0 : r_.bank.sample(r_.first_sample);
        if (is_observed()) thread_.observer->pause(*thread_.observer);
        if (PMC_DETAIL_UNLIKELY(was_armed_)) r_.disarm(thread_.top);
        r_.own.charge_mishaps(*r_.costs);
        irregular_ = was_armed_ || is_observed() || PMC_DETAIL_UNLIKELY(r_.events->tracing);
        // Not a second return: g++ would take what follows both for cold, and compile it for size.
        if (PMC_DETAIL_UNLIKELY(flaws != 0)) settle_first_sample(flaws);
        return !lost_;
    }

    PMC_DETAIL_INLINE u64 enter(site name, const call_origin& origin, route taken) noexcept {
        const bool named = taken == route::enter_named;
        if (PMC_DETAIL_UNLIKELY(named)) name = site_named(name.name, name.size);
        const path* place = r_.tree.find(*thread_.top->place->details, name.hash);
        if (PMC_DETAIL_UNLIKELY(place == nullptr || may_be_abandoned(*thread_.top, origin)))
            place = new_path_for(name, origin);
        const path& parent = *thread_.top->place->details;
        if (is_observed()) ++thread_.observer->scopes[(named ? 1 : 0) + (place == nullptr ? 2 : 0)];
        irregular_ = irregular_ || named || place == nullptr || r_.forced == taken;
        if (place == nullptr) {
            finish(named ? route::fold_named : route::fold, parent);
            return 0;
        }

        frame* call = ++thread_.top;
        const u64 token = r_.quiet.last_token += token_step;
        r_.push(call, token, *place, origin.guard, origin.is_local ? origin.stack : no_stack);
        call->caller = origin.caller;
        call->spoiled = is_distorted();
        const bool traced = PMC_DETAIL_UNLIKELY(r_.events->tracing) &&
                            place->kind == path_kind::reported &&
                            atomic_add(r_.process->trace_calls, 1) <= max_trace_calls;
        const u64* sample =
            PMC_DETAIL_UNLIKELY(irregular_) ? finish(taken, parent) : r_.first_sample;
        u64* start = r_.start_of(call);
        for (size_t column = r_.bank.columns(); column-- > 0;)
            start[column] = sample[column] - r_.own[column];
        // The rest of this detour, and the call's end, go by the thread's state now.
        const route tail = named ? taken : route::enter_early;
        if (PMC_DETAIL_UNLIKELY(irregular_))
            r_.own.spread(start, r_.costs->of(r_.armed, tail).inner, 1);
        if (traced) call->traced_from = sample[r_.own.wall_column()];
        return token;
    }

    PMC_DETAIL_INLINE void leave(u64 token, route taken) noexcept {
        irregular_ = irregular_ || r_.forced == taken;
        const auto& usual = r_.own.spread_usual(cost(route::usual));
        if (PMC_DETAIL_UNLIKELY((usual.groups_on & r_.unmeasured_groups) != 0))
            exchange(r_.attention, 1);
        const bool is_innermost = load(thread_.top->token) == (token | token_has_columns);
        irregular_ = irregular_ || !is_innermost || thread_.top->spoiled;
        if (!PMC_DETAIL_UNLIKELY(!is_innermost) || unwind_to(thread_, token))
            end_innermost_call(taken, usual.inner);
        r_.own.charge(usual);
        if (PMC_DETAIL_UNLIKELY(irregular_)) finish(taken, *thread_.top->place->details);
    }

    /// Arms a thread that is not in the middle of a call's beginning or end.
    PMC_DETAIL_NOINLINE void pass() noexcept { finish(route::fold, *thread_.top->place->details); }

    static site site_named(const char* name, size_t size) noexcept {
        if (name == nullptr) return make_site("", 0);
        return make_site(name, size == unknown_size ? std::strlen(name) : size);
    }

private:
    [[nodiscard]] PMC_DETAIL_INLINE bool is_observed() const noexcept {
        return PMC_DETAIL_UNLIKELY(thread_.observer != nullptr);
    }

    [[nodiscard]] PMC_DETAIL_INLINE bool is_distorted() const noexcept {
        return is_observed() && thread_.observer->distorts;
    }

    [[nodiscard]] PMC_DETAIL_INLINE const route_cost& cost(route taken) const noexcept {
        return r_.costs->of(was_armed_, taken);
    }

    PMC_DETAIL_NOINLINE bool settle(unsigned flaws, u64* sample) noexcept {
        r_.lost = (flaws & sample_lost) != 0 || !r_.bank.settle(sample);
        if (r_.lost || (groups_on(r_.bank) & r_.unmeasured_groups) != 0) exchange(r_.attention, 1);
        return !r_.lost;
    }

    PMC_DETAIL_NOINLINE void settle_first_sample(unsigned flaws) noexcept {
        irregular_ = true;
        lost_ = !settle(flaws, r_.first_sample);
        if (lost_ && is_observed()) thread_.observer->resume(*thread_.observer);
    }

    /// Catches up with the kernel first, while the observer is still not looking.
    PMC_DETAIL_NOINLINE void resume_observer() noexcept {
        const unsigned flaws = is_distorted() ? 0 : r_.bank.sample(r_.second_sample);
        if (flaws != 0) settle(flaws, r_.second_sample);
        thread_.observer->resume(*thread_.observer);
    }

    /// Charges irregular work to nobody. Returns the sample that marks its end.
    PMC_DETAIL_NOINLINE const u64* finish(route taken, const path& around) noexcept {
        if (is_observed()) resume_observer();
        if (is_distorted()) return r_.first_sample;
        // One loop that cannot be peeled, so that the last sample has one way out.
        auto flaws = static_cast<unsigned>(as_loaded(0));
        for (u64 tries = as_loaded(0);; ++tries) {
            if (PMC_DETAIL_UNLIKELY(flaws != 0) && !settle(flaws, r_.second_sample))
                return r_.first_sample;
            if (PMC_DETAIL_UNLIKELY(tries == max_catch_ups)) break;
            flaws = r_.bank.sample(r_.second_sample);
            if (flaws == 0) break;
        }
        r_.own.forget_mishaps();
        r_.own.charge_between(r_.first_sample, r_.second_sample, around.hidden);
        r_.own.charge(cost(taken).outer);
        if (r_.can_arm && flaws == 0 && !is_observed() && !r_.keep_unarmed) r_.try_to_arm();
        return r_.second_sample;
    }

    /// Null for a call that is folded into the one around it.
    PMC_DETAIL_NOINLINE const path* new_path_for(const site& name,
                                                 const call_origin& origin) noexcept {
        irregular_ = true;
        drop_abandoned_calls(thread_, name, origin);
        path& parent = *thread_.top->place->details;
        if (const path* known = r_.tree.find(parent, name.hash)) return known;
        const bool in_own_work =
            parent.kind == path_kind::own_work || parent.kind == path_kind::in_own_work;
        if (name.hash == own_work_site.hash)
            return is_in_own_work() ? nullptr : &r_.tree.special(path_kind::own_work);
        if (parent.kind >= path_kind::over_path_limit) {
            count_unrecorded(parent);
            return nullptr;
        }
        if (parent.kind != path_kind::root && name.hash == parent.name.hash) {
            store(parent.recursive_calls, parent.recursive_calls + 1);
            return nullptr;
        }
        const path& added = r_.tree.add(parent, name, r_.first_sample[r_.own.wall_column()]);
        if (!in_own_work) count_unrecorded(added);
        // A later call's beginning and end must find these pages present.
        std::memset(thread_.top[1].lanes, 0, sizeof thread_.top->lanes);
        if (!in_own_work) touch_stack();
        return &added;
    }

    [[nodiscard]] bool is_in_own_work() const noexcept {
        for (const frame* call = thread_.top; call != r_.frames; --call)
            if (call->place->details->kind == path_kind::own_work) return true;
        return false;
    }

    void count_unrecorded(const path& place) noexcept {
        if (place.kind == path_kind::over_path_limit) atomic_add(r_.unrecorded.over_path_limit, 1);
        if (place.kind == path_kind::over_depth_limit)
            atomic_add(r_.unrecorded.over_depth_limit, 1);
    }

    PMC_DETAIL_INLINE void end_innermost_call(route taken, const u64* usual_cost) noexcept {
        frame& call = *thread_.top;
        const path_kind kind = call.place->details->kind;
        if (PMC_DETAIL_UNLIKELY(call.spoiled)) return drop_innermost_call(thread_);
        if (PMC_DETAIL_UNLIKELY(was_armed_))
            r_.own.spread(r_.start_of(&call), cost(taken).inner, 1);
        if (PMC_DETAIL_UNLIKELY(kind == path_kind::own_work))
            hide_call(r_, call, usual_cost);
        else if (taken == route::leave_late && r_.quiet.late_values_hold)
            record_quiet_call(r_, call);
        else if (kind < path_kind::over_path_limit && record_call(r_, call, usual_cost))
            irregular_ = true;
        pop_call(thread_);
    }

    thread_state& thread_;
    recorder& r_;
    bool was_armed_;
    bool irregular_ = false;
    bool lost_ = false;
};

PMC_DETAIL_END
#endif
