// What check_scopes learns under PMC_READ=step besides the scopes' own counts: what the threads
// that they start do outside any scope, and where in the program the counts arose.
#pragma once

#include <pmc/detail/check/scratch.hpp>
#include <pmc/detail/software/software_counter.hpp>

PMC_DETAIL_BEGIN

struct program_counts {
    bool has_started_threads = false;
    step_result of_started_threads{step_end::finished, {}, 0, {}};
    hidden_vector<code_count> by_address; // of all threads
};

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
/// Follows each thread that a counted thread starts, until it ends or enters a scope of its own.
class started_threads {
public:
    static translator* prepare(thread_starter*) noexcept {
        const errno_guard keep_errno;
        translator* prepared = nullptr;
        runs_within_memory([&] {
            const locked_state<started_threads> state;
            thread_starter* const starter = state->followed().starter();
            prepared = starter->prepare(starter);
        });
        return prepared;
    }

    /// Lets go of the threads that are still running.
    void add_to(program_counts& all) {
        if (current_ != nullptr) {
            software_result latest{{step_end::finished, {}, 0, {}}, {}, {{}}};
            current_->dismiss();
            current_->add_to(latest, latest.by_address);
            if (with_model_ && latest.end == step_end::finished) {
                hidden_vector<const model*> models;
                current_->add_models_to(models);
                add_model_events(latest, models);
            }
            for (size_t at = 0; at < software_event_count; ++at) {
                const auto which = static_cast<software_event>(at);
                if (latest.end_of(which) != step_end::finished)
                    so_far_.of_started_threads.lose(set_of(which), latest.end_of(which));
            }
            so_far_.has_started_threads = true;
            so_far_.of_started_threads.counts += latest.counts;
            for (const code_count& place : latest.by_address) so_far_.by_address.push_back(place);
            current_.reset();
        }
        all = program_counts{so_far_};
    }

private:
    followed_threads& followed() {
        if (current_ != nullptr) return *current_;
        translation_options options = counted_threads::own_options();
        options.kept = counters::for_each_block;
        with_model_ = (options.wanted & model_events) != 0;
        current_ = std::make_unique<followed_threads>(options, true);
        current_->end_at_own_counting();
        return *current_;
    }

    std::unique_ptr<followed_threads> current_;
    bool with_model_ = false;
    program_counts so_far_;
};

[[gnu::constructor(102)]] static void offer_to_follow_threads() noexcept {
    static thread_starter starter{started_threads::prepare};
    store(counted_threads::starter, &starter);
}

inline program_counts count_whole_program() {
    program_counts all;
    counted_threads::while_untranslated([&] {
        locked_state<started_threads> {
            } -> add_to(all);
        counted_threads::for_each_translation([&](const translations& code, bool is_at_rest) {
            if (is_at_rest)
                add_counts_by_address(code, all.by_address);
            else // its table of calls may move at any moment
                add_counts_of_blocks(code, all.by_address);
        });
    });
    return all;
}
#else
inline program_counts count_whole_program() { return {}; }
#endif

PMC_DETAIL_END
