// Offers sampling to the process's scope runtime for as long as this module is loaded.
#pragma once

#include <pmc/detail/sampling/frame_names.hpp>
#include <pmc/detail/sampling/sampled_rows.hpp>
#include <pmc/detail/sampling/thread_sampler.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_BEGIN

inline std::vector<std::string> sampling_notes(const sampling_choice& choice,
                                               const scope_samples& shared) {
    if (!choice.refusal.empty())
        return {concat({"PMC_SAMPLE sampled nothing: ", choice.refusal,
                        choice.refusal.back() == '?' ? "" : "."})};
    std::vector<std::string> notes = choice.notes;
    if (choice.unsampled_threads != 0)
        notes.push_back(concat(
            {"Threads that were not sampled: ", choice.unsampled_threads.load(), ". Cause: ",
             choice.last_error == ENOMEM
                 ? "no more memory could be locked for buffers; raise the limit with `ulimit -l`"
                 : explain_refusal(choice.sampled, choice.last_error),
             '.'}));
    if (shared.throttled != 0)
        notes.push_back(concat({"The functions' shares may be wrong: ", throttled_reason, '.'}));
    if (choice.with_callers && shared.broken_chains > shared.chains / 2)
        notes.emplace_back(
            "Most callers are missing; build the sampled code with -fno-omit-frame-pointer.");
    return notes;
}

#if PMC_DETAIL_HAS_PERF()
/// The functions of scope_sampling, which describes them.
struct sampling_service {
    static inline std::atomic<scope_samples*> shared{nullptr};
    static inline std::atomic<const sampling_history*> newest{nullptr};

    static const sampling_state* change(const sampling_state* old,
                                        const sampling_settings& settings) noexcept {
        if (shared == nullptr) {
            pin_module(&shared);
            fork_mark::shared_word();
            auto* pages = static_cast<scope_samples*>(map_memory(sizeof(scope_samples)));
            scope_samples* none = nullptr;
            if (!shared.compare_exchange_strong(none, pages) && pages != nullptr)
                unmap_memory(pages, sizeof(scope_samples));
        }
        std::unique_ptr<sampling_choice> choice;
        std::unique_ptr<sampling_history> fresh;
        const auto make = [&] {
            fresh = std::make_unique<sampling_history>();
            fresh->is_on = *settings.sample != '\0';
            const std::string wanted = concat({settings.sample, '\n', settings.stacks});
            if (old == nullptr || (fresh->is_on && old->choice->chosen_by != wanted)) {
                choice = std::make_unique<sampling_choice>();
                choice->chosen_by = wanted;
                const std::optional<bool> with_callers = yes_or_no(settings.stacks);
                if (!with_callers)
                    choice->notes.push_back(explain_not_yes_or_no("PMC_SAMPLE_STACKS") + '.');
                choose_sampling(*choice, settings.sample, settings.events, with_callers == true);
            }
            fresh->choice = choice ? choice.get() : old->choice;
            if (settings.has_counts)
                fresh->mark(fetch_snapshot(load_acquire(this_process().scopes)), !choice);
        };
        if (shared == nullptr || !runs_within_memory(make)) return nullptr;
        (void)choice.release(); // NOLINT(bugprone-unused-return-value): the history has it
        fresh->earlier = newest.exchange(fresh.get());
        return fresh.release();
    }

    static thread_sampler* begin_thread(sampling_choice* choice, void* room,
                                        descriptor_table* share) noexcept {
        if (!choice->refusal.empty()) return nullptr;
        auto* sampler = new (room) thread_sampler{*shared, *choice, share};
        const int error = sampler->open();
        if (error == 0) return sampler;
        end_thread(sampler);
        choice->last_error = error;
        ++choice->unsampled_threads;
        return nullptr;
    }

    static const u64* word_to_watch(const thread_sampler* sampler) noexcept {
        return sampler->head();
    }
    static void collect(thread_sampler* sampler, u64 path, u64 outer_caller, u64 until) noexcept {
        sampler->collect(path, outer_caller, until);
    }
    static u64 discard(thread_sampler* sampler) noexcept { return sampler->discard(); }
    static void end_thread(thread_sampler* sampler) noexcept { sampler->~thread_sampler(); }

    static void forget() noexcept {
        scope_samples* all = shared;
        if (all == nullptr) return;
        all->table.forget_samples();
        all->lost = all->estimated = all->throttled = all->chains = all->broken_chains = 0;
        all->has_gaps = false;
        if (const sampling_history* last = newest) last->choice->unsampled_threads = 0;
    }

    static sampling_summary summary_of(const sampling_choice& choice,
                                       const snapshot_to_complete& to) {
        const scope_samples& all = *shared;
        const u64 estimated = all.estimated; // older kernels may not have told the loss yet
        sampling_summary summary{choice.sampled.name, choice.sampled.role, choice.period,
                                 std::max(all.lost.load(), estimated), estimated};
        summary.misses_kernel = misses_kernel(choice.sampled);
        summary.has_gaps = all.has_gaps || all.throttled != 0 || choice.unsampled_threads != 0;
        summary.run = reinterpret_cast<std::uintptr_t>(&choice);
        name_frames(all, {to.own_code, to.own_code + to.own_functions}, summary);
        return summary;
    }

    static bool complete(const sampling_state* state, const snapshot_to_complete& snapshot,
                         byte_receiver receive, void* context) noexcept {
        const auto& history = *static_cast<const sampling_history*>(state);
        const sampling_choice& choice = *history.choice;
        byte_writer out;
        const auto write = [&] {
            profile_data data;
            byte_reader{snapshot.bytes}(data);
            if (history.bears_on(data)) {
                for (std::string& note : sampling_notes(choice, *shared))
                    data.notes.push_back(std::move(note));
                if (choice.refusal.empty()) {
                    data.sampling = summary_of(choice, snapshot);
                    history.set_bases(data);
                    give_frames_to_rows(snapshot, data);
                }
            }
            out(data);
        };
        return runs_within_memory(write) && receive(context, out.bytes.data(), out.bytes.size());
    }

    static constexpr scope_sampling table{change,  begin_thread, word_to_watch, collect,
                                          discard, end_thread,   forget,        complete};
};

// Before the constructors that have no priority, one of which starts the runtime.
[[gnu::constructor(102), gnu::used]] static void offer_sampling() noexcept {
    replace_if(this_process().sampling, nullptr, &sampling_service::table);
}

// The module can be unloaded until sampling is first used, which pins it.
[[gnu::destructor, gnu::used]] static void withdraw_sampling() noexcept {
    if (sampling_service::shared == nullptr)
        replace_if(this_process().sampling, &sampling_service::table, nullptr);
}
#endif

PMC_DETAIL_END
