// The names of the events that this machine may have.
#pragma once

#include <pmc/detail/events/names.hpp>
#include <pmc/detail/events/pmus.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// The usual spelling of every generic event. Whether the CPU has one shows only on opening it.
inline std::vector<std::string> list_generic_names() {
    std::vector<std::string> names;
    for (const u32 type : {abi::type_hardware, abi::type_software, abi::type_cache, type_stepped}) {
        for (u64 at = 0; at < 42; ++at) {
            const u64 cache = at / 6 | at / 2 % 3 << 8 | at % 2 << 16;
            std::string name = generic_name({type, type == abi::type_cache ? cache : at});
            if (!name.empty()) names.push_back(std::move(name));
        }
    }
    names.push_back(generic_name({type_wall_clock, 0}));
    return names;
}

/// The generic names, then each event in sysfs as pmu/name/.
inline std::vector<std::string> list_event_names() {
    std::vector<std::string> names = list_generic_names();
    for (const std::string& pmu : list_system_directory(pmu_directory))
        for (const std::string& alias : list_pmu_files(pmu, "events"))
            if (is_event_file(alias)) names.push_back(concat({pmu, '/', alias, '/'}));
    return names;
}

PMC_DETAIL_END
