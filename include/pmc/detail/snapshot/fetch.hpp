// Asking the process's runtime for a snapshot, from any module.
#pragma once

#include <pmc/detail/base/out_of_memory.hpp>
#include <pmc/detail/os/process_table.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_BEGIN

inline profile_data empty_snapshot() {
    profile_data data;
    data.machine = describe_machine();
    data.process_id = current_process_id();
    if (PMC_DETAIL_HAS_PERF() == 0)
        data.notes.emplace_back("Scopes count nothing here: perf_event exists only on Linux.");
    return data;
}

/// `send` passes bytes to a receiver, as entry_points::snapshot does.
template <class Send>
profile_data receive_snapshot(const Send& send) {
    const auto receive = [](void* data, const char* bytes, size_t) noexcept {
        return runs_within_memory([&] { byte_reader{bytes}(*static_cast<profile_data*>(data)); });
    };
    profile_data data;
    if (send(receive, &data)) return data;
    fail_for_lack_of_memory();
    data = empty_snapshot();
    data.notes.emplace_back("This report is empty because memory ran out.");
    return data;
}

/// `runtime` is what find_runtime() gave.
inline profile_data fetch_snapshot(const entry_points* runtime) {
    return runtime == nullptr ? empty_snapshot() : receive_snapshot(runtime->snapshot);
}

PMC_DETAIL_END
