// How a sampler samples.
#pragma once

#include <pmc/detail/base/platform.hpp>

#include <cstddef>

PMC_DETAIL_API_BEGIN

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
