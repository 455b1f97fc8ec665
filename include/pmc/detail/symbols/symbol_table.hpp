// The functions of one ELF file, by address. Addresses here are the linker's, which addr2line
// takes.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/symbols/elf_file.hpp>

#include <algorithm>
#include <optional>

PMC_DETAIL_BEGIN

/// A stub through which a module calls a function in another. It has no symbol, though a short
/// library function may spend a good part of its time in one.
struct plt_stub {
    u64 start = 0;
    u64 size = 0;
    std::string target; // as the linker spells it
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
                if (ELF64_R_SYM(entry.r_info) != 0) relocations.push_back(entry);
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
            constexpr size_t jump_size = 6; // jmp *distance(%rip), perhaps after endbr64 and bnd
            const size_t jump = std::string_view{&code[at], size}.find("\xff\x25");
            if (jump > 5 || jump + jump_size > size) continue;
            std::int32_t distance = 0;
            std::memcpy(&distance, &code[at + jump + 2], sizeof distance);
            const u64 start = section->sh_addr + at;
            const Elf64_Rela word{start + jump + jump_size + static_cast<u64>(i64{distance}), 0, 0};
            const auto found =
                std::lower_bound(relocations.begin(), relocations.end(), word, before);
            if (found == relocations.end() || before(word, *found)) continue;
            const u64 symbol = ELF64_R_SYM(found->r_info);
            if (symbol < symbols.size() && symbols[symbol].st_name < names.size())
                stubs.push_back({start, size, &names[symbols[symbol].st_name]});
        }
    }
    return stubs;
}
#elif PMC_DETAIL_HAS_PERF()
inline hidden_vector<plt_stub> read_plt_stubs(const elf_file&) { return {}; }
#endif

struct function_symbol {
    u64 start = 0;
    u64 size = 0;
    u32 name = 0; // an offset in the string table
    bool sized = false;
    bool global = false;
};

class symbol_table {
public:
    symbol_table() = default;

#if PMC_DETAIL_HAS_PERF()
    /// `names` is `code` itself, or its separate debug file.
    symbol_table(const elf_file& code, const elf_file& names) : stubs_(read_plt_stubs(code)) {
        for (const elf_segment& segment : code.segments()) {
            if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
                code_.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz});
            if (segment.p_type == PT_GNU_EH_FRAME && unwind_starts_.empty())
                read_unwind_table(code, segment);
        }
        if (!read_symbols(names, SHT_SYMTAB)) read_symbols(code, SHT_DYNSYM);
    }
#endif

    /// In order of address. Aliases have an entry each.
    [[nodiscard]] const hidden_vector<function_symbol>& functions() const noexcept {
        return functions_;
    }

    /// The indirect functions. Each of these returns the address of the variant for this CPU.
    [[nodiscard]] const hidden_vector<function_symbol>& resolvers() const noexcept {
        return resolvers_;
    }

    /// As the linker spells it, without a version such as @@GLIBC_2.14.
    [[nodiscard]] std::string_view name_of(const function_symbol& function) const noexcept {
        const char* name = &names_[function.name];
        return {name, std::strcspn(name, "@")};
    }

    /// Null if no symbol covers the address. Of several aliases, the one that people know.
    [[nodiscard]] const function_symbol* covering(u64 address) const noexcept {
        auto at = std::upper_bound(
            functions_.begin(), functions_.end(), address,
            [](u64 wanted, const function_symbol& function) { return wanted < function.start; });
        if (at == functions_.begin()) return nullptr;
        const u64 start = at[-1].start;
        const function_symbol* best = nullptr;
        while (at != functions_.begin() && (--at)->start == start)
            if (address - start < at->size && (best == nullptr || better_alias(*at, *best)))
                best = &*at;
        // A symbol without a size must not claim the stripped functions that follow it.
        if (best != nullptr && !best->sized && unwind_start(address).value_or(0) > start)
            return nullptr;
        return best;
    }

    [[nodiscard]] const plt_stub* stub_covering(u64 address) const noexcept {
        for (const plt_stub& stub : stubs_)
            if (address - stub.start < stub.size) return &stub;
        return nullptr;
    }

    /// The last function start that the unwind table lists at or before the address. Stripping
    /// leaves that table in place.
    [[nodiscard]] std::optional<u64> unwind_start(u64 address) const noexcept {
        const auto after = std::upper_bound(unwind_starts_.begin(), unwind_starts_.end(), address);
        if (after == unwind_starts_.begin()) return std::nullopt;
        return after[-1];
    }

    /// The address of the code at an offset in the file.
    [[nodiscard]] std::optional<u64> address_of_offset(u64 offset) const noexcept {
        for (const code_segment& segment : code_)
            if (offset - segment.offset < segment.size)
                return offset - segment.offset + segment.address;
        return std::nullopt;
    }

