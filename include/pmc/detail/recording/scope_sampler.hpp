// A thread's side of PMC_SAMPLE: noticing new samples at each entry, and handing them to a path.
#pragma once

#include <pmc/detail/abi/scope_sampling.hpp>
#include <pmc/detail/recording/open_calls.hpp>
#include <pmc/detail/recording/thread_log.hpp>

PMC_DETAIL_BEGIN

/// What a session samples.
struct sampling_session {
    std::string setting;
    const scope_sampling* service = nullptr; // null unless there is a `choice`
    sampling_choice* choice = nullptr;
    bool lacks_service = false; // sampling was asked for, and no module has its code
    mutable append_function last_append = nullptr; // that any thread has used
};

class scope_sampler {
public:
    void begin(const sampling_session& session, descriptor_table* share) noexcept {
        service_ = session.service;
        if (service_ != nullptr) sampler_ = service_->begin_thread(session.choice, share);
    }

    void end() noexcept {
        if (sampler_ != nullptr) service_->end_thread(std::exchange(sampler_, nullptr));
        word_ = &seen_;
    }

    /// `append` is what check_then_append() goes on to. Calibration must not be disturbed.
    void arm(thread_log& log, append_function append, bool is_calibrating) noexcept {
        append_ = append;
        word_ = sampler_ == nullptr || is_calibrating ? &seen_ : service_->word_to_watch(sampler_);
        to_spoil_[0] = &unused_;
        to_spoil_[1] = &log.first_lock;
    }

    [[nodiscard]] append_function append() const noexcept { return append_; }

    /// Sends the entry to the slow path if there are new samples. It has no branch, so that it
    /// costs the same either way.
    PMC_DETAIL_INLINE void check() noexcept {
        found_ = load(*word_);
        store(*to_spoil_[as_loaded(found_ != seen_ ? 1 : 0)], no_locks);
    }

    /// The samples up to the last check() were taken inside this call.
    void collect(const open_call& innermost) noexcept {
        if (sampler_ == nullptr || innermost.is_dropped() || !innermost.place->is_reported())
            return;
        service_->collect(sampler_, innermost.place->hash, found_);
    }

    /// For what was sampled outside all scopes, or in the slow path.
    void discard_rest() noexcept {
        if (sampler_ == nullptr) return;
        found_ = seen_ = load(*service_->word_to_watch(sampler_));
        service_->collect(sampler_, no_path, seen_);
    }

private:
    using lock_word = decltype(thread_log::first_lock);

    const u64* word_ = &seen_;
    u64 seen_ = 0;
    u64 found_ = 0;
    lock_word* to_spoil_[2] = {};
    lock_word unused_ = 0;
    append_function append_ = nullptr;
    const scope_sampling* service_ = nullptr;
    thread_sampler* sampler_ = nullptr;
};

PMC_DETAIL_END
