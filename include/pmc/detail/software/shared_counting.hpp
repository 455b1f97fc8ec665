// Offers this module's software_counting to the process, whose first offer serves all modules.
#pragma once

#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/software/counted_threads.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

class counting_offer {
public:
    static software_counting& make() noexcept {
        early_modules::list();
        replace_if(this_process().stepping, nullptr, &table);
        return *load_acquire(this_process().stepping);
    }

    /// A module whose offer no one has used may be unloaded.
    static void withdraw() noexcept {
        if (!load(pinned)) replace_if(this_process().stepping, &table, nullptr);
    }

private:
    static void pin() noexcept {
        const errno_guard keep_errno;
        if (!exchange(pinned, true)) pin_module(&table);
    }

    static void prepare_threads() noexcept {
        static const bool prepared = counted_threads::prepare(table);
        pin();
        store_release(table.counts_threads, prepared);
    }

    static int start_thread(bool needs_allocator) noexcept {
        return static_cast<int>(counted_threads::start(needs_allocator));
    }

    static inline bool pinned = false;
    static inline software_counting table = {pin,
                                             signal_loans::borrow,
                                             signal_loans::give_back,
                                             signal_loans::show_handlers,
                                             signal_loans::pass_on,
                                             signal_loans::listen,
                                             prepare_threads,
                                             false,
                                             start_thread,
                                             counted_threads::read,
                                             counted_threads::suspend,
                                             counted_threads::resume};
};

inline const software_counting& shared_counting() noexcept {
    const software_counting& process = counting_offer::make();
    process.pin();
    return process;
}

// Before other constructors, which may have scopes.
[[gnu::constructor(102)]] static void offer_software_counting() noexcept {
    counting_offer::make();
    if (forces_stepping(setting_view("PMC_READ"))) prepare_thread_counting();
}

[[gnu::destructor(102)]] static void withdraw_software_counting() noexcept {
    counting_offer::withdraw();
}

PMC_DETAIL_END
#endif
