// Finds the scope runtime from any executable or shared object, whatever its visibility and link
// flags. Each module that includes pmc.hpp has a hidden pointer to the runtime, and an ELF note
// that says where that pointer is.
#pragma once

#include <pmc/detail/base/entry_points.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <link.h>

#include <cstring>
#endif

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
// The note's type is the version of all that modules share: entry_points and what `process`
// leads to. Modules with different versions keep runtimes of their own.
#define PMC_DETAIL_EMIT_MODULE_NOTE()                                                              \
    __asm__(".ifndef .Lpmc_v1_note\n"                                                              \
            ".pushsection .note.pmc, \"a\", %note\n"                                               \
            ".balign 4\n"                                                                          \
            ".Lpmc_v1_note: .long 4, 4, 1\n"                                                       \
            ".asciz \"pmc\"\n"                                                                     \
            ".long pmc_v1_module_runtime - .\n"                                                    \
            ".popsection\n"                                                                        \
            ".endif")

struct module_note {
    u32 name_size;
    u32 content_size;
    u32 type;
    char name[4];
    std::int32_t distance; // from this field to the module's pointer
};

/// The runtime that a segment of notes leads to, or null.
inline const entry_points* runtime_in_notes(const char* notes, size_t size) noexcept {
    constexpr module_note expected{4, 4, 1, "pmc", 0};
    constexpr size_t header_size = offsetof(module_note, distance);
    for (size_t at = 0; at + sizeof(module_note) <= size; at += 4) {
        if (std::memcmp(notes + at, &expected, header_size) != 0) continue;
        const auto* note = reinterpret_cast<const module_note*>(notes + at);
        const auto* pointer =
            reinterpret_cast<const entry_points* const*>(notes + at + header_size + note->distance);
        const entry_points* runtime = __atomic_load_n(pointer, __ATOMIC_ACQUIRE);
        if (runtime->process != nullptr) return runtime;
    }
    return nullptr;
}

inline const entry_points* search_modules() noexcept {
    const entry_points* found = nullptr;
    ::dl_iterate_phdr(
        [](dl_phdr_info* module, size_t, void* result) {
            auto& runtime = *static_cast<const entry_points**>(result);
            for (size_t at = 0; at < module->dlpi_phnum && runtime == nullptr; ++at) {
                const auto& segment = module->dlpi_phdr[at];
                if (segment.p_type != PT_NOTE) continue;
                const auto* notes =
                    reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
                runtime = runtime_in_notes(notes, segment.p_memsz);
            }
            return runtime == nullptr ? 0 : 1;
        },
        &found);
    return found;
}

/// The process's runtime. Null if no module has started one.
PMC_DETAIL_NOINLINE const entry_points* find_runtime() noexcept {
    static const entry_points* known =
        nullptr; // a runtime is never unloaded, but a fork may wipe it
    if (load_acquire(known) == nullptr) store_release(known, search_modules());
    const entry_points* runtime = load_acquire(known);
    return runtime == nullptr || runtime->process == nullptr ? nullptr : runtime;
}
#else
inline const entry_points* find_runtime() noexcept { return nullptr; }
#endif

PMC_DETAIL_END
