// The hook through which an adapter supplies vendor event names.
#pragma once

#include <pmc/detail/events/event.hpp>

PMC_DETAIL_BEGIN

struct vendor_event {
    encoding code;
    u32 modifiers = 0; // those that the name itself holds; see modifiers.hpp
    /// Set if the event exists but the rest of the name is wrong for it.
    const char* problem = nullptr;
    bool misspelt = false; // the problem is a unit mask or an attribute that does not exist
};

/// Returns whether it has encoded the name.
using name_resolver = bool (*)(const char* name, vendor_event& found) noexcept;

class spelling_guess;
/// Shows the guess every name that the resolver knows.
using name_speller = void (*)(spelling_guess& guess);

// Both are set during static initialisation by <pmc/adapters/libpfm.hpp>.
inline name_resolver vendor_resolver = nullptr;
inline name_speller vendor_speller = nullptr;

PMC_DETAIL_END
