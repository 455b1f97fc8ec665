// How a sampler samples, and what a sample holds: where a thread was when an event overflowed, and
// what it had counted since the last time.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/base/platform.hpp>

#include <cstddef>
#include <vector>

PMC_DETAIL_BEGIN
class sample_decoder;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// What sampler::drain() delivers. "The previous sample" is the previous one delivered for the same
/// event and thread, and for a process target on the same CPU. A copy allocates, and stays valid
/// after the sampler has gone.
class sample {
public:
    /// One jump, call or return that was taken.
    struct branch {
        std::uint64_t from = 0;
        std::uint64_t to = 0;
        bool mispredicted = false; ///< this and `predicted` are both false if the CPU does not tell
        bool predicted = false;
        std::optional<unsigned> cycles; ///< since the branch before it, if the CPU tells
    };

    /// The instruction pointer. pmc::function_at() names it.
    std::uint64_t ip() const noexcept { return ip_; }
    /// The kernel's ids.
    int process() const noexcept { return process_; }
    int thread() const noexcept { return thread_; }
    /// Nanoseconds on CLOCK_MONOTONIC.
    std::uint64_t time() const noexcept { return time_; }
    /// The name of the event that overflowed.
    std::string_view event() const noexcept { return event_; }

    /// What each event of the group counted since the previous sample.
    const pmc::counts& counts() const noexcept { return counts_; }

    /// Nanoseconds since the previous sample for which the thread ran with sampling on, and for
    /// which the group had counters. Both are 0 if the kernel gave no times.
    std::uint64_t time_enabled() const noexcept { return enabled_; }
    std::uint64_t time_running() const noexcept { return running_; }

    /// Samples lost from this sample's buffer since the one before it. The counts include their
    /// share.
    std::uint64_t lost_before() const noexcept { return lost_before_; }

    /// With sampler_options::call_chain: the address in user code, then the return address in each
    /// caller, innermost first. A return address minus 1 lies in the call itself.
    const std::vector<std::uint64_t>& call_chain() const noexcept { return call_chain_; }

    /// With sampler_options::branch_stack: the last branches taken in user code, newest first.
    const std::vector<branch>& branches() const noexcept { return branches_; }

    /// How often a member of the group occurred between branches()[index] and the branch before it.
    /// Empty unless the CPU logged that event. Its counters are narrow: Intel's stop at 3.
    PMC_DETAIL_API std::optional<unsigned> count_at_branch(std::size_t index,
                                                           std::string_view name) const noexcept;

private:
    friend detail::sample_decoder;

    std::uint64_t ip_ = 0;
    std::uint64_t time_ = 0;
    std::uint64_t enabled_ = 0;
    std::uint64_t running_ = 0;
    std::uint64_t lost_before_ = 0;
    int process_ = 0;
    int thread_ = 0;
    std::string_view event_; // into the list that counts_ keeps alive
    pmc::counts counts_;
    std::vector<std::uint64_t> call_chain_;
    std::vector<branch> branches_;
    std::vector<std::uint64_t> branch_counters_; // a word for each branch, or none
    std::vector<std::uint64_t> counter_masks_;   // each event's bits in such a word
};

struct sampler_options {
    /// The size of each buffer, rounded up to a power of two pages. 0 picks a size that the limit
    /// on locked memory allows.
    std::size_t buffer_bytes = 0;
    /// Samples in one buffer that make descriptor() readable. A half-full buffer always does, and
    /// with 0 nothing else does.
    unsigned wake_every = 1;
    /// Sent at each sample to the thread that made the sampler; 0 for none. Install its handler
    /// before sampling starts.
    int signal = 0;
    /// Start when the target next calls exec, with no need for start().
    bool start_at_exec = false;
    /// Fill sample::call_chain(). The sampled code needs -fno-omit-frame-pointer.
    bool call_chain = false;
    /// Fill sample::branches(). It needs a hardware event, and a CPU that records branches.
    bool branch_stack = false;
};

PMC_DETAIL_API_END
