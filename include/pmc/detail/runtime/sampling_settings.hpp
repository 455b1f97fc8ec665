// From PMC_SAMPLE to what the threads sample. It can change while the counts go on.
#pragma once

#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/scopes/thread/process_state.hpp>

PMC_DETAIL_BEGIN

/// PMC_SAMPLE, or nothing if it says not to sample.
inline std::string_view sampling_setting() noexcept {
    const std::string_view setting = setting_view("PMC_SAMPLE");
    return yes_or_no(setting) == false || same_name(setting, "none") ? std::string_view{} : setting;
}

inline bool lacks_sampling_service() noexcept {
    return !sampling_setting().empty() && load_acquire(this_process().sampling) == nullptr;
}

/// `fresh` may have the service and the state of the session before it.
inline void read_sampling_settings(sampling_session& fresh, const session& events) {
    append(fresh.setting, {sampling_setting()});
    append(fresh.callers_setting, {setting_view("PMC_SAMPLE_STACKS")});
    fresh.lacks_service = lacks_sampling_service();
    if (!events.is_on) return;
    if (setting_view("PMC_SAMPLE").empty() && yes_or_no(fresh.callers_setting) != false)
        fresh.complaint = "PMC_SAMPLE_STACKS does nothing without PMC_SAMPLE=1.";
    if (fresh.setting.empty() && fresh.state == nullptr) return;
    if (fresh.lacks_service) {
        fresh.complaint = "PMC_SAMPLE sampled nothing: add #include <pmc/sampler.hpp> to one file "
                          "of the program.";
    } else if (events.in_software) {
        fresh.complaint =
            "PMC_SAMPLE was ignored: with PMC_READ=step, samples would lie in translated code.";
    } else {
        fresh.service = load_acquire(this_process().sampling);
        fresh.state = fresh.service->change(
            fresh.state, {fresh.setting.c_str(), fresh.callers_setting.c_str(),
                          events.events_text.c_str(), load_acquire(events.plan) != nullptr});
        if (fresh.state == nullptr) fail_for_lack_of_memory();
    }
}

/// Does nothing, and allocates nothing, unless the settings have changed. The samples so far stay
/// unless others of a different kind would join them.
inline void follow_sampling_settings(const session& events) {
    for (;;) { // another thread may be doing the same
        const sampling_session* old = load_acquire(events.sampling);
        if (old->setting == sampling_setting() &&
            old->callers_setting == setting_view("PMC_SAMPLE_STACKS") &&
            old->lacks_service == lacks_sampling_service())
            return;
        auto fresh = std::make_unique<sampling_session>();
        fresh->service = old->service;
        fresh->state = old->state;
        fresh->older = old;
        read_sampling_settings(*fresh, events);
        if (!replace_if(events.sampling, old, fresh.get())) continue;
        if (const sampling_session* now = fresh.release(); now->choice() != old->choice())
            now->service->forget();
        the_runtime.alert_all_threads();
    }
}

PMC_DETAIL_END
