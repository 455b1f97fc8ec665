// Why an event cannot be counted, and what to do about it. One errno has many causes, so this
// looks at the machine. Events with one cause get one text, which lets a report say it once.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/counters/open_options.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

// pmc's own causes, numbered beyond errno.
inline constexpr int group_too_large = over_descriptor_share + 1;
inline constexpr int needs_cpu_target = over_descriptor_share + 2;
inline constexpr int descriptor_lost = over_descriptor_share + 3;
inline constexpr int opened_before_fork = over_descriptor_share + 4;
inline constexpr int needs_owning_thread = over_descriptor_share + 5;
inline constexpr int pinned_out = over_descriptor_share + 6;
inline constexpr int core_types_mixed = over_descriptor_share + 7;
inline constexpr int other_core_type = over_descriptor_share + 8;
inline constexpr int ring_unsteady = over_descriptor_share + 9;
inline constexpr int unrelated_readings = over_descriptor_share + 10;
inline constexpr int dead_counter = over_descriptor_share + 11;
inline constexpr int default_left_out = over_descriptor_share + 12;
inline constexpr int core_type_unvisited = over_descriptor_share + 13;
inline constexpr int needs_stepping = over_descriptor_share + 14;
inline constexpr int needs_check_header = over_descriptor_share + 15;
inline constexpr int distorted_by_stepping = over_descriptor_share + 16;
inline constexpr int stepping_interrupted = over_descriptor_share + 17;
inline constexpr int loan_ended = over_descriptor_share + 18;
inline constexpr int needs_ring = over_descriptor_share + 19;
inline constexpr int clock_filtered = over_descriptor_share + 20;
inline constexpr int first_step_end = over_descriptor_share + 100; // plus a step_end

/// The errno, or 0, from opening an event that asks for the least privilege.
inline int probe_event(u32 type, u64 config, int thread = 0, u64 read_format = 0) noexcept {
    abi::attributes attributes;
    attributes.type = type;
    attributes.config = config;
    attributes.read_format = read_format;
    attributes.flags = abi::disabled | abi::exclude_kernel | abi::exclude_hv;
    const int opened = kernel.open(attributes, thread, -1, -1);
    if (opened >= 0) kernel.close(opened);
    return opened < 0 ? -opened : 0;
}

/// The errno with which this process is refused every event, or 0.
inline int find_ban() noexcept {
    const int error = probe_event(abi::type_software, abi::software_task_clock);
    return error == EACCES || error == EPERM || error == ENOSYS || error == ENODEV ? error : 0;
}

inline bool has_core_pmu() noexcept {
    return probe_event(abi::type_hardware, abi::hardware_cycles) != ENOENT ||
           probe_event(abi::type_hardware, abi::hardware_instructions) != ENOENT;
}

