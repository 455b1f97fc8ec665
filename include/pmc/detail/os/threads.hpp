// Which thread and which process this is, cheaply enough to ask before every read.
#pragma once

#include <pmc/detail/base/atomics.hpp>
#include <pmc/detail/os/kernel.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <pthread.h>
#include <sched.h>
#endif

PMC_DETAIL_BEGIN

/// Filled by current_thread_id(). It is stale after a fork: see thread_mark.
inline thread_local u64 cached_thread_id = 0;

#if PMC_DETAIL_HAS_PERF()
inline int ask_thread_id() noexcept { return static_cast<int>(::syscall(SYS_gettid)); }
inline int current_thread_id() noexcept {
    return static_cast<int>(cached_thread_id = static_cast<u64>(ask_thread_id()));
}
inline int current_process_id() noexcept { return ::getpid(); }
inline void yield_thread() noexcept { ::sched_yield(); }

/// Zeroed memory that needs no allocator, and so is safe in a signal handler. Null if refused.
inline void* map_memory(size_t size) noexcept {
    const errno_guard keep_errno;
    void* address =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return address == MAP_FAILED ? nullptr : address;
}

inline void unmap_memory(void* address, size_t size) noexcept {
    const errno_guard keep_errno;
    ::munmap(address, size);
}

/// A page that a fork child sees zeroed, even when no atfork handler runs (Linux 4.14).
inline void* map_page_wiped_on_fork() noexcept {
    constexpr int wipe_on_fork = 18;
    const errno_guard keep_errno;
    void* page = map_memory(page_size());
    if (page != nullptr) ::madvise(page, page_size(), wipe_on_fork);
    return page;
}
#else
inline int current_thread_id() noexcept { return static_cast<int>(cached_thread_id = 1); }
inline int current_process_id() noexcept { return 0; }
inline void yield_thread() noexcept {}
inline void* map_page_wiped_on_fork() noexcept { return nullptr; }
#endif

/// Tells whether this is still the process that made the mark. A fork child has none of its
/// parent's perf pages, and its copies of the descriptors count the parent.
class fork_mark {
public:
    fork_mark() noexcept : word_(shared_word()) {
        replace_if(*word_, 0, atomic_add(marks_made, 1) << 32);
        value_ = load(*word_);
    }

    [[nodiscard]] PMC_DETAIL_INLINE bool same_process() const noexcept {
        return load(*word_) == value_;
    }

    /// Call before any mark is made in a signal handler: it may allocate.
    static u64* shared_word() noexcept {
        if (load_acquire(word) != nullptr) return load(word);
        auto* page = static_cast<u64*>(map_page_wiped_on_fork());
        const bool first = replace_if(word, nullptr, page == nullptr ? &spare_word : page);
#if PMC_DETAIL_HAS_PERF()
        if (first) ::pthread_atfork(nullptr, nullptr, note_fork);
        if (!first && page != nullptr) unmap_memory(page, page_size());
#else
        (void)first;
#endif
        return load_acquire(word);
    }

    /// In a fork child, where the kernel is too old to have wiped the word.
    static void note_fork() noexcept { store(*shared_word(), 0); }

protected:
    static inline u64* word = nullptr;
    static inline u64 spare_word = 0;
    static inline u64 marks_made = 0;

    u64* word_;
    u64 value_ = 0; // the high half numbers the process; thread_mark puts a thread's id in the low
};

/// Tells, with one comparison, whether the caller is the thread that claimed the mark, in the same
/// process. It may say no to the owner until current_thread_id() has run in the caller's module.
class thread_mark : fork_mark {
public:
    thread_mark() noexcept { value_ += nobody; }

    void claim() noexcept { value_ = load(*word_) + static_cast<u64>(current_thread_id()); }

    [[nodiscard]] PMC_DETAIL_INLINE bool is_caller() const noexcept {
        return value_ - cached_thread_id == load(*word_);
    }

private:
    static constexpr u64 nobody = 0xffff'ffff;
};

PMC_DETAIL_END
