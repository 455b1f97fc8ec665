// How the scope runtime reaches the code behind PMC_SAMPLE, which comes with <pmc/sampler.hpp> and
// so may be in another module. Only plain C data passes.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN

struct descriptor_table;
struct sampling_choice; // what one value of PMC_SAMPLE comes to on this machine
struct thread_sampler;

/// In place of a path's hash: the samples go to nobody.
inline constexpr u64 no_path = 0;

/// Takes what has been sampled. Texts last only for the call, which returns false without memory.
struct sample_receiver {
    void* context;
    /// The hot path's functions, whose samples go to nobody even where they have no symbols.
    const std::uintptr_t* own_code;
    size_t own_functions;
    bool (*summary)(void* context, const char* event, u8 role, u64 period, u64 lost,
                    u64 estimated) noexcept;
    /// Each path has each name once.
    bool (*function)(void* context, u64 path, const char* name, u64 samples) noexcept;
    bool (*note)(void* context, const char* sentence) noexcept;
};

struct scope_sampling {
    /// From the values of PMC_SAMPLE and PMC_EVENTS. Null if memory ran out. It is never freed.
    sampling_choice* (*choose)(const char* setting, const char* events) noexcept;

    // These run on the sampled thread, and are safe in a signal handler.

    /// Null if the thread cannot be sampled, which report() will tell.
    thread_sampler* (*begin_thread)(sampling_choice* choice, descriptor_table* share) noexcept;
    /// A word that the kernel changes with each sample.
    const u64* (*word_to_watch)(const thread_sampler* sampler) noexcept;
    /// Gives a path the samples that came before the word had the value `until`.
    void (*collect)(thread_sampler* sampler, u64 path, u64 until) noexcept;
    void (*end_thread)(thread_sampler* sampler) noexcept;

    void (*forget)() noexcept;
    /// Looks the names up. False if memory ran out.
    bool (*report)(const sampling_choice* choice, const sample_receiver* receiver) noexcept;
};

PMC_DETAIL_END
