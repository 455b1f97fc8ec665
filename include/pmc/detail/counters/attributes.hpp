// From an event to an open descriptor.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/descriptor.hpp>

PMC_DETAIL_BEGIN

/// What to count. The caller adds how: read format, sampling, `disabled`.
inline abi::attributes attributes_of(const event& counted, size_t core_type = 0) noexcept {
    const encoding& code = counted.encodings[core_type];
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

PMC_DETAIL_END
