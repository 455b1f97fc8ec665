// What must be the same for two counts to be comparable.
#pragma once

#include <pmc/detail/check/baseline_file.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/os/system_files.hpp>

PMC_DETAIL_BEGIN

/// An event as the file has it. Each way to type a generic one, such as Faults:u, finds one entry.
inline std::string event_field(std::string_view typed) {
    std::string_view stem = typed;
    const u32 filters = take_modifiers(stem) & modifier::filters;
    generic_code code;
    const bool usual = (filters & ~modifier::user) == 0 && find_generic(stem, code);
    return usual ? generic_name(code) : escape_field(typed);
}

inline std::string baseline_key(const char* build, const event& counted, source from) {
    std::string key =
        concat({architecture, ' ', build, from == source::step ? " stepped" : " counted"});
    if (depends_on_cpu(counted)) append(key, {" cpu=", escape_field(describe_machine().cpu)});
    const std::string label = setting("PMC_BASELINE_KEY");
    if (!label.empty()) append(key, {" label=", escape_field(label)});
    return key;
}

PMC_DETAIL_END
