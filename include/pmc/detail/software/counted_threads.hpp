// PMC_READ=step: a thread runs translated from when its counters are opened, and keeps running
// totals. One module does this for the process; the others reach it through software_counting.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/software/function_search.hpp>
#include <pmc/detail/software/signal_loans.hpp>
#include <pmc/detail/software/translator.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

class counted_threads {
public:
    /// `process` has these functions. It takes no lock, which a fork child might inherit.
    static bool prepare(const software_counting& process) noexcept {
        store(table, &process);
        if (load_acquire(functions) == nullptr) runs_within_memory(find_functions);
        pthread_key_t key{};
        if (load_acquire(exit_key) != no_key) return true;
        if (::pthread_key_create(&key, end_thread) != 0) return false;
        if (!replace_if(exit_key, no_key, key)) ::pthread_key_delete(key);
        return true;
    }

    /// It calls no allocator, so a scope may.
    static step_end start(software_event wanted) noexcept {
        if (wanted == software_event::peak_heap) return step_end::only_in_checks;
        state& own = of_thread;
        const bool knows_functions =
            own.held != nullptr ? own.held->knows_functions() : load_acquire(functions) != nullptr;
        if ((set_of(wanted) & allocator_events) != 0 && !knows_functions)
            return step_end::no_allocator;
        const step_end started = start_translation(own);
        const bool needs_model = (set_of(wanted) & model_events) != 0;
        return started == step_end::running && needs_model ? start_model(own) : started;
    }

    static bool read(software_reading* now) noexcept {
        const state& own = of_thread;
        // The totals stand still during a measurement, which drops the calls that are open.
        if (!tell_translator<marker::probe>() && (own.suspensions == 0 || !own.was_translated))
            return false;
        const translations& code = own.held->code->code();
        if (code.simulation != nullptr) {
            tell_translator<marker::read_model>();
            if (!code.has_whole_model()) return false;
        }
        now->totals = {};
        code.add_up(now->totals);
        now->own_faults = code.cache.faults.all;
        now->restarts = own.restarts + code.calls.unknown_allocations;
        return true;
    }

    static bool suspend() noexcept {
        state& own = of_thread;
        if (own.suspensions++ == 0)
            own.was_translated =
                tell_translator<marker::probe>() && tell_translator<marker::pause>();
        return own.was_translated;
    }

    static void resume() noexcept {
        state& own = of_thread;
        if (--own.suspensions != 0) return;
        ++own.restarts;
        if (own.was_translated) own.held->code->enter();
    }

    // The rest serves check_scopes, and so is in use only if PMC_BASELINE is set.

    static inline thread_starter* starter = nullptr; // of the threads that counted ones start

    /// For a thread that is being counted.
    static const translation_options& own_options() noexcept {
        return of_thread.held->code->code().options();
    }

    /// The calls that are open on the thread stay whole, and `work` is in none of their counts.
    template <class Work>
    static void while_untranslated(const Work& work) {
        const bool was_translated = of_thread.held != nullptr && tell_translator<marker::probe>() &&
                                    tell_translator<marker::pause>();
        const bool had_memory = runs_within_memory(work);
        if (was_translated) of_thread.held->code->enter();
        if (!had_memory) fail_for_lack_of_memory();
    }

    /// Calls `visit(const translations&, bool is_at_rest)`. The calling thread's own is at rest.
    template <class Visit>
    static void for_each_translation(const Visit& visit) {
        for (pooled* next = load_acquire(newest); next != nullptr; next = next->older) {
            if (next->code->is_inherited()) continue;
            const bool is_borrowed = !exchange(next->in_use, true);
            visit(next->code->code(), is_borrowed || next == of_thread.held);
            if (is_borrowed) store_release(next->in_use, false);
        }
    }

private:
    /// Translators are reused and never unmapped, because a thread that one has started may still
    /// have an instruction of it to run.
    struct pooled {
        translator* code;
        pooled* older;
        bool in_use;

