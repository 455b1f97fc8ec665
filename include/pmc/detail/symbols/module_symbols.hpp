// Finding the file that has a module's symbols: its own, or a separate debug file.
#pragma once

#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/symbols/modules.hpp>
#include <pmc/detail/symbols/symbol_table.hpp>

PMC_DETAIL_BEGIN

#if PMC_DETAIL_HAS_PERF()
/// The kernel maps the vDSO's whole file, which ends with the section headers.
inline elf_file open_vdso() {
    const auto* header = reinterpret_cast<const elf_header*>(::getauxval(AT_SYSINFO_EHDR));
    if (header == nullptr) return elf_file::at_path("");
    return elf_file::in_memory(header, header->e_shoff + header->e_shnum * sizeof(elf_section));
}

/// Never a file that has replaced the module's own, as its names would be wrong.
inline elf_file open_module(const code_module& module) {
    if (module.path == vdso_path) return open_vdso();
    elf_file file =
        elf_file::at_path(module.deleted && module.is_own_program ? "/proc/self/exe" : module.path);
    const bool untouched =
        !module.deleted && (module.changed_at == 0 ||
                            module.changed_at == identity_of_file(module.path.c_str()).changed_at);
    const bool same = module.build_id.empty()
                          ? untouched || (module.deleted && module.is_own_program)
                          : module.build_id == file.build_id();
    return same ? std::move(file) : elf_file::at_path("");
}

/// The places where gdb looks for a debug file.
inline std::vector<std::string> debug_file_paths(std::string_view module, std::string_view build_id,
                                                 std::string_view link) {
    const std::string root = concat({system_root, "/usr/lib/debug"});
    const std::string_view directory = module.substr(0, module.rfind('/') + 1);
    std::vector<std::string> paths;
    if (!build_id.empty())
        paths.push_back(concat(
            {root, "/.build-id/", build_id.substr(0, 2), '/', build_id.substr(2), ".debug"}));
    if (!link.empty()) {
        paths.push_back(concat({directory, link}));
        paths.push_back(concat({directory, ".debug/", link}));
        paths.push_back(concat({root, directory, link}));
    }
    return paths;
}

inline symbol_table read_module_symbols(const code_module& module) {
    const errno_guard keep_errno;
    const elf_file code = open_module(module);
    const std::string build_id = module.build_id.empty() ? code.build_id() : module.build_id;
    // Without a build id, nothing shows that a debug file belongs to this build.
    if (code.section_of_type(SHT_SYMTAB) == nullptr && !build_id.empty())
        for (const std::string& path : debug_file_paths(module.path, build_id, code.debug_link())) {
            const elf_file debug = elf_file::at_path(path);
            if (debug.section_of_type(SHT_SYMTAB) != nullptr && debug.build_id() == build_id)
                return {code, debug};
        }
    return {code, code};
}
#else
inline symbol_table read_module_symbols(const code_module&) { return {}; }
#endif

PMC_DETAIL_END
