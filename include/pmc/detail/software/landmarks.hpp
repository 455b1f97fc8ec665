// The code that counts leave out: the vDSO always, and from the steady events whatever depends on
// the heap, the CPU or the order of the tests.
//
// Such code calls other code, so it is left out by time and not by address: from its entry until
// the stack pointer rises above where it was then.
#pragma once

#include <pmc/detail/os/process_memory.hpp>
#include <pmc/detail/software/bare_code.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

enum class function_kind : u8 {
    ordinary,
    forwards, // an operator new that calls malloc, and counts as the program's own code
    // The rest are left out.
    linker,
    ignored,
    // First uses.
    runs_once,
    runs_once_for_flag, // its first argument, and only a static one makes that a first use
    acquires_guard,
    releases_guard,
    // The allocator.
    frees,
    allocates,
    allocates_zeros,
    unknown_allocator, // its arguments are not known
    // The C library's string and memory routines.
    copies,
    fills,
    compares,
    compares_text,
    compares_any_case,
    measures_text,
    finds,
    finds_last,
    reads_text,
    copies_text,
    appends_text,
    // What it takes depends on whether another thread is in the way, so it has a fixed price.
    synchronises,
};

struct known_function {
    u64 start;
    u64 size;
    /// A letter for each argument. library_calls.hpp says what they mean.
    const char* arguments;
    function_kind kind;
    u8 character_size;
};

/// It is empty if the allocator or the C library was not found, or not looked for.
struct known_functions {
    const known_function* items; // in order of address
    size_t count;
    /// The starts of more functions that are function_kind::ignored.
    const u64* ignored;
    size_t ignored_count;
    const address_range* images; // of the modules, with their static variables
    size_t image_count;
};

/// The call that is being left out. Translated code fills it in at the function's entry.
struct left_out_call {
    static constexpr unsigned most_arguments = 4;
    static constexpr unsigned most_forwarders = 3;

    u64 floor; // the stack pointer above which the program's own code runs again
    const known_function* function; // null unless library_calls is to hear of the return
    u64 arguments[most_arguments];
    u64 return_address;
    u64 forwarders_return_to[most_forwarders]; // the latest first
    u64 guard;                                 // of the static that is being initialised
};

/// What code whose length depends on the CPU is charged: one steady instruction for this many bytes
/// that it reads or writes.
inline constexpr u64 bytes_for_instruction = 16;

class landmarks {
public:
    /// Scopes want first uses counted, as a scope may have been put in one on purpose.
    void locate(const known_functions& functions, bool leaves_out_first_uses) noexcept {
        functions_ = functions;
        leaves_out_first_uses_ = leaves_out_first_uses;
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
    [[nodiscard]] PMC_DETAIL_BARE bool in_forwarder(u64 address) const noexcept {
        const known_function* const before = last_up_to(address);
        return before != nullptr && before->kind == function_kind::forwards &&
               address - before->start < before->size;
    }

    /// Any other flag belongs to one object. A future has one, and runs its whole task under it.
    [[nodiscard]] PMC_DETAIL_BARE bool is_static_flag(u64 address) const noexcept {
        for (size_t at = 0; at < functions_.image_count; ++at)
            if (address - functions_.images[at].start < functions_.images[at].size) return true;
        return false;
    }

    /// What begins at `address`. The CPU's binds_lazily() tells `is_lazy_stub`.
    [[nodiscard]] PMC_DETAIL_BARE const known_function& entry_at(u64 address,
                                                                 bool is_lazy_stub) const noexcept {
        static constexpr known_function ordinary{0, 0, "", function_kind::ordinary, 1};
        static constexpr known_function linker{0, 0, "", function_kind::linker, 1};
        static constexpr known_function ignored{0, 0, "", function_kind::ignored, 1};
        if (in_linker(address) || is_lazy_stub) return linker;
        const known_function* const found = last_up_to(address);
        if (found != nullptr && found->start == address) {
            const bool is_first_use = found->kind >= function_kind::runs_once &&
                                      found->kind <= function_kind::releases_guard;
            return is_first_use && !leaves_out_first_uses_ ? ordinary : *found;
        }
        for (size_t at = 0; at < functions_.ignored_count; ++at)
            if (functions_.ignored[at] == address) return ignored;
        return ordinary;
    }

    /// How far below the stack pointer at the entry the program's code resumes. The linker leaves
    /// by a jump to the function that it has bound, so the stack pointer is then
    /// where it was.
    PMC_DETAIL_BARE static int depth_of(function_kind kind) noexcept {
        return kind == function_kind::linker ? 8 : 0;
    }

private:
    [[nodiscard]] PMC_DETAIL_BARE const known_function* last_up_to(u64 address) const noexcept {
        size_t low = 0;
        for (size_t high = functions_.count; low < high;) {
            const size_t middle = (low + high) / 2;
            if (functions_.items[middle].start <= address)
                low = middle + 1;
            else
                high = middle;
        }
        return low == 0 ? nullptr : &functions_.items[low - 1];
    }

    known_functions functions_;
    address_range vdso_;
    address_range linker_;
    bool leaves_out_first_uses_;
};

PMC_DETAIL_END
#endif