        [[nodiscard]] bool knows_functions() const noexcept {
            return code->code().options().functions.count != 0;
        }
    };

    struct state {
        pooled* held;
        u64 restarts;
        unsigned suspensions;
        bool was_translated;
    };

    static inline const software_counting* table = nullptr;
    static inline const known_functions* functions = nullptr;
    static constexpr pthread_key_t no_key = ~pthread_key_t{0};
    static inline pthread_key_t exit_key = no_key;
    static inline pooled* newest = nullptr;
    static inline thread_local state of_thread{};

    static void find_functions() {
        const known_functions found = find_known_functions();
        if (found.count != 0) store_release(functions, new known_functions{found});
    }

    static pooled* take_from_pool() noexcept {
        const known_functions* const known = load_acquire(functions);
        for (pooled* next = load_acquire(newest); next != nullptr; next = next->older)
            if (!next->code->is_inherited() && next->knows_functions() == (known != nullptr) &&
                !exchange(next->in_use, true))
                return next;
        translation_options options{counters::running_totals, translated_events & ~model_events,
                                    known != nullptr ? *known : known_functions{}};
        options.also_by_address = !setting_view("PMC_BASELINE").empty();
        translator* const code = translator::open(*load(table), options);
        if (code == nullptr) return nullptr;
        if (options.also_by_address) code->start_threads_with(load(starter));
        auto* const added = static_cast<pooled*>(map_memory(sizeof(pooled)));
        if (added == nullptr) {
            translator::closer{}(code);
            return nullptr;
        }
        *added = {code, nullptr, true};
        do added->older = load_acquire(newest);
        while (!replace_if(newest, added->older, added));
        return added;
    }

    static bool hold_translator(state& own) noexcept {
        own.held = take_from_pool();
        if (own.held == nullptr) return false;
        load(table)->borrow_signals(fault_signals);
        if (model* const used = own.held->code->code().simulation) used->restart_cold();
        ::pthread_setspecific(exit_key, &own);
        return true;
    }

    static step_end start_translation(state& own) noexcept {
        if (own.held != nullptr && tell_translator<marker::probe>()) return step_end::running;
        if (own.suspensions != 0) return step_end::nested;
        if (own.held != nullptr && own.held->code->is_inherited()) own.held = nullptr;
        // Either a handler has interrupted the translator, whose variables are in use, or the
        // thread has jumped out of a handler. The two cannot be told apart.
        if (own.held != nullptr && own.held->code->end() == step_end::running)
            return step_end::left_handler;
        if (own.held == nullptr && !hold_translator(own)) return step_end::no_memory;
        load(table)->listen(own.held->code->listener());
        own.held->code->begin();
        ++own.restarts;
        own.held->code->enter();
        return step_end::running;
    }

    static step_end start_model(const state& own) noexcept {
        translator& running = *own.held->code;
        if (running.code().simulation == nullptr && tell_translator<marker::pause>()) {
            running.add_model();
            running.enter();
        }
        return running.code().has_whole_model() ? step_end::running : step_end::no_memory_for_model;
    }

    static void end_thread(void*) noexcept {
        state& own = of_thread;
        tell_translator<marker::pause>();
        load(table)->listen(nullptr);
        load(table)->return_signals(fault_signals);
        if (own.held != nullptr) store_release(own.held->in_use, false);
        own.held = nullptr;
    }
};

/// Offers this module's software_counting to the process, whose first offer serves all modules.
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
        const bool prepared = counted_threads::prepare(table);
        pin();
        store_release(table.counts_threads, prepared);
    }

    static int start_thread(software_event wanted) noexcept {
        return static_cast<int>(counted_threads::start(wanted));
    }

    static inline bool pinned = false;
    static inline software_counting table = {pin,
                                             signal_loans::borrow,
                                             signal_loans::give_back,
                                             signal_loans::show_handlers,
                                             signal_loans::pass_on,
                                             signal_loans::listen,
                                             &signal_loans::threads,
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
