// Borrowing signals from the program, and giving them back. One module does this for the process;
// the others reach it through software_counting.
#pragma once

#include <pmc/detail/software/cpu.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// The calling thread's link in that state, or null. Thread-local storage would not do, since its
/// first use on a thread may allocate.
PMC_DETAIL_BARE thread_link* own_link(const thread_register& threads, u64 state) noexcept {
    thread_link* link = __atomic_load_n(&threads.newest_link, __ATOMIC_ACQUIRE);
    const long thread = link == nullptr ? 0 : bare_system_call(SYS_gettid);
    while (link != nullptr && (__atomic_load_n(&link->thread, __ATOMIC_ACQUIRE) != thread ||
                               __atomic_load_n(&link->state, __ATOMIC_ACQUIRE) != state))
        link = link->older;
    return link;
}

class signal_loans {
public:
    /// Ends any translation that is running on this thread. That translator would see the
    /// sigaction calls below, and wait for the lock that is held here.
    PMC_DETAIL_BARE static bool borrow(u64 set) noexcept {
        tell_translator<marker::nest>();
        const u64 mask = lock();
        bool granted = true;
        for (int signal = 1; signal <= last_signal; ++signal) {
            if ((set & signal_bit(signal)) == 0) continue;
            ++loans[signal];
            granted = install(signal) && granted;
        }
        unlock(mask);
        return granted;
    }

    /// Call it after borrow(), even if that failed.
    PMC_DETAIL_BARE static void give_back(u64 set) noexcept {
        const u64 mask = lock();
        for (int signal = 1; signal <= last_signal; ++signal)
            if ((set & signal_bit(signal)) != 0 && --loans[signal] == 0) uninstall(signal);
        unlock(mask);
    }

    PMC_DETAIL_BARE static void show_handlers(u64 set, bool shown) noexcept {
        const u64 mask = lock();
        for (int signal = 1; signal <= last_signal; ++signal) {
            if ((set & signal_bit(signal)) == 0 || loans[signal] == 0) continue;
            if (shown)
                uninstall(signal);
            else
                install(signal);
        }
        unlock(mask);
    }

    /// The program's handler may throw, or never return.
    PMC_DETAIL_BARE static void pass_on(int signal, void* info, void* context) {
        const action& host = hosts[signal];
        if (host.handler == by_default) {
            change_action(signal, &host, nullptr);
            bare_system_call(SYS_tkill, static_cast<u64>(bare_system_call(SYS_gettid)),
                             static_cast<u64>(signal));
        } else if (host.handler != ignored) {
            if (signal == SIGTRAP) { // the others arrive with the program's own mask
                const u64 blocked =
                    value_at<u64>(address_of(&static_cast<ucontext_t*>(context)->uc_sigmask));
                change_signal_mask(SIG_SETMASK, blocked | host.mask | signal_bit(SIGTRAP));
            }
            reinterpret_cast<void (*)(int, void*, void*)>(host.handler)(signal, info, context);
        }
    }

    PMC_DETAIL_BARE static signal_listener* listen(signal_listener* wanted) noexcept {
        signal_listener* const former = listener;
        listener = wanted;
        __atomic_add_fetch(&threads.listening_threads,
                           int{wanted != nullptr} - int{former != nullptr}, __ATOMIC_SEQ_CST);
        return former;
    }

    /// Installs a handler, if the program has left the signal as it was.
    static bool take_unused(int signal, void (*handler)(int, void*, void*)) noexcept {
        action former{};
        const action next{reinterpret_cast<u64>(handler), SA_SIGINFO | SA_RESTART | has_restorer,
                          reinterpret_cast<u64>(&pmc_v3_signal_return), largest_u64};
        return change_action(signal, nullptr, &former) && former.handler == by_default &&
               change_action(signal, &next, nullptr);
    }

    /// Ignoring the signal first discards it wherever it is still pending.
    static void restore_unused(int signal) noexcept {
        for (const u64 handler : {ignored, by_default}) {
            const action next{handler, 0, 0, 0};
            change_action(signal, &next, nullptr);
        }
    }

    static inline thread_register threads{};

private:
    /// The kernel's sigaction. The library's call would let a sanitizer wrap the handler.
    struct action {
        u64 handler;
        u64 flags;
        u64 restorer;
        u64 mask;
    };

    static constexpr int last_signal = SIGSEGV;
    static constexpr u64 by_default = 0;
    static constexpr u64 ignored = 1;
    static constexpr u64 has_restorer = 0x04000000;

    static inline action hosts[last_signal + 1];
    static inline int loans[last_signal + 1];
    static inline long locking_process = 0;
    static inline thread_local signal_listener* listener = nullptr;

    PMC_DETAIL_BARE static void on_signal(int signal, void* info, void* context) {
        const thread_link* const link = own_link(threads, thread_link::in_translation);
        signal_listener* const own = link != nullptr ? link->listener : listener;
        if (own == nullptr) return pass_on(signal, info, context);
        own->on_signal(own, signal, info, context);
    }

    /// Blocks all signals, and returns the former mask. A fork child ignores its parent's lock.
    PMC_DETAIL_BARE static u64 lock() noexcept {
        const u64 mask = change_signal_mask(SIG_SETMASK, largest_u64);
        const long process = bare_system_call(SYS_getpid);
        while (__atomic_exchange_n(&locking_process, process, __ATOMIC_ACQUIRE) == process)
            bare_system_call(SYS_sched_yield);
        return mask;
    }

    PMC_DETAIL_BARE static void unlock(u64 mask) noexcept {
        __atomic_store_n(&locking_process, 0, __ATOMIC_RELEASE);
        change_signal_mask(SIG_SETMASK, mask);
    }

    PMC_DETAIL_BARE static bool change_action(int signal, const action* wanted,
                                              action* former) noexcept {
        return bare_system_call(SYS_rt_sigaction, static_cast<u64>(signal), address_of(wanted),
                                address_of(former), sizeof(u64)) == 0;
    }

    PMC_DETAIL_BARE static bool install(int signal) noexcept {
        action next; // NOLINT: zeroing it may call memset
        next.handler = next.flags = 0;
        if (!change_action(signal, nullptr, &next)) return false;
        if (next.handler == reinterpret_cast<u64>(&on_signal)) return true;
        // A fault that no one handles needs no address.
        if (signal != SIGTRAP && next.handler <= ignored) return true;
        change_action(signal, nullptr, &hosts[signal]);
        next.handler = reinterpret_cast<u64>(&on_signal);
        next.flags |= SA_SIGINFO;
        if (signal == SIGTRAP) {
            next.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | has_restorer;
            next.restorer = reinterpret_cast<u64>(&pmc_v3_signal_return);
            // After a wild jump the handler faults on reading the code, and the program should
            // hear.
            next.mask = ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS));
        }
        return change_action(signal, &next, nullptr);
    }

    /// A handler that the program has installed meanwhile stays.
    PMC_DETAIL_BARE static void uninstall(int signal) noexcept {
        action current; // NOLINT: zeroing it may call memset
        current.handler = 0;
        if (change_action(signal, nullptr, &current) &&
            current.handler == reinterpret_cast<u64>(&on_signal))
            change_action(signal, &hosts[signal], nullptr);
    }
};

PMC_DETAIL_END
#endif