private:
    struct code_segment {
        u64 address;
        u64 offset;
        u64 size;
    };

    /// Prefers malloc to __libc_malloc, then a global name to a local one.
    [[nodiscard]] bool better_alias(const function_symbol& one,
                                    const function_symbol& other) const noexcept {
        const size_t underscores = std::strspn(&names_[one.name], "_");
        const size_t others = std::strspn(&names_[other.name], "_");
        if (underscores != others) return underscores < others;
        if (one.global != other.global) return one.global;
        return name_of(one) > name_of(other);
    }

#if PMC_DETAIL_HAS_PERF()
    /// Returns whether the file has a table of that type with a function in it.
    bool read_symbols(const elf_file& file, u32 type) {
        const elf_section* table = file.section_of_type(type);
        if (table == nullptr) return false;
        names_ = file.strings(table->sh_link);
        resolvers_.clear();
        for (const elf_symbol& symbol : file.read<elf_symbol>(*table)) {
            const bool resolves = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
            if ((ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && !resolves) ||
                symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= file.sections().size() ||
                symbol.st_name >= names_.size() || names_[symbol.st_name] == '\0' ||
                names_[symbol.st_name] == '@')
                continue;
            const elf_section& section = file.sections()[symbol.st_shndx];
            const u64 into_section = symbol.st_value - section.sh_addr;
            if (into_section >= section.sh_size) continue;
            // Assembly code often gives no size: it then reaches to the next symbol.
            const bool sized = symbol.st_size != 0;
            (resolves ? resolvers_ : functions_)
                .push_back({symbol.st_value,
                            sized ? symbol.st_size : section.sh_size - into_section, symbol.st_name,
                            sized, ELF64_ST_BIND(symbol.st_info) != STB_LOCAL});
        }
        sort_by(functions_, [](const function_symbol& one, const function_symbol& other) {
            return one.start < other.start;
        });
        u64 next_start = largest_u64;
        for (size_t at = functions_.size(); at-- > 0;) {
            function_symbol& function = functions_[at];
            if (at + 1 < functions_.size() && functions_[at + 1].start != function.start)
                next_start = functions_[at + 1].start;
            if (!function.sized)
                function.size = std::min(function.size, next_start - function.start);
        }
        return !functions_.empty();
    }

    /// .eh_frame_hdr in the one encoding that linkers write: four format bytes, a pointer, a
    /// count, and for each function its start and its unwind data, relative to the section.
    void read_unwind_table(const elf_file& file, const elf_segment& segment) {
        constexpr unsigned char usual_format[] = {1, 0x1b, 0x03, 0x3b};
        const auto words = file.read<std::int32_t>(segment.p_offset, segment.p_filesz / 4);
        if (words.size() < 3 || std::memcmp(words.data(), usual_format, 4) != 0) return;
        const size_t listed = std::min<size_t>(static_cast<u32>(words[2]), (words.size() - 3) / 2);
        for (size_t at = 0; at < listed; ++at)
            unwind_starts_.push_back(segment.p_vaddr + static_cast<u64>(i64{words[3 + 2 * at]}));
        if (!std::is_sorted(unwind_starts_.begin(), unwind_starts_.end())) unwind_starts_.clear();
    }
#endif

    hidden_vector<plt_stub> stubs_;
    hidden_vector<function_symbol> functions_;
    hidden_vector<function_symbol> resolvers_;
    std::vector<char> names_;
    std::vector<u64> unwind_starts_;
    hidden_vector<code_segment> code_;
};

PMC_DETAIL_END
