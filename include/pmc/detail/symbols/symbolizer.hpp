// From addresses to the names of functions, and back.
#pragma once

#include <pmc/detail/symbols/demangle.hpp>
#include <pmc/detail/symbols/module_symbols.hpp>

#include <charconv>

PMC_DETAIL_BEGIN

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
    char digits[16];
    const char* end = std::to_chars(digits, digits + sizeof digits, address, 16).ptr;
    return concat({module, module.empty() ? "0x" : "+0x",
                   std::string_view{digits, static_cast<size_t>(end - digits)}});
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
        if (const function_symbol* symbol = table.covering(linked))
            return {demangle(table.name_of(*symbol)), address - (linked - symbol->start), module,
                    true, table.name_of(*symbol)};
        if (const plt_stub* stub = table.stub_covering(linked))
            return {demangle(stub->target) + "@plt", address - (linked - stub->start), module, true,
                    stub->target};
        const u64 start = start_of(address, *module);
        return {address_text(module->path, linked - (address - start)), start, module, false};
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

private:
    struct known_file {
        code_module module;
        symbol_table table;
    };

    /// Valid until the next call.
    const symbol_table& table_of(const code_module& module) {
        for (const known_file& file : files_)
            if (file.module.is_same_file(module)) return file.table;
        files_.push_back({module, read_module_symbols(module)});
        return files_.back().table;
    }

    u64 linked_address(const code_module& module, u64 address) {
        if (module.bias) return address - *module.bias;
        const u64 offset = address - module.start + module.file_offset;
        return table_of(module).address_of_offset(offset).value_or(offset);
    }

    hidden_vector<code_module> modules_;
    hidden_vector<known_file> files_;
};

PMC_DETAIL_END
