// Which files a process has mapped as code, and where.
#pragma once

#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/os/process_memory.hpp>
#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/symbols/elf_file.hpp>

#include <optional>

#if PMC_DETAIL_HAS_PERF()
#include <sys/auxv.h>
#include <sys/stat.h>
#endif

PMC_DETAIL_BEGIN

inline constexpr std::string_view vdso_path = "[vdso]";

/// False for generated code, which the kernel calls //anon or leaves unnamed.
inline bool is_module(const code_mapping& mapping) noexcept {
    return (mapping.path[0] == '/' && mapping.path[1] != '/') || mapping.path == vdso_path;
}

/// Calls `visit(const code_mapping&)` for the code in a /proc/PID/maps file, without allocating.
template <class Visit>
void for_each_code_mapping(const char* maps, const Visit& visit) {
    code_mapping_reader reader{maps};
    for (code_mapping mapping{}; reader.next(mapping); visit(mapping))
        mapping.seen_at = calendar_nanoseconds();
}

/// The code of an executable or a shared object.
struct code_module {
    std::string path;
    u64 start = 0;
    u64 end = 0;
    u64 file_offset = 0; // of `start`
    u64 data_end = 0;    // of the variables that follow the code, if the loader's list gave it
    /// What the loader added to the linker's addresses. Only the loader's own list tells it.
    std::optional<u64> bias;
    std::string build_id; // in hexadecimal; empty if unknown
    u64 changed_at = 0;   // the file's ctime, which tells builds apart if they have no id
    bool deleted = false; // another file, or none, is at `path` now
    bool is_own_program = false;

    [[nodiscard]] bool holds(u64 address) const noexcept { return address - start < end - start; }

    [[nodiscard]] bool is_same_file(const code_module& other) const noexcept {
        // Files in memory, or that were unpacked in turn, may have nothing else to tell them apart.
        return path == other.path && build_id == other.build_id && changed_at == other.changed_at &&
               deleted == other.deleted && (!deleted || (bias == other.bias && end == other.end));
    }
};

/// The kernel puts the mark on a file that was replaced too.
inline std::string_view without_deletion_mark(std::string_view path) noexcept {
    constexpr std::string_view mark = " (deleted)";
    const bool is_marked =
        path.size() > mark.size() && text_from(path, path.size() - mark.size()) == mark;
    return text_before(path, path.size() - (is_marked ? mark.size() : 0));
}

inline code_module module_from(const code_mapping& mapping) {
    code_module module;
    module.path = without_deletion_mark(mapping.path);
    module.deleted = module.path != mapping.path;
    module.start = mapping.start;
    module.end = mapping.end;
    module.file_offset = mapping.file_offset;
    return module;
}

struct file_identity {
    u64 inode = 0;      // 0 if there is no such file
    u64 changed_at = 0; // nanoseconds on CLOCK_REALTIME
};

#if PMC_DETAIL_HAS_PERF()
inline file_identity identity_of_file(const char* path) noexcept {
    const errno_guard keep_errno;
    struct stat status {};
    if (::stat(path, &status) != 0) return {};
    return {status.st_ino, nanoseconds_of(status.st_ctim)};
}

/// The executable mappings of files that /proc lists for a process; 0 is this one.
inline hidden_vector<code_module> mapped_modules(int process) {
    const errno_guard keep_errno;
    const std::string directory = folder_of_process(process);
    // The paths of a process in a container mean other files here.
    const bool own_files = identity_of_file((directory + "/ns/mnt").c_str()).inode ==
                           identity_of_file("/proc/self/ns/mnt").inode;
    hidden_vector<code_module> modules;
    for_each_code_mapping((directory + "/maps").c_str(), [&](const code_mapping& mapping) {
        if (!is_module(mapping)) return;
        code_module module = module_from(mapping);
        if (!own_files && module.path != vdso_path) module.path = directory + "/root" + module.path;
        module.changed_at = identity_of_file(module.path.c_str()).changed_at;
        modules.push_back(std::move(module));
    });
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
        module.data_end = address + segment.p_memsz;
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
inline hidden_vector<code_module> loaded_modules() {
    const errno_guard keep_errno;
    struct listing {
        hidden_vector<code_module> modules;
        bool whole = true;
    } list;
    // No exception may pass through the C library, which holds a lock here.
    visit_modules(
        [](dl_phdr_info* loaded, size_t, void* context) {
            listing& found = *static_cast<listing*>(context);
            found.whole =
                runs_within_memory([&] { found.modules.push_back(describe_module(*loaded)); });
            return found.whole ? 0 : 1;
        },
        &list);
    if (!list.whole) fail_for_lack_of_memory();

    // The loader's paths may be relative to a directory that the program has left since. The
    // kernel's are copied in the loader's order, since its own is random, and allocating in a
    // random order would change what malloc costs in later checks.
    hidden_vector<code_mapping> mappings(list.modules.size());
    for_each_code_mapping("/proc/self/maps", [&](const code_mapping& mapping) {
        for (size_t at = 0; at < mappings.size(); ++at)
            if (mapping.holds(list.modules[at].start)) mappings[at] = mapping;
    });
    for (size_t at = 0; at < mappings.size(); ++at) {
        if (!is_module(mappings[at])) continue;
        code_module mapped = module_from(mappings[at]);
        list.modules[at].changed_at = identity_of_file(mapped.path.c_str()).changed_at;
        list.modules[at].deleted = mapped.deleted;
        list.modules[at].path = std::move(mapped.path);
    }
    return std::move(list.modules);
}

/// What a loaded module has in memory, for when its file is gone.
struct module_image {
    std::vector<elf_symbol> exports;
    std::vector<char> names;
    u64 unwind_address = 0;
    std::vector<std::int32_t> unwind_table;
};

/// Only the hash table tells how many dynamic symbols there are. In GNU's kind, they end with the
/// chain that starts last, at the word whose lowest bit is set.
inline size_t symbols_in_gnu_table(const u32* table) noexcept {
    const u32 first_hashed = table[1];
    const u32* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(u32));
    const u32* chains = buckets + table[0];
    u32 last = buckets == chains ? 0 : *std::max_element(buckets, chains);
    if (last < first_hashed) return 0;
    while ((chains[last - first_hashed] & 1) == 0) ++last;
    return last + 1;
}

