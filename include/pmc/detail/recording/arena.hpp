// Memory for a thread's call tree. It comes from mmap, so that a scope can run in a signal handler
// or inside the program's allocator, and goes back all at once.
#pragma once

#include <pmc/detail/os/threads.hpp>

#include <cstring>
#include <new>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

/// A fork child has no use for it. Were it shared, the parent's scopes would take a fault on each
/// page after every fork.
PMC_DETAIL_NOINLINE void* map_unforked_memory(size_t size) noexcept {
    const errno_guard keep_errno;
    void* memory = map_memory(size);
    if (memory != nullptr) ::madvise(memory, size, MADV_DONTFORK);
    return memory;
}

class arena {
public:
    arena() noexcept = default;
    arena(const arena&) = delete;
    arena& operator=(const arena&) = delete;
    PMC_DETAIL_NOINLINE ~arena() {
        while (newest_ != nullptr) {
            chunk* done = newest_;
            newest_ = done->older;
            unmap_memory(done, done->size);
        }
    }

    /// Zeroed, or null. Every page of it has taken its fault.
    PMC_DETAIL_NOINLINE void* allocate(size_t size) noexcept {
        size = (size + 15) / 16 * 16;
        if (newest_ == nullptr || size > newest_->size - used_) {
            const size_t usual = newest_ == nullptr ? smallest_chunk : largest_chunk;
            const size_t needed = size + sizeof(chunk) > usual ? size + sizeof(chunk) : usual;
            void* memory = map_unforked_memory(needed);
            if (memory == nullptr) return nullptr;
            newest_ = new (memory) chunk{newest_, needed};
            used_ = sizeof(chunk);
        }
        char* start = reinterpret_cast<char*>(newest_) + used_;
        used_ += size;
        return std::memset(start, 0, size);
    }

private:
    static constexpr size_t smallest_chunk = size_t{64} << 10;
    static constexpr size_t largest_chunk = size_t{1} << 20;

    struct alignas(64) chunk {
        chunk* older;
        size_t size;
    };

    chunk* newest_ = nullptr;
    size_t used_ = 0;
};

/// One object in a mapping of its own, or null.
template <class Object>
PMC_DETAIL_NOINLINE Object* make_mapped(void* (*map)(size_t) = map_memory) noexcept {
    void* memory = map(sizeof(Object));
    return memory == nullptr ? nullptr : new (memory) Object;
}

template <class Object>
PMC_DETAIL_NOINLINE void destroy_mapped(Object* object) noexcept {
    object->~Object();
    unmap_memory(object, sizeof(Object));
}

PMC_DETAIL_END
#endif
