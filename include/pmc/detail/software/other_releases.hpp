// Finds modules whose pmc shares no process table with this one. Such a module takes SIGTRAP for
// itself at any moment, and a step of ours that reached its handler would end the process.
#pragma once

#include <pmc/detail/os/process_table.hpp>
#include <pmc/detail/software/bare_code.hpp>
#include <pmc/detail/symbols/modules.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <cstring>

PMC_DETAIL_BEGIN

/// The first release's check.hpp leaves no note, but its stepper has code that nothing else has:
/// the detour for the vDSO, followed by breakpoints.
inline int has_first_stepper(dl_phdr_info* module, size_t, void*) noexcept {
    // Put together here, or it would be found in this very module.
    static const volatile u8 detour[] = {0x41, 0x53, 0x41, 0xff, 0xd3, 0x41, 0x5b, 0xcc, 0xc3, 0};
    u8 wanted[16];
    for (size_t at = 0; at < sizeof wanted; ++at) wanted[at] = at < 9 ? detour[at] : u8{0xcc};
    for (size_t at = 0; at < module->dlpi_phnum; ++at) {
        const auto& part = module->dlpi_phdr[at];
        if (part.p_type == PT_LOAD && (part.p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
            ::memmem(reinterpret_cast<const void*>(module->dlpi_addr + part.p_vaddr), part.p_memsz,
                     wanted, sizeof wanted) != nullptr)
            return 1;
    }
    return 0;
}

inline bool other_release_may_step() noexcept {
    static u64 last_answer = 0; // twice the module_changes() that it is for, plus 1 for yes
    const u64 changes = module_changes() + 1;
    if (const u64 known = load(last_answer); known / 2 == changes) return known % 2 != 0;
    bool found = ::dl_iterate_phdr(has_first_stepper, nullptr) != 0;
    for_each_module_note([&](const module_note& note) {
        found = found || (note.version > 1 && note.version != PMC_DETAIL_TABLE_VERSION);
    });
    store(last_answer, 2 * changes + (found ? 1 : 0));
    return found;
}

PMC_DETAIL_END
#endif
