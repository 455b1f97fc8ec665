// From the settings to the session that threads record under.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/report/output/destination.hpp>
#include <pmc/detail/runtime/sampling_settings.hpp>
#include <pmc/detail/scopes/thread/scope_entries.hpp>

PMC_DETAIL_BEGIN

/// Null if the settings are those of `old`.
inline std::unique_ptr<session> make_session(const session* old) {
    const std::string_view text = setting_view("PMC_EVENTS");
    const std::string_view reading = setting_view("PMC_READ");
    const std::optional<bool> asks_for_trace = yes_or_no(setting_view("PMC_TRACE"));
    const bool tracing = asks_for_trace == true || wants_trace(setting_view("PMC_OUTPUT"));
    if (old != nullptr && old->events_text == text && old->read_text == reading &&
        old->tracing == tracing && old->knows_vendor_names == knows_vendor_names())
        return nullptr;

    auto fresh = std::make_unique<session>();
    fresh->events_text = text;
    fresh->read_text = reading;
    fresh->is_on = read_events_setting(text, fresh->list);
    fresh->knows_vendor_names = knows_vendor_names();
    fresh->syscall_only = forces_syscalls(reading);
    fresh->in_software = forces_stepping(reading);
    if (fresh->in_software) prepare_thread_counting();
    fresh->tracing = tracing;
    if (tracing && !fresh->trace.set_up(fresh->list.events.size())) {
        fail_for_lack_of_memory();
        return nullptr;
    }
    fresh->older = old;
    read_sampling_settings(fresh->first_sampling, *fresh);
    if (!reading.empty() && !fresh->syscall_only && !fresh->in_software)
        append(fresh->complaint,
               {"PMC_READ='", reading,
                "' was ignored: its values are 'syscall' and, on x86-64, 'step'."});
    if (!asks_for_trace)
        append(fresh->complaint,
               {fresh->complaint.empty() ? "" : " ", explain_not_yes_or_no("PMC_TRACE"), '.'});
    return fresh;
}

/// Starts a new session if the settings have changed, and allocates only then. False if memory ran
/// out.
inline bool read_settings() noexcept {
    const session* old = load_acquire(the_runtime.events);
    std::unique_ptr<session> fresh;
    if (!may_allocate(0) || !runs_within_memory([&] { fresh = make_session(old); })) return false;
    if (!fresh)
        return old == nullptr || runs_within_memory([&] { follow_sampling_settings(*old); });
    if (!replace_if(the_runtime.events, old, fresh.get())) return true;
    const session* now = fresh.release();
    // Another thread may start a session meanwhile, and the last to switch must follow that one.
    for (const session* followed = nullptr; followed != now;
         now = load_acquire(the_runtime.events)) {
        switch_scopes((followed = now)->is_on);
        order_all();
    }
    the_runtime.forget_counts();
    if (old != nullptr) old->trace.release_pages();
    return true;
}

PMC_DETAIL_END
