// From addresses to the names of functions, and back. A module's symbols come from its own file, or
// from a separate debug file.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/symbols/modules.hpp>
#include <pmc/detail/symbols/symbol_table.hpp>

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#if PMC_DETAIL_HAS_PERF()
// Declared here because <cxxabi.h> would put the name `abi` into the user's global namespace.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-redundant-declaration)
namespace __cxxabiv1 {
extern "C" PMC_DETAIL_EXPORTED char* __cxa_demangle(const char*, char*, std::size_t*, int*);
}
// NOLINTEND(bugprone-reserved-identifier, readability-redundant-declaration)
#endif

PMC_DETAIL_BEGIN

/// A symbol that is not mangled, or that the C++ runtime cannot demangle, stays as it is.
inline std::string demangle(std::string_view symbol) {
    std::string name{symbol};
#if PMC_DETAIL_HAS_PERF()
    if (symbol.substr(0, 2) != "_Z") return name; // or a C function `f` would become `float`
    // The demangler takes stack in proportion to the name's length, and gives up beyond 1,024.
    const size_t stack_needed = 8192 + 160 * std::min<size_t>(symbol.size(), 1024);
    if (stack_left().value_or(stack_needed) < stack_needed) return name;
    const errno_guard keep_errno;
    const auto release = [](char* text) { std::free(text); };
    const std::unique_ptr<char, decltype(release)> plain{
        __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), release};
    if (plain != nullptr) name = plain.get();
#endif
    return name;
}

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
    if (code.section_of_type(SHT_SYMTAB) != nullptr) return {code, code};
    const debug_file_link link = code.debug_link();
    for (const std::string& path : debug_file_paths(module.path, build_id, link.name)) {
        const elf_file debug = elf_file::at_path(path);
        if (debug.section_of_type(SHT_SYMTAB) != nullptr &&
            (build_id.empty() ? debug.checksum() == link.checksum : debug.build_id() == build_id))
            return {code, debug};
    }
    return code.segments().empty() ? symbol_table{image_of(module)} : symbol_table{code, code};
}
#else
inline symbol_table read_module_symbols(const code_module&) { return {}; }
#endif

/// The same for every address in one function.
struct located_function {
    std::string name; // demangled, or else module+0xADDRESS of `start`
    u64 start = 0;
    const code_module* module = nullptr; // null outside all modules
    bool named = false;                  // a symbol covers it
    std::string_view symbol{}; // as the linker spells it; valid while the symbolizer lives
};

struct function_range {
    u64 start = 0;
    u64 size = 0;
    const code_module* module = nullptr;
};

/// "0x1f", or with a module "module+0x1f".
inline std::string address_text(std::string_view module, u64 address) {
    return concat({module, module.empty() ? "0x" : "+0x", hexadecimal_digits(address)});
}

/// " [library.so]", for a function that has a namesake in another module.
inline std::string module_suffix(std::string_view path) {
    if (path == vdso_path) return concat({' ', path});
    return concat({" [", path.substr(path.rfind('/') + 1), ']'});
}

/// Reads a module's symbols when they are first needed, and keeps them. Not for several threads at
/// once, nor for signal handlers.
class symbolizer {
public:
    /// For the modules that are loaded now.
    symbolizer() : modules_(loaded_modules()) {}
    /// Where modules overlap, the first one counts.
    explicit symbolizer(hidden_vector<code_module> modules) noexcept
        : modules_(std::move(modules)) {}

    [[nodiscard]] const hidden_vector<code_module>& modules() const noexcept { return modules_; }

    [[nodiscard]] const code_module* module_of(u64 address) const noexcept {
        for (const code_module& module : modules_)
            if (module.holds(address)) return &module;
        return nullptr;
    }

    /// The demangled function. Failing that, module+0xADDRESS as addr2line takes it, or 0xADDRESS.
    std::string name_of(u64 address) { return name_of(address, module_of(address)); }

    std::string name_of(u64 address, const code_module* module) {
        located_function found = function_of(address, module);
        if (found.named || module == nullptr) return std::move(found.name);
        return address_text(module->path, linked_address(*module, address));
    }

    /// For adding up by function: the unwind table tells where a stripped function starts.
    located_function function_of(u64 address) { return function_of(address, module_of(address)); }

    /// The module need not be one of modules().
    located_function function_of(u64 address, const code_module* module) {
        if (module == nullptr) return {address_text({}, address), address, nullptr, false};
        const u64 linked = linked_address(*module, address);
        const symbol_table& table = table_of(*module);
        const function_symbol* symbol = table.covering(linked);
        // mold gives its stubs symbols, which cannot be demangled.
        const bool is_stub = symbol != nullptr &&
                             table.name_of(*symbol).find("$plt") != std::string_view::npos &&
                             table.stub_covering(linked) != nullptr;
        if (symbol != nullptr && !is_stub)
            return {demangle(table.name_of(*symbol)), address - (linked - symbol->start), module,
                    true, table.name_of(*symbol)};
        if (const plt_stub* stub = table.stub_covering(linked))
            return {demangle(stub->target) + "@plt", address - (linked - stub->start), module, true,
                    stub->target};
        const u64 start = start_of(address, *module);
        return {address_text(module->path, linked - (address - start)), start, module, false};
    }

    /// " [file.cpp]" for a static function that has namesakes in its module, and otherwise nothing.
    std::string suffix_of(const located_function& function) {
        if (!function.named) return {};
        const u64 linked = linked_address(*function.module, function.start);
        const symbol_table& table = table_of(*function.module);
        const function_symbol* symbol = table.covering(linked);
        const std::string distinction = symbol != nullptr ? table.distinction_of(*symbol) : "";
        return distinction.empty() ? "" : concat({" [", distinction, ']'});
    }

    /// What function_of() gives as the start, without the cost of demangling.
    u64 start_of(u64 address, const code_module& module) {
        const u64 linked = linked_address(module, address);
        const symbol_table& table = table_of(module);
        if (const function_symbol* symbol = table.covering(linked))
            return address - (linked - symbol->start);
        if (const plt_stub* stub = table.stub_covering(linked))
            return address - (linked - stub->start);
        const u64 start = table.unwind_start(linked).value_or(linked);
        // Code without unwind data must not pass for part of the function before it.
        return table.covering(start) == nullptr ? address - (linked - start) : address;
    }

    /// Every function that the linker knows by this name, in the order of modules().
    hidden_vector<function_range> find(std::string_view symbol) {
        hidden_vector<function_range> found;
        for (const code_module& module : modules_) {
            const symbol_table& table = table_of(module);
            for (const function_symbol& function : table.functions()) {
                if (!module.bias || table.name_of(function) != symbol) continue;
                const u64 start = *module.bias + function.start;
                // A symbol with several versions is listed once for each.
                if (found.empty() || found.back().start != start)
                    found.push_back({start, function.size, &module});
            }
        }
        return found;
    }

    /// Valid until the next call.
    const symbol_table& table_of(const code_module& module) {
        for (const known_file& file : files_)
            if (file.module.is_same_file(module)) return file.table;
        files_.push_back({module, read_module_symbols(module)});
        return files_.back().table;
    }

private:
    struct known_file {
        code_module module;
        symbol_table table;
    };

    u64 linked_address(const code_module& module, u64 address) {
        if (module.bias) return address - *module.bias;
        const u64 offset = address - module.start + module.file_offset;
        return table_of(module).address_of_offset(offset).value_or(offset);
    }

    hidden_vector<code_module> modules_;
    hidden_vector<known_file> files_;
};

PMC_DETAIL_END