template <class Item>
std::vector<Item> copy_from_memory(u64 address, size_t count) {
    if (address == 0 || count == 0) return {};
    std::vector<Item> items(count);
    std::memcpy(items.data(), reinterpret_cast<const void*>(address), count * sizeof(Item));
    return items;
}

inline void read_exports(module_image& image, const ElfW(Dyn) * entry, u64 bias) {
    u64 symbols = 0;
    u64 names = 0;
    size_t symbol_count = 0;
    size_t names_size = 0;
    for (; entry->d_tag != DT_NULL; ++entry) {
        const u64 value = entry->d_un.d_ptr;
        const u64 address = value < bias ? value + bias : value; // only some loaders add the bias
        if (entry->d_tag == DT_SYMTAB) symbols = address;
        if (entry->d_tag == DT_STRTAB) names = address;
        if (entry->d_tag == DT_STRSZ) names_size = value;
        if (entry->d_tag == DT_HASH) symbol_count = reinterpret_cast<const u32*>(address)[1];
        if (entry->d_tag == DT_GNU_HASH)
            symbol_count = symbols_in_gnu_table(reinterpret_cast<const u32*>(address));
    }
    image.exports = copy_from_memory<elf_symbol>(symbols, symbol_count);
    image.names = copy_from_memory<char>(names, names_size);
}

/// Empty unless the module is loaded. It cannot be unloaded while it is read.
inline module_image image_of(const code_module& module) {
    struct search {
        const code_module& wanted;
        module_image image;
        bool whole;

        void read(const dl_phdr_info& loaded) {
            if (wanted.bias != loaded.dlpi_addr ||
                describe_module(loaded).build_id != wanted.build_id)
                return;
            for (size_t at = 0; at < loaded.dlpi_phnum; ++at) {
                const elf_segment& segment = loaded.dlpi_phdr[at];
                const u64 address = loaded.dlpi_addr + segment.p_vaddr;
                if (segment.p_type == PT_DYNAMIC)
                    read_exports(image, reinterpret_cast<const ElfW(Dyn)*>(address),
                                 loaded.dlpi_addr);
                if (segment.p_type != PT_GNU_EH_FRAME) continue;
                image.unwind_address = segment.p_vaddr;
                image.unwind_table = copy_from_memory<std::int32_t>(address, segment.p_memsz / 4);
            }
        }
    } found{module, {}, true};
    visit_modules(
        [](dl_phdr_info* loaded, size_t, void* context) {
            search& so_far = *static_cast<search*>(context);
            so_far.whole = runs_within_memory([&] { so_far.read(*loaded); });
            return so_far.whole ? 0 : 1;
        },
        &found);
    if (!found.whole) fail_for_lack_of_memory();
    return std::move(found.image);
}

/// A number that changes whenever a module is loaded or unloaded.
inline u64 module_changes() noexcept {
    u64 changes = 0;
    visit_modules(
        [](dl_phdr_info* loaded, size_t, void* sum) {
            *static_cast<u64*>(sum) = loaded->dlpi_adds + loaded->dlpi_subs;
            return 1;
        },
        &changes);
    return changes;
}
#else
inline file_identity identity_of_file(const char*) noexcept { return {}; }
inline hidden_vector<code_module> mapped_modules(int) { return {}; }
inline hidden_vector<code_module> loaded_modules() { return {}; }
inline u64 module_changes() noexcept { return 0; }
#endif

/// A module that may have been unloaded since the mapping was seen, and its file rebuilt.
inline code_module module_from_the_past(const code_mapping& mapping) {
    code_module module = module_from(mapping);
    const file_identity now = identity_of_file(module.path.c_str());
    module.changed_at = now.changed_at;
    if (now.inode != mapping.inode || now.changed_at > mapping.seen_at) module.deleted = true;
    return module;
}

PMC_DETAIL_END
