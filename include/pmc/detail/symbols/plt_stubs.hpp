// Naming the stubs of the procedure linkage table.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/symbols/elf_file.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

/// A stub through which a module calls a function in another. It has no symbol, though a short
/// library function may spend a good part of its time in one.
struct plt_stub {
    u64 start = 0;
    u64 size = 0;
    std::string target; // as the linker spells it
    u64 resolver = 0;   // for an indirect function of the same module, in place of the target
};

#if PMC_DETAIL_HAS_PERF() && defined(__x86_64__) && defined(__LP64__)
/// A stub jumps through a word of the global offset table, whose relocation names the function.
inline hidden_vector<plt_stub> read_plt_stubs(const elf_file& file) {
    const elf_section* table = file.section_of_type(SHT_DYNSYM);
    if (table == nullptr) return {};
    const std::vector<elf_symbol> symbols = file.read<elf_symbol>(*table);
    const std::vector<char> names = file.strings(table->sh_link);

    std::vector<Elf64_Rela> relocations;
    for (const char* name : {".rela.plt", ".rela.dyn"})
        if (const elf_section* section = file.section_named(name))
            for (const Elf64_Rela& entry : file.read<Elf64_Rela>(*section))
                if (ELF64_R_SYM(entry.r_info) != 0 ||
                    ELF64_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE)
                    relocations.push_back(entry);
    const auto before = [](const Elf64_Rela& one, const Elf64_Rela& other) {
        return one.r_offset < other.r_offset;
    };
    sort_by(relocations, before);

    hidden_vector<plt_stub> stubs;
    for (const char* name : {".plt", ".plt.sec", ".plt.got"}) {
        const elf_section* section = file.section_named(name);
        if (section == nullptr) continue;
        const std::vector<char> code = file.read<char>(*section);
        const size_t size = section->sh_entsize == 8 ? 8 : 16;
        for (size_t at = 0; at + size <= code.size(); at += size) {
            // jmp *distance(%rip), perhaps after endbr64, bnd, or mold's load of the stub's number
            constexpr size_t jump_size = 6;
            const size_t jump = std::string_view{&code[at], size}.find("\xff\x25");
            if (jump > size - jump_size) continue;
            std::int32_t distance = 0;
            std::memcpy(&distance, &code[at + jump + 2], sizeof distance);
            const u64 start = section->sh_addr + at;
            const Elf64_Rela word{start + jump + jump_size + static_cast<u64>(i64{distance}), 0, 0};
            const auto found =
                std::lower_bound(relocations.begin(), relocations.end(), word, before);
            if (found == relocations.end() || before(word, *found)) continue;
            const u64 symbol = ELF64_R_SYM(found->r_info);
            if (symbol == 0)
                stubs.push_back({start, size, {}, static_cast<u64>(found->r_addend)});
            else if (symbol < symbols.size() && symbols[symbol].st_name < names.size())
                stubs.push_back({start, size, &names[symbols[symbol].st_name]});
        }
    }
    return stubs;
}
#elif PMC_DETAIL_HAS_PERF()
inline hidden_vector<plt_stub> read_plt_stubs(const elf_file&) { return {}; }
#endif

PMC_DETAIL_END
