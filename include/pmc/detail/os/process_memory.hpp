// Where the process's code and stack are, and bringing them in before page faults are counted.
#pragma once

#include <pmc/detail/os/kernel.hpp>

#include <algorithm>

#if PMC_DETAIL_HAS_PERF()
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#endif

PMC_DETAIL_BEGIN

struct address_range {
    std::uintptr_t start = 0;
    std::uintptr_t size = 0;
};

#if PMC_DETAIL_HAS_PERF()
/// The code of an image that the kernel loaded: AT_SYSINFO_EHDR is the vDSO, AT_BASE the dynamic
/// linker. Empty if there is no such image.
inline address_range code_of_image(unsigned long which) noexcept {
    const errno_guard keep_errno;
    const std::uintptr_t base = ::getauxval(which);
    if (base == 0) return {};
    const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(base);
    const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(base + header->e_phoff);
    for (size_t at = 0; at < header->e_phnum; ++at)
        if (segments[at].p_type == PT_LOAD && (segments[at].p_flags & PF_X) != 0)
            return {base + segments[at].p_offset, segments[at].p_memsz};
    return {};
}

inline constexpr std::uintptr_t smallest_page = 4096;

// Constants have guard zones between them under AddressSanitizer.
__attribute__((no_sanitize("address"))) inline void read_pages(std::uintptr_t from,
                                                               std::uintptr_t to) noexcept {
    for (from -= from % smallest_page; from < to; from += smallest_page)
        (void)*reinterpret_cast<const volatile char*>(from);
}

/// Maps the code and constants of the module that holds `address`, to 8 MiB either side of it.
/// Which of those pages are in already depends on where the module happened to be loaded.
inline void touch_code_around(std::uintptr_t address) noexcept {
    ::dl_iterate_phdr(
        [](dl_phdr_info* module, size_t, void* wanted) {
            constexpr std::uintptr_t reach = 8 << 20;
            const std::uintptr_t middle = *static_cast<std::uintptr_t*>(wanted);
            const auto* const first = module->dlpi_phdr;
            const auto* const last = first + module->dlpi_phnum;
            bool holds = false;
            for (const auto* part = first; part != last; ++part)
                holds |= middle - (module->dlpi_addr + part->p_vaddr) < part->p_memsz;
            for (const auto* part = first; holds && part != last; ++part) {
                if (part->p_type != PT_LOAD || (part->p_flags & (PF_R | PF_W)) != PF_R) continue;
                const std::uintptr_t start = module->dlpi_addr + part->p_vaddr;
                const std::uintptr_t end = start + part->p_memsz;
                read_pages(start + reach < middle ? middle - reach : start,
                           std::min(middle + reach, end));
            }
            return holds ? 1 : 0;
        },
        &address);
}

/// Maps the next 64 KiB of the thread's stack. A fiber's stack, whose end is unknown, is left.
inline void touch_stack_ahead() noexcept {
    constexpr size_t depth = size_t{64} << 10;
    const errno_guard keep_errno;
    pthread_attr_t attributes;
    if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return;
    void* lowest = nullptr;
    size_t size = 0;
    ::pthread_attr_getstack(&attributes, &lowest, &size);
    ::pthread_attr_destroy(&attributes);
    const std::uintptr_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
                                reinterpret_cast<std::uintptr_t>(lowest);
    if (left > size || left < 2 * depth) return;
    size_t opaque_depth = depth;
    __asm__ volatile("" : "+r"(opaque_depth)); // or the whole function's frame would have the room
    auto* below = static_cast<volatile char*>(__builtin_alloca(opaque_depth));
    for (size_t at = depth; at > 0; at -= smallest_page) below[at - 1] = 0;
}
#else
inline void touch_code_around(std::uintptr_t) noexcept {}
inline void touch_stack_ahead() noexcept {}
#endif

PMC_DETAIL_END
