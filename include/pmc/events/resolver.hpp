// The hook through which an adapter supplies vendor event names.
#pragma once

#include <pmc/events/event.hpp>

PMC_DETAIL_BEGIN
namespace detail {

struct vendor_event {
    encoding code;
    u32 modifiers = 0; // those that the name itself holds; see modifiers.hpp
    /// Set if the event exists but the rest of the name is wrong for it.
    const char* problem = nullptr;
};

/// Returns whether it has encoded the name.
using name_resolver = bool (*)(const char* name, vendor_event& found) noexcept;

/// Set during static initialisation by <pmc/adapters/libpfm.hpp>.
inline name_resolver vendor_resolver = nullptr;

} // namespace detail
PMC_DETAIL_END
