// The perf_event system calls, behind one table that tests replace with a scripted kernel.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/os/perf_abi.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

PMC_DETAIL_BEGIN

/// Each call returns -errno on failure and leaves errno as it was.
struct kernel_calls {
    int (*open)(const abi::attributes& attributes, int thread, int cpu, int leader) noexcept;
    long (*read)(int descriptor, void* buffer, size_t size) noexcept;
    int (*control)(int descriptor, abi::request request, std::uintptr_t argument) noexcept;
    int (*map)(int descriptor, size_t size, bool writable, abi::user_page** page) noexcept;
    void (*unmap)(abi::user_page* page, size_t size) noexcept;
    void (*close)(int descriptor) noexcept;
};

#if PMC_DETAIL_HAS_PERF()
inline long result_or_error(long result) noexcept { return result < 0 ? -errno : result; }

/// Returns -errno on failure, and leaves errno alone. The C library's read(), open() and close()
/// are cancellation points, which would unwind through noexcept.
__attribute__((always_inline)) PMC_DETAIL_BARE long bare_system_call(long number, u64 first = 0,
                                                                     u64 second = 0, u64 third = 0,
                                                                     u64 fourth = 0, u64 fifth = 0,
                                                                     u64 sixth = 0) noexcept {
#if PMC_DETAIL_X86() && defined(__LP64__)
    register u64 in_r10 __asm__("r10") = fourth;
    register u64 in_r8 __asm__("r8") = fifth;
    register u64 in_r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(in_r10), "r"(in_r8), "r"(in_r9)
                     : "rcx", "r11", "memory");
    return number;
#elif PMC_DETAIL_ARM64() && defined(__LP64__)
    register u64 x0 __asm__("x0") = first;
    register u64 x1 __asm__("x1") = second;
    register u64 x2 __asm__("x2") = third;
    register u64 x3 __asm__("x3") = fourth;
    register u64 x4 __asm__("x4") = fifth;
    register u64 x5 __asm__("x5") = sixth;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return static_cast<long>(x0);
#else
    const errno_guard keep_errno;
    using word = unsigned long;
    return result_or_error(::syscall(number, static_cast<word>(first), static_cast<word>(second),
                                     static_cast<word>(third), static_cast<word>(fourth),
                                     static_cast<word>(fifth), static_cast<word>(sixth)));
#endif
}

__attribute__((always_inline)) PMC_DETAIL_BARE long bare_read(int descriptor, void* buffer,
                                                              size_t size) noexcept {
    return bare_system_call(SYS_read, static_cast<u64>(descriptor),
                            reinterpret_cast<std::uintptr_t>(buffer), size);
}

namespace linux_calls {

inline int open(const abi::attributes& attributes, int thread, int cpu, int leader) noexcept {
    constexpr unsigned long close_on_exec = 8;
    const errno_guard keep_errno;
    abi::attributes copy = attributes; // the kernel writes its own size back on E2BIG
    return static_cast<int>(
        result_or_error(::syscall(SYS_perf_event_open, &copy, thread, cpu, leader, close_on_exec)));
}

inline long read(int descriptor, void* buffer, size_t size) noexcept {
    return bare_read(descriptor, buffer, size);
}

inline void close(int descriptor) noexcept {
    bare_system_call(SYS_close, static_cast<u64>(descriptor));
}

inline int control(int descriptor, abi::request request, std::uintptr_t argument) noexcept {
    constexpr unsigned long numbers[] = {_IO('$', 0), _IO('$', 1),        _IO('$', 2),
                                         _IO('$', 5), _IOR('$', 7, u64*), _IOW('$', 4, u64)};
    const errno_guard keep_errno;
    return static_cast<int>(result_or_error(
        ::syscall(SYS_ioctl, descriptor, numbers[static_cast<size_t>(request)], argument)));
}

inline int map(int descriptor, size_t size, bool writable, abi::user_page** page) noexcept {
    const errno_guard keep_errno;
    void* address =
        ::mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, descriptor, 0);
    if (address == MAP_FAILED) return -errno;
    *page = static_cast<abi::user_page*>(address);
    return 0;
}

inline void unmap(abi::user_page* page, size_t size) noexcept {
    const errno_guard keep_errno;
    ::munmap(page, size);
}

} // namespace linux_calls

inline kernel_calls kernel{linux_calls::open, linux_calls::read,  linux_calls::control,
                           linux_calls::map,  linux_calls::unmap, linux_calls::close};

/// As kernel.read, but inline: after a system call, the CPU mispredicts every return.
PMC_DETAIL_INLINE long read_directly(int descriptor, void* buffer, size_t size) noexcept {
    if (PMC_DETAIL_UNLIKELY(kernel.read != linux_calls::read))
        return kernel.read(descriptor, buffer, size);
    return bare_read(descriptor, buffer, size);
}

inline size_t page_size() noexcept { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }
#else
inline kernel_calls kernel{[](const abi::attributes&, int, int, int) noexcept { return -ENOSYS; },
                           [](int, void*, size_t) noexcept { return long{-ENOSYS}; },
                           [](int, abi::request, std::uintptr_t) noexcept { return -ENOSYS; },
                           [](int, size_t, bool, abi::user_page**) noexcept { return -ENOSYS; },
                           [](abi::user_page*, size_t) noexcept {},
                           [](int) noexcept {}};

inline long read_directly(int, void*, size_t) noexcept { return -ENOSYS; }
inline size_t page_size() noexcept { return 4096; }
#endif

PMC_DETAIL_END
