// The hook through which an adapter supplies vendor event names.
#pragma once

#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/process_table.hpp>

PMC_DETAIL_BEGIN

struct vendor_event {
    encoding code;
    u32 modifiers = 0; // those that the name itself holds; see modifiers.hpp
    /// Set if the event exists but the rest of the name is wrong for it.
    const char* problem = nullptr;
    bool misspelt = false; // the problem is a unit mask or an attribute that does not exist
};

/// <pmc/adapters/libpfm.hpp> puts this in the process's table, from whichever module includes it.
struct vendor_names {
    /// Returns whether it has encoded the name.
    bool (*resolve)(const char* name, vendor_event& found) noexcept;
    /// Calls `visit` with every name that it knows.
    void (*list)(void (*visit)(void* context, const char* name) noexcept, void* context) noexcept;
};

/// Null unless the program has the adapter.
inline const vendor_names* find_vendor_names() noexcept {
    return load_acquire(this_process().vendor);
}

inline bool knows_vendor_names() noexcept { return find_vendor_names() != nullptr; }

PMC_DETAIL_END
