// The architected Arm event behind each generic one, as Linux's PMUv3 driver maps them.
#pragma once

#include <pmc/detail/events/formats.hpp>

PMC_DETAIL_BEGIN

/// Before Linux 6.6, arm64 refuses a generic event that names a core type. This is the same event
/// as that core type's PMU spells it. Its type is 0 if sysfs does not list one.
inline generic_code find_arm_code(std::string_view generic_name, std::string_view pmu, u32 type) {
    static constexpr const char* table[][2] = {
        {"cycles", "cpu_cycles"},
        {"instructions", "inst_retired"},
        {"cache-references L1-dcache-loads", "l1d_cache"},
        {"cache-misses L1-dcache-load-misses", "l1d_cache_refill"},
        {"branches", "br_retired"},
        {"branches", "pc_write_retired"},
        {"branch-misses branch-load-misses", "br_mis_pred"},
        {"branch-loads", "br_pred"},
        {"bus-cycles", "bus_cycles"},
        {"stalled-cycles-frontend", "stall_frontend"},
        {"stalled-cycles-backend", "stall_backend"},
        {"L1-icache-loads", "l1i_cache"},
        {"L1-icache-load-misses", "l1i_cache_refill"},
        {"LLC-loads", "ll_cache_rd"},
        {"LLC-load-misses", "ll_cache_miss_rd"},
        {"dTLB-loads", "l1d_tlb"},
        {"dTLB-load-misses", "l1d_tlb_refill"},
        {"iTLB-loads", "l1i_tlb"},
        {"iTLB-load-misses", "l1i_tlb_refill"}};
    for (const auto& [generic, native] : table) {
        config_words words;
        if (is_among(generic_name, generic) &&
            place_alias(pmu, read_pmu_file(pmu, "events/", native), words).empty())
            return {type, words.bits[0]};
    }
    return {};
}

PMC_DETAIL_END
