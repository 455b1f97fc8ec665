// A target's id of 0 stands for the caller's own, as it does in perf_event_open.
#pragma once

#include <pmc/detail/os/threads.hpp>
#include <pmc/target.hpp>

PMC_DETAIL_BEGIN

inline target with_own_id(target whom) noexcept {
    if (whom.id() != 0) return whom;
    if (whom.type() == target::kind::thread) return target::thread(current_thread_id());
    return whom.type() == target::kind::process ? target::process(current_process_id()) : whom;
}

PMC_DETAIL_END
