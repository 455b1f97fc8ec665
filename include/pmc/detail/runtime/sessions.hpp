// From the settings to the session that threads record under.
#pragma once

#include <pmc/detail/base/out_of_memory.hpp>
#include <pmc/detail/events/default_events.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/recording/process_state.hpp>
#include <pmc/detail/report/destination.hpp>

PMC_DETAIL_BEGIN

/// Null if the settings are those of `old`.
inline std::unique_ptr<session> make_session(const session* old) {
    const std::string_view text = setting_view("PMC_EVENTS");
    const std::string_view reading = setting_view("PMC_READ");
    const bool tracing =
        setting_view("PMC_TRACE") == "1" || wants_trace(setting_view("PMC_OUTPUT"));
    if (old != nullptr && old->events_text == text && old->read_text == reading &&
        old->tracing == tracing && old->knows_vendor_names == knows_vendor_names())
        return nullptr;

    auto fresh = std::make_unique<session>();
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
    return fresh;
}

/// Starts a new session if the settings have changed, and allocates only then. False if memory ran
/// out.
inline bool read_settings() noexcept {
    const session* old = load_acquire(the_runtime.events);
    std::unique_ptr<session> fresh;
    if (!runs_within_memory([&] { fresh = make_session(old); })) return false;
    if (!fresh || !replace_if(the_runtime.events, old, fresh.get())) return true;
    const session* now = fresh.release();
    // Another thread may start a session meanwhile, and the last to switch must follow that one.
    for (const session* followed = nullptr; followed != now;
         now = load_acquire(the_runtime.events)) {
        the_runtime.switch_scopes((followed = now)->is_on);
        order_all();
    }
    the_runtime.forget_counts();
    return true;
}

PMC_DETAIL_END
