// Which files a process has mapped as code, and where.
#pragma once

#include <pmc/detail/base/errno_guard.hpp>
#include <pmc/detail/base/out_of_memory.hpp>
#include <pmc/detail/symbols/elf_file.hpp>

#include <cstdlib>
#include <optional>

#if PMC_DETAIL_HAS_PERF()
#include <sys/auxv.h>
#endif

PMC_DETAIL_BEGIN

inline constexpr std::string_view vdso_path = "[vdso]";

/// The code of an executable or a shared object.
struct code_module {
    std::string path;
    u64 start = 0;
    u64 end = 0;
    u64 file_offset = 0; // of `start`
    /// What the loader added to the linker's addresses. Only the loader's own list tells it.
    std::optional<u64> bias;
    std::string build_id; // in hexadecimal; empty if unknown
    bool deleted = false; // another file, or none, is at `path` now
    bool is_own_program = false;

    [[nodiscard]] bool holds(u64 address) const noexcept { return address - start < end - start; }
};

/// Sets the path from the kernel's spelling of it, which marks a file that was deleted or replaced.
inline void set_kernel_path(code_module& module, std::string_view path) {
    constexpr std::string_view mark = " (deleted)";
    module.deleted = path.size() > mark.size() && path.substr(path.size() - mark.size()) == mark;
    module.path = path.substr(0, path.size() - (module.deleted ? mark.size() : 0));
}

#if PMC_DETAIL_HAS_PERF()
/// The executable mappings of files that /proc lists for a process; 0 is this one.
inline std::vector<code_module> mapped_modules(int process) {
    const errno_guard keep_errno;
    std::vector<code_module> modules;
    const std::string maps =
        process == 0 ? "/proc/self/maps" : concat({"/proc/", process, "/maps"});
    const owned_file file{std::fopen(maps.c_str(), "rec")};
    if (file == nullptr) return modules;
    std::string line(8192, '\0');
    while (std::fgets(line.data(), static_cast<int>(line.size()), file.get()) != nullptr) {
        std::string_view rest = line.c_str();
        const auto hexadecimal = [&rest](char end) {
            return std::strtoull(take_until(rest, end).data(), nullptr, 16);
        };
        code_module module;
        module.start = hexadecimal('-');
        module.end = hexadecimal(' ');
        if (take_until(rest, ' ').find('x') == std::string_view::npos) continue;
        module.file_offset = hexadecimal(' ');
        take_until(rest, ' '); // the device
        take_until(rest, ' '); // the inode
        set_kernel_path(module, trim(rest));
        if (module.path[0] == '/' || module.path == vdso_path) modules.push_back(std::move(module));
    }
    return modules;
}

inline code_module describe_module(const dl_phdr_info& loaded) {
    code_module module;
    module.path = loaded.dlpi_name != nullptr ? loaded.dlpi_name : "";
    module.bias = loaded.dlpi_addr;
    module.is_own_program =
        reinterpret_cast<std::uintptr_t>(loaded.dlpi_phdr) == ::getauxval(AT_PHDR);
    for (size_t at = 0; at < loaded.dlpi_phnum; ++at) {
        const elf_segment& segment = loaded.dlpi_phdr[at];
        const u64 address = loaded.dlpi_addr + segment.p_vaddr;
        if (segment.p_type == PT_NOTE && module.build_id.empty())
            module.build_id = build_id_in({reinterpret_cast<const char*>(address), segment.p_memsz},
                                          segment.p_align);
        if (segment.p_type != PT_LOAD) continue;
        if (segment.p_offset == 0 && address == ::getauxval(AT_SYSINFO_EHDR))
            module.path = vdso_path;
        if ((segment.p_flags & PF_X) == 0) continue;
        if (module.end == 0) {
            module.start = address;
            module.file_offset = segment.p_offset;
        }
        module.end = address + segment.p_memsz;
    }
    if (module.is_own_program && module.path.empty() && ::getauxval(AT_EXECFN) != 0)
        module.path = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
    return module;
}

/// This process's modules, in the order of loading.
inline std::vector<code_module> loaded_modules() {
    const errno_guard keep_errno;
    struct listing {
        std::vector<code_module> modules;
        bool whole = true;
    } list;
    // No exception may pass through the C library, which holds a lock here.
    ::dl_iterate_phdr(
        [](dl_phdr_info* loaded, size_t, void* context) {
            listing& found = *static_cast<listing*>(context);
            found.whole =
                runs_within_memory([&] { found.modules.push_back(describe_module(*loaded)); });
            return found.whole ? 0 : 1;
        },
        &list);
    if (!list.whole) fail_for_lack_of_memory();

    // The loader's paths may be relative to a directory that the program has left since.
    for (const code_module& mapped : mapped_modules(0))
        for (code_module& module : list.modules)
            if (mapped.holds(module.start)) {
                module.path = mapped.path;
                module.deleted = mapped.deleted;
            }
    return std::move(list.modules);
}

/// A number that changes whenever a module is loaded or unloaded.
inline u64 module_changes() noexcept {
    u64 changes = 0;
    ::dl_iterate_phdr(
        [](dl_phdr_info* loaded, size_t, void* sum) {
            *static_cast<u64*>(sum) = loaded->dlpi_adds + loaded->dlpi_subs;
            return 1;
        },
        &changes);
    return changes;
}
#else
inline std::vector<code_module> mapped_modules(int) { return {}; }
inline std::vector<code_module> loaded_modules() { return {}; }
inline u64 module_changes() noexcept { return 0; }
#endif

PMC_DETAIL_END
