// The code that counts leave out: the vDSO always, and the allocator and the dynamic linker from
// steady-instructions.
//
// Those two call other code, such as memset, so they are left out by time and not by address: from
// their entry until the stack pointer rises above where it was then.
#pragma once

#include <pmc/detail/os/process_memory.hpp>
#include <pmc/detail/software/bare_code.hpp>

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

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
/// The instruction that may begin a function or a PLT entry, and does nothing.
inline constexpr u32 endbr64 = 0xfa1e0ff3;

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

    /// What begins at `address`, where `readable` bytes can be read.
    [[nodiscard]] PMC_DETAIL_BARE entry_kind entry_at(u64 address, u64 readable) const noexcept {
        for (size_t at = 0; at < allocator_.count; ++at) {
            const allocator_function& function = allocator_.functions[at];
            if (function.start == address && function.kind != entry_kind::forwards)
                return function.kind;
        }
        const bool links = in_linker(address) || binds_lazily(address, readable);
        return links ? entry_kind::linker : entry_kind::none;
    }

    /// How far below the stack pointer at its entry a stay ends. The linker's ends with a jump to
    /// the function that it has bound, and so one word sooner than a return would.
    PMC_DETAIL_BARE static int depth_of(entry_kind kind) noexcept {
        return kind == entry_kind::linker ? 8 : 0;
    }

private:
    /// Recognises the half of a PLT entry that runs only once: `push index; jmp first_entry`.
    PMC_DETAIL_BARE static bool binds_lazily(u64 address, u64 readable) noexcept {
        constexpr u64 plt_entry_size = 16;
        const u64 entry_end = (address | (plt_entry_size - 1)) + 1;
        if (entry_end - address < 10 || entry_end - address > readable) return false;
        const u64 push = value_at<u32>(address) == endbr64 ? address + 4 : address;
        if (entry_end - push < 10 || value_at<u8>(push) != 0x68) return false;
        const u64 jump = value_at<u8>(push + 5) == 0xf2 ? push + 6 : push + 5;
        if (entry_end - jump < 5 || value_at<u8>(jump) != 0xe9) return false;
        const u64 target = jump + 5 + static_cast<u64>(value_at<std::int32_t>(jump + 1));
        return target < address && target % plt_entry_size == 0 &&
               value_at<u16>(target) == 0x35ff; // push [rip + distance]
    }

    allocator_entries allocator_;
    address_range vdso_;
    address_range linker_;
};
#endif

PMC_DETAIL_END
