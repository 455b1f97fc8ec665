// The `step` source: counts one call after another, by translation where the process allows it and
// by single-stepping otherwise. Both give the same counts.
#pragma once

#include <pmc/detail/software/followed_threads.hpp>
#include <pmc/detail/software/model/costs.hpp>

#include <optional>
#include <vector>

PMC_DETAIL_BEGIN

struct software_result : step_result {
    own_faults faults; // among those that the thread took during the call
    hidden_vector<code_count> by_address;
    std::vector<int> older_threads = {};        // those that were counted
    bool translated_others = false;             // which adds page faults that cannot be told apart
    cycle_parts parts = {};                     // of estimated-cycles
    std::optional<u64> peak_of_one_thread = {}; // of the heap, if other threads were translated
};

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
/// Works out the model's events, for a result that has all the others, from each thread's model.
inline void add_model_events(software_result& result, const hidden_vector<const model*>& models) {
    cycle_estimator of_places;
    for (code_count& place : result.by_address)
        of_places.set_model_events(place.counts, place.counts, {});
    model_counts total{};
    for (const model* each : models) {
        if (each == nullptr || !each->is_whole())
            return result.lose(model_events, step_end::no_memory_for_model);
        for (u32 at = 1; at < each->sites().size; ++at) {
            const model::site& place = each->sites().items[at];
            total += place.counts;
            if (result.by_address.empty()) continue;
            result.by_address.push_back({place.address, {}});
            of_places.set_model_events(result.by_address.back().counts, {}, place.counts);
        }
    }
    cycle_estimator of_total;
    of_total.set_model_events(result.counts, result.counts, total);
    result.parts = of_total.parts();
}

class software_counter {
public:
    /// The steady events leave out the functions that start at the addresses in `ignored`, with all
    /// that they call. It must outlive the counter.
    explicit software_counter(software_event_set wanted, const std::vector<u64>* ignored = nullptr)
        : wanted_(wanted) {
        if ((wanted & allocator_events) != 0) functions_ = find_known_functions();
        if (ignored != nullptr) {
            functions_.ignored = ignored->data();
            functions_.ignored_count = ignored->size();
        }
        translates_ = translated_.emplace(wanted_, functions_).is_possible();
        if (!translates_) translated_.reset();
    }

    [[nodiscard]] bool translates() const noexcept { return translates_; }

    /// Single-stepping is slow, so it ends at `limit`. Translation goes on to the end.
    void prepare(u64 limit) {
        if (!translates_) {
            stepper_.emplace(shared_counting(), limit, functions_);
            return;
        }
        if (!translated_) translated_.emplace(wanted_, functions_);
        faults_before_ = translated_->faults();
    }

    /// After prepare(): the call may start threads. If `counts_them`, their work is in the result,
    /// and so is that of the `older` threads that can be translated. Single-stepping follows none.
    void follow_threads(bool counts_them, const std::vector<int>& older) {
        if (!translates_ || !translated_->is_possible()) return;
        followed_.emplace(translated_->code()->options(), counts_them);
        translated_->start_threads_with(followed_->starter());
        followed_->invite(older);
    }

    void run(bound_call call) {
        if (translates_)
            translated_->run(call);
        else
            stepper_->run(call);
    }

    /// What runs until resume() is not counted.
    PMC_DETAIL_INLINE void pause() noexcept {
        if (translates_)
            translated_->pause();
        else
            stepper_->pause();
    }

    PMC_DETAIL_INLINE void resume() noexcept {
        if (translates_)
            translated_->resume();
        else
            stepper_->resume();
    }

    /// While paused: raises prepare()'s limit by `amount`, but not beyond `ceiling`.
    void raise_limit(u64 amount, u64 ceiling) noexcept {
        if (!translates_) stepper_->raise_limit(amount, ceiling);
    }

    /// Gives back all that prepare() took.
    software_result finish() {
        if (followed_) followed_->dismiss();
        software_result result{translates_ ? translated_->result() : stepper_->result(), {}, {}};
        if (translates_) {
            result.faults = {translated_->faults().in_user_mode - faults_before_.in_user_mode,
                             translated_->faults().all - faults_before_.all};
            if (result.end == step_end::finished)
                result.by_address = counts_by_address(*translated_->code());
        }
        if (followed_) {
            followed_->add_to(result, result.by_address);
            result.older_threads = followed_->older_threads();
            result.translated_others = followed_->has_any();
            if (result.translated_others)
                result.peak_of_one_thread = translated_->heap().peak_of_one_thread();
        }
        if (translates_ && result.end == step_end::finished && (wanted_ & model_events) != 0) {
            hidden_vector<const model*> models{translated_->code()->simulation};
            if (followed_) followed_->add_models_to(models);
            add_model_events(result, models);
        }
        if (functions_.count == 0) result.lose(allocator_events, step_end::no_allocator);
        followed_.reset();
        translated_.reset();
        stepper_.reset();
        return result;
    }

private:
    software_event_set wanted_;
    known_functions functions_{};
    bool translates_ = false;
    std::optional<translated_call> translated_;
    std::optional<followed_threads> followed_; // needs the signals that translated_ has borrowed
    std::optional<stepper> stepper_;
    own_faults faults_before_{};
};
#else
class software_counter {
public:
    explicit software_counter(software_event_set, const std::vector<u64>* = nullptr) noexcept {}
    [[nodiscard]] bool translates() const noexcept { return false; }
    void prepare(u64) noexcept {}
    void follow_threads(bool, const std::vector<int>&) noexcept {}
    void run(bound_call call) { call.function(call.callable); }
    void pause() noexcept {}
    void resume() noexcept {}
    void raise_limit(u64, u64) noexcept {}
    software_result finish() { return {}; }
};
#endif

/// While it lives, a thread that PMC_READ=step is counting runs at full speed.
class full_speed {
public:
    full_speed() noexcept : process_(thread_counting()) {
        was_counted_ = process_ != nullptr && process_->suspend_thread();
    }
    full_speed(const full_speed&) = delete;
    full_speed& operator=(const full_speed&) = delete;
    ~full_speed() {
        if (process_ != nullptr) process_->resume_thread();
    }

    [[nodiscard]] bool was_counted() const noexcept { return was_counted_; }

private:
    const software_counting* process_;
    bool was_counted_ = false;
};

PMC_DETAIL_END
