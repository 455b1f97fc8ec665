// The one table of what is process-wide, and how each module (an executable or a shared object)
// finds it, whatever its visibility and link flags.
//
// Each module has a hidden pointer to the table, and an ELF note that says where that pointer is.
// Modules may be built with different compilers and C++ libraries, so the table and all that it
// leads to are plain C data, and no exception passes through its functions.
#pragma once

#include <pmc/detail/abi/entry_points.hpp>
#include <pmc/detail/os/threads.hpp>

#include <cstring>

#if PMC_DETAIL_HAS_PERF()
#include <dlfcn.h>
#include <link.h>

// Weak, so that no -ldl is needed: a program without these has no plugins to unload.
#pragma weak dladdr
#pragma weak dlsym
#endif

PMC_DETAIL_BEGIN

struct configured_value;
struct vendor_names;
struct software_counting;
struct scope_sampling;

/// What report/output/ knows of the files that it writes. Times are nanoseconds of CLOCK_REALTIME.
struct report_history {
    u64 started_at;
    u64 first_stderr;
    u64 written_at[64]; // by a hash of the file's name
};

/// Each pointer is set once, by the first module that has the thing, and that module is pinned.
struct process_table {
    const entry_points* scopes;
    const vendor_names* vendor;
    software_counting* stepping;
    const scope_sampling* sampling;
    const configured_value* settings; // the newest
    report_history reports;
};

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_END

/// The version of process_table and of all that it leads to. It is the type of the note, and
/// modules whose versions differ share nothing.
#define PMC_DETAIL_TABLE_VERSION 3

extern "C" {
// NOLINTNEXTLINE(misc-definitions-in-headers): weak, so the linker keeps one for each module
PMC_DETAIL_HIDDEN __attribute__((weak, used)) pmc::detail::process_table* pmc_v3_table = nullptr;
}

PMC_DETAIL_BEGIN

struct module_note {
    u32 name_size;
    u32 content_size;
    u32 version;
    char name[4];
    std::int32_t distance; // from this field to the module's pointer

    [[nodiscard]] const void* target() const noexcept {
        const auto* pointer = reinterpret_cast<const char*>(&distance) + distance;
        return load_acquire(*reinterpret_cast<const void* const*>(pointer));
    }
};

/// For dl_iterate_phdr(). Stops at a module of this version that has a table, and passes that on.
inline int find_table_in(dl_phdr_info* module, size_t, void* table) noexcept {
    void*& found = *static_cast<void**>(table);
    for (size_t index = 0; index < module->dlpi_phnum; ++index) {
        const auto& segment = module->dlpi_phdr[index];
        if (segment.p_type != PT_NOTE) continue;
        for (size_t at = 0; at + sizeof(module_note) <= segment.p_memsz && !found; at += 4) {
            const auto& note =
                *reinterpret_cast<const module_note*>(module->dlpi_addr + segment.p_vaddr + at);
            if (note.name_size == 4 && note.content_size == 4 &&
                note.version == PMC_DETAIL_TABLE_VERSION && std::memcmp(note.name, "pmc", 4) == 0)
                found = const_cast<void*>(note.target());
        }
    }
    return found != nullptr ? 1 : 0;
}

/// Keeps dlclose() from unloading the shared object that holds this address.
inline void pin_module(const void* address) noexcept {
    const auto volatile find_module = &::dladdr;
    const auto volatile find_symbol = &::dlsym;
    Dl_info module{};
    if (find_module == nullptr || find_symbol == nullptr || find_module(address, &module) == 0)
        return;
    // Looked up by name, because a static link warns about any mention of dlopen.
    const auto open =
        reinterpret_cast<void* (*)(const char*, int)>(find_symbol(RTLD_DEFAULT, "dlopen"));
    if (open != nullptr) open(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/// Whether an address is in the program itself, which the loader lists first.
inline bool is_in_executable(const void* address) noexcept {
    const auto look_in_first = [](dl_phdr_info* module, size_t, void* wanted) {
        const auto offset = reinterpret_cast<std::uintptr_t>(wanted) - module->dlpi_addr;
        for (size_t index = 0; index < module->dlpi_phnum; ++index)
            if (offset - module->dlpi_phdr[index].p_vaddr < module->dlpi_phdr[index].p_memsz)
                return module->dlpi_name[0] == '\0' ? 1 : -1;
        return -1;
    };
    return ::dl_iterate_phdr(look_in_first, const_cast<void*>(address)) == 1;
}

/// The table outlives the module that made it, which may be unloaded.
inline void join_process_table() noexcept {
    void* table = nullptr;
    ::dl_iterate_phdr(find_table_in, &table);
    if (table == nullptr) table = map_memory(sizeof(process_table));
    if (table == nullptr) {
        static process_table spare;
        pin_module(table = &spare);
    }
    replace_if(pmc_v3_table, nullptr, static_cast<process_table*>(table));
}

inline process_table& this_process() noexcept {
    if (load_acquire(pmc_v3_table) == nullptr) join_process_table();
    return *load_acquire(pmc_v3_table);
}

// The dynamic linker runs constructors one at a time, so two modules never both make a table.
[[gnu::constructor(101), gnu::used]] static void announce_module() noexcept {
    __asm__(".ifndef .Lpmc_v3_note\n"
            ".pushsection .note.pmc, \"a\", %note\n"
            ".balign 4\n"
            ".Lpmc_v3_note: .long 4, 4, 3\n"
            ".asciz \"pmc\"\n"
            ".long pmc_v3_table - .\n"
            ".popsection\n"
            ".endif");
    static_assert(PMC_DETAIL_TABLE_VERSION == 3, "the note above has the version too");
    this_process();
}
#else
inline process_table& this_process() noexcept {
    static process_table table;
    return table;
}
#endif

/// The process's scope runtime. Null if no module has started one, and in the child of a fork that
/// ran no atfork handlers.
inline const entry_points* find_runtime() noexcept {
    const entry_points* runtime = load_acquire(this_process().scopes);
    return runtime != nullptr && runtime->reset != nullptr ? runtime : nullptr;
}

PMC_DETAIL_END
