// Finds events that open and are scheduled, yet never count, as under some hypervisors.
#pragma once

#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/events/generic_list.hpp>

#include <cstdlib>

PMC_DETAIL_BEGIN

/// Loads that wait for each other and for fresh memory.
inline void miss_caches() noexcept {
    constexpr u32 size = 4 << 20;
    void* memory = std::calloc(size, 1);
    if (memory == nullptr) return;
    auto* bytes = static_cast<volatile u8*>(memory);
    u32 state = 1;
    for (int turn = 0; turn < 20'000; ++turn) {
        state = state * 1'664'525 + 1'013'904'223 + bytes[(state >> 8) % size];
        if (state >> 31 != 0) bytes[(state >> 4) % size] = static_cast<u8>(turn);
    }
    std::free(memory);
}

/// The generic hardware events that are refused as dead, and those of the cache that read exactly
/// 0 over that load, separated by commas.
inline std::string find_dead_events() {
    constexpr u64 generic_hardware_events = 10;
    std::string names;
    for (u64 config = 0; config < generic_hardware_events; ++config) {
        const generic_code code{abi::type_hardware, config};
        const open_set set{list_of_generic(&code, 1), open_options{{}, true}};
        point start[2]; // the event, and wall-time
        point end[2];
        set.read(start);
        if (start[0].status.error == 0 && !can_be_tried(set.list()->events[0]))
            miss_caches();
        else if (start[0].status.error != dead_counter)
            continue;
        set.read(end);
        const interval found = interval_between(end[0], start[0]);
        if (found.error == dead_counter || (found.quality == quality::exact && found.raw == 0))
            append(names, {names.empty() ? "" : ", ", set.list()->events[0].name});
    }
    return names;
}

PMC_DETAIL_END
