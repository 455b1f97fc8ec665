// The names that mean the same on every machine, and the modifiers after a name, as in cycles:uk.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/events/event.hpp>

PMC_DETAIL_BEGIN

// In each table, an entry's position is its number in the kernel's ABI.
inline constexpr const char* hardware_names[] = {"cycles cpu-cycles",
                                                 "instructions",
                                                 "cache-references",
                                                 "cache-misses",
                                                 "branches branch-instructions",
                                                 "branch-misses",
                                                 "bus-cycles",
                                                 "stalled-cycles-frontend idle-cycles-frontend",
                                                 "stalled-cycles-backend idle-cycles-backend",
                                                 "ref-cycles",
                                                 nullptr};
inline constexpr const char* software_names[] = {"cpu-clock",
                                                 "task-clock",
                                                 "page-faults faults",
                                                 "context-switches cs",
                                                 "cpu-migrations migrations",
                                                 "minor-faults",
                                                 "major-faults",
                                                 "alignment-faults",
                                                 "emulation-faults",
                                                 "dummy",
                                                 "bpf-output",
                                                 "cgroup-switches",
                                                 nullptr};
inline constexpr const char* cache_names[] = {"L1-dcache l1-d l1d L1-data",
                                              "L1-icache l1-i l1i L1-instruction",
                                              "LLC L2",
                                              "dTLB d-tlb data-TLB",
                                              "iTLB i-tlb instruction-TLB",
                                              "branch bpu btb bpc",
                                              "node",
                                              nullptr};
inline constexpr const char* cache_operations[] = {
    "load loads read", "store stores write",
    "prefetch prefetches speculative-read speculative-load", nullptr};
inline constexpr const char* cache_results[] = {"refs reference ops access", "misses miss",
                                                nullptr};
/// In the order of software_event.
inline constexpr const char* stepped_names[] = {"steady-instructions",
                                                "allocations",
                                                "allocated-bytes",
                                                "peak-heap",
                                                "system-calls",
                                                "estimated-cycles",
                                                "simulated-l1-misses",
                                                "simulated-llc-misses",
                                                "simulated-branch-misses",
                                                nullptr};
inline constexpr auto stepped_name_count = static_cast<u64>(software_event::instructions);
static_assert(stepped_names[stepped_name_count] == nullptr);
inline constexpr const char* off_cpu_names[] = {"blocked-time", "preempted-time", nullptr};
inline constexpr const char* wall_time_names = "wall-time duration_time";
inline constexpr u64 software_cgroup_switches = 11;

/// In the order of `quantity`. The first spelling is what a metric asks for.
inline constexpr const char* quantity_names[] = {
    "",
    "wall-time",
    "task-clock",
    "msr/tsc/ tsc",
    "msr/aperf/ aperf",
    "msr/mperf/ mperf",
    "cycles cpu-cycles",
    "instructions inst_retired",
    "ref-cycles",
    "branches branch-instructions",
    "branch-misses",
    "cache-references",
    "cache-misses",
    "L1-dcache-loads",
    "L1-dcache-load-misses",
    "L1-icache-loads",
    "L1-icache-load-misses",
    "LLC-loads",
    "LLC-load-misses",
    "dTLB-loads",
    "dTLB-load-misses",
    "iTLB-loads",
    "iTLB-load-misses",
    "cycles-t",
    "cycles-ct",
    "tx-start",
    "el-start",
    "topdown-total-slots",
    "topdown-slots-issued",
    "topdown-slots-retired",
    "topdown-fetch-bubbles",
    "topdown-recovery-bubbles",
    "slots",
    "topdown-retiring",
    "topdown-bad-spec",
    "topdown-fe-bound",
    "topdown-be-bound",
    "topdown-heavy-ops topdown-br-mispredict topdown-fetch-lat topdown-mem-bound",
    nullptr};
static_assert(quantity_names[static_cast<size_t>(quantity::topdown_level_2) + 1] == nullptr);

/// Finds the entry of a null-terminated table that has this spelling.
inline bool find_name(std::string_view name, const char* const* table, u64& number) noexcept {
    for (number = 0; table[number] != nullptr; ++number)
        if (is_among(name, table[number])) return true;
    return false;
}

inline quantity quantity_named(std::string_view name) noexcept {
    u64 number = 0;
    return find_name(name, quantity_names, number) ? static_cast<quantity>(number) : quantity::none;
}

/// Removes one of a table's spellings from the front of a hyphenated name.
inline bool take_name(std::string_view& name, const char* const* table, u64& number) noexcept {
    for (size_t end = 1; end <= name.size() && end <= 16; ++end) {
        const bool last = end == name.size();
        const bool hyphen = end + 1 < name.size() && (name[end] == '-' || name[end] == '_');
        u64 found = 0;
        if (!(last || hyphen) || !find_name(text_before(name, end), table, found)) continue;
        name.remove_prefix(last ? end : end + 1);
        number = found;
        return true;
    }
    return false;
}

/// Instruction caches are not written to, and the iTLB and the branch predictor are only read.
inline bool cache_has_operation(u64 cache, u64 operation) noexcept {
    return operation == 0 || (cache != 4 && cache != 5 && (cache != 1 || operation != 1));
}

inline bool find_cache_event(std::string_view name, u64& config) noexcept {
    u64 cache = 0;
    u64 operation = 0;
    u64 result = 0;
    if (!take_name(name, cache_names, cache)) return false;
    const bool operation_first = take_name(name, cache_operations, operation);
    take_name(name, cache_results, result);
    if (!operation_first) take_name(name, cache_operations, operation);
    config = cache | operation << 8 | result << 16;
    return name.empty() && cache_has_operation(cache, operation);
}

