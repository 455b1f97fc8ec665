// Where the process's code and stack are, and bringing them in before page faults are counted.
#pragma once

#include <pmc/detail/base/atomics.hpp>
#include <pmc/detail/os/kernel.hpp>

#include <algorithm>
#include <optional>

#if PMC_DETAIL_HAS_PERF()
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#endif

PMC_DETAIL_BEGIN

struct address_range {
    std::uintptr_t start = 0;
    size_t size = 0;
};

#if PMC_DETAIL_HAS_PERF()
/// dl_iterate_phdr(), during which no other thread forks. glibc's child would inherit the loader's
/// lock, and wait for it for ever.
inline void visit_modules(int (*visit)(dl_phdr_info*, size_t, void*), void* context) noexcept {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static thread_local volatile unsigned depth = 0; // a signal handler may come here again
    static bool watches_forks = false;
    constexpr auto enter = [] {
        depth = depth + 1;
        if (depth == 1) ::pthread_mutex_lock(&lock);
    };
    constexpr auto leave = [] {
        if (depth == 1) ::pthread_mutex_unlock(&lock);
        depth = depth - 1;
    };
    if (!exchange(watches_forks, true)) ::pthread_atfork(enter, leave, leave);
    enter();
    ::dl_iterate_phdr(visit, context);
    leave();
}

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
    visit_modules(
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

/// The bytes of the thread's stack below the caller. Empty on a fiber's stack, whose end is
/// unknown.
inline std::optional<size_t> stack_left() noexcept {
    static thread_local address_range stack;
    const errno_guard keep_errno;
    pthread_attr_t attributes;
    if (stack.size == 0 && ::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
        void* lowest = nullptr;
        ::pthread_attr_getstack(&attributes, &lowest, &stack.size);
        ::pthread_attr_destroy(&attributes);
        stack.start = reinterpret_cast<std::uintptr_t>(lowest);
    }
    const size_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.start;
    return left < stack.size ? std::optional{left} : std::nullopt;
}

/// Maps the next 64 KiB of the thread's stack, if it is known to have them.
inline void touch_stack_ahead() noexcept {
    constexpr size_t depth = size_t{64} << 10;
    if (stack_left().value_or(0) < 2 * depth) return;
    size_t opaque_depth = depth;
    __asm__ volatile("" : "+r"(opaque_depth)); // or the whole function's frame would have the room
    auto* below = static_cast<volatile char*>(__builtin_alloca(opaque_depth));
    for (size_t at = depth; at > 0; at -= smallest_page) below[at - 1] = 0;
}
#else
inline void touch_code_around(std::uintptr_t) noexcept {}
inline std::optional<size_t> stack_left() noexcept { return std::nullopt; }
inline void touch_stack_ahead() noexcept {}
#endif

PMC_DETAIL_END
