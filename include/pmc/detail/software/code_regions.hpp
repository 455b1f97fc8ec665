// Which memory holds code, and whether that code can change without the translator noticing.
#pragma once

#include <pmc/detail/software/bare_code.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <fcntl.h>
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

    /// Keeps the region of `wanted` even if there is no room for all.
    PMC_DETAIL_BARE bool read(u64 wanted) noexcept {
        const long file =
            bare_system_call(SYS_openat, static_cast<u64>(AT_FDCWD),
                             address_of("/proc/thread-self/maps"), O_RDONLY | O_CLOEXEC);
        if (file < 0) return false;
        count_ = 0;
        field_ = numbers_[0] = numbers_[1] = permissions_ = 0;
        for (long size = 1; size > 0;) {
            size =
                bare_system_call(SYS_read, static_cast<u64>(file), address_of(text_), sizeof text_);
            for (long at = 0; at < size; ++at) parse(text_[at], wanted);
        }
        bare_system_call(SYS_close, static_cast<u64>(file));
        return count_ != 0;
    }

private:
    static constexpr size_t capacity = 1024;
    enum permission : u64 { can_read = 1, can_write = 2, can_execute = 4, is_shared = 8 };

    [[nodiscard]] PMC_DETAIL_BARE const code_region* search(u64 address) const noexcept {
        for (size_t at = 0; at < count_; ++at)
            if (address >= regions_[at].start && address < regions_[at].end) return &regions_[at];
        return nullptr;
    }

    /// A line begins like "55d0a000-55d0c000 r-xp ".
    PMC_DETAIL_BARE void parse(char letter, u64 wanted) noexcept {
        if (letter == '\n') {
            add(numbers_[0], numbers_[1], wanted);
            field_ = numbers_[0] = numbers_[1] = permissions_ = 0;
        } else if (letter == ' ' || (letter == '-' && field_ == 0)) {
            ++field_;
        } else if (field_ < 2) {
            const int digit = letter <= '9' ? letter - '0' : letter - 'a' + 10;
            numbers_[field_] = numbers_[field_] << 4 | static_cast<u64>(digit);
        } else if (field_ == 2) {
            for (unsigned bit = 0; bit < 4; ++bit)
                if (letter == "rwxs"[bit]) permissions_ |= u64{1} << bit;
        }
    }

    PMC_DETAIL_BARE void add(u64 start, u64 end, u64 wanted) noexcept {
        if ((permissions_ & can_read) == 0 || (permissions_ & can_execute) == 0) return;
        if (count_ != 0 && regions_[count_ - 1].end == start)
            regions_[count_ - 1].readable_end = end;
        if (count_ >= (wanted - start < end - start ? capacity : capacity - 1)) return;
        code_region& region = regions_[count_++];
        region.start = start;
        region.end = region.readable_end = end;
        if ((permissions_ & (can_write | is_shared)) != 0)
            region.kind = mutability::writable;
        else if (early_modules::have_code_in(start, end))
            region.kind = mutability::fixed;
        else
            region.kind = mutability::replaceable;
    }

    code_region regions_[capacity];
    size_t count_;
    char text_[4096];
    u64 field_;
    u64 numbers_[2];
    u64 permissions_;
};

PMC_DETAIL_END
#endif
