// How the scope runtime reaches the code behind PMC_SAMPLE, which comes with <pmc/sampler.hpp> and
// so may be in another module. Only plain C data passes.
#pragma once

#include <pmc/detail/abi/entry_points.hpp>

PMC_DETAIL_BEGIN

struct descriptor_table;
struct sampling_choice; // what one value of PMC_SAMPLE comes to on this machine
struct thread_sampler;

inline constexpr size_t thread_sampler_bytes = 512;

struct sampling_settings {
    const char* sample; // empty if it says not to sample
    const char* stacks;
    const char* events;
    bool has_counts; // so there is a snapshot to take
};

/// What holds from one change of the settings to the next.
struct sampling_state {
    sampling_choice* choice; // it stays while sampling is off, since its samples do
    bool is_on;
};

struct snapshot_to_complete {
    const char* bytes;
    /// The row of a path's hash, or a number past the rows.
    size_t (*row_of)(const void* rows, u64 path) noexcept;
    const void* rows;
    /// The hot path's functions, whose samples go to nobody even where they have no symbols.
    const std::uintptr_t* own_code;
    size_t own_functions;
};

struct scope_sampling {
    /// The state that follows `old`, which may be null. Null if memory ran out. It is never freed.
    const sampling_state* (*change)(const sampling_state* old,
                                    const sampling_settings& settings) noexcept;

    // These run on the sampled thread, and are safe in a signal handler.

    /// Null if the thread cannot be sampled, which complete() will tell. `room` has
    /// thread_sampler_bytes.
    thread_sampler* (*begin_thread)(sampling_choice* choice, void* room,
                                    descriptor_table* share) noexcept;
    /// A word that the kernel changes with each sample.
    const u64* (*word_to_watch)(const thread_sampler* sampler) noexcept;
    /// Gives a path the samples that came before the word had the value `until`. Their callers end
    /// before `outer_caller`, the return address of the function that the scope is in, if known.
    void (*collect)(thread_sampler* sampler, u64 path, u64 outer_caller, u64 until) noexcept;
    /// Gives the other samples to nobody. Returns the word's value after them.
    u64 (*discard)(thread_sampler* sampler) noexcept;
    void (*end_thread)(thread_sampler* sampler) noexcept;

    void (*forget)() noexcept;
    /// Sends the snapshot on with its samples. False if memory ran out.
    bool (*complete)(const sampling_state* state, const snapshot_to_complete& snapshot,
                     byte_receiver receive, void* context) noexcept;
};

PMC_DETAIL_END
