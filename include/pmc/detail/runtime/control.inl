// The bodies for <pmc/control.hpp>. They reach the runtime through its table alone, since another
// module may hold it.
#pragma once

#include <pmc/control.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/report/output/output_path.hpp>
#include <pmc/detail/runtime/module.hpp>
#include <pmc/detail/snapshot/profile.inl>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_API_BEGIN

PMC_DETAIL_API void configure(const options& given) {
    const detail::errno_guard keep_errno;
    const auto text = [](const char* variable, const std::optional<std::string>& value) {
        if (value) detail::change_setting(variable, *value);
    };
    const auto flag = [](const char* variable, const std::optional<bool>& value) {
        if (value) detail::change_setting(variable, *value ? "1" : "");
    };
    text("PMC_EVENTS", given.events);
    text("PMC_OUTPUT", given.output);
    if (given.output) detail::anchor_output();
    text("PMC_READ", given.read);
    flag("PMC_TRACE", given.trace);
    text("PMC_BASELINE", given.baseline);
    flag("PMC_BASELINE_UPDATE", given.baseline_update);
    text("PMC_BASELINE_KEY", given.baseline_key);
    text("PMC_UNMEASURED", given.unmeasured);
    text("PMC_SAMPLE", given.sample);
    flag("PMC_SAMPLE_STACKS", given.sample_stacks);
    text("PMC_REPORT_EVERY", given.report_every);
    text("PMC_LABELS", given.labels);
    // A runtime that starts later reads the settings then.
    const detail::entry_points* runtime = detail::find_runtime();
    if (runtime != nullptr && !runtime->apply_settings()) detail::fail_for_lack_of_memory();
}

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_API profile snapshot() {
    detail::join_runtime();
    return make_profile(detail::fetch_snapshot(detail::find_runtime()));
}

PMC_DETAIL_API void reset() {
    if (const detail::entry_points* runtime = detail::find_runtime()) runtime->reset();
}
#endif

PMC_DETAIL_API profile disabled::snapshot() { return make_profile(detail::empty_snapshot()); }

PMC_DETAIL_API_END
