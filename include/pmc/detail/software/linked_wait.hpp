// A thread that has a thread_link makes its system calls in a routine outside the code cache, since
// it may sleep through the end of the check. Each CPU's folder has that routine.
#pragma once

#include <pmc/detail/os/thread_state.hpp>
#include <pmc/detail/software/bare_code.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_linked_wait(); // the system call itself
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_linked_resume();

PMC_DETAIL_BEGIN

/// The state for a link whose thread is in a system call, and is to go on untranslated after it.
PMC_DETAIL_BARE u64 resume_untranslated() noexcept {
    return reinterpret_cast<u64>(&pmc_v3_linked_resume);
}

/// Each module has a copy of that routine.
PMC_DETAIL_BARE bool is_linked_call(u64 address) noexcept {
    const auto own = reinterpret_cast<u64>(&pmc_v3_linked_wait);
    return is_readable(address) && is_readable(address + 8) &&
           value_at<u64>(address) == value_at<u64>(own) &&
           value_at<u64>(address + 8) == value_at<u64>(own + 8);
}

/// For the thread that waits at `call`. False if its way still leads back into a translator.
PMC_DETAIL_BARE bool free_abandoned_link(thread_link& link, u64 call) noexcept {
    const u64 resume = call + (resume_untranslated() - reinterpret_cast<u64>(&pmc_v3_linked_wait));
    if (__atomic_load_n(&link.state, __ATOMIC_ACQUIRE) != resume) return false;
    __atomic_store_n(&link.thread, 0, __ATOMIC_RELEASE);
    return true;
}

PMC_DETAIL_END
#endif
