// Vendor event names from libpfm4, such as mem_load_retired.l3_miss and INST_RETIRED:ANY_P.
// Include this in one file of the program and link with -lpfm. There is nothing to call.
#pragma once

#include <pmc/detail/base/platform.hpp>

#if PMC_DETAIL_HAS_PERF()

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/events/names.hpp>
#include <pmc/detail/events/spelling.hpp>

// libpfm's header gives way to the kernel's only if that one comes first.
#include <linux/perf_event.h>

#include <mutex>
#include <perfmon/pfmlib_perf_event.h>

PMC_DETAIL_BEGIN

/// libpfm fills some of its tables on first use.
inline std::mutex libpfm_lock;

/// The name without spaces around its parts, and with _ for - if `underscores`.
inline std::string libpfm_spelling(std::string_view name, bool underscores) {
    std::string spelling;
    for (;;) {
        const size_t end = position_of(name, ":.=");
        for (const char letter : trim(text_before(name, end)))
            spelling.push_back(underscores && letter == '-' ? '_' : letter);
        if (end == name.size()) return spelling;
        spelling.push_back(name[end]);
        name.remove_prefix(end + 1);
    }
}

/// Takes the privilege levels that the name spells out. The exclude bits cannot tell on their own,
/// as libpfm also fills in those that the PMU lacks.
inline void read_libpfm_modifiers(std::string_view name, const perf_event_attr& attributes,
                                  vendor_event& found) noexcept {
    bool user_off = false;
    while (has_any(name, ":.")) {
        name.remove_prefix(position_of(name, ":.") + 1);
        const std::string_view part = text_before(name, position_of(name, ":.="));
        if (same_name(part, "u") && attributes.exclude_user) user_off = true;
        if (same_name(part, "u") && !attributes.exclude_user) found.modifiers |= modifier::user;
        if (same_name(part, "k") && !attributes.exclude_kernel)
            found.modifiers |= modifier::in_kernel;
        if (same_name(part, "h") && !attributes.exclude_hv) found.modifiers |= modifier::hypervisor;
        if (same_name(part, "mg") && !attributes.exclude_guest) found.modifiers |= modifier::guest;
        if (same_name(part, "mh") && !attributes.exclude_host) found.modifiers |= modifier::host;
    }
    if (user_off && (found.modifiers & modifier::levels) == 0)
        found.problem = "u=0 leaves no privilege level to count; write :k";
}

inline bool describe_libpfm_pmu(pfm_pmu_t pmu, pfm_pmu_info_t& info) noexcept {
    info = {};
    info.size = sizeof info;
    return pfm_get_pmu_info(pmu, &info) == PFM_SUCCESS;
}

inline bool describe_libpfm_event(int index, pfm_event_info_t& info) noexcept {
    info = {};
    info.size = sizeof info;
    return pfm_get_event_info(index, PFM_OS_NONE, &info) == PFM_SUCCESS;
}

inline bool is_uncore_event(int index) noexcept {
    pfm_event_info_t described;
    pfm_pmu_info_t pmu;
    return describe_libpfm_event(index, described) && describe_libpfm_pmu(described.pmu, pmu) &&
           pmu.type == PFM_PMU_TYPE_UNCORE;
}

inline bool encode_with_libpfm(const char* name, vendor_event& found) {
    const errno_guard keep_errno;
    const std::lock_guard<std::mutex> hold{libpfm_lock};
    if (pfm_initialize() != PFM_SUCCESS) return false;
    found = {};
    for (const bool underscores : {false, true}) {
        const std::string spelling = libpfm_spelling(name, underscores);
        perf_event_attr attributes{};
        pfm_perf_encode_arg_t request{};
        request.attr = &attributes;
        request.size = sizeof request;
        // With no default privilege level, libpfm excludes each one that the name leaves out.
        const int status =
            pfm_get_os_event_encoding(spelling.c_str(), 0, PFM_OS_PERF_EVENT, &request);
        if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_INVAL) continue;
        found.problem = status == PFM_SUCCESS ? nullptr : pfm_strerror(status);
        found.misspelt = status == PFM_ERR_ATTR;
        if (status != PFM_SUCCESS) continue;

        found.code = {attributes.type, 0, attributes.config, attributes.config1,
                      attributes.config2};
        read_libpfm_modifiers(spelling, attributes, found);
        // libpfm answers with the core PMU's type when the kernel lacks the right one.
        if (attributes.type == abi::type_raw && is_uncore_event(request.idx))
            found.problem = "the kernel does not offer its PMU";
        return found.problem == nullptr;
    }
    return false;
}

inline bool resolve_with_libpfm(const char* name, vendor_event& found) noexcept {
    bool known = false;
    if (!runs_within_memory([&] { known = encode_with_libpfm(name, found); }))
        found.problem = "memory ran out";
    return known;
}

using name_visitor = void (*)(void* context, const char* name) noexcept;

inline void list_libpfm_event(int index, name_visitor visit, void* context) {
    pfm_event_info_t described;
    if (!describe_libpfm_event(index, described)) return;
    visit(context, described.name);
    for (int at = 0; at < described.nattrs; ++at) {
        pfm_event_attr_info_t part{};
        part.size = sizeof part;
        if (pfm_get_event_attr_info(index, at, PFM_OS_NONE, &part) == PFM_SUCCESS &&
            part.type == PFM_ATTR_UMASK)
            visit(context, concat({described.name, '.', part.name}).c_str());
    }
}

inline void list_libpfm_names(name_visitor visit, void* context) noexcept {
    const errno_guard keep_errno;
    const std::lock_guard<std::mutex> hold{libpfm_lock};
    if (pfm_initialize() != PFM_SUCCESS) return;
    for (int number = 0; number < PFM_PMU_MAX; ++number) {
        pfm_pmu_info_t pmu;
        if (!describe_libpfm_pmu(static_cast<pfm_pmu_t>(number), pmu)) continue;
        if (!pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE) continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            runs_within_memory([&] { list_libpfm_event(index, visit, context); });
    }
}

inline const bool libpfm_installed = [] {
    static constexpr vendor_names libpfm{resolve_with_libpfm, list_libpfm_names};
    if (replace_if(this_process().vendor, nullptr, &libpfm)) pin_module(&libpfm);
    return true;
}();

PMC_DETAIL_END

#endif
