// Sampling: where in the code the events happen. Including this header in one file also makes
// PMC_SAMPLE work. See docs/sampling.md.
#pragma once

#include <pmc/sample.hpp>
#include <pmc/target.hpp>

PMC_DETAIL_BEGIN
class open_sampler;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// start(), stop(), refresh() and drain() may be called from any thread, and in a signal handler.
/// The other members must not run at the same time as drain() on another thread.
class sampler {
public:
    /// Takes events as `perf record -e` does. Nothing is sampled until start() or refresh().
    PMC_DETAIL_API explicit sampler(std::string_view events, target whom = {},
                                    const sampler_options& options = {});
    sampler(const sampler&) = delete;
    sampler& operator=(const sampler&) = delete;
    /// Says on stderr, once in a process, if call chains were cut short for want of frame pointers.
    PMC_DETAIL_API ~sampler();

    /// Why nothing can be sampled; empty if something can. totals() explains single events.
    [[nodiscard]] PMC_DETAIL_API std::string error() const;

    /// These return false if they could not act; error() then says why.
    PMC_DETAIL_API bool start() noexcept;
    PMC_DETAIL_API bool stop() noexcept;

    /// Starts, and stops each sampling event in each thread after `samples` more. False too if
    /// `samples` is not positive. From then on, only the threads that the target had when the
    /// sampler was made are sampled.
    PMC_DETAIL_API bool refresh(int samples) noexcept;

    /// Calls `visit(const pmc::sample&)` for each sample taken so far, and returns their number.
    /// It allocates nothing and never waits: during another drain() it returns 0.
    template <class Visit>
    std::size_t drain(Visit&& visit) {
        auto call = [&visit](const sample& taken) { visit(taken); };
        return drain_into(&call, [](void* context, const sample& taken) {
            (*static_cast<decltype(call)*>(context))(taken);
        });
    }

    /// Becomes readable when there are samples to drain or a thread has ended; -1 if unusable.
    /// Poll it, but do not read or close it.
    [[nodiscard]] PMC_DETAIL_API int descriptor() const noexcept;

    /// No more samples can come: the target has ended and is drained, or the sampler is unusable.
    [[nodiscard]] PMC_DETAIL_API bool finished() const noexcept;

    /// What each event counted while sampling was on, over all threads, or why it could not.
    [[nodiscard]] PMC_DETAIL_API counts totals() const;

    /// Samples that found their buffer full.
    [[nodiscard]] PMC_DETAIL_API std::uint64_t lost() const noexcept;

    /// How often the kernel paused an event for sampling too fast.
    [[nodiscard]] PMC_DETAIL_API std::uint64_t throttled() const noexcept;

private:
    PMC_DETAIL_API std::size_t drain_into(void* context, void (*visit)(void*, const sample&));

    detail::open_sampler* open_; // owned; a smart pointer would put its type into exported symbols
};

/// The demangled function at an address in this process. Where no symbol covers it, the result is
/// `module+0xADDRESS` as addr2line takes it, or `0xADDRESS` outside all modules. It reads files and
/// allocates, so it is not for signal handlers. Any thread may call it.
[[nodiscard]] PMC_DETAIL_API std::string function_at(std::uint64_t address);

/// The same in another process, such as sample::process(). Once that process has ended, the modules
/// are known that it had at the last call for it.
[[nodiscard]] PMC_DETAIL_API std::string function_at(std::uint64_t address, int process);

PMC_DETAIL_API_END

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/sampling/sampler.inl>
#endif
