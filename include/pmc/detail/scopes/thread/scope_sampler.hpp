// The scope engine's side of PMC_SAMPLE.
#pragma once

#include <pmc/detail/abi/scope_sampling.hpp>
#include <pmc/detail/scopes/fold/open_calls.hpp>
#include <pmc/detail/scopes/thread/thread_log.hpp>

#include <string>

PMC_DETAIL_BEGIN

/// What is sampled, from one change of the settings to the next. Never freed.
struct sampling_session {
    std::string setting; // empty if it says not to sample
    std::string callers_setting;
    bool lacks_service = false; // sampling was asked for, and no module has its code
    const char* complaint = nullptr;
    const scope_sampling* service = nullptr;
    const sampling_state* state = nullptr; // null until something is sampled
    const sampling_session* older = nullptr;

    static inline append_function last_append = nullptr; // that any sampled thread has used

    [[nodiscard]] sampling_choice* choice() const noexcept {
        return state != nullptr ? state->choice : nullptr;
    }
};

/// Notices a thread's new samples at each entry, and hands them to a path.
class scope_sampler {
public:
    [[nodiscard]] bool follows(const sampling_session& session) const noexcept {
        return session_ == &session;
    }

    /// Begins, ends or changes the thread's sampling. Block signals first.
    void follow(const sampling_session& session, descriptor_table* share) noexcept {
        end();
        session_ = &session;
        if (checks()) sampler_ = session.service->begin_thread(session.choice(), room_, share);
    }

    void end() noexcept {
        if (sampler_ != nullptr) session_->service->end_thread(std::exchange(sampler_, nullptr));
        word_ = &seen_;
        found_ = seen_ = 0;
    }

    /// Threads that could not be sampled check too, since all share one table of costs.
    [[nodiscard]] bool checks() const noexcept {
        return session_ != nullptr && session_->state != nullptr && session_->state->is_on;
    }

    /// `append` is what check_then_append() goes on to. Calibration must not be disturbed.
    void arm(thread_log& log, append_function append, bool is_calibrating) noexcept {
        append_ = append;
        word_ = sampler_ == nullptr || is_calibrating ? &seen_
                                                      : session_->service->word_to_watch(sampler_);
        to_divert_[0] = &unused_;
        to_divert_[1] = &log.first_lock;
        if (checks()) store(sampling_session::last_append, append);
    }

    [[nodiscard]] append_function append() const noexcept { return append_; }

    /// Sends the entry to the slow path if there are new samples. It has no branch, so that it
    /// costs the same either way.
    PMC_DETAIL_INLINE void check() noexcept {
        found_ = load(*word_);
        store(*to_divert_[as_loaded(found_ != seen_ ? 1 : 0)], no_locks);
    }

    /// The samples up to the last check() were taken inside this call.
    void collect(const open_call& innermost, const sampling_session& newest) noexcept {
        if (sampler_ == nullptr || session_->choice() != newest.choice() ||
            innermost.is_dropped() || !innermost.place->is_reported())
            return;
        session_->service->collect(sampler_, innermost.place->hash,
                                   caller_is_exact ? innermost.caller : 0, found_);
    }

    /// For what was sampled outside all scopes, or in the slow path.
    void discard_rest() noexcept {
        if (sampler_ != nullptr) found_ = seen_ = session_->service->discard(sampler_);
    }

private:
    using lock_word = decltype(thread_log::first_lock);

    const u64* word_ = &seen_;
    u64 seen_ = 0;
    u64 found_ = 0;
    lock_word* to_divert_[2] = {};
    lock_word unused_ = 0;
    append_function append_ = nullptr;
    const sampling_session* session_ = nullptr;
    thread_sampler* sampler_ = nullptr;
    u64 room_[thread_sampler_bytes / sizeof(u64)];
};

PMC_DETAIL_END
