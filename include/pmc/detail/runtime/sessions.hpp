// From the settings to the session that threads record under.
#pragma once

#include <pmc/detail/events/resolver.hpp>
#include <pmc/detail/recording/hot_path.hpp>
#include <pmc/detail/recording/snapshot.hpp>
#include <pmc/detail/report/destination.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

/// Starts a new generation. Each thread replaces its recorder at its next scope.
inline void forget_counts(process_state& process) noexcept {
    store(process.trace_calls, 0);
    store(process.reentrant_calls, 0);
    atomic_add(process.generation, 1);
    atomic_add(process.visitors, 1);
    for (recorder* r = load_acquire(process.recorders); r != nullptr; r = load_acquire(r->next))
        r->demand_attention();
    atomic_add(process.visitors, -1);
}

/// Starts a new session if the settings have changed. It allocates only then.
inline void read_settings(process_state& process) noexcept {
    const std::string_view text = setting_view("PMC_EVENTS");
    const std::string_view reading = setting_view("PMC_READ");
    const bool tracing =
        setting_view("PMC_TRACE") == "1" || wants_trace(setting_view("PMC_OUTPUT"));
    const session* old = load_acquire(process.events);
    if (old != nullptr && old->events_text == text && old->read_text == reading &&
        old->tracing == tracing && old->knows_vendor_names == (knows_vendor_names()))
        return;

    auto* fresh = new session; // NOLINT(bugprone-unhandled-exception-at-new): like its strings
    fresh->events_text = text;
    fresh->read_text = reading;
    fresh->is_on = read_events_setting(text, fresh->list);
    fresh->knows_vendor_names = knows_vendor_names();
    fresh->syscall_only = forces_syscalls(reading);
    fresh->tracing = tracing;
    fresh->older = old;
    if (!reading.empty() && !fresh->syscall_only)
        append(fresh->complaint,
               {"PMC_READ='", reading, "' was ignored: its only value is 'syscall'."});
    if (!replace_if(process.events, old, fresh)) { // another thread has just done it
        delete fresh;
        return;
    }
    if (fresh->is_on)
        choose_hot_path(*process.entry, hot_shape::any);
    else
        store(process.entry->enter, nullptr);
    forget_counts(process);
}

PMC_DETAIL_END
#endif
