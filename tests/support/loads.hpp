// Work whose cost is known.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

namespace support {

#if defined(PMC_TEST_SCRIPTED)
/// A scripted PMU sees no real instructions, so it is told of them; see tests/silicon.
inline void (*report_instructions)(std::uint64_t) = [](std::uint64_t) {};
#endif

/// Executes exactly 2 x iterations instructions, for at least one iteration.
[[gnu::always_inline]] inline void known_loop(std::uint64_t iterations) {
#if defined(PMC_TEST_SCRIPTED)
    report_instructions(2 * iterations);
#endif
#if defined(__x86_64__)
    asm volatile("1: dec %0; jnz 1b" : "+r"(iterations) : : "cc");
#elif defined(__aarch64__)
    asm volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(iterations) : : "cc");
#else
    while (--iterations != 0) asm volatile("");
#endif
}

/// Pages that nothing has touched: each takes exactly one fault.
class fresh_pages {
public:
    explicit fresh_pages(std::size_t pages)
        : step_(static_cast<std::size_t>(sysconf(_SC_PAGESIZE))), size_(pages * step_),
          memory_(static_cast<char*>(
              mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        madvise(memory_, size_, MADV_NOHUGEPAGE);
    }
    fresh_pages(const fresh_pages&) = delete;
    fresh_pages& operator=(const fresh_pages&) = delete;
    ~fresh_pages() { munmap(memory_, size_); }

    /// Touches the next `pages` untouched pages.
    [[gnu::always_inline]] void touch(std::size_t pages) {
        for (; pages > 0; --pages, used_ += step_) static_cast<volatile char*>(memory_)[used_] = 1;
    }

private:
    std::size_t step_;
    std::size_t size_;
    char* memory_;
    std::size_t used_ = 0;
};

} // namespace support
