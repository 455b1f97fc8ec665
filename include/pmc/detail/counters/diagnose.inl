// The bodies for <pmc/diagnose.hpp>.
#pragma once

#include <pmc/detail/counters/diagnosis.hpp>
#include <pmc/diagnose.hpp>

PMC_DETAIL_API_BEGIN

std::string diagnose() {
    const detail::errno_guard keep_errno;
    return detail::diagnosis{}.write();
}

std::vector<std::string> event_names() { return detail::list_event_names(); }

std::optional<std::size_t> usable_counters() { return detail::find_usable_counters(); }

PMC_DETAIL_API_END
