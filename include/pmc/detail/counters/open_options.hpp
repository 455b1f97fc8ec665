// From an event to an open descriptor: for whom it is opened, and with which attributes.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/software/step_source.hpp>
#include <pmc/target.hpp>

PMC_DETAIL_BEGIN

/// What to count. The caller adds how: read format, sampling, `disabled`.
inline abi::attributes attributes_of(const event& counted, size_t core_type = 0) noexcept {
    const encoding& code = counted.encodings[counted.kind == event_kind::hardware ? core_type : 0];
    abi::attributes attributes;
    attributes.type = code.type;
    attributes.config = code.config;
    attributes.config1 = code.config1;
    attributes.config2 = code.config2;
    attributes.config3 = code.config3;
    attributes.breakpoint_type = code.breakpoint_type;
    attributes.flags = counted.flags | (counted.highest_precision ? abi::precise_ip(3) : 0);
    return attributes;
}

/// Where an event is opened.
struct placement {
    int thread = 0;
    int cpu = -1;
    int leader = -1;
    descriptor_table* share = nullptr; // see perf_descriptor
};

/// Opens an event, giving way where a PMU insists and the count means the same.
/// Returns 0 or an errno.
inline int open_event(perf_descriptor& descriptor, const event& counted, abi::attributes attributes,
                      const placement& where) noexcept {
    const auto attempt = [&] {
        return descriptor.open(attributes, where.thread, where.cpu, where.leader, where.share);
    };
    int error = attempt();
    for (const generic_code native : counted.native_codes) {
        if (error != ENOENT && error != EINVAL) break;
        if (native.type == 0 || native.type != attributes.config >> 32) continue;
        attributes.type = native.type;
        attributes.config = native.config;
        error = attempt();
    }
    for (unsigned level = 3; counted.highest_precision && level-- > 0;) {
        if (error != EOPNOTSUPP && error != EINVAL) break;
        attributes.flags = (attributes.flags & ~abi::precise_ip(3)) | abi::precise_ip(level);
        error = attempt();
    }
    // Apple's PMUs cannot count guests.
    if (error == EOPNOTSUPP && (attributes.flags & abi::exclude_host) == 0) {
        attributes.flags |= abi::exclude_guest;
        if (attempt() == 0) return 0;
    }
    return error;
}

struct open_options {
    pmc::target target;
    bool pinned = false;
    bool syscall_only = false;         // PMC_READ=syscall
    descriptor_table* share = nullptr; // see perf_descriptor
    size_t cpu_core_type = 0;          // for a CPU target on a hybrid machine
    bool in_software = false;          // PMC_READ=step, for scopes and benchmarks
    bool may_borrow = false;           // see lending.hpp
    bool inherits = false;             // also counts the threads that a thread target starts
};

inline bool counts_self(const open_options& options) noexcept {
    return options.target.type() == target::kind::self;
}

inline bool counts_cpu(const open_options& options) noexcept {
    return options.target.type() == target::kind::cpu;
}

inline placement placement_of(const open_options& options) noexcept {
    const int id = options.target.id();
    return {counts_cpu(options) ? -1 : id, counts_cpu(options) ? id : -1, -1, options.share};
}

/// A thread may run on every core type, but a CPU has only one.
inline size_t core_types_to_open(const event_list& list, const open_options& options) noexcept {
    return list.core_types.empty() || counts_cpu(options) ? 1 : list.core_types.size();
}

inline size_t core_type_at(const event_list& list, const open_options& options,
                           size_t turn) noexcept {
    return counts_cpu(options) && !list.core_types.empty() ? options.cpu_core_type : turn;
}

/// An error that says nothing about the event, and may be gone at the next try.
inline bool is_passing_error(int error) noexcept {
    return error == EMFILE || error == ENFILE || error == ENOMEM;
}

inline bool forces_syscalls(std::string_view read_setting) noexcept {
    return same_name(read_setting, "syscall");
}

/// On a hybrid CPU, a migration just before a register read takes it to another core type. That is
/// harmless only if the register exists there, which is known only of Intel's.
inline bool wants_user_page(const event_list& list, const event& counted,
                            const open_options& options) noexcept {
    const bool survives_migration =
        list.core_types.empty() ||
        (PMC_DETAIL_X86() && list.is_intel_hybrid && covers_all_cores(list, counted));
    return has_counter_registers && counts_self(options) && !options.syscall_only &&
           counted.kind == event_kind::hardware && !counted.needs_syscall && survives_migration &&
           !runs_under_valgrind();
}

inline bool is_encoded_for(const event& counted, size_t core_type) noexcept {
    return counted.kind != event_kind::hardware || (counted.encoded >> core_type & 1) != 0;
}

/// The attributes of a group's member. Its leader adds `disabled`, and `pinned` if wanted.
inline abi::attributes member_attributes(const event_list& list, const event& counted,
                                         size_t core_type, const open_options& options) noexcept {
    abi::attributes attributes = attributes_of(counted, core_type);
    attributes.flags &= ~(abi::pinned | abi::exclusive);
    if (wants_user_page(list, counted, options)) attributes.config1 |= user_access_request;
    attributes.read_format =
        abi::format_group | abi::format_time_enabled | abi::format_time_running | abi::format_id;
    if (options.inherits || options.target.type() == target::kind::process)
        attributes.flags |= abi::inherit;
    return attributes;
}

/// Some arm64 PMUs have 64-bit counters, or user access, but not both at once.
inline int open_member(perf_descriptor& descriptor, const event& counted,
                       abi::attributes attributes, const placement& where) noexcept {
    const int error = open_event(descriptor, counted, attributes, where);
    if (error != EOPNOTSUPP || (attributes.config1 & user_access_request) == 0 ||
        counted.kind != event_kind::hardware)
        return error;
    attributes.config1 &= ~user_access_request;
    return open_event(descriptor, counted, attributes, where);
}

/// What read() gives for those attributes.
struct group_record {
    u64 size;
    u64 enabled;
    u64 running;
    struct {
        u64 value;
        u64 id;
    } members[max_events];

    static constexpr size_t bytes_for(size_t members) noexcept { return (3 + 2 * members) * 8; }
};

PMC_DETAIL_END
