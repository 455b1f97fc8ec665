// Offers sampling to the process's scope runtime, for as long as this module is loaded.
#pragma once

#include <pmc/detail/os/process_table.hpp>
#include <pmc/detail/sampling/scope_report.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

/// The functions of scope_sampling, which describes them.
struct sampling_service {
    static inline std::atomic<scope_samples*> shared{nullptr};
    static inline std::atomic<const sampling_choice*> newest{nullptr};

    static sampling_choice* choose(const char* setting, const char* events) noexcept {
        if (shared == nullptr) {
            pin_module(&shared);
            fork_mark::shared_word();
            auto* fresh = static_cast<scope_samples*>(map_memory(sizeof(scope_samples)));
            scope_samples* none = nullptr;
            if (!shared.compare_exchange_strong(none, fresh) && fresh != nullptr)
                unmap_memory(fresh, sizeof(scope_samples));
        }
        std::unique_ptr<sampling_choice> choice;
        const auto make = [&] {
            choice = std::make_unique<sampling_choice>();
            choose_sampling(*choice, setting, events);
        };
        if (shared == nullptr || !runs_within_memory(make)) return nullptr;
        choice->earlier = newest.exchange(choice.get());
        return choice.release();
    }

    static thread_sampler* begin_thread(sampling_choice* choice, descriptor_table* share) noexcept {
        if (!choice->refusal.empty()) return nullptr;
        void* memory = map_memory(sizeof(thread_sampler));
        auto* sampler = memory != nullptr ? new (memory) thread_sampler{*shared} : nullptr;
        const int error = sampler != nullptr ? sampler->open(*choice, share) : ENOMEM;
        if (error == 0) return sampler;
        if (sampler != nullptr) end_thread(sampler);
        choice->last_error = error;
        ++choice->unsampled_threads;
        return nullptr;
    }

    static const u64* word_to_watch(const thread_sampler* sampler) noexcept {
        return sampler->head();
    }
    static void collect(thread_sampler* sampler, u64 path, u64 until) noexcept {
        sampler->collect(path, until);
    }

    static void end_thread(thread_sampler* sampler) noexcept {
        sampler->~thread_sampler();
        unmap_memory(sampler, sizeof(thread_sampler));
    }

    static void forget() noexcept {
        scope_samples* all = shared;
        if (all == nullptr) return;
        all->table.forget_samples();
        all->lost = all->estimated = all->throttled = 0;
    }

    static bool report(const sampling_choice* choice, const sample_receiver* to) noexcept {
        const scope_samples& all = *shared;
        bool received = true;
        const auto send = [&] {
            for (const std::string& note : sampling_notes(*choice, all))
                received = received && to->note(to->context, note.c_str());
            if (!choice->refusal.empty()) return;
            const u64 estimated = all.estimated; // older kernels may not have told the loss yet
            received =
                received && to->summary(to->context, choice->sampled.name.c_str(),
                                        static_cast<u8>(choice->sampled.role), choice->period,
                                        std::max(all.lost.load(), estimated), estimated);
            for (const auto& [key, samples] :
                 name_samples(all, {to->own_code, to->own_code + to->own_functions}))
                received =
                    received && to->function(to->context, key.first, key.second.c_str(), samples);
        };
        return runs_within_memory(send) && received;
    }

    static constexpr scope_sampling table{choose,     begin_thread, word_to_watch, collect,
                                          end_thread, forget,       report};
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

PMC_DETAIL_END
#endif
