// Which memory holds code, and whether that code can change without the translator noticing.
#pragma once

#include <pmc/detail/os/input_file.hpp>
#include <pmc/detail/software/bare_code.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <link.h>

PMC_DETAIL_BEGIN

/// The modules that were loaded when this one was. Others may be unloaded and replaced at the same
/// address, by a thread whose system calls the translator does not see.
struct early_modules {
    static constexpr size_t capacity = 256;
    static inline u64 code_starts[capacity];
    static inline size_t count = 0;

    static void list() noexcept {
        if (count != 0) return;
        const auto add = [](dl_phdr_info* module, size_t, void*) {
            for (size_t at = 0; at < module->dlpi_phnum && count < capacity; ++at) {
                const auto& part = module->dlpi_phdr[at];
                if (part.p_type == PT_LOAD && (part.p_flags & PF_X) != 0)
                    code_starts[count++] = module->dlpi_addr + part.p_vaddr;
            }
            return 0;
        };
        ::dl_iterate_phdr(add, nullptr);
    }

    PMC_DETAIL_BARE static bool have_code_in(u64 start, u64 end) noexcept {
        for (size_t at = 0; at < count; ++at)
            if (code_starts[at] - start < end - start) return true;
        return false;
    }
};

/// The kernel restarts a restartable sequence (rseq) only at its own addresses, so a translated
/// copy would lose the protection that tcmalloc's lists depend on. A sequence is armed by storing
/// the address of its descriptor in the thread's `struct rseq`.
inline constexpr u64 rseq_alignment = 32; // of the struct, and of a descriptor

/// Whether that is the descriptor of a sequence within `reach` of `code`.
PMC_DETAIL_BARE bool describes_sequence(u64 descriptor, u64 code, u64 reach) noexcept {
    if (descriptor % rseq_alignment != 0 || descriptor == 0 || !is_readable(descriptor))
        return false;
    const u64 version_and_flags = value_at<u64>(descriptor);
    const u64 start = value_at<u64>(descriptor + 8);
    const u64 size = value_at<u64>(descriptor + 16);
    return (version_and_flags & ~(u64{7} << 32)) == 0 && size != 0 && size < reach &&
           start - code + reach < 2 * reach;
}

enum class mutability : u8 {
    fixed,       // changes only after a system call of this thread
    replaceable, // may have changed whenever a block begins
    writable,    // may be changed by the instruction before
};

struct code_region {
    u64 start;
    u64 end;
    u64 readable_end; // further than `end` if more code follows at once
    mutability kind;
};

/// The readable and executable mappings in /proc/self/maps. It starts out as zeroed memory.
class code_regions {
public:
    /// Null if no code is there.
    PMC_DETAIL_BARE const code_region* find(u64 address) noexcept {
        const code_region* known = search(address);
        return known != nullptr || !read(address) ? known : search(address);
    }

    /// For a system call that changes these addresses. True if code of `kind` or a more lasting one
    /// lay there.
    PMC_DETAIL_BARE bool forget(u64 start, u64 size, mutability kind) noexcept {
        bool found = false;
        for (size_t at = 0; at < count_; ++at) {
            code_region& region = regions_[at];
            if (region.readable_end <= start || start + size <= region.start) continue;
            found = found || region.kind <= kind;
            region.start = region.end = region.readable_end = 0;
        }
        return found;
    }

    /// Keeps the region of `wanted` even if there is no room for all. The first file is empty once
    /// the main thread has ended, and the second is the emulator's own under QEMU's user mode.
    PMC_DETAIL_BARE bool read(u64 wanted) noexcept {
        return read_from("/proc/self/maps", wanted) || read_from("/proc/thread-self/maps", wanted);
    }

private:
    static constexpr size_t capacity = 1024;

    PMC_DETAIL_BARE bool read_from(const char* path, u64 wanted) noexcept {
        code_mapping_reader maps{path};
        if (!maps.next(mapping_)) return false;
        count_ = 0;
        do add(mapping_.start, mapping_.end, wanted);
        while (maps.next(mapping_));
        return count_ != 0;
    }

    [[nodiscard]] PMC_DETAIL_BARE const code_region* search(u64 address) const noexcept {
        for (size_t at = 0; at < count_; ++at)
            if (address >= regions_[at].start && address < regions_[at].end) return &regions_[at];
        return nullptr;
    }

    PMC_DETAIL_BARE void add(u64 start, u64 end, u64 wanted) noexcept {
        if (!mapping_.is_readable) return;
        if (count_ != 0 && regions_[count_ - 1].end == start)
            regions_[count_ - 1].readable_end = end;
        if (count_ >= (wanted - start < end - start ? capacity : capacity - 1)) return;
        code_region& region = regions_[count_++];
        region.start = start;
        region.end = region.readable_end = end;
        if (mapping_.can_change)
            region.kind = mutability::writable;
        else if (early_modules::have_code_in(start, end))
            region.kind = mutability::fixed;
        else
            region.kind = mutability::replaceable;
    }

    code_region regions_[capacity];
    size_t count_;
    code_mapping mapping_; // the last that was read
};

PMC_DETAIL_END
#endif
