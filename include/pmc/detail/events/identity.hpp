// What an encoding is: its kind, what it measures, and the privilege levels it counts.
#pragma once

#include <pmc/detail/events/names.hpp>
#include <pmc/detail/events/pmus.hpp>

PMC_DETAIL_BEGIN

/// Before Linux 6.6, arm64 refuses a generic event that names a core type. This is the same event
/// as that core type's PMU spells it, by the mapping in Linux's PMUv3 driver.
/// Its type is 0 if sysfs does not list one.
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

inline void set_quantity(event& counted, quantity measured) noexcept {
    counted.measures = measured;
    if (measured == quantity::cycles) counted.role = event_role::cycles;
    if (measured == quantity::instructions) counted.role = event_role::instructions;
}

/// Encodes a generic event for one core PMU, or for all if `core` is -1.
inline void encode_generic(event& counted, generic_code code, const pmu_set& pmus, int core = -1) {
    static constexpr event_role software_roles[] = {
        event_role::cpu_clock,        event_role::task_clock, event_role::page_faults,
        event_role::context_switches, event_role::none,       event_role::minor_faults,
        event_role::major_faults};
    counted.encodings[0].type = code.type;
    counted.encodings[0].config = code.config;
    counted.kind = event_kind::hardware;
    set_quantity(counted, quantity_named(generic_name(code)));
    if (code.type == type_wall_clock) {
        counted.kind = event_kind::wall_clock;
        counted.role = event_role::wall_time;
    } else if (code.type == type_off_cpu) {
        counted.kind = event_kind::off_cpu;
        counted.role = code.config == 0 ? event_role::blocked_time : event_role::preempted_time;
    } else if (code.type == type_stepped) {
        counted.kind = event_kind::stepped;
    } else if (code.type == abi::type_software) {
        counted.kind = event_kind::software;
        if (code.config <= abi::software_major_faults) counted.role = software_roles[code.config];
        if (counted.role == event_role::cpu_clock) counted.measures = quantity::task_clock;
    } else if (pmus.cores > 1) {
        counted.encoded = static_cast<u8>(core < 0 ? (1U << pmus.cores) - 1 : 1U << core);
        for (size_t at = 0; at < pmus.cores; ++at) {
            const bool raw = code.type == abi::type_raw;
            counted.encodings[at].type = raw ? pmus.core_types[at] : code.type;
            counted.encodings[at].config = code.config | (raw ? 0 : u64{pmus.core_types[at]} << 32);
            counted.native_codes[at] =
                find_arm_code(generic_name(code), pmus.core_names[at], pmus.core_types[at]);
        }
    }
}

/// Switches, migrations and tracepoints happen in the kernel, even when user code causes them.
inline bool happens_in_kernel(const event& counted) noexcept {
    const encoding& code = counted.encodings[0];
    if (counted.kind == event_kind::other) return code.type == abi::type_tracepoint;
    return counted.kind == event_kind::software &&
           (code.config == abi::software_context_switches ||
            code.config == abi::software_cpu_migrations || code.config == software_cgroup_switches);
}

/// Sets an event's flags. `unfiltered` says that its PMU cannot tell privilege levels apart.
/// Returns why the modifiers cannot be honoured, or null.
inline const char* apply_modifiers(event& counted, u32 modifiers, bool unfiltered) noexcept {
    const bool in_kernel = happens_in_kernel(counted);
    const u64 flags =
        flags_for(modifiers, in_kernel || unfiltered ? modifier::levels : modifier::user);
    const bool has_no_mode =
        counted.kind == event_kind::wall_clock || counted.kind == event_kind::off_cpu;
    counted.flags = has_no_mode ? 0 : flags;
    counted.highest_precision = (modifiers & modifier::highest_precision) != 0;
    counted.sample_read = (modifiers & modifier::sample_read) != 0;
    counted.weak = (modifiers & modifier::weak) != 0;
    if (modifiers >= 4 * modifier::precise)
        return "with those of its braces it has more than three p's";
    if (has_no_mode && names_one_mode(counted.own_modifiers))
        return "this time has no user or kernel part; drop the modifier";
    if (in_kernel && (flags & abi::exclude_kernel) != 0)
        return "it happens in the kernel, so without k it would always read 0; drop the modifier";
    if (counted.kind == event_kind::stepped &&
        (flags & filter_flags) != (flags_for(0, modifier::user) & filter_flags))
        return "it is counted in user mode only; drop the modifier";
    if (unfiltered && (flags & filter_flags) != 0)
        return "its PMU cannot tell privilege levels apart; drop the modifier";
    return nullptr;
}

/// Recognises raw and vendor encodings by the events that one PMU lists: r00c0 is `instructions`
/// where sysfs says so. `core` is the PMU's position among the core PMUs, or 0.
inline void identify_on_pmu(event_list& list, std::string_view pmu, u32 type, size_t core,
                            event_kind kind) {
    const auto is_candidate = [&](const event& counted) {
        const encoding& code = counted.encodings[core];
        return counted.kind == kind && counted.measures == quantity::none &&
               (counted.encoded & ((2U << core) - 1)) == 1U << core &&
               (code.type == type || code.type == abi::type_raw);
    };
    bool wanted = false;
    for (const event& counted : list.events) wanted = wanted || is_candidate(counted);
    if (!wanted) return;

    for (const std::string& alias : list_pmu_files(pmu, "events")) {
        const quantity measured = quantity_named(alias);
        config_words words;
        if (measured == quantity::none) continue;
        if (!place_alias(pmu, read_pmu_file(pmu, "events/", alias), words).empty()) continue;
        const double scale = read_scale(read_pmu_file(pmu, "events/", alias, ".scale"));
        for (event& counted : list.events) {
            const encoding& code = counted.encodings[core];
            if (!is_candidate(counted) || code.config != words.bits[0] ||
                code.config1 != words.bits[1] || code.config2 != words.bits[2])
                continue;
            // An alias with a scale is a multiple of what its bare encoding counts.
            if (scale == 0 || scale == counted.scale) set_quantity(counted, measured);
        }
    }
}

inline void identify_events(event_list& list, const pmu_set& pmus) {
    for (size_t core = 0; core < pmus.cores; ++core)
        identify_on_pmu(list, pmus.core_names[core], pmus.core_types[core], core,
                        event_kind::hardware);
    bool others = false;
    for (event& counted : list.events) {
        others = others || counted.kind == event_kind::other;
        // Where sysfs cannot be read, these codes may still be Intel's top-down fractions.
        const encoding& code = counted.encodings[0];
        if (pmus.cores == 0 && code.type == abi::type_raw && (code.config & 0xf8ff) == 0x8000)
            counted.needs_syscall = true;
    }
    u32 type = 0;
    if (others && read_pmu_type("msr", type))
        identify_on_pmu(list, "msr", type, 0, event_kind::other);
}

PMC_DETAIL_END
