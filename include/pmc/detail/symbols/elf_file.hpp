// Reading the parts of an ELF file that name its code. Nothing in the file is trusted. It is read
// and not mapped, because a mapped file that someone truncates raises SIGBUS.
#pragma once

#include <pmc/detail/base/checksum.hpp>
#include <pmc/detail/base/text.hpp>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#if PMC_DETAIL_HAS_PERF()
#include <link.h>

PMC_DETAIL_BEGIN

using elf_header = ElfW(Ehdr);
using elf_section = ElfW(Shdr);
using elf_segment = ElfW(Phdr);
using elf_symbol = ElfW(Sym);

/// The GNU build id among a segment's notes, in hexadecimal. Empty if there is none.
inline std::string build_id_in(std::string_view notes, u64 alignment) {
    const auto padded = [unit = alignment == 8 ? u64{8} : u64{4}](u64 size) {
        return (size + unit - 1) / unit * unit;
    };
    constexpr char gnu[] = "GNU";
    std::string id;
    for (ElfW(Nhdr) note{}; id.empty() && notes.size() >= sizeof note;) {
        std::memcpy(&note, notes.data(), sizeof note);
        const u64 content_at = padded(u64{sizeof note} + note.n_namesz);
        if (content_at + note.n_descsz > notes.size()) break;
        if (note.n_type == NT_GNU_BUILD_ID &&
            notes.substr(sizeof note, note.n_namesz) == std::string_view{gnu, sizeof gnu})
            for (const char byte : notes.substr(content_at, note.n_descsz))
                id += hexadecimal_digits(static_cast<u8>(byte), 2);
        const u64 next = padded(content_at + note.n_descsz);
        notes.remove_prefix(std::min<u64>(next, notes.size()));
    }
    return id;
}

/// A string that starts at any offset in the result ends in it too.
inline std::vector<char> terminated(std::vector<char> text) {
    if (text.empty() || text.back() != '\0') text.push_back('\0');
    return text;
}

/// What `objcopy --add-gnu-debuglink` leaves in a file.
struct debug_file_link {
    std::string name;
    u32 checksum = 0; // the CRC-32 of the whole debug file
};

/// A file that is missing, damaged or for another word size has no sections and no segments.
class elf_file {
public:
    /// The file is closed on exec, and reading it is no cancellation point.
    static elf_file at_path(const std::string& path) {
        return elf_file{std::fopen(path.c_str(), "rec")};
    }

    static elf_file in_memory(const void* bytes, size_t size) {
        return elf_file{::fmemopen(const_cast<void*>(bytes), size, "r")};
    }

    [[nodiscard]] const std::vector<elf_section>& sections() const noexcept { return sections_; }
    [[nodiscard]] const std::vector<elf_segment>& segments() const noexcept { return segments_; }

    /// `count` items from `offset`, or none if the file does not hold them all.
    template <class Item>
    [[nodiscard]] std::vector<Item> read(u64 offset, u64 count) const {
        if (count == 0 || offset > size_ || count > (size_ - offset) / sizeof(Item)) return {};
        std::vector<Item> items(count);
        if (std::fseek(file_.get(), static_cast<long>(offset), SEEK_SET) != 0 ||
            std::fread(items.data(), sizeof(Item), items.size(), file_.get()) != items.size())
            return {};
        return items;
    }

    template <class Item>
    [[nodiscard]] std::vector<Item> read(const elf_section& section) const {
        if (section.sh_type == SHT_NOBITS) return {};
        return read<Item>(section.sh_offset, section.sh_size / sizeof(Item));
    }

    [[nodiscard]] std::vector<char> strings(size_t section) const {
        return terminated(section < sections_.size() ? read<char>(sections_[section])
                                                     : std::vector<char>{});
    }

    [[nodiscard]] const elf_section* section_of_type(u32 type) const noexcept {
        for (const elf_section& section : sections_)
            if (section.sh_type == type) return &section;
        return nullptr;
    }

    [[nodiscard]] std::string build_id() const {
        for (const elf_section& section : sections_) {
            if (section.sh_type != SHT_NOTE || section.sh_size > longest_notes) continue;
            const std::vector<char> notes = read<char>(section);
            std::string id = build_id_in({notes.data(), notes.size()}, section.sh_addralign);
            if (!id.empty()) return id;
        }
        return {};
    }

    [[nodiscard]] const elf_section* section_named(std::string_view name) const {
        const std::vector<char> names = strings(section_names_);
        for (const elf_section& section : sections_)
            if (section.sh_name < names.size() && name == &names[section.sh_name]) return &section;
        return nullptr;
    }

    [[nodiscard]] debug_file_link debug_link() const {
        const elf_section* section = section_named(".gnu_debuglink");
        const std::vector<char> bytes =
            section != nullptr ? read<char>(*section) : std::vector<char>{};
        debug_file_link link;
        if (bytes.size() < sizeof link.checksum) return link;
        link.name = terminated(bytes).data();
        std::memcpy(&link.checksum, &bytes[bytes.size() - sizeof link.checksum],
                    sizeof link.checksum);
        return link;
    }

    [[nodiscard]] u32 checksum() const {
        constexpr u64 block_size = 1 << 16;
        u32 so_far = 0;
        for (u64 at = 0; at < size_; at += block_size) {
            const std::vector<char> block = read<char>(at, std::min(block_size, size_ - at));
            so_far = crc32_of({block.data(), block.size()}, so_far);
        }
        return so_far;
    }

private:
    static constexpr u64 longest_notes = 4096;

    struct closer {
        void operator()(std::FILE* file) const noexcept { (void)std::fclose(file); }
    };

    explicit elf_file(std::FILE* file) : file_(file) {
        if (file == nullptr || std::fseek(file, 0, SEEK_END) != 0) return;
        const long size = std::ftell(file);
        size_ = size > 0 ? static_cast<u64>(size) : 0;
        const std::vector<elf_header> headers = read<elf_header>(0, 1);
        if (headers.empty()) return;
        const elf_header& header = headers[0];
        if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
            header.e_phentsize != sizeof(elf_segment))
            return;
        segments_ = read<elf_segment>(header.e_phoff, header.e_phnum);
        // Numbers that do not fit in the header stand in the first section.
        const std::vector<elf_section> first = read<elf_section>(header.e_shoff, 1);
        if (first.empty() || header.e_shoff == 0) return;
        sections_ = read<elf_section>(header.e_shoff,
                                      header.e_shnum != 0 ? header.e_shnum : first[0].sh_size);
        section_names_ = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first[0].sh_link;
    }

    std::unique_ptr<std::FILE, closer> file_;
    u64 size_ = 0;
    size_t section_names_ = 0;
    std::vector<elf_segment> segments_;
    std::vector<elf_section> sections_;
};

PMC_DETAIL_END
#endif
