// Having what PMC_SAMPLE has found added to a snapshot.
#pragma once

#include <pmc/detail/scopes/collect/trace_slices.hpp>
#include <pmc/detail/scopes/thread/append.hpp>
#include <pmc/detail/snapshot/transfer.hpp>

PMC_DETAIL_BEGIN

/// False if memory ran out. It may also throw std::bad_alloc.
inline bool add_sampled_functions(const sampling_session& session, const path_rows_by_hash& rows,
                                  profile_data& data) {
    if (session.complaint != nullptr) append(data.notes.emplace_back(), {session.complaint});
    if (session.state == nullptr) return true;

    const auto address = [](auto* function) { return reinterpret_cast<std::uintptr_t>(function); };
    const entry_points& entry = *the_runtime.entry;
    const std::uintptr_t own_code[] = {address(load(entry.enter)),
                                       address(load(entry.enter_named)),
                                       address(load(entry.enter_every)),
                                       address(load(entry.leave)),
                                       address(load(entry.add_items)),
                                       address(load(entry.tag_call)),
                                       address(check_then_append),
                                       address(slow_path),
                                       address(load(sampling_session::last_append))};
    const auto row_of = [](const void* all, u64 path) noexcept -> size_t {
        const auto& by_hash = *static_cast<const path_rows_by_hash*>(all);
        const auto found = by_hash.find(path);
        return found != by_hash.end() ? found->second : ~size_t{0};
    };
    byte_writer out;
    out(data);
    return session.service->complete(
        session.state, {out.bytes.data(), row_of, &rows, own_code, std::size(own_code)},
        read_snapshot, &data);
}

PMC_DETAIL_END
