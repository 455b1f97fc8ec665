// The code that counts leave out: the vDSO always, and the allocator and the dynamic linker from
// steady-instructions.
//
// Those two call other code, such as memset, so they are left out by time and not by address: from
// their entry until the stack pointer rises above where it was then.
#pragma once

#include <pmc/detail/os/process_memory.hpp>
#include <pmc/detail/software/bare_code.hpp>
#include <pmc/detail/symbols/symbolizer.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

enum class entry_kind : u8 {
    none,
    forwards, // an operator new that calls malloc, and counts as the program's own code
    allocates,
    frees,
    linker,
};

struct allocator_function {
    u64 start;
    u32 size;
    entry_kind kind;
};

struct allocator_entries {
    static constexpr size_t capacity = 160;
    allocator_function functions[capacity];
    size_t count; // 0 if the allocator was not found, or not looked for
};

/// What code whose length depends on the CPU is charged: one steady instruction for this many bytes
/// that it reads or writes.
inline constexpr u64 bytes_for_instruction = 16;

class landmarks {
public:
    void locate(const allocator_entries& allocator) noexcept {
        allocator_ = allocator;
        vdso_ = code_of_image(AT_SYSINFO_EHDR);
        linker_ = code_of_image(AT_BASE);
    }

    /// A clock in the vDSO starts over whenever the time moves on, so its count depends on luck.
    [[nodiscard]] PMC_DETAIL_BARE bool in_vdso(u64 address) const noexcept {
        return address - vdso_.start < vdso_.size;
    }
    [[nodiscard]] PMC_DETAIL_BARE bool in_linker(u64 address) const noexcept {
        return address - linker_.start < linker_.size;
    }

    /// What begins at `address`. The CPU's binds_lazily() tells `is_lazy_stub`.
    [[nodiscard]] PMC_DETAIL_BARE entry_kind entry_at(u64 address,
                                                      bool is_lazy_stub) const noexcept {
        for (size_t at = 0; at < allocator_.count; ++at) {
            const allocator_function& function = allocator_.functions[at];
            if (function.start == address && function.kind != entry_kind::forwards)
                return function.kind;
        }
        return in_linker(address) || is_lazy_stub ? entry_kind::linker : entry_kind::none;
    }

    /// How far below the stack pointer at the entry the program's code resumes. The linker leaves
    /// by a jump to the function that it has bound, so the return address stays on the stack.
    PMC_DETAIL_BARE static int depth_of(entry_kind kind) noexcept {
        return kind == entry_kind::linker ? 8 : 0;
    }

private:
    allocator_entries allocator_;
    address_range vdso_;
    address_range linker_;
};

// Finding the C allocator's functions by their names, in whichever modules define them.

/// Besides the C library's names, these are jemalloc's, tcmalloc's and mimalloc's own.
inline entry_kind kind_of_c_function(std::string_view name) noexcept {
    static constexpr std::string_view allocating[] = {
        "malloc", "calloc",  "realloc", "aligned_alloc", "posix_memalign", "memalign",
        "valloc", "pvalloc", "mallocx", "rallocx",       "xallocx"};
    static constexpr std::string_view freeing[] = {"free", "free_sized", "free_aligned_sized",
                                                   "dallocx", "sdallocx"};
    for (const std::string_view prefix : {"je_", "tc_", "mi_"})
        if (name.substr(0, prefix.size()) == prefix) name.remove_prefix(prefix.size());
    for (const std::string_view known : allocating)
        if (name == known) return entry_kind::allocates;
    for (const std::string_view known : freeing)
        if (name == known) return entry_kind::frees;
    return entry_kind::none;
}

/// Every form of the global operators new and delete, but for those of placement.
inline entry_kind kind_of_operator(std::string_view name) noexcept {
    const std::string_view start = name.substr(0, 4);
    const bool is_new = start == "_Znw" || start == "_Zna";
    if (!is_new && start != "_Zdl" && start != "_Zda") return entry_kind::none;
    name.remove_prefix(start.size());
    for (const std::string_view parameter : {"Pv", "m", "St11align_val_t", "RKSt9nothrow_t"})
        if (name.substr(0, parameter.size()) == parameter) name.remove_prefix(parameter.size());
    if (!name.empty()) return entry_kind::none;
    return is_new ? entry_kind::allocates : entry_kind::frees;
}

/// False if there is no room for them all.
inline bool add_allocator_of(const code_module& module, allocator_entries& found) {
    const symbol_table table = read_module_symbols(module);
    const auto defines = [&](const char* name) {
        return std::any_of(table.functions().begin(), table.functions().end(),
                           [&](const auto& function) { return table.name_of(function) == name; });
    };
    const bool has_malloc = defines("malloc") || defines("je_malloc") || defines("tc_malloc");
    // jemalloc and tcmalloc have operators of their own, which do not call malloc. Those in a
    // static program with glibc's allocator are the C++ library's or the program's.
    const bool has_operators = has_malloc && !defines("_int_malloc");
    for (const function_symbol& function : table.functions()) {
        const std::string_view name = table.name_of(function);
        entry_kind kind = kind_of_operator(name);
        if (kind == entry_kind::none && has_malloc)
            kind = kind_of_c_function(name);
        else if (!has_operators)
            kind = kind == entry_kind::allocates ? entry_kind::forwards : entry_kind::none;
        const u64 start = module.bias.value_or(0) + function.start;
        const bool is_alias = found.count != 0 && found.functions[found.count - 1].start == start;
        if (kind == entry_kind::none || is_alias) continue;
        if (found.count == allocator_entries::capacity) return false;
        found.functions[found.count++] = {start, static_cast<u32>(function.size), kind};
    }
    return true;
}

/// Only the first call reads symbol tables. A program does not change its allocator.
inline const allocator_entries& find_allocator() {
    static const allocator_entries entries = [] {
        allocator_entries found{};
        for (const code_module& module : loaded_modules())
            if (!add_allocator_of(module, found)) return allocator_entries{};
        const bool allocates =
            std::any_of(found.functions, found.functions + found.count, [](const auto& function) {
                return function.kind == entry_kind::allocates;
            });
        return allocates ? found : allocator_entries{};
    }();
    return entries;
}

PMC_DETAIL_END
#endif