inline long paranoid_level() {
    return read_system_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

inline constexpr const char* no_pmu_reason =
    "no PMU: the kernel sees no hardware counters, as in most virtual machines; run on bare metal "
    "or enable the virtual PMU (QEMU: -cpu host,pmu=on)";

inline std::string explain_paranoia(const char* what, int level_needed) {
    return concat({"kernel.perf_event_paranoid is ", paranoid_level(), ", which forbids ", what,
                   "; run `sudo sysctl kernel.perf_event_paranoid=", level_needed, "`"});
}

/// For a process that may open no event at all.
inline std::string explain_ban(int error) {
    if (PMC_DETAIL_HAS_PERF() == 0) return "perf_event exists only on Linux";
    if (error == ENODEV)
        return "perf_event_open answers ENODEV for every event, as in the gVisor sandbox, which "
               "has no perf; run outside the sandbox, in Docker with `--runtime=runc`";
    const std::string status = read_system_file("/proc/thread-self/status");
    const bool filtered = system_field(status, "Seccomp") == "2";
    if (error == EACCES && paranoid_level() > 2)
        return explain_paranoia("all counting without privilege", 2);
    if (filtered || error == EPERM)
        return concat({"a seccomp filter refuses perf_event_open (",
                       error == ENOSYS  ? "ENOSYS"
                       : error == EPERM ? "EPERM"
                                        : "EACCES",
                       "); allow that call, in Docker with `--cap-add PERFMON`"});
    if (error == ENOSYS)
        return "perf_event_open is missing (ENOSYS): the kernel lacks CONFIG_PERF_EVENTS, "
               "or this is an emulator or sandbox; use a kernel that has it";
    return "a security module (SELinux, AppArmor) denies perf_event_open; allow it in the "
           "policy";
}

/// Intel's any=1, which top-down uses on Skylake with Hyper-Threading.
inline bool counts_sibling_thread(const event& counted) noexcept {
    const encoding& code = counted.encodings[0];
    return PMC_DETAIL_X86() && code.type == abi::type_raw && (code.config >> 21 & 1) != 0;
}

inline std::string explain_denial(const event& counted, int error, target whom) {
    if (const int ban = find_ban()) return explain_ban(ban);
    // The kernel checks privilege before it looks for the PMU.
    if (counted.kind == event_kind::hardware && !has_core_pmu()) return no_pmu_reason;
    if (whom.type() == target::kind::cpu && paranoid_level() > 0)
        return explain_paranoia("counting a whole CPU", 0);
    if (counts_sibling_thread(counted) && paranoid_level() > 0)
        return explain_paranoia("events with any=1, since they count the core's other thread too",
                                0);
    if ((counted.flags & abi::exclude_kernel) == 0 && paranoid_level() > 1)
        return explain_paranoia("events that include the kernel", 1);
    if (whom.type() == target::kind::thread || whom.type() == target::kind::process)
        return concat(
            {"this user may not trace ", whom.id(), "; run as its owner, or with CAP_PERFMON"});
    return explain_ban(error);
}

inline constexpr const char* rejected_reason =
    "the PMU rejects the event, its modifiers or its target; try it with `perf stat -e`";

/// The reasons that need no look at the machine.
inline constexpr struct fixed_reason {
    int error;
    const char* text;
} fixed_reasons[] = {
    {core_type_unvisited, unvisited_core_type_reason},
    {group_too_large,
     "the braces hold more events than there are free counters; split the group, or "
     "add :W to let pmc split it"},
    {pinned_out, "the pinned group lost its counters; ask for fewer events, or stop whatever else "
                 "holds counters"},
    {core_types_mixed,
     "the braces join events of different core types, which cannot count together; "
     "give each type its own braces"},
    {loan_ended, "counters are few, so those of the scopes were read, and reset() or configure() "
                 "closed them meanwhile; call those between measurements"},
    {dead_counter,
     "the counter opens but stands still, as under some hypervisors; run on bare metal "
     "or enable the virtual PMU"},
    {default_left_out,
     "left out of the default events, since too few counters are free to count them all "
     "at once; choose the events with PMC_EVENTS"},
    {other_core_type,
     "the event belongs to another core type than this CPU's; choose a CPU of that type"},
    {ring_unsteady,
     "the thread faulted or was switched too often to tell its switches from its faults; "
     "set PMC_READ=syscall"},
    {needs_ring,
     "only a thread itself can tell why it was off the CPU, from a ring that PMC_READ=syscall "
     "turns off and that needs locked memory (`ulimit -l`); take task-clock from wall-time "
     "instead"},
    {clock_filtered, "the kernel's clocks count user and kernel time together, whatever the "
                     "modifier says; drop it"},
    {needs_stepping,
     "it is counted in software, by measure(), check() and check_baseline(), and with "
     "PMC_READ=step by scopes and pmc::counted"},
    {needs_check_header,
     "PMC_READ=step needs the code that counts in software; include <pmc/check.hpp> in "
     "some file of the program"},
    {distorted_by_stepping,
     "with PMC_READ=step the CPU runs other code than the program's own; count hardware "
     "events in a run without it"},
    {stepping_interrupted,
     "counting in software was interrupted, by a measurement, a jump out of a signal "
     "handler or code that cannot be translated; keep those outside"},
    {needs_cpu_target,
     "a system-wide PMU cannot count one thread; use an event_set with pmc::target::cpu"},
    {descriptor_lost,
     "the program closed pmc's descriptors; open the counters after closing descriptors"},
    {opened_before_fork,
     "the counters were opened before fork() and belong to the parent; open new ones"},
    {needs_owning_thread,
     "without perf, a thread's counts can be read only by that thread; read them there"},
    {unrelated_readings,
     "the readings are not from one set of counters, the later first; subtract as "
     "`end - start`. If they are, the machine was suspended and its clock was reset"},
    {EBUSY, "another program has exclusive use of the PMU; stop it"},
    {ENOSPC, "no breakpoint register is free; ask for fewer breakpoints"},
    {E2BIG, "this kernel is too old for one of the event's terms; drop the term"},
    {EINVAL, rejected_reason},
    {EOPNOTSUPP, rejected_reason},
    {ENOENT, "this CPU or kernel has no such event; `perf list` shows those it has"},
    {ENODEV, "the CPU is offline, or its PMU lacks this feature"}};

/// `error` is an errno from opening the event, or one of the causes above.
inline std::string explain_refusal(const event& counted, int error, target whom = {}) {
    if (counted.kind == event_kind::invalid) return counted.error;
    if (error >= first_step_end)
        return explain_step_end(static_cast<step_end>(error - first_step_end), 0);
    switch (error) {
    case EACCES:
    case EPERM:
    case ENOSYS: return explain_denial(counted, error, whom);
    case over_descriptor_share:
        return concat({"scopes keep to a quarter of the descriptor limit (RLIMIT_NOFILE is ",
                       descriptor_limit(), "), and that is used up; raise it with `ulimit -n`"});
    case EMFILE:
    case ENFILE:
        return concat({"no descriptor was free (the descriptor limit, RLIMIT_NOFILE, is ",
                       descriptor_limit(), "); raise it with `ulimit -n`"});
    case ESRCH: return concat({"thread or process ", whom.id(), " has gone, or never existed"});
    default: break;
    }
    if (error == ENOENT && counted.kind == event_kind::hardware && !has_core_pmu())
        return no_pmu_reason;
    if (error == ENODEV && find_ban() == ENODEV) return explain_ban(ENODEV);
    for (const fixed_reason& known : fixed_reasons)
        if (known.error == error) return known.text;
    return concat({"perf_event_open failed: ", std::strerror(error)});
}

PMC_DETAIL_END