inline bool find_raw_event(std::string_view name, u64& config) noexcept {
    if (!take_prefix(name, "r")) return false;
    take_prefix(name, "0x");
    return read_digits(name, 16, config);
}

inline bool find_generic(std::string_view name, generic_code& code) noexcept {
    if (find_name(name, hardware_names, code.config))
        code.type = abi::type_hardware;
    else if (find_name(name, software_names, code.config))
        code.type = abi::type_software;
    else if (find_name(name, stepped_names, code.config))
        code.type = type_stepped;
    else if (find_name(name, off_cpu_names, code.config))
        code.type = type_off_cpu;
    else if (find_cache_event(name, code.config))
        code.type = abi::type_cache;
    else if (find_raw_event(name, code.config))
        code.type = abi::type_raw;
    else if (is_among(name, wall_time_names))
        code = {type_wall_clock, 0};
    else
        return false;
    return true;
}

/// The usual spelling of a code. Empty if it has none.
inline std::string generic_name(generic_code code) {
    const u64 cache = code.config & 0xff;
    const u64 operation = code.config >> 8 & 0xff;
    const u64 result = code.config >> 16;
    const char* words = "";
    if (code.type == type_stepped && code.config < stepped_name_count)
        words = stepped_names[code.config];
    if (code.type == type_off_cpu && code.config < 2) words = off_cpu_names[code.config];
    if (code.type == type_wall_clock) words = wall_time_names;
    if (code.type == abi::type_hardware && code.config < 10) words = hardware_names[code.config];
    if (code.type == abi::type_software && code.config < 12) words = software_names[code.config];
    if (code.type == abi::type_raw) return 'r' + hexadecimal_digits(code.config);
    if (code.type == abi::type_cache && cache < 7 && operation < 3 && result < 2 &&
        cache_has_operation(cache, operation)) {
        const char* plural = operation == 2 ? "es" : "s";
        return concat({first_word(cache_names[cache]), '-', first_word(cache_operations[operation]),
                       result == 1 ? "-misses" : plural});
    }
    return std::string{first_word(words)};
}

/// A set of modifiers has one bit for each of `letters`, and above those the number of p's.
namespace modifier {
inline constexpr char letters[] = "ukhGHIPSDeW";
inline constexpr u32 user = 1;
inline constexpr u32 in_kernel = 2;
inline constexpr u32 hypervisor = 4;
inline constexpr u32 guest = 8;
inline constexpr u32 host = 16;
inline constexpr u32 not_idle = 32;
inline constexpr u32 highest_precision = 64;
inline constexpr u32 sample_read = 128;
inline constexpr u32 pinned = 256;
inline constexpr u32 exclusive = 512;
inline constexpr u32 weak = 1024;
inline constexpr u32 precise = 2048;
inline constexpr u32 levels = user | in_kernel | hypervisor;
/// Those that change what is counted.
inline constexpr u32 filters = levels | guest | host | not_idle;
} // namespace modifier

inline constexpr u64 level_flags = abi::exclude_user | abi::exclude_kernel | abi::exclude_hv;
inline constexpr u64 filter_flags =
    level_flags | abi::exclude_host | abi::exclude_guest | abi::exclude_idle;

/// Returns the first letter that is unknown or one too many, or nothing if all is well.
inline std::string_view read_modifiers(std::string_view text, u32& found) noexcept {
    found = 0;
    for (const char& typed : text) {
        if (typed == ':' || is_space(typed)) continue;
        u32 bit = 0;
        // Case matters only where perf uses both: h and H, p and P.
        for (unsigned at = 0; modifier::letters[at] != 0; ++at)
            if (modifier::letters[at] == typed ||
                (bit == 0 && to_lower(modifier::letters[at]) == to_lower(typed)))
                bit = 1U << at;
        if (typed == 'p' && found < 3 * modifier::precise)
            found += modifier::precise;
        else if (typed == 'p' || bit == 0 || (found & bit) != 0)
            return {&typed, 1};
        else
            found |= bit;
    }
    return {};
}

/// An event's modifiers with those of its braces: letters and precision both add up.
inline u32 join_modifiers(u32 own, u32 outer) noexcept {
    return (own | outer % modifier::precise) + outer / modifier::precise * modifier::precise;
}

/// Whether the modifiers name privilege levels, but not both the user's and the kernel's.
constexpr bool names_one_mode(u32 modifiers) noexcept {
    constexpr u32 both = modifier::user | modifier::in_kernel;
    return (modifiers & modifier::levels) != 0 && (modifiers & both) != both;
}

/// The abi flags for a set of modifiers. `usual_levels` apply if it names no privilege level.
inline u64 flags_for(u32 modifiers, u32 usual_levels) noexcept {
    if ((modifiers & modifier::levels) == 0) modifiers |= usual_levels;
    const u32 machines = modifiers & (modifier::guest | modifier::host);
    u64 flags = abi::precise_ip(modifiers / modifier::precise & 3);
    if ((modifiers & modifier::user) == 0) flags |= abi::exclude_user;
    if ((modifiers & modifier::in_kernel) == 0) flags |= abi::exclude_kernel;
    if ((modifiers & modifier::hypervisor) == 0) flags |= abi::exclude_hv;
    if (machines == modifier::guest) flags |= abi::exclude_host;
    if (machines == modifier::host) flags |= abi::exclude_guest;
    if ((modifiers & modifier::not_idle) != 0) flags |= abi::exclude_idle;
    if ((modifiers & modifier::pinned) != 0) flags |= abi::pinned;
    if ((modifiers & modifier::exclusive) != 0) flags |= abi::exclusive;
    return flags;
}

PMC_DETAIL_END
