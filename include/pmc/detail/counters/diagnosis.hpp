// What this machine offers, and how to get the rest.
#pragma once

#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/events/parse.hpp>
#include <pmc/event_tags.hpp>

#include <cstdlib>
#include <optional>
#include <vector>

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

/// The generic hardware events that open, yet never count, as under some hypervisors: those that
/// are refused as dead, and those of the cache that read exactly 0 over miss_caches().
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

/// See pmc::usable_counters().
inline std::optional<size_t> find_usable_counters() {
    const errno_guard keep_errno;
    // No CPU has a fixed counter for branch misses, but some lack the event.
    for (const generic_code code : {branch_misses::code, instructions::code}) {
        const event_list list = list_of_generic(&code, 1);
        event_selection copies;
        trial_result trial;
        while (trial.runs && copies.size < max_events) {
            copies.add(0);
            trial = try_group(list, copies, {}, false);
        }
        if (trial.runs) return max_events;
        if (is_passing_error(trial.error)) break;
        if (trial.error == 0 || copies.size > 1) return copies.size - 1;
    }
    return std::nullopt;
}

class diagnosis {
public:
    std::string write() {
        const machine_description machine = describe_machine();
        add_row("CPU", concat({machine.cpu, " (", machine.arch, ")"}));
        add_row("kernel", machine.kernel.empty() ? "unknown" : machine.kernel.c_str());
        describe_pmu();
        describe_permissions();
        append(text_, {"\nDefault events\n"});
        describe_default_events();
        if (!notes_.empty()) append(text_, {'\n'});
        for (size_t at = 0; at < notes_.size(); ++at)
            append(text_, {'[', at + 1, "] ", notes_[at], '\n'});
        return text_;
    }

private:
    /// Rows with one cause share one note.
    void add_row(std::string_view label, std::string_view value, std::string_view note = {}) {
        constexpr size_t label_width = 20;
        append(text_, {label, ' '});
        if (label.size() < label_width) text_.append(label_width - label.size(), ' ');
        append(text_, {value});
        size_t at = 0;
        while (at < notes_.size() && notes_[at] != note) ++at;
        if (!note.empty() && at == notes_.size()) notes_.emplace_back(note);
        if (!note.empty()) append(text_, {" [", at + 1, ']'});
        append(text_, {'\n'});
    }

    static std::string refusal_in(const open_set& set, size_t index) {
        const int error = set.reader().bank.error_of(index);
        if (error == 0) return {};
        return explain_refusal(set.list()->events[index], error, set.target());
    }

    void describe_pmu() {
        event_list unused;
        const pmu_set pmus{unused};
        std::string names;
        for (size_t at = 0; at < pmus.cores; ++at)
            append(names, {at == 0 ? "" : ", ", pmus.core_names[at]});

        const std::optional<size_t> counters = find_usable_counters();
        if (!counters) {
            const std::string why = refusal_in({parse_events("instructions"), {}}, 0);
            if (names.empty()) append(names, {why == no_pmu_reason ? "none" : "unknown"});
            add_row("PMU", names);
            return add_row("usable counters", "none", why);
        }
        add_row("PMU", names.empty() ? "present, but not described in sysfs" : names.c_str());
        const char* held = "";
        if (*counters == 0)
            held = "other pinned events hold every counter; stop the program that opened them";
        else if (read_system_number("/proc/sys/kernel/nmi_watchdog", 0) != 0)
            held = "the NMI watchdog may hold a counter; run `sudo sysctl kernel.nmi_watchdog=0`";
        add_row("usable counters", concat({*counters}), held);
        const std::string obstacle = user_access_obstacle(pmus);
        add_row("user access", obstacle.empty() ? "yes" : "no", obstacle);
        const std::string dead = find_dead_events();
        add_row("always 0", dead.empty() ? "none" : dead.c_str(),
                dead.empty() ? ""
                             : "these events open, but read 0 over a load that moves them on a "
                               "working PMU; do not rely on them on this machine");
    }

    /// Why hardware events are read with a system call. Empty if they are not.
    static std::string user_access_obstacle(const pmu_set& pmus) {
        const open_set set{parse_events("instructions"), open_options{{}, true}};
        const counter_bank& bank = set.reader().bank;
        if (bank.source_of(0) == source::user_page) return {};
        if (bank.error_of(0) != 0) return refusal_in(set, 0);
        if (!has_counter_registers) return "pmc reads counter registers only on x86-64 and arm64";
        if (runs_under_valgrind()) return valgrind_remark;
        if (pmus.cores > 1 && !(PMC_DETAIL_X86() && set.list()->is_intel_hybrid))
            return "on this hybrid CPU, a migration to another core type just before a register "
                   "read could kill the program, so pmc uses read()";
        if (bank.group_of(0)->has_slow_registers())
            return "a register read is slower here than read(), as when a hypervisor traps it, so "
                   "pmc uses read()";
        if (forces_syscalls(setting("PMC_READ")))
            return "PMC_READ=syscall forces read(); run `unset PMC_READ`";
        if (bank.limit_reached() != 0)
            return "no locked memory is left for the user pages; run `sudo sysctl "
                   "kernel.perf_event_mlock_kb=8192`, or raise `ulimit -l`";
        return concat(
            {"each read is a system call; run `",
             PMC_DETAIL_ARM64() ? "sudo sysctl kernel.perf_user_access=1` (Linux 5.17 or later)"
             : pmus.cores > 1   ? "echo 1 | sudo tee /sys/bus/event_source/devices/cpu_*/rdpmc`"
                                : "echo 1 | sudo tee /sys/bus/event_source/devices/cpu/rdpmc`"});
    }

    void describe_permissions() {
        const std::string level = read_system_file("/proc/sys/kernel/perf_event_paranoid");
        add_row("paranoid level", level.empty() ? "unknown" : level.c_str());
        describe_permission("kernel events", {});
        describe_permission("whole CPUs", target::cpu(0));
    }

    void describe_permission(const char* label, target whom) {
        // Migrations happen in the kernel, and no other source stands in for them.
        const std::string why = refusal_in({parse_events("cpu-migrations"), {whom}}, 0);
        add_row(label, why.empty() ? "allowed" : "refused", why);
    }

    void describe_default_events() {
        event_list defaults;
        read_events_setting("", defaults);
        const open_set set{std::move(defaults), {}};
        for (size_t at = 0; at < set.list()->events.size(); ++at) {
            const std::string why = refusal_in(set, at);
            add_row(concat({"  ", set.list()->events[at].name}),
                    why.empty() ? to_string(set.reader().bank.source_of(at)) : "unavailable", why);
        }
    }

    std::string text_;
    std::vector<std::string> notes_;
};

PMC_DETAIL_END
